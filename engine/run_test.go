package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"nexus/engine"
	"nexus/plugins"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

func sortedLines(text string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(text), "\n"))
}

// probe is a sink whose writers are a function.
type probe struct {
	route sdk.Route
	write func(ctx context.Context, id sdk.WriterID, b table.Batch) error
}

func (p probe) Bind(context.Context, *table.Table) (sdk.Route, error) { return p.route, nil }

func (p probe) Begin(_ context.Context, id sdk.WriterID) (sdk.Writer, error) {
	return sdk.WriteFunc(func(ctx context.Context, b table.Batch) error { return p.write(ctx, id, b) }), nil
}

func (p probe) with(others ...sdk.Plugin) []sdk.Plugin {
	return slices.Concat(plugins.All(), others, []sdk.Plugin{sdk.NewSink("Probe", "", func(loginOptions, sdk.Env) (sdk.Sink, error) { return p, nil })})
}

const tenRows = "source { FakeSource { row.num = 10, schema { fields { id = int } } } }\n"

func TestAPassingFailureIsRetriedAndALastingOneIsNot(t *testing.T) {
	for name, c := range map[string]struct {
		failures, wantCalls int
		err                 error
		wantFailed          bool
	}{
		"passing":   {2, 3, errors.New("connection reset"), false},
		"too often": {9, 4, errors.New("connection reset"), true},
		"permanent": {9, 1, sdk.Permanent(errors.New("no such table")), true},
		"bad row":   {9, 1, &sdk.BadRow{Origin: "here", Cause: errors.New("too long")}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls, start := 0, time.Now()
			result := sdktest.Run(t, tenRows+"sink { Probe {} }", probe{write: func(context.Context, sdk.WriterID, table.Batch) error {
				if calls++; calls <= c.failures {
					return c.err
				}
				return nil
			}}.with()...)
			if waited := time.Since(start); calls != c.wantCalls || (result.Err != nil) != c.wantFailed || waited != time.Duration(calls-1)*3*time.Second {
				t.Errorf("%s: %d calls in %v, and %v", name, calls, waited, result.Err)
			}
		})
	}
}

func TestSecretsReachNoErrorLogOrState(t *testing.T) {
	const password = `a#b$1=@/:c`
	job := &sdktest.Job{
		Text: fmt.Sprintf("env { job.mode = STREAMING, job.retry.times = 1, job.retry.interval.seconds = 0 }\n%ssink { Probe { password = %q } }", tenRows, password),
		Plugins: probe{write: func(context.Context, sdk.WriterID, table.Batch) error {
			return fmt.Errorf("denied for %s at db://u:a%%23b%%241%%3D%%40%%2F%%3Ac@h", password)
		}}.with(),
	}
	result := job.Run(t.Context())
	result.Fails(t, "Probe: denied for ****** at db://u:******@h")
	if everything := result.Log + string(job.Store.Bytes()); !strings.Contains(result.Log, "trying again") || strings.Contains(everything, password) {
		t.Errorf("the log and the state hold:\n%s", everything)
	}
}

func TestAStalledSinkHoldsTheSourceBackAndThenTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var passed atomic.Int64
		counter := sdk.NewTransform("Count", "", func(struct{}, sdk.Env) (sdk.Transform, error) { return counting{&passed}, nil })
		start := time.Now()
		sdktest.Run(t, `env { checkpoint.interval = 1s, checkpoint.timeout = 5s, job.retry.times = 0, parallelism = 2 }
			source { FakeSource { row.num = 100000000, string.length = 100, schema { fields { s = string } } } }
			transform { Count {} }
			sink { Probe {} }`, probe{write: func(ctx context.Context, _ sdk.WriterID, _ table.Batch) error {
			<-ctx.Done()
			return ctx.Err()
		}}.with(counter)...).Fails(t, "took longer than checkpoint.timeout (5s)")
		if passed.Load() > 16<<20 || time.Since(start) != 6*time.Second {
			t.Errorf("%d bytes were read in %v", passed.Load(), time.Since(start))
		}
	})
}

type counting struct{ bytes *atomic.Int64 }

func (c counting) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	return []*table.Table{in}, func(_ context.Context, b table.Batch, out sdk.Output) error {
		c.bytes.Add(int64(b.Size()))
		return out.Emit(b)
	}, nil
}

func TestReadLimitsSetThePace(t *testing.T) {
	for env, want := range map[string]time.Duration{
		"read_limit.rows_per_second = 100":                  10 * time.Second,
		"read_limit.rows_per_second = 100, parallelism = 2": 10 * time.Second, // twice the rows at twice the rate
		"read_limit { bytes_per_second = 2000 }":            4 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			took := sdktest.Run(t, "env { "+env+" }\nsource { FakeSource { row.num = 1000, schema { fields { id = bigint } } } }\nsink { Console {} }",
				plugins.All()...).Must(t).Report.Elapsed
			if (took - want).Abs() > want/50 {
				t.Errorf("%s: took %v, want %v", env, took, want)
			}
		})
	}
}

