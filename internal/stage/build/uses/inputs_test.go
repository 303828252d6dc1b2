package uses

import (
	"maps"
	"testing"

	"github.com/kubecarry/kubecarry/internal/git"
)

func TestInputsFollowWhatAComponentIsCompiledFrom(t *testing.T) {
	u := Uses{
		Components: []string{"plain", "linked", "other"},
		Files:      map[string]uint{"a.go": 0b001, "link.go": 0b010, "b.go": 0b100},
		Profiles:   map[string]uint{"cmd/default.pgo": 0b001},
	}
	file := func(id string) git.Entry { return git.Entry{Mode: git.Regular, ID: id} }
	before := map[string]git.Entry{"a.go": file("1"), "b.go": file("2"), "link.go": {Mode: git.Link, ID: "3"}}
	for name, want := range map[string][3]bool{
		"a.go":            {true, true, false},
		"b.go":            {false, true, true},
		"cmd/default.pgo": {true, true, false},
		"README.md":       {false, true, false},
	} {
		after := maps.Clone(before)
		after[name] = file("new")
		for i, component := range u.Components {
			was, _ := u.Inputs(component, before)
			is, err := u.Inputs(component, after)
			if err != nil || (was != is) != want[i] {
				t.Errorf("a change to %s changes %s: %v, want %v (%v)", name, component, was != is, want[i], err)
			}
		}
	}
	if _, err := u.Inputs("unknown", before); err == nil {
		t.Error("a name that is no component has inputs")
	}
}
