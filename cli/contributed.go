package cli

import (
	"flag"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"nexus/sdk"
)

// contributedCommands has a command for each plugin name that has some of its own.
func contributedCommands(plugins []sdk.Plugin) (groups []*cobra.Command) {
	for _, plugin := range plugins {
		name := strings.ToLower(plugin.Name)
		for _, c := range plugin.Commands {
			at := slices.IndexFunc(groups, func(g *cobra.Command) bool { return g.Use == name })
			if at < 0 {
				at, groups = len(groups), append(groups, &cobra.Command{
					Use: name, Short: "Look after what a job's " + plugin.Name + " blocks name", Args: cobra.NoArgs,
					RunE: func(group *cobra.Command, _ []string) error { return group.Help() },
				})
			}
			groups[at].AddCommand(contributedCommand(plugins, plugin, c))
		}
	}
	return groups
}

func contributedCommand(plugins []sdk.Plugin, plugin sdk.Plugin, c sdk.Command) *cobra.Command {
	var flags jobFlags
	own := flag.NewFlagSet(c.Name, flag.ContinueOnError)
	run := c.Define(own)
	command := &cobra.Command{
		Use: c.Name + " -c FILE", Short: c.Summary,
		RunE: func(command *cobra.Command, _ []string) error {
			job, validation, err := flags.check(command, plugins, false)
			if err != nil {
				return err
			}
			if printProblems(command.ErrOrStderr(), validation.Problems); validation.Problems.Failed() {
				return exitError(ExitWrong)
			}
			return reportFailure(command.ErrOrStderr(), job.Invoke(command.Context(), plugin, run, command.OutOrStdout(), commandLog(command)))
		},
	}
	flags.addTo(command)
	command.Flags().AddGoFlagSet(own)
	return command
}
