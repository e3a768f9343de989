package table

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// ShortValue is the spare capacity that AppendValue needs to be fast.
const ShortValue = 32

// AppendValue is append for a value of a column. A short one is copied in one fixed-size move, so it
// reads into the spare capacity of value, and writes into that of dst.
func AppendValue(dst, value []byte) []byte {
	if n := len(dst); len(value) <= ShortValue && cap(value) >= ShortValue && cap(dst)-n >= ShortValue {
		whole := [ShortValue]byte(value[:ShortValue])
		*(*[ShortValue]byte)(dst[n : n+ShortValue]) = whole
		return dst[:n+len(value)]
	}
	return append(dst, value...)
}

// Strings returns the memory of a string or bytes column: value i is data[offsets[i]:offsets[i+1]].
func (v *Vector) Strings() (data []byte, offsets []int32) {
	if v.length == 0 {
		return nil, nil
	}
	return v.data, v.offsets[:v.length+1]
}

// Fixed returns the memory of a column of numbers or times, and the width of a value.
func (v *Vector) Fixed() (data []byte, width int) { return v.data[:v.length*v.width], v.width }

// Ints returns what Int gives for each row: the vector's own memory if it can, and else spare, grown to fit.
func (v *Vector) Ints(spare []int64) []int64 {
	data, width := v.Fixed()
	if width == 8 {
		return arrow.GetData[int64](data)
	}
	out := slices.Grow(spare[:0], v.length)[:v.length]
	switch {
	case width == 4:
		for i, n := range arrow.GetData[int32](data) {
			out[i] = int64(n)
		}
	case width > 8:
		for i := range out {
			out[i] = int64(binary.NativeEndian.Uint64(data[i*width:]))
		}
	default:
		for i := range out {
			out[i] = v.Int(i)
		}
	}
	return out
}

// Bits returns the values of a boolean column: value i is bit first+i.
func (v *Vector) Bits() (bits []byte, first int) { return v.data, v.firstBit }

// Extend appends n values of a fixed width, and returns their memory to be filled. A boolean is a byte.
func (b *Builder) Extend(n int) []byte {
	start := len(b.data)
	b.data = slices.Grow(b.data, n*b.width)[:start+n*b.width]
	return b.data[start:]
}

// MarkNull makes a value NULL that is appended as zero or as empty. Rows are marked in their order.
func (b *Builder) MarkNull(row int) { b.nulls = append(b.nulls, int32(row)) }

// Ints is Int for many values. A double takes its bits, and a boolean 0 or 1.
func (b *Builder) Ints(values []int64) {
	switch b.width {
	case 4:
		out := arrow.GetData[int32](b.Extend(len(values)))
		for i, n := range values {
			out[i] = int32(n)
		}
	case 8:
		b.data = append(b.data, arrow.GetBytes(values)...)
	case decimal128Bytes:
		out := arrow.GetData[int64](b.Extend(len(values)))
		for i, n := range values {
			out[2*i], out[2*i+1] = n, n>>63
		}
	default:
		for _, n := range values {
			b.Int(n)
		}
	}
}

// FillStrings appends n strings or bytes values. fill appends them to data, and sets where each ends.
func (b *Builder) FillStrings(n int, fill func(data []byte, ends []int32) []byte) {
	start := len(b.offsets)
	b.offsets = slices.Grow(b.offsets, n)[:start+n]
	b.data = fill(b.data, b.offsets[start:])
}

// AppendPresent appends the rows that are not NULL.
func (v *Vector) AppendPresent(rows []int32) []int32 { return v.appendRows(rows, 0) }

// AppendNulls appends the rows that are NULL.
func (v *Vector) AppendNulls(rows []int32) []int32 { return v.appendRows(rows, ^uint64(0)) }

func (v *Vector) appendRows(rows []int32, flip uint64) []int32 {
	const step = 56 // the bits that one load gives, wherever they start
	for first := 0; first < v.length; first += step {
		var word uint64
		if at := v.firstBit + first; v.valid != nil {
			var eight [8]byte
			copy(eight[:], v.valid[at/8:])
			word = binary.LittleEndian.Uint64(eight[:]) >> (at % 8)
		} else if !v.allNull {
			word = ^word
		}
		for word = (word ^ flip) & (1<<min(step, v.length-first) - 1); word != 0; word &= word - 1 {
			rows = append(rows, int32(first+bits.TrailingZeros64(word)))
		}
	}
	return rows
}

// Blank makes some rows NULL, in their order, of a column that is not nested and has no NULL yet. It
// changes nothing, and reports false, if one of them is a string that is not empty.
func (b *Builder) Blank(rows []int32) bool {
	switch b.width {
	case 0:
		if slices.ContainsFunc(rows, func(row int32) bool { return b.offsets[row] != b.offsets[row+1] }) {
			return false
		}
	case 8:
		values := arrow.GetData[int64](b.data)
		for _, row := range rows {
			values[row] = 0
		}
	default:
		for _, row := range rows {
			clear(b.data[int(row)*b.width:][:b.width])
		}
	}
	b.nulls = append(b.nulls, rows...)
	return true
}

// CloseEvery ends n arrays, each of size elements, that have been appended to an empty builder's Children.
func (b *Builder) CloseEvery(n, size int) {
	for i := range n {
		b.offsets = append(b.offsets, int32((i+1)*size))
	}
}
