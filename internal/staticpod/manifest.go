package staticpod

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// runner is the entrypoint of upstream's images and of ours. It starts the first argument that is not a flag.
const runner = "/go-runner"

// Manifest is the file, and the container in it, that runs a component.
type Manifest struct {
	File
	Component string
	index     int
}

// Container is the container that runs the component.
func (m Manifest) Container() corev1.Container { return m.Pod.Spec.Containers[m.index] }

// Image is the container's image.
func (m Manifest) Image() string { return m.Container().Image }

// Program is what the container starts, by itself or through the runner.
func (m Manifest) Program() string { return program(m.Container()) }

// Flag is the last value given to one of the component's flags, or "".
func (m Manifest) Flag(name string) (value string) {
	words := slices.Concat(m.Container().Command, m.Container().Args)
	for i, word := range words {
		if rest, found := strings.CutPrefix(word, "--"+name+"="); found {
			value = rest
		} else if word == "--"+name && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			value = words[i+1]
		}
	}
	return value
}

func program(c corev1.Container) string {
	words := slices.Concat(c.Command, c.Args)
	if len(c.Command) > 0 {
		if c.Command[0] != runner {
			return c.Command[0]
		}
		words = words[1:]
	}
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case slices.Contains([]string{"log-file", "log-file-size", "flush-interval"}, strings.TrimLeft(word, "-")):
			i++ // its value
		case !strings.HasPrefix(word, "-"):
			return word
		}
	}
	return ""
}

// containersOf goes by the program, since a sidecar may share the image. The image's name is for a pod that hides
// the program in a script.
func containersOf(pod corev1.Pod, component string) []int {
	var byProgram, byImage []int
	for i, c := range pod.Spec.Containers {
		name, _, _ := strings.Cut(c.Image, "@")
		name, _, _ = strings.Cut(path.Base(name), ":")
		if path.Base(program(c)) == component {
			byProgram = append(byProgram, i)
		} else if slices.Contains([]string{component, component + "-amd64", component + "-arm64"}, name) {
			byImage = append(byImage, i)
		}
	}
	if len(byProgram) > 0 {
		return byProgram
	}
	return byImage
}
