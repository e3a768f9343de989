package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"nexus/sqljob"
)

func convertCommand() *cobra.Command {
	return &cobra.Command{
		Use: "convert FILE.sql", Short: "Print a SQL job as HOCON", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if !sqljob.IsSQL(args[0]) {
				return fmt.Errorf("%s does not end in .sql", args[0])
			}
			text, problems := sqljob.Convert(args[0])
			if printProblems(command.ErrOrStderr(), problems.Sorted()); problems.Failed() {
				return exitError(ExitWrong)
			}
			_, err := fmt.Fprint(command.OutOrStdout(), text)
			return err
		},
	}
}
