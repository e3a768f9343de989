package parquetfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"nexus/table"
)

// flatColumn reads the usual column: numbers or short strings, not nested, plain or from a dictionary.
// It copies values straight from their page, in a third of the time that arrow-go takes.
type flatColumn struct {
	pages    file.PageReader
	as       arrow.DataType
	optional bool
	// width is that of a value in the file, or 0 for strings.
	width int

	// dictionary holds plain values. For strings, entries has the place of each, and then the end.
	dictionary []byte
	entries    []uint32

	// What remains of the page: left rows, with their levels and either indexes or plain values.
	left            int
	levels, indexes runReader
	indexed         bool
	plain           []byte

	numbers []uint32
	// bytesPerRow is that of the last read.
	bytesPerRow float64
}

// flat returns nil for a column that needs arrow-go's reader.
func (r *Reader) flat(group int, field pqarrow.SchemaField) (*flatColumn, error) {
	if !field.IsLeaf() || r.file.MetaData().Schema.Column(field.ColIndex).MaxRepetitionLevel() > 0 {
		return nil, nil
	}
	leaf := r.file.MetaData().Schema.Column(field.ColIndex)
	chunk, err := r.file.MetaData().RowGroup(group).ColumnChunk(field.ColIndex)
	if err != nil {
		return nil, err
	}
	c := &flatColumn{as: field.Field.Type, optional: leaf.MaxDefinitionLevel() > 0}
	const longValue = 512 // arrow-go streams the huge pages that these make
	switch id := c.as.ID(); leaf.PhysicalType() {
	case parquet.Types.ByteArray:
		if id != arrow.STRING && id != arrow.BINARY || chunk.TotalUncompressedSize() > longValue*chunk.NumValues() {
			return nil, nil
		}
	case parquet.Types.Int32, parquet.Types.Int64, parquet.Types.Float, parquet.Types.Double:
		c.width = leaf.PhysicalType().ByteSize()
		if fixed, ok := c.as.(arrow.FixedWidthDataType); !ok || id != arrow.DECIMAL128 && fixed.Bytes() != c.width {
			return nil, nil
		}
	default:
		return nil, nil
	}
	e := parquet.Encodings
	known := []parquet.Encoding{e.Plain, e.PlainDict, e.RLEDict, e.RLE, e.BitPacked}
	if chunk.CryptoMetadata() != nil || len(chunk.Encodings()) == 0 || slices.ContainsFunc(chunk.Encodings(), func(used parquet.Encoding) bool { return !slices.Contains(known, used) }) {
		return nil, nil
	}
	c.pages, err = r.paged.RowGroup(group).GetColumnPageReader(field.ColIndex)
	return c, err
}

func (c *flatColumn) close() { _ = c.pages.Close() } // it only frees buffers

func (c *flatColumn) nextPage() error {
	if !c.pages.Next() {
		return cmp.Or(c.pages.Err(), errors.New("it has fewer values than rows"))
	}
	page := c.pages.Page()
	data, levelBytes := slices.Clip(page.Data()), 0
	c.levels = runReader{width: 1}
	switch page := page.(type) {
	case *file.DictionaryPage:
		c.dictionary, c.entries = append(make([]byte, 0, len(data)+table.ShortValue), data...), []uint32{0}
		for at, n := 0, page.NumValues(); c.width == 0 && n > 0; n-- {
			at += 4 + int(binary.LittleEndian.Uint32(data[at:]))
			c.entries = append(c.entries, uint32(len(data[:at])))
		}
		return nil
	case *file.DataPageV2:
		data, levelBytes = data[page.RepetitionLevelByteLen():], int(page.DefinitionLevelByteLen())
	case *file.DataPageV1:
		if c.optional && page.DefinitionLevelEncoding() == parquet.Encodings.BitPacked {
			size := (int(page.NumValues()) + 7) / 8
			c.levels.packed, c.levels.left, data = data[:size], 8*size, data[size:]
		} else if c.optional {
			data, levelBytes = data[4:], int(binary.LittleEndian.Uint32(data))
		}
	}
	c.levels.data, c.plain, c.left = data[:levelBytes], data[levelBytes:], int(page.NumValues())
	switch encoding := parquet.Encoding(page.Encoding()); encoding {
	case parquet.Encodings.Plain:
		c.indexed = false
	case parquet.Encodings.PlainDict, parquet.Encodings.RLEDict:
		if c.indexed, c.indexes = true, (runReader{}); len(c.plain) > 0 {
			c.indexes = runReader{width: int(c.plain[0]), data: c.plain[1:]}
		}
	default:
		return fmt.Errorf("a page has the encoding %s, which its column does not list", encoding)
	}
	return nil
}

