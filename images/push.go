package images

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/sigstore/cosign/v2/pkg/oci"

	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/stage/images/evidencedir"
	"github.com/kubecarry/kubecarry/internal/stage/images/registry"
)

// Prefix is a registry and a path in it, under which each component gets a repository.
type Prefix string

// ParsePrefix reads REGISTRY or REGISTRY/PATH.
func ParsePrefix(text string) (Prefix, error) {
	prefix := Prefix(strings.TrimRight(text, "/"))
	if _, err := prefix.repository("component"); err != nil || strings.Contains(text, "://") {
		return "", fmt.Errorf("%q is not a registry and a path: give one such as registry.example.com/k8s, "+
			"in lower case, with no scheme or tag", text)
	}
	return prefix, nil
}

// Being strict keeps a prefix with no registry from meaning Docker Hub.
func (p Prefix) repository(component string) (name.Repository, error) {
	return name.NewRepository(string(p)+"/"+component, name.StrictValidation)
}

// TagTakenError says that a tag already names another image. Clusters may be running that one.
type TagTakenError struct {
	Tag          string
	Theirs, Ours v1.Hash
	Stock        bool
}

func (e *TagTakenError) Error() string {
	way := "Build again with a higher --revision, and push that."
	if e.Stock {
		way = "A stock build has no --revision to raise: push it under another prefix."
	}
	return fmt.Sprintf("%s already names another image, and a tag is never moved:\n  there: %s\n  ours:  %s\n%s", e.Tag, e.Theirs, e.Ours, way)
}

// Pushed is an image in a registry.
type Pushed struct {
	Reference
	Image string `json:"image"` // the whole reference, for a manifest
}

// Push copies a built release to a registry.
// No tag is written before every image is in place with its signatures, and a second run does only what is left.
func (r Registry) Push(ctx context.Context, release Release, prefix Prefix) ([]Pushed, error) {
	return r.PushAndSign(ctx, release, prefix)
}

// PushAndSign is Push, which also has each of the signers sign the images under the names that they get.
// podman and CRI-O take no other signature. Each signer must have signed the images already.
func (r Registry) PushAndSign(ctx context.Context, release Release, prefix Prefix, signers ...sign.Key) ([]Pushed, error) {
	connection, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	key, err := release.PublicKey(ctx)
	if err != nil {
		return nil, err
	}
	all, err := release.Open()
	if err != nil {
		return nil, err
	}
	evidence, err := release.readEvidence()
	if err != nil {
		return nil, err
	}
	connection.Pushing = true
	keys := key.Each()
	for _, signer := range signers {
		keys = append(keys, signer.PublicKey)
	}
	var uploads []*upload
	var pushed []Pushed
	for i, image := range all {
		repository, err := prefix.repository(release.Images[i].Component)
		if err != nil {
			return nil, err
		}
		uploads = append(uploads, &upload{
			publisher: publisher{connection, repository, keys}, image: image, key: key, signers: signers, stock: release.Stock, evidence: evidence,
		})
		pushed = append(pushed, Pushed{release.Images[i], string(prefix) + "/" + release.Images[i].String()})
	}
	for _, step := range []struct {
		stage string
		do    func(*upload, context.Context) error
	}{{"checking", (*upload).check}, {"pushing", (*upload).content}, {"tagging", (*upload).tag}} {
		for _, u := range uploads {
			r.Progress.Stage("%s %s", step.stage, u.repository.Tag(u.image.Tag))
			if err := step.do(u, ctx); registry.IsNoRepository(err) {
				return nil, missingRepositories(u, uploads)
			} else if err != nil {
				return nil, registry.Explain(err, u.repository.Registry)
			}
		}
	}
	return pushed, nil
}

// missingRepositories explains a registry that does not create a repository on the first push.
func missingRepositories(refused *upload, all []*upload) error {
	var names, commands string
	for _, u := range all {
		if _, err := remote.Get(u.repository.Tag(u.image.Tag), u.Options...); u == refused || registry.IsNoRepository(err) {
			names += "\n  " + u.repository.RepositoryStr()
			commands += "\n  aws ecr create-repository --repository-name " + u.repository.RepositoryStr()
		}
	}
	return fmt.Errorf("%s does not create a repository on a push, and lacks these:%s\nCreate them, and run this again. On Amazon ECR:%s",
		refused.repository.Registry, names, commands)
}

// upload is one image on its way to a repository.
type upload struct {
	publisher
	image    Signed
	key      sign.PublicKey // the release's own
	signers  []sign.Key
	stock    bool
	evidence []evidencedir.Envelope // all of the release's
}

func (u *upload) check(ctx context.Context) error {
	// Quay denies that a repository is missing. If access is truly denied, the upload says so, and tag looks again.
	there, err := u.tagged()
	if err != nil && !registry.IsDenied(err) {
		return err
	}
	if _, err := u.image.Verify(ctx, u.key); err != nil {
		return err
	}
	if there {
		if err := u.checkRevoked(); err != nil {
			return err
		}
	}
	for _, signer := range u.signers {
		if err := u.image.CheckSignature(ctx, signer.PublicKey); err != nil {
			return err
		}
		if err := u.image.signInto(ctx, u.image.attached, signer, u.image.Component, u.repository.Tag(u.image.Tag).String()); err != nil {
			return err
		}
	}
	return nil
}

// checkRevoked looks for a revocation that only the registry may know of. Any key's will do: if that key has been
// retired, a push with the new one would bring the image back into use.
func (u *upload) checkRevoked() error {
	there, err := u.stored(u.repository, u.image.Digest, revocations)
	if err != nil || len(there.all()) == 0 || u.settings.AllowRevoked {
		return err
	}
	return fmt.Errorf("the registry holds a revocation of %s\n"+
		"Build a new revision, and push that. If you have changed keys since the revocation, revoke this revision with the new key too.",
		u.repository.Tag(u.image.Tag))
}

// tagged reports whether the tag names our image already, and fails if it names another.
func (u *upload) tagged() (bool, error) {
	tag := u.repository.Tag(u.image.Tag)
	there, err := u.Find(tag)
	switch {
	case err != nil || there == nil:
		return false, err
	case there.Digest != u.image.Digest:
		return false, &TagTakenError{Tag: tag.String(), Theirs: there.Digest, Ours: u.image.Digest, Stock: u.stock}
	}
	return true, nil
}

func (u *upload) content(ctx context.Context) error {
	if err := remote.WriteIndex(u.repository.Digest(u.image.Digest.String()), u.image.Index, u.Options...); err != nil {
		return err
	}
	// The registry may hold an earlier revision, and its nodes learn in no other way that it was revoked.
	for _, envelope := range u.evidence {
		if component, digest, is := revokedIndex(envelope.Statement); is && component == u.image.Component && digest != u.image.Digest {
			if _, err := u.store(ctx, digest, revocations, []oci.Signature{envelope.Signature}); err != nil {
				return err
			}
		}
	}
	return u.publish(ctx, u.image)
}

// tag looks once more, since the upload may have taken minutes.
func (u *upload) tag(context.Context) error {
	if done, err := u.tagged(); done || err != nil {
		return err
	}
	return remote.Tag(u.repository.Tag(u.image.Tag), u.image.Index, u.Options...)
}
