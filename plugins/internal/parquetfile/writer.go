package parquetfile

import (
	"bufio"
	"encoding/binary"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/klauspost/compress/zstd"

	"nexus/table"
)

const magic = "PAR1"

// Codecs are the ways to compress pages, by SeaTunnel's names.
var Codecs = map[string]compress.Compression{
	"none": compress.Codecs.Uncompressed, "snappy": compress.Codecs.Snappy, "gzip": compress.Codecs.Gzip,
	"zstd": compress.Codecs.Zstd, "brotli": compress.Codecs.Brotli, "lz4": compress.Codecs.Lz4Raw,
}

// WriterOptions choose how files are written.
type WriterOptions struct {
	Codec compress.Compression
	// Int96 writes timestamps as old Hive and Impala expect them.
	Int96 bool
}

// Layout is what the files of one table share.
//
// arrow-go makes the schema, the page headers and the footer. The values are encoded here, straight
// from the batch's buffers, because its column writers take more time than all the rest of a job.
type Layout struct {
	schema     *schema.Schema
	properties *parquet.WriterProperties
	leaves     []leaf
	codec      compress.Compression
	compressor compress.Codec
	// level is that of dictionary pages, which arrow-go compresses.
	level int
}

// scratch is memory that is needed only during one call.
type scratch struct {
	present, everyRow   []int32
	plain, page, packed []byte
	places, missed      []int32
	found               []uint16
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (w *Writer) borrowScratch() (giveBack func()) {
	w.scratch = scratches.Get().(*scratch)
	return func() {
		scratches.Put(w.scratch)
		w.scratch = nil
	}
}

func writerProperties(codec compress.Compression) *parquet.WriterProperties {
	return parquet.NewWriterProperties(parquet.WithCompression(codec), parquet.WithCreatedBy("nexus version 1.0.0"), parquet.WithStoreDecimalAsInteger(true))
}

// NewLayout prepares to write the rows of t.
func NewLayout(t *table.Table, options WriterOptions) (*Layout, error) {
	var arrowOptions []pqarrow.WriterOption
	if options.Int96 {
		arrowOptions = append(arrowOptions, pqarrow.WithDeprecatedInt96Timestamps(true), pqarrow.WithCoerceTimestamps(arrow.Nanosecond))
	}
	declared, err := pqarrow.ToParquet(t.Arrow(), writerProperties(options.Codec), pqarrow.NewArrowWriterProperties(arrowOptions...))
	if err != nil {
		return nil, err
	}
	return NewDeclaredLayout(t, declared, options.Codec)
}

// NewDeclaredLayout is NewLayout with a schema of the caller's. Only maps' keys and columns that are
// not nested may be required in it, and then hold no NULL.
func NewDeclaredLayout(t *table.Table, declared *schema.Schema, codec compress.Compression) (_ *Layout, err error) {
	l := &Layout{schema: declared, codec: codec, level: compress.DefaultCompressionLevel, properties: writerProperties(codec)}
	l.addLeaves(t.RowType(), nil)
	if l.compressor, err = compress.GetCodec(codec); codec == compress.Codecs.Zstd {
		l.compressor, l.level = quickZstd{l.compressor}, 1
	}
	return l, err
}

// quickZstd uses the lowest level. On pages, that is as small as arrow-go's, in a quarter of the time.
type quickZstd struct{ compress.Codec }

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	const window = 1 << 20
	encoder, _ := zstd.NewWriter(nil, // it fails only for a wrong option
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(window), zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
	return encoder
})

func (quickZstd) Encode(dst, page []byte) []byte { return zstdEncoder().EncodeAll(page, dst[:0]) }

// leaf is one column of the file: a column of the table, or a scalar inside one.
type leaf struct {
	*schema.Column
	// path is the table's column, then the child to follow at each level of nesting.
	path []int
}

func (l *Layout) addLeaves(t table.Type, path []int) {
	if !t.Nested() {
		l.leaves = append(l.leaves, leaf{l.schema.Column(len(l.leaves)), path})
	}
	for i, f := range t.Fields {
		l.addLeaves(f.Type, append(path[:len(path):len(path)], i))
	}
}

