package expr

import (
	bytesorder "encoding/binary"
	"slices"
	"sync"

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
			withInts(column, rows, func(values []int64) {
				flags := out.Extend(rows)
				for row, value := range values {
					flags[row] = results[(boolInt(value > n)+boolInt(value >= n))&3]
				}
			})
		}
		switch x, y := column.Type, limit.Type; {
		case column.Constant || !limit.Constant:
		case x.Integer() && y.Integer(), x.ID == y.ID && isTime(x):
			compareInts(limit.Int(0))
		case x.ID == table.Decimal && fitsInt(x) && isExact(y) && y.Scale <= x.Scale:
			if n := limit.dec(0).widen(x.Scale); n.large == nil {
				compareInts(n.small)
			}
		case x.ID == table.String && holds[0] == holds[2]:
			data, offsets := column.Strings()
			sought, flags := string(limit.Bytes(0)), out.Extend(rows)
			for row := range flags {
				flags[row] = results[boolInt(string(data[offsets[row]:offsets[row+1]]) == sought)]
			}
		}
	}
}

// exactArithmetic adds, subtracts or multiplies numbers that fit an int64 and need no scaling, if no result overflows.
func exactArithmetic(operator string, x, y, result table.Type) wholeStep {
	aligned := operator == "*" || (operator == "+" || operator == "-") && x.Scale == y.Scale
	if !aligned || !fitsInt(x) || !fitsInt(y) {
		return nil
	}
	largest := int64(1<<63 - 1)
	if result.ID == table.Int {
		largest = 1<<31 - 1
	} else if result.ID == table.Decimal && fitsInt(result) {
		largest = powers[result.Precision] - 1
	}
	multiplies, sign := operator == "*", int64(1-2*boolInt(operator == "-"))
	return func(out *table.Builder, a []*arg, rows int) {
		withInts(a[0], rows, func(results []int64) {
			withInts(a[1], rows, func(others []int64) {
				for row, other := range others {
					n, ok := multiply(results[row], other)
					if !multiplies {
						n, ok = add(results[row], sign*other)
					}
					if !ok || n > largest || n < -largest || other == -1<<63 {
						return
					}
					results[row] = n
				}
				out.Ints(results)
			})
		})
	}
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
		if !a[0].Constant && !flipCase(out.CopyStrings(&a[0].Vector), first) {
			out.Truncate(0)
		}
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

func gatherStrings(chosen []int32) wholeStep {
	return func(out *table.Builder, a []*arg, rows int) {
		if columns := allStrings(a); columns != nil {
			out.FillStrings(rows, func(data []byte, ends []int32) []byte {
				for row, choice := range chosen[:rows] {
					data = table.AppendValue(data, columns[choice].at(row))
					ends[row] = int32(len(data))
				}
				return data
			})
		}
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
