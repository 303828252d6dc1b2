package cli

import "github.com/spf13/cobra"

func imagesCommand() *cobra.Command {
	return group("images", "Push, bundle, sign, revoke and check built images",
		pushCommand(), bundleCommand(), signCommand(), revokeCommand(), reportCommand(), imagesVerifyCommand(), unpackCommand(), reproduceCommand())
}
