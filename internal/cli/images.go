package cli

import "github.com/spf13/cobra"

func imagesCommand() *cobra.Command {
	return group("images", "Push and check built images", pushCommand(), imagesVerifyCommand(), reproduceCommand())
}
