package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"golang.org/x/mod/module"
	"golang.org/x/mod/sumdb/dirhash"
	"golang.org/x/sync/errgroup"

	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/gotool"
)

// HashError says that a module's files are not the ones that the lock pins.
type HashError struct {
	Module    string // path@version
	Lock      string // the file that pins it
	Want, Got string
	Dir       string // set when only the copy in the module cache differs
}

func (e *HashError) Error() string {
	way := "Restore the lock if it was edited. If not, the module was altered on its way here: " +
		"check GOPROXY, then run: go clean -modcache"
	if e.Dir != "" {
		way = fmt.Sprintf("Its files in %s were changed after the download. Fetch them again: go clean -modcache", e.Dir)
	}
	return fmt.Sprintf("%s does not have the hash that %s pins:\n  pinned: %s\n  found:  %s\n%s",
		e.Module, e.Lock, e.Want, e.Got, way)
}

var mismatch = regexp.MustCompile(`(\S+@\S+): (?:verifying \S+ )?checksum mismatch\s+downloaded: (\S+)\s+go\.sum: +(\S+)`)

// fetch brings every pinned module into the module cache, checks it, and returns where each one is.
func fetch(ctx context.Context, tool gotool.Go, source Source, scratch string) (map[module.Version]string, error) {
	// With the lock as its go.sum, the go command refuses a bad download before it reaches the shared cache.
	if err := errors.Join(
		os.WriteFile(filepath.Join(scratch, "go.mod"), []byte("module fetch\n"), 0o666),
		os.WriteFile(filepath.Join(scratch, "go.sum"), source.goSum(), 0o666),
	); err != nil {
		return nil, err
	}
	args := []string{"mod", "download", "-json"}
	for _, m := range source.pinned() {
		args = append(args, m.String())
	}
	cmd := tool.Command(ctx, scratch, args...)
	out, failure := child.Output(cmd)

	dirs := map[module.Version]string{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var m struct{ Path, Version, Dir, Error string }
		if err := decoder.Decode(&m); err != nil {
			return nil, errors.Join(failure, err)
		}
		if m.Error != "" {
			failure = child.Failed(cmd, m.Error, failure)
			break
		}
		dirs[module.Version{Path: m.Path, Version: m.Version}] = m.Dir
	}
	if failure == nil {
		return dirs, checkFiles(source, dirs)
	}
	if found := mismatch.FindStringSubmatch(failure.Error()); found != nil {
		return nil, &HashError{Module: found[1], Lock: source.sumFile, Got: found[2], Want: found[3]}
	}
	return nil, fmt.Errorf("fetching %s: %w\nCheck the network and GOPROXY, and run this again.", source.root(), failure)
}

// checkFiles hashes what we are about to copy. The go command hashes a module only as it arrives.
func checkFiles(source Source, dirs map[module.Version]string) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, m := range source.pinned() {
		group.Go(func() error {
			got, err := dirhash.HashDir(dirs[m], m.String(), dirhash.Hash1)
			if err == nil && got != source.sums[m] {
				return &HashError{Module: m.String(), Lock: source.sumFile, Want: source.sums[m], Got: got, Dir: dirs[m]}
			}
			return err
		})
	}
	return group.Wait()
}