// Writer writes one Parquet file. It holds the pages of one row group until Flush.
type Writer struct {
	layout  *Layout
	scratch *scratch
	out     io.Writer
	offset  int64
	footer  *metadata.FileMetaDataBuilder
	chunks  []chunk
	rows    int
	groups  []WrittenGroup
}

// WrittenGroup describes a row group that is in the file.
type WrittenGroup struct {
	Offset, Rows int64
	Chunks       []WrittenChunk
}

// WrittenChunk describes one leaf of a row group.
type WrittenChunk struct {
	// Column is the table's column that the leaf is, or is in.
	Column int
	Bytes  int64
	metadata.EncodedStatistics
}

// Groups describes what has been flushed.
func (w *Writer) Groups() []WrittenGroup { return w.groups }

// Size is about that of the file, were it closed now.
func (w *Writer) Size() int64 {
	size := w.offset
	for i := range w.chunks {
		size += int64(w.chunks[i].pageMemory + len(w.chunks[i].plain) + len(w.chunks[i].indexes))
	}
	return size
}

// NewWriter starts a file.
func (l *Layout) NewWriter(out io.Writer) *Writer {
	w := &Writer{layout: l, out: out, footer: metadata.NewFileMetadataBuilder(l.schema, l.properties, nil), chunks: make([]chunk, len(l.leaves))}
	for i := range w.chunks {
		w.chunks[i] = chunk{file: w, leaf: &l.leaves[i]}
	}
	return w
}

// Write adds a batch to the current row group.
func (w *Writer) Write(b table.Batch) {
	defer w.borrowScratch()()
	vectors := b.Vectors()
	for i := range w.chunks {
		w.chunks[i].add(&vectors[w.chunks[i].path[0]])
	}
	w.rows += b.Len()
}

// Held is about the memory that Flush would free.
func (w *Writer) Held() (bytes int) {
	for i := range w.chunks {
		bytes += w.chunks[i].held()
	}
	return bytes
}

// placedWriter knows its place in the file, as page writers require.
type placedWriter struct {
	*bufio.Writer
	offset *int64
}

func (p placedWriter) Write(data []byte) (int, error) {
	*p.offset += int64(len(data))
	return p.Writer.Write(data)
}

func (p placedWriter) Tell() int64 { return *p.offset }

func (w *Writer) output() placedWriter {
	const bufferSize = 16 << 10 // joins headers and small pages; large pages pass it by
	out := placedWriter{bufio.NewWriterSize(w.out, bufferSize), &w.offset}
	if w.offset == 0 {
		_, _ = out.Write([]byte(magic)) // a bufio.Writer keeps its error for Flush
	}
	return out
}

// Flush ends the current row group.
func (w *Writer) Flush() error {
	if w.rows == 0 {
		return nil
	}
	defer w.borrowScratch()()
	out, group := w.output(), w.footer.AppendRowGroup()
	group.SetNumRows(w.rows)
	written, ordinal := WrittenGroup{Offset: w.offset, Rows: int64(w.rows)}, int16(len(w.groups))
	for i := range w.chunks {
		start, statistics := w.offset, w.chunks[i].statistics()
		description := group.NextColumnChunk()
		pages, err := file.NewPageWriter(out, w.layout.codec, w.layout.level, description,
			ordinal, int16(i), memory.DefaultAllocator, false, nil, nil)
		if err == nil {
			err = w.chunks[i].writeTo(pages, description)
		}
		if err != nil {
			return err
		}
		written.Chunks = append(written.Chunks, WrittenChunk{w.chunks[i].path[0], w.offset - start, statistics})
	}
	if err := group.Finish(0, ordinal); err != nil {
		return err
	}
	w.rows, w.groups = 0, append(w.groups, written)
	return out.Flush()
}

// Close flushes, and writes the footer. It does not close the output.
func (w *Writer) Close() error {
	if err := w.Flush(); err != nil {
		return err
	}
	footer, err := w.footer.Finish()
	if err != nil {
		return err
	}
	out := w.output()
	size, err := footer.WriteTo(out, nil)
	if err != nil {
		return err
	}
	_, _ = out.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(size)), magic...))
	return out.Flush()
}
