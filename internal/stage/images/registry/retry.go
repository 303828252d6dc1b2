package registry

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kubecarry/kubecarry/internal/progress"
)

const (
	attempts = 7

	// maxAnswer bounds all that is not a blob: a manifest, a page of tags, a token.
	maxAnswer = 32 << 20
)

// limits bound the waits of one request, which so ends within patience + silence unless data keeps coming.
type limits struct {
	firstPause time.Duration // between two attempts; it doubles
	silence    time.Duration // with no byte sent or received
	patience   time.Duration // for all its pauses and silences together
}

var defaultLimits = limits{firstPause: 250 * time.Millisecond, silence: 20 * time.Second, patience: time.Minute}

// NetworkError is a request that got no usable answer, however often it was tried. It says nothing about an image.
type NetworkError struct {
	Host     string
	Attempts int
	Err      error // of the last attempt

	restartUpload bool // the registry may hold a part of the blob, so only a new upload can succeed
}

func (e *NetworkError) Error() string {
	if e.Attempts > 1 {
		return fmt.Sprintf("network error: %s, tried %d times: %v", e.Host, e.Attempts, e.Err)
	}
	return fmt.Sprintf("network error: %s: %v", e.Host, e.Err)
}

func (e *NetworkError) Unwrap() error { return e.Err }

func needsNewUpload(err error) bool {
	var failure *NetworkError
	return errors.As(err, &failure) && failure.restartUpload
}

// retrier repeats a request that broke off, fell silent, or got 408, 429 or 5xx. The library's own retries ignore
// Retry-After, send an upload's body only once, and cover neither silence nor the body of an answer.
type retrier struct {
	network http.RoundTripper
	limits  limits
	report  progress.Func
}

func (p retrier) RoundTrip(request *http.Request) (*http.Response, error) {
	c := &call{retrier: p, request: request}
	response, err := c.send()
	if err == nil && c.streams(response) {
		response.Body = &download{call: c, body: response.Body}
	}
	return response, err
}

// call is one request through all its attempts.
type call struct {
	retrier
	request *http.Request

	attempts int
	lost     time.Duration // in pauses and silences
	offset   int64         // how much of a blob has been delivered
	noRange  bool          // the registry has refused to send a part of it
}

// busyError is an answer that asks for another attempt.
type busyError struct {
	status int
	header http.Header
}

func (e busyError) Error() string {
	return fmt.Sprintf("it answered %d %s", e.status, http.StatusText(e.status))
}

// send makes attempts until one gets an answer.
func (c *call) send() (*http.Response, error) {
	for {
		response, err := c.attempt()
		if err == nil {
			return response, nil
		}
		if err := c.pauseAfter(err); err != nil {
			return nil, err
		}
	}
}

func (c *call) attempt() (response *http.Response, err error) {
	c.attempts++
	request := c.request.Clone(c.request.Context())
	if c.attempts > 1 && request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	if c.offset > 0 && !c.noRange {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", c.offset))
	}
	silence := c.limits.silence
	if c.uploads() { // a registry hashes a whole layer before it answers
		silence = c.limits.patience
	}
	if response, err = roundTripWatched(c.network, request, silence); err != nil {
		return nil, err
	}
	if c.streams(response) {
		return response, nil
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= 500 && status != http.StatusNotImplemented:
		return nil, busyError{status, response.Header}
	case status >= 400 && status != http.StatusUnauthorized && c.uploads() && c.attempts > 1:
		return nil, fmt.Errorf("it answered %s to an upload that was sent again", response.Status)
	}
	// Read here, where a break can still be mended by asking again.
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if len(text) > maxAnswer {
		err = errTooLarge
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(text))
	return &whole, err
}

var errTooLarge = fmt.Errorf("its answer is larger than the limit of %d MiB", maxAnswer>>20)

// streams reports whether the answer is a blob, from the registry or from the store that it redirected to.
func (c *call) streams(response *http.Response) bool {
	return c.request.Method == http.MethodGet &&
		(response.StatusCode == http.StatusOK || response.StatusCode == http.StatusPartialContent) &&
		(strings.Contains(c.request.URL.Path, "/blobs/sha256:") || c.request.Response != nil)
}

// uploads reports whether the request adds to an upload that has begun, or ends it. Those hold a stream of bytes.
func (c *call) uploads() bool {
	return c.request.Method != http.MethodPost && c.request.Header.Get("Content-Type") == "application/octet-stream"
}

// pauseAfter waits for the next attempt, or fails if there is to be none.
func (c *call) pauseAfter(err error) error {
	ctx := c.request.Context()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	pause := c.limits.firstPause << (c.attempts - 1)
	var busy busyError
	var silent silenceError
	if errors.As(err, &busy) {
		pause = min(retryAfter(busy.header, pause), c.limits.patience)
	} else if errors.As(err, &silent) {
		c.lost += silent.limit
	}
	c.lost += pause

	failure := &NetworkError{Host: c.request.URL.Host, Attempts: c.attempts, Err: err}
	repeatable := c.request.Body == nil || c.request.Body == http.NoBody || c.request.GetBody != nil
	switch {
	case c.attempts == attempts || c.lost > c.limits.patience || !repeatable || c.isPermanent(err):
		return failure
	case c.uploads() && busy.status == 0:
		failure.restartUpload = true
		return failure
	case busy.status != 0:
		c.report.Note("%s answered %d %s; trying again in %s", failure.Host, busy.status, http.StatusText(busy.status), pause)
	case !c.pings(): // of a registry that speaks plain HTTP, the ping over HTTPS is bound to fail
		c.report.Note("%s: %v; trying again in %s", failure.Host, err, pause)
	}
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *call) pings() bool { return c.request.URL.Path == "/v2/" }

// isPermanent reports whether the error comes from a wrong name, port or certificate, which no wait will put right.
func (c *call) isPermanent(err error) bool {
	var lookup *net.DNSError
	var operation *net.OpError
	return errors.Is(err, errTooLarge) ||
		errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)) ||
		errors.As(err, &operation) && operation.Op == "remote error" || // a TLS alert
		errors.As(err, &lookup) && lookup.IsNotFound ||
		errors.Is(err, syscall.ECONNREFUSED) && c.pings() && c.attempts > 2
}

// retryAfter reads the header in either of its forms. A date counts from the registry's own clock.
func retryAfter(header http.Header, otherwise time.Duration) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	date, err := http.ParseTime(value)
	if err != nil {
		return otherwise
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(date.Sub(now), otherwise)
}

// download is a blob that goes on from where it broke off. Its reader checks the digest of the whole.
type download struct {
	*call
	body io.ReadCloser
	err  error // that ended it
}

func (d *download) Read(p []byte) (int, error) {
	for d.err == nil {
		n, err := d.body.Read(p)
		d.offset += int64(n)
		if err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		if d.err = d.resume(err); n > 0 {
			return n, nil
		}
	}
	return 0, d.err
}

func (d *download) resume(broken error) error {
	for broken != nil {
		d.body.Close()
		if err := d.pauseAfter(broken); err != nil {
			return err
		}
		response, err := d.send() //nolint:bodyclose // it becomes d.body
		if err != nil {
			return err
		}
		d.body, broken = response.Body, nil
		switch {
		case response.StatusCode == http.StatusOK: // from the start
			_, broken = io.CopyN(io.Discard, d.body, d.offset)
		case !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", d.offset)):
			d.noRange, broken = true, fmt.Errorf("it answered %s when asked for the rest of a blob", response.Status)
		}
	}
	return nil
}

func (d *download) Close() error { return d.body.Close() }
