package cluster

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// The programs that doctor looks for.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	AWSController     = "aws-cloud-controller-manager"
	// CloudController is also upstream's name for the AWS image.
	CloudController     = "cloud-controller-manager"
	OpenStackController = "openstack-cloud-controller-manager"
	ClusterAutoscaler   = "cluster-autoscaler"
	Karpenter           = "karpenter"
)

// Components are the programs of the control plane.
var Components = []string{APIServer, ControllerManager, Scheduler, AWSController, OpenStackController, CloudController}

// launchers are the words that may come before a program in a command that starts it.
var launchers = []string{
	"sh", "bash", "ash", "dash", "pipefail", "exec", "env", "nice", "timeout", "tini", "dumb-init",
	"go-runner", "hyperkube", "watch-termination", "then", "else", "do",
}

// autoscalerFlags start the names of flags that only cluster-autoscaler has.
var autoscalerFlags = []string{"skip-nodes-with-", "node-group-auto-discovery", "blocking-system-pod-", "scale-down-utilization-threshold", "scale-down-enabled"}

// Container says what a container runs.
type Container struct {
	Name    string
	Image   string
	Command []string
	Args    []string
	Env     []struct{ Name, Value string }
	// Program is one of the programs above.
	Program string `json:"-"`
}

// programs returns the containers that run a program which doctor looks for.
func programs(containers []Container) (known []Container) {
	for _, c := range containers {
		if c.Program = c.program(); c.Program != "" {
			known = append(known, c)
		}
	}
	return known
}

// program goes by the command line. Only where that leaves the choice to the image do names count.
func (c Container) program() string {
	line := strings.Join(slices.Concat(c.Command, c.Args), " ")
	for command := range strings.FieldsFuncSeq(strings.ReplaceAll(line, "\\\n", " "), func(r rune) bool { return strings.ContainsRune(";&|\n", r) }) {
		if program := started(strings.Fields(command)); program != "" {
			return program
		}
	}
	if slices.ContainsFunc(autoscalerFlags, func(flag string) bool { return strings.Contains(line, "-"+flag) }) {
		return ClusterAutoscaler
	}
	if len(c.Command) > 0 {
		return ""
	}
	name, _, digest := SplitImage(c.Image)
	switch {
	case strings.Contains(c.Image, "karpenter/controller"):
		return Karpenter
	case strings.HasSuffix(name, "-"+ClusterAutoscaler) && !strings.Contains(line, "-target"):
		// With --target it is cluster-proportional-autoscaler, which some vendors ship under such a name.
		return ClusterAutoscaler
	case programNamed(name) == "" && digest != "":
		return programNamed(c.Name)
	}
	return programNamed(name)
}

// started returns the program that one command starts, directly or through launchers.
func started(words []string) string {
	mayBeValue := false
	for _, word := range words {
		word = strings.Trim(word, `"'`)
		switch name := path.Base(word); {
		case word == "" || word[0] == '-' || strings.Contains(word, "=") || unicode.IsDigit(rune(word[0])) || slices.Contains(launchers, name):
			mayBeValue = len(word) > 2 && strings.HasPrefix(word, "--") && !strings.Contains(word, "=")
		case mayBeValue:
			mayBeValue = false
		default:
			return programNamed(name)
		}
	}
	return ""
}

func programNamed(name string) string {
	for _, arch := range []string{"-amd64", "-arm64", "-ppc64le", "-s390x"} {
		name = strings.TrimSuffix(name, arch)
	}
	if slices.Contains(Components, name) || name == ClusterAutoscaler || name == Karpenter {
		return name
	}
	return ""
}

// Words returns the command line, which may be a line for a shell, with the container's variables filled in.
func (c Container) Words() []string {
	line := strings.Join(slices.Concat(c.Command, c.Args), " ")
	for _, env := range c.Env {
		if env.Value != "" {
			line = strings.NewReplacer("$("+env.Name+")", env.Value, "${"+env.Name+"}", env.Value).Replace(line)
		}
	}
	return strings.Fields(line)
}

// SplitImage returns the last part of an image's repository, its tag and its digest.
func SplitImage(image string) (name, tag, digest string) {
	image, digest, _ = strings.Cut(image, "@")
	name, tag, _ = strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
	return name, tag, digest
}
