package swap

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/kubecarry/kubecarry/internal/format"
	"github.com/kubecarry/kubecarry/internal/textfile"
)

const (
	journalFile   = "journal.json"
	spareJournal  = "journal-back.json" // as it will be once what is pending is undone
	journalFormat = 1
)

// The actions that can be left unfinished. Undoing a swap that failed is a rollback.
const (
	actionSwap     = "swap"
	actionSet      = "set"
	actionRollback = "rollback"
)

func nounOf(action string) string {
	if action == actionSet {
		return "change of switches"
	}
	return action
}

// entry is the changes of one command.
type entry struct {
	Action  string    `json:"action"`
	Time    time.Time `json:"time"`
	Changes []Change  `json:"changes"`
}

func (e entry) unfinished() string {
	return fmt.Sprintf("the %s that began at %s did not finish", nounOf(e.Action), e.Time.Format(time.RFC3339))
}

// journal is what a node remembers. It holds image names rather than files, so that a rollback keeps later edits.
// Which of the pending changes were made is read from the manifests, so the two cannot disagree.
type journal struct {
	Format    int               `json:"format"`
	Manifests string            `json:"manifests"`
	Swaps     []entry           `json:"swaps"`             // that are in force, oldest first
	Pending   *entry            `json:"pending,omitempty"` // written before the first manifest is touched
	Staged    []string          `json:"staged,omitempty"`  // images that wait for kubeadm
	Pins      map[string]string `json:"pins,omitempty"`    // by image, the name that we labelled

	// Switches are those that verified images have, by digest. The runtime keeps no provenance.
	Switches map[string][]Switch `json:"switches,omitempty"`
}

func (n Node) journalPath() string { return filepath.Join(n.State, journalFile) }

func (n Node) spareJournalPath() string { return filepath.Join(n.State, spareJournal) }

func (n Node) readJournal() (journal, error) {
	manifests, err := filepath.Abs(n.Manifests)
	if err != nil {
		return journal{}, err
	}
	text, err := textfile.ReadFile(n.journalPath(), 16)
	if errors.Is(err, fs.ErrNotExist) {
		return journal{Format: journalFormat, Manifests: manifests, Pins: map[string]string{}}, nil
	}
	if err != nil {
		return journal{}, fmt.Errorf("cannot read %s: %w", n.journalPath(), err)
	}
	j := journal{Pins: map[string]string{}}
	err = json.Unmarshal(text, &j)
	if err := format.CheckNotNewer(n.journalPath(), j.Format, journalFormat); err != nil {
		return journal{}, err
	}
	if err == nil {
		err = j.check()
	}
	if err != nil {
		return journal{}, fmt.Errorf("%s is damaged: %w\nMove it away. To roll back without it, copy the image values from %s.",
			n.journalPath(), err, filepath.Join(n.State, backupDir))
	}
	if resolved(j.Manifests) != resolved(manifests) && (len(j.Swaps) > 0 || j.Pending != nil) {
		return journal{}, fmt.Errorf("%s is about the manifests in %s, not those in %s\nGive that folder with --manifests, or another --state-dir.",
			n.journalPath(), j.Manifests, manifests)
	}
	j.Manifests = manifests
	return j, nil
}

func (j journal) check() error {
	if j.Format != journalFormat || j.Pins == nil {
		return errors.New("it has no format, or null for its pins")
	}
	for _, e := range j.entries() {
		if len(e.Changes) == 0 || !slices.Contains([]string{actionSwap, actionSet, actionRollback}, e.Action) {
			return errors.New("an entry has no action or no changes")
		}
		for _, c := range e.Changes {
			if !slices.Contains(Components, c.Component) || c.From == "" || c.To == "" {
				return errors.New("a change lacks its component or an image")
			}
		}
	}
	return nil
}

func resolved(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

func (j journal) write(path string) error {
	text, err := json.MarshalIndent(j, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(path, append(text, '\n'))
}

// writeFile returns when the file would outlast a power cut: the journal must never be behind a manifest.
func writeFile(path string, text []byte) error {
	if err := renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (j journal) entries() []entry {
	if j.Pending == nil {
		return j.Swaps
	}
	return append(slices.Clip(j.Swaps), *j.Pending)
}

// history lists a component's swaps, oldest first. Each starts from the image at which the one before ended.
func (j journal) history(component string) (changes []Change) {
	for _, e := range j.Swaps {
		for _, c := range e.Changes {
			if c.Component == component {
				changes = append(changes, c)
			}
		}
	}
	return changes
}

// rewind drops a component's swaps, newest first, until one ends at the image or none is left.
func (j *journal) rewind(component, image string) {
	for i := len(j.Swaps) - 1; i >= 0; i-- {
		changes := j.Swaps[i].Changes
		k := slices.IndexFunc(changes, func(c Change) bool { return c.Component == component })
		if k < 0 {
			continue
		}
		if changes[k].To == image {
			break
		}
		j.Swaps[i].Changes = slices.Delete(changes, k, k+1)
	}
	j.Swaps = slices.DeleteFunc(j.Swaps, func(e entry) bool { return len(e.Changes) == 0 })
}

func (j *journal) recordSwitches(o offer) {
	if j.Switches == nil {
		j.Switches = map[string][]Switch{}
	}
	for _, t := range o.targets {
		j.Switches[t.signed.Digest.String()] = t.switches()
	}
}

func (j journal) switchesOf(image string) (switches []Switch, recorded bool) {
	_, digest, _ := strings.Cut(image, "@")
	switches, recorded = j.Switches[digest]
	return switches, recorded
}

// needed lists the images that a manifest may yet be made to name.
func (j journal) needed() []string {
	all := slices.Clone(j.Staged)
	for _, e := range j.entries() {
		for _, c := range e.Changes {
			all = append(all, c.From, c.To)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
