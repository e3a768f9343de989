package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"nexus/table"
)

// Source reads tables. S is the work that remains of one split. It is saved as JSON, so it must
// survive that and hold no secret.
//
// Each attempt calls Tables, then Plan, then Read for each open split.
type Source[S any] interface {
	// Tables returns the tables. saved holds their versions at the checkpoint being resumed, and is
	// nil at a first start. A source that follows schema changes goes on from it; others ignore it.
	Tables(ctx context.Context, saved []*table.Table) ([]*table.Table, error)
	// Plan adds splits. It is called when an attempt starts and, until it says Done, after a
	// split's end is committed and after Plan.Again. A plan is saved before any of it is read.
	Plan(ctx context.Context, progress Progress[S]) (Plan[S], error)
	// Read emits a split to its end, or until ctx is done. Calls run concurrently.
	Read(ctx context.Context, work S, out Emitter[S]) error
}

// Split is a piece of a source that one reader reads.
type Split[S any] struct {
	// ID is unique among the source's open splits.
	ID   string `json:"id"`
	Work S      `json:"work"`
	// Endless splits all run at once, whatever the parallelism.
	Endless bool `json:"endless,omitempty"`
	// Whole is for a split that cannot Mark. Its rows are staged apart and join the epoch in which
	// it ends; after a crash it is read again from its start. It never holds up a checkpoint.
	Whole bool `json:"whole,omitempty"`
}

// Progress is what every sink has committed of a source.
type Progress[S any] struct {
	// First is true until a plan of this run has been saved.
	First bool
	// Memo is the last Plan.Memo.
	Memo json.RawMessage
	// Open are the splits that have not ended, each at its last mark.
	Open []Split[S]
	// Ended are the splits that have ended since the last plan, each at its last mark.
	Ended []Split[S]
}

// Plan is what a source does next.
type Plan[S any] struct {
	Add []Split[S]
	// Drop names open splits that are no longer wanted. It counts only when an attempt starts.
	Drop []string
	// Memo is saved for the next Plan. Nil keeps the last one.
	Memo json.RawMessage
	// Done says that this attempt needs no more splits. The job ends when every source is done and
	// every split has ended.
	Done bool
	// Again asks for another Plan after this long.
	Again time.Duration
	// Ordered says that later splits may hold newer rows for the keys of earlier ones. If a sink
	// has a key, they are then read one at a time.
	Ordered bool
}

// Emitter is the engine's side of one Read. It is for one goroutine. Return its errors as they are.
type Emitter[S any] interface {
	Output
	// Mark says that Read(rest) would go on exactly after what was emitted. A checkpoint waits for
	// a mark from each reader that has emitted since its last, so mark often, and before waiting.
	Mark(rest S) error
	// Alter is a Mark that also adds a table or replaces its definition. When it returns, every
	// sink has committed the earlier rows and fits the new version.
	Alter(to *table.Table, rest S) error
	// Repair is Emit for rows that are no part of the changelog, and that only a target which upserts
	// needs: the delete of a row that a crashed attempt may have written, or a row's present values.
	Repair(table.Batch) error
	// Hold says that the next Mark is far off. Checkpoints wait for it, and do not time out.
	Hold() error
	// Count adds to one of a table's counters in the job's summary.
	Count(name table.Name, counter Counter, n int)
}

// Counter is something that a source counts besides rows.
type Counter uint8

// The counters.
const (
	// NulledDates are dates that no calendar has, such as 0000-00-00, which were read as NULL.
	NulledDates Counter = iota
	// SkippedChanges are schema changes that did not go on to the sinks.
	SkippedChanges
)

// Pruner is a source that can leave out columns which nothing uses.
type Pruner interface {
	// Prune is called after Tables. It returns a Table.Project with at least the used columns, which
	// the source then emits in place of t, or nil to go on emitting t.
	Prune(t *table.Table, used []int) *table.Table
}

// Acknowledger is a source that tells its system how far the job has got, as a consumer group does.
type Acknowledger[S any] interface {
	// Acknowledge gets the splits that moved, once every sink has published their rows. It may be repeated.
	Acknowledge(ctx context.Context, committed []Split[S]) error
}

