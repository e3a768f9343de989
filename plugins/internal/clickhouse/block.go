package clickhouse

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"nexus/plugins/internal/expr"
	"nexus/plugins/internal/flaw"
	"nexus/table"
)

// Block is encoded rows for one INSERT. In a frame, its JSON comes before its data.
type Block struct {
	Table   table.Name    `json:"table"`
	Rows    int           `json:"rows"`
	Columns []BlockColumn `json:"columns"`
	store   Store
}

// BlockColumn is one column of a Block.
type BlockColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	Size int    `json:"size"`
	// Stored has the places of the column's pieces, if it was spilled. Otherwise data has it.
	Stored []int64 `json:"stored,omitempty"`
	data   [][]byte
}

// Frame returns the parts of the block's stored form.
func (b *Block) Frame() [][]byte {
	header, _ := json.Marshal(b) // it has only strings and numbers
	parts := [][]byte{binary.BigEndian.AppendUint32(nil, uint32(len(header))), header}
	for _, c := range b.Columns {
		parts = append(parts, c.data...)
	}
	return parts
}

// ParseFrame reads a frame whose checksum is right.
func ParseFrame(frame []byte) (*Block, error) {
	b, end := new(Block), 4+binary.BigEndian.Uint32(frame)
	err := json.Unmarshal(frame[4:end], b)
	data := frame[end:]
	for i := range b.Columns {
		if c := &b.Columns[i]; c.Stored == nil {
			c.data, data = [][]byte{data[:c.Size]}, data[c.Size:]
		}
	}
	return b, err
}

