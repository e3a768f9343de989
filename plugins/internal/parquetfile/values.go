package parquetfile

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"nexus/table"
)

// bitmapBytes is the size of a bitmap in whole words.
func bitmapBytes(n int) int { return (n + 63) / 64 * 8 }

// converts reports whether finish makes new memory of the values.
func (c *flatColumn) converts() bool { return c.as.ID() == arrow.DECIMAL128 || c.as.ID() == arrow.BOOL }

// begin makes room for the values of some rows.
func (c *flatColumn) begin(rows int) {
	const headroom = 1.06
	values := rows
	if c.mostRepeated > 0 {
		values = int(headroom * c.valuesPerRow * float64(rows))
	}
	switch {
	case c.width == 0:
		c.ends, c.data = make([]int32, 1, values+1), make([]byte, 0, int(min(headroom*c.bytesPerRow*float64(rows), maxBatchBytes))+table.ShortValue)
	case c.converts():
		c.data = c.data[:0]
	default:
		c.data = make([]byte, 0, values*c.width)
	}
}

// appendValues takes count values from the page.
func (c *flatColumn) appendValues(count int) (err error) {
	if c.indexed {
		c.numbers = slices.Grow(c.numbers[:0], count)[:count]
		c.indexes.read(c.numbers)
	}
	switch start := len(c.ends); {
	case c.width > 0 && c.indexed:
		c.appendEntries()
	case c.width > 0:
		c.data, err = c.pages.appendNext(c.data, count*c.width)
	case c.indexed:
		c.ends = slices.Grow(c.ends, count)[:start+count]
		c.appendStringEntries(c.ends[start:])
	default:
		c.ends = slices.Grow(c.ends, count)[:start+count]
		err = c.appendStrings(c.ends[start:])
	}
	if err == nil && len(c.data) > maxBatchBytes {
		return errBatchSize
	}
	return err
}

func (c *flatColumn) appendEntries() {
	start, size := len(c.data), len(c.numbers)*c.width
	c.data = slices.Grow(c.data, size)[:start+size]
	switch out := c.data[start:]; c.width {
	case 1:
		pick(out, c.dictionary, c.numbers)
	case 4:
		pick(arrow.GetData[int32](out), arrow.GetData[int32](c.dictionary), c.numbers)
	case 8:
		pick(arrow.GetData[int64](out), arrow.GetData[int64](c.dictionary), c.numbers)
	default:
		dictionary := slices.Clip(c.dictionary)
		for i, index := range c.numbers {
			copy(out[i*c.width:], dictionary[int(index)*c.width:][:c.width])
		}
	}
}

func pick[T byte | int32 | int64](out, dictionary []T, indexes []uint32) {
	out = out[:len(indexes)]
	for i, index := range indexes {
		out[i] = dictionary[index]
	}
}

// appendStringEntries sets where each value ends. It stops early past maxBatchBytes.
func (c *flatColumn) appendStringEntries(ends []int32) {
	data, dictionary, entries := c.data, c.dictionary, c.entries
	for i, index := range c.numbers {
		if data = table.AppendValue(data, dictionary[entries[index]+4:entries[int(index)+1]]); len(data) > maxBatchBytes {
			break
		}
		ends[i] = int32(len(data))
	}
	c.data = data
}

func (c *flatColumn) appendStrings(ends []int32) (err error) {
	for p := c.pages; len(ends) > 0 && len(c.data) <= maxBatchBytes; ends = ends[1:] {
		data, plain, done := c.data, p.data, 0
		for ; done < len(ends) && len(plain) >= 4; done++ {
			end := 4 + int(binary.LittleEndian.Uint32(plain))
			if end > len(plain) {
				break
			}
			data, plain = table.AppendValue(data, plain[4:end]), plain[end:]
			ends[done] = int32(len(data))
		}
		if c.data, p.data, ends = data, plain, ends[done:]; len(ends) == 0 {
			break
		}
		if err := p.need(4); err != nil { // the next value reaches past the window
			return err
		}
		size := int(binary.LittleEndian.Uint32(p.data))
		p.data = p.data[4:]
		if c.data, err = p.appendNext(slices.Grow(c.data, min(size, p.unread())), size); err != nil {
			return err
		}
		ends[0] = int32(len(c.data))
	}
	return nil
}

