package cluster

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// balancerPort is haproxy's, on the first node.
const balancerPort = "8443"

// haproxy passes TCP through, so it can try another server for a connection but can never repeat a request.
const haproxyConfig = `defaults
  mode tcp
  retries 3
  option redispatch 1
  timeout connect 5s
  timeout client 1h
  timeout server 1h
  timeout check 5s

listen apiserver
  bind :` + balancerPort + `
  balance roundrobin
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s fall 2 rise 2
`

// ControlPlanes are the nodes that have one.
func (c *Cluster) ControlPlanes() []*Node { return c.Nodes[:max(1, c.options.ControlPlanes)] }

// sharedConfig is what several control planes add to kubeadm's ClusterConfiguration.
// Their etcd members start together, so none has to join.
func (c *Cluster) sharedConfig() string {
	if c.options.ControlPlanes < 2 {
		return ""
	}
	var members []string
	for _, node := range c.ControlPlanes() {
		members = append(members, node.Name+"=https://"+node.Address+":2380")
	}
	return fmt.Sprintf("controlPlaneEndpoint: %s:%s\netcd: {local: {extraArgs: [{name: initial-cluster, value: %q}]}}\n",
		c.Nodes[0].Address, balancerPort, strings.Join(members, ","))
}

// writeControlPlanes has kubeadm write each node's certificates and manifests, under the first node's authorities.
func (c *Cluster) writeControlPlanes(ctx context.Context) error {
	for i, node := range c.ControlPlanes() {
		if i > 0 {
			for _, file := range strings.Fields("ca.crt ca.key sa.pub sa.key front-proxy-ca.crt front-proxy-ca.key etcd/ca.crt etcd/ca.key") {
				if err := c.copyFromFirst(node, "/etc/kubernetes/pki/"+file); err != nil {
					return err
				}
			}
		}
		if err := node.kubeadm(ctx, "certs all", "kubeconfig all", "etcd local", "control-plane all", "kubelet-start"); err != nil {
			return err
		}
	}
	if c.options.ControlPlanes < 2 {
		return nil
	}
	return c.startBalancer()
}

func (c *Cluster) startBalancer() error {
	if _, err := exec.LookPath("haproxy"); err != nil {
		return errors.New("several control planes need haproxy, which is not installed\nOn Debian: apt-get install haproxy")
	}
	const file = "/etc/haproxy/apiserver.cfg"
	config := haproxyConfig
	for _, node := range c.ControlPlanes() {
		config += fmt.Sprintf("  server %s %s:6443\n", node.Name, node.Address)
	}
	if err := c.Nodes[0].WriteFile(file, config); err != nil {
		return err
	}
	return c.daemon(c.Nodes[0], "haproxy", "-db", "-n", "1000", "-f", file)
}

// markControlPlanes gives several control-plane nodes kubeadm's label.
func (c *Cluster) markControlPlanes(ctx context.Context) error {
	if c.options.ControlPlanes < 2 {
		return nil
	}
	for _, node := range c.ControlPlanes() {
		if err := node.kubeadm(ctx, "mark-control-plane"); err != nil {
			return err
		}
	}
	return nil
}
