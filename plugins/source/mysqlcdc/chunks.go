package mysqlcdc

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"nexus/plugins/internal/binlog"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/sdk"
	"nexus/table"
)

const (
	chunkBytes = 4 << 20
	// mostChunkBytes cuts a chunk short whose rows are far larger than those before.
	mostChunkBytes = 16 << 20
	firstChunkRows = 1024
	// guesses is how many bounds are worked out from the last one that was looked up, where keys are dense.
	guesses = 7
)

// chunk is a range of a table, read by one SELECT.
type chunk struct {
	began time.Time
	rows  int64
	// upTo and guesses are set when bounded is closed. upTo is nil for the table's last chunk.
	bounded chan struct{}
	upTo    database.Bound
	// guesses is how many of the next bounds may be worked out.
	guesses int

	// The rest is set when read is.
	read          atomic.Bool
	batches       []table.Batch
	bytes, nulled int
	// cutAt is the last key of a chunk that was cut short.
	cutAt database.Bound
	// high is a position that nothing in the chunk comes after. err counts only once the binlog is there,
	// because a schema change on the way may explain it.
	high binlog.Position
	err  error
}

// chunkQueue is the chunks that are read ahead, in order.
type chunkQueue struct {
	ctx     context.Context
	abort   context.CancelFunc
	running sync.WaitGroup
	chunks  []*chunk
	last    *chunk
	rows    int64
}

func (q *chunkQueue) cancel() {
	if q.abort != nil {
		q.abort()
		q.running.Wait()
	}
	q.abort, q.chunks, q.last = nil, nil, nil
}

func (c *copier) advanceChunks(ctx context.Context) (finished bool, err error) {
	for a := c.active; ; {
		q := &a.chunks
		c.launch(ctx)
		first := q.chunks[0]
		if !first.read.Load() || !c.stream.Place().Reached(first.high) {
			return false, nil
		}
		if first.err != nil {
			return false, first.err
		}
		if err := c.flush(ctx); err != nil || c.active != a {
			return false, err
		}
		q.chunks = q.chunks[1:]
		if first.cutAt != nil {
			q.cancel()
		} else { // the readers go on while the sinks take this chunk
			c.launch(ctx)
		}
		if err := c.emitChunk(ctx, first); err != nil || a.job.After == nil {
			return err == nil, err
		}
		if err := c.out.Mark(c.rest()); err != nil {
			return false, err
		}
	}
}

// launch starts chunks until each connection has one, and one more waits.
func (c *copier) launch(ctx context.Context) {
	a := c.active
	q := &a.chunks
	if q.abort == nil {
		q.ctx, q.abort = context.WithCancel(ctx)
	}
	for len(q.chunks) <= cap(c.idle) {
		const usualBatches = 4
		most := cmp.Or(c.ChunkRows, usualBatches*c.env.BatchRows)
		next := &chunk{began: time.Now(), rows: min(cmp.Or(q.rows, firstChunkRows), int64(most)), bounded: make(chan struct{})}
		before, visible, ctx := q.last, c.visible(), q.ctx
		if before == nil {
			before = &chunk{upTo: a.job.After}
		}
		q.chunks, q.last = append(q.chunks, next), next
		q.running.Go(func() {
			next.err = c.readChunk(ctx, a, before, next, visible)
			next.read.Store(true)
			select {
			case c.wake <- struct{}{}:
			default:
			}
		})
	}
}

var errChunkFull = errors.New("the chunk is full")

// readChunk runs beside the follower, so it touches nothing that changes.
func (c *copier) readChunk(ctx context.Context, a *tableCopy, before, next *chunk, visible binlog.Position) (err error) {
	bounded := sync.OnceFunc(func() { close(next.bounded) })
	defer bounded()
	if before.bounded != nil {
		if <-before.bounded; before.upTo == nil { // the table has ended, or that chunk has failed
			return nil
		}
	}
	conn := <-c.idle
	defer func() {
		if conn != nil && (ctx.Err() != nil || database.Passes(err)) {
			conn.Close()
			conn = nil
		}
		c.idle <- conn
	}()
	if conn == nil {
		if conn, err = c.dial(ctx); err != nil {
			return err
		}
	}
	if err = next.bound(ctx, conn, a.order, before); err == nil {
		bounded()
		err = binlog.AwaitVisible(ctx, conn, visible)
	}
	if err == nil {
		err = c.fill(ctx, conn, a, before.upTo, next)
	}
	if _, answered := errors.AsType[*database.ServerError](err); err != nil && !answered { // which ends the connection
		conn.Close()
		var dialErr error
		if conn, dialErr = c.dial(ctx); dialErr != nil {
			return dialErr
		}
	}
	if errors.Is(err, errChunkFull) {
		last := next.batches[len(next.batches)-1]
		next.cutAt, err = a.order.BoundAt(last, last.Len()-1)
	}
	var headErr error
	next.high, headErr = binlog.Head(ctx, conn)
	return cmp.Or(headErr, err)
}

