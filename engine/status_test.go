package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"nexus/engine"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

// paced is a source of eight splits whose batches each take some time, or else of one endless split that a function reads.
type paced struct {
	table    *table.Table
	perBatch time.Duration
	follow   func(context.Context, sdk.Emitter[int]) error
}

func (p paced) Tables(context.Context, []*table.Table) ([]*table.Table, error) {
	return []*table.Table{p.table}, nil
}

func (p paced) Plan(_ context.Context, progress sdk.Progress[int]) (sdk.Plan[int], error) {
	plan := sdk.Plan[int]{Done: true}
	for i := 0; progress.First && i < 8 && (i == 0 || p.follow == nil); i++ {
		plan.Add = append(plan.Add, sdk.Split[int]{ID: fmt.Sprint(i), Work: 100, Endless: p.follow != nil})
	}
	return plan, nil
}

func (p paced) Read(ctx context.Context, left int, out sdk.Emitter[int]) (err error) {
	if p.follow != nil {
		return p.follow(ctx, out)
	}
	for b := sdktest.Sample(p.table, 0, 10_000); left > 0 && err == nil; left-- {
		err = errors.Join(sdk.Sleep(ctx, p.perBatch), out.Emit(b), out.Mark(left-1))
	}
	return err
}

func (p paced) plugin() sdk.Plugin {
	return sdk.NewSource("Paced", "", func(struct{}, sdk.Env) (sdk.Source[int], error) { return p, nil })
}

type slowTransform time.Duration

func (s slowTransform) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	return []*table.Table{in}, func(ctx context.Context, b table.Batch, out sdk.Output) error {
		return errors.Join(sdk.Sleep(ctx, time.Duration(s)), out.Emit(b))
	}, nil
}

func TestTheBottleneckIsNamedWithTheParallelismThatClearsIt(t *testing.T) {
	const ms = 100 * time.Millisecond
	for _, c := range []struct {
		env                    string
		read, transform, write time.Duration
		route                  sdk.Route
		stage, advice          string
		parallelism            int
	}{
		{"", 2 * ms, 0, 7 * ms, sdk.Route{}, "sink Probe", "parallelism = 7 on it", 7},
		{"", 5 * ms, 0, 2 * ms, sdk.Route{}, "source Paced", "parallelism = 5 on it", 5},
		{"", ms, 5 * ms, 2 * ms, sdk.Route{}, "transform Slow", "parallelism = 6 on its source", 6},
		{"", ms, 0, 7 * ms, sdk.Route{Single: true}, "sink Probe", "in order", 0},
		{"read_limit.rows_per_second = 1000", ms, 0, ms, sdk.Route{}, "read_limit", "raise it", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			job := &sdktest.Job{Plugins: probe{c.route, func(ctx context.Context, _ sdk.WriterID, _ table.Batch) error { return sdk.Sleep(ctx, c.write) }}.with(
				paced{table: sdktest.Table("t", "id = bigint"), perBatch: c.read}.plugin(),
				sdk.NewTransform("Slow", "", func(struct{}, sdk.Env) (sdk.Transform, error) { return slowTransform(c.transform), nil }))}
			run := func(sourceParallelism, sinkParallelism int) *engine.Status {
				job.Text = fmt.Sprintf("env { %s }\nsource { Paced { parallelism = %d } }\ntransform { Slow {} }\nsink { Probe { parallelism = %d } }", c.env, sourceParallelism, sinkParallelism)
				compiled, _ := job.Compile(t.Context())
				report, err := compiled.Run(t.Context(), engine.RunOptions{Store: &job.Store})
				if err != nil {
					t.Fatal(err)
				}
				return report.Status
			}
			status := run(2, 2)
			if b := status.Bottleneck(nil); b == nil || b.Stage != c.stage || b.Parallelism != c.parallelism || !strings.Contains(b.Advice, c.advice) {
				t.Fatalf("%+v: got %v", c, b)
			}
			for i, each := range []time.Duration{c.read, c.transform, c.write} {
				if stage := status.Stages[i]; math.Abs(stage.BusySeconds-800*each.Seconds()) > 0.001 || stage.Tables[0].Rows != 8_000_000 {
					t.Errorf("%+v: %+v", c, stage)
				}
			}
			if c.stage != "sink Probe" || c.parallelism == 0 {
				return
			}
			if blocked := status.Stages[1].BlockedSeconds + status.Stages[0].BlockedSeconds; blocked < status.Seconds {
				t.Errorf("the readers were blocked for %v of twice %v seconds", blocked, status.Seconds)
			}
			if cleared := run(2, c.parallelism); cleared.Seconds > 1.2*400*c.read.Seconds() {
				t.Errorf("with that parallelism the job still took %v seconds", cleared.Seconds)
			}
		})
	}
}

