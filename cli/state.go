package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"nexus/config"
	"nexus/engine"
	"nexus/engine/checkpoint"
	"nexus/sdk"
)

// stateFlags name a job, and where its state is.
type stateFlags struct {
	jobFlags
	stateDir string
}

func (f *stateFlags) addRootTo(command *cobra.Command) {
	command.Flags().StringVar(&f.stateDir, "state-dir", "", "the folder for state, or s3://bucket/folder (default: $NEXUS_STATE_DIR, or the user's state folder)")
	cobra.CheckErr(command.MarkFlagDirname("state-dir"))
}

func (f *stateFlags) addTo(command *cobra.Command) {
	f.jobFlags.addTo(command)
	f.addRootTo(command)
	command.Flags().StringVarP(&f.name, "name", "n", "", "the name under which state is kept (default: the file's absolute path)")
}

func (f *stateFlags) root() (string, error) {
	if root := cmp.Or(f.stateDir, os.Getenv("NEXUS_STATE_DIR")); root != "" {
		return root, nil
	}
	user, err := userStateDir()
	if err != nil {
		return "", fmt.Errorf("there is no folder for the job's state (%w); name one with --state-dir or NEXUS_STATE_DIR", err)
	}
	return filepath.Join(user, "nexus"), nil
}

func userStateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// savedJob is a job that has state. job is nil if it was named by its id.
type savedJob struct {
	root, id string
	job      *engine.Job
}

// onSavedJob makes a command work on one job, which is named by its id or as `run` names it.
func (f *stateFlags) onSavedJob(command *cobra.Command, plugins []sdk.Plugin, do func(savedJob) error) *cobra.Command {
	f.addTo(command)
	delete(command.Flags().Lookup("config").Annotations, cobra.BashCompOneRequiredFlag)
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || (len(args) == 1) == (f.file != "") || len(args) == 1 && (f.name != "" || f.variables != nil) {
			return errors.New("name the job either by its id from `nexus state list`, or with the -c, -i and --name that run it")
		}
		return nil
	}
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		saved := savedJob{id: strings.Join(args, "")}
		if f.file != "" {
			var validation engine.Validation
			if saved.job, validation, err = f.check(command, plugins, false); err != nil {
				return err
			}
			if validation.Problems.Failed() {
				printProblems(command.ErrOrStderr(), validation.Problems)
				return exitError(ExitWrong)
			}
			saved.id = saved.job.ID
		}
		var ids []string
		if saved.root, err = f.root(); err == nil {
			ids, err = checkpoint.Jobs(command.Context(), saved.root)
		}
		switch {
		case err != nil:
		case !slices.Contains(ids, saved.id) && f.file != "":
			err = fmt.Errorf("the job has no state in %s: it has finished, has not started, or ran with other -i or --name", saved.root)
		case !slices.Contains(ids, saved.id):
			err = fmt.Errorf("there is no such job in %s; %s", saved.root, config.Choose(saved.id, append(ids, "those of `nexus state list`")))
		default:
			err = do(saved)
		}
		return reportFailure(command.ErrOrStderr(), err)
	}
	return command
}

