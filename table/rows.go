package table

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Rows builds the batches of one table: append one value to each of Columns, then call End.
type Rows struct {
	Table   *Table
	Columns []*Builder

	count int
	kinds []Kind
}

// NewRows returns an empty builder of batches.
func NewRows(t *Table) *Rows {
	r := &Rows{Table: t, Columns: make([]*Builder, len(t.Columns))}
	for i, c := range t.Columns {
		r.Columns[i] = NewBuilder(c.Type)
	}
	return r
}

// Len is the number of ended rows.
func (r *Rows) Len() int { return r.count }

// End completes a row.
func (r *Rows) End(kind Kind) {
	if kind != Insert || r.kinds != nil {
		r.kinds = append(append(r.kinds, make([]Kind, r.count-len(r.kinds))...), kind)
	}
	r.count++
}

// EndInserts completes n inserts whose columns were appended one after another.
func (r *Rows) EndInserts(n int) {
	if r.count += n; r.kinds != nil {
		r.kinds = append(r.kinds, make([]Kind, n)...)
	}
}

// Truncate takes back everything after the first n rows, including a row that was not ended.
func (r *Rows) Truncate(n int) {
	for _, c := range r.Columns {
		c.Truncate(n)
	}
	if r.count = n; r.kinds != nil {
		r.kinds = r.kinds[:n]
	}
}

// ReserveLike makes room for factor times the values of an earlier batch, which saves regrowing.
func (r *Rows) ReserveLike(b Batch, factor float64) {
	for c, v := range b.Vectors() {
		r.Columns[c].reserveLike(&v, factor)
	}
}

// Batch returns the rows, and leaves the builder empty.
func (r *Rows) Batch() Batch {
	arrays := make([]arrow.Array, len(r.Columns))
	for i, c := range r.Columns {
		arrays[i] = array.MakeFromData(c.finish(r.Table.Arrow().Field(i).Type))
	}
	b := NewBatch(r.Table, arrays, r.count)
	b.Kinds, r.kinds, r.count = r.kinds, nil, 0
	return b
}
