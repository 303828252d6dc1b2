package images

import (
	"net/http"
	"strconv"
	"time"

	"github.com/kubecarry/kubecarry/internal/progress"
)

const (
	attempts     = 7
	firstPause   = 250 * time.Millisecond
	longestPause = time.Minute
)

// patient repeats a request that the registry answered with 429 or 5xx. The library's own retries
// ignore Retry-After, and send an upload's body only once.
type patient struct {
	network http.RoundTripper
	report  progress.Func
}

func (p patient) RoundTrip(request *http.Request) (*http.Response, error) {
	repeatable := request.Body == nil || request.Body == http.NoBody || request.GetBody != nil
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, 2*pause {
		response, err := p.network.RoundTrip(request)
		if err != nil || !repeatable || attempt == attempts ||
			(response.StatusCode != http.StatusTooManyRequests && response.StatusCode < 500) {
			return response, err
		}
		response.Body.Close()
		wait := pause
		if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
			wait = min(time.Duration(seconds)*time.Second, longestPause)
		}
		p.report.Note("%s answered %d %s; trying again in %s", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode), wait)
		select {
		case <-time.After(wait):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
		if request.GetBody != nil {
			request = request.Clone(request.Context())
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}
