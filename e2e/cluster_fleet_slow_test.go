//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// The clusters are simulated. With -v it prints how long the status takes.
func TestClusterSwapOverAFleet(t *testing.T) {
	w := newWorkstation(t, 30)
	var names []string
	for i := range w.clusters {
		names = append(names, fmt.Sprintf("c%02d", i+1))
	}
	waves := fmt.Sprintf("format: 1\nwaves:\n- [%s]\n- [%s]\n- [%s]\n", strings.Join(names[:4], ","), strings.Join(names[4:12], ","), strings.Join(names[12:], ","))
	must(t, os.WriteFile(filepath.Join(w.dir, "waves.yaml"), []byte(waves), 0o600))
	w.clusters[6].nodes[2].onChange = func(context.Context) error { return errors.New("kube-apiserver crashed 3 times") }
	for _, c := range w.clusters[1:4] {
		c.nodes[1].onChange = func(context.Context) error {
			if got := w.clusters[0].versions(); got != carry1 {
				t.Errorf("the first cluster did not go alone: it runs %s", got)
			}
			return nil
		}
	}
	said := w.run(1, `1 +c01 +done +3\n2 +c02 +done.*3 +c07 +failed.*3 +c12 +done +3\n4 +c13 +not started.*c07: on cp-3, kube-apiserver crashed.*healthy: cp-2, cp-3\.`,
		w.swap(carry1, "--waves=waves.yaml", "--parallel=8")...)
	for i, c := range w.clusters {
		if i < 12 && i != 6 {
			w.check(c, carry1, 1)
		} else {
			w.check(c, stockVersion, 0)
		}
	}

	silent := make(chan struct{})
	defer close(silent)
	w.clusters[20].with(func() { w.clusters[20].silent = silent })
	began := time.Now()
	table := w.run(1, `c01 +healthy +3 +v1.37.3\+carry.1 +0 +cp-2.*c21 +unknown.*c21: \S+ has not answered in 8s`, "status", "--waves=waves.yaml")
	t.Logf("cluster status over 30 clusters, one of them silent, took %s", time.Since(began))
	if healthy := strings.Count(table, " healthy "); healthy != 29 {
		t.Errorf("%d clusters are healthy, want 29:\n%s", healthy, table)
	}

	w.run(2, "give the --version to undo", "rollback", "--waves=waves.yaml", "--key=cosign.pub")
	w.run(0, "", append(strings.Fields(regexp.MustCompile(`rollback --version.*`).FindString(said)), "--parallel=10")...)
	for _, c := range w.clusters {
		w.check(c, stockVersion, 0)
	}
}
