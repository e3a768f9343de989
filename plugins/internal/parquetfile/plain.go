package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// bounds are the least and the greatest value of a chunk, which let readers skip it.
type bounds struct {
	some, unordered       bool
	leastInt, mostInt     int64
	leastFloat, mostFloat float64
	leastBytes, mostBytes []byte
}

// width is the size of a plain value, or 0 if each has its length before it.
func (c *chunk) width() int {
	switch c.PhysicalType() {
	case parquet.Types.ByteArray:
		return 0
	case parquet.Types.FixedLenByteArray:
		return c.TypeLength()
	}
	return c.PhysicalType().ByteSize()
}

// appendPlain appends some of a vector's values in the plain encoding, but a boolean as a whole byte.
func (c *chunk) appendPlain(dst []byte, v *table.Vector, rows []int32) []byte {
	if len(rows) == 0 {
		return dst
	}
	defer func() { c.bounds.some = true }()
	switch c.PhysicalType() {
	case parquet.Types.Int32, parquet.Types.Int64:
		return c.appendIntegers(dst, v, rows)
	case parquet.Types.Float, parquet.Types.Double:
		return c.appendFloats(dst, v, rows)
	case parquet.Types.ByteArray:
		return c.appendStrings(dst, v, rows)
	case parquet.Types.FixedLenByteArray:
		if v.Type.ID == table.Decimal {
			return c.appendWideDecimals(dst, v, rows)
		}
		for _, row := range rows {
			dst = append(dst, v.Bytes(int(row))...)
		}
	case parquet.Types.Int96:
		const julianEpoch = 2440588
		for _, row := range rows {
			days, micros := scalar.SplitTimestamp(v.Int(int(row)))
			dst = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(dst, uint64(micros*1000)), uint32(days+julianEpoch))
		}
	default:
		for _, row := range rows {
			var bit byte
			if v.Bool(int(row)) {
				bit = 1
			}
			dst = append(dst, bit)
		}
	}
	c.bounds.unordered = true
	return dst
}

func (c *chunk) appendIntegers(dst []byte, v *table.Vector, rows []int32) []byte {
	least, most, wide := int64(math.MaxInt64), int64(math.MinInt64), c.PhysicalType() == parquet.Types.Int64
	if c.bounds.some {
		least, most = c.bounds.leastInt, c.bounds.mostInt
	}
	start := len(dst)
	if dst = appendFixed(dst, v, rows, c.width()); wide {
		c.bounds.leastInt, c.bounds.mostInt = extremes(arrow.GetData[int64](dst[start:]), least, most)
	} else {
		c.bounds.leastInt, c.bounds.mostInt = extremes(arrow.GetData[int32](dst[start:]), least, most)
	}
	return dst
}

// appendFixed appends values as 4 or 8 bytes each.
func appendFixed(dst []byte, v *table.Vector, rows []int32, size int) []byte {
	data, width := v.Fixed()
	if len(rows) == v.Len() && width == size {
		return append(dst, data...)
	}
	start := len(dst)
	dst = slices.Grow(dst, size*len(rows))[:start+size*len(rows)]
	switch out := dst[start:]; {
	case width < size: // only small integers, which become an int32
		for i, row := range rows {
			binary.LittleEndian.PutUint32(out[4*i:], uint32(v.Int(int(row))))
		}
	case size == 4:
		pickEvery(arrow.GetData[int32](out), arrow.GetData[int32](data), rows, width/size)
	default:
		pickEvery(arrow.GetData[int64](out), arrow.GetData[int64](data), rows, width/size)
	}
	return dst
}

func pickEvery[T int32 | int64](out, values []T, rows []int32, step int) {
	out = out[:len(rows)]
	for i, row := range rows {
		out[i] = values[int(row)*step]
	}
}

func extremes[T int32 | int64](values []T, least, most int64) (int64, int64) {
	for _, value := range values {
		least, most = min(least, int64(value)), max(most, int64(value))
	}
	return least, most
}

func (c *chunk) appendFloat(dst []byte, value float64) []byte {
	if c.PhysicalType() == parquet.Types.Float {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(value)))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(value))
}

func (c *chunk) appendFloats(dst []byte, v *table.Vector, rows []int32) []byte {
	b := &c.bounds
	if !b.some {
		b.leastFloat, b.mostFloat = math.Inf(1), math.Inf(-1)
	}
	start := len(dst)
	if dst = appendFixed(dst, v, rows, c.width()); c.PhysicalType() == parquet.Types.Float {
		b.leastFloat, b.mostFloat = floatExtremes(arrow.GetData[float32](dst[start:]), b.leastFloat, b.mostFloat)
	} else {
		b.leastFloat, b.mostFloat = floatExtremes(arrow.GetData[float64](dst[start:]), b.leastFloat, b.mostFloat)
	}
	return dst
}

