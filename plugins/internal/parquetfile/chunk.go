package parquetfile

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/klauspost/compress/s2"

	"nexus/table"
)

// A page ends after the batch that takes it past either size.
const (
	pageBytes  = 128 << 10
	pageValues = 32 << 10
)

// chunk is one leaf's part of the current row group.
type chunk struct {
	*leaf
	file *Writer

	// The open page has levels for each value or NULL, and either plain values or dictionary indexes.
	definitions, repetitions []uint8
	plain                    []byte
	indexes                  []uint16

	pages      []*file.DataPageV1
	pageMemory int
	bounds     bounds
	nulls      int64
	dictionary dictionary
	// indexedPages counts the pages that refer to the dictionary.
	indexedPages int
	// unique says that a dictionary was tried and did not pay. It lasts for the file.
	unique bool
	// storeNext is how many pages to leave uncompressed, after one that did not shrink.
	storeNext int
}

func (c *chunk) held() int {
	return c.pageMemory + cap(c.definitions) + cap(c.repetitions) + cap(c.plain) + 2*cap(c.indexes) + c.dictionary.held()
}

func (c *chunk) add(column *table.Vector) {
	before := len(c.definitions)
	values, present := c.shred(column)
	c.nulls += int64(len(c.definitions) - before - len(present))
	if c.unique || c.dictionary.full || c.PhysicalType() == parquet.Types.Boolean {
		c.plain = c.appendPlain(c.plain, values, present)
	} else {
		c.addIndexed(values, present)
	}
	if len(c.plain) >= pageBytes || len(c.definitions) >= pageValues || c.dictionary.full && len(c.indexes) > 0 {
		c.endPage()
	}
}

// addIndexed puts values through the dictionary, or else turns the open page into a plain one.
func (c *chunk) addIndexed(v *table.Vector, rows []int32) {
	d, s, before := &c.dictionary, c.file.scratch, len(c.indexes)
	var pays bool
	if c.PhysicalType() != parquet.Types.ByteArray || d.seen < recentAfterRows || d.count() > recentMostValues {
		s.plain = c.appendPlain(s.plain[:0], v, rows)
		c.indexes, pays = d.index(c.indexes, s.plain, len(rows), c.width())
	} else {
		if d.recent == nil {
			d.recent = new(recent)
		}
		pays = c.indexRecent(v, rows)
	}
	if pays {
		return
	}
	for _, i := range c.indexes[:before] {
		c.plain = append(c.plain, c.dictionary.value(i)...)
	}
	c.plain, c.indexes, c.dictionary.full = c.appendPlain(c.plain, v, rows), nil, true
	if c.indexedPages == 0 {
		c.unique, c.dictionary = true, dictionary{}
	}
}

func (c *chunk) endPage() {
	if len(c.definitions) == 0 {
		return
	}
	page, encoding := c.file.scratch.page[:0], parquet.Encodings.Plain
	page = appendLevels(page, c.repetitions, c.MaxRepetitionLevel())
	page = appendLevels(page, c.definitions, c.MaxDefinitionLevel())
	switch {
	case len(c.indexes) > 0:
		width := max(bits.Len(uint(c.dictionary.count()-1)), 1)
		page, encoding = appendRuns(append(page, byte(width)), c.indexes, width), parquet.Encodings.RLEDict
		c.indexedPages++
	case c.PhysicalType() == parquet.Types.Boolean:
		page = appendPacked(page, c.plain, 1)
	default:
		page = append(page, c.plain...)
	}
	c.file.scratch.page = page
	stored := c.compressed(page)
	c.pages = append(c.pages, file.NewDataPageV1(memory.NewBufferBytes(stored), int32(len(c.definitions)),
		encoding, parquet.Encodings.RLE, parquet.Encodings.RLE, int32(len(page))))
	c.pageMemory += cap(stored)
	c.definitions, c.repetitions, c.plain, c.indexes = c.definitions[:0], c.repetitions[:0], c.plain[:0], c.indexes[:0]
}

// compressed returns a page's stored form, in memory of its own.
func (c *chunk) compressed(page []byte) []byte {
	l, s := c.file.layout, c.file.scratch
	if l.codec == compress.Codecs.Uncompressed {
		return slices.Clone(page)
	}
	if c.storeNext > 0 {
		c.storeNext--
		return snappyLiteral(page)
	}
	s.packed = slices.Grow(s.packed[:0], int(l.compressor.CompressBound(int64(len(page)))))
	if l.codec != compress.Codecs.Snappy {
		return slices.Clone(l.compressor.Encode(s.packed, page))
	}
	// arrow-go's Snappy searches harder, at half the speed. Random text is the slowest to search and
	// saves nothing, so after such a page the next few are stored as they are.
	const leastSaving, pagesToStore = 16, 15
	packed := s2.EncodeSnappy(s.packed[:cap(s.packed)], page)
	if len(page) >= pageBytes && len(packed) > len(page)-len(page)/leastSaving {
		c.storeNext = pagesToStore
	}
	return slices.Clone(packed)
}

// snappyLiteral returns a Snappy block that is one literal: its length, a tag, and the bytes.
func snappyLiteral(page []byte) []byte {
	const fourByteLength = 63 << 2
	head := append(binary.AppendUvarint(nil, uint64(len(page))), fourByteLength)
	return append(binary.LittleEndian.AppendUint32(head, uint32(len(page)-1)), page...)
}

// writeTo writes the chunk, and leaves it empty for the next row group.
func (c *chunk) writeTo(out file.PageWriter, description *metadata.ColumnChunkMetaDataBuilder) error {
	c.endPage()
	indexed := c.indexedPages > 0
	if indexed {
		entries := file.NewDictionaryPage(memory.NewBufferBytes(c.dictionary.plain), int32(c.dictionary.count()), parquet.Encodings.Plain)
		if _, err := out.WriteDictionaryPage(entries); err != nil {
			return err
		}
	}
	for _, page := range c.pages {
		if _, err := out.WriteDataPage(page); err != nil {
			return err
		}
	}
	description.SetStats(c.statistics())
	err := out.Close(indexed, indexed && c.indexedPages < len(c.pages))
	*c = chunk{leaf: c.leaf, file: c.file, unique: c.unique, storeNext: c.storeNext}
	return err
}
