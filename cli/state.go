package cli

import (
	"github.com/spf13/cobra"

	"nexus/sdk"
)

func stateCommands([]sdk.Plugin) []*cobra.Command { return nil }
