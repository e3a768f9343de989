package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"nexus/engine"
	"nexus/sdk"
	"nexus/table"
	"nexus/verify"
)

// verification is one run of the verify command.
type verification struct {
	verify.Options
	limit  int
	asJSON bool

	inspection *engine.Inspection
	targets    []*verify.Target
	feeds      map[*engine.Arrival]*verify.Feed
	// leftOut says which tables are not compared, and why.
	leftOut []string
	listed  map[string][]verify.Difference
	// badRows counts those that the first scan went on past.
	badRows atomic.Int64
	scans   int
}

func verifyCommand(plugins []sdk.Plugin) *cobra.Command {
	var flags jobFlags
	v := &verification{feeds: map[*engine.Arrival]*verify.Feed{}, listed: map[string][]verify.Difference{}}
	command := &cobra.Command{
		Use: "verify -c FILE", Short: "Compare each source table, after its transforms, with its target",
		Long: "Compare each source table, after its transforms, with its target. Nothing is changed, and the job may be running.\n\n" +
			"Exit codes: 0 all the same, 1 some rows differ, 2 they could not be compared.",
		RunE: func(command *cobra.Command, _ []string) error {
			v.Log = commandLog(command)
			job, inspection, err := flags.inspect(command, plugins, engine.InspectOptions{Targets: true, Log: v.Log})
			if _, said := errors.AsType[exitError](err); said {
				return exitError(ExitWrong)
			} else if err != nil {
				return err
			}
			defer inspection.Close()
			const leastWait = 5 * time.Second
			if v.inspection = inspection; job.Settings.Streaming() && !command.Flags().Changed("wait") {
				v.Wait = max(2*inspection.Interval(), leastWait)
			}
			differences, err := v.run(command.Context(), command.OutOrStdout())
			switch {
			case reportFailure(command.ErrOrStderr(), inspection.Hide(err)) != nil:
				return exitError(ExitWrong)
			case differences > 0:
				return exitError(ExitFailed)
			}
			return nil
		},
	}
	flags.addTo(command)
	command.Flags().DurationVar(&v.Wait, "wait", 0, "the pause before another look at rows that differ (default: none for BATCH, else two checkpoints and at least 5s)")
	command.Flags().StringSliceVar(&v.Key, "key", nil, "columns that tell rows apart, where the target has no key")
	command.Flags().StringSliceVar(&v.Ignore, "ignore", nil, "columns not to compare")
	command.Flags().IntVar(&v.limit, "limit", 20, "the most keys to list for each target")
	command.Flags().BoolVar(&v.asJSON, "json", false, "print every difference as a line of JSON, and then a line with the totals")
	return command
}

func (v *verification) run(ctx context.Context, out io.Writer) (differences int64, err error) {
	start := time.Now()
	if err := v.findTargets(ctx); err != nil {
		return 0, err
	}
	lines := newLineEncoder(out)
	if v.Found = v.list; v.asJSON {
		v.Found = func(d verify.Difference) error { return lines.Encode(d) }
	}
	outcomes, err := verify.Compare(ctx, v.targets, v.scan, v.Options)
	if err != nil {
		return 0, err
	}
	for _, o := range outcomes {
		differences += o.Differences()
	}
	if !v.asJSON {
		return differences, v.print(out, outcomes, time.Since(start))
	}
	return differences, lines.Encode(struct {
		Same        bool             `json:"same"`
		Targets     []verify.Outcome `json:"targets"`
		NotCompared []string         `json:"notCompared,omitempty"`
		BadRows     int64            `json:"badRows"`
	}{differences == 0, outcomes, v.leftOut, v.badRows.Load()})
}