func appendString(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// native returns the block in the Native format.
func (b *Block) native(stored *pieces) (_ io.Reader, size int64) {
	var readers []io.Reader
	add := func(parts ...[]byte) {
		for _, part := range parts {
			readers, size = append(readers, bytes.NewReader(part)), size+int64(len(part))
		}
	}
	add(binary.AppendUvarint(binary.AppendUvarint(nil, uint64(len(b.Columns))), uint64(b.Rows)))
	for _, c := range b.Columns {
		add(appendString(appendString(nil, c.Name), c.Type))
		if c.Stored == nil {
			add(c.data...)
		} else {
			readers, size = append(readers, &piecesReader{pieces: stored, places: c.Stored}), size+int64(c.Size)
		}
	}
	return io.MultiReader(readers...), size
}

// Decode returns a loaded block's rows, and the feeds that encode them just so again.
func (s *Server) Decode(b *Block) (_ table.Batch, feeds []Feed, _ error) {
	columns, arrays := make([]Column, len(b.Columns)), make([]arrow.Array, len(b.Columns))
	for i, c := range b.Columns {
		t, binary := ParseType(c.Type), false
		read := func() (arrow.ArrayData, error) {
			d := &decoder{r: bytes.NewReader(slices.Concat(c.data...)), zone: s.Zone}
			return d.column(t, t.Read(), b.Rows, func(int, error) { binary = true })
		}
		values, err := read()
		if t.Binary = binary; binary {
			values, err = read()
		}
		if err != nil {
			return table.Batch{}, nil, err
		}
		columns[i], arrays[i] = Column{Name: c.Name, Type: t}, array.MakeFromData(values)
		feeds = append(feeds, Feed{i, columns[i], t.Read(), expr.Exactly(t.Read(), t.Read())})
	}
	return table.NewBatch(TableOf(b.Table, columns), arrays, b.Rows), feeds, nil
}

// Halves cuts a loaded block of several rows in two.
func (s *Server) Halves(b *Block) (halves []*Block, _ error) {
	rows, feeds, err := s.Decode(b)
	if err != nil {
		return nil, err
	}
	for _, half := range []table.Batch{rows.Slice(0, b.Rows/2), rows.Slice(b.Rows/2, b.Rows)} {
		p := s.NewPacker(b.Table, feeds)
		p.Add(half.Rows.Columns(), func(flaw.Value) bool { return true }) // they have been encoded before
		halves = append(halves, p.Block())
	}
	return halves, nil
}

// Feed is how a column of a batch reaches a column of a table.
type Feed struct {
	From int
	To   Column

	carrier table.Type
	convert expr.Conversion
}

// NewFeed fails if no value of the type can go into the column.
func NewFeed(from int, of table.Type, to Column) (Feed, error) {
	f := Feed{From: from, To: to, carrier: to.Type.carrier(of)}
	if f.convert = expr.Exactly(of, f.carrier); f.convert == nil {
		return f, fmt.Errorf("the column %s is %s, and cannot take %s", to.Name, to.Type.Declared, of)
	}
	return f, nil
}

// Packer gathers batches into a Block.
type Packer struct {
	name     table.Name
	feeds    []Feed
	encoders []*encoder
}

// NewPacker returns an empty Packer for a table.
func (s *Server) NewPacker(name table.Name, feeds []Feed) *Packer {
	p := &Packer{name: name, feeds: feeds}
	for _, f := range feeds {
		p.encoders = append(p.encoders, s.newEncoder(f.To.Type))
	}
	return p
}

// Add appends rows, with an empty value in the place of each that fails, unless excuse is false for one.
// Then it appends nothing, and returns the first such failure of each row. Its Column is that of the feed.
func (p *Packer) Add(columns []arrow.Array, excuse func(flaw.Value) bool) (failures []flaw.Value) {
	marks := make([]func(), len(p.encoders))
	for i, f := range p.feeds {
		values, errs := f.convert(columns[f.From])
		fail := func(row int, cause error) {
			if failure := (flaw.Value{Row: row, Column: i, Cause: fmt.Errorf("the column %s is %s, and %w", f.To.Name, f.To.Type.Declared, cause)}); !excuse(failure) {
				failures = append(failures, failure)
			}
		}
		for row, err := range errs {
			if err != nil {
				fail(row, fmt.Errorf("cannot hold the value: %w", err))
			}
		}
		marks[i] = p.encoders[i].mark()
		p.encoders[i].add(new(table.View(f.carrier, values)), 0, values.Len(), func(row int, cause error) {
			if errs == nil || errs[row] == nil || !errors.Is(cause, ErrNull) {
				fail(row, cause)
			}
		})
	}
	if failures != nil {
		for _, undo := range marks {
			undo()
		}
	}
	return flaw.FirstOfEachRow(failures)
}

// Rows is how many have been added.
func (p *Packer) Rows() int { return p.encoders[0].count }

// Block returns the rows so far. It shares the packer's memory until Reset. If any were spilled, all must be.
func (p *Packer) Block() *Block {
	b := &Block{Table: p.name, Rows: p.Rows()}
	for i, e := range p.encoders {
		c := BlockColumn{Name: p.feeds[i].To.Name, Type: e.wire(), data: e.streams(nil)}
		e.each(func(e *encoder) {
			c.Stored, c.Size = slices.Concat(c.Stored, e.stored[0], e.stored[1]), c.Size+e.spilled
		})
		for _, part := range c.data {
			c.Size += len(part)
		}
		b.Columns = append(b.Columns, c)
	}
	return b
}

// Reset empties the packer, and keeps its memory.
func (p *Packer) Reset() {
	for _, e := range p.encoders {
		e.each(func(e *encoder) {
			e.nulls, e.data, e.stored, e.spilled, e.count = e.nulls[:0], e.data[:0], [2][]int64{}, 0, 0
		})
	}
}

// KeyReader returns a function that gives values as a column would hold them, and NULL for those that it
// cannot. So a UUID matches in any letter case, and a wall clock in the column's zone.
func (s *Server) KeyReader(from table.Type, to Column) (func(arrow.Array) (arrow.Array, error), error) {
	nullable := *to.Type
	nullable.Nullable = true
	feed, err := NewFeed(0, from, Column{Name: to.Name, Type: &nullable})
	return func(values arrow.Array) (arrow.Array, error) {
		if from.Equal(nullable.Read()) && (nullable.kind == text || nullable.kind == integer && nullable.signed) {
			return values, nil
		}
		p := s.NewPacker(table.Name{}, []Feed{feed})
		p.Add([]arrow.Array{values}, func(flaw.Value) bool { return true })
		wire := bytes.NewReader(slices.Concat(p.encoders[0].streams(nil)...))
		data, err := (&decoder{r: wire, zone: s.Zone}).column(&nullable, nullable.Read(), values.Len(), func(int, error) {})
		if err != nil {
			return nil, err
		}
		return array.MakeFromData(data), nil
	}, err
}
