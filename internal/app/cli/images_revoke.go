package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/progress"
)

const maxReason = 1000

func revokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke REGISTRY/PREFIX|REF|BUNDLE|DIR --key cosign.key --reason TEXT",
		Short: "Withdraw a revision permanently, with a signed statement that says why",
		Long: "Withdraw a revision permanently, with a signed statement that says why.\n\n" +
			"Every command that trusts the key then refuses these images, and skips them when it chooses the newest revision.\n" +
			"It does not change any node, or copies of the images in other registries or bundles.",
		Args: one(amendTarget),
	}
	checks := &gateOptions{}
	keyRef := cmd.Flags().String("key", "", "revoke with this cosign `key`, which your nodes must trust: a file, env://VARIABLE or a KMS URI")
	reason := cmd.Flags().String("reason", "", "why the revision is revoked, as a `text` that operators will see")
	cmd.Flags().StringArrayVar(&checks.keys, "signed-by", nil, "the public `key` that signed the images, if that is not --key")
	revision, out, caFile, output := addRevisionFlags(cmd, true), outFlag(cmd), caFileFlag(cmd), outputFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, target := cmd.Context(), args[0]
		if *reason = strings.TrimSpace(*reason); *reason == "" || len(*reason) > maxReason {
			return usagef("say why, in at most %d bytes: --reason 'the scheduler leaks memory; use carry.3'", maxReason)
		}
		if *keyRef == "" { // after a rotation, the default key is one that no node trusts
			return usagef("give the private half of the key that your nodes trust: --key cosign.key")
		}
		gate, err := checks.load(cmd)
		if err != nil {
			return err
		}
		revoked, err := withProgress(cmd, func(report progress.Func) (revoked []images.Reference, err error) {
			key, err := existingKey(cmd, *keyRef, report)
			if err != nil {
				return nil, err
			}
			gate.Progress = report
			a := amendment{registry: images.Registry{CAFile: *caFile, Progress: report}, revision: revision}
			a.prepare = func(all []images.Signed, _ *images.Release) (additions []images.Addition, err error) {
				if additions, err = gate.Revoke(ctx, all, key, *reason); err == nil {
					revoked, err = referencesOf(all)
				}
				return additions, err
			}
			additions, err := a.apply(ctx, target)
			if err != nil {
				return nil, err
			}
			if err := confirmRevoked(ctx, a, target, key.PublicKey); err != nil || isFolder(target) {
				return revoked, err
			}
			return revoked, recordInBuilds(ctx, *out, additions, report)
		})
		if err != nil {
			return err
		}
		return output.print(cmd, map[string]any{"images": revoked}, func(w io.Writer) {
			fmt.Fprintf(w, "Revoked in %s:\n", target)
			for _, image := range revoked {
				fmt.Fprintf(w, "  %s\n", image)
			}
			if _, isPrefix := images.AsPrefix(target); isPrefix && revision.components == nil {
				fmt.Fprintln(w, "If the revision has other images, such as a cloud provider's, revoke those too with --component.")
			}
			fmt.Fprintln(w, "The revocation counts only where this key is trusted. If some nodes trust only another key, revoke it with that one too.\n"+
				"Other registries and earlier bundles do not have the revocation. Revoke the images there too, or send a new bundle.\n"+
				"Nodes that already run these images keep running them. Find them with: kubecarry node status --key cosign.pub")
		})
	}
	return cmd
}

// confirmRevoked reads the images again, as a node would. A registry may take a manifest and not serve it.
func confirmRevoked(ctx context.Context, a amendment, target string, key sign.PublicKey) error {
	if _, err := os.Stat(target); err == nil {
		return nil
	}
	return a.revision.with(ctx, a.registry, target, func(all []images.Signed) error { return evidence.ConfirmRevoked(ctx, all, key) })
}

// recordInBuilds keeps a bundle or a push that is made later from a built release from leaving the revocation behind.
func recordInBuilds(ctx context.Context, out string, additions []images.Addition, report progress.Func) error {
	entries, _ := os.ReadDir(out) // there need be no build here
	for _, entry := range entries {
		dir := filepath.Join(out, entry.Name())
		if built, err := images.ReadRelease(dir); err != nil || !slices.ContainsFunc(additions, built.Holds) {
			continue
		}
		if err := amendFolder(ctx, dir, report, func(built images.Release) (err error) {
			for _, addition := range additions {
				if err == nil && built.Holds(addition) {
					err = built.Add(addition)
				}
			}
			return err
		}); err != nil {
			return fmt.Errorf("the images are revoked, but %s holds them too, and that could not be recorded there: %w", dir, err)
		}
		report.Note("recorded the revocation in %s too, which holds the same images. It counts there only for those who give this key", dir)
	}
	return nil
}
