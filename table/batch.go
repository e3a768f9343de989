package table

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Kind says what a row does to its table.
type Kind uint8

// The kinds. An UpdateBefore is directly followed by its UpdateAfter.
const (
	Insert Kind = iota
	UpdateBefore
	UpdateAfter
	Delete
)

func (k Kind) String() string {
	return [...]string{"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"}[k]
}

// Symbol is the short form: +I, -U, +U or -D.
func (k Kind) Symbol() string { return [...]string{"+I", "-U", "+U", "-D"}[k] }

// Meta knows where the rows of a batch came from. It is asked only on demand, so it may be slow.
type Meta interface {
	// Origin names a row's place in its source, such as "orders.csv:8812".
	Origin(row int) string
}

// Described is the Meta of a table that has Metadata.
type Described interface {
	Meta
	// AppendMetadata appends what a row has for one of its table's Metadata.
	AppendMetadata(to *Builder, key string, row int)
}

// Batch is some rows of one table. It is never changed, so stages share it freely.
type Batch struct {
	Table *Table
	Rows  arrow.RecordBatch
	// Kinds is nil when every row is an insert.
	Kinds []Kind
	// Meta may be nil.
	Meta Meta
}

// NewBatch makes a batch of inserts from one array per column.
func NewBatch(t *Table, columns []arrow.Array, rows int) Batch {
	return Batch{Table: t, Rows: array.NewRecordBatch(t.Arrow(), columns, int64(rows))}
}

// Len is the number of rows.
func (b Batch) Len() int {
	if b.Rows == nil {
		return 0
	}
	return int(b.Rows.NumRows())
}

// Kind returns the kind of a row.
func (b Batch) Kind(row int) Kind {
	if b.Kinds == nil {
		return Insert
	}
	return b.Kinds[row]
}

// Origin names where a row came from, or else its table.
func (b Batch) Origin(row int) string {
	if b.Meta == nil {
		return "a row of " + b.Table.Name.String()
	}
	return b.Meta.Origin(row)
}

// AppendMetadata appends what a row has for one of its table's Metadata, or NULL.
func (b Batch) AppendMetadata(to *Builder, key string, row int) {
	if described, ok := b.Meta.(Described); ok {
		described.AppendMetadata(to, key, row)
	} else {
		to.Null()
	}
}

// Vector returns a reader of one column.
func (b Batch) Vector(column int) *Vector {
	return new(View(b.Table.Columns[column].Type, b.Rows.Column(column)))
}

// Vectors returns a reader of each column.
func (b Batch) Vectors() []Vector {
	vectors := make([]Vector, len(b.Table.Columns))
	for i, c := range b.Table.Columns {
		vectors[i] = View(c.Type, b.Rows.Column(i))
	}
	return vectors
}

// Size is about the memory of the batch's values, in bytes.
func (b Batch) Size() int {
	size := len(b.Kinds)
	for _, v := range b.Vectors() {
		size += v.size(0, v.length)
	}
	return size
}

// RowSize is about the memory of one row, given the Vectors of its batch.
func RowSize(vectors []Vector, row int) (size int) {
	for i := range vectors {
		size += vectors[i].size(row, row+1)
	}
	return size
}

// Project returns the chosen columns as a batch of to, which Table.Project made. Nothing is copied.
func (b Batch) Project(to *Table, columns []int) Batch {
	arrays := make([]arrow.Array, len(columns))
	for i, from := range columns {
		arrays[i] = b.Rows.Column(from)
	}
	b.Table, b.Rows = to, array.NewRecordBatch(to.Arrow(), arrays, b.Rows.NumRows())
	return b
}

// Slice returns rows from to to. It shares, and so keeps alive, the memory of the whole batch.
func (b Batch) Slice(from, to int) Batch {
	if from == 0 && to == b.Len() {
		return b
	}
	b.Rows = b.Rows.NewSlice(int64(from), int64(to))
	if b.Kinds != nil {
		b.Kinds = b.Kinds[from:to]
	}
	if b.Meta != nil {
		b.Meta = slicedMeta{b.Meta, from}
	}
	return b
}

// Take copies the chosen rows into a new batch.
func (b Batch) Take(rows []int32) Batch {
	places := make([]Place, len(rows))
	for i, row := range rows {
		places[i].Row = row
	}
	return NewPile([]Batch{b}).Take(places)
}

// Keep is Take for a filter, with rows in order. Half of an update becomes the delete or insert that it amounts to.
func (b Batch) Keep(rows []int32) Batch {
	if len(rows) == b.Len() {
		return b
	}
	kept := b.Take(rows)
	for i, kind := range kept.Kinds {
		if kind == UpdateBefore && (i+1 == len(rows) || rows[i+1] != rows[i]+1) {
			kept.Kinds[i] = Delete
		} else if kind == UpdateAfter && (i == 0 || rows[i-1] != rows[i]-1) && rows[i] > 0 && b.Kinds[rows[i]-1] == UpdateBefore {
			kept.Kinds[i] = Insert
		}
	}
	return kept
}

type slicedMeta struct {
	whole Meta
	from  int
}

func (m slicedMeta) Origin(row int) string { return m.whole.Origin(m.from + row) }

func (m slicedMeta) AppendMetadata(to *Builder, key string, row int) {
	Batch{Meta: m.whole}.AppendMetadata(to, key, m.from+row)
}
