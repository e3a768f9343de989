package table

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
)

// Vector reads one column of a batch without type assertions or copies. Its methods mirror Builder's.
type Vector struct {
	Type Type
	// Children hold a row's fields, an array's elements, or a map's keys and values; see Range.
	Children []Vector

	length, width int
	valid         []byte // nil when no value is NULL
	allNull       bool
	firstBit      int
	data          []byte
	offsets       []int32
}

// View wraps an array whose layout is that of t.Arrow().
func View(t Type, values arrow.Array) Vector {
	d := values.Data()
	v := Vector{Type: t, length: d.Len(), width: t.width(), firstBit: d.Offset(), allNull: t.ID == Null}
	buffer := func(i int) []byte {
		if d.Buffers()[i] == nil {
			return nil
		}
		return d.Buffers()[i].Bytes()
	}
	if !v.allNull && values.NullN() > 0 {
		v.valid = buffer(0)
	}
	if v.width == 0 && v.length > 0 {
		v.offsets = arrow.Int32Traits.CastFromBytes(buffer(1))[d.Offset():]
	}
	switch values := values.(type) {
	case *array.Null:
	case *array.Map:
		v.Children = []Vector{View(t.Fields[0].Type, values.Keys()), View(t.Fields[1].Type, values.Items())}
	case *array.List:
		v.Children = []Vector{View(t.Fields[0].Type, values.ListValues())}
	case *array.Struct:
		for i, f := range t.Fields {
			v.Children = append(v.Children, View(f.Type, values.Field(i)))
		}
	case *array.String, *array.Binary:
		v.data = buffer(2)
	case *array.Boolean:
		v.data = buffer(1)
	default:
		if v.length > 0 {
			v.data = buffer(1)[d.Offset()*v.width:]
		}
	}
	return v
}

// Len is the number of values.
func (v *Vector) Len() int { return v.length }

// HasNulls reports whether any value may be NULL.
func (v *Vector) HasNulls() bool { return v.valid != nil || v.allNull }

// IsNull reports whether value i is NULL.
func (v *Vector) IsNull(i int) bool {
	if v.valid == nil {
		return v.allNull
	}
	return bitutil.BitIsNotSet(v.valid, v.firstBit+i)
}

// Bool reads a boolean.
func (v *Vector) Bool(i int) bool { return bitutil.BitIsSet(v.data, v.firstBit+i) }

// Int reads an integer, a date's days since 1970, a time's or timestamp's microseconds, or the digits
// of a decimal that has up to 18.
func (v *Vector) Int(i int) int64 {
	raw := v.data[i*v.width:]
	switch {
	case v.width >= 8:
		return int64(binary.NativeEndian.Uint64(raw))
	case v.width == 4:
		return int64(int32(binary.NativeEndian.Uint32(raw)))
	case v.width == 2:
		return int64(int16(binary.NativeEndian.Uint16(raw)))
	}
	return int64(int8(raw[0]))
}

// Float reads a float or a double.
func (v *Vector) Float(i int) float64 {
	if v.width == 4 {
		return float64(math.Float32frombits(binary.NativeEndian.Uint32(v.data[i*4:])))
	}
	return math.Float64frombits(binary.NativeEndian.Uint64(v.data[i*8:]))
}

// Decimal reads a decimal's digits without the point.
func (v *Vector) Decimal(i int) decimal256.Num {
	raw := v.data[i*v.width:]
	low, high := binary.NativeEndian.Uint64(raw), binary.NativeEndian.Uint64(raw[8:])
	if v.width == decimal128Bytes {
		sign := uint64(int64(high) >> 63)
		return decimal256.New(sign, sign, high, low)
	}
	return decimal256.New(binary.NativeEndian.Uint64(raw[24:]), binary.NativeEndian.Uint64(raw[16:]), high, low)
}

// SmallDecimal reads a decimal's digits without the point, and reports whether they fit an int64.
func (v *Vector) SmallDecimal(i int) (int64, bool) {
	raw := v.data[i*v.width:][:v.width]
	n := int64(binary.NativeEndian.Uint64(raw))
	for raw = raw[8:]; len(raw) > 0; raw = raw[8:] {
		if int64(binary.NativeEndian.Uint64(raw)) != n>>63 {
			return 0, false
		}
	}
	return n, true
}

// Bytes reads a string or bytes value, or the memory of a number or time. Do not change it.
func (v *Vector) Bytes(i int) []byte {
	if v.width == 0 {
		return v.data[v.offsets[i]:v.offsets[i+1]]
	}
	return v.data[i*v.width : (i+1)*v.width]
}

// Run returns the bytes of all the values of a string or bytes column, joined.
func (v *Vector) Run() []byte {
	if v.length == 0 {
		return nil
	}
	return v.data[v.offsets[0]:v.offsets[v.length]]
}

// Range returns where in Children the parts of an array, map or row are.
func (v *Vector) Range(i int) (from, to int) {
	if v.Type.ID == Row {
		return i, i + 1
	}
	return int(v.offsets[i]), int(v.offsets[i+1])
}

// AppendKey appends bytes that are equal for two values exactly when the values are.
func (v *Vector) AppendKey(dst []byte, i int) []byte {
	switch {
	case v.IsNull(i):
		return append(dst, 0)
	case v.Type.ID == Boolean && v.Bool(i):
		return append(dst, 2)
	case v.Type.ID == Boolean:
		return append(dst, 1)
	case v.Type.Nested():
		from, to := v.Range(i)
		dst = binary.AppendUvarint(dst, uint64(to-from+1))
		for j := from; j < to; j++ {
			for c := range v.Children {
				dst = v.Children[c].AppendKey(dst, j)
			}
		}
		return dst
	case v.Type.Integer(): // at full width, so that widening a key does not move its rows
		return binary.BigEndian.AppendUint64(append(dst, 1), uint64(v.Int(i)))
	}
	value := v.Bytes(i)
	return append(binary.AppendUvarint(dst, uint64(len(value)+1)), value...)
}

// size is about the memory of values from to to.
func (v *Vector) size(from, to int) int {
	size := (to - from) * v.width
	if v.width == 0 && from < to {
		size = (to - from) * 4
		if from, to = int(v.offsets[from]), int(v.offsets[to]); v.Children == nil {
			size += to - from
		}
	}
	for i := range v.Children {
		size += v.Children[i].size(from, to)
	}
	return size
}
