package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func connect(t *testing.T, timeout time.Duration, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := NewClient(&rest.Config{Host: server.URL, Timeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestASilentServerIsNotWaitedForOnceForEachResource(t *testing.T) {
	var requests atomic.Int32
	client := connect(t, 200*time.Millisecond, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, `{"items": [`)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	s := newLiveSnapshot()
	for _, r := range Resources {
		if client.read(t.Context(), s, r, ""); s.Missing(r) == nil {
			t.Errorf("%s count as read", r)
		}
	}
	if err := s.Missing(Resources[len(Resources)-1]); requests.Load() > mostUnanswered || !strings.Contains(fmt.Sprint(err), "stopped answering") {
		t.Errorf("after %d requests: %v", requests.Load(), err)
	}
}

func TestAListWhosePagesLoopEnds(t *testing.T) {
	client := connect(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"metadata": {"continue": "again"}}`) })
	s := newLiveSnapshot()
	if client.read(t.Context(), s, Pods, ""); !strings.Contains(fmt.Sprint(s.Missing(Pods)), "same page") {
		t.Errorf("got %v", s.Missing(Pods))
	}
}

func TestAListSurvivesGone(t *testing.T) {
	for offered, first := range map[string]string{"newer": "old", "": "new"} {
		starts := 0
		client := connect(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			switch r.FormValue("continue") {
			case "":
				starts++
				fmt.Fprintf(w, `{"metadata": {"continue": %[1]q}, "items": [{"metadata": {"name": %[1]q}}]}`, map[bool]string{true: "old", false: "new"}[starts == 1])
			case "old":
				w.WriteHeader(http.StatusGone)
				fmt.Fprintf(w, `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410, "metadata": {"continue": %q}}`, offered)
			default:
				fmt.Fprint(w, `{"items": [{"metadata": {"name": "z"}}]}`)
			}
		})
		s := newLiveSnapshot()
		client.read(t.Context(), s, Pods, "")
		if s.buildIndexes(); len(s.Pods) != 2 || s.Pods[0].Name != first {
			t.Errorf("offered %q: %d pods, %v", offered, len(s.Pods), s.Missing(Pods))
		}
	}
}
