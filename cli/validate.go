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
	command.Flags().BoolVar(&connect, "connect", false, "also check servers and files, and print schemas, guarantees and what a first start would do")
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
		Valid      bool              `json:"valid"`
		Problems   config.Problems   `json:"problems"`
		Tables     []engine.Schema   `json:"tables"`
		Deliveries []engine.Delivery `json:"deliveries,omitempty"`
	}{!v.Problems.Failed(), append(config.Problems{}, v.Problems...), append([]engine.Schema{}, v.Schemas...), v.Deliveries})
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
	printDeliveries(to, v.Deliveries)
	printProblems(to, v.Problems)
	if len(v.Unchecked) > 0 {
		fmt.Fprintf(to, "The columns of %s, and the options that name them, are checked with --connect.\n", strings.Join(v.Unchecked, ", "))
	}
	if errors := len(slices.DeleteFunc(slices.Clone(v.Problems), func(p *config.Problem) bool { return p.Severity != config.Error })); errors > 0 {
		fmt.Fprintf(to, "%s has %s\n", file, counted(int64(errors), "error"))
	} else {
		fmt.Fprintf(to, "%s is valid\n", file)
	}
}

func printDeliveries(to io.Writer, deliveries []engine.Delivery) {
	destructive := 0
	for _, d := range deliveries {
		line := fmt.Sprintf("%s: %s", deliveryTitle(d.Table, d.Plugin, d.Target), d.Guarantee)
		if d.Basis != "" {
			line += "; " + d.Basis
		}
		fmt.Fprintln(to, printable(line))
		for _, step := range d.Steps {
			mark := "first start:"
			if step.Destructive {
				mark = "first start, DESTRUCTIVE:"
				destructive++
			}
			fmt.Fprintln(to, " ", mark, strings.ReplaceAll(printable(step.Text), "\n", "\n    "))
		}
	}
	if destructive > 0 {
		fmt.Fprintf(to, "A first start would take %s. A resumed job takes none.\n", counted(int64(destructive), "destructive step"))
	}
}

func deliveryTitle(table, sink, target string) string {
	return strings.TrimSpace(fmt.Sprintf("%s -> %s %s", table, sink, target))
}

func counted(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
