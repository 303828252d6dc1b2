package doctor

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

const podsPerNode = 30

// BenchmarkDump reads, examines and prints a JSON dump in which every node is under-used, so that every pod is
// judged. Time is linear if cpu-µs/pod holds steady. Peak memory is the process's, so the sizes must ascend.
func BenchmarkDump(b *testing.B) {
	for _, nodes := range []int{500, 1500, 5000} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) {
			path, size := writeLargeDump(b, nodes)
			before, _ := usage(b)
			for b.Loop() {
				r, err := Saved(b.Context(), cluster.Dump{Paths: []string{path}, Time: now, Complete: true}, Options{})
				if err != nil {
					b.Fatal(err)
				}
				r.WriteText(io.Discard)
				if held := nodes / 100 * podsPerNode; len(r.Nodes) != nodes || len(r.Findings) != held || len(r.Budgets) != nodes/100 {
					b.Fatalf("%d nodes, %d findings and %d budgets", len(r.Nodes), len(r.Findings), len(r.Budgets))
				}
			}
			after, peak := usage(b)
			cpu := (after - before) / time.Duration(b.N)
			b.ReportMetric(float64(size)/(1<<20), "dump-MiB")
			b.ReportMetric(cpu.Seconds(), "cpu-s")
			b.ReportMetric(float64(cpu.Microseconds())/float64(nodes*podsPerNode), "cpu-µs/pod")
			b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
		})
	}
}

func usage(b *testing.B) (cpu time.Duration, peakBytes int64) {
	var u syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		b.Fatal(err)
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), u.Maxrss << 10
}

// writeLargeDump writes as many apps as nodes. One in a hundred is in kube-system with no budget; of the others,
// half share one large namespace and half have a namespace with a quota each.
func writeLargeDump(b *testing.B, nodes int) (path string, size int) {
	templates := largeTemplates(b)
	path = filepath.Join(b.TempDir(), "dump.json")
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out, separator := bufio.NewWriter(file), "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n        "
	write := func(kind string, app, node, serial int) {
		namespace := fmt.Sprint("team-", app*(app%2))
		if app%100 == 0 {
			namespace = "kube-system"
		}
		object := strings.ReplaceAll(templates[kind], "APP", fmt.Sprint("app-", app))
		object = strings.ReplaceAll(object, "NAMESPACE", namespace)
		object = strings.ReplaceAll(object, "NODE", fmt.Sprint("node-", node%nodes))
		n, _ := out.WriteString(separator + strings.ReplaceAll(object, "SERIAL", fmt.Sprintf("%012d", serial)))
		size, separator = size+n, ",\n        "
	}
	for app := range nodes {
		write("Node", app, app, 0)
		write("Deployment", app, 0, 0)
		write("ReplicaSet", app, 0, 0)
		if app%100 != 0 {
			write("Budget", app, 0, 0)
		}
		if app%2 == 1 {
			write("Quota", app, 0, 0)
		}
		for i := range podsPerNode {
			write("Pod", app, app+i, app*podsPerNode+i)
		}
	}
	_, _ = out.WriteString("\n    ],\n    \"kind\": \"List\"\n}\n")
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	return path, size
}

// largeTemplates returns each object indented as kubectl does.
func largeTemplates(b *testing.B) map[string]string {
	data, err := os.ReadFile("testdata/large.yaml")
	if err != nil {
		b.Fatal(err)
	}
	var objects map[string]any
	if err := yaml.Unmarshal(data, &objects); err != nil {
		b.Fatal(err)
	}
	templates := map[string]string{}
	for kind, object := range objects {
		indented, err := json.MarshalIndent(object, "        ", "    ")
		if err != nil {
			b.Fatal(err)
		}
		templates[kind] = string(indented)
	}
	return templates
}