func stateCommands(plugins []sdk.Plugin) []*cobra.Command {
	state := &cobra.Command{Use: "state", Short: "List, show or reset the saved state of jobs", Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	state.AddCommand(stateListCommand(), stateShowCommand(plugins), stateResetCommand(plugins))
	return []*cobra.Command{state}
}

func stateListCommand() *cobra.Command {
	var flags stateFlags
	command := &cobra.Command{Use: "list", Short: "List the jobs that have state", Args: cobra.NoArgs}
	command.RunE = func(command *cobra.Command, _ []string) error {
		root, err := flags.root()
		if err == nil {
			err = listJobs(command.Context(), command.OutOrStdout(), root)
		}
		return reportFailure(command.ErrOrStderr(), err)
	}
	flags.addRootTo(command)
	return command
}

func listJobs(ctx context.Context, to io.Writer, root string) error {
	ids, err := checkpoint.Jobs(ctx, root)
	if err != nil {
		return err
	}
	rows := newTable(to)
	fmt.Fprintln(rows, "ID\tCHECKPOINT\tSAVED\tREAD\tJOB")
	for _, id := range ids {
		if record, err := checkpoint.Peek(ctx, root, id); err != nil {
			fmt.Fprintf(rows, "%s\t-\t-\t-\t%s\n", oneLine(id), oneLine(err.Error()))
		} else if record != nil {
			fmt.Fprintf(rows, "%s\t%d\t%s\t%d\t%s\n", oneLine(id), record.Epoch, record.Saved.Local().Format(time.DateTime), record.RowsRead(), oneLine(record.Job))
		}
	}
	return rows.Flush()
}

func stateShowCommand(plugins []sdk.Plugin) *cobra.Command {
	var flags stateFlags
	command := &cobra.Command{Use: "show (ID | -c FILE)", Short: "Show how far a job has got, even while it runs"}
	asJSON := command.Flags().Bool("json", false, "print the whole checkpoint as JSON")
	return flags.onSavedJob(command, plugins, func(saved savedJob) error {
		record, err := checkpoint.Peek(command.Context(), saved.root, saved.id)
		switch {
		case err != nil || record == nil:
			return cmp.Or(err, errNoCheckpoint)
		case *asJSON:
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(record)
		}
		return showRecord(command.OutOrStdout(), record)
	})
}

var errNoCheckpoint = errors.New("the job has no checkpoint")

func showRecord(to io.Writer, record *checkpoint.Record) error {
	fmt.Fprintf(to, "%s\ncheckpoint %d of run %s, saved %s in start %d\n", oneLine(record.Job), record.Epoch, oneLine(record.Run), record.Saved.Local().Format(time.DateTime), record.Attempt)
	if record.Final {
		fmt.Fprintln(to, "all is read, and only the last commit remains")
	}
	rows := newTable(to)
	showRows := func(counted map[string]checkpoint.Rows, names []string, verb string) {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(names, maps.Keys(counted))))) {
			fmt.Fprintf(rows, "  table %s\t%d %s\t%d skipped\n", oneLine(name), counted[name].Moved, verb, counted[name].Skipped)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(record.Sources)) {
		const mostSplits, mostWork = 10, 300
		source := record.Sources[id]
		fmt.Fprintf(rows, "\nsource %s\n", oneLine(strings.Join(slices.Compact([]string{id, source.Target}), ": ")))
		var names []string
		for _, t := range source.Tables {
			names = append(names, t.Name.String())
		}
		showRows(source.Rows, names, "read")
		for _, split := range source.Open[:min(len(source.Open), mostSplits)] {
			fmt.Fprintf(rows, "  split %s at %.*s\n", oneLine(split.ID), mostWork, oneLine(string(split.Work)))
		}
		if len(source.Open) > mostSplits {
			fmt.Fprintf(rows, "  and %d more splits\n", len(source.Open)-mostSplits)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(record.Sinks)) {
		sink := record.Sinks[id]
		fmt.Fprintf(rows, "\nsink %s\n", oneLine(id))
		if showRows(sink.Rows, nil, "written"); sink.Due {
			fmt.Fprintln(rows, "  this checkpoint's commit may be unfinished; a start repeats it")
		} else if len(sink.Receipts) > 0 {
			fmt.Fprintln(rows, "  its rows are staged, and appear when the job ends")
		}
	}
	return rows.Flush()
}

func stateResetCommand(plugins []sdk.Plugin) *cobra.Command {
	var flags stateFlags
	command := &cobra.Command{
		Use: "reset (ID | -c FILE [--table NAME]...)", Short: "Drop a stopped job's state, or have it read some tables anew",
		Example: "  nexus state reset -c job.conf\n  nexus state reset -c job.conf --table shop.orders",
	}
	tables := command.Flags().StringArray("table", nil, "a source table to read anew while the others resume; repeat it for more")
	command.PreRunE = func(*cobra.Command, []string) error {
		if len(*tables) > 0 && flags.file == "" {
			return errors.New("--table needs the job's file; name the job with -c")
		}
		return nil
	}
	return flags.onSavedJob(command, plugins, func(saved savedJob) error {
		store, err := checkpoint.Open(command.Context(), saved.root, saved.id)
		if err != nil {
			return err
		}
		outcome := "the job starts over at its next run"
		if len(*tables) == 0 {
			err = dropState(store)
		} else {
			outcome = fmt.Sprintf("the next run reads %s anew, and resumes the other tables", strings.Join(*tables, ", "))
			err = reloadTables(store, saved.job, *tables)
		}
		if err = errors.Join(err, store.Close()); err == nil {
			fmt.Fprintf(command.OutOrStdout(), "%s.\nRows that were published stay, and a target without a key gets them again, unless the sink's "+
				"data_save_mode is DROP_DATA.\n", oneLine(outcome))
		}
		return err
	})
}

// dropState also removes the rows that sinks have spooled, which are of no use without the record.
func dropState(store checkpoint.Store) error {
	if err := store.Clear(); err != nil {
		return err
	}
	entries, err := os.ReadDir(store.Folder())
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, os.RemoveAll(filepath.Join(store.Folder(), entry.Name())))
		}
	}
	return err
}

func reloadTables(store checkpoint.Store, job *engine.Job, tables []string) error {
	record, err := store.Load()
	if err != nil || record == nil {
		return cmp.Or(err, errNoCheckpoint)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(tables))) {
		if err := job.Reload(record, name); err != nil {
			return err
		}
	}
	return store.Save(record)
}
