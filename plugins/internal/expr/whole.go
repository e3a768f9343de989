package expr

import (
	bytesorder "encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"nexus/table"
)

// This file has the commonest kernels as plain loops, without a call for each row.

var spareInts = sync.Pool{New: func() any { return new([]int64) }}

// withInts lends a copy of an argument's integers, one for each row.
func withInts(a *arg, rows int, use func([]int64)) {
	spare := spareInts.Get().(*[]int64)
	defer spareInts.Put(spare)
	*spare = slices.Grow((*spare)[:0], rows)[:rows]
	if a.Constant {
		for i, n := 0, a.Int(0); i < rows; i++ {
			(*spare)[i] = n
		}
	} else if values := a.Ints(*spare); rows > 0 && &values[0] != &(*spare)[0] {
		copy(*spare, values)
	}
	use(*spare)
}

// fitsInt reports whether Int reads all of any value of the type.
func fitsInt(t table.Type) bool {
	return t.Integer() || t.ID == table.Decimal && t.Precision < len(powers)
}

// compareToConstant takes the result for less, equal and greater.
func compareToConstant(holds [3]bool) wholeStep {
	results := [4]byte{byte(boolInt(holds[0])), byte(boolInt(holds[1])), byte(boolInt(holds[2]))}
	return func(out *table.Builder, a []*arg, rows int) {
		column, limit := a[0], a[1]
		compareInts := func(n int64) {
			withInts(column, rows, func(values []int64) { compareEach(out.Extend(rows), values, n, results) })
		}
		switch x, y := column.Type, limit.Type; {
		case column.Constant || !limit.Constant:
		case x.Integer() && y.Integer(), x.ID == y.ID && isTime(x):
			compareInts(limit.Int(0))
		case x.ID == table.Decimal && fitsInt(x) && isExact(y) && y.Scale <= x.Scale:
			if n := limit.dec(0).widen(x.Scale); n.large == nil {
				compareInts(n.small)
			}
		case x.ID == table.Double && y.ID == table.Double && !math.IsNaN(limit.Float(0)):
			compareEach(out.Extend(rows), column.doubles(), limit.Float(0), results)
		case x.ID == table.String && holds[0] == holds[2]:
			flags := out.Extend(rows)
			clear(flags)
			markEqual(flags, column, string(limit.Bytes(0)))
			for row, equal := range flags {
				flags[row] = results[equal&1]
			}
		}
	}
}

// The loops are functions of their own because Go does not inline calls within a closure that it has inlined.

// compareEach puts NaN above every number.
func compareEach[T int64 | float64](flags []byte, values []T, limit T, results [4]byte) {
	for row, value := range values[:len(flags)] {
		flags[row] = results[(2-boolInt(value <= limit)-boolInt(value < limit))&3]
	}
}

func markEqual(flags []byte, column *arg, sought string) {
	data, offsets := column.Strings()
	for row := range flags {
		flags[row] |= byte(boolInt(string(data[offsets[row]:offsets[row+1]]) == sought))
	}
}

func appendChosen(data []byte, ends []int32, columns []stringsOf, chosen []int32) []byte {
	for row, choice := range chosen[:len(ends)] {
		data = table.AppendValue(data, columns[choice].at(row))
		ends[row] = int32(len(data))
	}
	return data
}

// mapInts is for a function of one argument whose results all fit.
func mapInts(i int, f func(int64) int64) wholeStep {
	return func(out *table.Builder, a []*arg, rows int) {
		withInts(a[i], rows, func(values []int64) {
			for row, n := range values {
				values[row] = f(n)
			}
			out.Ints(values)
		})
	}
}

func changeASCIICase(first byte) wholeStep {
	return func(out *table.Builder, a []*arg, _ int) {
		if !a[0].Constant && isASCII(a[0].Run()) {
			flipCase(out.CopyStrings(&a[0].Vector), first)
		}
	}
}

// flipCase changes the 26 letters from first on, in ASCII.
func flipCase(s []byte, first byte) {
	const ones = 0x0101010101010101
	for from, past := ones*uint64(0x80-first), ones*uint64(0x80-first-26); len(s) >= 8; s = s[8:] {
		word := bytesorder.LittleEndian.Uint64(s)
		bytesorder.LittleEndian.PutUint64(s, word^((word+from)&^(word+past)&(0x80*ones))>>2)
	}
	for i, c := range s {
		s[i] = c ^ byte(boolInt(c-first < 26)<<5)
	}
}

// cutASCII is SUBSTRING with constant places that count from the start, where a byte is a character.
func cutASCII(out *table.Builder, a []*arg, rows int) {
	const longest = 1 << 30
	if a[0].Constant || !a[1].Constant || !a[len(a)-1].Constant || a[1].int(0) < 0 || !isASCII(a[0].Run()) {
		return
	}
	start, length := int(min(max(a[1].int(0)-1, 0), longest)), longest
	if len(a) > 2 {
		length = int(min(max(a[2].int(0), 0), longest))
	}
	from, offsets := a[0].Strings()
	out.FillStrings(rows, func(data []byte, ends []int32) []byte {
		for row := range ends {
			end := int(offsets[row+1])
			first := min(int(offsets[row])+start, end)
			data = table.AppendValue(data, from[first:min(first+length, end)])
			ends[row] = int32(len(data))
		}
		return data
	})
}

