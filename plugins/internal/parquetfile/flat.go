package parquetfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"nexus/table"
)

// flatColumn reads the usual leaf: numbers, booleans or strings, plain or from a dictionary.
// It copies values straight from their page, in a third of the time that arrow-go takes.
type flatColumn struct {
	pages *pages
	as    arrow.DataType
	// width is that of a value in the file, or 0 for strings. A boolean counts as a byte.
	width                        int
	bigEndian                    bool
	mostDefinition, mostRepeated int

	// dictionary holds plain values. For strings, entries has the place of each, and then the end.
	dictionary []byte
	entries    []uint32

	// What remains of the page: left levels, and either indexes or plain values. later counts the levels after it.
	left                              int
	later                             int64
	definitions, repetitions, indexes runReader
	indexed                           bool
	levelMemory, indexMemory          []byte

	// The values of the read under way, without the NULLs. For strings, ends starts with a 0.
	data []byte
	ends []int32

	numbers []uint32
	// bytesPerRow and valuesPerRow are those of the last read.
	bytesPerRow, valuesPerRow float64
}

// flat returns nil for a leaf that needs arrow-go's reader.
func (r *Reader) flat(group int, field pqarrow.SchemaField) (*flatColumn, error) {
	leaf := r.file.MetaData().Schema.Column(field.ColIndex)
	chunk, err := r.file.MetaData().RowGroup(group).ColumnChunk(field.ColIndex)
	if err != nil {
		return nil, err
	}
	c := &flatColumn{as: field.Field.Type, later: chunk.NumValues(), valuesPerRow: 1,
		mostDefinition: int(leaf.MaxDefinitionLevel()), mostRepeated: int(leaf.MaxRepetitionLevel())}
	var usual bool
	switch id := c.as.ID(); leaf.PhysicalType() {
	case parquet.Types.ByteArray:
		usual = id == arrow.STRING || id == arrow.BINARY
	case parquet.Types.Boolean:
		c.width, c.dictionary, usual = 1, []byte{0, 1}, id == arrow.BOOL
	case parquet.Types.FixedLenByteArray:
		c.width, c.bigEndian = leaf.TypeLength(), true
		usual = id == arrow.DECIMAL128 && c.width > 0 && c.width <= arrow.Decimal128SizeBytes
	case parquet.Types.Int32, parquet.Types.Int64, parquet.Types.Float, parquet.Types.Double:
		c.width = leaf.PhysicalType().ByteSize()
		fixed, ok := c.as.(arrow.FixedWidthDataType)
		usual = ok && (id == arrow.DECIMAL128 || fixed.Bytes() == c.width)
	}
	e := parquet.Encodings
	known := []parquet.Encoding{e.Plain, e.PlainDict, e.RLEDict, e.RLE, e.BitPacked}
	if !usual || chunk.CryptoMetadata() != nil || len(chunk.Encodings()) == 0 ||
		slices.ContainsFunc(chunk.Encodings(), func(used parquet.Encoding) bool { return !slices.Contains(known, used) }) {
		return nil, nil
	}
	c.pages = newPages(r.from, spanOf(chunk), chunk.Compression())
	return c, nil
}

func (c *flatColumn) close() { c.pages.close() }

func (c *flatColumn) nextPage() (err error) {
	if c.later <= 0 {
		return errors.New("it has fewer values than rows")
	}
	p, h := c.pages, &c.pages.header
	if err := p.next(); err != nil {
		return err
	}
	c.definitions, c.repetitions = runReader{width: bits.Len(uint(c.mostDefinition))}, runReader{width: bits.Len(uint(c.mostRepeated))}
	switch h.kind {
	case dictionaryPage:
		return c.readDictionary()
	case dataPageV2:
		if c.levelMemory, err = p.readStored(c.levelMemory, int(h.repetitions)+int(h.definitions)); err == nil {
			c.repetitions.data, c.definitions.data, err = c.levelMemory[:h.repetitions], c.levelMemory[h.repetitions:], p.open()
		}
	case dataPage:
		if c.levelMemory, err = c.levelMemory[:0], p.open(); err == nil {
			err = cmp.Or(c.readLevels(&c.repetitions, h.repetitions), c.readLevels(&c.definitions, h.definitions))
		}
	default:
		return nil
	}
	if err != nil {
		return err
	}
	c.left, c.later = int(h.values), c.later-int64(h.values)
	return c.startValues(parquet.Encoding(h.encoding))
}

