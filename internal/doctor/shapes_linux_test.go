package doctor

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// shapes are clusters that each press on another part of doctor. Every pod has a required anti-affinity term.
var shapes = []string{
	"plain",        // the terms name no namespace
	"own",          // they select their own namespace by label
	"team",         // they select two namespaces
	"pending",      // the same, and one pod in nine is pending for it
	"all",          // they cover every namespace
	"memory",       // the nodes with most CPU left have no memory left
	"system",       // one workload in ten is in kube-system, with no budget
	"all-pending",  // each term matches a fifth of all pods, and of the pending ones
	"all-labelled", // the nodes have the topology key, so that each term rules out every node
	"pending-yaml",
}

// BenchmarkShapes examines each shape at 15,000 and at 150,000 pods. It fails if ten times the cluster takes over 15
// times the CPU, or the larger one takes over 2 GiB or, as JSON, over 30 s of CPU. The YAML parser alone takes most of that.
func BenchmarkShapes(b *testing.B) {
	for _, shape := range shapes {
		b.Run(shape, func(b *testing.B) {
			smallDump, largeDump := writeShape(b, shape, 500), writeShape(b, shape, 5000)
			for b.Loop() {
				small, large := measure(b, smallDump), measure(b, largeDump)
				ratio := large.cpu.Seconds() / small.cpu.Seconds()
				b.ReportMetric(small.cpu.Seconds(), "small-cpu-s")
				b.ReportMetric(large.cpu.Seconds(), "large-cpu-s")
				b.ReportMetric(large.wall.Seconds(), "large-wall-s")
				b.ReportMetric(float64(large.peak>>20), "peak-MiB")
				b.ReportMetric(ratio, "times")
				if ratio > 15 || large.cpu > 30*time.Second && !strings.Contains(shape, "yaml") || large.peak > 2<<30 {
					b.Errorf("%s of CPU, which is %.1f times that of a tenth of the cluster, and %d MiB", large.cpu, ratio, large.peak>>20)
				}
			}
		})
	}
}

type cost struct {
	cpu, wall time.Duration
	peak      uint64
}

func measure(b *testing.B, path string) cost {
	debug.FreeOSMemory()
	// This resets the process's peak memory.
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Fatal(err)
	}
	before, _ := usage(b)
	began := time.Now()
	r, err := Saved(b.Context(), cluster.Dump{Paths: []string{path}, Time: now, Complete: true}, Options{})
	if err != nil {
		b.Fatal(err)
	}
	r.Write(io.Discard, Layout{All: true, Width: 100})
	if len(r.Nodes) == 0 {
		b.Fatal("no node was judged")
	}
	after, _ := usage(b)
	self, err := procfs.Self()
	if err != nil {
		b.Fatal(err)
	}
	status, err := self.NewStatus()
	if err != nil {
		b.Fatal(err)
	}
	return cost{after - before, time.Since(began), status.VmHWM}
}

