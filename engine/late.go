package engine

import (
	"context"
	"slices"

	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/table"
)

// late is the rows that sinks reject outside their writers, through Env.InCommit.
type late struct {
	counts  tally
	box     letterBox
	writers apartWriters
}

// collectLate calls the sinks, and returns what they have rejected since it was last called, with
// the dead letters staged.
func (a *attempt) collectLate(ctx context.Context, call func() error) (Late, error) {
	l := &a.pipeline.late
	defer func() {
		l.writers.close()
		*l = late{}
	}()
	l.box.send = func(d *delivery, b table.Batch) error {
		if !a.coordinator.Started && !l.writers.has(d.sink.writers) {
			if err := a.readyForLetters(ctx, d); err != nil {
				return err
			}
		}
		return l.writers.of(d.sink.writers, a.lane).write(ctx, b)
	}
	if err := call(); err != nil {
		return Late{}, err
	}
	if err := l.box.flush(); err != nil {
		return Late{}, err
	}
	receipts, err := l.writers.prepare(ctx, &l.counts)
	return Late{receipts, l.counts.list()}, err
}

// readyForLetters prepares a sink for those of the commit that recovery repeats, which comes before
// the steps that do so otherwise. The sink may be new, and a crash may have left the same letters staged.
func (a *attempt) readyForLetters(ctx context.Context, d *delivery) error {
	record := a.coordinator.Record
	state := record.Sinks[d.sink.id]
	if migrator, ok := d.sink.Impl.(sdk.Migrator); ok && len(state.Inputs) == 0 {
		if err := migrator.Migrate(ctx, sdk.Change{Owner: ownerOf(d.sink, record), To: d.table, NewTarget: true, Edited: true}); err != nil {
			return d.sink.fail(err)
		}
		state.Inputs = map[string]checkpoint.Input{letterKey: {Target: d.route.Target, Table: d.table}}
	}
	if committer, ok := d.sink.Impl.(sdk.Committer); ok {
		return d.sink.fail(committer.Discard(ctx, sdk.Leftovers{Owner: ownerOf(d.sink, record), Keep: state.Receipts}))
	}
	return nil
}

// apartWriters stage rows apart from the queues: those of a Whole split, and dead letters.
type apartWriters []*epochWriter

func (ws apartWriters) has(pool *writerPool) bool {
	return slices.ContainsFunc(ws, func(w *epochWriter) bool { return w.pool == pool })
}

func (ws *apartWriters) of(pool *writerPool, l *lane) *epochWriter {
	for _, w := range *ws {
		if w.pool == pool {
			return w
		}
	}
	*ws = append(*ws, &epochWriter{pool: pool, lane: l})
	return (*ws)[len(*ws)-1]
}

// prepare adds the rows that the writers have rejected to counts.
func (ws apartWriters) prepare(ctx context.Context, counts *tally) (receipts []Receipt, _ error) {
	for _, w := range ws {
		result, err := w.prepare(ctx)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, result.receipts...)
		for key, rows := range result.skipped {
			counts.add(key.stage, key.table, rows)
		}
	}
	return receipts, nil
}

// close is for a failure, after which their rows are not wanted.
func (ws apartWriters) close() {
	for _, w := range ws {
		_ = w.close()
	}
}
