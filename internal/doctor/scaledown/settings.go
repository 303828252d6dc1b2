package scaledown

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubecarry/kubecarry/internal/doctor/cluster"
)

// settings are the autoscaler's flags that decide whether a node can go.
type settings struct {
	enabled, unreadyEnabled             bool
	threshold, gpuThreshold             float64
	ignoreDaemonSets, ignoreMirrors     bool
	skipSystem, skipStorage, skipCustom bool
	priorityCutoff, minReplicas         int
	systemTimeout                       time.Duration
	version                             string
}

// flags sets the autoscaler's defaults, and binds the fields to its flags' names.
func (s *settings) flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("autoscaler", pflag.ContinueOnError)
	f.StringVar(&s.version, "autoscaler-version", "", "cluster-autoscaler's `version`, such as 1.33")
	f.BoolVar(&s.enabled, "scale-down-enabled", true, "the autoscaler removes nodes at all")
	f.BoolVar(&s.unreadyEnabled, "scale-down-unready-enabled", true, "the autoscaler removes nodes that are not ready")
	f.Float64Var(&s.threshold, "scale-down-utilization-threshold", 0.5, "the share of CPU or memory up to which a node is under-used")
	f.Float64Var(&s.gpuThreshold, "scale-down-gpu-utilization-threshold", 0.5, "the share of GPUs up to which a GPU node is under-used")
	f.BoolVar(&s.ignoreDaemonSets, "ignore-daemonsets-utilization", false, "DaemonSet pods do not count as use")
	f.BoolVar(&s.ignoreMirrors, "ignore-mirror-pods-utilization", false, "mirror pods do not count as use")
	f.BoolVar(&s.skipSystem, "skip-nodes-with-system-pods", true, "kube-system pods with no budget hold their node")
	f.BoolVar(&s.skipStorage, "skip-nodes-with-local-storage", true, "pods with local storage hold their node")
	f.BoolVar(&s.skipCustom, "skip-nodes-with-custom-controller-pods", true, "pods of custom controllers hold their node")
	f.IntVar(&s.priorityCutoff, "expendable-pods-priority-cutoff", -10, "pods below this priority are ignored")
	f.IntVar(&s.minReplicas, "min-replica-count", 0, "pods of a ReplicaSet with fewer replicas hold their node")
	f.DurationVar(&s.systemTimeout, "blocking-system-pod-distruption-timeout", time.Hour,
		"from autoscaler 1.33, the age at which a kube-system pod stops holding its node")
	return f
}

// Flags returns the options that stand in for the autoscaler's flags. Those that are set go in Options.Flags.
func Flags() *pflag.FlagSet { return new(settings).flags() }

// Options say what the cluster does not.
type Options struct {
	// Flags has values by the names of Flags. They override the autoscaler's own, and say that the cluster has one.
	Flags map[string]string
	// SingleReplica asks for budgets even where one permits an outage.
	SingleReplica bool
}

// Validate refuses values that the autoscaler could not have.
func (o Options) Validate() error {
	var s settings
	flags := s.flags()
	for name, value := range o.Flags {
		if err := flags.Set(name, value); err != nil {
			return err
		}
	}
	if _, err := version.ParseGeneric(s.version); s.version != "" && err != nil {
		return fmt.Errorf("--autoscaler-version %q is not a version such as 1.33", s.version)
	}
	for _, share := range []float64{s.threshold, s.gpuThreshold} {
		if inRange := share >= 0 && share <= 1; !inRange {
			return errors.New("a utilization threshold is a share from 0 to 1, such as 0.5")
		}
	}
	return nil
}

// systemPodsTimeOut reports whether this autoscaler gives up on kube-system pods after a while, if that is known.
func (s *settings) systemPodsTimeOut() (yes, known bool) {
	v, err := version.ParseGeneric(s.version)
	if err != nil {
		return false, false
	}
	return v.AtLeast(version.MajorMinor(1, 33)), true
}

// configure takes the settings from the autoscaler, which may be nil, and then from the options.
func (c *checker) configure(autoscaler *installation) {
	flags := c.settings.flags()
	source := "cluster-autoscaler's defaults"
	if autoscaler != nil {
		source, c.settings.version = autoscaler.String(), autoscaler.version()
		values := flagValues(autoscaler.container, flags)
		for _, name := range slices.Sorted(maps.Keys(values)) {
			// A value that does not parse must not leave a zero behind.
			if err := Flags().Set(name, values[name]); err != nil {
				c.Skip("%s has --%s=%s, which doctor cannot read: pass the real value as an option", source, name, values[name])
			} else {
				_ = flags.Set(name, values[name])
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.options.Flags)) {
		if err := flags.Set(name, c.options.Flags[name]); err != nil {
			c.Skip("%v", err)
		}
		source += fmt.Sprintf(", then --%s=%s", name, c.options.Flags[name])
	}
	c.Note("The settings come from %s.", source)
}

// flagValues picks the known flags from a container's command line, which may be a line for a shell.
func flagValues(c cluster.Container, known *pflag.FlagSet) map[string]string {
	values, words := map[string]string{}, c.Words()
	for i, word := range words {
		name, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
		name = strings.ReplaceAll(name, "_", "-")
		flag := known.Lookup(name)
		if flag == nil || !strings.HasPrefix(word, "-") {
			continue
		}
		if !hasValue {
			if value = flag.NoOptDefVal; value == "" && i+1 < len(words) {
				value = words[i+1]
			}
		}
		values[name] = strings.Trim(value, `"'`)
	}
	return values
}
