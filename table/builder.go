package table

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Builder makes the Arrow arrays of one column. Unlike Arrow's own builders, its appends inline, and
// it can take back a half-read row. Each append must suit the column's type.
type Builder struct {
	Type Type
	// Children take a row's fields, an array's elements, or a map's keys and values. Close ends the value.
	Children []*Builder

	width   int
	data    []byte
	offsets []int32
	nulls   []int32 // the rows that are NULL, so that other rows pay nothing for validity
}

// NewBuilder returns an empty builder.
func NewBuilder(t Type) *Builder {
	b := &Builder{Type: t, width: t.width()}
	if b.width == 0 {
		b.offsets = []int32{0}
	}
	for _, f := range t.Fields {
		b.Children = append(b.Children, NewBuilder(f.Type))
	}
	return b
}

// Len is the number of values so far.
func (b *Builder) Len() int {
	if b.width == 0 {
		return len(b.offsets) - 1
	}
	return len(b.data) >> bits.TrailingZeros(uint(b.width)) // a width is a power of two
}

var zeros [ShortValue]byte

// Null appends NULL.
func (b *Builder) Null() {
	b.nulls = append(b.nulls, int32(b.Len()))
	if b.width == 0 {
		b.offsets = append(b.offsets, b.offsets[len(b.offsets)-1])
		return
	}
	b.data = AppendValue(b.data, zeros[:b.width])
	for _, child := range b.Children {
		child.Null()
	}
}

// Bool appends to a boolean column.
func (b *Builder) Bool(v bool) {
	var bit byte
	if v {
		bit = 1
	}
	b.data = append(b.data, bit)
}

// Int appends to an integer column, days since 1970 to a date, microseconds to a time or timestamp,
// or the digits without the point to a decimal. The value must fit.
func (b *Builder) Int(v int64) {
	switch b.width {
	case 8:
		b.data = binary.NativeEndian.AppendUint64(b.data, uint64(v))
	case 4:
		b.data = binary.NativeEndian.AppendUint32(b.data, uint32(v))
	case 2:
		b.data = binary.NativeEndian.AppendUint16(b.data, uint16(v))
	case 1:
		b.data = append(b.data, byte(v))
	default:
		b.data = binary.NativeEndian.AppendUint64(b.data, uint64(v))
		for n := 8; n < b.width; n += 8 {
			b.data = binary.NativeEndian.AppendUint64(b.data, uint64(v>>63))
		}
	}
}

// Float appends to a float or double column.
func (b *Builder) Float(v float64) {
	if b.width == 4 {
		b.data = binary.NativeEndian.AppendUint32(b.data, math.Float32bits(float32(v)))
	} else {
		b.data = binary.NativeEndian.AppendUint64(b.data, math.Float64bits(v))
	}
}

// Decimal appends a decimal's digits without the point. They must fit the precision.
func (b *Builder) Decimal(v decimal256.Num) {
	words := v.Array()
	for _, word := range words[:b.width/8] {
		b.data = binary.NativeEndian.AppendUint64(b.data, word)
	}
}

// Bytes appends a copy of v to a string or bytes column. A string must be UTF-8.
func (b *Builder) Bytes(v []byte) {
	b.data = append(b.data, v...)
	b.offsets = append(b.offsets, int32(len(b.data)))
}

// Part appends the start of a value, which Bytes ends.
func (b *Builder) Part(v []byte) { b.data = append(b.data, v...) }

// CopyStrings appends a whole string column without NULLs, and returns the copy's bytes to be changed in place.
func (b *Builder) CopyStrings(v *Vector) []byte {
	start := len(b.data)
	b.FillStrings(v.length, func(data []byte, ends []int32) []byte {
		for row := range ends {
			ends[row] = int32(start) + v.offsets[row+1] - v.offsets[0]
		}
		return append(data, v.Run()...)
	})
	return b.data[start:]
}

// String is Bytes for a Go string.
func (b *Builder) String(v string) {
	b.data = append(b.data, v...)
	b.offsets = append(b.offsets, int32(len(b.data)))
}

// Close ends an array, map or row whose parts have been appended to Children.
func (b *Builder) Close() {
	if b.Type.ID == Row {
		b.data = append(b.data, 0)
	} else {
		b.offsets = append(b.offsets, int32(b.Children[0].Len()))
	}
}

