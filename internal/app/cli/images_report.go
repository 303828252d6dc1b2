package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/images"
	"github.com/kubecarry/kubecarry/images/sign"
	"github.com/kubecarry/kubecarry/internal/app/evidence"
	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/internal/app/pipeline"
	"github.com/kubecarry/kubecarry/internal/app/report"
	"github.com/kubecarry/kubecarry/patches"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report (--release MINOR | --from BUNDLE) [FILE]",
		Short: "Write a change request for a release, as one HTML page",
		Long: "Write a change request as one HTML page: the patches, the test results, and how to roll out and roll back.\n\n" +
			"The default FILE is kubecarry-VERSION.html.",
		Args: cobra.MaximumNArgs(1),
	}
	source := builtFlags{name: releaseFlag(cmd), out: outFlag(cmd)}
	source.addBundle(cmd)
	output, caFile := outputFlag(cmd), caFileFlag(cmd)
	since := cmd.Flags().StringArray("since", nil, "say what has changed since these earlier `images`: "+imageTarget+"; repeatable")
	sinceKey := cmd.Flags().String("since-key", "", "the public `key` that signed the earlier images (default: the key of the new images)")
	registry := cmd.Flags().String("registry", "", "use this `REGISTRY/PREFIX` in the report's commands")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return source.with(cmd, func(built images.Release) error {
			verified, key, err := evidence.Gate{AllowFailed: true}.CheckRelease(cmd.Context(), built) // the page shows failures
			if err != nil {
				return err
			}
			request := report.Request{Texts: textsOf(cmd, built), Registry: *registry, Bundle: source.bundle, EarlierKey: *sinceKey}
			for _, name := range []string{"kit", "out"} {
				if flag := cmd.Flag(name); flag.Changed && source.bundle == "" {
					request.PushFlags = append(request.PushFlags, "--"+name, flag.Value.String())
				}
			}
			earlierKey := key
			if *sinceKey != "" {
				if earlierKey, err = publicKey(cmd, *sinceKey); err != nil {
					return err
				}
			}
			if request.Earlier, err = earlierImages(cmd, *since, earlierKey, *caFile); err != nil {
				return err
			}
			html, err := request.HTML(verified, key.PEM)
			if err != nil {
				return err
			}
			file := report.FileName(verified[0].Version)
			if len(args) > 0 && args[0] != "" {
				file = args[0]
			}
			if err := report.Save(file, html); err != nil {
				return err
			}
			return output.print(cmd, map[string]string{"file": file}, func(w io.Writer) { fmt.Fprintf(w, "The report is in %s\n", file) })
		})
	}
	return cmd
}

// textsOf looks for the patches in the command's kit and in the one that the release was built from, and warns of any
// that it does not find.
func textsOf(cmd *cobra.Command, built images.Release) map[string]patches.Patch {
	var kits []kit.Kit
	for _, dir := range []string{cmd.Flag("kit").Value.String(), pipeline.BuiltFrom(built.Dir)} {
		if k, err := kit.Open(dir); err == nil {
			kits = append(kits, k)
		}
	}
	texts := kit.Texts(kits...)
	var lacking []string
	for _, p := range built.Patches {
		if _, found := texts[p.SHA256]; !found {
			lacking = append(lacking, p.Name)
		}
	}
	if len(lacking) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: warning: the report lacks the message and diff of %s; give --kit with the kit as it was for this build\n", strings.Join(lacking, ", "))
	}
	return texts
}

// earlierImages checks who signed them. They are only described, so a failure or a revocation does not matter.
func earlierImages(cmd *cobra.Command, targets []string, key sign.PublicKey, caFile string) (earlier []evidence.Image, err error) {
	gate := evidence.Gate{Keys: []sign.PublicKey{key}, AllowFailed: true, AllowRevoked: true}
	for _, target := range targets {
		if err := (images.Registry{CAFile: caFile}).With(cmd.Context(), target, func(all []images.Signed) error {
			checked, err := gate.Check(cmd.Context(), all)
			earlier = append(earlier, checked...)
			return err
		}); err != nil {
			return nil, fmt.Errorf("--since: %w", err)
		}
	}
	return earlier, nil
}
