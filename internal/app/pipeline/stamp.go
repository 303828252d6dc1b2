package pipeline

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/kubecarry/kubecarry/images"
)

// stampFile lets a build see that it has nothing to do, without go, git or the network.
const stampFile = ".inputs"

// built are the entries that a build writes, besides the stamp.
var built = []string{images.ReleaseFile, images.PublicKeyFile, images.BinDir, images.ImagesDir}

// ToolVersion is kubecarry's own version, as the go command stamped it.
func ToolVersion() string {
	if info, found := debug.ReadBuildInfo(); found && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func upToDate(dir string, plan Plan) bool {
	recorded, err := os.ReadFile(filepath.Join(dir, stampFile))
	if err != nil {
		return false
	}
	current, err := stamp(dir, plan)
	return err == nil && bytes.Equal(recorded, current)
}

func writeStamp(dir string, plan Plan) error {
	text, err := stamp(dir, plan)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, stampFile), text, 0o666)
}

// stamp has a line for the plan and kubecarry itself, and a last one for the files of the result.
func stamp(dir string, plan Plan) ([]byte, error) {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode([]any{plan, plan.inputs(plan.Components...)}); err != nil {
		return nil, err
	}
	self := crc32.NewIEEE() // SHA-256 of the whole program would be a quarter of a build that has nothing to do
	if err := copyExecutable(self); err != nil {
		return nil, err
	}
	hash.Write(self.Sum(nil))
	files, err := stampFiles(dir)
	return fmt.Appendf(nil, "format 2\n%x\n%s", hash.Sum(nil), files), err
}

// stampFiles hashes the name, size and time of each file, so that a result that was changed or partly deleted is
// built again.
func stampFiles(dir string) ([]byte, error) {
	hash := sha256.New()
	for _, name := range built {
		if err := fs.WalkDir(os.DirFS(dir), name, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			info, err := entry.Info()
			if err == nil {
				fmt.Fprintln(hash, path, info.Size(), info.ModTime().UnixNano())
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return fmt.Appendf(nil, "%x\n", hash.Sum(nil)), nil
}

// Amend runs change, which adds signatures to the built release in dir. A build that was up to date stays so.
// The caller holds the lock of the folder.
func Amend(dir string, change func() error) error {
	recorded, _ := os.ReadFile(filepath.Join(dir, stampFile)) // an unpacked bundle has none
	before, err := stampFiles(dir)
	plan, current := bytes.CutSuffix(recorded, before)
	if err != nil || !current {
		return change()
	}
	if err := change(); err != nil {
		return err
	}
	after, err := stampFiles(dir)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, stampFile), append(plan, after...), 0o666)
}

// A version would not do: a kubecarry built from an edited clone has the version of the one before it.
func copyExecutable(w io.Writer) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	self, err := os.Open(path)
	if err != nil {
		return err
	}
	defer self.Close()
	_, err = io.Copy(w, self)
	return err
}
