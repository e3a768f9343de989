package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"nexus/config"
	"nexus/engine"
	"nexus/sdk"
)

// topic is a list of options: a plugin's, or those that several share.
type topic struct {
	Name    string           `json:"name"`
	Role    sdk.Role         `json:"role,omitempty"`
	Summary string           `json:"summary"`
	Options []config.Option  `json:"options"`
	Foreign []config.Foreign `json:"notHonoured,omitempty"`
}

func topics(plugins []sdk.Plugin) (all []topic) {
	for _, p := range plugins {
		t := topic{Name: p.Name, Role: p.Role, Summary: p.Summary, Options: p.Options()}
		if p.Foreign != nil {
			t.Foreign = p.Foreign()
		}
		all = append(all, t)
	}
	return append(all,
		topic{Name: "env", Summary: "The settings of a whole job.", Options: config.Describe[engine.Settings](), Foreign: config.DescribeForeign[engine.Settings]()},
		topic{Name: "common", Summary: "The options of every plugin, and of every transform.",
			Options: append(config.Describe[sdk.Common](), config.Describe[sdk.Selection]()...), Foreign: config.DescribeForeign[sdk.Common]()},
		topic{Name: "schema", Summary: "The block that describes a table.", Options: config.Describe[sdk.Schema](), Foreign: config.DescribeForeign[sdk.Schema]()},
	)
}

func pluginsCommand(plugins []sdk.Plugin) *cobra.Command {
	var asJSON, asMarkdown bool
	names := func() (names []string) {
		for _, t := range topics(plugins) {
			names = append(names, t.Name)
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	command := &cobra.Command{
		Use: "plugins [NAME]", Short: "List the plugins, or the options of one", Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return names(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(command *cobra.Command, args []string) error {
			chosen := slices.DeleteFunc(topics(plugins), func(t topic) bool { return len(args) > 0 && !strings.EqualFold(t.Name, args[0]) })
			out := command.OutOrStdout()
			switch {
			case len(chosen) == 0:
				return fmt.Errorf("there is no plugin %q; %s", args[0], config.Choose(args[0], names()))
			case asJSON:
				return printJSON(out, chosen)
			case asMarkdown:
				printMarkdown(out, chosen)
				return nil
			case len(args) == 0:
				return printTopics(out, chosen)
			}
			printOptions(out, chosen)
			return nil
		},
	}
	command.AddCommand(newPluginCommand(plugins))
	command.Flags().BoolVar(&asJSON, "json", false, "print the options as JSON")
	command.Flags().BoolVar(&asMarkdown, "markdown", false, "print the options as a reference page")
	return command
}

func (t topic) title() string { return strings.TrimSpace(t.Name + " " + string(t.Role)) }

func printTopics(to io.Writer, all []topic) error {
	rows := newTable(to)
	for _, t := range all {
		fmt.Fprintf(rows, "%s\t%s\t%s\n", t.Name, t.Role, t.Summary)
	}
	fmt.Fprintln(rows, "\nSee the options of one with 'nexus plugins NAME'.")
	return rows.Flush()
}

// eachOption visits options and those inside their blocks, with their full names.
func eachOption(options []config.Option, prefix string, visit func(name, facts, doc string)) {
	for _, o := range options {
		facts := o.Type
		if o.Enum != nil {
			facts = strings.Join(o.Enum, ", ")
		}
		if o.Required {
			facts += "; required"
		}
		if quoted := strconv.Quote(o.Default); o.Default != "" {
			facts += "; default " + strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
		}
		if o.Aliases != nil {
			o.Doc += " Also spelled " + strings.Join(o.Aliases, " or ") + "."
		}
		visit(prefix+o.Name, facts, o.Doc)
		eachOption(o.Options, prefix+o.Name+" > ", visit)
	}
}

// each visits the options, and then those that are known by name only.
func (t topic) each(visit func(name, facts, doc string)) {
	eachOption(t.Options, "", visit)
	for _, f := range t.Foreign {
		facts, lead := "no effect", "A warning: "
		if f.Refused {
			facts, lead = "refused", "An error: "
		}
		visit(strings.Join(f.Names, ", "), facts, lead+f.Reason+".")
	}
}

func printOptions(to io.Writer, chosen []topic) {
	for _, t := range chosen {
		fmt.Fprintf(to, "%s: %s\n\n", t.title(), t.Summary)
		t.each(func(name, facts, doc string) { fmt.Fprintf(to, "  %s (%s)\n      %s\n", name, facts, doc) })
		fmt.Fprintln(to)
	}
}

func printMarkdown(to io.Writer, chosen []topic) {
	escape := strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`, "$", `\$`, "<", "&lt;").Replace
	fmt.Fprint(to, "# Options\n\nMade by `nexus plugins --markdown`. A duration is a number of milliseconds, or has a unit as in `10s`.\n")
	for _, t := range chosen {
		fmt.Fprintf(to, "\n## %s\n\n%s\n\n| Option | Value | Meaning |\n|---|---|---|\n", t.title(), t.Summary)
		t.each(func(name, facts, doc string) {
			fmt.Fprintf(to, "| `%s` | %s | %s |\n", name, escape(facts), escape(doc))
		})
	}
}
