package cluster

import "testing"

func TestProgramsAreKnownByWhatTheyRun(t *testing.T) {
	type words = []string
	for _, c := range []struct {
		Container
		want string
	}{
		{Container{Image: "x/hardened-kubernetes:v1.37.3-vendor1", Command: words{"kube-apiserver"}}, APIServer},
		{Container{Image: "x/release@sha256:00", Command: words{"/usr/bin/cluster-autoscaler"}}, ClusterAutoscaler},
		{Container{Image: "x/a", Command: words{"/go-runner"}, Args: words{"--log-file", "/var/log/x", "--also-stdout=true", "/usr/local/bin/kube-scheduler"}}, Scheduler},
		{Container{Image: "x/a", Args: words{"/bin/openstack-cloud-controller-manager", "--v=1"}}, OpenStackController},
		{Container{Image: "x/a", Command: words{"/bin/bash", "-euxo", "pipefail", "-c"}, Args: words{
			"if [ -f /ca ]; then\n cp /ca /etc\nfi\nexec watch-termination --touch-file=/x -- \\\n  hyperkube kube-apiserver --v=2",
		}}, APIServer},
		{Container{Image: "x/a", Command: words{"sh", "-c", "sleep 5 && GOGC=50 ./cluster-autoscaler-amd64"}}, ClusterAutoscaler},
		{Container{Image: "x/a", Command: words{"/entrypoint.sh", "--skip-nodes-with-system-pods=false"}}, ClusterAutoscaler},
		{Container{Image: "x/cloud-controller-manager:v1.37.0", Args: words{"--v=2"}}, CloudController},
		{Container{Name: "kube-scheduler", Image: "x/release@sha256:00"}, Scheduler},
		{Container{Image: "x/karpenter/controller:1.8.0"}, Karpenter},

		{Container{Image: "x/hardened-cluster-autoscaler:v1.10.2", Command: words{"/cluster-proportional-autoscaler"}}, ""},
		{Container{Image: "x/hardened-cluster-autoscaler:v1.10.2", Args: words{"--target=deployment/coredns"}}, ""},
		{Container{Image: "x/kube-apiserver:v1.37.3", Command: words{"sleep", "infinity"}}, ""},
		{Container{Image: "x/a", Command: words{"sh", "-c", "pgrep kube-apiserver; echo kube-scheduler"}}, ""},
		{Container{Image: "x/a", Command: words{"cluster-kube-apiserver-operator", "--name", "kube-apiserver"}}, ""},
		{Container{Image: "x/a", Args: words{"--watch", "kube-apiserver"}}, ""},
		{Container{Image: "x/a", Command: words{"cluster-autoscaler-operator"}}, ""},
	} {
		if got := c.program(); got != c.want {
			t.Errorf("%+v runs %q, want %q", c.Container, got, c.want)
		}
	}
}
