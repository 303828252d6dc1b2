package cluster

import (
	_ "embed"

	"github.com/kubecarry/kubecarry/build"
)

var (
	//go:embed pause/main.go
	pauseMain []byte

	//go:embed coredns/coredns.mod
	corednsMod []byte
	//go:embed coredns/coredns.sum
	corednsSum []byte
	//go:embed coredns/main.go.txt
	corednsMain []byte
)

// The programs of a cluster that are in no Kubernetes release.
var (
	PauseModule   = build.Module{Name: "pause", Mod: []byte("module pause\n\ngo 1.21\n"), Main: pauseMain}
	CoreDNSModule = build.Module{Name: "coredns", Mod: corednsMod, Sum: corednsSum, Main: corednsMain}
)