func (c *flatColumn) readDictionary() (err error) {
	p := c.pages
	if err := p.open(); err != nil {
		return err
	}
	if c.dictionary, err = p.appendNext(make([]byte, 0, p.size+table.ShortValue), p.size); err != nil || c.width > 0 {
		return err
	}
	c.entries = []uint32{0}
	for rest, n := slices.Clip(c.dictionary), p.header.values; n > 0; n-- {
		rest = rest[4+int(binary.LittleEndian.Uint32(rest)):]
		c.entries = append(c.entries, uint32(len(c.dictionary)-len(rest)))
	}
	return nil
}

// readLevels takes one kind of level from the start of a dataPage.
func (c *flatColumn) readLevels(to *runReader, encoding int32) (err error) {
	if to.width == 0 {
		return nil
	}
	p, start, packed := c.pages, len(c.levelMemory), parquet.Encoding(encoding) == parquet.Encodings.BitPacked
	size := (int(p.header.values)*to.width + 7) / 8
	if !packed {
		if err := p.need(4); err != nil {
			return err
		}
		size, p.data = int(binary.LittleEndian.Uint32(p.data)), p.data[4:]
	}
	if c.levelMemory, err = p.appendNext(c.levelMemory, size); err == nil && packed {
		to.packed, to.left = c.levelMemory[start:], int(p.header.values)
	} else if err == nil {
		to.data = c.levelMemory[start:]
	}
	return err
}

func (c *flatColumn) startValues(encoding parquet.Encoding) (err error) {
	e, boolean := parquet.Encodings, c.as.ID() == arrow.BOOL
	if c.indexed = encoding != e.Plain || boolean; !c.indexed {
		return nil
	}
	if c.indexMemory, err = c.pages.appendNext(c.indexMemory[:0], c.pages.unread()); err != nil {
		return err
	}
	switch rest := slices.Clip(c.indexMemory); {
	case len(rest) == 0:
		c.indexes = runReader{}
	case boolean && encoding == e.Plain:
		c.indexes = runReader{width: 1, packed: rest, left: 8 * len(rest)}
	case boolean && encoding == e.RLE:
		c.indexes = runReader{width: 1, data: rest[4:]}
	case !boolean && (encoding == e.PlainDict || encoding == e.RLEDict):
		c.indexes = runReader{width: int(rest[0]), data: rest[1:]}
	default:
		return fmt.Errorf("a page has the encoding %s, which its column does not list", encoding)
	}
	return nil
}

// read is for a leaf that is a column. It gathers the values that are not NULL, and then moves them to their rows.
func (c *flatColumn) read(rows int) (arrow.Array, error) {
	var valid []byte
	c.begin(rows)
	for row := 0; row < rows; {
		if c.left <= 0 {
			if err := c.nextPage(); err != nil {
				return nil, err
			}
			continue
		}
		n := min(c.left, rows-row)
		count := n
		if c.mostDefinition > 0 && !c.definitions.skipRepeats(n, 1) {
			if valid == nil {
				valid = slices.Repeat([]byte{0xFF}, bitmapBytes(rows))
			}
			count = c.definitions.readBits(valid, row, n)
		}
		if err := c.appendValues(count); err != nil {
			return nil, err
		}
		c.left, row = c.left-n, row+n
	}
	return array.MakeFromData(c.finish(valid, rows, rows)), nil
}
