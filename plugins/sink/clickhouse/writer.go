package clickhouse

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/flaw"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

const (
	// heldBytes is about the most that a writer holds, and so the size of an insert that is not spooled.
	heldBytes = 16 << 20
	// An insert that is spooled has up to blockBytes, and goes to the spool in steps of spillBytes.
	blockBytes, spillBytes = 48 << 20, 512 << 10
)

type writer struct {
	*sink
	id      sdk.WriterID
	pending []*pending
	bytes   int
	// file is nil until a block is spooled.
	file *spool.Writer
	// blocks has the places of the frames that describe blocks. The others are pieces of their columns.
	blocks []int64
}

// pending is the next insert for one table.
type pending struct {
	*plan
	*clickhouse.Packer
	// bytes are in memory.
	bytes, spilled int
}

func (s *sink) Begin(_ context.Context, id sdk.WriterID) (sdk.Writer, error) {
	return &writer{sink: s, id: id}, nil
}

func (w *writer) pendingOf(ctx context.Context, t *table.Table) (*pending, error) {
	if i := slices.IndexFunc(w.pending, func(p *pending) bool { return p.source == t }); i >= 0 {
		return w.pending[i], nil
	}
	p, err := w.planOf(ctx, w.bindingOf(t))
	if err != nil {
		return nil, err
	}
	w.pending = append(w.pending, &pending{plan: p, Packer: p.server.NewPacker(p.actual.Name, p.feeds)})
	return w.pending[len(w.pending)-1], nil
}

func (w *writer) Write(ctx context.Context, b table.Batch) error {
	p, err := w.pendingOf(ctx, b.Table)
	if slices.Contains(b.Kinds, table.UpdateBefore) { // its key is that of the row which follows
		b = b.Take(rowsWhere(b, func(row int) bool { return b.Kinds[row] != table.UpdateBefore }))
	}
	for err == nil && b.Len() > 0 {
		rows := b.Len()
		if w.BulkRows > 0 {
			rows = min(rows, w.BulkRows-p.Rows())
		}
		if err = w.add(p, b.Slice(0, rows)); err == nil && (p.Rows() == w.BulkRows || p.spilled+p.bytes >= blockBytes) {
			err = w.send(ctx, p)
		} else if err == nil && !p.upserts && p.bytes >= spillBytes {
			err = w.spill(p)
		}
		b = b.Slice(rows, b.Len())
	}
	for err == nil && w.bytes >= heldBytes {
		if p = slices.MaxFunc(w.pending, func(a, b *pending) int { return a.bytes - b.bytes }); p.upserts {
			err = w.send(ctx, p)
		} else {
			err = w.spill(p)
		}
	}
	return err
}

func rowsWhere(b table.Batch, keep func(row int) bool) (rows []int32) {
	for row := range b.Len() {
		if keep(row) {
			rows = append(rows, int32(row))
		}
	}
	return rows
}

func (w *writer) add(p *pending, b table.Batch) error {
	key, emptied := p.key(), 0
	failures := p.Add(append(slices.Clip(b.Rows.Columns()), w.bookkeeping(p.plan, b)...), func(f flaw.Value) bool {
		switch inKey := p.upserts && slices.Contains(key, p.feeds[f.Column].From); {
		case inKey:
			return false
		case b.Kind(f.Row) == table.Delete: // only its key counts
			return true
		case w.NullAsEmpty && errors.Is(f.Cause, clickhouse.ErrNull):
			emptied++
			return true
		}
		return false
	})
	if failures == nil {
		w.emptied.Add(int64(emptied))
		size := b.Size()
		p.bytes, w.bytes = p.bytes+size, w.bytes+size
		return nil
	}
	failed := make([]bool, b.Len())
	for _, f := range failures {
		if failed[f.Row] = true; errors.Is(f.Cause, clickhouse.ErrNull) && !slices.Contains(key, p.feeds[f.Column].From) {
			f.Cause = fmt.Errorf("%w; give the rows a value with COALESCE, or set null_as_empty = true", f.Cause)
		}
		if err := w.id.Reject(badRow(b, key, f.Row, fmt.Errorf("in %s, %w", p.actual.Name, f.Cause))); err != nil {
			return err
		}
	}
	return w.add(p, b.Take(rowsWhere(b, func(row int) bool { return !failed[row] })))
}

// bookkeeping returns each row's version, and whether it is deleted.
func (w *writer) bookkeeping(p *plan, b table.Batch) []arrow.Array {
	if !p.versioned && !p.tombstoned {
		return nil
	}
	versions, deleted := table.NewBuilder(table.Of(table.BigInt)), table.NewBuilder(table.Of(table.SmallInt))
	first := w.version.Add(int64(b.Len())) - int64(b.Len()) + 1
	for row := range b.Len() {
		if versions.Int(first + int64(row)); b.Kind(row) == table.Delete {
			deleted.Int(1)
		} else {
			deleted.Int(0)
		}
	}
	return []arrow.Array{versions.Finish(), deleted.Finish()}
}

// put spools a frame, and returns its place.
func (w *writer) put(parts ...[]byte) (at int64, err error) {
	if w.file == nil {
		if w.file, err = w.spool.Create(w.id); err != nil {
			return 0, err
		}
	}
	at = w.file.Size
	return at, w.file.Append(parts...)
}

func (w *writer) spill(p *pending) error {
	p.spilled += p.bytes
	defer w.release(p)
	return p.Spill(func(piece []byte) (int64, error) { return w.put(piece) })
}

func (w *writer) release(p *pending) {
	if w.bytes, p.bytes = w.bytes-p.bytes, 0; len(w.pending) > 1 { // many tables must not each keep their room
		p.Shrink()
	}
}

func (w *writer) send(ctx context.Context, p *pending) (err error) {
	if p.spilled > 0 {
		err = w.spill(p)
	}
	switch block := p.Block(); {
	case err != nil || block.Rows == 0:
	case p.upserts:
		err = w.upsert(ctx, block)
	default:
		var at int64
		at, err = w.put(block.Frame()...)
		w.blocks = append(w.blocks, at)
	}
	p.Reset()
	p.spilled = 0
	w.release(p)
	return err
}

func (w *writer) upsert(ctx context.Context, block *clickhouse.Block) error {
	if err := w.env.Fence.Check(); err != nil {
		return err
	}
	j := &journal{}
	if err := w.insert(ctx, block, rand.Text(), j); err != nil {
		return err
	}
	return w.rejectRefused(ctx, j, w.id)
}

func (w *writer) Prepare(ctx context.Context) ([]byte, error) {
	for _, p := range w.pending {
		if err := w.send(ctx, p); err != nil {
			return nil, err
		}
	}
	if w.file == nil {
		return nil, nil
	}
	note, _ := json.Marshal(w.blocks) // they are numbers
	return w.file.Seal(note)
}

func (w *writer) Close() error {
	if w.file == nil {
		return nil
	}
	return w.file.Close()
}
