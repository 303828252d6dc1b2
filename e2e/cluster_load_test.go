//go:build slow

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/kubecarry/kubecarry/build"
)

// loadClients each have a connection of their own, so haproxy gives every API server some.
const loadClients = 6

// load is what client-go's clients see through haproxy, with its default retries and none of ours.
type load struct {
	mu         sync.Mutex
	calls      int // of client-go
	sent       int // to the network
	failures   []string
	resumed    int // watches
	missed     int // events
	slowest    time.Duration
	leaderless map[string]time.Duration
}

func (l *load) count(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
}

func (l *load) call(what string, request func() error) bool {
	began := time.Now()
	err := request()
	l.count(func() {
		if l.calls, l.slowest = l.calls+1, max(l.slowest, time.Since(began)); err != nil {
			l.failures = append(l.failures, fmt.Sprintf("%s at %s: %v", what, began.Format(time.TimeOnly), err))
		}
	})
	return err == nil
}

type countingTransport struct {
	http.RoundTripper
	*load
}

func (t countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	t.count(func() { t.sent++ })
	return t.RoundTripper.RoundTrip(request)
}

// underLoad runs work while clients read, write and watch, and logs the figures. It returns the requests that failed.
func (c realCluster) underLoad(name string, work func()) []string {
	l := &load{leaderless: map[string]time.Duration{}}
	ctx, stop := context.WithCancel(c.Context())
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	for i := range loadClients {
		config := rest.CopyConfig(c.Config)
		config.QPS = -1
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, l} })
		client := ok(kubernetes.NewForConfig(config))
		counter := ok(c.Client.CoreV1().ConfigMaps("default").Create(ctx,
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: fmt.Sprintf("load-%d-", i)}}, metav1.CreateOptions{}))
		group.Go(func() { l.write(ctx, client, counter.DeepCopy()) })
		group.Go(func() { l.watch(ctx, client, counter) })
	}
	for _, component := range []string{build.ControllerManager, build.Scheduler} {
		group.Go(func() { l.watchLeader(ctx, c.Client, component) })
	}
	began := time.Now()
	work()
	took := time.Since(began)
	stop()
	group.Wait()
	average, _, _ := strings.Cut(string(ok(os.ReadFile("/proc/loadavg"))), " ")
	c.Logf("figures: %s: %d of %d requests failed, %d retries, %d resumed watches, %d missed events, total %s, slowest request %s, "+
		"no leader: controller manager %s, scheduler %s (load average %s)", name, len(l.failures), l.calls, l.sent-l.calls, l.resumed, l.missed,
		took.Round(time.Second), l.slowest.Round(10*time.Millisecond),
		l.leaderless[build.ControllerManager].Round(time.Second), l.leaderless[build.Scheduler].Round(time.Second), average)
	if l.missed > 0 {
		l.failures = append(l.failures, fmt.Sprintf("the watches missed %d events", l.missed))
	}
	return l.failures
}

// write lets no request be cut off by the end of the load.
func (l *load) write(until context.Context, client kubernetes.Interface, counter *corev1.ConfigMap) {
	ctx, maps := context.WithoutCancel(until), client.CoreV1().ConfigMaps("default")
	for n := 1; until.Err() == nil; time.Sleep(500 * time.Millisecond) {
		name := fmt.Sprintf("%s-%d", counter.Name, time.Now().UnixNano())
		if l.call("create", func() error {
			_, err := maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
			return err
		}) {
			l.call("delete", func() error { return maps.Delete(ctx, name, metav1.DeleteOptions{}) })
		}
		counter.ResourceVersion, counter.Data = "", map[string]string{"n": strconv.Itoa(n)}
		if l.call("update", func() error { _, err := maps.Update(ctx, counter, metav1.UpdateOptions{}); return err }) {
			n++
		}
		l.call("get", func() error { _, err := maps.Get(ctx, counter.Name, metav1.GetOptions{}); return err })
		l.call("list", func() error { _, err := maps.List(ctx, metav1.ListOptions{}); return err })
	}
}

// watch resumes from the last event, as an informer does, and must see every value of the counter.
func (l *load) watch(until context.Context, client kubernetes.Interface, counter *corev1.ConfigMap) {
	version, seen := counter.ResourceVersion, 0
	for first := true; until.Err() == nil; first = false {
		var events watch.Interface
		if !l.call("watch", func() (err error) {
			events, err = client.CoreV1().ConfigMaps("default").Watch(context.WithoutCancel(until),
				metav1.ListOptions{FieldSelector: "metadata.name=" + counter.Name, ResourceVersion: version})
			return err
		}) {
			time.Sleep(time.Second)
			continue
		}
		if !first {
			l.count(func() { l.resumed++ })
		}
		release := context.AfterFunc(until, events.Stop)
		for event := range events.ResultChan() {
			if now, is := event.Object.(*corev1.ConfigMap); is {
				n, _ := strconv.Atoi(now.Data["n"])
				l.count(func() { l.missed += max(0, n-seen-1) })
				version, seen = now.ResourceVersion, n
			} else if status, is := event.Object.(*metav1.Status); is && status.Code == http.StatusGone {
				l.count(func() { l.failures = append(l.failures, "a watch could not be resumed: "+status.Message) })
				version = ""
			}
		}
		release()
	}
}

// watchLeader adds up the time from each leader's last renewal to its successor's start.
func (l *load) watchLeader(ctx context.Context, client kubernetes.Interface, component string) {
	var last coordinationv1.LeaseSpec
	for ; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		lease, err := client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, component, metav1.GetOptions{})
		if err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
			continue
		}
		if last.HolderIdentity != nil && *last.HolderIdentity != *lease.Spec.HolderIdentity {
			l.count(func() { l.leaderless[component] += lease.Spec.AcquireTime.Sub(last.RenewTime.Time) })
		}
		last = lease.Spec
	}
}