// stringsOf reads a constant as it does a column: value i is at offsets[i&mask].
type stringsOf struct {
	data    []byte
	offsets []int32
	mask    int
}

func (s *stringsOf) at(row int) []byte {
	return s.data[s.offsets[row&s.mask]:s.offsets[row&s.mask+1]]
}

func allStrings(a []*arg) []stringsOf {
	columns := make([]stringsOf, len(a))
	for i, value := range a {
		c := &columns[i]
		if value.Type.ID != table.String {
			return nil
		}
		if c.data, c.offsets = value.Strings(); value.Constant {
			c.data = slices.Grow(slices.Clip(c.data), table.ShortValue)
		} else {
			c.mask = -1
		}
	}
	return columns
}

func joinStrings(out *table.Builder, a []*arg, rows int) {
	if columns := allStrings(a); columns != nil {
		out.FillStrings(rows, func(data []byte, ends []int32) []byte {
			for row := range ends {
				for i := range columns {
					data = table.AppendValue(data, columns[i].at(row))
				}
				ends[row] = int32(len(data))
			}
			return data
		})
	}
}

// gatherAll takes each row's value from the chosen argument.
func gatherAll(chosen []int32) wholeStep {
	return func(out *table.Builder, a []*arg, rows int) {
		if slices.ContainsFunc(a, func(value *arg) bool { return value.Type.ID != out.Type.ID }) || out.Type.Nested() || out.Type.ID <= table.Boolean {
			return
		}
		switch _, width := a[0].Fixed(); {
		case out.Type.ID == table.String:
			out.FillStrings(rows, func(data []byte, ends []int32) []byte { return appendChosen(data, ends, allStrings(a), chosen) })
		case width == 4:
			gatherFixed[int32](out.Extend(rows), a, chosen)
		case width == 8:
			gatherFixed[int64](out.Extend(rows), a, chosen)
		case width == 16:
			gatherFixed[decimal128.Num](out.Extend(rows), a, chosen)
		}
		if out.Len() == 0 || !slices.ContainsFunc(a, (*arg).HasNulls) {
			return
		}
		nulls := make([]int32, 0, rows)
		for row, choice := range chosen[:rows] {
			nulls = append(nulls, int32(row))[:len(nulls)+boolInt(a[choice].null(row))]
		}
		if !out.Blank(nulls) {
			out.Truncate(0)
		}
	}
}

func gatherFixed[T int32 | int64 | decimal128.Num](memory []byte, a []*arg, chosen []int32) {
	columns, masks, out := make([][]T, len(a)), make([]int, len(a)), arrow.GetData[T](memory)
	for i, value := range a {
		data, _ := value.Fixed()
		columns[i], masks[i] = arrow.GetData[T](data), value.At(-1)
	}
	for row := range out {
		out[row] = columns[chosen[row]][row&masks[chosen[row]]]
	}
}

// amongFew is IN for a short list of constants, all strings or all whole numbers.
func amongFew(items []*node) wholeStep {
	const few = 8
	if len(items) > few {
		return nil
	}
	return func(out *table.Builder, a []*arg, rows int) {
		if a[0].Constant {
			return
		}
		flags := out.Extend(rows)
		clear(flags)
		for _, item := range items {
			if item.ID == table.String {
				markEqual(flags, a[0], string(item.value.Bytes(0)))
				continue
			}
			withInts(a[0], rows, func(values []int64) {
				for row, sought := 0, item.value.Int(0); row < rows; row++ {
					flags[row] |= byte(boolInt(values[row] == sought))
				}
			})
		}
	}
}

// arrayOfFixed is ARRAY for numbers and times.
func arrayOfFixed(out *table.Builder, a []*arg, rows int) {
	elements := out.Children[0]
	if len(a) == 0 || rows == 0 || !elements.Type.Numeric() && !isTime(elements.Type) {
		return
	}
	_, width := a[0].Fixed()
	if width != 4 && width != 8 {
		return
	}
	memory := elements.Extend(rows * len(a))
	for i, value := range a {
		if data, _ := value.Fixed(); width == 4 {
			interleave(arrow.GetData[int32](memory)[i:], arrow.GetData[int32](data), rows, len(a), value.At(-1))
		} else {
			interleave(arrow.GetData[int64](memory)[i:], arrow.GetData[int64](data), rows, len(a), value.At(-1))
		}
	}
	out.CloseEvery(rows, len(a))
}

func interleave[T int32 | int64](out, values []T, rows, step, mask int) {
	for row := range rows {
		out[row*step] = values[row&mask]
	}
}

// truths sets, for each row, whether a boolean argument has a value. NULL has neither.
func (a *arg) truths(out []bool, value bool) {
	if a.Constant || a.HasNulls() {
		for row := range out {
			out[row] = !a.null(row) && a.bool(row) == value
		}
		return
	}
	bits, first := a.Bits()
	wanted := byte(boolInt(value))
	for row := range out {
		out[row] = bits[uint(first+row)/8]>>(uint(first+row)%8)&1 == wanted
	}
}

func isASCII(s []byte) bool {
	var seen uint64
	for ; len(s) >= 8; s = s[8:] {
		seen |= bytesorder.LittleEndian.Uint64(s)
	}
	for _, c := range s {
		seen |= uint64(c)
	}
	return seen&0x8080808080808080 == 0
}
