package verify

import (
	"context"
	"encoding/binary"
	"slices"

	"nexus/table"
)

// state is the rows that one side had for a key at one look.
type state struct {
	rows int64
	// columns are the sums of their hashes.
	columns []uint64
}

func (s *state) reset(columns int) {
	s.rows, s.columns = 0, resized(s.columns, columns)
	clear(s.columns)
}

func (s *state) equal(other *state) bool {
	return s.rows == other.rows && slices.Equal(s.columns, other.columns)
}

// history is what the looks saw of one key.
type history struct {
	target *Target
	key    uint64
	label  []byte
	// looks has both sides of each.
	looks [][2]state
}

// eachHistory visits the keys that any look has recorded.
func (c *comparison) eachHistory(ctx context.Context, visit func(*history) error) error {
	h := &history{looks: make([][2]state, c.looks)}
	err := c.sorter.each(func(record []byte) error {
		t, key := c.targets[binary.BigEndian.Uint32(record[targetAt:])], binary.BigEndian.Uint64(record[keyAt:])
		if t != h.target || key != h.key {
			if h.target != nil {
				if err := visit(h); err != nil {
					return err
				}
			}
			h.begin(t, key, record)
		}
		h.add(record)
		return ctx.Err()
	})
	if err != nil || h.target == nil {
		return err
	}
	return visit(h)
}

func (h *history) begin(t *Target, key uint64, record []byte) {
	h.target, h.key, h.label = t, key, append(h.label[:0], record[columnsAt+8*len(t.columns):]...)
	for i := range h.looks {
		h.looks[i][sourceSide].reset(len(t.columns))
		h.looks[i][targetSide].reset(len(t.columns))
	}
}

func (h *history) add(record []byte) {
	from := side(record[sideAt])
	s, sign := &h.looks[record[lookAt]][from], int64(1)
	replaces := h.target.replaces && from == sourceSide
	if replaces {
		s.reset(len(s.columns))
	}
	if retracts(table.Kind(record[kindAt])) {
		if sign = -1; replaces {
			return
		}
	}
	s.rows += sign
	for i := range s.columns {
		s.columns[i] += uint64(sign) * binary.BigEndian.Uint64(record[columnsAt+8*i:])
	}
}

// agreed reports whether, in the first looks, the target had what the source had then or one look before.
func (h *history) agreed(looks int) bool {
	for i := range looks {
		target := &h.looks[i][targetSide]
		if target.equal(&h.looks[i][sourceSide]) || i > 0 && target.equal(&h.looks[i-1][sourceSide]) {
			return true
		}
	}
	return false
}

// moved reports whether either side changed between the last two looks.
func (h *history) moved() bool {
	n := len(h.looks) - 1
	return n > 0 && (!h.looks[n][sourceSide].equal(&h.looks[n-1][sourceSide]) || !h.looks[n][targetSide].equal(&h.looks[n-1][targetSide]))
}

// stands reports whether some part of a row differs for good: the row is at rest, or else the target
// kept one value for that part through all looks, and the source never had it.
func (h *history) stands(part func(*state) uint64) bool {
	last := &h.looks[len(h.looks)-1]
	kept := part(&last[targetSide])
	if !h.moved() {
		return part(&last[sourceSide]) != kept
	}
	for i := range h.looks {
		if part(&h.looks[i][targetSide]) != kept || part(&h.looks[i][sourceSide]) == kept {
			return false
		}
	}
	return true
}

// verdict is for a key on which the sides never agreed.
func (h *history) verdict() Difference {
	d := Difference{Target: h.target.Name, Kind: Changing, Key: string(h.label), Rows: 1}
	last := &h.looks[len(h.looks)-1]
	if surplus := last[targetSide].rows - last[sourceSide].rows; surplus != 0 {
		switch {
		case !h.stands(func(s *state) uint64 { return uint64(s.rows) }):
		case surplus > 0:
			d.Kind, d.Rows = Extra, surplus
		default:
			d.Kind, d.Rows = Missing, -surplus
		}
		return d
	}
	for i, name := range h.target.columns {
		if h.stands(func(s *state) uint64 { return s.columns[i] }) {
			d.Kind, d.Columns = Differs, append(d.Columns, name)
		}
	}
	return d
}
