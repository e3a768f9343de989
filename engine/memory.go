package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/table"
)

// memory is what a transform remembers of the inputs that have one name.
type memory struct {
	sdk.Memory
	// key names it in saved state.
	key string
	// step is the first that feeds it, and the one that its results leave by.
	step *step
	// feeders are the sources' tables that reach it.
	feeders []feeder
	// generation adds up how often they were emptied or dropped.
	generation int
	// unshown are the notes that have been taken and not yet absorbed.
	unshown [][]byte

	mu sync.Mutex
	// listeners are all but the private ones of Whole splits, and spare those that no reader has.
	listeners, spare []sdk.Listener
}

type feeder struct {
	source *stage
	table  table.Name
}

func (f *flow) eachKeeper(visit func(s *step, in *table.Table)) {
	for _, s := range f.steps {
		if s.keeping != nil {
			visit(s, f.table)
		}
		for _, output := range s.outputs {
			output.eachKeeper(visit)
		}
	}
}

func (p *pipeline) eachKeeper(visit func(*step)) {
	for _, source := range p.sources {
		for _, f := range source.flows {
			f.eachKeeper(func(s *step, _ *table.Table) { visit(s) })
		}
	}
}

// findMemories gives each step that remembers a new memory, and lists them so that none feeds an earlier one.
func (p *pipeline) findMemories() (memories []*memory, _ error) {
	type place struct {
		transform *stage
		table     table.Name
	}
	var errs []error
	found := map[place]*memory{}
	for _, source := range p.sources {
		for _, f := range source.flows {
			f.eachKeeper(func(s *step, in *table.Table) {
				m := found[place{s.transform, in.Name}]
				if m == nil {
					m = &memory{Memory: s.keeping.New(), step: s, key: fmt.Sprintf("%s %.8x", in.Name, sha256.Sum256([]byte(s.keeping.Shape)))}
					found[place{s.transform, in.Name}], memories = m, append(memories, m)
				} else if m.step.keeping.Shape != s.keeping.Shape {
					errs = append(errs, s.transform.pos.Errorf("the tables named %s differ in the columns that are aggregated", in.Name).Suggest("give those the same types first"))
				}
				if s.memory, m.feeders, m.generation = m, append(m.feeders, feeder{source, f.table.Name}), m.generation+in.Generation; in.Dropped {
					m.generation++
				}
			})
		}
	}
	slices.SortStableFunc(memories, func(a, b *memory) int { return b.step.keepersAfter() - a.step.keepersAfter() })
	taken := map[string]int{}
	for _, m := range memories {
		if taken[m.key]++; taken[m.key] > 1 {
			m.key = fmt.Sprintf("%s #%d", m.key, taken[m.key])
		}
	}
	return memories, errors.Join(errs...)
}

func (s *step) keepersAfter() (count int) {
	for _, output := range s.outputs {
		output.eachKeeper(func(*step, *table.Table) { count++ })
	}
	return count
}

// listen lends a listener.
func (m *memory) listen() sdk.Listener {
	m.mu.Lock()
	defer m.mu.Unlock()
	if last := len(m.spare) - 1; last >= 0 {
		l := m.spare[last]
		m.spare = m.spare[:last]
		return l
	}
	m.listeners = append(m.listeners, m.Listen())
	return m.listeners[len(m.listeners)-1]
}

func (m *memory) giveBack(l sdk.Listener) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.spare = append(m.spare, l)
}

// takeNotes is for when no row moves.
func (m *memory) takeNotes(moment sdk.Moment) (notes [][]byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.listeners {
		notes = append(notes, l.Notes())
	}
	return slices.DeleteFunc(append(notes, m.Advance(moment)), func(note []byte) bool { return note == nil })
}

// ear is one reader's listener of one memory.
type ear struct {
	sdk.Listener
	// heard is when it last had a row.
	heard time.Time
}

