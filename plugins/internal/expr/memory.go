package expr

import (
	"bytes"
	"cmp"
	"context"
	bytesorder "encoding/binary"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// memory is all that an aggregation has absorbed. It implements sdk.Memory.
type memory struct {
	*groupTable
	// closed is the time up to which windows have ended, and latest the greatest time of any row.
	closed, latest atomic.Int64
	// firstEnd is at most the end of each open window.
	firstEnd int64
	// noted says that a listener has given notes since the last Advance.
	noted         atomic.Bool
	ended, warned bool
}

func (a *aggregation) newMemory() sdk.Memory {
	m := &memory{groupTable: a.newGroups(new(atomic.Int64)), firstEnd: sdk.Dusk}
	m.closed.Store(sdk.Dawn)
	m.latest.Store(sdk.Dawn)
	return m
}

func raise(n *atomic.Int64, to int64) {
	for old := n.Load(); old < to && !n.CompareAndSwap(old, to); {
		old = n.Load()
	}
}

func (m *memory) Advance(moment sdk.Moment) []byte {
	noted, reached := m.noted.Swap(false), int64(sdk.Dawn)
	switch {
	case m.ended:
		return nil
	case moment.Ended:
		return m.timeNote(sdk.Dusk)
	case m.window == nil || !m.Env.Streaming:
		return nil
	case m.window.processing && !moment.Apart:
		reached, _ = scalar.WallClock(time.Now().UnixMicro(), time.Local)
	case m.window.processing:
	default:
		if slowest := min(moment.Slowest, m.latest.Load()); slowest != sdk.Dawn {
			raise(&m.closed, slowest-m.Lateness.Microseconds())
		}
		reached = m.closed.Load()
	}
	if !noted && reached < m.firstEnd {
		return nil
	}
	return m.timeNote(reached)
}

func (m *memory) timeNote(reached int64) []byte {
	return appendInts([]byte{timeNote}, reached, m.latest.Load())
}

func (m *memory) Snapshot() [][]byte {
	// The time is that of the notes which follow it, and closes nothing yet.
	return slices.DeleteFunc([][]byte{m.note(), m.timeNote(sdk.Dawn)}, func(note []byte) bool { return note == nil })
}

func (m *memory) Absorb(ctx context.Context, notes [][]byte, emit func(table.Batch) error) error {
	out := &results{memory: m, Rows: table.NewRows(m.results), ctx: ctx, emit: emit}
	changes := &changes{results: out, places: map[int32]int32{}, before: table.NewRows(m.results)}
	reached := int64(sdk.Dawn)
	for _, note := range notes {
		if state := (&stateReader{note[1:]}); note[0] == timeNote {
			reached = state.int()
			raise(&m.latest, state.int())
		} else if err := m.merge(note, changes.touch); err != nil {
			return err
		}
	}
	if reached == sdk.Dusk && m.keys == 0 { // without GROUP BY there is a row even for no rows
		if err := changes.touch(m.number(nil)); err != nil {
			return err
		}
	}
	err := changes.finish()
	if m.window != nil && !m.window.processing && reached != sdk.Dusk {
		raise(&m.closed, reached)
	}
	if m.ended = reached == sdk.Dusk; err == nil && !m.updates && (m.ended || m.window != nil && m.firstEnd <= reached) {
		err = out.close(reached)
	}
	return errors.Join(err, out.flush(), m.account())
}

// endOf reads the end of a group's window, which its key starts with.
func (m *memory) endOf(group int32) int64 {
	return int64(bytesorder.NativeEndian.Uint64([]byte(m.names[group][1:9])))
}

// shown reports whether a group has a row in the results.
func (m *memory) shown(group int32) bool {
	if m.rows.of[group] < 0 && !m.warned {
		m.warned = true
		m.Env.Log.Warn("a group has lost more rows than it got, so it is left out; the source must start with the rows that its table already has")
	}
	return m.rows.of[group] > 0 || m.keys == 0
}

// results gathers the rows that one Absorb emits.
type results struct {
	*memory
	*table.Rows
	ctx  context.Context
	emit func(table.Batch) error
}

func (r *results) flush() error {
	if r.Len() == 0 {
		return context.Cause(r.ctx)
	}
	return r.emit(r.Batch())
}

func (r *results) flushIfFull() error {
	if r.Len() < r.Env.BatchRows && !slices.ContainsFunc(r.Columns, func(c *table.Builder) bool { return c.Size() > r.Env.BatchBytes }) {
		return nil
	}
	return r.flush()
}

// close emits and forgets the groups whose window has ended, the earliest first, or without a window all.
func (r *results) close(reached int64) error {
	var closing []int32
	r.firstEnd = sdk.Dusk
	r.each(func(group int32) {
		if r.window == nil || r.endOf(group) <= reached {
			closing = append(closing, group)
		} else {
			r.firstEnd = min(r.firstEnd, r.endOf(group))
		}
	})
	if r.window != nil {
		slices.SortStableFunc(closing, func(a, b int32) int { return cmp.Compare(r.endOf(a), r.endOf(b)) })
	}
	for _, group := range closing {
		if r.emit != nil && r.shown(group) {
			if err := cmp.Or(r.appendResult(r.Rows, group), r.flushIfFull()); err != nil {
				return err
			}
		}
		r.remove(group)
	}
	return nil
}

// changes are the groups that one Absorb touches, with the rows that they had before.
type changes struct {
	*results
	touched []int32
	// places gives each its row in before, or -1.
	places map[int32]int32
	before *table.Rows
}

func (c *changes) touch(group int32, added bool) error {
	if c.window != nil {
		c.firstEnd = min(c.firstEnd, c.endOf(group))
	}
	if !c.updates && !c.heard.Changelog {
		return nil
	}
	if _, touched := c.places[group]; touched {
		return nil
	}
	if c.touched, c.places[group] = append(c.touched, group), -1; added || !c.updates || c.emit == nil || !c.shown(group) {
		return nil
	}
	c.places[group] = int32(c.before.Len())
	return c.appendResult(c.before, group)
}

// finish emits the differences, and forgets the groups that have no rows left.
func (c *changes) finish() error {
	after := table.NewRows(c.memory.results)
	for _, group := range c.touched {
		if c.updates && c.emit != nil && c.shown(group) {
			if err := c.appendResult(after, group); err != nil {
				return err
			}
		}
	}
	before, now := table.Keys(c.before.Batch().Vectors()), table.Keys(after.Batch().Vectors())
	var was, is []byte
	next := 0
	for _, group := range c.touched {
		old, stays := int(c.places[group]), c.updates && c.emit != nil && c.shown(group)
		switch {
		case old >= 0 && stays:
			if was, is = before[c.keys:].Append(was[:0], old), now[c.keys:].Append(is[:0], next); !bytes.Equal(was, is) {
				c.copyRow(before, old, table.UpdateBefore)
				c.copyRow(now, next, table.UpdateAfter)
			}
		case old >= 0:
			c.copyRow(before, old, table.Delete)
		case stays:
			c.copyRow(now, next, table.Insert)
		}
		if next += boolInt(stays); c.rows.of[group] == 0 && c.keys > 0 {
			c.remove(group)
		}
		if err := c.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (r *results) copyRow(from table.Keys, row int, kind table.Kind) {
	for i, column := range r.Columns {
		column.Copy(&from[i], row)
	}
	r.End(kind)
}
