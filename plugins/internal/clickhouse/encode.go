package clickhouse

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// ErrNull is a NULL for a column, or a part of one, that cannot be NULL.
var ErrNull = errors.New("cannot hold NULL")

// encoder gathers values of one type in the Native format. They come in the type's carrier.
type encoder struct {
	*Type
	// nulls has a byte for each value of a Nullable. data has the values, or where each array ends.
	nulls, data []byte
	children    []*encoder
	count       int
	// stored has the places of what has been spilled from nulls and from data, and spilled its size.
	stored  [2][]int64
	spilled int

	clock             clock
	firstDay, lastDay int64
}

func (s *Server) newEncoder(t *Type) *encoder {
	e := &encoder{Type: t, clock: clock{zone: cmp.Or(t.zone, s.Zone)}}
	e.firstDay, e.lastDay = s.calendar.days(t)
	for _, f := range t.fields {
		e.children = append(e.children, s.newEncoder(f.Type))
	}
	return e
}

// add appends values from to to. One that the type cannot hold goes to fail, and a zero takes its place.
func (e *encoder) add(v *table.Vector, from, to int, fail func(i int, cause error)) {
	if !v.HasNulls() && e.addAtOnce(v, from, to) {
		if e.count += to - from; e.Nullable {
			e.nulls = append(e.nulls, make([]byte, to-from)...)
		}
		return
	}
	for i := from; i < to; i++ {
		if v.IsNull(i) && e.Nullable && e.children == nil && e.kind != enum {
			i += e.addNulls(v, i, to) - 1
			continue
		}
		if v.IsNull(i) {
			if e.zero(); !e.Nullable {
				fail(i, ErrNull)
			}
			continue
		}
		if e.children != nil {
			e.addNested(v, i, func(_ int, cause error) { fail(i, cause) })
		} else if err := e.addScalar(v, i); err != nil {
			e.zero()
			fail(i, fmt.Errorf("cannot hold %s: %w", scalar.Quote(scalar.NewPrinter(v.Type, scalar.Style{})(nil, v, i)), err))
			continue
		}
		if e.count++; e.Nullable {
			e.nulls = append(e.nulls, 0)
		}
	}
}

// addNulls appends the run of NULLs that starts at from, and returns its length.
func (e *encoder) addNulls(v *table.Vector, from, to int) (count int) {
	nulls := e.nulls
	for ; from+count < to && v.IsNull(from+count); count++ {
		nulls = append(nulls, 1)
	}
	e.nulls, e.data, e.count = nulls, append(e.data, make([]byte, count*max(e.width, 1))...), e.count+count
	return count
}

func (e *encoder) addAtOnce(v *table.Vector, from, to int) bool {
	switch {
	case from == to:
	case e.kind == text || e.kind == other:
		values, offsets := v.Strings()
		data := slices.Grow(e.data, int(offsets[to]-offsets[from])+to-from+table.ShortValue)
		for i := from; i < to; i++ {
			value := values[offsets[i]:offsets[i+1]]
			data = table.AppendValue(binary.AppendUvarint(data, uint64(len(value))), value)
		}
		e.data = data
	case e.kind != date && e.kind != dateTime && e.asIs(v.Type):
		values, width := v.Fixed()
		e.data = append(e.data, values[from*width:to*width]...)
	case e.kind == decimal && e.width == 8:
		values, _ := v.Fixed()
		words, data := arrow.GetData[uint64](values), e.data
		for i := from; i < to; i++ {
			data = binary.LittleEndian.AppendUint64(data, words[2*i])
		}
		e.data = data
	default:
		return false
	}
	return true
}

func (e *encoder) addNested(v *table.Vector, i int, fail func(int, error)) {
	from, to := v.Range(i)
	for c, child := range e.children {
		child.add(&v.Children[c], from, to, fail)
	}
	if e.kind != tuple {
		e.data = binary.LittleEndian.AppendUint64(e.data, uint64(e.children[0].count))
	}
}