func (v *verification) findTargets(ctx context.Context) error {
	byPlace, taken := map[string]*verify.Target{}, map[string]int{}
	for _, a := range v.inspection.Arrivals {
		stored, err := a.Stored(ctx)
		if errors.Is(err, errors.ErrUnsupported) {
			why := strings.TrimSuffix(err.Error(), ": "+errors.ErrUnsupported.Error())
			v.leftOut = append(v.leftOut, deliveryTitle(a.Table.Name.String(), a.Sink, a.Target)+" is not compared: "+why)
			continue
		} else if err != nil {
			return err
		}
		target := byPlace[a.Place]
		if target == nil {
			target = &verify.Target{Name: strings.TrimSpace(a.Sink + " " + a.Target)}
			if taken[target.Name]++; taken[target.Name] > 1 { // on another server
				target.Name += fmt.Sprint(" #", taken[target.Name])
			}
			byPlace[a.Place], v.targets = target, append(v.targets, target)
		}
		v.feeds[a] = &verify.Feed{Table: a.Table, Stored: stored}
		target.Feeds = append(target.Feeds, v.feeds[a])
	}
	if len(v.targets) == 0 {
		return errors.New(strings.Join(append([]string{"the job has nothing to compare"}, v.leftOut...), "\n"))
	}
	return nil
}

func (v *verification) scan(ctx context.Context, take func(*verify.Feed, uint64, table.Batch) error) error {
	v.scans++
	return v.inspection.Scan(ctx, engine.Watcher{
		Wants: func(a *engine.Arrival) bool { return v.feeds[a] != nil && v.feeds[a].Wanted() },
		Take:  func(a *engine.Arrival, order uint64, b table.Batch) error { return take(v.feeds[a], order, b) },
		Reject: func(*sdk.BadRow) {
			if v.scans == 1 {
				v.badRows.Add(1)
			}
		},
	})
}

// list keeps the first keys of each target, by a sort that puts 9 before 10.
func (v *verification) list(d verify.Difference) error {
	listed := v.listed[d.Target]
	at, _ := slices.BinarySearchFunc(listed, d, func(a, b verify.Difference) int {
		rank := func(d verify.Difference) int { return map[verify.Kind]int{verify.Changing: 1}[d.Kind] }
		return cmp.Or(rank(a)-rank(b), len(a.Key)-len(b.Key), strings.Compare(a.Key, b.Key))
	})
	if at < v.limit {
		v.listed[d.Target] = slices.Insert(listed[:min(len(listed), v.limit-1)], at, d)
	}
	return nil
}

func (v *verification) print(to io.Writer, outcomes []verify.Outcome, elapsed time.Duration) error {
	var differences, changing int64
	for _, o := range outcomes {
		differences, changing = differences+o.Differences(), changing+o.Changing
		v.printListed(to, o)
	}
	grid := newTable(to)
	fmt.Fprintln(grid, "TARGET\tSOURCE ROWS\tTARGET ROWS\tMISSING\tEXTRA\tDIFFERING")
	for _, o := range outcomes {
		fmt.Fprintf(grid, "%s\t%d\t%d\t%d\t%d\t%d\n", printable(o.Target), o.SourceRows, o.TargetRows, o.Missing, o.Extra, o.Differing)
	}
	if err := grid.Flush(); err != nil {
		return err
	}
	notes := v.leftOut
	for _, o := range outcomes {
		if len(o.Ignored) > 0 {
			notes = append(notes, fmt.Sprintf("%s: not compared: %s", o.Target, strings.Join(o.Ignored, ", ")))
		}
	}
	if n := v.badRows.Load(); n > 0 {
		notes = append(notes, "left out, as by a run: "+counted(n, "bad row"))
	}
	if changing > 0 {
		notes = append(notes, "changing too often on both sides to be compared: "+counted(changing, "row"))
	}
	verdict := "no differences"
	if differences > 0 {
		verdict = counted(differences, "difference")
	}
	_, err := fmt.Fprintln(to, printable(strings.Join(append(notes, fmt.Sprintf("%s, in %v", verdict, elapsed.Round(time.Millisecond))), "\n")))
	return err
}

func (v *verification) printListed(to io.Writer, o verify.Outcome) {
	rest := o.Differences() + o.Changing
	if rest == 0 {
		return
	}
	fmt.Fprintln(to, printable(o.Target))
	for _, d := range v.listed[o.Target] {
		line := fmt.Sprintf("  %-8s %s", d.Kind, d.Key)
		if d.Columns != nil {
			line += " in " + strings.Join(d.Columns, ", ")
		}
		if rest -= d.Rows; d.Rows > 1 {
			line += fmt.Sprintf(" (%d rows)", d.Rows)
		}
		fmt.Fprintln(to, printable(line))
	}
	if rest > 0 {
		fmt.Fprintf(to, "  and %d more; see --limit and --json\n", rest)
	}
	fmt.Fprintln(to)
}
