package evidence

import (
	"context"
	"fmt"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
)

// Revoke signs a revocation of each image. It checks only that these are the images meant: each of the gate's keys or,
// if it has none, the revoking key has signed them, under that name and tag. Whatever else is wrong with them is no
// reason to keep them in use.
func (g Gate) Revoke(ctx context.Context, all []images.Signed, key sign.Key, reason string) (additions []images.Addition, err error) {
	for _, image := range all {
		unsigned := image.CheckSignature(ctx, key.PublicKey)
		if unsigned != nil && len(g.Keys) == 0 {
			return nil, fmt.Errorf("%w\nA revocation counts only for those who trust its key. Use the key that signed the images or, "+
				"if your nodes trust this one too, name that key with --signed-by.", unsigned)
		}
		for _, signer := range g.Keys {
			if err := image.CheckSignature(ctx, signer); err != nil {
				return nil, err
			}
		}
		origin, err := image.Origin()
		if err == nil {
			err = g.checkName(image, origin)
		}
		if err != nil {
			return nil, err
		}
		earlier, _, err := image.Revocations(ctx, key.PublicKey)
		if err != nil {
			return nil, err
		}
		if len(earlier) > 0 {
			g.Progress.Note("%s was already %s", image.Name, earlier[0])
		}
		addition, err := image.Revoke(ctx, key, reason)
		if err != nil {
			return nil, err
		}
		additions = append(additions, addition)
	}
	return additions, nil
}

// ConfirmRevoked fails unless the key has revoked each image.
func ConfirmRevoked(ctx context.Context, all []images.Signed, key sign.PublicKey) error {
	for _, image := range all {
		signed, _, err := image.Revocations(ctx, key)
		if err != nil {
			return err
		}
		if len(signed) == 0 {
			return fmt.Errorf("the registry accepted the revocation of %s, but does not serve it, so nodes would not see it\nRun this again.", image.Name)
		}
	}
	return nil
}
