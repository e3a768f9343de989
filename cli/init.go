package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"nexus/config"
	"nexus/engine"
	"nexus/sdk"
)

func initCommand(plugins []sdk.Plugin) *cobra.Command {
	var file string
	roles := []sdk.Role{sdk.SourceRole, sdk.SinkRole}
	command := &cobra.Command{
		Use: "init SOURCE SINK", Short: "Write a commented job file to start from", Args: cobra.ExactArgs(len(roles)),
		Example: "  nexus init MySQL-CDC Jdbc\n  nexus init LocalFile Console -o look.conf",
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) >= len(roles) {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return namesIn(plugins, roles[len(args)]), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(command *cobra.Command, args []string) error {
			source, sourceErr := findTopic(plugins, sdk.SourceRole, args[0])
			sink, sinkErr := findTopic(plugins, sdk.SinkRole, args[1])
			if err := errors.Join(sourceErr, sinkErr); err != nil {
				return err
			}
			if file == "-" {
				_, err := fmt.Fprint(command.OutOrStdout(), starterJob(source, sink))
				return err
			}
			if err := createFile(file, []byte(starterJob(source, sink))); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s is there already; name another file with -o", file)
			} else if err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "Wrote %s. Fill it in, and then:\n  nexus preview -c %[1]s\n  nexus validate --connect -c %[1]s\n  nexus run -c %[1]s\n", file)
			return nil
		},
	}
	command.Flags().StringVarP(&file, "output", "o", "job.conf", "the file to write, or - for standard output")
	return command
}

// createFile never replaces one.
func createFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func namesIn(plugins []sdk.Plugin, role sdk.Role) (names []string) {
	for _, p := range plugins {
		if p.Role == role {
			names = append(names, p.Name)
		}
	}
	return names
}

func findTopic(plugins []sdk.Plugin, role sdk.Role, name string) (topic, error) {
	for _, t := range topics(plugins) {
		if t.Role == role && strings.EqualFold(t.Name, name) {
			return t, nil
		}
	}
	return topic{}, fmt.Errorf("there is no %s plugin %q; %s", role, name, config.Choose(name, namesIn(plugins, role)))
}

func starterJob(source, sink topic) string {
	from, to := starterOf(source), starterOf(sink)
	mode := map[bool]string{false: "BATCH", true: "STREAMING"}[from.streams]
	if to.lines = slices.Clone(to.lines); from.changes {
		for _, line := range to.forChanges {
			to.lines[slices.IndexFunc(to.lines, func(usual string) bool { return optionIn(usual) == optionIn(line) })] = line
		}
	}
	block := func(t topic, lines []string) string {
		return fmt.Sprintf("%s {\n%s  %s {\n%s\n    # For the other options, run: nexus plugins %[3]s\n  }\n}\n",
			t.Role, comment("  ", t.Summary), t.Name, commented("    ", t.Options, lines))
	}
	return "# A ${NAME} comes from the environment, or from -i NAME=value. After a colon stands its default.\n\nenv {\n" +
		commented("  ", config.Describe[engine.Settings](), []string{"job.mode = " + mode, "#parallelism = 4"}) + "}\n\n" +
		block(source, from.lines) + "\n" +
		"transform {\n  # Sql { query = \"select *, upper(name) as loud_name from dual where id > 0\" }\n}\n\n" +
		block(sink, to.lines)
}

// starterOf makes up lines for a plugin that has none: every option, of which the required ones are set.
func starterOf(t topic) starter {
	s, known := starters[t.title()]
	if known {
		return s
	}
	for _, o := range t.Options {
		value := cmp.Or(map[string]string{"number": "1", "duration": "1s", "boolean": "true", "list": "[]", "block": "{}"}[o.Type], `""`)
		if example := cmp.Or(append([]string{o.Default}, o.Enum...)...); example != "" {
			value = strconv.Quote(example)
		}
		s.lines = append(s.lines, map[bool]string{false: "#"}[o.Required]+o.Name+" = "+value)
	}
	return s
}

var optionName = regexp.MustCompile(`[^#\s]+`)

func optionIn(line string) string { return optionName.FindString(line) }

// commented puts each line under its option's description.
func commented(indent string, options []config.Option, lines []string) string {
	paragraphs := make([]string, len(lines))
	for i, line := range lines {
		if at := slices.IndexFunc(options, func(o config.Option) bool { return o.Name == optionIn(line) }); at >= 0 {
			doc := options[at].Doc
			if options[at].Enum != nil {
				doc += " One of " + strings.Join(options[at].Enum, ", ") + "."
			}
			paragraphs[i] = comment(indent, doc)
		}
		if offered, ok := strings.CutPrefix(line, "#"); ok {
			line = "# " + offered
		}
		paragraphs[i] += indent + line + "\n"
	}
	return strings.Join(paragraphs, "\n")
}

var commentLine = regexp.MustCompile(`\S.{0,95}(\s|$)|\S+`)

func comment(indent, text string) (lines string) {
	for _, line := range commentLine.FindAllString(text, -1) {
		lines += indent + "# " + strings.TrimSpace(line) + "\n"
	}
	return lines
}
