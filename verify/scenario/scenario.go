// Package scenario says what a proof, a guard or a comparison is, and gives each one the control planes that it runs on.
package scenario

import "context"

// Kind says what a scenario must do on stock. On patched, every scenario must pass.
type Kind string

const (
	// Proof fails on stock and passes on patched.
	Proof Kind = "proof"
	// Guard passes on both: a fault that upstream has fixed, or a rule that no patch may break.
	Guard Kind = "guard"
	// Comparison is a seeded workload, in which patched must be no worse than stock.
	Comparison Kind = "comparison"
)

// Scenario is one claim about real binaries, with the code that tests it.
type Scenario struct {
	Name  string // quota-burst
	Kind  Kind
	Claim string // one line: what must hold (for a guard, also whether stock ever had the fault)
	Cloud string // "", "aws" or "openstack"
	Busy  bool   // needs the CPUs, so runs alone; the others mostly wait, and run side by side

	Tools []string // the programs besides etcd that it takes from Env.Binary: "kwok"

	SHA256 string // of the script, for a kit's own scenario

	// Run is called once for each side, perhaps both at once. An error means "could not run", never "fault seen".
	Run func(ctx context.Context, env *Env) (Result, error)

	// Workload takes the place of Run in a comparison. It is called for both sides at once, so that they meet the same
	// load on the machine. All that it does must follow from the seed.
	Workload func(ctx context.Context, env *Env, seed int64) ([]Measure, error)
}

// Result is what a scenario saw on one side.
type Result struct {
	Passed   bool
	Measured string  // a few words for the table: "0 of 500 lost"
	Series   *Series // optional, for a plot
}
