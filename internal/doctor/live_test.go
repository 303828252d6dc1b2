package doctor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kubecarry/kubecarry/internal/doctor/finding"
)

// server serves a world two objects a page. It can script what a real one cannot be made to do on cue; the
// scenarios in verify/scenarios/scaledown use the real one.
type server struct {
	*world
	version, metrics string
	// before may change the world, or answer with a status code.
	before func(r *http.Request) int

	mu sync.Mutex
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.before != nil {
		if code := s.before(r); code != 0 {
			http.Error(w, http.StatusText(code), code)
			return
		}
	}
	switch r.URL.Path {
	case "/version":
		fmt.Fprintf(w, `{"gitVersion": %q}`, s.version)
	case "/metrics":
		fmt.Fprint(w, "# TYPE apiserver_request_total counter\napiserver_request_total{verb=\"GET\"} 1\n"+s.metrics)
	default:
		items := s.list(r.URL.Path)
		from, _ := strconv.Atoi(r.FormValue("continue"))
		to, next := min(from+2, len(items)), ""
		if to < len(items) {
			next = strconv.Itoa(to)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"metadata": metav1.ListMeta{Continue: next}, "items": items[from:to]})
	}
}

func (s *server) list(url string) (items []runtime.Object) {
	for _, object := range s.objects {
		plural, _ := meta.UnsafeGuessKindToResource(object.GetObjectKind().GroupVersionKind())
		inScope := !strings.Contains(url, "/namespaces/") || path.Base(path.Dir(url)) == object.(metav1.Object).GetNamespace()
		if plural.Resource == path.Base(url) && inScope {
			items = append(items, object)
		}
	}
	return items
}

func (s *server) examine(t *testing.T, namespace string) *Report {
	t.Helper()
	return s.examineWith(t, Options{Namespace: namespace, Settle: time.Millisecond})
}

func (s *server) examineWith(t *testing.T, options Options) *Report {
	t.Helper()
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("doctor sent %s %s", r.Method, r.URL)
		}
		s.ServeHTTP(w, r)
	}))
	defer listener.Close()
	r, err := Live(t.Context(), &rest.Config{Host: listener.URL}, options)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestLiveReadsEveryPage(t *testing.T) {
	w := &world{}
	w.app("shop/web", "n", "n", "n", "n", "n")
	w.quota("shop/q", "pods=5", "pods=5")
	if r := (&server{world: w}).examine(t, ""); !r.Fine() || len(r.NotChecked) > 0 {
		t.Errorf("a healthy cluster is not clean:\n%s", text(r))
	}
}

func TestLagIsNoFault(t *testing.T) {
	const q = "resourcequota/shop/q"
	for name, c := range map[string]struct {
		used []int // at each look; 0 is the truth, and -1 an error
		want want
		says string
	}{
		"it lasts":           {used: []int{3, 3, 3, 3, 3, 3}, want: want{{q, "says 3 of 9"}}},
		"it passes at last":  {used: []int{3, 3, 3, 3, 3, 0}, says: "quota: ok"},
		"it comes and goes":  {used: []int{3, 0, 3, 3, 3, 3}, says: "quota: ok"},
		"it keeps changing":  {used: []int{3, 1, 2, 4, 1, 3}, says: "kept changing"},
		"later looks failed": {used: []int{3, -1, -1, -1, -1, -1}, want: want{{q}}},
	} {
		t.Run(name, func(t *testing.T) {
			w, look := &world{}, 0
			quota := w.quota("shop/q", "pods=9", "")
			r := (&server{world: w, before: func(r *http.Request) int {
				if path.Base(r.URL.Path) != "resourcequotas" {
					return 0
				}
				if look++; c.used[look-1] < 0 {
					return http.StatusServiceUnavailable
				}
				quota.Status.Used = amounts(fmt.Sprint("pods=", c.used[look-1]))
				return 0
			}}).examine(t, "")
			c.want.check(t, r)
			mustSay(t, text(r), c.says)
		})
	}
}

func TestHalfAListIsNotUsed(t *testing.T) {
	w := &world{}
	w.app("shop/web", "n", "n", "n")
	w.quota("shop/q", "pods=5", "pods=3")
	r := (&server{world: w, before: func(r *http.Request) int {
		return map[bool]int{true: http.StatusGone}[r.FormValue("continue") != ""]
	}}).examine(t, "")
	want{}.check(t, r)
	mustSay(t, text(r), "scale-down: not checked", "a recount of pods: cannot list pods")
	if r.Fine() {
		t.Error("the run passes for clean")
	}
}

