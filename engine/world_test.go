package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

// world is everything outside the process: a source system and the targets of two sinks. Each side
// effect is a step, and from the crash step on every step fails, as if the process were dead.
type world struct {
	mu           sync.Mutex
	crash        crash
	dead         bool
	targets      map[string]*target
	acknowledged map[string]int64
	faults       []string
}

type target struct {
	staged    map[string][]int64
	published []int64
	columns   int
	emptied   int
}

func newWorld() *world {
	w := &world{targets: map[string]*target{}, acknowledged: map[string]int64{}}
	for _, name := range []string{"each", "end"} {
		w.targets[name] = &target{staged: map[string][]int64{}}
	}
	return w
}

// crash is the nth step of a name, or of any name if that is empty. An nth of 0 never comes.
type crash struct {
	step string
	nth  int
}

func (w *world) stepLocked(name string) error {
	if w.crash.step == name || w.crash.step == "" {
		w.crash.nth--
		w.dead = w.dead || w.crash.nth == 0
	}
	if w.dead {
		return sdktest.ErrCrash
	}
	return nil
}

// do makes a change that a crash may come before or after.
func (w *world) do(name string, change func()) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.stepLocked("before " + name); err != nil {
		return err
	}
	change()
	return w.stepLocked("after " + name)
}

func (w *world) fault(format string, args ...any) {
	w.faults = append(w.faults, fmt.Sprintf(format, args...))
}

// ranges is a source shaped like change capture: a snapshot in three splits, of which one cannot
// mark, and then, once those are committed, a log that alters the table halfway.
type ranges struct {
	*world
	current *table.Table
}

type span struct{ From, To int64 }

const (
	snapshotRows, alterAt, allRows = 36, 44, 52
	rowsPerBatch                   = 4
)

func (r *ranges) Tables(_ context.Context, saved []*table.Table) ([]*table.Table, error) {
	if r.current = sdktest.Table("t", "id = bigint"); saved != nil {
		r.current = saved[0]
	}
	return []*table.Table{r.current}, nil
}

func (r *ranges) Plan(_ context.Context, p sdk.Progress[span]) (plan sdk.Plan[span], _ error) {
	switch {
	case p.First:
		plan.Add = []sdk.Split[span]{{ID: "a", Work: span{0, 12}}, {ID: "b", Work: span{12, 24}}, {ID: "c", Work: span{24, snapshotRows}, Whole: true}}
	case p.Memo != nil:
		plan.Done = true
	case len(p.Open) == 0:
		plan = sdk.Plan[span]{Add: []sdk.Split[span]{{ID: "log", Work: span{snapshotRows, allRows}}}, Memo: json.RawMessage("1"), Done: true}
	}
	return plan, r.do("plan", func() {
		if len(plan.Add) == 1 && len(r.targets["each"].published) != snapshotRows {
			r.fault("the log was planned when %d snapshot rows were committed", len(r.targets["each"].published))
		}
	})
}

func (r *ranges) Read(ctx context.Context, s span, out sdk.Emitter[span]) error {
	t := r.current
	for s.From < s.To {
		if s.From == alterAt && len(t.Columns) == 1 {
			t = sdktest.Table("t", "id = bigint, added = int")
			if err := out.Alter(t, s); err != nil {
				return err
			}
		}
		if err := out.Emit(sdktest.Sample(t, s.From, rowsPerBatch)); err != nil {
			return err
		}
		s.From += rowsPerBatch
		if err := out.Mark(s); err != nil {
			return err
		}
		if err := sdk.Sleep(ctx, time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (r *ranges) Acknowledge(_ context.Context, committed []sdk.Split[span]) error {
	return r.do("acknowledge", func() {
		for _, s := range committed {
			for name, t := range r.targets {
				if r.acknowledged[s.ID] = s.Work.From; !slices.Contains(t.published, s.Work.From-1) {
					r.fault("row %d was acknowledged before %s published it", s.Work.From-1, name)
				}
			}
		}
	})
}

// stager is a sink that stages rows, and publishes them one receipt at a time.
type stager struct {
	*world
	*target
	name string
}

func (s stager) Target() string { return s.name }
func (s stager) Pace() sdk.Pace { return sdk.Pace{AtEnd: s.name == "end"} }

func (s stager) Bind(context.Context, *table.Table) (sdk.Route, error) { return sdk.Route{}, nil }

func (s stager) Migrate(_ context.Context, c sdk.Change) error {
	return s.do("migrate", func() {
		if s.columns = len(c.To.Columns); c.NewTarget {
			s.emptied, s.published = s.emptied+len(s.published), nil
		}
		if c.From != nil && c.Edited {
			s.fault("a source's change was taken for an edit")
		}
	})
}

func (s stager) Begin(_ context.Context, id sdk.WriterID) (sdk.Writer, error) {
	return &stagingWriter{stager: s, file: fmt.Sprint(id.Run, id.Attempt, "-", id.Number)}, nil
}

func (s stager) Commit(_ context.Context, _ sdk.Epoch, receipts [][]byte) error {
	for _, file := range receipts {
		err := s.do("commit", func() {
			s.published = append(s.published, s.staged[string(file)]...)
			delete(s.staged, string(file))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s stager) Discard(_ context.Context, l sdk.Leftovers) error {
	return s.do("discard", func() {
		for file := range s.staged {
			if !slices.ContainsFunc(l.Keep, func(keep []byte) bool { return string(keep) == file }) {
				delete(s.staged, file)
			}
		}
	})
}

type stagingWriter struct {
	stager
	file string
	rows []int64
}

func (w *stagingWriter) Write(_ context.Context, b table.Batch) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(b.Table.Columns) != w.columns {
		w.fault("a batch with %d columns reached a target with %d", len(b.Table.Columns), w.columns)
	}
	for row := range b.Len() {
		w.rows = append(w.rows, b.Vector(0).Int(row))
	}
	return w.stepLocked("write")
}

func (w *stagingWriter) Prepare(context.Context) ([]byte, error) {
	return []byte(w.file), w.do("prepare", func() {
		if w.staged[w.file] != nil {
			w.fault("two writers have the id %s", w.file)
		}
		w.staged[w.file] = w.rows
	})
}

func (w *stagingWriter) Close() error { return nil }

type stagerOptions struct {
	Name string `option:"name"`
}

func (w *world) plugins() []sdk.Plugin {
	return []sdk.Plugin{
		sdk.NewSource("Ranges", "", func(struct{}, sdk.Env) (sdk.Source[span], error) { return &ranges{world: w}, nil }),
		sdk.NewSink("Stager", "", func(o stagerOptions, _ sdk.Env) (sdk.Sink, error) { return stager{w, w.targets[o.Name], o.Name}, nil }),
	}
}
