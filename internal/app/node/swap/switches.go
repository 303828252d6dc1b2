package swap

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/internal/app/node/cri"
	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
)

const switchPrefix = "KUBECARRY_"

// The values of a switch, as they are written into a manifest.
const (
	off    = "off"
	on     = "on"
	strict = "strict"
)

var (
	switchName   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	switchValues = map[string]string{"": "", off: off, "false": off, "0": off, on: on, "true": on, "1": on, strict: strict}

	// An image's provenance names each switch, but only with the value that turns it off.
	strictSwitches = []string{"KUBECARRY_QUOTA_CHARGES", "KUBECARRY_ANTI_AFFINITY_NAMESPACE"}
)

// Switch is a patch's environment variable in one component.
type Switch struct {
	Name  string `json:"name"`
	Patch string `json:"patch,omitempty"` // empty if the image is not known to have it
	Value string `json:"value,omitempty"` // in the manifest
	Mode  string `json:"mode,omitempty"`  // what the image makes of that: off, on, strict or default

	// OffValue turns off a user's own patch whose Off-switch: trailer names another value than off.
	OffValue string `json:"offValue,omitempty"`
}

// Setting is a value that the user gives a switch. An empty one takes the variable out, for the patch's default.
type Setting struct{ Name, Value string }

// ParseSettings reads words of the form NAME=VALUE.
func ParseSettings(words []string) (settings []Setting, err error) {
	for _, word := range words {
		name, text, found := strings.Cut(word, "=")
		name = strings.TrimSpace(name)
		value, known := switchValues[strings.ToLower(strings.TrimSpace(text))]
		switch {
		case !found || !switchName.MatchString(name):
			return nil, fmt.Errorf("%q is not NAME=VALUE, such as KUBECARRY_QUOTA_RETRY=off", word)
		case !known:
			return nil, fmt.Errorf("%s cannot be %q: give off, on or strict, or nothing for the default", name, text)
		case slices.ContainsFunc(settings, func(s Setting) bool { return strings.EqualFold(s.Name, name) }):
			return nil, fmt.Errorf("%s is given twice", name)
		}
		settings = append(settings, Setting{name, value})
	}
	return settings, nil
}

// knowsOnlyOff reports whether the image is of the first revision, whose patches take any other value for on.
func knowsOnlyOff(image string) bool {
	v := versionOf(image)
	return v.label == "carry" && v.count == 1
}

// valueFor gives what to write for a setting. Of a patch with a value of its own, no other value is known to work.
func (s Switch) valueFor(image, value string) (string, error) {
	if s.OffValue == "" || value == "" {
		return value, checkValue(image, s.Name, value)
	}
	word := s.OffValue
	if switchValues[strings.ToLower(word)] == "" {
		word = off
	}
	if value != switchValues[strings.ToLower(word)] {
		return "", fmt.Errorf("the only value that the patch %s documents is %s=%s, which turns it off\nGive %[2]s=%[4]s for that, or %[2]s= for its default.",
			s.Patch, s.Name, s.OffValue, word)
	}
	return s.OffValue, nil
}

// checkValue fails if the image would ignore the value.
func checkValue(image, name, value string) error {
	switch {
	case value != strict:
		return nil
	case !slices.Contains(strictSwitches, name):
		return fmt.Errorf("%s has no strict mode\nGive it off or on.", name)
	case knowsOnlyOff(image):
		return fmt.Errorf("%s has no strict mode in %s\nSwap to a later revision first.", name, versionOf(image))
	}
	return nil
}

func (s Switch) modeIn(image string) string {
	mode := switchValues[strings.ToLower(strings.TrimSpace(s.Value))]
	switch {
	case s.OffValue != "" && s.Value == s.OffValue:
		mode = off
	case s.OffValue != "", knowsOnlyOff(image) && !strings.EqualFold(s.Value, off) && mode != on, checkValue(image, s.Name, mode) != nil:
		mode = ""
	}
	return cmp.Or(mode, "default")
}

// switches are those that the image's signed provenance names.
func (t target) switches() []Switch {
	all := []Switch{}
	for _, patch := range t.patches {
		name, rest, _ := strings.Cut(patch.OffSwitch, "=")
		value, _, _ := strings.Cut(printable(rest), " ")
		if value = strings.Trim(value, `"',.`); strings.EqualFold(value, off) {
			value = ""
		}
		if switchName.MatchString(name) {
			all = append(all, Switch{Name: name, Patch: printable(patch.Name), OffValue: value})
		}
	}
	return all
}

// switchesIn lists the switches that an image is known to have, then the others that its manifest sets.
func switchesIn(m staticpod.Manifest, known []Switch) []Switch {
	all := slices.Clone(known)
	for _, env := range m.Container().Env {
		if strings.HasPrefix(env.Name, switchPrefix) && !slices.ContainsFunc(all, func(s Switch) bool { return s.Name == env.Name }) {
			all = append(all, Switch{Name: env.Name})
		}
	}
	for i, s := range all {
		all[i].Value = m.Env(s.Name)
		all[i].Mode = all[i].modeIn(m.Image())
	}
	return all
}

// hasSwitchesOf tells a container from its predecessor when only a switch has changed.
func hasSwitchesOf(c cri.Container, m staticpod.Manifest) bool {
	if c.Env == nil {
		return true
	}
	got := map[string]string{}
	for _, pair := range c.Env {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, switchPrefix) {
			got[name] = value
		}
	}
	for _, s := range switchesIn(m, nil) {
		// The kubelet works some values out.
		computed := slices.ContainsFunc(m.Container().Env, func(env corev1.EnvVar) bool {
			return env.Name == s.Name && (env.ValueFrom != nil || strings.Contains(env.Value, "$"))
		})
		if !computed && got[s.Name] != s.Value {
			return false
		}
		delete(got, s.Name)
	}
	// A Service in the pod's namespace adds variables too, whose names may begin like ours.
	for _, value := range got {
		if switchValues[strings.ToLower(value)] != "" {
			return false
		}
	}
	return true
}
