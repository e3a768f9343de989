package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"nexus/sdk"
	"nexus/sdk/sdktest"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("github.com/dlclark/regexp2/v2.runClock"))
}

// runUntilCrash runs the job once, and reports whether it crashed with work left.
func runUntilCrash(t *testing.T, w *world, job *sdktest.Job, mode string, parallelism int, at crash) bool {
	t.Helper()
	w.crash, w.dead = at, false
	job.Text = fmt.Sprintf(`env { job.mode = %s, parallelism = %d, checkpoint.interval = 1ms, job.retry.times = 0 }
		source { Ranges {} }
		sink { Stager { name = each }, Stager { name = end } }`, mode, parallelism)
	result := job.Run(t.Context())
	if !w.dead {
		if read := result.Must(t).Report.Total(sdk.SourceRole).Moved; read != allRows {
			t.Fatalf("the report counts %d rows read, not %d", read, allRows)
		}
		return false
	}
	return job.Store.Bytes() != nil || len(w.targets["end"].published) == 0
}

func TestNoRowIsLostOrDoubledByACrashAtAnyStep(t *testing.T) {
	steps := []string{"the store", "write"}
	for _, step := range []string{"plan", "migrate", "prepare", "commit", "acknowledge", "discard"} {
		steps = append(steps, "before "+step, "after "+step)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, mode := range []string{"BATCH", "STREAMING"} {
		for _, step := range steps {
			t.Run(mode+"/"+step, func(t *testing.T) {
				nth := 1
				for crashAndResume(t, mode, crash{step, nth}, crash{nth: 1 + random.IntN(30)}) {
					nth++
				}
				if nth == 1 {
					t.Error("the job has no such step")
				}
			})
		}
	}
}

// crashAndResume crashes a job, and again during its recovery, then finishes it at another
// parallelism. It reports whether the first crash came.
func crashAndResume(t *testing.T, mode string, first, second crash) (crashed bool) {
	w := newWorld()
	job := &sdktest.Job{Plugins: w.plugins()}
	job.Store.Step = func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.stepLocked("the store")
	}
	unfinished := runUntilCrash(t, w, job, mode, 2, first)
	if crashed = w.dead; unfinished && runUntilCrash(t, w, job, mode, 3, second) {
		runUntilCrash(t, w, job, mode, 1+first.nth%4, crash{})
	}
	want := make([]int64, allRows)
	for i := range want {
		want[i] = int64(i)
	}
	for name, target := range w.targets {
		what := fmt.Sprintf("sink %s after the crashes %v and %v", name, first, second)
		sdktest.Equal(t, what, slices.Sorted(slices.Values(target.published)), want)
		if len(target.staged) > 0 || target.emptied > 0 || target.columns != 2 {
			t.Fatalf("%s: %+v", what, target)
		}
	}
	if w.faults != nil || w.acknowledged["log"] != allRows {
		t.Fatalf("after the crashes %v and %v: faults %q, acknowledged %v", first, second, w.faults, w.acknowledged)
	}
	return crashed
}