// read gathers the values that are not NULL, and then moves them to their rows.
func (c *flatColumn) read(rows int) (arrow.Array, error) {
	const headroom = 1.06
	var valid []byte
	var offsets []int32
	size, present := c.width*rows, 0
	if c.width == 0 {
		offsets, size = make([]int32, rows+1), int(headroom*c.bytesPerRow*float64(rows))+table.ShortValue
	}
	data := make([]byte, 0, size)
	c.numbers = slices.Grow(c.numbers[:0], rows)
	for row := 0; row < rows; {
		if c.left <= 0 {
			if err := c.nextPage(); err != nil {
				return nil, err
			}
			continue
		}
		n := min(c.left, rows-row)
		count := n
		if c.optional && !c.levels.skipRepeats(n, 1) {
			if valid == nil {
				valid = make([]byte, (rows+7)/8)
				memory.Set(valid, 0xFF)
			}
			c.levels.read(c.numbers[:n])
			for i, level := range c.numbers[:n] {
				valid[(row+i)/8] &^= byte(^level&1) << ((row + i) % 8)
				count -= int(^level & 1)
			}
		}
		if c.width > 0 {
			data = c.appendFixed(data, count)
		} else if data = c.appendStrings(data, offsets[present+1:][:count]); len(data) > maxBatchBytes {
			return nil, errBatchSize
		}
		c.left, row, present = c.left-n, row+n, present+count
	}
	c.bytesPerRow = float64(len(data)) / float64(rows)
	buffers := []*memory.Buffer{nil}
	if present < rows {
		buffers[0], data = memory.NewBufferBytes(valid), c.spread(data, offsets, valid, present, rows)
	}
	if c.width == 0 {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(offsets)))
	} else if c.as.ID() == arrow.DECIMAL128 {
		data = widen(data, c.width)
	}
	return array.MakeFromData(array.NewData(c.as, rows, append(buffers, memory.NewBufferBytes(data)), nil, rows-present, 0)), nil
}

func (c *flatColumn) appendFixed(data []byte, count int) []byte {
	size := count * c.width
	if !c.indexed {
		data, c.plain = append(data, c.plain[:size]...), c.plain[size:]
		return data
	}
	indexes, out := c.numbers[:count], data[len(data):][:size]
	if c.indexes.read(indexes); c.width == 4 {
		pick(arrow.GetData[int32](out), arrow.GetData[int32](c.dictionary), indexes)
	} else {
		pick(arrow.GetData[int64](out), arrow.GetData[int64](c.dictionary), indexes)
	}
	return data[:len(data)+size]
}

func pick[T int32 | int64](out, dictionary []T, indexes []uint32) {
	for i, index := range indexes {
		out[i] = dictionary[index]
	}
}

// appendStrings sets where each value ends. It stops early past maxBatchBytes.
func (c *flatColumn) appendStrings(data []byte, ends []int32) []byte {
	if c.indexed {
		c.indexes.read(c.numbers[:len(ends)])
		for i, index := range c.numbers[:len(ends)] {
			if data = table.AppendValue(data, c.dictionary[c.entries[index]+4:c.entries[index+1]]); len(data) > maxBatchBytes {
				break
			}
			ends[i] = int32(len(data))
		}
		return data
	}
	plain := c.plain
	for i := range ends {
		end := 4 + int(binary.LittleEndian.Uint32(plain))
		data, plain = table.AppendValue(data, plain[4:end]), plain[end:]
		ends[i] = int32(len(data))
	}
	c.plain = plain
	return data
}

func (c *flatColumn) spread(data []byte, offsets []int32, valid []byte, present, rows int) []byte {
	switch c.width {
	case 4:
		data = data[:4*rows]
		spreadFixed(arrow.GetData[int32](data), valid, present)
	case 8:
		data = data[:8*rows]
		spreadFixed(arrow.GetData[int64](data), valid, present)
	default:
		for row := rows - 1; row >= present; row-- {
			if offsets[row+1] = offsets[present]; bitutil.BitIsSet(valid, row) {
				present--
			}
		}
	}
	return data
}

func spreadFixed[T int32 | int64](values []T, valid []byte, present int) {
	for row := len(values) - 1; row >= present; row-- {
		if values[row] = 0; bitutil.BitIsSet(valid, row) {
			present--
			values[row] = values[present]
		}
	}
}

// widen turns integers into the digits of 128-bit decimals.
func widen(data []byte, width int) []byte {
	wide := make([]int64, 2*len(data)/width)
	for i := range len(wide) / 2 {
		n := int64(int32(binary.LittleEndian.Uint32(data[i*width:])))
		if width == 8 {
			n = int64(binary.LittleEndian.Uint64(data[i*8:]))
		}
		wide[2*i], wide[2*i+1] = n, n>>63
	}
	return arrow.GetBytes(wide)
}