// writeShape saves 30 pods for each node, 3 for each workload and 15 for each namespace.
func writeShape(b *testing.B, shape string, nodes int) string {
	path := filepath.Join(b.TempDir(), "dump")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	is := func(trait string) bool { return strings.Contains(shape, trait) }
	out, separator, end := bufio.NewWriter(file), `{"apiVersion": "v1", "items": [`, `], "kind": "List"}`
	if is("yaml") {
		_, _ = out.WriteString("apiVersion: v1\nitems:\n")
		end = "kind: List\n"
	}
	write := func(version, kind, namespace, name, meta, rest string) {
		object := fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"namespace": %q, "name": %q, "creationTimestamp": "2026-01-01T00:00:00Z"%s}%s}`,
			version, kind, namespace, name, meta, rest)
		if !is("yaml") {
			_, _ = out.WriteString(separator + object)
			separator = ",\n"
			return
		}
		var item any
		if err := json.Unmarshal([]byte(object), &item); err != nil {
			b.Fatal(err)
		}
		writeYAML(out, []any{item}, "", "")
	}
	for i := range nodes {
		name, labels, room := fmt.Sprint("n", i), "", `"cpu": "32", "memory": "128Gi"`
		if is("memory") && i < nodes*9/10 {
			room = `"cpu": "64", "memory": "7700Mi"`
		}
		if is("labelled") {
			labels = fmt.Sprintf(`, "labels": {"kubernetes.io/hostname": %q}`, name)
		}
		write("v1", "Node", "", name, labels, `, "status": {"allocatable": {`+room+`}, "conditions": [{"type": "Ready", "status": "True"}]}`)
	}
	for i := range 2 * nodes {
		const hard = `"hard": {"pods": "100", "requests.cpu": "100", "requests.memory": "100Gi"}`
		name := fmt.Sprint("t", i)
		write("v1", "Namespace", "", name, fmt.Sprintf(`, "labels": {"kubernetes.io/metadata.name": %q, "team": "g%d"}`, name, i/2), "")
		for _, quota := range []string{"q0", "q1"} {
			write("v1", "ResourceQuota", name, quota, "",
				`, "spec": {`+hard+`}, "status": {`+hard+`, "used": {"pods": "15", "requests.cpu": "1500m", "requests.memory": "3840Mi"}}`)
		}
	}
	for i := range 10 * nodes {
		namespace, app, reach := fmt.Sprint("t", i/5), fmt.Sprint("app", i%5), ""
		if is("system") && i%10 == 0 {
			namespace, app = "kube-system", fmt.Sprint("s", i)
		}
		switch {
		case is("all"):
			reach = `, "namespaceSelector": {}`
		case is("own"):
			reach = fmt.Sprintf(`, "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": %q}}`, namespace)
		case is("team"), is("pending"):
			reach = fmt.Sprintf(`, "namespaceSelector": {"matchLabels": {"team": "g%d"}}`, i/10)
		}
		selector := fmt.Sprintf(`{"matchLabels": {"app": %q}}`, app)
		write("apps/v1", "ReplicaSet", namespace, app, "", `, "spec": {"replicas": 3, "selector": `+selector+`}`)
		if namespace != "kube-system" {
			write("policy/v1", "PodDisruptionBudget", namespace, app, "",
				`, "spec": {"maxUnavailable": 1, "selector": `+selector+`}, "status": {"disruptionsAllowed": 1, "expectedPods": 3}`)
		}
		for replica := range 3 {
			node, status := fmt.Sprint("n", (3*i+replica)%nodes), `"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]`
			if is("pending") && replica == 2 && i%3 == 0 {
				node, status = "", `"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", `+
					`"message": "4 node(s) didn't match pod anti-affinity rules, 5 `+keptOff+`"}]`
			}
			write("v1", "Pod", namespace, fmt.Sprint(app, "-", replica),
				fmt.Sprintf(`, "labels": {"app": %q}, "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": %[1]q, "controller": true}]`, app),
				fmt.Sprintf(`, "spec": {"nodeName": %q, "containers": [{"name": "c", "image": "x", "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}}}], `+
					`"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [`+
					`{"labelSelector": %s, "topologyKey": "kubernetes.io/hostname"%s}]}}}, "status": {%s}`, node, selector, reach, status))
		}
	}
	_, _ = out.WriteString(end)
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	return path
}

// writeYAML writes in kubectl's block style, many times faster than the library. The first line starts with first.
func writeYAML(out io.Writer, value any, first, indent string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			writeYAML(out, item, indent+"- ", indent+"  ")
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			switch field := value[key].(type) {
			case []any:
				fmt.Fprintf(out, "%s%s:\n", first, key)
				writeYAML(out, field, indent, indent)
			case map[string]any:
				fmt.Fprintf(out, "%s%s:\n", first, key)
				writeYAML(out, field, indent+"  ", indent+"  ")
			default:
				fmt.Fprintf(out, "%s%s: %#v\n", first, key, field)
			}
			first = indent
		}
	}
}
