package expr

import (
	bytesorder "encoding/binary"
	"math"
	"slices"

	"github.com/axiomhq/hyperloglog"
	"github.com/zeebo/xxh3"

	"nexus/table"
)

// This file has the aggregates that keep values: MIN, MAX and the counts of distinct ones.

// appendSortable appends bytes that sort as the values do. NaN comes last.
func appendSortable(dst []byte, v *table.Vector, row int) []byte {
	const sign = 1 << 63
	switch t := v.Type; {
	case t.ID == table.String || t.ID == table.Bytes:
		return append(dst, v.Bytes(row)...)
	case t.ID == table.Boolean:
		return append(dst, byte(boolInt(v.Bool(row))))
	case isFloat(t):
		bits := math.Float64bits(v.Float(row))
		if math.IsNaN(v.Float(row)) {
			bits &^= sign
		}
		return bytesorder.BigEndian.AppendUint64(dst, bits^(sign|uint64(int64(bits)>>63)))
	case t.ID == table.Decimal && !fitsInt(t):
		start := len(dst)
		dst = append(dst, v.Bytes(row)...)
		slices.Reverse(dst[start:])
		dst[start] ^= 0x80
		return dst
	}
	return bytesorder.BigEndian.AppendUint64(dst, uint64(v.Int(row))^sign)
}

func storeSortable(out *table.Builder, value string) {
	const sign = 1 << 63
	switch t := out.Type; {
	case t.ID == table.String || t.ID == table.Bytes:
		out.String(value)
	case t.ID == table.Boolean:
		out.Bool(value[0] == 1)
	case isFloat(t):
		bits := bytesorder.BigEndian.Uint64([]byte(value))
		out.Float(math.Float64frombits(bits ^ (sign | uint64(int64(^bits)>>63))))
	case t.ID == table.Decimal && !fitsInt(t):
		memory := out.Extend(1)
		copy(memory, value)
		memory[0] ^= 0x80
		slices.Reverse(memory)
	default:
		out.Int(int64(bytesorder.BigEndian.Uint64([]byte(value)) ^ sign))
	}
}

// best is the least or the greatest of some sortable values.
type best struct {
	value string
	// start is its first eight bytes, which decide most comparisons without a look at the value.
	start uint64
	some  bool
}

func startOf(value []byte) uint64 {
	if len(value) >= 8 {
		return bytesorder.BigEndian.Uint64(value)
	}
	var padded [8]byte
	copy(padded[:], value)
	return bytesorder.BigEndian.Uint64(padded[:])
}

func bestOf(value []byte) best { return best{string(value), startOf(value), true} }

func (b *best) beatenBy(value []byte, greatest bool) bool {
	if start := startOf(value); !b.some || start != b.start || len(value) == len(b.value) && len(value) <= 8 {
		return !b.some || start != b.start && start > b.start == greatest
	}
	return greatest && string(value) > b.value || !greatest && string(value) < b.value
}

func (b *best) store(out *table.Builder) {
	if b.some {
		storeSortable(out, b.value)
	} else {
		out.Null()
	}
}

// extremum is MIN or MAX of rows that are never taken back.
type extremum struct {
	cells[best]
	greatest bool
	held     int
	// These are memory for add.
	starts []int64
	rows   []int32
}

func (e *extremum) reset(group int32) {
	if int(group) < len(e.of) {
		e.held -= len(e.of[group].value)
	}
	e.cells.reset(group)
}

func (e *extremum) offer(group int32, value []byte) {
	if b := &e.of[group]; b.beatenBy(value, e.greatest) {
		e.held += len(value) - len(b.value)
		*b = bestOf(value)
	}
}

// add first lists the rows that the start of a group's best does not rule out, which are few.
func (e *extremum) add(groups []int32, _ []int64, values *arg) {
	e.starts, e.rows = resized(e.starts, len(groups)), resized(e.rows, len(groups))
	exact := fitsInt(values.Type) || isTime(values.Type)
	var value []byte
	if exact {
		for row, n := range values.Ints(e.starts) {
			e.starts[row] = n ^ math.MinInt64
		}
	}
	for row := 0; !exact && row < len(groups); row++ {
		if values.Type.ID == table.String {
			e.starts[row] = int64(startOf(values.Bytes(row)))
		} else if !values.IsNull(row) {
			value = appendSortable(value[:0], &values.Vector, row)
			e.starts[row] = int64(startOf(value))
		}
	}
	bests, rows, flip, ties, count := e.of, e.rows, uint64(boolInt(e.greatest)-1), boolInt(!exact), 0
	for row, group := range groups {
		if group >= 0 {
			b, start := &bests[group], uint64(e.starts[row])
			rows[count] = int32(row)
			count += boolInt(start^flip > b.start^flip) | boolInt(start == b.start)&ties | boolInt(!b.some)
		}
	}
	for _, row := range rows[:count] {
		if !values.IsNull(int(row)) {
			value = appendSortable(value[:0], &values.Vector, int(row))
			e.offer(groups[row], value)
		}
	}
}

func (e *extremum) appendState(dst []byte, group int32) []byte {
	return appendBytes(appendInts(dst, int64(boolInt(e.of[group].some))), e.of[group].value)
}

func (e *extremum) merge(group int32, state *stateReader) {
	if some, value := state.int(), state.bytes(); some == 1 {
		e.offer(group, value)
	}
}

func (e *extremum) result(out *table.Builder, group int32) error {
	e.of[group].store(out)
	return nil
}

func (e *extremum) bytes() int { return 32*cap(e.of) + e.held }

// bag counts how often a group has each value.
type bag struct {
	counts map[string]int64
	// present counts the values that it has at least once.
	present int64
	best
	// stale says that the best has been taken back.
	stale bool
}

