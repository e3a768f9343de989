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
	// Its names are the keys as table.Keys spells them.
	keyIndex
	rows         counter
	accumulators []accumulator
	// counted is its part in held, which all the tables of one memory share.
	counted int
	held    *atomic.Int64
}

func (a *aggregation) newGroups(held *atomic.Int64) *groupTable {
	g := &groupTable{aggregation: a, held: held}
	for _, maker := range a.makers {
		g.accumulators = append(g.accumulators, maker())
	}
	return g
}

// number finds a key, or adds it.
func (g *groupTable) number(key []byte) (group int32, added bool) {
	if group, added = g.find(printOf(key), key); int(group) == len(g.rows.of) {
		g.empty(group)
	}
	return group, added
}

func (g *groupTable) empty(group int32) {
	g.rows.reset(group)
	for _, a := range g.accumulators {
		a.reset(group)
	}
}

func (g *groupTable) remove(group int32) {
	g.forget(group)
	g.empty(group)
}

// account fails if the memory as a whole has grown past its limit.
func (g *groupTable) account() error {
	const bytesPerGroup = 64
	size := g.bytes + bytesPerGroup*len(g.names)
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
	if g.count() > 0 {
		note = append(make([]byte, 0, g.bytes+8*g.count()*(1+len(g.accumulators))), groupsNote)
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