func TestOneWriterGetsAllOfAKeyInOrder(t *testing.T) {
	changes := sdktest.Table("t", "k = int, version = int")
	changes.Changelog = true
	var batches []table.Batch
	for version := range int64(40) {
		rows := table.NewRows(changes)
		for k := range int64(10) {
			for _, half := range []table.Kind{table.UpdateBefore, table.UpdateAfter} {
				rows.Columns[0].Int((k + 100*(k%2)*int64(half-1)) * 100_001) // odd keys move
				rows.Columns[1].Int(version)
				rows.End(half)
			}
		}
		batches = append(batches, rows.Batch())
	}
	var mu sync.Mutex
	writerOf, versionOf, writers := map[int64]int{}, map[int64]int64{}, map[int]bool{}
	sdktest.Run(t, "env { parallelism = 3 }\nsource { Feed {} }\nsink { Probe {} }", probe{sdk.Route{Key: []int{0}},
		func(_ context.Context, id sdk.WriterID, b table.Batch) error {
			mu.Lock()
			defer mu.Unlock()
			for row := range b.Len() {
				k, version, kind := b.Vector(0).Int(row), b.Vector(1).Int(row), b.Kind(row)
				moved := kind == table.Delete || kind == table.Insert
				if owner, seen := writerOf[k]; seen && (owner != id.Number || version < versionOf[k]) || moved != (k%2 == 1) {
					t.Errorf("key %d, version %d, came to writer %d as %s", k, version, id.Number, kind)
				}
				writerOf[k], versionOf[k], writers[id.Number] = id.Number, version, true
			}
			return nil
		}}.with(sdktest.Feed(batches...))...).Must(t)
	if len(writers) < 2 || len(writerOf) != 15 {
		t.Errorf("%d writers got %d keys", len(writers), len(writerOf))
	}
}

func TestRowsThatASinkSkipsAreCounted(t *testing.T) {
	result := sdktest.Run(t, tenRows+"sink { Probe {} }", probe{write: func(_ context.Context, id sdk.WriterID, b table.Batch) error {
		bad := sdk.BadRowOf(b, 3, errors.New("too long"))
		bad.Skip = true
		return id.Reject(bad)
	}}.with()...).Must(t)
	if got := result.Report.Total(sdk.SinkRole); got.Moved != 9 || got.Skipped != 1 || !strings.Contains(result.Log, "row 4 of table default: too long") {
		t.Errorf("counted %+v, and logged %s", got, result.Log)
	}
}

// stoppedStream runs a stream of three rows for a minute, and stops it.
func stoppedStream(t *testing.T, job *sdktest.Job, sources, rest string) (result sdktest.Result) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		job.Text = "env { job.mode = STREAMING }\nsource { " + sources + " }\n" + rest
		result = job.Run(ctx)
	})
	return result
}

func TestWhichEditsAJobCanResumeAfter(t *testing.T) {
	table := func(name string, rows int) string {
		return fmt.Sprintf("{ row.num = %d, schema { table = %s, fields { id = int, n = int } } }", rows, name)
	}
	source := func(output string, tables ...string) string {
		return fmt.Sprintf("FakeSource { plugin_output = %s, tables_configs = [%s] }", output, strings.Join(tables, ","))
	}
	const sink = "sink { Console {} }"
	original := source("a", table("x", 3))
	for name, c := range map[string]struct {
		sources, rest, refusal string
		printed                int
	}{
		"nothing":            {original, sink, "", 0},
		"tuning":             {original, "env { checkpoint.interval = 5s }\nsink { Console { parallelism = 7 } }", "", 0},
		"a transform":        {original, "transform { Filter { fields = [n] } }\n" + sink, "", 0},
		"an added table":     {source("a", table("y", 2), table("x", 3)), sink, "", 2},
		"an added source":    {source("b", table("y", 2)) + "," + original, "sink { Console { plugin_input = [a, b] } }", "", 2},
		"an added sink":      {original, "sink { Console {}, Assert { rules {} } }", "the sink Assert would miss the rows of table x", 0},
		"a replaced source":  {source("b", table("x", 3)), sink, "rows could arrive twice", 0},
		"a source's own say": {source("a", table("x", 4)), sink, "had 3 rows, and now has 4", 0},
	} {
		t.Run(name, func(t *testing.T) {
			job := &sdktest.Job{Plugins: plugins.All()}
			stoppedStream(t, job, original, sink).Must(t)
			result := stoppedStream(t, job, c.sources, c.rest)
			if c.refusal != "" {
				result.Fails(t, c.refusal, "--fresh")
				stoppedStream(t, job, original, sink).Must(t) // the refusal left the state alone
				job.Fresh = true
				if again := stoppedStream(t, job, c.sources, c.rest).Must(t); again.Stdout == "" {
					t.Error("--fresh read nothing")
				}
			} else if strings.Count(result.Must(t).Stdout, "\n") != c.printed || !strings.Contains(result.Log, "resuming from checkpoint 1: 3 rows") {
				t.Errorf("printed %q, and logged %s", result.Stdout, result.Log)
			}
		})
	}
}

func TestAnIdleStreamSavesNothing(t *testing.T) {
	job, steps := &sdktest.Job{Plugins: plugins.All()}, 0
	job.Store.Step = func() error { steps++; return nil }
	stoppedStream(t, job, "FakeSource { schema { fields { id = int } } }", "sink { Console {} }").Must(t)
	if steps > 10 {
		t.Errorf("the store took %d steps in 60 checkpoints", steps)
	}
}

func TestAnInterruptedBatchSaysSoAndAFinishedOneRunsAnew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := &sdktest.Job{Text: "env { read_limit.rows_per_second = 1 }\n" + tenRows + "sink { Console {} }", Plugins: plugins.All()}
		ctx, stop := context.WithTimeout(t.Context(), 4500*time.Millisecond)
		defer stop()
		first, second, third := job.Run(ctx), job.Run(t.Context()).Must(t), job.Run(t.Context()).Must(t)
		lines := []int{strings.Count(first.Stdout, "\n"), strings.Count(second.Stdout, "\n"), strings.Count(third.Stdout, "\n")}
		if !errors.Is(first.Err, engine.ErrInterrupted) || !slices.Equal(lines, []int{4, 6, 10}) || job.Store.Bytes() != nil {
			t.Errorf("printed %v lines, with %v", lines, first.Err)
		}
	})
}
