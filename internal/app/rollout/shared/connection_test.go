package shared

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

func TestOnlyServersThatTheClustersCAVouchesForAreTried(t *testing.T) {
	serve := func() (address string, authority []byte, asked *atomic.Int32, stop func()) {
		chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{serverName})
		pair, pairErr := tls.X509KeyPair(chain, key)
		if err != nil || pairErr != nil {
			t.Fatal(err, pairErr)
		}
		asked = new(atomic.Int32)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Add(1) }))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		server.StartTLS()
		t.Cleanup(server.Close)
		return server.Listener.Addr().String(), chain, asked, server.Close
	}
	down, _, _, stop := serve()
	stop()
	stranger, _, askedStranger, _ := serve()
	ours, authority, askedOurs, _ := serve()

	for _, secure := range []rest.TLSClientConfig{{Insecure: true}, {CAData: authority}} {
		c, err := Connect(&rest.Config{Host: "https://" + down, BearerToken: "secret", TLSClientConfig: secure})
		if err == nil {
			err = c.AddServers(stranger, ours)
		}
		if err != nil {
			t.Fatal(err)
		}
		for range 4 {
			err = c.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(t.Context()).Error()
		}
		if (err == nil) == secure.Insecure {
			t.Errorf("with Insecure: %t, the last request gave %v", secure.Insecure, err)
		}
	}
	if askedStranger.Load() != 0 || askedOurs.Load() != 2 {
		t.Errorf("the stranger got %d requests and our server %d, want 0 and 2", askedStranger.Load(), askedOurs.Load())
	}
}
