package table

import "encoding/binary"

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
	for _, at := range places {
		p.built.End(p.batches[at.Batch].Kind(int(at.Row)))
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

// gather is Copy for many rows of a plain column without NULLs. It reports whether the column is one.
func (b *Builder) gather(v *Vector, places []Place) bool {
	if v.HasNulls() || v.Type.Nested() || v.Type.ID == Boolean {
		return false
	}
	data := b.data
	switch v.width {
	case 0:
		from, to := int32(0), int32(0) // neighbours are copied as one
		for _, at := range places {
			if start := v.offsets[at.Row]; start != to {
				data, from = append(data, v.data[from:to]...), start
			}
			to = v.offsets[at.Row+1]
			b.offsets = append(b.offsets, int32(len(data))+to-from)
		}
		data = append(data, v.data[from:to]...)
	case 4:
		for _, at := range places {
			data = binary.NativeEndian.AppendUint32(data, binary.NativeEndian.Uint32(v.data[int(at.Row)*4:]))
		}
	case 8:
		for _, at := range places {
			data = binary.NativeEndian.AppendUint64(data, binary.NativeEndian.Uint64(v.data[int(at.Row)*8:]))
		}
	case decimal128Bytes:
		for _, at := range places {
			data = append(data, v.data[int(at.Row)*decimal128Bytes:][:decimal128Bytes]...)
		}
	default:
		for _, at := range places {
			data = append(data, v.Bytes(int(at.Row))...)
		}
	}
	b.data = data
	return true
}
