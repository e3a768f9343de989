package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"nexus/config"
	"nexus/engine"
	"nexus/sdk"
)

func validateCommand(plugins []sdk.Plugin) *cobra.Command {
	var flags jobFlags
	var connect, asJSON bool
	command := &cobra.Command{
		Use: "validate -c FILE", Short: "Report every problem in a job file, and change nothing",
		RunE: func(command *cobra.Command, _ []string) error {
			_, validation, err := flags.check(command, plugins, connect)
			if err != nil {
				return err
			}
			if asJSON {
				err = printValidationJSON(command.OutOrStdout(), validation)
			} else {
				printValidation(command.OutOrStdout(), flags.file, validation, connect)
			}
			if err == nil && validation.Problems.Failed() {
				return exitError(ExitWrong)
			}
			return err
		},
	}
	flags.addTo(command)
	command.Flags().BoolVar(&connect, "connect", false, "also check servers and files, and print each table's schema")
	command.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON, for editors")
	return command
}

func printJSON[T any](to io.Writer, value T) error {
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func printValidationJSON(to io.Writer, v engine.Validation) error {
	return printJSON(to, struct {
		Valid    bool            `json:"valid"`
		Problems config.Problems `json:"problems"`
		Tables   []engine.Schema `json:"tables"`
	}{!v.Problems.Failed(), append(config.Problems{}, v.Problems...), append([]engine.Schema{}, v.Schemas...)})
}

func printValidation(to io.Writer, file string, v engine.Validation, withSchemas bool) {
	for _, s := range v.Schemas {
		if !withSchemas {
			break
		}
		fmt.Fprintf(to, "%s %s, table %s\n", s.Role, s.Plugin, printable(s.Table.Name.String()))
		columns := newTable(to)
		for _, c := range s.Table.Columns {
			notes := ""
			if c.NotNull {
				notes += " not null"
			}
			if slices.Contains(s.Table.PrimaryKey.Names(), c.Name) {
				notes += " primary key"
			}
			fmt.Fprintf(columns, "  %s\t%s%s\n", printable(c.Name), c.Type, notes)
		}
		_ = columns.Flush() // the last line would fail too
	}
	printProblems(to, v.Problems)
	if len(v.Unchecked) > 0 {
		fmt.Fprintf(to, "The columns of %s, and the options that name them, are checked with --connect.\n", strings.Join(v.Unchecked, ", "))
	}
	if errors := len(slices.DeleteFunc(slices.Clone(v.Problems), func(p *config.Problem) bool { return p.Severity != config.Error })); errors > 0 {
		fmt.Fprintf(to, "%s has %d %s\n", file, errors, map[bool]string{true: "error", false: "errors"}[errors == 1])
	} else {
		fmt.Fprintf(to, "%s is valid\n", file)
	}
}