// tally is COUNT(DISTINCT), or if it is ordered, MIN or MAX of rows that may be taken back.
type tally struct {
	cells[bag]
	ordered, greatest bool
	held              int
	// grows says that no row is taken back, so that a value counts only once. seen then has some pairs of a group and a value.
	grows bool
	seen  []keyPrint
}

// These are about what a map takes, and each of its entries.
const bagBytes, entryBytes = 240, 48

func (t *tally) reset(group int32) {
	if int(group) < len(t.of) && t.of[group].counts != nil {
		t.held, t.seen = t.held-bagBytes, nil
		for value := range t.of[group].counts {
			t.held -= entryBytes + len(value)
		}
	}
	t.cells.reset(group)
}

func (t *tally) count(group int32, value []byte, times int64) {
	b := &t.of[group]
	if b.counts == nil {
		b.counts, t.held = map[string]int64{}, t.held+bagBytes
	}
	before := b.counts[string(value)]
	after := before + times
	if after == 0 {
		delete(b.counts, string(value))
	} else {
		b.counts[string(value)] = after
	}
	t.held += (boolInt(after != 0) - boolInt(before != 0)) * (entryBytes + len(value))
	switch b.present += int64(boolInt(after > 0) - boolInt(before > 0)); {
	case !t.ordered:
	case after > 0 && b.beatenBy(value, t.greatest):
		b.best = bestOf(value)
	case after <= 0 && b.value == string(value):
		b.stale = true
	}
}

func (t *tally) add(groups []int32, signs []int64, values *arg) {
	const seenBits, leastRows = 17, 1024
	if t.grows && t.seen == nil && len(groups) >= leastRows {
		t.seen = make([]keyPrint, 1<<seenBits)
	}
	value := make([]byte, 0, 2*shortKey)
	for row, group := range groups {
		if group < 0 || values.IsNull(row) {
			continue
		}
		if t.seen != nil {
			if p, short := pairPrint(group, &values.Vector, row); short {
				seen := &t.seen[p.hash()>>(32-seenBits)]
				if *seen == p {
					continue
				}
				*seen = p
			}
		}
		if t.ordered {
			value = appendSortable(value[:0], &values.Vector, row)
		} else {
			value = values.AppendKey(value[:0], row)
		}
		t.count(group, value, signs[row])
	}
}

// pairPrint tells pairs apart whose value has up to 11 bytes.
func pairPrint(group int32, v *table.Vector, row int) (p keyPrint, short bool) {
	if v.Type.Nested() || v.Type.ID == table.Boolean || len(v.Bytes(row)) > 11 {
		return p, false
	}
	p = printOf(v.Bytes(row))
	p[1] |= uint64(group) << 24
	return p, true
}

func (t *tally) appendState(dst []byte, group int32) []byte {
	dst = appendInts(dst, int64(len(t.of[group].counts)))
	for value, times := range t.of[group].counts {
		dst = appendInts(appendBytes(dst, value), times)
	}
	return dst
}

func (t *tally) merge(group int32, state *stateReader) {
	for range state.int() {
		t.count(group, state.bytes(), state.int())
	}
}

func (t *tally) result(out *table.Builder, group int32) error {
	b := &t.of[group]
	if !t.ordered {
		out.Int(b.present)
		return nil
	}
	if b.stale {
		b.best, b.stale = best{}, false
		for value, times := range b.counts {
			if times > 0 && b.beatenBy([]byte(value), t.greatest) {
				b.best = bestOf([]byte(value))
			}
		}
	}
	b.store(out)
	return nil
}

func (t *tally) bytes() int { return 56*cap(t.of) + t.held }

type sketch struct {
	*hyperloglog.Sketch
	size int
}

// sketches is APPROX_COUNT_DISTINCT. A group takes at most 16 KiB, and is off by about 0.8%.
type sketches struct {
	cells[sketch]
	held int
}

func (s *sketches) reset(group int32) {
	if int(group) < len(s.of) {
		s.held -= s.of[group].size
	}
	s.cells.reset(group)
}

// grow returns a group's sketch, which is about to get some bytes more.
func (s *sketches) grow(group int32, bytes int) *hyperloglog.Sketch {
	const emptyBytes, fullBytes = 200, 16 << 10
	k := &s.of[group]
	if k.Sketch == nil {
		k.Sketch, bytes = hyperloglog.New14(), bytes+emptyBytes
	}
	bytes = min(bytes, fullBytes-k.size)
	k.size, s.held = k.size+bytes, s.held+bytes
	return k.Sketch
}

func (s *sketches) add(groups []int32, _ []int64, values *arg) {
	var value []byte
	for row, group := range groups {
		if group >= 0 && !values.IsNull(row) {
			value = values.AppendKey(value[:0], row)
			s.grow(group, 4).InsertHash(xxh3.Hash(value))
		}
	}
}

func (s *sketches) appendState(dst []byte, group int32) []byte {
	var state []byte
	if k := s.of[group]; k.Sketch != nil {
		state, _ = k.MarshalBinary() // it fails for no sketch that New14 made
	}
	return appendBytes(dst, state)
}

func (s *sketches) merge(group int32, state *stateReader) {
	if data, other := state.bytes(), new(hyperloglog.Sketch); len(data) > 0 && other.UnmarshalBinary(data) == nil {
		_ = s.grow(group, len(data)).Merge(other) // it fails only for another precision
	}
}

func (s *sketches) result(out *table.Builder, group int32) error {
	out.Int(int64(s.grow(group, 0).Estimate()))
	return nil
}

func (s *sketches) bytes() int { return 16*cap(s.of) + s.held }
