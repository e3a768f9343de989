package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"nexus/config"
	"nexus/engine"
	"nexus/sdk"
	"nexus/sqljob"
)

// jobFlags name a job file and its variables.
type jobFlags struct {
	file      string
	name      string
	variables []string
	// parsed is the file, once it is checked.
	parsed *config.Job
}

func (f *jobFlags) addTo(command *cobra.Command) {
	command.Flags().StringVarP(&f.file, "config", "c", "", "the job file, in HOCON, JSON or SQL")
	command.Flags().StringArrayVarP(&f.variables, "variable", "i", nil, "a value for ${key}, as key=value; repeat it for more")
	cobra.CheckErr(command.MarkFlagRequired("config"))
	cobra.CheckErr(command.MarkFlagFilename("config", "conf", "config", "json", "sql"))
	// Not cobra.NoArgs, which would print the stray word: it may be half of a password.
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return errors.New("a word belongs to no flag; give the job file after -c, and put quotes around a -i value with spaces")
		}
		return nil
	}
}

// check reads the job and finds all its problems. The job is nil if its file does not parse.
func (f *jobFlags) check(command *cobra.Command, plugins []sdk.Plugin, connect bool) (*engine.Job, engine.Validation, error) {
	variables := config.Variables{Given: map[string]string{}, Env: os.LookupEnv}
	for _, pair := range f.variables {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, engine.Validation{}, errors.New("-i takes key=value")
		}
		variables.Given[key] = value
	}
	load := config.Load
	if sqljob.IsSQL(f.file) {
		load = sqljob.Load
	}
	file, problems := load(f.file, variables)
	if f.parsed = file; file == nil {
		return nil, engine.Validation{Problems: problems.Sorted()}, nil
	}
	job, more := engine.Compile(file, plugins, f.name)
	validation := job.Validate(command.Context(), connect)
	validation.Problems = append(append(problems, more...), validation.Problems...).Sorted()
	return job, validation, nil
}
