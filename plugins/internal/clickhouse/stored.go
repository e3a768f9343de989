package clickhouse

import (
	"io"
	"slices"
	"sync/atomic"
)

// Store keeps the pieces of blocks outside memory. The server makes a part of each insert, so few large
// ones suit it, and a block can be sent only when all of its first column is known.
type Store interface {
	// AppendFrame appends the piece at a place.
	AppendFrame(dst []byte, at int64) ([]byte, error)
}

// Spill hands the values so far to put, which returns their place in a Store. Their memory is used again.
func (p *Packer) Spill(put func(piece []byte) (at int64, err error)) error {
	for _, e := range p.encoders {
		if err := e.spill(put); err != nil {
			return err
		}
	}
	return nil
}

// spill leaves count as it is, so that the ends of later arrays still count from the block's start.
func (e *encoder) spill(put func([]byte) (int64, error)) error {
	for i, stream := range []*[]byte{&e.nulls, &e.data} {
		if len(*stream) == 0 {
			continue
		}
		at, err := put(*stream)
		if err != nil {
			return err
		}
		e.spilled, e.stored[i], *stream = e.spilled+len(*stream), append(e.stored[i], at), (*stream)[:0]
	}
	for _, child := range e.children {
		if err := child.spill(put); err != nil {
			return err
		}
	}
	return nil
}

// Shrink gives up the memory that Spill or Reset has emptied.
func (p *Packer) Shrink() {
	for _, e := range p.encoders {
		e.each(func(e *encoder) { e.nulls, e.data = nil, nil })
	}
}

// StoredIn says where the pieces of a block are that ParseFrame has read.
func (b *Block) StoredIn(store Store) { b.store = store }

// Loaded returns the block with all of its data in memory.
func (b *Block) Loaded() (_ *Block, err error) {
	loaded := &Block{Table: b.Table, Rows: b.Rows, Columns: slices.Clone(b.Columns)}
	for i := 0; err == nil && i < len(b.Columns); i++ {
		c := &loaded.Columns[i]
		var data []byte
		data, err = b.appendColumn(nil, c)
		c.data, c.Stored = [][]byte{data}, nil
	}
	return loaded, err
}

func (b *Block) appendColumn(dst []byte, c *BlockColumn) (_ []byte, err error) {
	if cap(dst)-len(dst) < c.Size { // just so much, where append would add a quarter
		dst = append(make([]byte, 0, len(dst)+c.Size), dst...)
	}
	for i := 0; err == nil && i < len(c.Stored); i++ {
		dst, err = b.store.AppendFrame(dst, c.Stored[i])
	}
	for _, part := range c.data {
		dst = append(dst, part...)
	}
	return dst, err
}

// pieces is what the readers of the columns of one insert share.
type pieces struct {
	store  Store
	buffer []byte
	// failure is the store's. A transport would pass it off as one of the connection.
	failure atomic.Pointer[error]
}

type piecesReader struct {
	*pieces
	places []int64
	unread []byte
}

func (r *piecesReader) Read(dst []byte) (int, error) {
	if len(r.unread) == 0 {
		if len(r.places) == 0 {
			return 0, io.EOF
		}
		var err error
		if r.buffer, err = r.store.AppendFrame(r.buffer[:0], r.places[0]); err != nil {
			r.failure.Store(&err)
			return 0, err
		}
		r.unread, r.places = r.buffer, r.places[1:]
	}
	n := copy(dst, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