// Case 44.
func TestHealthAndLagTellIdleFromStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rows, answers, writes := sdktest.Table("t", "id = bigint"), make(chan bool), make(chan error, 1)
		job, _ := (&sdktest.Job{
			Text: "env { job.mode = STREAMING, job.retry.interval.seconds = 40 }\nsource { Paced {} }\nsink { Probe {} }",
			Plugins: probe{write: func(context.Context, sdk.WriterID, table.Batch) error { return <-writes }}.with(
				paced{table: rows, follow: func(ctx context.Context, out sdk.Emitter[int]) error {
					for watcher := sdk.WatcherOf(out); ; {
						watcher.Reached(time.Now())
						watcher.Idle(10 * time.Second)
						select {
						case <-ctx.Done():
							return context.Cause(ctx)
						case hasRow := <-answers:
							if hasRow && errors.Join(out.Emit(sdktest.Sample(rows, 0, 1)), out.Mark(0)) != nil {
								return context.Cause(ctx)
							}
						}
					}
				}}.plugin()),
		}).Compile(t.Context())
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() { _, _ = job.Run(ctx, engine.RunOptions{Store: &sdktest.Store{}}) }()
		after := func(seconds time.Duration, phase engine.Phase, lag float64, reason string) {
			t.Helper()
			time.Sleep(seconds * time.Second)
			synctest.Wait()
			if s := job.Status(30 * time.Second); s.Phase != phase || *s.Lag != lag || !strings.Contains(s.Reason, reason) {
				t.Errorf("the job is %s (%s) with a lag of %v, want %s and %v", s.Phase, s.Reason, *s.Lag, phase, lag)
			}
		}
		for range 10 {
			after(9, engine.Idle, 0, "")
			answers <- false
		}
		after(50, engine.Stuck, 40, "source Paced has not heard from its server for 50s")
		answers <- true
		for range 3 {
			time.Sleep(9 * time.Second)
			answers <- false
		}
		after(5, engine.Stuck, 32, "sink Probe has been on one step for 32s")
		writes <- errors.New("out of memory")
		after(10, engine.Retrying, 15, "out of memory")
		after(25, engine.Stuck, 40, "out of memory")
		after(9, engine.Idle, 0, "")
	})
}

// BenchmarkWatchingABatch is all that the engine spends on a batch between a source, a transform and
// a sink that do nothing, its measurements included. A real batch takes milliseconds.
func BenchmarkWatchingABatch(b *testing.B) {
	rows := sdktest.Table("shop.t", "id = bigint")
	batch := sdktest.Sample(rows, 0, 1)
	sdktest.Run(b, "source { Paced {} }\ntransform { TableFilter { table_pattern = t } }\nsink { Probe {} }",
		probe{write: func(context.Context, sdk.WriterID, table.Batch) error { return nil }}.with(
			paced{table: rows, follow: func(_ context.Context, out sdk.Emitter[int]) (err error) {
				for i := 0; i < b.N && err == nil; i++ {
					err = errors.Join(out.Emit(batch), out.Mark(0))
				}
				return err
			}}.plugin())...).Must(b)
}
