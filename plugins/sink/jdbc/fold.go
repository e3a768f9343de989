package jdbc

import (
	"cmp"
	"slices"

	"nexus/table"
)

// take returns some rows of some batches, as one batch or none.
func take(batches []table.Batch, places []table.Place) []table.Batch {
	if len(places) == 0 {
		return nil
	}
	return []table.Batch{table.NewPile(batches).Take(places)}
}

// eachKey visits every row with its key, which lasts until the next visit.
func eachKey(batches []table.Batch, columns []int, visit func(at table.Place, kind table.Kind, key []byte)) {
	var key []byte
	for i, b := range batches {
		keys := b.Keys(columns)
		for row := range b.Len() {
			key = keys.Append(key[:0], row)
			visit(table.Place{Batch: int32(i), Row: int32(row)}, b.Kind(row), key)
		}
	}
}

// fate is what becomes of a row when changes are folded.
type fate uint8

const (
	superseded fate = iota
	removed
	updated
	// inserted is a row whose key, going by these changes, the target does not have.
	inserted
)

// folded is the fate of each row of some batches.
type folded struct {
	batches []table.Batch
	fates   [][]fate
	rows    int
}

func newFolded(batches []table.Batch) *folded {
	f := &folded{batches: batches}
	for _, b := range batches {
		f.fates, f.rows = append(f.fates, make([]fate, b.Len())), f.rows+b.Len()
	}
	return f
}

func (f *folded) of(at table.Place) *fate { return &f.fates[at.Batch][at.Row] }

// places lists the rows that have one of some fates, in order.
func (f *folded) places(wanted ...fate) (places []table.Place) {
	for i, fates := range f.fates {
		for row, fate := range fates {
			if slices.Contains(wanted, fate) {
				places = append(places, table.Place{Batch: int32(i), Row: int32(row)})
			}
		}
	}
	return places
}

func (f *folded) take(wanted ...fate) []table.Batch { return take(f.batches, f.places(wanted...)) }

// takeSorted orders the rows by an integer column, in which order an index takes them fastest.
func (f *folded) takeSorted(column int, wanted ...fate) []table.Batch {
	places, numbers := f.places(wanted...), make([]*table.Vector, len(f.batches))
	for i, b := range f.batches {
		numbers[i] = b.Vector(column)
	}
	slices.SortFunc(places, func(a, b table.Place) int {
		return cmp.Compare(numbers[a.Batch].Int(int(a.Row)), numbers[b.Batch].Int(int(b.Row)))
	})
	return take(f.batches, places)
}

// foldByKey keeps the last change of each key.
func foldByKey(batches []table.Batch, key []int) *folded {
	f := newFolded(batches)
	last := make(map[string]table.Place, f.rows)
	eachKey(batches, key, func(at table.Place, kind table.Kind, key []byte) {
		if kind == table.UpdateBefore {
			return
		}
		earlier, changed := last[string(key)]
		switch last[string(key)] = at; {
		case kind == table.Delete:
			*f.of(at) = removed
		case !changed && kind == table.Insert, changed && *f.of(earlier) == inserted:
			*f.of(at) = inserted
		default:
			*f.of(at) = updated
		}
		if changed {
			*f.of(earlier) = superseded
		}
	})
	return f
}

// foldByRow cancels the removal of a row against an earlier addition of an equal one.
func foldByRow(batches []table.Batch) *folded {
	f, t := newFolded(batches), batches[0].Table
	all := slices.DeleteFunc(t.All(), func(column int) bool { return t.Columns[column].Volatile })
	additions := map[string][]table.Place{}
	eachKey(batches, all, func(at table.Place, kind table.Kind, row []byte) {
		switch earlier := additions[string(row)]; {
		case kind == table.Insert, kind == table.UpdateAfter:
			additions[string(row)], *f.of(at) = append(earlier, at), inserted
		case len(earlier) > 0:
			additions[string(row)], *f.of(earlier[len(earlier)-1]) = earlier[:len(earlier)-1], superseded
		default:
			*f.of(at) = removed
		}
	})
	return f
}

// afterImages leaves out the first half of each update.
func afterImages(batches []table.Batch) []table.Batch {
	f := newFolded(batches)
	eachKey(batches, nil, func(at table.Place, kind table.Kind, _ []byte) {
		if kind != table.UpdateBefore {
			*f.of(at) = inserted
		}
	})
	return f.take(inserted)
}
