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
	"strings"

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

// download is what the go command says of a module that it has fetched.
type download struct{ Path, Version, Dir, Info, GoMod, Sum, GoModSum, Error string }

// fetch brings modules into the module cache, and checks those that have a hash in pins, which lock names.
func fetch(ctx context.Context, tool gotool.Go, modules []module.Version, pins Hashes, lock string) (map[module.Version]download, error) {
	fetched, err := downloadAll(ctx, tool, modules, pins, lock)
	if err != nil {
		return nil, err
	}
	return fetched, checkFiles(fetched, pins, lock)
}

// downloadAll is fetch for a caller that calls checkFiles itself.
func downloadAll(ctx context.Context, tool gotool.Go, modules []module.Version, pins Hashes, lock string) (map[module.Version]download, error) {
	fetched := map[module.Version]download{}
	if len(modules) == 0 {
		return fetched, nil
	}
	scratch, err := os.MkdirTemp("", "kubecarry-fetch-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	// With the lock as its go.sum, the go command refuses a bad download before it reaches the shared cache.
	if err := errors.Join(
		os.WriteFile(filepath.Join(scratch, "go.mod"), []byte("module fetch\n"), 0o666),
		os.WriteFile(filepath.Join(scratch, "go.sum"), pins.Text(), 0o666),
	); err != nil {
		return nil, err
	}
	args := []string{"mod", "download", "-json"}
	for _, m := range modules {
		args = append(args, m.String())
	}
	out, failure := tool.Fetch(ctx, scratch, args...)
	if errors.Is(failure, gotool.ErrSilent) {
		return nil, explain(failure, lock)
	}

	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var m download
		if err := decoder.Decode(&m); err != nil {
			return nil, errors.Join(failure, err)
		}
		if m.Error != "" {
			failure = &child.Error{Command: "go mod", Stderr: strings.TrimSpace(m.Error), Err: failure}
			break
		}
		fetched[module.Version{Path: m.Path, Version: m.Version}] = m
	}
	if failure == nil {
		return fetched, nil
	}
	return nil, explain(failure, lock)
}

// explain gives the way out of a failure to fetch.
func explain(failure error, lock string) error {
	if found := mismatch.FindStringSubmatch(failure.Error()); found != nil {
		return &HashError{Module: found[1], Lock: lock, Got: found[2], Want: found[3]}
	}
	if strings.Contains(failure.Error(), "requires go >=") {
		return fmt.Errorf("%w\nPin a newer Go with the --toolchain of kubecarry upstream pin.", failure)
	}
	return fmt.Errorf("%w\n%s", failure, gotool.Advice(failure))
}

// checkFiles hashes what we are about to copy. The go command hashes a module only as it arrives.
func checkFiles(fetched map[module.Version]download, pins Hashes, lock string) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, m := range pins.Modules() {
		dir := fetched[m].Dir
		if dir == "" {
			continue
		}
		group.Go(func() error {
			got, err := dirhash.HashDir(dir, m.String(), dirhash.Hash1)
			if err == nil && got != pins[m] {
				return &HashError{Module: m.String(), Lock: lock, Want: pins[m], Got: got, Dir: dir}
			}
			return err
		})
	}
	return group.Wait()
}
