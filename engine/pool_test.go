package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"nexus/config"
	"nexus/engine"
	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

func (*ranges) Portable(s span) bool { return s.To <= snapshotRows }

func (stager) NeedsOneWorker(*table.Table) string { return "" }

// fate is what happens to one shift.
type fate int

const (
	works fate = iota
	isAbsent
	leaves
	dies
	goesOnUnheard
	fates
)

// roomful is a pool in one process, whose shifts meet a list of fates.
type roomful struct {
	compile func() *engine.Job
	root    string
	working sync.WaitGroup

	mu     sync.Mutex
	fates  []fate
	shifts int
}

func newRoomful(t *testing.T, text string, plugins []sdk.Plugin) *roomful {
	return &roomful{root: t.TempDir(), compile: func() *engine.Job {
		file, _ := config.Parse("job.conf", []byte(text), config.Variables{})
		job, _ := engine.Compile(file, plugins, "")
		return job
	}}
}

func (r *roomful) run(t *testing.T, rows int64) {
	t.Helper()
	job := r.compile()
	store, err := checkpoint.Seize(t.Context(), r.root, job.ID)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	report, err := job.Run(t.Context(), engine.RunOptions{Store: store, Pool: r})
	if r.working.Wait(); err != nil || !report.Finished || report.Total(sdk.SourceRole).Moved != rows || r.shifts == 0 {
		t.Fatalf("%v after %+v in %d shifts", err, report.Tables, r.shifts)
	}
}

func (*roomful) Workers(context.Context) ([]string, error) { return []string{"a", "b", "c"}, nil }

func (r *roomful) fateOf(shift engine.Shift) (next fate) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if shift.Greeting {
		return works
	}
	if r.shifts++; len(r.fates) > 0 {
		next, r.fates = r.fates[0], r.fates[1:]
	}
	return next
}

func (r *roomful) Work(ctx context.Context, _ string, shift engine.Shift, recall <-chan struct{}, tell func(engine.ShiftState)) (engine.ShiftState, error) {
	job, fate := r.compile(), r.fateOf(shift)
	term, err := checkpoint.JoinTerm(ctx, r.root, job.ID, shift.Term)
	if err != nil || fate == isAbsent {
		return engine.ShiftState{}, errors.Join(err, engine.ErrAbsent)
	}
	hand := job.NewHand(term, engine.RunOptions{}, time.Minute)
	soon, cancel := context.WithTimeout(context.Background(), 2*time.Millisecond)
	defer cancel()
	switch fate {
	case leaves:
		state := hand.Work(ctx, shift, soon.Done(), tell)
		state.Leaving = true
		return state, nil
	case dies:
		hand.Work(soon, shift, nil, tell)
		return engine.ShiftState{}, errors.New("it died")
	case goesOnUnheard:
		r.working.Go(func() { hand.Work(context.Background(), shift, nil, func(engine.ShiftState) {}) })
		return engine.ShiftState{}, errors.New("it is silent")
	}
	return hand.Work(ctx, shift, recall, tell), nil
}

func TestNoRowIsLostOrDoubledWhateverBecomesOfAShift(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w, random := newWorld(), rand.New(rand.NewPCG(seed, 3))
			text := fmt.Sprintf("env { job.mode = %s, checkpoint.interval = 1ms, job.retry.times = 0 }\nsource { Ranges {} }\nsink { Stager { name = each }, Stager { name = end } }",
				[]string{"BATCH", "STREAMING"}[seed%2])
			r := newRoomful(t, text, w.plugins())
			for range min(seed, engine.MostLosses-1) {
				r.fates = append(r.fates, fate(random.IntN(int(fates))))
			}
			r.run(t, allRows)
			for name, target := range w.targets {
				published := slices.Compact(slices.Sorted(slices.Values(target.published)))
				if len(published) != allRows || len(target.published) != allRows {
					t.Errorf("sink %s has %v", name, target.published)
				}
			}
		})
	}
}