func (c *copier) fill(ctx context.Context, conn *mysql.Conn, a *tableCopy, after database.Bound, next *chunk) error {
	reader := c.newReader(a.table, func(b table.Batch) error {
		next.batches, next.bytes = append(next.batches, b), next.bytes+b.Size()
		if next.bytes > mostChunkBytes {
			return errChunkFull
		}
		return nil
	})
	defer func() { next.nulled = reader.NulledDates }()
	return conn.Select(ctx, a.order.Range(after, next.upTo), reader)
}

// bound finds where a chunk ends. Counting rows costs the server a scan, which dense numbers mostly spare it.
func (next *chunk) bound(ctx context.Context, conn *mysql.Conn, order *database.Order, before *chunk) (err error) {
	number := func(b database.Bound) (int64, bool) {
		if len(b) != 1 || !order.Key.Columns[0].Type.Integer() {
			return 0, false
		}
		n, err := strconv.ParseInt(b[0], 10, 64)
		return n, err == nil && n > math.MinInt64/2 && n < math.MaxInt64/2
	}
	from, numeric := number(before.upTo)
	if numeric && before.guesses > 0 {
		next.upTo, next.guesses = database.Bound{strconv.FormatInt(from+next.rows, 10)}, before.guesses-1
		return nil
	}
	next.upTo, err = order.Step(ctx, conn, before.upTo, next.rows)
	if to, ok := number(next.upTo); ok && numeric && to-from <= 2*next.rows {
		next.guesses = guesses
	}
	return err
}

// emitChunk emits a chunk as it is at the stream's position, and moves the copy past it.
func (c *copier) emitChunk(ctx context.Context, ch *chunk) error {
	a, end := c.active, ch.upTo
	if ch.cutAt != nil {
		end = ch.cutAt
	}
	var changes []table.Batch
	for i := range a.pending {
		inside, ahead := a.pending[i].Batch, a.pending[i].Slice(0, 0)
		if end != nil {
			var err error
			if inside, ahead, err = c.divide(ctx, a.table, inside, end); err != nil {
				return err
			}
		}
		if a.pending[i].Batch = ahead; inside.Len() > 0 {
			changes = append(changes, inside)
		}
	}
	rows := 0
	for _, b := range fold(a.order, ch.batches, changes) {
		if err := c.emitCopied(a, b); err != nil {
			return err
		}
		rows += b.Len()
	}
	c.out.Count(a.job.Table, sdk.NulledDates, ch.nulled)
	if ch.bytes > 0 {
		a.chunks.rows = max(1, int64(rows)*chunkBytes/int64(ch.bytes))
	}
	if a.job.After = end; len(a.chunks.chunks) > 0 {
		c.forget(a.chunks.chunks[0].began)
	}
	return nil
}

// fold applies changes to rows. The last change of a key decides, whether or not the rows already show it.
func fold(order *database.Order, rows, changes []table.Batch) []table.Batch {
	if len(changes) == 0 {
		return rows
	}
	columns := database.KeyIndexes(changes[0].Table, order.Key.ColumnNames())
	last := map[string]table.Place{}
	var key []byte
	for i, b := range changes {
		keys := b.Keys(columns)
		for row := range b.Len() {
			key = keys.Append(key[:0], row)
			last[string(key)] = table.Place{Batch: int32(i), Row: int32(row)}
		}
	}
	var folded []table.Batch
	for i, b := range append(changes, rows...) {
		keys := b.Keys(columns)
		folded = append(folded, take(b, func(row int) bool {
			key = keys.Append(key[:0], row)
			place, changed := last[string(key)]
			return !changed || place == table.Place{Batch: int32(i), Row: int32(row)} && (b.Kind(row) == table.Insert || b.Kind(row) == table.UpdateAfter)
		}))
	}
	return folded
}
