package sdktest

import (
	"fmt"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"nexus/sdk"
	"nexus/table"
)

// SinkSuite says how to test a sink.
type SinkSuite struct {
	Plugin sdk.Plugin
	// Table has the types that the sink takes, after a bigint id. The default is AllTypes.
	Table *table.Table
	// NewTarget returns the inside of the sink's block for a new, empty target, and a reader of the ids
	// that can be seen there. stdout is what the job's runs have printed. The reader is nil for a sink
	// that keeps nothing.
	NewTarget func(t *testing.T) (options string, ids func(stdout string) []int64)
	// ExactlyOnce says that no id may be doubled after a crash.
	ExactlyOnce bool
	// Leaks excuses goroutines that a library keeps for the whole process.
	Leaks []goleak.Option
}

// Sink tests a sink: it gets every row, at any parallelism and after a crash at any step, and
// validation leaves its target alone.
func Sink(t *testing.T, suite SinkSuite) {
	const batches, batchRows = 12, 20
	checkPlugin(t, suite.Plugin, suite.Leaks...)
	if suite.Table == nil {
		suite.Table = AllTypes()
	}
	var input []table.Batch
	var want []int64
	for i := range batches {
		input = append(input, Sample(suite.Table, int64(i*batchRows), batchRows))
	}
	for id := range batches * batchRows {
		want = append(want, int64(id))
	}
	text := func(options, mode string, parallelism int) string {
		return quickCheckpoints + fmt.Sprintf("env { job.mode = %s, parallelism = %d }\nsource { Feed { splits = 3, pause = 3ms } }\nsink { %q { %s\n} }",
			mode, parallelism, suite.Plugin.Name, options)
	}
	for _, mode := range []string{"BATCH", "STREAMING"} {
		t.Run(mode, func(t *testing.T) {
			for step := range crashSteps {
				options, ids := suite.NewTarget(t)
				job := &Job{Text: text(options, mode, 2), Plugins: []sdk.Plugin{suite.Plugin, Feed(input...)}, Store: Store{Dir: t.TempDir()}}
				if _, problems := job.Compile(t.Context()); step == 1 && (problems.Failed() || ids != nil && len(ids("")) > 0) {
					t.Fatalf("validation failed, or changed the target: %v", problems)
				}
				crashed := job.Store.CrashAt(step)
				result := job.Run(t.Context())
				stdout, last := result.Stdout, !crashed()
				// A crash after the state is cleared comes when the job is done.
				if job.Store.CrashAt(0); !last && (job.Store.Bytes() != nil || step <= firstSaveStep) {
					job.Text = text(options, mode, 1+step%3)
					result = job.Run(t.Context()).Must(t)
					stdout += result.Stdout
				}
				if ids != nil {
					got := slices.Sorted(slices.Values(ids(stdout)))
					if !suite.ExactlyOnce && !last {
						got = slices.Compact(got)
					}
					Equal(t, fmt.Sprint("ids after a crash at step ", step), got, want)
				}
				if last {
					if written := result.Must(t).Report.Total(sdk.SinkRole).Moved; written != int64(len(want)) {
						t.Fatalf("%d rows were counted as written, not %d", written, len(want))
					}
					return
				}
			}
		})
	}
}

// firstSaveStep is the last step of a Store at which a new run has saved nothing.
const firstSaveStep = 2
