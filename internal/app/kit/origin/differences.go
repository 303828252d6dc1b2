package origin

import (
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/patches"
)

// Differences says what an operator should know of a new version of a patch. It reads only what provenance records too.
func Differences(was, is patches.Patch) (lines []string) {
	for _, field := range [][3]string{{"subject", was.Subject, is.Subject}, {"risk", was.Risk, is.Risk}, {"off-switch", was.OffSwitch, is.OffSwitch}} {
		if field[1] != field[2] && field[2] == "" {
			lines = append(lines, "it no longer gives its "+field[0])
		} else if field[1] != field[2] {
			lines = append(lines, "its "+field[0]+" is now: "+field[2])
		}
	}
	for _, list := range []struct {
		heading string
		in, out []string
	}{
		{"new proofs", is.Proofs, was.Proofs}, {"proofs that it no longer names", was.Proofs, is.Proofs},
		{"it now fixes", is.Fixes, was.Fixes}, {"it no longer fixes", was.Fixes, is.Fixes},
	} {
		if only := slices.DeleteFunc(slices.Clone(list.in), func(name string) bool { return slices.Contains(list.out, name) }); len(only) > 0 {
			lines = append(lines, list.heading+": "+strings.Join(only, ", "))
		}
	}
	return lines
}
