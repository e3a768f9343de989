package expr

import (
	"fmt"
	"sync/atomic"

	"nexus/sdk"
	"nexus/table"
)

// groupTable is a table of keys, each with a count of rows and the state of every aggregate.
type groupTable struct {
	*aggregation
	numbers map[string]int32
	// names are the keys by their number, as table.Keys spells them. free are the numbers that no key has.
	names        []string
	free         []int32
	rows         counter
	accumulators []accumulator
	keyBytes     int
	// counted is its part in held, which all the tables of one memory share.
	counted int
	held    *atomic.Int64
}

func (a *aggregation) newGroups(held *atomic.Int64) *groupTable {
	g := &groupTable{aggregation: a, numbers: map[string]int32{}, held: held}
	for _, maker := range a.makers {
		g.accumulators = append(g.accumulators, maker())
	}
	return g
}

// number finds a key, or adds it.
func (g *groupTable) number(key []byte) (group int32, added bool) {
	if group, known := g.numbers[string(key)]; known {
		return group, false
	}
	if last := len(g.free) - 1; last >= 0 {
		group, g.free = g.free[last], g.free[:last]
	} else {
		group, g.names = int32(len(g.names)), append(g.names, "")
		g.empty(group)
	}
	g.names[group], g.keyBytes = string(key), g.keyBytes+len(key)
	g.numbers[g.names[group]] = group
	return group, true
}

func (g *groupTable) empty(group int32) {
	g.rows.reset(group)
	for _, a := range g.accumulators {
		a.reset(group)
	}
}

func (g *groupTable) remove(group int32) {
	delete(g.numbers, g.names[group])
	g.keyBytes -= len(g.names[group])
	g.names[group], g.free = "", append(g.free, group)
	g.empty(group)
}

// each visits the groups in the order of their numbers. The visitor may remove its group.
func (g *groupTable) each(visit func(group int32)) {
	for group, name := range g.names {
		if name != "" || g.keys == 0 && len(g.numbers) > 0 {
			visit(int32(group))
		}
	}
}

// account fails if the memory as a whole has grown past its limit.
func (g *groupTable) account() error {
	const bytesPerGroup = 72
	size := g.keyBytes + bytesPerGroup*len(g.names)
	for _, a := range g.accumulators {
		size += a.bytes()
	}
	total := g.held.Add(int64(size - g.counted))
	if g.counted = size; total > int64(g.LimitMB)<<20 {
		return sdk.Permanent(fmt.Errorf("the groups take more than %d MB; raise state_limit_mb, group by fewer values, or use a window or APPROX_COUNT_DISTINCT", g.LimitMB))
	}
	return nil
}

// A note starts with its kind. One of groups then has each key with its state, and one of time a moment.
const groupsNote, timeNote = 'g', 't'

// note returns nil if there is no group.
func (g *groupTable) note() (note []byte) {
	if len(g.numbers) > 0 {
		note = append(make([]byte, 0, g.keyBytes+8*len(g.numbers)*(1+len(g.accumulators))), groupsNote)
	}
	g.each(func(group int32) {
		note = g.rows.appendState(appendBytes(note, g.names[group]), group)
		for _, a := range g.accumulators {
			note = a.appendState(note, group)
		}
	})
	return note
}

// merge adds a note of groups. It calls before, if that is set, ahead of changing each.
func (g *groupTable) merge(note []byte, before func(group int32, added bool) error) error {
	for state := (&stateReader{note[1:]}); len(state.rest) > 0; {
		group, added := g.number(state.bytes())
		if before != nil {
			if err := before(group, added); err != nil {
				return err
			}
		}
		g.rows.merge(group, state)
		for _, a := range g.accumulators {
			a.merge(group, state)
		}
	}
	return g.account()
}

// appendResult adds a group's row of the results.
func (g *groupTable) appendResult(to *table.Rows, group int32) error {
	key := []byte(g.names[group])
	for _, column := range to.Columns[:g.keys] {
		key = column.AppendFromKey(key)
	}
	for i, a := range g.accumulators {
		if err := a.result(to.Columns[g.keys+i], group); err != nil {
			return sdk.Permanent(fmt.Errorf("%s: %w; CAST its argument to a wider decimal", aggregateName(i), err))
		}
	}
	to.End(table.Insert)
	return nil
}
