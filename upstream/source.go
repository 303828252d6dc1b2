package upstream

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/kubecarry/kubecarry/internal/plain"
)

// The sources that a release can pin.
const (
	Kubernetes = "kubernetes"
	AWS        = "cloud-provider-aws"
	OpenStack  = "cloud-provider-openstack"
)

var sourceNames = []string{Kubernetes, AWS, OpenStack}

// Source is one upstream Go module that we build, with all that it needs.
type Source struct {
	Name    string    `json:"name"`
	Module  string    `json:"module"`
	Version string    `json:"version"`
	Date    time.Time `json:"date"` // of its release; every commit, binary and image carries it

	// Staging are the modules that the work tree holds whole under staging/src, where patches can reach them.
	Staging []module.Version `json:"-"`

	sums    map[module.Version]string // as in go.sum: the version of a go.mod's entry ends in /go.mod
	sumFile string
}

// Digest is a SHA-256 of all that the lock says about the source.
func (s Source) Digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s %d\n%v\n%s",
		s.Module, s.Version, s.Date.Unix(), s.Staging, s.goSum())))
}

// Hash is the pinned go.sum hash of a module, or "" if the lock has none.
func (s Source) Hash(m module.Version) string { return s.sums[m] }

func (s Source) root() module.Version { return module.Version{Path: s.Module, Version: s.Version} }

// pinned lists the modules whose files have a hash in the lock, in order.
func (s Source) pinned() []module.Version {
	return slices.DeleteFunc(s.sumKeys(), func(m module.Version) bool { return strings.HasSuffix(m.Version, "/go.mod") })
}

func (s Source) sumKeys() []module.Version {
	keys := slices.Collect(maps.Keys(s.sums))
	module.Sort(keys)
	return keys
}

func (s Source) goSum() []byte {
	var text []byte
	for _, m := range s.sumKeys() {
		text = fmt.Appendf(text, "%s %s %s\n", m.Path, m.Version, s.sums[m])
	}
	return text
}

// readPins reads NAME.mod and NAME.sum. They are not called go.mod and go.sum because
// a go.mod would drop its folder from embed and from our module's zip.
func (s *Source) readPins(folder fs.FS, release string) error {
	stem := release + "/" + s.Name
	s.sumFile = "upstream/" + stem + ".sum"
	if err := s.readStaging(folder, stem+".mod"); err != nil {
		return fmt.Errorf("upstream/%s.mod: %w", stem, err)
	}
	if err := s.readSums(folder, stem+".sum"); err != nil {
		return fmt.Errorf("%s: %w", s.sumFile, err)
	}
	return s.requireHashes(append([]module.Version{s.root()}, s.Staging...))
}

func (s *Source) readStaging(folder fs.FS, name string) error {
	text, err := plain.Read(folder, name, limitMiB)
	if err != nil {
		return err
	}
	file, err := modfile.Parse("line", text, nil)
	if err != nil {
		return err
	}
	for _, r := range file.Require {
		s.Staging = append(s.Staging, r.Mod)
	}
	module.Sort(s.Staging)
	s.Staging = slices.Compact(s.Staging)
	return nil
}

func (s *Source) readSums(folder fs.FS, name string) error {
	text, err := plain.Read(folder, name, limitMiB)
	if err != nil {
		return err
	}
	s.sums = map[module.Version]string{}
	for i, line := range strings.Split(string(text), "\n") {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") || strings.HasPrefix(fields[0], "//") {
			continue
		}
		if len(fields) != 3 || !strings.HasPrefix(fields[2], "h1:") {
			return fmt.Errorf("line %d is not `MODULE VERSION h1:HASH`, as in go.sum", i+1)
		}
		if err := module.Check(fields[0], strings.TrimSuffix(fields[1], "/go.mod")); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
		m := module.Version{Path: fields[0], Version: fields[1]}
		if earlier, seen := s.sums[m]; seen && earlier != fields[2] {
			return fmt.Errorf("line %d gives %s a second, different hash: keep the right one", i+1, m)
		}
		s.sums[m] = fields[2]
	}
	return nil
}

func (s Source) requireHashes(modules []module.Version) error {
	for _, m := range modules {
		if s.sums[m] == "" {
			return fmt.Errorf("%s has no hash for %s\nAdd the Sum that this prints: go mod download -json %s", s.sumFile, m, m)
		}
	}
	return nil
}