// lopsided has a first split that ends only after all the others.
type lopsided struct {
	rows *table.Table
	left *atomic.Int64
}

func (l lopsided) Tables(context.Context, []*table.Table) ([]*table.Table, error) {
	return []*table.Table{l.rows}, nil
}

func (l lopsided) Plan(_ context.Context, p sdk.Progress[int64]) (plan sdk.Plan[int64], _ error) {
	for n := int64(0); p.First && n < lopsidedSplits; n++ {
		plan.Add = append(plan.Add, sdk.Split[int64]{ID: fmt.Sprint(n), Work: n})
	}
	plan.Done = true
	return plan, nil
}

const lopsidedSplits = 7

func (lopsided) Portable(int64) bool { return true }

func (l lopsided) Read(ctx context.Context, n int64, out sdk.Emitter[int64]) error {
	for n == 0 && l.left.Load() > 1 {
		if err := sdk.Sleep(ctx, time.Millisecond); err != nil {
			return err
		}
	}
	defer l.left.Add(-1)
	return out.Emit(sdktest.Sample(l.rows, n, 1))
}

func TestAnIdleWorkerTakesSplitsThatAnotherHasNotBegun(t *testing.T) {
	t.Parallel()
	w, left := newWorld(), new(atomic.Int64)
	left.Store(lopsidedSplits)
	r := newRoomful(t, "env { parallelism = 1 }\nsource { Lopsided {} }\nsink { Stager { name = each } }", append(w.plugins(),
		sdk.NewSource("Lopsided", "", func(struct{}, sdk.Env) (sdk.Source[int64], error) {
			return lopsided{sdktest.Table("t", "id = bigint"), left}, nil
		})))
	r.run(t, lopsidedSplits)
	sdktest.Equal(t, "rows", slices.Sorted(slices.Values(w.targets["each"].published)), []int64{0, 1, 2, 3, 4, 5, 6})
}

func TestAReplacedLeaderChangesNothing(t *testing.T) {
	root, ctx := t.TempDir(), t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	old, err := checkpoint.Seize(ctx, root, "job")
	must(err)
	oldTerm, err := old.BeginTerm(ctx)
	must(errors.Join(err, old.Save(&checkpoint.Record{Epoch: 1})))
	if _, err := checkpoint.Open(ctx, root, "job"); !errors.Is(err, checkpoint.ErrLocked) {
		t.Errorf("a plain run beside a pool's: %v", err)
	}
	successor, err := checkpoint.Seize(ctx, root, "job")
	must(err)
	term, err := successor.BeginTerm(ctx)
	must(errors.Join(err, successor.Save(&checkpoint.Record{Epoch: 2})))

	_, loadErr := old.Load()
	_, termErr := old.BeginTerm(ctx)
	for i, err := range []error{old.Save(&checkpoint.Record{Epoch: 3}), old.Clear(), loadErr, termErr, oldTerm.Fence().Check()} {
		if !errors.Is(err, checkpoint.ErrReplaced) {
			t.Errorf("step %d of the old leader: %v", i, err)
		}
	}
	if oldTerm.Fence().ReplaceFile(old.Folder()+"/kept", nil, 0o600) == nil {
		t.Error("the old leader wrote a file")
	}
	must(errors.Join(oldTerm.End(ctx, true, true), old.Close(), term.Fence().Check()))
	record, err := successor.Load()
	must(errors.Join(err, term.End(ctx, false, true), successor.Close()))

	plain, err := checkpoint.Open(ctx, root, "job")
	must(err)
	defer plain.Close()
	unsettled, err := plain.Unsettled(ctx)
	_, seizeErr := checkpoint.Seize(ctx, root, "job")
	must(err)
	sdktest.Equal(t, "the epoch, a worker that may wake, and a pool beside a plain run",
		[]bool{record.Epoch == 2, unsettled, errors.Is(seizeErr, checkpoint.ErrLocked)}, []bool{true, true, true})
}
