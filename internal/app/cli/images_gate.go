package cli

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/build"
	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/progress"
)

// gateOptions are the flags of every command that takes images.
type gateOptions struct {
	keys         []string
	require      evidenceLevel
	allowFailed  bool
	allowRevoked bool
}

func gateFlags(cmd *cobra.Command) *gateOptions {
	o := evidenceFlags(cmd)
	cmd.Flags().StringArrayVar(&o.keys, "key", nil, "a public `key` that must have signed the images: a file, env://VARIABLE or a KMS URI.\n"+
		"Repeat it to require several signers. If one file holds several keys, a signature by any of them is enough")
	return o
}

// evidenceFlags are gateFlags for a command whose --key is the one that it signs with.
func evidenceFlags(cmd *cobra.Command) *gateOptions {
	o, flags := &gateOptions{}, cmd.Flags()
	flags.VarPF(&o.require, "require-evidence", "",
		"refuse images that lack signed, passing results of both verify and conformance;\n--require-evidence=verify requires only verify").NoOptDefVal = "all"
	flags.BoolVar(&o.allowFailed, "allow-failed-evidence", false, "continue even though the images' evidence records a failed test")
	return o
}

// shippingFlags are gateFlags for a command that only moves images. No command that runs them takes a revoked one.
func shippingFlags(cmd *cobra.Command) *gateOptions {
	o := gateFlags(cmd)
	cmd.Flags().BoolVar(&o.allowRevoked, "allow-revoked", false, "continue even though the images are revoked, to deliver the revocation to a registry or a site")
	return o
}

// forRelease is the gate of a command that sends a built release on its way. The release brings a key of its own.
func (o *gateOptions) forRelease(cmd *cobra.Command) (evidence.Gate, error) {
	gate, err := o.load(cmd)
	gate.Shipping = true
	return gate, err
}

// forImages is the gate of a command that trusts only the user's keys.
func (o *gateOptions) forImages(cmd *cobra.Command) (evidence.Gate, error) {
	if len(o.keys) == 0 {
		return evidence.Gate{}, errNoKey
	}
	gate, err := o.load(cmd)
	heldBy := map[string]string{}
	for i, keys := range gate.Keys {
		for _, key := range keys.Each() {
			if other, seen := heldBy[string(key.PEM)]; seen && other != o.keys[i] {
				return gate, usagef("%s and %s hold the same key, so one signer would count as two: give each signer's key once", other, o.keys[i])
			}
			heldBy[string(key.PEM)] = o.keys[i]
		}
	}
	return gate, err
}

// forNode is forImages for this machine's platform, in the form that a swap takes.
func (o *gateOptions) forNode(cmd *cobra.Command) (func(context.Context, []images.Signed, progress.Func) ([]images.Origin, error), error) {
	gate, err := o.forImages(cmd)
	if err != nil {
		return nil, err
	}
	gate.Platform = build.Host
	return func(ctx context.Context, all []images.Signed, report progress.Func) ([]images.Origin, error) {
		gate.Progress = report
		checked, err := gate.Check(ctx, all)
		if err != nil {
			return nil, err
		}
		origins := make([]images.Origin, len(checked))
		for i, image := range checked {
			origins[i] = image.Origin
		}
		return origins, nil
	}, nil
}

var errNoKey = usagef("give the public key that you trust: --key cosign.pub")

func (o *gateOptions) load(cmd *cobra.Command) (evidence.Gate, error) {
	return o.loadWith(func(ref string) (sign.PublicKey, error) { return publicKey(cmd, ref) })
}

func (o *gateOptions) loadWith(open func(ref string) (sign.PublicKey, error)) (evidence.Gate, error) {
	gate := evidence.Gate{Require: evidence.Level(o.require), AllowFailed: o.allowFailed, AllowRevoked: o.allowRevoked}
	if slices.Contains(o.keys, "") { // an unset variable in a script must not drop a signer
		return gate, errNoKey
	}
	for _, ref := range o.keys {
		key, err := open(ref)
		if err != nil {
			return gate, err
		}
		gate.Keys = append(gate.Keys, key)
	}
	return gate, nil
}

// evidenceLevel is the value of --require-evidence, which also takes what a boolean flag does.
type evidenceLevel evidence.Level

func (l *evidenceLevel) Type() string { return "level" }

func (l *evidenceLevel) String() string {
	return map[evidence.Level]string{evidence.RequireVerify: "verify", evidence.RequireAll: "all"}[evidence.Level(*l)]
}

func (l *evidenceLevel) Set(value string) error {
	value = strings.ToLower(strings.TrimSpace(value))
	switch on, err := strconv.ParseBool(value); {
	case value == "verify":
		*l = evidenceLevel(evidence.RequireVerify)
	case value == "all" || on:
		*l = evidenceLevel(evidence.RequireAll)
	case err == nil:
		*l = evidenceLevel(evidence.RequireNothing)
	default:
		return errors.New("choose verify or all")
	}
	return nil
}
