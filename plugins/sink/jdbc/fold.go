package jdbc

import (
	"nexus/table"
)

// pick returns the chosen rows of some batches, as one batch or none.
func pick(batches []table.Batch, choose func(table.Place) bool) []table.Batch {
	var places []table.Place
	rows := 0
	for i, b := range batches {
		for row := range b.Len() {
			if at := (table.Place{Batch: int32(i), Row: int32(row)}); choose(at) {
				places = append(places, at)
			}
		}
		rows += b.Len()
	}
	switch len(places) {
	case 0:
		return nil
	case rows:
		if len(batches) == 1 {
			return batches
		}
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

// marks is a flag for each row of some batches.
type marks [][]bool

func newMarks(batches []table.Batch) (m marks, rows int) {
	for _, b := range batches {
		m, rows = append(m, make([]bool, b.Len())), rows+b.Len()
	}
	return m, rows
}

func (m marks) set(at table.Place, value bool) { m[at.Batch][at.Row] = value }

// split returns the marked rows that take away, and those that add.
func (m marks) split(batches []table.Batch) (removed, added []table.Batch) {
	of := func(adds bool) []table.Batch {
		return pick(batches, func(at table.Place) bool {
			return m[at.Batch][at.Row] && adding(batches[at.Batch].Kind(int(at.Row))) == adds
		})
	}
	return of(false), of(true)
}

func adding(kind table.Kind) bool { return kind == table.Insert || kind == table.UpdateAfter }

// foldByKey keeps the last change of each key.
func foldByKey(batches []table.Batch, key []int) (removed, added []table.Batch) {
	kept, rows := newMarks(batches)
	last := make(map[string]table.Place, rows)
	eachKey(batches, key, func(at table.Place, kind table.Kind, key []byte) {
		if kind == table.UpdateBefore {
			return
		}
		if earlier, ok := last[string(key)]; ok {
			kept.set(earlier, false)
		}
		last[string(key)] = at
		kept.set(at, true)
	})
	return kept.split(batches)
}

// foldByRow cancels the removal of a row against an earlier addition of an equal one.
func foldByRow(batches []table.Batch) (removed, added []table.Batch) {
	kept, _ := newMarks(batches)
	all := make([]int, len(batches[0].Table.Columns))
	for i := range all {
		all[i] = i
	}
	additions := map[string][]table.Place{}
	eachKey(batches, all, func(at table.Place, kind table.Kind, row []byte) {
		switch earlier := additions[string(row)]; {
		case adding(kind):
			additions[string(row)] = append(earlier, at)
		case len(earlier) > 0:
			kept.set(earlier[len(earlier)-1], false)
			additions[string(row)] = earlier[:len(earlier)-1]
			return
		}
		kept.set(at, true)
	})
	return kept.split(batches)
}
