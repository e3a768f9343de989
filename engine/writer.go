package engine

import (
	"context"
	"errors"
	"sync/atomic"

	"nexus/sdk"
	"nexus/table"
)

// batchOverhead stands for the memory around a batch's values, so that tiny batches fill a queue too.
const batchOverhead = 512

// writerPool is the writers of one sink.
type writerPool struct {
	sink    *stage
	owner   sdk.Owner
	attempt int
	begun   atomic.Int64
	queues  []*queue
	// singles gives each target that needs one writer its queue. Only the pipeline's binding lock guards it.
	singles map[string]int
}

// prepared is a writer's answer to a barrier.
type prepared struct {
	receipts []Receipt
	skipped  tally
}

// epochWriter begins a writer when the first row of an epoch arrives. The dead letters of the epoch
// are staged beside it, and prepared after it.
type epochWriter struct {
	pool    *writerPool
	lane    *lane
	writer  sdk.Writer
	skipped tally
	letters letterBox
	beside  apartWriters
}

func (w *epochWriter) write(ctx context.Context, b table.Batch) error {
	p := w.pool
	defer w.lane.move(w.lane.move(place{in: p.sink.node}))
	if w.writer == nil {
		w.letters.send = func(d *delivery, b table.Batch) error { return w.beside.of(d.sink.writers, w.lane).write(ctx, b) }
		writer, err := p.sink.Sink.Begin(ctx, sdk.WriterID{
			Owner: p.owner, Attempt: p.attempt, Number: int(p.begun.Add(1)), Rejecter: rejecter{p.sink, p.sink, &w.skipped, &w.letters},
		})
		if err != nil {
			return p.sink.fail(err)
		}
		w.writer = writer
	}
	if err := w.writer.Write(ctx, p.sink.traced(b)); err != nil {
		return p.sink.fail(err)
	}
	w.lane.watch.passed(p.sink.node, b)
	return nil
}

func (w *epochWriter) prepare(ctx context.Context) (result prepared, err error) {
	if w.writer == nil {
		return prepared{}, nil
	}
	defer w.lane.move(w.lane.move(place{in: w.pool.sink.node}))
	receipt, err := w.writer.Prepare(ctx)
	if err == nil {
		err = w.letters.flush()
	}
	if err == nil {
		result.receipts, err = w.beside.prepare(ctx, &w.skipped)
	}
	if err := errors.Join(w.pool.sink.fail(err), w.close()); err != nil {
		return prepared{}, err
	}
	if result.skipped, w.skipped = w.skipped, nil; receipt != nil {
		result.receipts = append(result.receipts, Receipt{w.pool.sink.id, receipt})
	}
	return result, nil
}

func (w *epochWriter) close() error {
	if w.beside.close(); w.writer == nil {
		return nil
	}
	defer func() { w.writer = nil }()
	return w.pool.sink.fail(w.writer.Close())
}

// serve writes what arrives in a queue until the attempt ends.
func (p *writerPool) serve(ctx context.Context, q *queue) error {
	w := epochWriter{pool: p, lane: p.sink.job.watch.newLane(writerClass)}
	defer w.lane.close(true)
	defer func() { _ = w.close() }() // the attempt has already failed or ended
	for {
		item, err := q.take(ctx)
		if err != nil {
			return err
		}
		if item.prepared == nil {
			if err := w.write(ctx, item.batch); err != nil {
				return err
			}
			if flusher, ok := w.writer.(sdk.Flusher); ok && q.empty() {
				if err := w.lane.work(p.sink.node, func() error { return flusher.Flush(ctx) }); err != nil {
					return p.sink.fail(err)
				}
			}
			continue
		}
		result, err := w.prepare(ctx)
		if err != nil {
			return err
		}
		item.prepared <- result
	}
}

// place chooses the one writer of a delivery that needs one, spreading targets evenly.
func (p *writerPool) place(d *delivery) {
	if !d.route.Single {
		return
	}
	if _, placed := p.singles[d.route.Target]; !placed {
		p.singles[d.route.Target] = len(p.singles) % len(p.queues)
	}
	d.single = p.queues[p.singles[d.route.Target]]
}

// deliver routes a batch to the writers of one sink.
func (r *reading) deliver(from *stage, d *delivery, b table.Batch) error {
	pool := d.sink.writers
	put := func(q *queue, b table.Batch) error {
		size := b.Size() + batchOverhead*(1+len(b.Table.Columns))
		r.stride.bytes += size
		return r.lane.wait(from.node, d.sink.node, func() error { return q.put(r.ctx, queued{batch: b, size: size}) })
	}
	if len(d.route.Key) > 0 {
		b = b.SplitKeyChanges(d.route.Key)
	}
	if d.staged() && r.split.Whole {
		return r.private.of(pool, r.lane).write(r.ctx, b)
	}
	switch n := len(pool.queues); {
	case d.single != nil:
		return put(d.single, b)
	case len(d.route.Key) > 0:
		for i, part := range b.Partition(d.route.Key, n) {
			if part.Len() == 0 {
				continue
			}
			if err := put(pool.queues[i], part); err != nil {
				return err
			}
		}
		return nil
	case n > r.source.parallelism: // the job asks for more writers than readers, so take turns
		return put(pool.queues[(r.slot+r.batches)%n], b)
	default: // a reader keeps to one writer, so that a split stays in order
		return put(pool.queues[r.slot%n], b)
	}
}
