package swap

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/kubecarry/kubecarry/internal/textfile"
)

// DefaultKubeletConfig are the places of the kubelet's configuration under kubeadm, kops and kubespray, and the usual
// one of its drop-in files.
var DefaultKubeletConfig = []string{
	"/var/lib/kubelet/config.yaml", "/var/lib/kubelet/kubelet.conf", "/etc/kubernetes/kubelet-config.yaml", "/etc/kubernetes/kubelet.conf.d/*.conf",
}

// kubeletConfig is what decides whether the kubelet uses an image that it did not pull itself.
type kubeletConfig struct {
	Policy       string          `json:"imagePullCredentialsVerificationPolicy"`
	Allowlist    []string        `json:"preloadedImagesVerificationAllowlist"`
	FeatureGates map[string]bool `json:"featureGates"`
}

func (n Node) readKubeletConfig() (config kubeletConfig, err error) {
	for _, pattern := range n.KubeletConfig {
		files, err := filepath.Glob(pattern)
		if err != nil {
			return config, fmt.Errorf("--kubelet-config %s: %w", pattern, err)
		}
		for _, file := range files {
			text, err := textfile.ReadFile(file, 1)
			if err == nil {
				err = yaml.Unmarshal(text, &config)
			}
			if err != nil {
				return config, fmt.Errorf("cannot read the kubelet's configuration in %s: %w", file, err)
			}
		}
	}
	return config, nil
}

func (c kubeletConfig) pullsAgain(repository string) bool {
	if on, set := c.FeatureGates["KubeletEnsureSecretPulledImages"]; set && !on {
		return false
	}
	return c.Policy == "AlwaysVerify" || c.Policy == "NeverVerifyAllowlistedImages" && !slices.ContainsFunc(c.Allowlist, func(allowed string) bool {
		prefix, wildcard := strings.CutSuffix(allowed, "*")
		return allowed == repository || wildcard && strings.HasPrefix(repository, prefix)
	})
}

// checkKubelet fails if the kubelet would insist on pulling an image that no registry can have.
func (n Node) checkKubelet(o offer) error {
	config, err := n.readKubeletConfig()
	if err != nil { // as in a dry run without root
		n.Progress.Note("cannot check whether the kubelet accepts an image that it did not pull: %v", err)
	}
	for _, t := range o.targets {
		if !config.pullsAgain(t.repository) {
			continue
		}
		cause := "the kubelet has imagePullCredentialsVerificationPolicy: " + config.Policy + ", so it pulls " + t.repository + " again"
		if strings.HasPrefix(t.repository, string(LoadedPrefix)+"/") {
			return fmt.Errorf("%s, and no registry has that name\nPush the images to a registry that the kubelet can pull from, or give the kubelet "+
				"NeverVerifyAllowlistedImages with %s/* in preloadedImagesVerificationAllowlist.", cause, LoadedPrefix)
		}
		n.Progress.Note("%s, with credentials of its own", cause)
	}
	return nil
}
