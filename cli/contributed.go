package cli

import (
	"github.com/spf13/cobra"

	"nexus/sdk"
)

func contributedCommands([]sdk.Plugin) []*cobra.Command { return nil }
