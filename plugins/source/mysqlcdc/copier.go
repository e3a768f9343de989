package mysqlcdc

import (
	"cmp"
	"context"
	"slices"
	"time"

	"nexus/plugins/internal/binlog"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/table"
)

// mostPendingBytes bounds the changes that wait for their chunk. Past it, the chunks are read again later.
const mostPendingBytes = 32 << 20

// copier works through a follower's Copies.
type copier struct {
	*follower
	wake chan struct{}
	// idle holds a connection, or nil for one that is not open, for each chunk that may be read at once.
	idle chan *mysql.Conn
	// catchUp is where the binlog must be before a copy goes on, or nil if that is yet to be asked.
	catchUp *binlog.Position
	started time.Time
	active  *tableCopy
}

// tableCopy is the table that is being copied.
type tableCopy struct {
	job   *copyJob
	table *tracked
	// order is nil for a table that is read in one piece.
	order *database.Order
	// ready is when readers see every change that is not among the pending ones.
	ready        time.Time
	pending      []pendingChanges
	pendingBytes int

	chunks chunkQueue
	whole  wholeRead
}

// pendingChanges are changes to keys that are yet to be copied.
type pendingChanges struct {
	table.Batch
	seen time.Time
}

func newCopier(f *follower) copier {
	const usualMost = 4
	readers := cmp.Or(f.env.WrittenParallelism, min(f.env.Parallelism, usualMost))
	c := copier{follower: f, wake: make(chan struct{}, 1), idle: make(chan *mysql.Conn, min(readers, cmp.Or(f.Connections, readers)))}
	for range cap(c.idle) {
		c.idle <- nil
	}
	if !f.server.MariaDB { // which tells what readers see
		c.started = time.Now()
	}
	return c
}

func (c *copier) close() {
	c.stop()
	for range cap(c.idle) {
		if conn := <-c.idle; conn != nil {
			conn.Close()
		}
		c.idle <- nil
	}
}

func (c *copier) stop() {
	if c.active != nil {
		c.active.chunks.cancel()
		c.active.whole.close()
		c.active = nil
	}
}

// interrupt drops what has been read ahead of a table that is changing.
func (c *copier) interrupt(name table.Name) {
	if c.active != nil && c.active.job.Table == name {
		c.stop()
	}
}

func (c *copier) jobOf(name table.Name) *copyJob {
	if i := slices.IndexFunc(c.Copies, func(job *copyJob) bool { return job.Table == name }); i >= 0 {
		return c.Copies[i]
	}
	return nil
}

// sift returns the changes to rows that the sinks have, and keeps those that a chunk may need.
func (c *copier) sift(ctx context.Context, t *tracked, b table.Batch) (table.Batch, error) {
	job := c.jobOf(t.shown.Name)
	active := c.active != nil && c.active.job == job
	if job == nil || job.Refresh && !active || b.Len() == 0 {
		return b, nil
	}
	copied, ahead := b.Slice(0, 0), b
	if job.After != nil {
		var err error
		if copied, ahead, err = c.divide(ctx, t, b, job.After); err != nil {
			return b, err
		}
	}
	if active && ahead.Len() > 0 {
		c.active.pending = append(c.active.pending, pendingChanges{ahead, time.Now()})
		if c.active.pendingBytes += ahead.Size(); c.active.pendingBytes > mostPendingBytes {
			c.stop()
			c.catchUp = nil
		}
	}
	if job.Refresh {
		return b, nil
	}
	return copied, c.retract(t, ahead)
}

// retract corrects rows that have not been copied, because an attempt that crashed may have written
// them. A deleted one would stay for ever, and an outdated one would hold a value of a unique index.
func (c *copier) retract(t *tracked, ahead table.Batch) error {
	if ahead.Len() == 0 || len(t.shown.PrimaryKey.Columns) == 0 || c.Startup == snapshotOnly {
		return nil
	}
	shown, err := t.show(ahead)
	if err != nil {
		return err
	}
	shown = shown.SplitKeyChanges(database.KeyIndexes(t.shown, t.shown.PrimaryKey.Names()))
	return c.out.Repair(take(shown, func(row int) bool {
		return shown.Kind(row) == table.Delete || c.env.Resumed && shown.Kind(row) != table.Insert
	}))
}

// take returns the rows for which keep is true.
func take(b table.Batch, keep func(row int) bool) table.Batch {
	var rows []int32
	for row := range b.Len() {
		if keep(row) {
			rows = append(rows, int32(row))
		}
	}
	if len(rows) == b.Len() || rows == nil {
		return b.Slice(0, len(rows))
	}
	return b.Take(rows)
}

// forget drops the changes that a read which began at some time has seen.
func (c *copier) forget(began time.Time) {
	a := c.active
	a.pending = slices.DeleteFunc(a.pending, func(p pendingChanges) bool { return p.Len() == 0 || !p.seen.Add(c.server.Settle).After(began) })
	a.pendingBytes = 0
	for _, p := range a.pending {
		a.pendingBytes += p.Size()
	}
}

// visible returns what a read that starts now must see.
func (c *copier) visible() binlog.Position {
	at := c.committed
	at.GTIDs = c.stream.Position().GTIDs
	return at
}

// advance emits what has been read, and starts further reads. The stream is between transactions.
func (c *copier) advance(ctx context.Context) error {
	for len(c.Copies) > 0 {
		if c.active == nil {
			if ok, err := c.activate(ctx); !ok {
				return err
			}
		}
		if time.Now().Before(c.active.ready) {
			return nil
		}
		step, job := c.advanceChunks, c.active.job
		if c.active.order == nil {
			step = c.advanceWhole
		}
		if finished, err := step(ctx); err != nil || !finished {
			return err
		}
		c.stop()
		c.env.Meters.Estimate(job.Table, 0)
		if c.Copies = slices.DeleteFunc(c.Copies, func(other *copyJob) bool { return other == job }); len(c.Copies) == 0 {
			c.close()
		}
		if err := c.out.Mark(c.rest()); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) activate(ctx context.Context) (bool, error) {
	if c.catchUp == nil {
		head, err := binlog.Head(ctx, c.server.Conn)
		if c.catchUp = &head; err != nil {
			return false, err
		}
	}
	if !c.stream.Place().Reached(*c.catchUp) {
		return false, nil
	}
	if err := c.flush(ctx); err != nil {
		return false, err
	}
	t := c.tracked[c.Copies[0].Table]
	if rows, err := c.server.Estimate(ctx, t.shown.Name); err == nil && !c.Copies[0].Refresh { // it is only for show
		c.env.Meters.Estimate(t.shown.Name, rows)
	}
	c.active = &tableCopy{job: c.Copies[0], table: t, order: database.NewOrder(c.server.Syntax(), t.stored), ready: c.started}
	if t.lastChange.After(c.started) {
		c.active.ready = t.lastChange
	}
	c.active.ready = c.active.ready.Add(c.server.Settle)
	return true, nil
}

// emitCopied emits rows that were read from the table.
func (c *copier) emitCopied(a *tableCopy, b table.Batch) error {
	b.Meta, b.Kinds = origins{table: a.job.Table, read: time.Now()}, nil
	if a.job.Refresh {
		return c.emit(a.table, b, c.out.Repair)
	}
	return c.emit(a.table, b, c.out.Emit)
}

func (c *copier) newReader(t *tracked, full func(table.Batch) error) *database.Reader {
	return &database.Reader{Rows: table.NewRows(t.stored), MostRows: c.env.BatchRows, MostBytes: c.env.BytesPerBatch(t.stored), Full: full}
}