// Listener is for sdk.ListenerOf. Only the reader uses its ears, except for a cut, which waits for its mark.
func (o stepOutput) Listener() sdk.Listener {
	m := o.step.memory
	if o.ears[m] == nil {
		listen := m.listen
		if o.split.Whole || o.timed() { // the one must stay apart, and the other has a time of its own
			listen = m.Listen
		}
		if o.ears[m] = (&ear{Listener: listen()}); o.timed() {
			m.mu.Lock()
			m.listeners = append(m.listeners, o.ears[m].Listener)
			m.mu.Unlock()
		}
	}
	o.ears[m].heard = time.Now()
	return o.ears[m].Listener
}

// timed reports whether the split's rows come about in the order of their time.
func (r *reading) timed() bool {
	_, chronological := r.source.Impl.(sdk.Chronological)
	return r.split.Endless || chronological && r.split.ID != "" && !r.split.Whole && r.source.job.Settings.Streaming()
}

// returnListeners comes before a split's last mark. What a Whole split has heard joins the epoch of that mark.
func (r *reading) returnListeners() error {
	if r.split.Whole && len(r.ears) > 0 {
		if err := r.worker.gate.enter(r.ctx); err != nil {
			return err
		}
		r.stride.inside = true
	}
	for m, e := range r.ears {
		l := e.Listener
		if r.split.Whole {
			l = m.listen()
			if err := l.Join(e.Notes()); err != nil {
				return m.step.transform.fail(err)
			}
		}
		m.giveBack(l)
	}
	return nil
}

// moment says how far the sources of a memory have got, while no row moves.
func (w *worker) moment(m *memory) sdk.Moment {
	w.mu.Lock()
	defer w.mu.Unlock()
	moment, since := sdk.Moment{Slowest: sdk.Dusk}, time.Now().Add(-m.step.keeping.Idle)
	for _, from := range m.feeders {
		pool := w.readers[from.source.id]
		// Between two plans of a source, more such splits may be about to come.
		if len(pool.waiting) > 0 || pool.lastEnded.After(since) {
			moment.Slowest = sdk.Dawn
		}
		for r := range pool.live {
			if moment.Apart = moment.Apart || r.split.Whole; !r.timed() {
				moment.Slowest = sdk.Dawn
				continue
			}
			heard, latest := r.started, int64(sdk.Dawn)
			if e := r.ears[m]; e != nil {
				heard, latest = e.heard, e.Latest()
			}
			if heard.After(since) || !r.lane.caughtUp(since) {
				moment.Slowest = min(moment.Slowest, latest)
			}
		}
	}
	return moment
}

// caughtUp reports whether a reader has had nothing more to read at some time since another. One that
// does not say so must have been silent since then, and not for being held up.
func (l *lane) caughtUp(since time.Time) (idle bool) {
	l.watch.update(func() {
		l.watch.advance(time.Now())
		reached, tells := l.source.load.reached[l.split]
		idle = l.idle && l.overdue() == 0 || reached.After(since) || !tells && l.quiet && !l.blocked && l.entered.Before(since)
	})
	return idle
}

// takeNotes ends the epoch of each memory. One has ended when the sources have, and the memories before it are silent.
func (w *worker) takeNotes(drained bool) {
	for _, m := range w.pipeline.memories {
		moment := w.moment(m)
		moment.Ended = drained
		m.unshown = m.takeNotes(moment)
		drained = drained && len(m.unshown) == 0
	}
}

// show has each memory absorb the notes that have been saved. Its results join the epoch that is under way.
func (w *worker) show(ctx context.Context, l *lane) error {
	for _, m := range w.pipeline.memories {
		if len(m.unshown) == 0 {
			continue
		}
		transform := m.step.transform
		r := w.readers[m.feeders[0].source.id].newReading(ctx, checkpoint.Split{}, 0, l)
		r.stride.inside = true // no cut can come meanwhile
		err := l.work(transform.node, func() error {
			return m.Absorb(ctx, m.unshown, func(b table.Batch) error {
				r.batches++
				return m.step.keeping.Show(ctx, b, stepOutput{r, m.step})
			})
		})
		if err := errors.Join(transform.fail(err), r.letters.flush(), r.returnListeners()); err != nil {
			return err
		}
		m.unshown = nil
		w.gate.count(r.stride.counts)
	}
	return nil
}
