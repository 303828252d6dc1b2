// Package testimages gives the embedded cluster the images that upstream's conformance tests run.
package testimages

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/internal/child"
	"github.com/kubecarry/kubecarry/verify/cluster"
)

// Upstream is the registry in the names of upstream's images. A mirror has them under the same paths.
const Upstream = "registry.k8s.io"

// Source is where test images come from.
type Source struct {
	Name     string
	StandIns bool
	open     func(ctx context.Context, name string) (v1.Image, error) // such as e2e-test-images/agnhost:2.55
}

// From takes upstream's real images from its registry, or from a mirror.
func From(prefix string, registry images.Registry) Source {
	return Source{Name: "the images of " + prefix, open: func(ctx context.Context, name string) (v1.Image, error) {
		image, err := registry.Unverified(ctx, prefix+"/"+name)
		if err != nil {
			return nil, fmt.Errorf("%w\nName a mirror of %s with --test-images, or build substitutes on this machine with --stand-ins.", err, Upstream)
		}
		return image, nil
	}}
}

// Redirect writes a file in dir, and returns the environment that has the suite name its images under prefix.
func Redirect(dir, prefix string) ([]string, error) {
	registries := map[string]string{}
	for key, folder := range map[string]string{
		"gcRegistry": "", "gcEtcdRegistry": "", "promoterE2eRegistry": "/e2e-test-images", "buildImageRegistry": "/build-image",
		"sigStorageRegistry": "/sig-storage", "cloudProviderGcpRegistry": "/cloud-provider-gcp",
		// No conformance test needs an image of these.
		"invalidRegistry": "/invalid", "privateRegistry": "/private", "dockerLibraryRegistry": "/library",
	} {
		registries[key] = prefix + folder
	}
	text, err := json.Marshal(registries)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "registries.json")
	return []string{"KUBE_TEST_REPO_LIST=" + file}, os.WriteFile(file, text, 0o666)
}

// Needed asks the suite for its images, and leaves out the many that no conformance test runs.
func Needed(ctx context.Context, suite string) (names []string, err error) {
	cmd := child.Command(ctx, suite, "--list-images")
	cmd.Env = []string{}
	out, err := child.Output(cmd)
	for reference := range strings.FieldsSeq(string(out)) {
		if name, upstreams := strings.CutPrefix(reference, Upstream+"/"); upstreams && recipes[kind(name)] != nil {
			names = append(names, name)
		}
	}
	return names, err
}

// kind is the last part of an image's name, with no tag.
func kind(name string) string {
	kind, _, _ := strings.Cut(path.Base(name), ":")
	return kind
}

// Fill pushes the images that the suite needs to the cluster's registry.
func (s Source) Fill(ctx context.Context, c *cluster.Cluster, suite string) error {
	names, err := Needed(ctx, suite)
	if err != nil {
		return err
	}
	for _, name := range names {
		image, err := s.open(ctx, name)
		if err != nil {
			return err
		}
		if err := c.Push(ctx, cluster.Registry+"/"+name, image); err != nil {
			return fmt.Errorf("copying %s: %w", name, err)
		}
	}
	return nil
}
