package agent

import (
	"testing"

	"github.com/kubecarry/kubecarry/internal/app/rollout/shared"
)

func TestCountRequests(t *testing.T) {
	got, err := countRequests([]byte(`# TYPE apiserver_request_total counter
apiserver_request_total{code="200",verb="GET"} 90
apiserver_request_total{code="429",verb="POST"} 7
apiserver_request_total{code="504",verb="GET"} 3
apiserver_request_terminations_total{code="500"} 1000
`))
	if want := (shared.Requests{All: 100, Failed: 3}); got != want || err != nil {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
	if _, err := countRequests([]byte("<html>a proxy's page</html>")); err == nil {
		t.Error("a page with no counts passes for one with no errors")
	}
}