// zero appends NULL, or else the type's empty value.
func (e *encoder) zero() {
	if e.count++; e.Nullable {
		e.nulls = append(e.nulls, 1)
	}
	switch e.kind {
	case tuple:
		for _, child := range e.children {
			child.zero()
		}
	case list, mapping:
		e.data = binary.LittleEndian.AppendUint64(e.data, uint64(e.children[0].count))
	case enum:
		e.addInt(slices.Min(slices.Collect(maps.Keys(e.names))))
	default:
		e.data = append(e.data, make([]byte, max(e.width, 1))...)
	}
}

func (e *encoder) addInt(n int64) {
	e.data = binary.LittleEndian.AppendUint64(e.data, uint64(n))[:len(e.data)+e.width]
}

func (e *encoder) addScalar(v *table.Vector, i int) error {
	switch e.kind {
	case text, other:
		e.data = append(binary.AppendUvarint(e.data, uint64(len(v.Bytes(i)))), v.Bytes(i)...)
	case boolean:
		if e.data = append(e.data, 0); v.Bool(i) {
			e.data[len(e.data)-1] = 1
		}
	case integer:
		if !e.signed && slices.ContainsFunc(v.Bytes(i)[e.width:], func(high byte) bool { return high != 0 }) {
			return errRange
		}
		fallthrough
	case float, decimal:
		e.data = append(e.data, v.Bytes(i)[:e.width]...)
	case date:
		if v.Int(i) < e.firstDay || v.Int(i) > e.lastDay {
			return errRange
		}
		e.addInt(v.Int(i))
	case dateTime:
		return e.addTime(v.Int(i), v.Type.ID == table.Timestamp)
	default:
		return e.addSpelled(v.Bytes(i))
	}
	return nil
}

func (e *encoder) addTime(micros int64, wall bool) (err error) {
	if wall {
		if micros, err = e.clock.instant(micros); err != nil {
			return err
		}
	}
	ticks, err := ticksOf(micros, e.scale)
	if err != nil {
		return err
	}
	if micros < e.firstDay*scalar.MicrosPerDay || micros >= (e.lastDay+1)*scalar.MicrosPerDay || !e.signed && ticks>>32 != 0 {
		return errRange
	}
	e.addInt(ticks)
	return nil
}

func (e *encoder) addSpelled(value []byte) error {
	switch e.kind {
	case fixedText:
		if len(value) > e.width {
			return errors.New("it is too long")
		}
		e.data = append(append(e.data, value...), make([]byte, e.width-len(value))...)
	case enum:
		n, known := e.numbers[string(value)]
		if !known {
			return errors.New("it is not one of the elements")
		}
		e.addInt(n)
	case uuidKind:
		id, err := uuid.ParseBytes(value)
		if err != nil {
			return errors.New("it is not a UUID")
		}
		swapped := swapHalves(id)
		e.data = append(e.data, swapped[:]...)
	default:
		address, err := netip.ParseAddr(string(value))
		if err != nil || address.Zone() != "" || e.kind == ipv4 && !address.Is4() {
			return errors.New("it is not such an address")
		}
		if whole := address.As16(); e.kind == ipv4 {
			e.data = append(e.data, whole[15], whole[14], whole[13], whole[12])
		} else {
			e.data = append(e.data, whole[:]...)
		}
	}
	return nil
}

// each visits the encoder and those within it, in their order on the wire.
func (e *encoder) each(visit func(*encoder)) {
	visit(e)
	for _, child := range e.children {
		child.each(visit)
	}
}

// streams appends the parts of the column, in their order on the wire.
func (e *encoder) streams(parts [][]byte) [][]byte {
	e.each(func(e *encoder) { parts = append(parts, e.nulls, e.data) })
	return parts
}

// mark returns a call that takes back whatever is added from now on.
func (e *encoder) mark() func() {
	nulls, data, count := len(e.nulls), len(e.data), e.count
	marks := make([]func(), len(e.children))
	for i, child := range e.children {
		marks[i] = child.mark()
	}
	return func() {
		e.nulls, e.data, e.count = e.nulls[:nulls], e.data[:data], count
		for _, undo := range marks {
			undo()
		}
	}
}
