package fleet

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	for text, want := range map[string]string{
		"format: 1\nwaves: [[a, b], [c]]":                        "[[a] [b] [c]]",
		"\uFEFF# ours\r\nformat: 1\r\nwaves:\r\n- [007, no]\r\n": "[[007] [no]]",
		"waves: [[a]]":                          "it has no format",
		"format: 2\nclusters: []":               "Upgrade kubecarry",
		"format: 1\nwave: [[a]]":                "field wave not found",
		"format: 1\nwaves: [a, b]":              "line 2",
		"format: 1\nwaves: [[a], []]":           "an empty one",
		"format: 1\nwaves: [[a], [null]]":       "name is empty",
		"format: 1\nwaves: [[a], [a]]":          "a is named twice",
		"format: 1\nwaves: [[a]]\n---\nwaves: ": "a second document",
	} {
		file := filepath.Join(t.TempDir(), "waves.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(Read(t.Context(), file)); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

func TestAFailureStopsTheRestOfItsWaveToo(t *testing.T) {
	outcomes, ok := Run(t.Context(), Waves{{"a"}, {"b", "c", "d"}, {"e"}}, 1, false, func(name string) (string, error) {
		return name, map[string]error{"c": errors.New("broken")}[name]
	})
	var states []string
	for _, outcome := range outcomes {
		states = append(states, outcome.State)
	}
	if got := strings.Join(states, ", "); ok || got != "done, done, failed, not started, not started" {
		t.Errorf("got %s, and ok is %t", got, ok)
	}
}