// Copy appends row i of a vector of the same type.
func (b *Builder) Copy(v *Vector, i int) {
	switch {
	case v.IsNull(i):
		b.Null()
	case b.Type.ID == Boolean:
		b.Bool(v.Bool(i))
	case b.Type.Nested():
		from, to := v.Range(i)
		for c, child := range b.Children {
			for j := from; j < to; j++ {
				child.Copy(&v.Children[c], j)
			}
		}
		b.Close()
	case b.width == 0:
		b.Bytes(v.Bytes(i))
	default:
		b.data = AppendValue(b.data, v.Bytes(i))
	}
}

// Last returns the memory of the newest value of a column that is not nested.
func (b *Builder) Last() []byte {
	if b.width == 0 {
		return b.data[b.offsets[len(b.offsets)-2]:]
	}
	return b.data[len(b.data)-b.width:]
}

// Truncate takes back everything after the first n values, including the parts of an unclosed one.
func (b *Builder) Truncate(n int) {
	kept, _ := slices.BinarySearch(b.nulls, int32(n))
	b.nulls = b.nulls[:kept]
	parts := n
	if b.width > 0 {
		b.data = b.data[:n*b.width]
	} else if b.offsets, parts = b.offsets[:n+1], int(b.offsets[n]); b.Children == nil {
		b.data = b.data[:parts]
	}
	for _, child := range b.Children {
		child.Truncate(parts)
	}
}

// Finish returns the values, and leaves the builder empty.
func (b *Builder) Finish() arrow.Array { return array.MakeFromData(b.finish(b.Type.Arrow())) }

func (b *Builder) finish(as arrow.DataType) *array.Data {
	n, nulls := b.Len(), len(b.nulls)
	buffers := []*memory.Buffer{b.validity()}
	if b.width == 0 {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(b.offsets)))
	}
	var children []arrow.ArrayData
	switch as := as.(type) {
	case *arrow.NullType:
		buffers[0] = nil
	case *arrow.BooleanType:
		buffers = append(buffers, memory.NewBufferBytes(PackBits(b.data)))
	case *arrow.MapType:
		entries := b.Children[0].Len()
		parts := []arrow.ArrayData{b.Children[0].finish(as.KeyType()), b.Children[1].finish(as.ItemType())}
		children = append(children, array.NewData(as.Elem(), entries, []*memory.Buffer{nil}, parts, 0, 0))
	case arrow.NestedType:
		for i, f := range as.Fields() {
			children = append(children, b.Children[i].finish(f.Type))
		}
	default:
		buffers = append(buffers, memory.NewBufferBytes(b.data))
	}
	b.nulls, b.data = b.nulls[:0], nil
	if b.width == 0 {
		b.offsets = []int32{0}
	}
	return array.NewData(as, n, buffers, children, nulls, 0)
}

func (b *Builder) validity() *memory.Buffer {
	if len(b.nulls) == 0 {
		return nil
	}
	bitmap := make([]byte, bitutil.BytesForBits(int64(b.Len())))
	memory.Set(bitmap, 0xFF)
	for _, row := range b.nulls {
		bitutil.ClearBit(bitmap, int(row))
	}
	return memory.NewBufferBytes(bitmap)
}

// PackBits turns bytes that are 0 or 1 into a bitmap.
func PackBits(flags []byte) []byte {
	bitmap := make([]byte, bitutil.BytesForBits(int64(len(flags))))
	const collect = 0x0102040810204080 // moves the low bit of each byte into the highest byte
	i := 0
	for ; i+8 <= len(flags); i += 8 {
		bitmap[i/8] = byte(binary.LittleEndian.Uint64(flags[i:]) * collect >> 56)
	}
	for ; i < len(flags); i++ {
		bitmap[i/8] |= flags[i] << (i % 8)
	}
	return bitmap
}

// Reserve makes room for more values, and for their bytes if they are strings.
func (b *Builder) Reserve(values, bytes int) {
	if b.width > 0 {
		bytes = values * b.width
	} else {
		b.offsets = slices.Grow(b.offsets, values)
	}
	b.data = slices.Grow(b.data, bytes)
}

// reserveLike makes room for values like those of v, times factor, in one allocation a buffer.
func (b *Builder) reserveLike(v *Vector, factor float64) {
	room := func(n int) int { return int(float64(n)*factor) + 1 }
	bytes := 0
	if b.width == 0 && b.Children == nil {
		bytes = room(len(v.Run()))
	}
	b.Reserve(room(v.length), bytes)
	for i, child := range b.Children {
		child.reserveLike(&v.Children[i], factor)
	}
}

// Size is about the memory of the values so far, in bytes.
func (b *Builder) Size() int {
	if b.Children == nil {
		return len(b.data)
	}
	return b.nestedSize()
}

func (b *Builder) nestedSize() int {
	size := len(b.data)
	for _, child := range b.Children {
		size += child.Size()
	}
	return size
}
