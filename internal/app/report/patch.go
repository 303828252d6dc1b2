package report

import (
	"cmp"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/kubecarry/kubecarry/internal/escape"
	"github.com/kubecarry/kubecarry/internal/stage/patch/intake"
	"github.com/kubecarry/kubecarry/patches"
)

// maxDiffLines bounds what is shown of one patch. A dependency bump with its vendor hunks can have a million.
const maxDiffLines = 10_000

// patch is one as provenance has it, and what its text adds to that.
type patch struct {
	patches.Patch
	Components []string
	Unchanged  bool // since the earlier images

	Found          bool // a text with the signed hash
	Message        string
	Diffs          []fileDiff
	Added, Removed int64
}

type fileDiff struct {
	Name           string
	Note           string
	Test           bool
	Added, Removed int64
	Lines          []diffLine
	Cut            bool
}

type diffLine struct{ Class, Text string }

// read takes in the text. Characters that would hide or reorder code on the page are spelt out.
func (p *patch) read(text patches.Patch) {
	parsed, err := intake.Parse(text.Text())
	if p.Found = err == nil && text.SHA256 == p.SHA256; !p.Found {
		return
	}
	p.Message = escape.Text(parsed.Mail.Body)
	shown := 0
	for _, d := range parsed.Diffs {
		name := cmp.Or(d.NewName, d.OldName)
		file := fileDiff{Name: escape.Line(name), Note: escape.Line(noteOn(d)), Test: strings.HasSuffix(name, "_test.go")}
		add := func(class, text string) {
			if shown++; shown > maxDiffLines {
				file.Cut = true
				return
			}
			file.Lines = append(file.Lines, diffLine{class, escape.Text(strings.TrimSuffix(text, "\n"))})
		}
		for _, hunk := range d.TextFragments {
			file.Added, file.Removed = file.Added+hunk.LinesAdded, file.Removed+hunk.LinesDeleted
			add("hunk", hunk.Header())
			for _, line := range hunk.Lines {
				add(lineClasses[line.Op], line.String())
			}
		}
		p.Diffs, p.Added, p.Removed = append(p.Diffs, file), p.Added+file.Added, p.Removed+file.Removed
	}
}

var lineClasses = map[gitdiff.LineOp]string{gitdiff.OpAdd: "add", gitdiff.OpDelete: "del", gitdiff.OpContext: "same"}

func noteOn(d *gitdiff.File) string {
	switch {
	case d.IsBinary:
		return "binary, and not shown"
	case d.IsNew:
		return "new"
	case d.IsDelete:
		return "deleted"
	case d.IsRename:
		return "moved from " + d.OldName
	case d.IsCopy:
		return "copied from " + d.OldName
	}
	return ""
}
