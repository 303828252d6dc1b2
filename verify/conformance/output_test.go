package conformance

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestResultsAreReadAsGinkgoPrintsThem(t *testing.T) {
	reader := outputReader{tests: []string{"[sig-a] Pod runs", "[sig-a] Pod runs twice", "[sig-a] Pod stops", "[sig-a] Pod waits"}}
	blocks := []string{
		"[SynchronizedBeforeSuite] PASSED [0.1 seconds]\n[SynchronizedBeforeSuite] ",
		"• [1.500 seconds]\n[sig-a] Pod runs twice [sig-a, Conformance]\n  • [9 seconds]\n  [sig-a] Pod runs",
		"• [FAILED] [2.000 seconds]\n[sig-a] Pod [It] runs [sig-a]\n  [FAILED] in [It] - a.go:1\n\n  [FAILED] it did not run\n  In [It] at: a.go:1",
		"• [TIMEDOUT] [3.000 seconds]\n[sig-a] Pod [BeforeEach] stops [sig-a]\n  [TIMEDOUT] too slow",
		"• [INTERRUPTED] [4.000 seconds]\n[sig-a] Pod [It] waits [sig-a]",
		"• [5.000 seconds]\n[sig-b] Not one of ours",
	}
	var got []result
	for line := range strings.SplitSeq(strings.Join(append(blocks, ""), "\n"+blockEdge+"\n"), "\n") {
		if r, found := reader.read(line); found {
			got = append(got, r)
		}
	}
	if diff := cmp.Diff([]result{
		{Name: "[sig-a] Pod runs twice", Outcome: Passed, Seconds: 1.5},
		{Name: "[sig-a] Pod runs", Outcome: Failed, Seconds: 2, Cause: "it did not run"},
		{Name: "[sig-a] Pod stops", Outcome: Failed, Seconds: 3, Cause: "too slow"},
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestSerialTestsCountInFullTowardsTheTimeLeft(t *testing.T) {
	done := map[string]result{"a": {Seconds: 10}, "b": {Seconds: 30}}
	if got := timeLeft(done, []string{"c", "d", "e [Serial]"}, 2); got != 40*time.Second {
		t.Errorf("got %s, want 40s", got)
	}
}
