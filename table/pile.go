package table

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Pile is batches of one table from which rows are picked, many times over.
type Pile struct {
	batches []Batch
	vectors [][]Vector
	built   *Rows
}

// Place is one row of a Pile.
type Place struct{ Batch, Row int32 }

// NewPile prepares to take rows from some batches.
func NewPile(batches []Batch) *Pile {
	p := &Pile{batches: batches}
	for _, b := range batches {
		p.vectors = append(p.vectors, b.Vectors())
	}
	return p
}

// Take copies the chosen rows into a new batch.
func (p *Pile) Take(places []Place) Batch {
	if p.built == nil {
		p.built = NewRows(p.batches[0].Table)
	}
	for c, column := range p.built.Columns {
		if len(p.batches) == 1 {
			column.reserveLike(&p.vectors[0][c], float64(len(places))/float64(max(p.batches[0].Len(), 1)))
		} else { // one batch is no guide to the size of the others' values
			column.Reserve(len(places), 0)
		}
		if len(p.batches) == 1 && column.gather(&p.vectors[0][c], places) {
			continue
		}
		for _, at := range places {
			column.Copy(&p.vectors[at.Batch][c], int(at.Row))
		}
	}
	if len(p.batches) == 1 && p.batches[0].Kinds == nil {
		p.built.EndInserts(len(places))
	} else {
		for _, at := range places {
			p.built.End(p.batches[at.Batch].Kind(int(at.Row)))
		}
	}
	taken := p.built.Batch()
	taken.Meta = pileMeta{p.batches, places}
	return taken
}

type pileMeta struct {
	batches []Batch
	places  []Place
}

func (m pileMeta) Origin(row int) string {
	return m.batches[m.places[row].Batch].Origin(int(m.places[row].Row))
}

func (m pileMeta) AppendMetadata(to *Builder, key string, row int) {
	m.batches[m.places[row].Batch].AppendMetadata(to, key, int(m.places[row].Row))
}

// gather is Copy for many rows of a plain column, into an empty builder. It reports whether the column is one.
func (b *Builder) gather(v *Vector, places []Place) bool {
	if v.allNull || v.Type.Nested() || v.Type.ID == Boolean {
		return false
	}
	switch v.width {
	case 0:
		from, offsets := v.Strings()
		b.FillStrings(len(places), func(data []byte, ends []int32) []byte {
			for i, at := range places {
				data = AppendValue(data, from[offsets[at.Row]:offsets[at.Row+1]])
				ends[i] = int32(len(data))
			}
			return data
		})
	case 4:
		pick(arrow.GetData[int32](b.Extend(len(places))), arrow.GetData[int32](v.data), places)
	case 8:
		pick(arrow.GetData[int64](b.Extend(len(places))), arrow.GetData[int64](v.data), places)
	case decimal128Bytes:
		pick(arrow.GetData[decimal128.Num](b.Extend(len(places))), arrow.GetData[decimal128.Num](v.data), places)
	default:
		return false
	}
	if v.valid != nil {
		nulls, count := slices.Grow(b.nulls, len(places))[:len(places)], 0
		for i, at := range places {
			bit := uint(v.firstBit) + uint(at.Row)
			nulls[count] = int32(i)
			count += int(^v.valid[bit/8] >> (bit % 8) & 1)
		}
		b.nulls = nulls[:count]
	}
	return true
}

func pick[T int32 | int64 | decimal128.Num](out, values []T, places []Place) {
	for i, at := range places {
		out[i] = values[at.Row]
	}
}
