package swap

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/internal/app/node/staticpod"
	"github.com/kubecarry/kubecarry/patches"
)

// Plan is what a swap will do, or has done.
type Plan struct {
	Version string          `json:"version"`
	Patches []patches.Patch `json:"patches"`
	Steps   []Step          `json:"components"`
}

// runningVersion is that of the first of the components, after it has made sure that each can be found.
func runningVersion(folder staticpod.Folder, components []string) (running Version, err error) {
	if err := folder.CheckDoubles(); err != nil {
		return Version{}, err
	}
	for _, component := range components {
		m, err := folder.Find(component)
		if err != nil {
			return Version{}, err
		}
		if !running.known() {
			running = versionOf(m.Image())
		}
	}
	return running, nil
}

// plan fits an offer to the manifests as they are now.
func (n Node) plan(o offer, request Request) (Plan, error) {
	folder, err := staticpod.Read(n.Manifests)
	if err == nil {
		err = folder.CheckDoubles()
	}
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Version: o.version.String(), Patches: o.patches}
	for _, t := range o.targets {
		m, err := folder.Find(t.component)
		if err != nil {
			return Plan{}, err
		}
		step, _, err := Change{Component: t.component, From: m.Image(), To: t.image()}.step(m)
		if err != nil {
			return Plan{}, err
		}
		err = cmp.Or(checkFit(folder, m, o, request.Version), checkGODEBUG(m.Path, m.Env("GODEBUG"), t.toolchain))
		if err != nil && step.Changed && !request.Force {
			return Plan{}, err
		}
		plan.Steps = append(plan.Steps, step)
	}
	return plan, nil
}

// checkFit refuses what is likely to take the component down, or to be a mistake.
func checkFit(folder staticpod.Folder, m staticpod.Manifest, o offer, asked Version) error {
	running, helpers := versionOf(m.Image()), m.Helpers()
	lacks := func(program string) bool { return program != m.Component && program != "/usr/local/bin/"+m.Component }
	switch {
	case !running.known():
		return fmt.Errorf("the tag of %s in %s does not show which version it is\nGive the image in that manifest a tag with its version, such as v1.37.3.", m.Image(), m.Path)
	case o.version.minor() != running.minor():
		return fmt.Errorf("%s runs %s, and %s is another minor version\nUpgrade with kubeadm: see `kubecarry node kubeadm-patches`.",
			m.Component, running, o.version)
	case o.version.olderThan(running):
		return fmt.Errorf("%s runs %s, and %s is older\nBuild the version that this node runs, and swap to that.", m.Component, running, o.version)
	case !asked.patched() && o.version.upstream == running.upstream && o.version.count < running.count && !slices.Contains(o.revoked, running):
		return fmt.Errorf("%s runs %s, and the newest revision available is %s\nCheck --from. To go back to an earlier revision, name it with --version.", m.Component, running, o.version)
	case lacks(m.Program()):
		return fmt.Errorf("%s starts %q, and the image has only /usr/local/bin/%s and /go-runner\nChange the container's command.",
			m.Path, m.Program(), m.Component)
	case slices.ContainsFunc(helpers, lacks):
		return fmt.Errorf("a probe or a hook in %s runs %q, which the image does not have, so the kubelet would take the container for failed\n"+
			"Use an httpGet probe, or remove the hook.", m.Path, helpers[slices.IndexFunc(helpers, lacks)])
	case o.local && m.Container().ImagePullPolicy == corev1.PullAlways:
		return fmt.Errorf("%s has imagePullPolicy: Always, so the kubelet would not use an image that is loaded from a file\n"+
			"Change it to IfNotPresent, which is as safe for an image that is named by its digest.", m.Path)
	}
	if server, err := folder.Find(build.APIServer); err == nil {
		if v := versionOf(server.Image()); v.known() && v.minor() != o.version.minor() {
			return fmt.Errorf("this node's API server is %s, and %s %s is another minor version\nFinish the upgrade of this node first.", v, m.Component, o.version)
		}
	}
	return nil
}
