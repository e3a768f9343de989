package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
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
	if data, width := v.Fixed(); len(rows) == v.Len() && width == c.width() {
		if wide {
			c.bounds.leastInt, c.bounds.mostInt = extremes(arrow.GetData[int64](data), least, most)
		} else {
			c.bounds.leastInt, c.bounds.mostInt = extremes(arrow.GetData[int32](data), least, most)
		}
		return append(dst, data...)
	}
	for _, row := range rows {
		value := v.Int(int(row))
		if least, most = min(least, value), max(most, value); wide {
			dst = binary.LittleEndian.AppendUint64(dst, uint64(value))
		} else {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(value))
		}
	}
	c.bounds.leastInt, c.bounds.mostInt = least, most
	return dst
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
	for _, row := range rows {
		value := v.Float(int(row))
		if dst = c.appendFloat(dst, value); !(value > b.leastFloat && value < b.mostFloat) {
			b.leastFloat, b.mostFloat = min(b.leastFloat, value), max(b.mostFloat, value) // a NaN spreads to both
		}
	}
	return dst
}

// prefix orders strings by their first eight bytes, which decides most comparisons.
func prefix(text []byte) uint64 {
	if len(text) >= 8 {
		return binary.BigEndian.Uint64(text)
	}
	var word uint64
	for i, c := range text {
		word |= uint64(c) << ((56 - 8*i) & 63)
	}
	return word
}

func (c *chunk) appendStrings(dst []byte, v *table.Vector, rows []int32) []byte {
	least, most := c.bounds.leastBytes, c.bounds.mostBytes
	if !c.bounds.some {
		least, most = v.Bytes(int(rows[0])), v.Bytes(int(rows[0]))
	}
	dst = slices.Grow(dst, len(v.Run())+4*len(rows))
	leastPrefix, mostPrefix := prefix(least), prefix(most)
	for _, row := range rows {
		value := v.Bytes(int(row))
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

func (c *chunk) appendWideDecimals(dst []byte, v *table.Vector, rows []int32) []byte {
	less := func(a, b []byte) bool { return int8(a[0]) < int8(b[0]) || a[0] == b[0] && bytes.Compare(a, b) < 0 }
	b, width := &c.bounds, c.TypeLength()
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	for _, row := range rows {
		n, small := v.SmallDecimal(int(row))
		if small && least <= n && n <= most && width >= 8 { // it moves neither bound
			start := len(dst)
			for len(dst) < start+width-8 {
				dst = binary.BigEndian.AppendUint64(dst, uint64(n>>63))
			}
			dst = binary.BigEndian.AppendUint64(dst[:start+width-8], uint64(n))
			continue
		}
		if small {
			least, most = min(least, n), max(most, n)
		}
		var bigEndian [32]byte
		for i, word := range v.Decimal(int(row)).Array() {
			binary.BigEndian.PutUint64(bigEndian[24-8*i:], word)
		}
		dst = append(dst, bigEndian[len(bigEndian)-width:]...)
		value := dst[len(dst)-width:]
		if b.leastBytes == nil || less(value, b.leastBytes) {
			b.leastBytes = append(b.leastBytes[:0], value...)
		}
		if b.mostBytes == nil || less(b.mostBytes, value) {
			b.mostBytes = append(b.mostBytes[:0], value...)
		}
	}
	return dst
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
