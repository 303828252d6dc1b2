// Package patches reads a kit's patches and applies them to a work tree, one commit a patch.
package patches

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/kubecarry/kubecarry/internal/plain"
)

// limitMiB bounds a patch file. Upstream's dependency bumps, with their vendor hunks, stay well below it.
const limitMiB = 64

// Patch is one change to a source.
type Patch struct {
	Name    string   `json:"name"`
	File    string   `json:"file"`   // within the kit
	SHA256  string   `json:"sha256"` // of the file with Unix line ends and no byte order mark
	Subject string   `json:"subject"`
	Files   []string `json:"files"` // that it changes, within the work tree

	// These come from the trailers of its message.
	Risk      string   `json:"risk,omitempty"`
	OffSwitch string   `json:"offSwitch,omitempty"`
	Upstream  []string `json:"upstream,omitempty"`
	Proofs    []string `json:"proofs,omitempty"`
	Needs     []string `json:"needs,omitempty"` // earlier patches without which it must not be used

	body string
	text []byte
}

func readPatch(folder fs.FS, file string) (Patch, error) {
	text, err := plain.Read(folder, file, limitMiB)
	if err != nil {
		return Patch{}, err
	}
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	files, preamble, err := gitdiff.Parse(bytes.NewReader(text))
	if err != nil {
		return Patch{}, fmt.Errorf("it is cut off or damaged (%w): write it again with git format-patch", err)
	}
	if len(files) == 0 {
		return Patch{}, errors.New("it holds no diff: write it with git format-patch")
	}
	p := Patch{
		Name:   strings.TrimSuffix(path.Base(file), path.Ext(file)),
		File:   "patches/" + file,
		SHA256: fmt.Sprintf("%x", sha256.Sum256(text)),
		text:   text,
	}
	for _, f := range files {
		p.Files = append(p.Files, f.OldName, f.NewName)
	}
	slices.Sort(p.Files)
	p.Files = slices.DeleteFunc(slices.Compact(p.Files), func(name string) bool { return name == "" })
	return p, p.readMessage(preamble)
}

func (p *Patch) readMessage(preamble string) error {
	header, err := gitdiff.ParsePatchHeader(preamble)
	if err != nil {
		return fmt.Errorf("its header is not as git format-patch writes it: %w", err)
	}
	p.Subject, p.body = header.Title, header.Body
	if p.Subject == "" {
		p.Subject = p.Name
	}
	paragraphs := strings.Split(p.body, "\n\n")
	for line := range strings.Lines(paragraphs[len(paragraphs)-1]) {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch strings.ToLower(key) {
		case "risk":
			p.Risk = value
		case "off-switch":
			p.OffSwitch = value
		case "upstream":
			p.Upstream = append(p.Upstream, value)
		case "proof":
			p.Proofs = append(p.Proofs, value)
		case "needs":
			p.Needs = append(p.Needs, strings.TrimSuffix(value, ".patch"))
		}
	}
	return nil
}
