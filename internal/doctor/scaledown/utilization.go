package scaledown

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

var gpuResources = []corev1.ResourceName{
	"nvidia.com/gpu", "habana.ai/gaudi", "gpu.intel.com/xe", "amd.com/gpu", "microsoft.com/directx",
}

// utilization returns the resource by which cluster-autoscaler judges the node, with its used share and its threshold.
// The resource is "" if doctor cannot tell.
func (c *checker) utilization(n *node) (resource corev1.ResourceName, used, threshold float64) {
	for _, gpu := range gpuResources {
		if milli(n.Status.Allocatable, gpu) > 0 {
			return gpu, c.share(n, gpu), c.settings.gpuThreshold
		}
	}
	pools := c.devices.pools[n.Name]
	if len(pools) == 0 && !slices.ContainsFunc(n.pods, func(p *cluster.Pod) bool { return p.ClaimsDevices }) {
		resource, used = c.busiest(n, c.share)
		return resource, used, c.settings.threshold
	}
	// A node whose devices go through claims is judged by them alone.
	if err := c.snapshot.Missing(cluster.DeviceSlices, cluster.DeviceClaims); err != nil {
		c.Skip("nodes whose devices are allocated through claims: %v", err)
		return "", 0, 0
	}
	if len(pools) == 0 {
		resource, used = c.busiest(n, c.share)
	}
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		if pools[name].partitioned {
			c.Skip("nodes whose devices can be partitioned, as doctor cannot measure their use")
			return "", 0, 0
		}
		if share := c.devices.share(name, pools[name]); share >= used {
			resource, used = corev1.ResourceName(name), share
		}
	}
	return resource, used, c.settings.threshold
}

// busiest returns CPU or memory, whichever is used more.
func (c *checker) busiest(n *node, share func(*node, corev1.ResourceName) float64) (corev1.ResourceName, float64) {
	if milli(n.Status.Allocatable, corev1.ResourceCPU) <= 0 || milli(n.Status.Allocatable, corev1.ResourceMemory) <= 0 {
		c.Skip("node %s, which reports no allocatable CPU or memory", n.Name)
		return "", 0
	}
	cpu, memory := share(n, corev1.ResourceCPU), share(n, corev1.ResourceMemory)
	if memory > cpu {
		return corev1.ResourceMemory, memory
	}
	return corev1.ResourceCPU, cpu
}

func (c *checker) share(n *node, resource corev1.ResourceName) float64 {
	requested, allocatable := int64(0), milli(n.Status.Allocatable, resource)
	for _, pod := range n.pods {
		switch {
		case c.settings.ignoreDaemonSets && isDaemon(pod), c.settings.ignoreMirrors && pod.Static():
			allocatable -= milli(pod.Requests, resource)
		case !c.longTerminating(pod):
			requested += milli(pod.Requests, resource)
		}
	}
	return float64(requested) / float64(max(allocatable, 1))
}

func milli(list corev1.ResourceList, resource corev1.ResourceName) int64 {
	q := list[resource]
	return q.MilliValue()
}

// devices has what drivers offer and claims have been given. A pool is named DRIVER/POOL.
type devices struct {
	// pools has each node's own.
	pools     map[string]map[string]*devicePool
	allocated map[[2]string]bool
}

type devicePool struct {
	generation  int64
	devices     []string
	partitioned bool
}

func newDevices(s *cluster.Snapshot) *devices {
	d := &devices{pools: map[string]map[string]*devicePool{}, allocated: map[[2]string]bool{}}
	newestFirst := slices.SortedStableFunc(slices.Values(s.DeviceSlices), func(a, b *cluster.DeviceSlice) int {
		return cmp.Compare(b.Spec.Pool.Generation, a.Spec.Pool.Generation)
	})
	for _, slice := range newestFirst {
		node, name := slice.Spec.NodeName, slice.Spec.Driver+"/"+slice.Spec.Pool.Name
		if d.pools[node] == nil {
			d.pools[node] = map[string]*devicePool{}
		}
		if d.pools[node][name] == nil {
			d.pools[node][name] = &devicePool{generation: slice.Spec.Pool.Generation}
		}
		if pool := d.pools[node][name]; pool.generation == slice.Spec.Pool.Generation {
			pool.partitioned = pool.partitioned || len(slice.Spec.SharedCounters) > 0
			for _, device := range slice.Spec.Devices {
				pool.devices = append(pool.devices, device.Name)
			}
		}
	}
	for _, claim := range s.DeviceClaims {
		for _, result := range claim.Status.Allocation.Devices.Results {
			if !result.AdminAccess {
				d.allocated[[2]string{result.Driver + "/" + result.Pool, result.Device}] = true
			}
		}
	}
	return d
}

func (d *devices) share(name string, pool *devicePool) float64 {
	allocated := 0
	for _, device := range pool.devices {
		if d.allocated[[2]string{name, device}] {
			allocated++
		}
	}
	return float64(allocated) / float64(max(len(pool.devices), 1))
}