func floatExtremes[T float32 | float64](values []T, least, most float64) (float64, float64) {
	for _, stored := range values {
		if value := float64(stored); !(value >= least && value <= most) {
			least, most = min(least, value), max(most, value) // a NaN spreads to both
		}
	}
	return least, most
}

// prefix orders strings by their first eight bytes, which decides most comparisons.
func prefix(text []byte) uint64 {
	if cap(text) >= 8 {
		return binary.BigEndian.Uint64(text[:8]) &^ (math.MaxUint64 >> (8 * uint(len(text))))
	}
	var padded [8]byte
	copy(padded[:], text)
	return binary.BigEndian.Uint64(padded[:])
}

func (c *chunk) appendStrings(dst []byte, v *table.Vector, rows []int32) []byte {
	least, most := c.bounds.leastBytes, c.bounds.mostBytes
	if !c.bounds.some {
		least, most = v.Bytes(int(rows[0])), v.Bytes(int(rows[0]))
	}
	dst = slices.Grow(dst, len(v.Run())+4*len(rows)+table.ShortValue)
	leastPrefix, mostPrefix := prefix(least), prefix(most)
	data, offsets := v.Strings()
	for _, row := range rows {
		value := data[offsets[row]:offsets[row+1]]
		dst = table.AppendValue(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value)
		start := prefix(value)
		if start <= leastPrefix && bytes.Compare(value, least) < 0 {
			least, leastPrefix = value, start
		}
		if start >= mostPrefix && bytes.Compare(value, most) > 0 {
			most, mostPrefix = value, start
		}
	}
	const longestBound = 1024
	if c.bounds.unordered = c.bounds.unordered || max(len(least), len(most)) > longestBound; !c.bounds.unordered {
		c.bounds.leastBytes, c.bounds.mostBytes = bytes.Clone(least), bytes.Clone(most)
	}
	return dst
}

// appendWideDecimals writes each value's highest word first, and the others over its excess.
func (c *chunk) appendWideDecimals(dst []byte, v *table.Vector, rows []int32) []byte {
	data, stored := v.Fixed()
	words, start, width := arrow.GetData[uint64](data), len(dst), c.TypeLength()
	top := (width - 1) / 8
	topBytes := width - 8*top
	dst = slices.Grow(dst, width*len(rows)+8)
	out, each := dst[start:cap(dst)], stored/8
	value := func(i int) []uint64 { return words[int(rows[i])*each:][:top+1] }
	less := func(a, b []uint64) bool {
		var borrow uint64
		for w := range top {
			_, borrow = bits.Sub64(a[w], b[w], borrow)
		}
		_, borrow = bits.Sub64(a[top]^1<<63, b[top]^1<<63, borrow)
		return borrow != 0
	}
	least, most := 0, 0
	for i := range rows {
		n, at := value(i), i*width
		binary.BigEndian.PutUint64(out[at:], n[top]<<((64-8*topBytes)&63))
		for w := range top {
			binary.BigEndian.PutUint64(out[at+width-8-8*w:], n[w])
		}
		if less(n, value(least)) {
			least = i
		} else if less(value(most), n) {
			most = i
		}
	}
	before := func(a, b []byte) bool { return int8(a[0]) < int8(b[0]) || a[0] == b[0] && bytes.Compare(a, b) < 0 }
	if b, low := &c.bounds, out[least*width:][:width]; b.leastBytes == nil || before(low, b.leastBytes) {
		b.leastBytes = bytes.Clone(low)
	}
	if b, high := &c.bounds, out[most*width:][:width]; b.mostBytes == nil || before(b.mostBytes, high) {
		b.mostBytes = bytes.Clone(high)
	}
	return dst[:start+width*len(rows)]
}

func (c *chunk) statistics() (s metadata.EncodedStatistics) {
	b := &c.bounds
	if s.SetNullCount(c.nulls); !b.some || b.unordered || math.IsNaN(b.leastFloat) {
		return s
	}
	least, most := b.leastBytes, b.mostBytes
	switch c.PhysicalType() {
	case parquet.Types.Int32, parquet.Types.Int64:
		least = binary.LittleEndian.AppendUint64(nil, uint64(b.leastInt))[:c.width()]
		most = binary.LittleEndian.AppendUint64(nil, uint64(b.mostInt))[:c.width()]
	case parquet.Types.Float, parquet.Types.Double:
		if b.leastFloat == 0 { // the format asks for -0 below and +0 above
			b.leastFloat = math.Copysign(0, -1)
		}
		if b.mostFloat == 0 {
			b.mostFloat = 0
		}
		least, most = c.appendFloat(nil, b.leastFloat), c.appendFloat(nil, b.mostFloat)
	}
	s.Signed = c.SortOrder() == schema.SortSIGNED && c.PhysicalType() != parquet.Types.FixedLenByteArray
	s.SetMin(append([]byte{}, least...)).SetMax(append([]byte{}, most...))
	return s
}
