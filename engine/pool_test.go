package engine_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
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

	mu    sync.Mutex
	fates []fate
	used  map[string]bool
}

func (*roomful) Workers(context.Context) ([]string, error) { return []string{"a", "b", "c"}, nil }

func (r *roomful) fateOf(worker string, shift engine.Shift) (next fate) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.used[worker] = r.used[worker] || !shift.Greeting; !shift.Greeting && len(r.fates) > 0 {
		next, r.fates = r.fates[0], r.fates[1:]
	}
	return next
}

func (r *roomful) Work(ctx context.Context, worker string, shift engine.Shift, recall <-chan struct{}, tell func(engine.ShiftState)) (engine.ShiftState, error) {
	job, fate := r.compile(), r.fateOf(worker, shift)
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
			r := &roomful{root: t.TempDir(), used: map[string]bool{}, compile: func() *engine.Job {
				file, _ := config.Parse("job.conf", []byte(text), config.Variables{})
				job, _ := engine.Compile(file, w.plugins(), "")
				return job
			}}
			for range seed {
				r.fates = append(r.fates, fate(random.IntN(int(fates))))
			}
			job := r.compile()
			store, err := checkpoint.Seize(t.Context(), r.root, job.ID)
			if err != nil {
				t.Fatal(err)
			}
			defer store.Close()
			report, err := job.Run(t.Context(), engine.RunOptions{Store: store, Pool: r})
			if r.working.Wait(); err != nil || !report.Finished || report.Total(sdk.SourceRole).Moved != allRows || !slices.Contains(slices.Collect(maps.Values(r.used)), true) {
				t.Fatalf("%v after %+v on %v", err, report.Tables, r.used)
			}
			for name, target := range w.targets {
				published := slices.Compact(slices.Sorted(slices.Values(target.published)))
				if len(published) != allRows || len(target.published) != allRows {
					t.Errorf("sink %s has %v", name, target.published)
				}
			}
		})
	}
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
