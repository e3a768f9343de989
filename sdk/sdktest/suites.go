package sdktest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"nexus/config"
	"nexus/engine"
	"nexus/sdk"
	"nexus/table"
)

// Equal fails the test unless two lists of rows are the same, and shows the first difference.
func Equal[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: got %d and want %d; number %d differs:\n got %v\nwant %v", what, len(got), len(want), i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%s: got %d, want %d", what, len(got), len(want))
	}
}

// Must fails the test unless the run succeeded.
func (r Result) Must(t testing.TB) Result {
	t.Helper()
	if r.Err != nil {
		t.Fatalf("the job failed: %v\n%s", r.Err, r.Log)
	}
	return r
}

// Fails fails the test unless the run failed with an error that has all the phrases.
func (r Result) Fails(t testing.TB, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if r.Err == nil || !strings.Contains(r.Err.Error(), phrase) {
			t.Fatalf("want an error with %q, got: %v", phrase, r.Err)
		}
	}
}

func sorted(rows []string) []string { return slices.Sorted(slices.Values(rows)) }

// checkPlugin holds what every role shares: documented options, and no goroutine left behind.
func checkPlugin(t *testing.T, p sdk.Plugin, leaks ...goleak.Option) {
	t.Helper()
	leaks = append(leaks, goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
	t.Cleanup(func() { goleak.VerifyNone(t, leaks...) })
	if p.Name == "" || p.Summary == "" {
		t.Error("the plugin needs a name and a summary")
	}
	var documented func([]config.Option)
	documented = func(options []config.Option) {
		for _, o := range options {
			if documented(o.Options); o.Doc == "" {
				t.Errorf("the option %s has no doc tag", o.Name)
			}
		}
	}
	documented(p.Options())
}

// crashSteps are the places to crash at: every one at first, and fewer further on.
func crashSteps(yield func(int) bool) {
	const dense = 12
	n := 1
	for yield(n) {
		n += 1 + max(n-dense, 0)/3
	}
}

// quickCheckpoints makes a job of a few rows take many checkpoints.
const quickCheckpoints = "env { checkpoint.interval = 2ms, job.retry.times = 0 }\n"

// Source tests a source. options, the inside of its block, must give the same 50 to 1,000 rows in each BATCH run.
// leaks excuses goroutines that a library keeps for the whole process.
func Source(t *testing.T, p sdk.Plugin, options string, leaks ...goleak.Option) {
	checkPlugin(t, p, leaks...)
	newJob := func(env string) (*Job, *Collector) {
		c := &Collector{}
		return &Job{Text: fmt.Sprintf("%s\nsource { %q { %s\n} }\nsink { Collect {} }", env, p.Name, options), Plugins: []sdk.Plugin{p, c.Plugin()}}, c
	}
	job, whole := newJob("")
	job.Run(t.Context()).Must(t)
	want := sorted(whole.Rows())
	if len(want) == 0 {
		t.Fatal("the source has no rows to test with")
	}
	const seconds = 0.1 // a limit makes batches small, and so marks many
	slowly := quickCheckpoints + fmt.Sprintf("env { read_limit.rows_per_second = %d }", int(float64(len(want))/seconds))
	t.Run("resumes after a crash", func(t *testing.T) {
		for step := range crashSteps {
			job, got := newJob(slowly)
			crashed := job.Store.CrashAt(step)
			if result := job.Run(t.Context()); !crashed() {
				result.Must(t)
				return
			}
			if job.Store.CrashAt(0); job.Store.Bytes() != nil || step <= firstSaveStep {
				job.Text = strings.Replace(job.Text, slowly, "", 1)
				job.Run(t.Context()).Must(t)
			}
			Equal(t, fmt.Sprint("rows after a crash at step ", step), sorted(got.Rows()), want)
		}
	})
	t.Run("resumes after a stop", func(t *testing.T) {
		job, got := newJob(slowly)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		job.Store.Step = func() error {
			if len(got.Rows()) > 0 {
				stop()
			}
			return nil
		}
		if result := job.Run(ctx); errors.Is(result.Err, engine.ErrInterrupted) {
			job.Run(t.Context()).Must(t)
		} else {
			result.Must(t)
		}
		Equal(t, "rows", sorted(got.Rows()), want)
	})
}

// Transform tests a transform with input, which has several rows. It must give the same rows, in
// the same order, however they are batched and however many calls run at once.
func Transform(t *testing.T, p sdk.Plugin, options string, input table.Batch) {
	checkPlugin(t, p)
	run := func(splits int, batches ...table.Batch) []string {
		var c Collector
		Run(t, fmt.Sprintf("source { Feed { splits = %d, parallelism = 4 } }\ntransform { %q { %s\n} }\nsink { Collect {} }", splits, p.Name, options),
			p, Feed(batches...), c.Plugin()).Must(t)
		return c.Rows()
	}
	before, want := Lines(input), run(1, input)
	if len(want) == 0 {
		t.Fatal("the transform gave no rows to test with")
	}
	var pieces []table.Batch
	for from := 0; from < input.Len(); {
		to := min(from+1+len(pieces)%3, input.Len())
		if to < input.Len() && input.Kind(to-1) == table.UpdateBefore {
			to++
		}
		pieces, from = append(pieces, input.Slice(from, to)), to
	}
	Equal(t, "rows from slices", run(1, pieces...), want)
	Equal(t, "rows from concurrent calls", sorted(run(4, pieces...)), sorted(want))
	Equal(t, "the input, afterwards", Lines(input), before)
}
