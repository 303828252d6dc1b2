package shared

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	// RequestTimeout bounds each request, so that a server that hangs is soon left for another.
	RequestTimeout = 10 * time.Second

	// Outage is how long requests must fail, one after another, for the API to count as out of reach.
	Outage = 5 * time.Second

	// serverName is in every API server's certificate, whichever address it has.
	serverName = "kubernetes.default.svc"
)

// Connection is a client that moves on to another API server when one fails a request. It repeats no request.
type Connection struct {
	kubernetes.Interface
	config *rest.Config

	mu      sync.Mutex
	servers []server
	current int
	failing time.Time // since when every request has failed
	outage  time.Time
}

type server struct {
	address string // empty for the configured one
	http.RoundTripper
}

// Connect prepares a client of the configured server, without contacting it.
func Connect(config *rest.Config) (*Connection, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS, config.RateLimiter = "kubecarry", -1, nil
	config.WarningHandler, config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	config.ContentType = "application/json"
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	c := &Connection{config: config, servers: []server{{"", transport}}}
	c.Interface, err = kubernetes.NewForConfigAndClient(config, &http.Client{Transport: c, Timeout: cmp.Or(config.Timeout, RequestTimeout)})
	return c, err
}

// Direct is the configuration for one API server, by its HOST:PORT.
func Direct(config *rest.Config, address string) *rest.Config {
	config = rest.CopyConfig(config)
	config.Host, config.ServerName = "https://"+address, serverName
	return config
}

// AddServers gives the addresses to turn to. They get the credentials only if the cluster's own CA vouches for them.
func (c *Connection) AddServers(addresses ...string) error {
	host, _, err := rest.DefaultServerUrlFor(c.config)
	if err != nil || host.Scheme != "https" || strings.Trim(host.Path, "/") != "" || c.config.Insecure || c.config.CAFile == "" && len(c.config.CAData) == 0 {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, address := range addresses {
		if address == host.Host || slices.ContainsFunc(c.servers, func(s server) bool { return s.address == address }) {
			continue
		}
		transport, err := rest.TransportFor(Direct(c.config, address))
		if err != nil {
			return err
		}
		c.servers = append(c.servers, server{address, transport})
	}
	return nil
}

// RoundTrip sends a request to the server that last worked.
func (c *Connection) RoundTrip(request *http.Request) (*http.Response, error) {
	c.mu.Lock()
	used := c.current
	to := c.servers[used]
	c.mu.Unlock()
	if to.address != "" {
		request = request.Clone(request.Context())
		request.URL.Host, request.Host = to.address, ""
	}
	response, err := to.RoundTrip(request)
	c.note(err == nil && response.StatusCode < http.StatusBadGateway) // from there up, a proxy may have answered
	// An API server that has just started refuses everyone until it has read the roles.
	if err != nil || response.StatusCode >= http.StatusInternalServerError ||
		slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests}, response.StatusCode) {
		c.mu.Lock()
		if c.current == used {
			c.current = (used + 1) % len(c.servers)
		}
		c.mu.Unlock()
	}
	return response, err
}

func (c *Connection) note(answered bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.failing.IsZero() && time.Since(c.failing) >= Outage {
		c.outage = time.Now()
	}
	if answered {
		c.failing = time.Time{}
	} else if c.failing.IsZero() {
		c.failing = time.Now()
	}
}

// LastOutage is the last moment of an Outage, or the zero time.
func (c *Connection) LastOutage() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.outage
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return context.Cause(ctx)
}
