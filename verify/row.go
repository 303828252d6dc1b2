package verify

import (
	"strings"
	"time"

	"github.com/kubecarry/kubecarry/verify/scenario"
)

// Row is one scenario on both sides.
type Row struct {
	Scenario string        `json:"scenario"`
	Kind     scenario.Kind `json:"kind"`
	Claim    string        `json:"claim,omitempty"`
	Stock    Outcome       `json:"stock"`
	Patched  Outcome       `json:"patched"`
	Logs     string        `json:"logs,omitempty"` // a folder, kept only if the row has a problem
	Ran      []string      `json:"ran,omitempty"`  // the components whose patched binaries it ran

	// SHA256 is that of the script that ran, for a kit's own scenario.
	SHA256 string `json:"sha256,omitempty"`

	// Undone is set for a patch that names an advisory, if its tests no longer pass after the later patches.
	Undone bool `json:"undone,omitempty"`

	// A comparison has a round for each seed. Stock and Patched sum them up.
	Rounds []Round `json:"rounds,omitempty"`
	// StockToolchain is the Go of the stock side, if that is not patched's.
	StockToolchain string `json:"stockToolchain,omitempty"`
}

// IsUnitOf reports whether the row is about Go tests of the source: a package's, or a patch's own.
func (r Row) IsUnitOf(source string) bool {
	if r.Kind == Tests || r.Kind == NoTests {
		return strings.HasPrefix(r.Scenario, patchName(source, ""))
	}
	return r.Kind == Unit && strings.HasPrefix(r.Scenario, unitName(source, ""))
}

// Outcome is one scenario on one side.
type Outcome struct {
	Passed   bool    `json:"passed"`
	Measured string  `json:"measured"`
	Error    string  `json:"error,omitempty"`   // why it could not run; then Passed says nothing
	Skipped  bool    `json:"skipped,omitempty"` // this side was not asked for
	Seconds  float64 `json:"seconds"`

	// Reused is when this was measured, if that was in an earlier run on the same stock images.
	Reused time.Time `json:"reused,omitzero"`

	Series *scenario.Series `json:"series,omitempty"`
}

// Verdict says whether a row shows what its kind promises.
type Verdict string

const (
	// OK is a proof that fails on stock and passes on patched, a guard that passes on both, or a comparison in which
	// patched is no worse.
	OK Verdict = "ok"
	// Failed is any other pair of results.
	Failed Verdict = "failed"
	// Error is a row with a side that could not run.
	Error Verdict = "error"
)

// Judge gives the row's verdict and, unless that is OK, the reason. A skipped side is not judged.
func (r Row) Judge() (verdict Verdict, problem string) {
	switch {
	case r.Kind == Tests || r.Kind == NoTests:
		return r.judgeTests()
	case len(r.worse()) > 0:
		return Failed, "patched is worse than stock: " + strings.Join(r.worse(), "\n  ")
	case r.Stock.Error != "":
		return Error, "could not run on stock: " + r.Stock.Error
	case r.Patched.Error != "":
		return Error, "could not run on patched: " + r.Patched.Error
	case r.Stock.Skipped && r.Patched.Skipped:
		return Error, "ran on neither side"
	case r.Kind == scenario.Comparison && len(r.Rounds) == 0:
		return Error, "a comparison needs both sides"
	case r.Kind == scenario.Guard && r.Stock.failed() && r.Patched.failed():
		return Failed, "the guard fails on stock and on patched"
	case r.Kind == scenario.Guard && r.Patched.failed():
		return Failed, "the guard fails on patched: a patch may have broken it"
	case r.Kind == scenario.Guard && r.Stock.failed():
		return Failed, "the guard fails on stock: this release has the fault"
	case r.Kind == Unit && r.Patched.failed():
		return Failed, "unit tests fail with the patches"
	case r.Patched.failed():
		return Failed, "the proof fails on patched: the fault is not fixed"
	case r.Kind == scenario.Proof && r.Stock.Passed:
		return Failed, "the proof passes on stock: this patch may no longer be needed"
	}
	return OK, ""
}

func (o Outcome) failed() bool { return !o.Passed && !o.Skipped }

// Problems counts the rows whose verdict is neither OK nor Unproven.
func Problems(rows []Row) int {
	count := 0
	for _, row := range rows {
		if verdict, _ := row.Judge(); verdict != OK && verdict != Unproven {
			count++
		}
	}
	return count
}
