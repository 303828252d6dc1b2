package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/disk"
	"github.com/kubecarry/kubecarry/internal/progress"
)

// What `images sign` and `images revoke` share.

const amendTarget = "a folder such as out/1.37, a bundle, REGISTRY/PREFIX, or one image in a registry"

// amendment adds what a key signs to images, wherever they are.
type amendment struct {
	registry images.Registry
	revision *revisionFlags
	// prepare checks the images, and signs. Its release is nil for images in a registry.
	prepare func(all []images.Signed, release *images.Release) ([]images.Addition, error)
	// finish, if not nil, runs on a release that has all the additions.
	finish func(images.Release) error
}

// apply stores nothing until all the images have been checked and signed.
func (a amendment) apply(ctx context.Context, target string) (additions []images.Addition, err error) {
	amend := func(release images.Release) error {
		all, err := release.Open()
		if err != nil {
			return err
		}
		if additions, err = a.prepare(all, &release); err != nil {
			return err
		}
		for _, addition := range additions {
			if err := release.Add(addition); err != nil {
				return err
			}
		}
		if a.finish == nil {
			return nil
		}
		return a.finish(release)
	}
	if _, missing := os.Stat(target); missing != nil {
		err = a.revision.with(ctx, a.registry, target, func(all []images.Signed) (err error) {
			additions, err = a.prepare(all, nil)
			for i := 0; i < len(additions) && err == nil; i++ {
				a.registry.Progress.Stage("publishing for %s", all[i].Name)
				err = a.registry.Add(ctx, additions[i])
			}
			return err
		})
		return additions, err
	}
	if err := a.revision.checkUnused(target); err != nil {
		return nil, err
	}
	if isFolder(target) {
		err = amendFolder(ctx, target, a.registry.Progress, amend)
		return additions, err
	}
	err = images.WithBundle(ctx, target, func(release images.Release) error {
		if err := amend(release); err != nil {
			return err
		}
		file, err := filepath.EvalSymlinks(target)
		if err != nil {
			return err
		}
		return release.Bundle(ctx, file)
	})
	return additions, err
}

func amendFolder(ctx context.Context, dir string, report progress.Func, change func(images.Release) error) error {
	if _, err := images.ReadRelease(dir); err != nil {
		return fmt.Errorf("%w\nGive %s.", err, amendTarget)
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	folder, err := disk.Lock(ctx, absolute, report)
	if err != nil {
		return err
	}
	defer folder.Unlock()
	release, err := images.ReadRelease(dir) // a build may have replaced it during the wait
	if err != nil {
		return err
	}
	return pipeline.Amend(dir, func() error { return change(release) })
}

func existingKeyFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("key", "", "sign with this cosign `key`: a file, env://VARIABLE or a KMS URI (default: the key that kubecarry made for you)")
}

// existingKey makes no key: nobody would trust a new one.
func existingKey(cmd *cobra.Command, ref string, report progress.Func) (sign.Key, error) {
	if ref == "" {
		if _, err := os.Stat(sign.DefaultKeyPath()); err != nil || cmd.Flag("key").Changed {
			return sign.Key{}, usagef("give the private key to sign with: --key cosign.key")
		}
		ref = sign.DefaultKeyPath()
	}
	return keyring(cmd, report).Key(cmd.Context(), ref)
}

func referencesOf(all []images.Signed) (references []images.Reference, err error) {
	for _, image := range all {
		origin, err := image.Origin()
		if err != nil {
			return nil, err
		}
		references = append(references, images.Reference{Component: origin.Component, Tag: images.Tag(origin.Version), Digest: origin.Digest})
	}
	return references, nil
}
