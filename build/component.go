// Package build compiles a work tree into binaries, with upstream's flags.
package build

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/upstream"
)

// Component is one binary and, unless it is plain, its image.
type Component struct {
	Name   string
	Source string // whose cmd folder has it
	Cloud  string // "" for Kubernetes' own
	Plain  bool   // it gets no image
}

// The components' names.
const (
	APIServer           = "kube-apiserver"
	ControllerManager   = "kube-controller-manager"
	Scheduler           = "kube-scheduler"
	Kubelet             = "kubelet"
	Proxy               = "kube-proxy"
	Kubeadm             = "kubeadm"
	Kubectl             = "kubectl"
	AWSController       = "aws-cloud-controller-manager"
	OpenStackController = "openstack-cloud-controller-manager"
)

var components = []Component{
	{Name: APIServer, Source: upstream.Kubernetes},
	{Name: ControllerManager, Source: upstream.Kubernetes},
	{Name: Scheduler, Source: upstream.Kubernetes},
	{Name: Kubelet, Source: upstream.Kubernetes, Plain: true},
	{Name: Proxy, Source: upstream.Kubernetes, Plain: true},
	{Name: Kubeadm, Source: upstream.Kubernetes, Plain: true},
	{Name: Kubectl, Source: upstream.Kubernetes, Plain: true},
	{Name: AWSController, Source: upstream.AWS, Cloud: "aws"},
	{Name: OpenStackController, Source: upstream.OpenStack, Cloud: "openstack"},
}

// Select returns the named components, or the control plane's when none is named, and those of the clouds.
// The order is always the same.
func Select(names, clouds []string) ([]Component, error) {
	var knownNames, knownClouds []string
	for _, c := range components {
		knownNames = append(knownNames, c.Name)
		if c.Cloud != "" {
			knownClouds = append(knownClouds, c.Cloud)
		}
	}
	names, err := choose("component", names, knownNames)
	if err != nil {
		return nil, err
	}
	clouds, err = choose("cloud", clouds, knownClouds)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(components), func(c Component) bool {
		byDefault := len(names) == 0 && c.Cloud == "" && !c.Plain
		return !byDefault && !slices.Contains(names, c.Name) && !slices.Contains(clouds, c.Cloud)
	}), nil
}

// Platform is an operating system and an architecture, such as linux/arm64.
type Platform string

// Host is linux on this machine's architecture.
const Host = Platform("linux/" + runtime.GOARCH)

// Arch is the platform's GOARCH.
func (p Platform) Arch() string { return strings.TrimPrefix(string(p), "linux/") }

// Platforms checks and orders the named platforms. With none it gives Host.
func Platforms(names []string) ([]Platform, error) {
	known := []string{"linux/amd64", "linux/arm64"}
	names, err := choose("platform", names, known)
	if err == nil && len(names) == 0 {
		names, err = choose("platform", []string{string(Host)}, known)
	}
	var platforms []Platform
	for _, name := range names {
		platforms = append(platforms, Platform(name))
	}
	return platforms, err
}

// choose returns, sorted and once each, the words of a list that may be split by commas or spaces.
func choose(what string, given, known []string) ([]string, error) {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(given, " "), ",", " ")))
	for _, word := range words {
		if !slices.Contains(known, word) {
			return nil, fmt.Errorf("there is no %s %q: choose from %s", what, word, strings.Join(known, ", "))
		}
	}
	slices.Sort(words)
	return slices.Compact(words), nil
}
