// Package patches reads a kit's patches and applies them to a work tree, one commit a patch.
package patches

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/kubecarry/kubecarry/internal/plain"
)

// LimitMiB bounds a patch file. Upstream's dependency bumps, with their vendor hunks, stay well below it.
const LimitMiB = 64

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

	mail     Mail
	preamble string
	diffs    []*gitdiff.File
	text     []byte
	merge    []Merge // what the kit has recorded for it
}

// Text is the patch's file.
func (p Patch) Text() []byte { return p.text }

// Mail is the patch's header.
func (p Patch) Mail() Mail { return p.mail }

func readPatch(folder fs.FS, file string) (Patch, error) {
	text, err := plain.Read(folder, file, LimitMiB)
	if err != nil {
		return Patch{}, err
	}
	return Parse(file, text)
}

// Parse reads the text of a patch whose path in a kit's patches folder is file.
func Parse(file string, text []byte) (Patch, error) {
	text = complete(text)
	diffs, preamble, err := parseDiffs(text)
	if err != nil {
		return Patch{}, err
	}
	if !gitHeader.Match(text) {
		for _, d := range diffs {
			d.OldName, d.NewName = withoutTop(d.OldName), withoutTop(d.NewName)
		}
	}
	if err := checkDiffs(diffs); err != nil {
		return Patch{}, err
	}
	p := Patch{
		Name:   nameOf(file),
		File:   "patches/" + file,
		SHA256: fmt.Sprintf("%x", sha256.Sum256(text)),
		Files:  pathsOf(diffs),

		preamble: preamble, diffs: diffs, text: text,
	}
	return p, p.readMessage()
}

func nameOf(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

func (p *Patch) readMessage() (err error) {
	if p.mail, err = parseMail(p.preamble); err != nil {
		return err
	}
	p.mail.Subject = cmp.Or(p.mail.Subject, p.Name)
	p.Subject = p.mail.Subject
	paragraphs := strings.Split(p.mail.Body, "\n\n")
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
