package engine

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/table"
)

// watch measures a job while it runs. It is told of each batch, never of each row, so one lock serves.
//
// Besides busy and blocked time, it shares out each instant among those who hold the job back then.
// Each active reader has an equal vote, for the stage that it works in or waits on. While no reader
// is active, the writers and the coordinator vote.
type watch struct {
	mu    sync.Mutex
	lanes map[*lane]bool
	// voters counts the active lanes of each class, and vote is what one of them has earned so far.
	voters [2]int
	vote   [2]time.Duration
	at     time.Time

	// limit and store stand for read_limit and the checkpoint store, which can hold a job back too.
	limit, store node

	started, lastRow time.Time
	cpuBefore        time.Duration
	phase            Phase
	// troubled is since when the job has been starting or failing, and trouble its last failure.
	troubled time.Time
	trouble  string
	// committing is when the commit that is going on began.
	committing  time.Time
	retries     int64
	checkpoints int64
	recent      []Checkpoint
	warnings    []Warning
	workers     []WorkerStatus
}

// load is what has been measured of one block of the job. The watch's lock guards it.
type load struct {
	label, plan            string
	busy, blocked, holding time.Duration
	// inReaders is the part of busy that was spent in readers' goroutines.
	inReaders time.Duration
	// readers are a source's lanes, and mostReaders the most that it has had at once.
	readers, mostReaders int
	endless              bool
	// ordered says that each of a sink's tables must go through one writer, and serial that its target takes only one.
	ordered, serial bool
	tables          map[string]*tableLoad
	received        map[*node]int64
	// reached has, by split, the time up to which a source has been read.
	reached map[string]time.Time
}

type tableLoad struct {
	rows, rejected int64
	// earlier turns rows into the run's total: it adds those of earlier starts, less those that a retry repeats.
	earlier int64
}

// net leaves out the rows that a sink took and then rejected.
func (t *tableLoad) net(role sdk.Role) int64 {
	if role == sdk.SinkRole {
		return t.rows - t.rejected
	}
	return t.rows
}

func (l *load) table(name string) *tableLoad {
	if l.tables[name] == nil {
		if l.tables == nil {
			l.tables = map[string]*tableLoad{}
		}
		l.tables[name] = &tableLoad{}
	}
	return l.tables[name]
}

func (w *watch) advance(now time.Time) {
	for class, voters := range w.voters {
		if voters > 0 {
			w.vote[class] += now.Sub(w.at) / time.Duration(voters)
			break
		}
	}
	w.at = now
}

// update makes a change under the lock.
func (w *watch) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *watch) enter(phase Phase) {
	w.update(func() {
		if w.phase = phase; phase == Starting {
			w.started, w.troubled, w.cpuBefore = time.Now(), time.Now(), cpuTime()
		}
		if phase == Running && w.trouble == "" {
			w.troubled = time.Time{}
		}
	})
}

func (w *watch) failed(cause string) {
	w.update(func() {
		if w.phase, w.trouble, w.retries = Retrying, cause, w.retries+1; w.troubled.IsZero() {
			w.troubled = time.Now()
		}
	})
}

// recount starts an attempt's totals from its record.
func (w *watch) recount(p *pipeline, record *checkpoint.Record) {
	var report Report
	report.count(p, record)
	w.update(func() {
		for _, t := range report.Tables {
			counted := t.stage.load.table(t.Table)
			counted.earlier = t.Moved - counted.net(t.Role)
		}
		for _, s := range p.sinks {
			serial, ok := s.Impl.(sdk.Serial)
			s.load.ordered, s.load.serial = true, ok && serial.Serial()
		}
		for _, in := range p.inputs() {
			in.sink.load.ordered = in.sink.load.ordered && in.route.Single
		}
	})
}

// passed counts rows that have left a source or a transform, or that a sink has taken.
func (w *watch) passed(n *node, b table.Batch) {
	name := b.Table.Name.String()
	w.update(func() {
		n.load.table(name).rows += int64(b.Len())
		w.lastRow = w.at
	})
}

// addCounts takes in what another worker has moved, and returns the rows that it read.
func (w *watch) addCounts(p *pipeline, counts []Count) (read int64) {
	w.update(func() {
		for _, count := range counts {
			stages := p.sources
			if count.Sink {
				stages = p.sinks
			} else {
				read += count.Rows.Moved
			}
			t := stages[slices.IndexFunc(stages, func(s *stage) bool { return s.id == count.Plugin })].load.table(count.Table)
			if t.rows, t.rejected = t.rows+count.Rows.Moved, t.rejected+count.Rows.Skipped; count.Sink {
				t.rows += count.Rows.Skipped
			}
		}
	})
	return read
}

// handed counts rows on an edge of the graph.
func (w *watch) handed(from, to *node, rows int) {
	w.update(func() {
		if to.load.received == nil {
			to.load.received = map[*node]int64{}
		}
		to.load.received[from] += int64(rows)
	})
}

func keepLast[T any](list []T, item T) []T {
	const most = 20
	return append(list[max(0, len(list)+1-most):], item)
}

// checkpointed notes that an epoch has ended. saved is false if it was idle.
func (w *watch) checkpointed(c Checkpoint, saved bool) {
	w.update(func() {
		if w.troubled, w.trouble = (time.Time{}), ""; saved {
			w.checkpoints, w.recent = w.checkpoints+1, keepLast(w.recent, c)
		}
	})
}

// warningKeeper is a log that keeps the latest warnings for the Status.
type warningKeeper struct {
	slog.Handler
	watch  *watch
	plugin string
}

func (h warningKeeper) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || h.Handler.Enabled(ctx, level)
}

func (h warningKeeper) Handle(ctx context.Context, r slog.Record) error {
	if r.Level >= slog.LevelWarn {
		h.watch.update(func() { h.watch.warnings = keepLast(h.watch.warnings, Warning{r.Time, h.plugin, r.Message}) })
	}
	if !h.Handler.Enabled(ctx, r.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func (h warningKeeper) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, a := range attrs {
		if a.Key == "plugin" {
			h.plugin = a.Value.String()
		}
	}
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}

func (h warningKeeper) WithGroup(name string) slog.Handler {
	h.Handler = h.Handler.WithGroup(name)
	return h
}
