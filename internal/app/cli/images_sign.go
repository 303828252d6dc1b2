package cli

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/progress"
)

func signCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sign DIR|BUNDLE|REGISTRY/PREFIX|REF --key second.key (--signed-by first.pub | --rotate-from old.pub)",
		Short: "Add a signature to built images, as a second signer or to change keys",
		Long: "Add a signature to built images, as a second signer or to change keys.\n\n" +
			"The images must first pass the checks of `images verify`. Nothing is built or tested again, and no digest changes.",
		Args: one(amendTarget),
	}
	keyRef, checks := existingKeyFlag(cmd), evidenceFlags(cmd)
	cmd.Flags().StringArrayVar(&checks.keys, "signed-by", nil, "a public `key` that must have signed the images already (default for a folder: the key in it)")
	oldRef := cmd.Flags().String("rotate-from", "", "the old public `key`, which you trust: the new key also signs the SBOM, the provenance and the evidence that the old one signed")
	revision, caFile, output := addRevisionFlags(cmd, true), caFileFlag(cmd), outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, rotating := cmd.Context(), cmd.Flag("rotate-from").Changed
		if rotating {
			checks.keys = append(checks.keys, *oldRef)
		}
		if len(checks.keys) == 0 && !isFolder(args[0]) {
			return usagef("anyone could have put images in %s, so name the key that signed the ones you mean: --signed-by cosign.pub, or --rotate-from cosign.pub", args[0])
		}
		if slices.Contains(checks.keys, "") {
			return usagef("--signed-by and --rotate-from need a public key")
		}
		gate, err := checks.load(cmd)
		if err != nil {
			return err
		}
		signed, err := withProgress(cmd, func(report progress.Func) (signed []images.Reference, err error) {
			key, err := existingKey(cmd, *keyRef, report)
			if err != nil {
				return nil, err
			}
			gate.Progress = report
			a := amendment{registry: images.Registry{CAFile: *caFile, Progress: report}, revision: revision}
			add := func(image images.Signed) (images.Addition, error) { return image.Cosign(ctx, key) }
			if rotating {
				old := gate.Keys[len(gate.Keys)-1]
				add = func(image images.Signed) (images.Addition, error) { return image.Rotate(ctx, old, key) }
				a.finish = func(release images.Release) error {
					own, err := release.PublicKey(ctx)
					if err != nil || !slices.ContainsFunc(old.Each(), func(k sign.PublicKey) bool { return bytes.Equal(k.PEM, own.PEM) }) {
						return err
					}
					report.Note("the new key has replaced the old one in the release's %s", images.PublicKeyFile)
					return release.SetPublicKey(ctx, key.PublicKey)
				}
			}
			a.prepare = func(all []images.Signed, release *images.Release) (additions []images.Addition, err error) {
				if len(gate.Keys) == 0 {
					_, _, err = gate.CheckRelease(ctx, *release)
				} else {
					_, err = gate.Check(ctx, all)
				}
				if err != nil {
					return nil, err
				}
				for _, image := range all {
					report.Stage("signing %s", image.Name)
					addition, err := add(image)
					if err != nil {
						return nil, err
					}
					additions = append(additions, addition)
				}
				signed, err = referencesOf(all)
				return additions, err
			}
			_, err = a.apply(ctx, args[0])
			return signed, err
		})
		if err != nil {
			return err
		}
		return output.print(cmd, map[string]any{"images": signed, "rotated": rotating}, func(w io.Writer) {
			fmt.Fprintf(w, "Signed in %s:\n", args[0])
			for _, image := range signed {
				fmt.Fprintf(w, "  %s\n", image)
			}
			if rotating {
				fmt.Fprintf(w, "The new key has also signed what %s had attested about them.\n", *oldRef)
			}
			if _, isPrefix := images.AsPrefix(args[0]); isPrefix && revision.components == nil {
				fmt.Fprintln(w, "If the revision has other images, such as a cloud provider's, sign those too with --component.")
				if rotating {
					fmt.Fprintln(w, "If you use `kubecarry cluster`, run `kubecarry cluster push-agent` with the new key too.")
				}
			}
		})
	}
	return cmd
}
