// Package script makes scenarios of the scripts in a kit's scenarios folder.
package script

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubecarry/kubecarry/internal/spelling"
	"github.com/kubecarry/kubecarry/internal/textfile"
	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/scenario"
)

// Folder is in a kit.
const Folder = "scenarios"

// Kubectl is the name of that tool among a side's binaries. Both sides get stock's.
const Kubectl = "stock-kubectl"

const limitMiB = 4

// script is a file as it was read. That text is what runs, whatever happens to the file meanwhile.
type script struct {
	file        string
	text        []byte
	interpreter []string
	kind        scenario.Kind
	claim       string
	plane       controlplane.Config
}

// Files lists the scripts of a kit. Notes in Markdown, and what editors and patch tools leave behind, are none.
func Files(kit fs.FS) (files []string, err error) {
	entries, err := fs.ReadDir(kit, Folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !notScript.MatchString(entry.Name()) {
			files = append(files, path.Join(Folder, entry.Name()))
		}
	}
	return files, err
}

var (
	notScript  = regexp.MustCompile(`(?i)^[.#]|~$|\.(md|orig|bak)$`)
	validName  = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,62}$`)
	headerLine = regexp.MustCompile(`^(?:#+|//|--)\s*(?:([\w-]+)\s*:(.*))?`)
	controller = regexp.MustCompile(`^(\*|[a-z][a-z0-9-]*)$`)
)

// Load reads a kit's scenarios. Each is named for its file, without the extension, and may not have a name that is taken.
func Load(kit fs.FS, taken []string) (all []scenario.Scenario, err error) {
	files, err := Files(kit)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		name := strings.TrimSuffix(path.Base(file), path.Ext(file))
		if !validName.MatchString(name) {
			return nil, fmt.Errorf("%s: a scenario's name has up to 63 letters, digits, hyphens and underscores\nRename the file.", file)
		}
		if slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, name) }) {
			return nil, fmt.Errorf("%s: the name %s is taken\nRename the file.", file, name)
		}
		s, err := read(kit, file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		taken = append(slices.Clip(taken), name)
		all = append(all, scenario.Scenario{
			Name: name, Kind: s.kind, Claim: s.claim, SHA256: fmt.Sprintf("%x", sha256.Sum256(s.text)), Tools: []string{Kubectl}, Run: s.run,
			Busy: true, // nothing says that it only waits
		})
	}
	return all, nil
}

func read(kit fs.FS, file string) (s script, err error) {
	if info, err := fs.Stat(kit, file); err != nil {
		return s, err
	} else if !info.Mode().IsRegular() {
		return s, fmt.Errorf("it is not a file\nA scenario is one script, with all that it needs inside. Move this out of %s/.", Folder)
	}
	s = script{file: path.Base(file), plane: controlplane.Config{ControllerManagers: 1, Scheduler: true}}
	if s.text, err = textfile.Read(kit, file, limitMiB); err != nil {
		return s, err
	}
	first, rest, _ := strings.Cut(string(s.text), "\n")
	command, found := strings.CutPrefix(first, "#!")
	if s.interpreter = strings.Fields(command); !found || len(s.interpreter) == 0 {
		return s, fmt.Errorf("it does not start with a line such as #!/bin/sh\nAdd one. If it is not a scenario, move it out of %s/.", Folder)
	}
	if err := s.readHeader(rest); err != nil {
		return s, err
	}
	if s.kind == "" || s.claim == "" {
		return s, errors.New("the comments at its top lack Kind: or Claim:\nAdd `# Kind: proof` or `# Kind: guard`, and `# Claim:` with what must hold.")
	}
	return s, nil
}

var keys = []string{"Kind", "Claim", "Controllers", "APIServers"}

// readHeader reads the comments that come before the first line of code.
func (s *script) readHeader(text string) error {
	seen := map[string]bool{}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		found := headerLine.FindStringSubmatch(line)
		if found == nil && line != "" {
			break
		}
		if found == nil || found[1] == "" {
			continue
		}
		switch key := spelling.Closest(found[1], keys); {
		case key == "":
		case !strings.EqualFold(key, found[1]):
			return fmt.Errorf("it has %s: at its top; did you mean %s:?", found[1], key)
		case seen[key]:
			return fmt.Errorf("it has %s: twice; keep one", key)
		default:
			seen[key] = true
			if err := s.set(key, strings.TrimSpace(found[2])); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *script) set(key, value string) (err error) {
	switch key {
	case "Kind":
		if s.kind = scenario.Kind(strings.ToLower(value)); s.kind != scenario.Proof && s.kind != scenario.Guard {
			return fmt.Errorf("its Kind: is %q; write proof or guard", value)
		}
	case "Claim":
		s.claim = value
	case "Controllers":
		names := strings.Fields(strings.ReplaceAll(strings.ToLower(value), ",", " "))
		if i := slices.IndexFunc(names, func(name string) bool { return !controller.MatchString(name) }); i >= 0 {
			return fmt.Errorf("its Controllers: has %q; write names such as job-controller, or * for the default ones", names[i])
		}
		s.plane.Controllers = slices.Compact(slices.Sorted(slices.Values(append(names, "resourcequota-controller"))))
	case "APIServers":
		if s.plane.APIServers, err = strconv.Atoi(value); err != nil || s.plane.APIServers < 1 || s.plane.APIServers > 3 {
			return fmt.Errorf("its APIServers: is %q; write 1, 2 or 3", value)
		}
	}
	return nil
}
