package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/internal/escape"
	"github.com/kubecarry/kubecarry/upstream"
)

const keyFile = "cosign.pub"

// step is a thing for the operator to do, with what they paste.
type step struct {
	Text     string
	Commands []string
}

// command goes on to a second line at the key, since paper would otherwise break it inside a flag.
func command(words ...string) string {
	line := "kubecarry"
	for _, word := range words {
		if word == "--key" {
			line += " \\\n   "
		}
		line += " " + child.Quote(word)
	}
	return line
}

func roleOf(image evidence.Image) upstream.Role {
	c, _ := image.Inputs.Component(image.Component) // one that is not described gets the general advice
	return c.Describe().Role
}

// swap puts the images of one version, all of the control plane, on a node or a cluster.
func (r Request) swap(group string, all []evidence.Image, key string, more ...string) string {
	words := []string{group, "swap", "--from", r.registry(), "--version", all[0].Version, "--key", key}
	for _, image := range all {
		if len(all) < 3 {
			words = append(words, "--component", image.Component)
		}
	}
	return command(append(words, more...)...)
}

func (r Request) registry() string {
	return cmp.Or(strings.TrimSuffix(r.Registry, "/"), "REGISTRY/PREFIX")
}

// install covers an image that no command of ours rolls out.
func (r Request) install(image evidence.Image, key string) step {
	ref := r.registry() + "/" + images.Reference{Component: image.Component, Tag: images.Tag(image.Version), Digest: image.Digest}.String()
	if roleOf(image) == upstream.RoleBinary {
		return step{"On each host, unpack " + image.Component + " and put it in the place of the one that is there.",
			[]string{command("images", "unpack", ref, "--to", "kubecarry-bin", "--key", key)}}
	}
	return step{"Check the image of " + image.Component + ", and set it wherever that is deployed.", []string{command("images", "verify", ref, "--key", key)}}
}

// steps gives the way forward and the way back. The swap asks for as much evidence as the images have.
func (r Request) steps(all []evidence.Image) (out, back []step) {
	push := []string{"images", "push", r.registry(), "--release", all[0].Release}
	if r.Bundle != "" {
		push = append(push[:3], "--from", r.Bundle)
	}
	push = append(push, r.PushFlags...)
	out = []step{{"Push the images with their evidence, from the folder in which this report was written.", []string{command(push...)}}}
	plane := slices.DeleteFunc(slices.Clone(all), func(image evidence.Image) bool { return roleOf(image) != upstream.RoleControlPlane })
	if len(plane) > 0 {
		required := requirable(plane)
		out = append(out, step{"On each control-plane node, one at a time, as root. The first command changes nothing. " +
			"The second puts the old images back by itself if a component does not become healthy.",
			[]string{r.swap("node", plane, keyFile, append(required, "--dry-run")...), r.swap("node", plane, keyFile, required...), command("node", "status")}},
			step{"Or swap all of the nodes from a workstation. That needs kubecarry's own image, which the holder of the signing key pushes once.",
				[]string{command("cluster", "push-agent", r.registry()), r.swap("cluster", plane, keyFile, required...)}})
		back = r.back(plane)
	}
	for _, image := range all {
		if roleOf(image) == upstream.RoleControlPlane {
			continue
		}
		out = append(out, r.install(image, keyFile))
		if before, found := imageOf(r.Earlier, image.Component); found {
			back = append(back, r.install(before, cmp.Or(r.EarlierKey, keyFile)))
		} else {
			back = append(back, step{Text: "Put back the " + image.Component + " that ran before. Note which that is before you start."})
		}
	}
	return out, back
}

// requirable gives the strictest flag that the images' evidence meets, if any.
func requirable(all []evidence.Image) []string {
	meets := func(level evidence.Level) bool {
		return !slices.ContainsFunc(all, func(image evidence.Image) bool { return !image.Meets(level) })
	}
	switch {
	case meets(evidence.RequireAll):
		return []string{"--require-evidence"}
	case meets(evidence.RequireVerify):
		return []string{"--require-evidence=verify"}
	}
	return nil
}

func (r Request) back(plane []evidence.Image) []step {
	back := []step{
		{"On each node that was swapped, put back the images that it ran before.", []string{command("node", "rollback")}},
		{"Or do that on all of the nodes from a workstation.", []string{command("cluster", "rollback", "--version", plane[0].Version, "--key", keyFile)}},
	}
	var earlier []evidence.Image
	var switches []string
	for _, image := range plane {
		if before, found := imageOf(r.Earlier, image.Component); found && before.Version != image.Version && (earlier == nil || earlier[0].Version == before.Version) {
			earlier = append(earlier, before)
		}
		for _, p := range image.Patches {
			if setting := p.OffSwitch; offSwitch.MatchString(setting) {
				if !strings.Contains(setting, "=") {
					setting += "=off"
				}
				switches = appendNew(switches, command("node", "set", setting)+"  # "+escape.Line(p.Name))
			}
		}
	}
	if earlier != nil {
		text := "Or swap to " + earlier[0].Version + " by name."
		if from, _, _ := strings.Cut(earlier[0].Version, "+"); !strings.HasPrefix(plane[0].Version, from+"+") {
			text += " That is another version of Kubernetes, and the swap refuses a lower one."
		}
		back = append(back, step{text, []string{r.swap("node", earlier, cmp.Or(r.EarlierKey, keyFile))}})
	}
	if switches != nil {
		back = append(back, step{"Or keep the images, and turn one patch off.", switches})
	}
	return back
}

var offSwitch = regexp.MustCompile(`^[A-Za-z_]\w*(=\S+)?$`)
