// Package fakeopenstack is as much of Keystone, Octavia and Neutron as the OpenStack cloud controller's service
// controller uses; it never calls Nova. Every change is complete by the next request.
package fakeopenstack

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/kubecarry/kubecarry/verify/fakecloud"
)

// What the cloud holds from the start, for the controller's configuration.
const (
	IdentityPath    = "/identity/v3"
	Region          = "RegionOne"
	Subnet          = "00000000-0000-4000-9000-000000000001"
	FloatingNetwork = "00000000-0000-4000-9000-000000000002"
)

// Cloud is an http.Handler for all three APIs. A call is named by its method and its path below the API's root:
// "DELETE loadbalancers/{id}".
type Cloud struct {
	fakecloud.Ledger

	mux      *http.ServeMux
	mu       sync.Mutex
	pageSize int
	serial   int

	balancers, listeners, pools, members       collection
	subnets, ports, floatingIPs, groups, rules collection
}

// New returns a cloud with no servers, whose lists have pageSize items a page.
func New(pageSize int) *Cloud {
	c := &Cloud{mux: http.NewServeMux(), pageSize: pageSize}
	c.serveKeystone()
	c.serveOctavia()
	c.serveNeutron()
	c.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		c.Unknown(r.Method + " " + r.URL.Path)
		w.WriteHeader(http.StatusNotImplemented)
	})
	return c
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.mux.ServeHTTP(w, r) }

// newID returns ids that sort in the order of their making.
func (c *Cloud) newID() string {
	c.serial++
	return fmt.Sprintf("00000000-0000-4000-8000-%012x", c.serial)
}

// AddInstance makes the port of a server, and returns its Node's provider id.
func (c *Cloud) AddInstance(address string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	server := c.newID()
	c.add(&c.ports, object{
		"device_id": server, "port_security_enabled": true, "security_groups": []any{},
		"fixed_ips": []any{object{"subnet_id": Subnet, "ip_address": address}},
	})
	return "openstack:///" + server
}

// Remove deletes a balancer, port, floating IP or security group rule behind the controller's back.
func (c *Cloud) Remove(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if balancer, missing := c.balancers.get(id); missing == nil {
		c.removeBalancer(balancer)
	}
	for _, from := range []*collection{&c.ports, &c.floatingIPs, &c.rules} {
		from.remove("id", id)
	}
}

// Resources lists what controllers have made and not deleted.
func (c *Cloud) Resources() []fakecloud.Resource {
	c.mu.Lock()
	defer c.mu.Unlock()
	backends := map[string]int{}
	for _, pool := range c.pools.items {
		backends[parent(pool, "loadbalancers")] += len(c.members.where("pool_id", text(pool, "id")))
	}
	var all []fakecloud.Resource
	report := func(kind fakecloud.Kind, from collection) {
		for _, item := range from.items {
			id := text(item, "id")
			all = append(all, fakecloud.Resource{Kind: kind, ID: id, Name: text(item, "name"), Backends: backends[id]})
		}
	}
	report(fakecloud.Balancer, c.balancers)
	report(fakecloud.FloatingIP, c.floatingIPs)
	report(fakecloud.SecurityGroup, c.groups)
	report(fakecloud.Rule, c.rules)
	return all
}

// api is one service, with its own way to word an error.
type api struct {
	root      string
	public    bool // needs no token
	errorBody func(*apiError) object
}

type apiError struct {
	status        int
	kind, message string
}

type request struct {
	*http.Request
	id   string
	body object
}

// handler returns the body of the reply, or nil if it has none.
type handler func(request) (object, *apiError)

// route serves one call, such as "GET ports/{id}", and answers it with status if it succeeds.
func (c *Cloud) route(service api, call string, status int, handle handler) {
	method, path, _ := strings.Cut(call, " ")
	c.mux.HandleFunc(method+" "+service.root+path, func(w http.ResponseWriter, r *http.Request) {
		fault := c.Admit(fakecloud.Call{Name: call, ID: r.PathValue("id")})
		if !service.public && r.Header.Get("X-Auth-Token") != token {
			fault = fakecloud.Fault{Status: http.StatusUnauthorized}
		}
		in := request{Request: r, id: r.PathValue("id")}
		if r.ContentLength != 0 && json.NewDecoder(r.Body).Decode(&in.body) != nil {
			fault = fakecloud.Fault{Status: http.StatusBadRequest}
		}

		c.mu.Lock()
		defer c.mu.Unlock()
		var body object
		var refusal *apiError
		if fault.Status == 0 || fault.Late {
			body, refusal = handle(in)
		}
		if fault.Status != 0 {
			text := http.StatusText(fault.Status)
			refusal = &apiError{fault.Status, "HTTP" + strings.ReplaceAll(text, " ", ""), text}
		}
		if refusal != nil {
			writeJSON(w, refusal.status, service.errorBody(refusal))
			return
		}
		if call == issueToken {
			w.Header().Set("X-Subject-Token", token)
		}
		writeJSON(w, status, body)
	})
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if body != nil {
		_ = json.NewEncoder(w).Encode(body) // a killed controller stops reading
	}
}
