package intake

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
)

var (
	hunkHeader = regexp.MustCompile(`^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@`)
	gitPaths   = regexp.MustCompile(`^(diff --git|(rename|copy) (from|to)) `)
	slashes    = regexp.MustCompile(`//+`)
)

// Repair mends what patch -p1 overlooks and git does not, and says what it did. A sound patch comes back as it is.
func Repair(text []byte) (repaired []byte, notes []string) {
	lines := slices.Collect(bytes.Lines(text))
	starts := func(i int, prefix string) bool { return i < len(lines) && bytes.HasPrefix(lines[i], []byte(prefix)) }
	var before, after int64 // the lines that the hunk has left
	spaces, paths, inGit := 0, 0, false
	collapse := func(i int) {
		if bytes.Contains(lines[i], []byte("//")) {
			lines[i], paths = slashes.ReplaceAll(lines[i], []byte("/")), paths+1
		}
	}
	for i := 0; i < len(lines); i++ {
		switch line := lines[i]; {
		case before > 0 && after > 0 && line[0] == '\t':
			lines[i], spaces = append([]byte(" "), line...), spaces+1
			fallthrough
		case before > 0 && after > 0 && (line[0] == ' ' || line[0] == '\n'):
			before, after = before-1, after-1
		case before > 0 && line[0] == '-':
			before--
		case after > 0 && line[0] == '+':
			after--
		case line[0] == '\\':
		case starts(i, "--- ") && starts(i+1, "+++ "):
			collapse(i)
			i++
			collapse(i)
		case gitPaths.Match(line):
			if inGit = inGit || starts(i, "diff "); inGit { // and not in the message
				collapse(i)
			}
		default:
			before, after = 0, 0
			if found := hunkHeader.FindSubmatch(line); found != nil {
				before, after = count(cmp.Or(string(found[1]), "1")), count(cmp.Or(string(found[2]), "1"))
			}
		}
	}
	if spaces > 0 {
		notes = append(notes, fmt.Sprintf("%d of its context lines had lost their leading space, which was put back", spaces))
	}
	if paths > 0 {
		notes = append(notes, "a doubled slash in its paths is read as one")
	}
	if notes == nil {
		return text, nil
	}
	return bytes.Join(lines, nil), notes
}