// RawSource is a source with its work as JSON, as the engine drives it.
type RawSource interface {
	Source[json.RawMessage]
	Acknowledger[json.RawMessage]
}

// NewSource makes a plugin from a constructor whose first parameter is the options struct.
func NewSource[O, S any](name, summary string, open func(O, Env) (Source[S], error)) Plugin {
	return newPlugin(SourceRole, name, summary, func(options O, env Env) (Instance, error) {
		source, err := open(options, env)
		if err != nil {
			return Instance{}, err
		}
		_, acknowledges := source.(Acknowledger[S])
		instance := Instance{Source: rawSource[S]{source}, Acknowledges: acknowledges, Impl: source}
		if reloader, ok := source.(Reloader[S]); ok {
			instance.Reloader = rawReloader[S]{reloader}
		}
		if portable, ok := source.(Portable[S]); ok {
			instance.Portable = portableAsJSON(portable)
		}
		return instance, nil
	})
}

type rawSource[S any] struct{ Source[S] }

func decodeWork[S any](raw json.RawMessage) (work S, err error) {
	if err := json.Unmarshal(raw, &work); err != nil {
		return work, Stale(fmt.Errorf("a saved split does not fit this plugin: %w", err))
	}
	return work, nil
}

func encodeWork[S any](work S) (json.RawMessage, error) { return json.Marshal(work) }

func convertSplits[From, To any](splits []Split[From], convert func(From) (To, error)) ([]Split[To], error) {
	converted := make([]Split[To], len(splits))
	for i, s := range splits {
		work, err := convert(s.Work)
		if err != nil {
			return nil, err
		}
		converted[i] = Split[To]{ID: s.ID, Work: work, Endless: s.Endless, Whole: s.Whole}
	}
	return converted, nil
}

func convertProgress[From, To any](from Progress[From], convert func(From) (To, error)) (to Progress[To], err error) {
	to.First, to.Memo = from.First, from.Memo
	if to.Open, err = convertSplits(from.Open, convert); err == nil {
		to.Ended, err = convertSplits(from.Ended, convert)
	}
	return to, err
}

func (s rawSource[S]) Plan(ctx context.Context, raw Progress[json.RawMessage]) (none Plan[json.RawMessage], err error) {
	progress, err := convertProgress(raw, decodeWork[S])
	if err != nil {
		return none, err
	}
	p, err := s.Source.Plan(ctx, progress)
	if err != nil {
		return none, err
	}
	add, err := convertSplits(p.Add, encodeWork[S])
	return Plan[json.RawMessage]{Add: add, Drop: p.Drop, Memo: p.Memo, Done: p.Done, Again: p.Again, Ordered: p.Ordered}, err
}

func (s rawSource[S]) Read(ctx context.Context, raw json.RawMessage, out Emitter[json.RawMessage]) error {
	work, err := decodeWork[S](raw)
	if err != nil {
		return err
	}
	return s.Source.Read(ctx, work, typedEmitter[S]{out})
}

func (s rawSource[S]) Acknowledge(ctx context.Context, raw []Split[json.RawMessage]) error {
	acknowledger, ok := s.Source.(Acknowledger[S])
	if !ok {
		return nil
	}
	committed, err := convertSplits(raw, decodeWork[S])
	if err != nil {
		return err
	}
	return acknowledger.Acknowledge(ctx, committed)
}

type typedEmitter[S any] struct{ Emitter[json.RawMessage] }

func (e typedEmitter[S]) Watcher() Watcher { return WatcherOf(e.Emitter) }

func (e typedEmitter[S]) Mark(rest S) error {
	raw, err := encodeWork(rest)
	if err != nil {
		return err
	}
	return e.Emitter.Mark(raw)
}

func (e typedEmitter[S]) Alter(to *table.Table, rest S) error {
	raw, err := encodeWork(rest)
	if err != nil {
		return err
	}
	return e.Emitter.Alter(to, raw)
}

// Sleep waits for d, or returns the reason why ctx ended first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