func TestAForbiddenListFailsTheRunOnlyIfItIsNeeded(t *testing.T) {
	for resource, needed := range map[string]bool{"deployments": true, "events": true, "services": true, "replicationcontrollers": false} {
		w := &world{}
		w.quota("shop/q", "pods=5", "pods=0")
		r := (&server{world: w, before: func(r *http.Request) int {
			return map[bool]int{true: http.StatusForbidden}[path.Base(r.URL.Path) == resource]
		}}).examine(t, "")
		if r.Fine() == needed || strings.Contains(text(r), "cannot list "+resource) != needed {
			t.Errorf("without %s, fine is %v:\n%s", resource, r.Fine(), text(r))
		}
	}
}

func TestTenantSeesItsOwnNamespace(t *testing.T) {
	w := &world{}
	w.quota("shop/q", "pods=5", "pods=5")
	w.quota("other/q", "pods=5", "pods=5")
	w.openStackService(corev1.ServiceTypeLoadBalancer)
	r := (&server{world: w, before: func(r *http.Request) int {
		return map[bool]int{false: http.StatusForbidden}[strings.Contains(r.URL.Path, "/namespaces/shop/")]
	}}).examine(t, "shop")
	want{{"resourcequota/shop/q"}, {"service/shop/web"}}.check(t, r)
	mustSay(t, text(r), "scale-down: not checked", "not checked: terms in other namespaces", "cannot get /metrics")
}

func TestConflictShare(t *testing.T) {
	metrics := func(conflicts, lost int) string {
		return fmt.Sprintf(`apiserver_request_total{code="200",resource="resourcequotas",subresource="status",verb="PUT"} %d
apiserver_request_total{code="409",resource="resourcequotas",subresource="status",verb="PUT"} %d
apiserver_request_total{code="409",resource="pods",subresource="",verb="POST"} 90
# TYPE apiserver_admission_controller_admission_duration_seconds histogram
apiserver_admission_controller_admission_duration_seconds_count{name="ResourceQuota",rejected="true"} %d
`, 1000-conflicts, conflicts, lost)
	}
	r := (&server{world: &world{}, metrics: metrics(400, 30)}).examine(t, "")
	want{{"component/kube-apiserver", "400 of 1000", "(40%)", "Up to 30", finding.QuotaRetryPatch}}.check(t, r)

	switchedOff := metrics(400, 30) + `kubecarry_patch_enabled{mode="off",patch="quota-retry"} 0` + "\n"
	r = (&server{world: &world{}, metrics: switchedOff, version: "v1.37.3+carry.2"}).examine(t, "")
	want{{"component/kube-apiserver", "need only KUBECARRY_QUOTA_RETRY=on"}}.check(t, r)

	for name, s := range map[string]*server{
		"few conflicts":           {metrics: metrics(30, 30)},
		"nothing is lost":         {metrics: metrics(400, 0)},
		"patched":                 {metrics: metrics(400, 30), version: "v1.37.3+carry.1"},
		"patched in a user's kit": {metrics: metrics(400, 30) + `kubecarry_patch_enabled{mode="on",patch="quota-retry"} 1` + "\n", version: "v1.37.3+acme.7"},
	} {
		t.Run(name, func(t *testing.T) {
			s.world = &world{}
			r := s.examine(t, "")
			want{}.check(t, r)
			mustSay(t, text(r), "of 1000 quota writes conflicted")
		})
	}
}

func TestAnOlderRoleStillPasses(t *testing.T) {
	r := (&server{world: &world{}, before: func(r *http.Request) int {
		isNew := strings.Contains(r.URL.Path, "cronjobs") || strings.Contains(r.URL.Path, "karpenter") || strings.Contains(r.URL.Path, "resource.k8s.io")
		return map[bool]int{true: http.StatusForbidden}[isNew]
	}}).examine(t, "")
	if mustSay(t, text(r), "cannot list cronjobs"); !r.Fine() {
		t.Errorf("the run fails:\n%s", text(r))
	}
}
