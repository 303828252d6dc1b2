package cluster

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kubecarry/kubecarry/verify/assemble"
)

// Files of a control-plane node.
const (
	KubeadmConfig = "/etc/kubeadm.yaml"
	Kubeconfig    = "/etc/kubernetes/super-admin.conf"
	Manifests     = "/etc/kubernetes/manifests"
)

const (
	kubeletConfig     = "/var/lib/kubelet/config.yaml"
	kubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
	authority         = "/etc/kubernetes/pki/ca.crt"
)

// kubeadm asks a public host for the version unless it is given one. The nodes' pod ranges are fixed in their CNI files.
const kubeadmConfig = `apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %[1]s}
nodeRegistration: {name: %[2]s, criSocket: "unix://` + Socket + `", taints: []}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: %[3]s
imageRepository: "` + Registry + `"
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: ` + serviceNetwork + `}
%[4]s---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: 0
enforceNodeAllocatable: []
resolvConf: ""
serializeImagePulls: false
registryPullQPS: 0
# The disk is the host's, and how full it is says nothing of this node.
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%%, nodefs.inodesFree: 0%%, imagefs.available: 0%%}
---
` + proxyConfig

// kubeadm runs phases of `kubeadm init` on the first node.
func (c *Cluster) kubeadm(ctx context.Context, phases ...string) error {
	return c.Nodes[0].kubeadm(ctx, phases...)
}

func (n *Node) kubeadm(ctx context.Context, phases ...string) error {
	for _, phase := range phases {
		args := append(strings.Fields("init phase "+phase), "--config", KubeadmConfig)
		if _, err := n.Run(ctx, "kubeadm", args...); err != nil {
			return err
		}
	}
	return nil
}

// pushSystemImages stores each image under the name that kubeadm will give it.
func (c *Cluster) pushSystemImages(ctx context.Context) error {
	first, programs := c.Nodes[0], c.options.Programs
	for _, node := range c.ControlPlanes() {
		if err := node.WriteFile(KubeadmConfig, fmt.Sprintf(kubeadmConfig, node.Address, node.Name, c.options.Version, c.sharedConfig())); err != nil {
			return err
		}
	}
	listed, err := first.Run(ctx, "kubeadm", "config", "images", "list", "--config", KubeadmConfig)
	if err != nil {
		return err
	}
	for reference := range strings.FieldsSeq(listed) {
		component, _, _ := strings.Cut(path.Base(reference), ":")
		var image remote.Taggable
		switch index, built := c.options.Images[component]; {
		case built:
			image = index
		case component == "etcd":
			image, err = assemble.Program("/usr/local/bin/etcd", programs.Etcd)
		case component == "coredns" && programs.CoreDNS != "":
			image, err = assemble.Program("/coredns", programs.CoreDNS)
		case component == "pause":
			c.Pause = reference
			image, err = assemble.Program("/pause", programs.Pause)
		default:
			continue
		}
		if err == nil {
			err = c.Push(ctx, reference, image)
		}
		if err != nil {
			return fmt.Errorf("pushing %s: %w", reference, err)
		}
	}
	return nil
}

// issueKubeconfig gives a node a client's credentials.
func (c *Cluster) issueKubeconfig(ctx context.Context, node *Node, file string, identity ...string) error {
	text, err := c.Nodes[0].Run(ctx, "kubeadm", append([]string{"kubeconfig", "user", "--config", KubeadmConfig}, identity...)...)
	if err != nil {
		return err
	}
	return node.WriteFile(file, text)
}

// startKubelet gives a worker what kubeadm gave the first node.
func (c *Cluster) startKubelet(ctx context.Context, node *Node) error {
	if !slices.Contains(c.ControlPlanes(), node) {
		if err := c.copyFromFirst(node, kubeletConfig, authority); err != nil {
			return err
		}
		if err := os.MkdirAll(node.Path(Manifests), 0o755); err != nil {
			return err
		}
		if err := c.issueKubeconfig(ctx, node, kubeletKubeconfig, "--client-name", "system:node:"+node.Name, "--org", "system:nodes"); err != nil {
			return err
		}
	}
	return c.StartKubelet(node)
}

// StartKubelet undoes StopKubelet.
func (c *Cluster) StartKubelet(node *Node) error {
	wanted, stop := context.WithCancel(context.WithoutCancel(c.running))
	c.kubelets[node] = stop
	return c.daemonUntil(wanted, node, "kubelet", "--config", kubeletConfig, "--kubeconfig", kubeletKubeconfig, "--node-ip", node.Address)
}

// StopKubelet kills a node's kubelet. Its containers run on.
func (c *Cluster) StopKubelet(node *Node) { c.kubelets[node]() }

func (c *Cluster) copyFromFirst(node *Node, files ...string) error {
	for _, file := range files {
		text, err := os.ReadFile(c.Nodes[0].Path(file))
		if err != nil {
			return err
		}
		if err := node.WriteFile(file, string(text)); err != nil {
			return err
		}
	}
	return nil
}