// finish moves the values of some rows to the places that valid has a bit for. Nil has one for all.
func (c *flatColumn) finish(valid []byte, places, rows int) arrow.ArrayData {
	data, width, present := c.data, c.width, len(c.ends)-1
	if width > 0 {
		present = len(data) / width
	}
	c.bytesPerRow, c.valuesPerRow = float64(len(data))/float64(rows), float64(places)/float64(rows)
	if c.as.ID() == arrow.DECIMAL128 {
		data, width = c.widen(present, places), arrow.Decimal128SizeBytes
	}
	buffers := []*memory.Buffer{nil}
	if present < places {
		bitutil.SetBitsTo(valid, int64(places), int64(8*len(valid)-places), false)
		buffers[0], data = memory.NewBufferBytes(valid), c.spread(data, width, valid, present, places)
	}
	if width == 0 {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(c.ends)))
	} else if c.as.ID() == arrow.BOOL {
		data = table.PackBits(data)
	}
	return array.NewData(c.as, places, append(buffers, memory.NewBufferBytes(data)), nil, places-present, 0)
}

func (c *flatColumn) spread(data []byte, width int, valid []byte, present, places int) []byte {
	if width == 0 {
		ends := slices.Grow(c.ends, places-present)[:places+1]
		for place := uint(places); place > 0; place-- {
			ends[place] = ends[present]
			present -= int(valid[(place-1)/8] >> ((place - 1) % 8) & 1)
		}
		c.ends = ends
		return data
	}
	data = append(data, make([]byte, (places-present)*width)...)
	switch width {
	case 1:
		spreadFixed(data, valid, present)
	case 4:
		spreadFixed(arrow.GetData[int32](data), valid, present)
	case 8:
		spreadFixed(arrow.GetData[int64](data), valid, present)
	default:
		spreadFixed(arrow.Decimal128Traits.CastFromBytes(data), valid, present)
	}
	return data
}

func spreadFixed[T any](values []T, valid []byte, present int) {
	var zero T
	for at := len(valid) - 8; at >= 0; at -= 8 {
		for word := bits.Reverse64(binary.LittleEndian.Uint64(valid[at:])); word != 0; word &= word - 1 {
			present--
			value := values[present]
			values[present] = zero
			values[8*at+63-bits.TrailingZeros64(word)] = value
		}
	}
}

// widen turns integers into the digits of 128-bit decimals, with room for more.
func (c *flatColumn) widen(count, room int) []byte {
	out := make([]byte, count*arrow.Decimal128SizeBytes, room*arrow.Decimal128SizeBytes)
	wide := arrow.GetData[int64](out)
	switch {
	case c.bigEndian:
		for i := range count {
			value := c.data[i*c.width:][:c.width]
			if sign := uint64(int8(value[0]) >> 7); len(value) < arrow.Decimal128SizeBytes {
				whole := out[i*arrow.Decimal128SizeBytes:][:arrow.Decimal128SizeBytes]
				wide[2*i], wide[2*i+1] = int64(sign), int64(sign)
				copy(whole[len(whole)-len(value):], value)
				value = whole
			}
			wide[2*i], wide[2*i+1] = int64(binary.BigEndian.Uint64(value[8:])), int64(binary.BigEndian.Uint64(value))
		}
	case c.width == 4:
		for i, n := range arrow.GetData[int32](c.data) {
			wide[2*i], wide[2*i+1] = int64(n), int64(n)>>63
		}
	default:
		for i, n := range arrow.GetData[int64](c.data) {
			wide[2*i], wide[2*i+1] = n, n>>63
		}
	}
	return out
}
