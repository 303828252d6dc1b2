//go:build slow

package scheduling

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/kubecarry/kubecarry/verify/controlplane"
	"github.com/kubecarry/kubecarry/verify/verifytest"
	"github.com/kubecarry/kubecarry/verify/workload"
)

const (
	benchNodes      = 500
	benchPods       = 2000
	benchNamespaces = 4
	benchApps       = 5 // of 400 pods each, so that all fit even where terms cross namespaces
	slowestAllowed  = 1.05
)

// BenchmarkAntiAffinity schedules 2,000 pods with required anti-affinity onto 500 nodes, and fails if patched is more
// than 5% slower than stock, by the clock or in the scheduler's CPU time. Each iteration runs both sides, and the
// medians are compared: use -benchtime=5x or more.
func BenchmarkAntiAffinity(b *testing.B) {
	// Ordinary terms give both sides the same decisions to make.
	b.Run("own-namespace", func(b *testing.B) { compareSides(b, unnamed) })
	// The patch's most work: every term is confined, and up to 300 matches a cycle are counted.
	b.Run("all-namespaces", func(b *testing.B) { compareSides(b, everywhere) })
}

func compareSides(b *testing.B, form form) {
	sides := [2]controlplane.Binaries{verifytest.Stock(b), verifytest.Patched(b)}
	var clock, cpu [2][]float64
	for round := 0; b.Loop(); round++ {
		// Taking turns to go first evens out a drift in the machine's load.
		for _, side := range []int{round % 2, 1 - round%2} {
			seconds, cpuSeconds := scheduleBacklog(b, sides[side], form)
			clock[side], cpu[side] = append(clock[side], seconds), append(cpu[side], cpuSeconds)
		}
	}
	b.ReportMetric(0, "ns/op") // mostly set-up
	compareMedians(b, "s", clock[0], clock[1])
	compareMedians(b, "cpu-s", cpu[0], cpu[1])
}

func compareMedians(b *testing.B, unit string, stockRuns, patchedRuns []float64) {
	median := func(runs []float64) float64 { return slices.Sorted(slices.Values(runs))[len(runs)/2] }
	stock, patched := median(stockRuns), median(patchedRuns)
	b.Logf("%s: stock %.2f, patched %.2f", unit, stockRuns, patchedRuns)
	b.ReportMetric(stock, "stock-"+unit)
	b.ReportMetric(patched, "patched-"+unit)
	if patched > slowestAllowed*stock {
		b.Errorf("patched took %.2f %s, %.3f times stock's %.2f", patched, unit, patched/stock, stock)
	}
}

// scheduleBacklog starts a scheduler on pods that are all waiting, so that their creation does not set the pace. It
// returns the time from the first binding to the last, and the CPU time of the scheduler's whole life.
func scheduleBacklog(b *testing.B, binaries controlplane.Binaries, form form) (seconds, cpuSeconds float64) {
	ctx, cancel := context.WithTimeout(b.Context(), 10*time.Minute)
	defer cancel()
	plane := verifytest.Start(b, binaries, controlplane.Config{
		Scheduler: true,
		// At its default of 50 requests a second, any scheduler would take 40 s.
		Args: map[string][]string{controlplane.Scheduler: {"--kube-api-qps=100000", "--kube-api-burst=100000"}},
	})
	defer plane.Stop()
	plane.Scheduler.Stop()
	createBacklog(ctx, b, plane.Client(), form)

	bound, err := plane.Client().CoreV1().Pods("").Watch(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	if err != nil {
		b.Fatal(err)
	}
	defer bound.Stop()
	started := make(chan error, 1)
	go func() { started <- plane.Scheduler.Start(ctx) }()
	took := timeBindings(b, bound)
	if err := <-started; err != nil {
		b.Fatal(err)
	}
	metrics, err := plane.Scheduler.Metrics(ctx)
	if err != nil {
		b.Fatal(err)
	}
	if cpuSeconds = metrics.Sum("process_cpu_seconds_total", nil); cpuSeconds == 0 {
		b.Fatal("the scheduler does not report its CPU time")
	}
	return took.Seconds(), cpuSeconds
}

func timeBindings(b *testing.B, bound watch.Interface) time.Duration {
	var first time.Time
	count := 0
	for event := range bound.ResultChan() {
		if event.Type != watch.Added {
			continue
		}
		if count++; count == 1 {
			first = time.Now()
		} else if count == benchPods {
			return time.Since(first)
		}
	}
	b.Fatalf("the watch ended after %d of %d bindings", count, benchPods)
	return 0
}

func createBacklog(ctx context.Context, b *testing.B, client kubernetes.Interface, form form) {
	createAll := func(total int, create func(context.Context, int) error) {
		if tally := workload.Burst(ctx, total, 8, create); tally.Accepted != total {
			b.Fatalf("created %d of %d objects: %v", tally.Accepted, total, tally.Err())
		}
	}
	namespaces := make([]string, benchNamespaces)
	createAll(benchNamespaces, func(ctx context.Context, i int) (err error) {
		namespaces[i], err = workload.Namespace(ctx, client, "tenant", nil)
		return err
	})
	createAll(benchNodes, func(ctx context.Context, i int) error {
		_, err := client.CoreV1().Nodes().Create(ctx, workload.Node(fmt.Sprint("node-", i), nil), metav1.CreateOptions{})
		return err
	})
	createAll(benchPods, func(ctx context.Context, i int) error {
		namespace := namespaces[i%benchNamespaces]
		pod := workload.Pod(fmt.Sprint("pod-", i))
		pod.Labels = map[string]string{"app": fmt.Sprint("app-", i%benchApps)}
		pod.Spec.Affinity = required.affinity(form.term(namespace, pod.Labels))
		_, err := client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}
