package table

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
