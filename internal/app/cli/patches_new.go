package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubecarry/kubecarry/internal/app/kit"
	"github.com/kubecarry/kubecarry/patches"
)

func patchesNewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new NAME [--kit DIR] --release MINOR",
		Short: "Open a work tree for a new patch, with a template for its message",
		Args:  one("a name for the patch, such as job-ttl"),
	}
	opensTree(cmd, patchName, (*kit.Session).Start)
	return cmd
}

// patchName checks a name that the user has chosen for a patch.
func patchName(text string) (string, error) {
	name := strings.TrimSuffix(text, ".patch")
	if name == "" || name != patches.Slug(name, "") {
		return "", usagef("%q cannot name a patch: use letters, digits and hyphens", text)
	}
	return name, nil
}
