package parquetfile

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/klauspost/compress/s2"

	"nexus/table"
)

// Codecs are the ways to compress pages, by SeaTunnel's names.
var Codecs = map[string]compress.Compression{
	"none": compress.Codecs.Uncompressed, "snappy": compress.Codecs.Snappy, "gzip": compress.Codecs.Gzip,
	"zstd": compress.Codecs.Zstd, "brotli": compress.Codecs.Brotli, "lz4": compress.Codecs.Lz4Raw,
}

// quickSnappy is Snappy at the speed of the reference encoder. arrow-go's own searches harder, at
// half the speed.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) Encode(dst, src []byte) []byte { return s2.EncodeSnappy(dst[:cap(dst)], src) }

func (c quickSnappy) EncodeLevel(dst, src []byte, _ int) []byte { return c.Encode(dst, src) }

func init() {
	if standard, err := compress.GetCodec(compress.Codecs.Snappy); err == nil {
		compress.RegisterCodec(compress.Codecs.Snappy, quickSnappy{standard})
	}
}

// WriterOptions choose how a file is written.
type WriterOptions struct {
	Codec compress.Compression
	// Int96 writes timestamps as old Hive and Impala expect them.
	Int96 bool
}

const (
	// smallBatch is the size below which rows are copied together, because arrays have an overhead.
	smallBatch = 512
	pageSize   = 256 << 10
)

// Writer writes one Parquet file. It holds batches until Flush makes a row group of them, so
// between row groups it costs next to no memory.
type Writer struct {
	out     io.Writer
	table   *table.Table
	options WriterOptions
	file    *pqarrow.FileWriter
	batches []table.Batch
	small   *table.Rows
	held    int
}

// NewWriter returns a writer of the rows of t. It never closes out.
func NewWriter(out io.Writer, t *table.Table, options WriterOptions) *Writer {
	return &Writer{out: struct{ io.Writer }{out}, table: t, options: options}
}

// Write adds a batch to the current row group.
func (w *Writer) Write(b table.Batch) {
	if w.held += b.Size(); b.Len() >= smallBatch {
		w.endSmall()
		w.batches = append(w.batches, table.Batch{Table: b.Table, Rows: b.Rows})
		return
	}
	if w.small == nil {
		w.small = table.NewRows(w.table)
	}
	rows := make([]int32, b.Len())
	for i := range rows {
		rows[i] = int32(i)
	}
	if w.small.Copy(b, rows); w.small.Len() >= 2*smallBatch {
		w.endSmall()
	}
}

func (w *Writer) endSmall() {
	if w.small != nil {
		w.batches, w.small = append(w.batches, w.small.Batch()), nil
	}
}

// Held is about the bytes that wait for a Flush.
func (w *Writer) Held() int { return w.held }

// Flush ends the current row group.
func (w *Writer) Flush() error {
	if w.endSmall(); w.file == nil {
		if err := w.open(); err != nil {
			return err
		}
	}
	if len(w.batches) == 0 {
		return nil
	}
	if err := w.file.NewRowGroupChecked(); err != nil {
		return err
	}
	for c, field := range w.table.Arrow().Fields() {
		chunks := make([]arrow.Array, len(w.batches))
		for i, b := range w.batches {
			chunks[i] = b.Rows.Column(c)
		}
		column := arrow.NewChunked(field.Type, chunks)
		if err := w.file.WriteColumnChunked(column, 0, int64(column.Len())); err != nil {
			return err
		}
	}
	w.batches, w.held = nil, 0
	return nil
}

// Close flushes, and writes the footer.
func (w *Writer) Close() error {
	if err := w.Flush(); err != nil {
		return err
	}
	return w.file.Close()
}

func (w *Writer) open() (err error) {
	properties := []parquet.WriterProperty{
		parquet.WithCompression(w.options.Codec), parquet.WithCreatedBy("nexus version 1.0.0"),
		parquet.WithStoreDecimalAsInteger(true), parquet.WithDataPageSize(pageSize), parquet.WithDictionaryDefault(false),
	}
	for c, column := range w.table.Columns {
		if len(w.batches) > 0 && repeats(w.batches[0].Vector(c)) {
			properties = append(properties, parquet.WithDictionaryPath(parquet.ColumnPath{column.Name}, true))
		}
	}
	var arrowOptions []pqarrow.WriterOption
	if w.options.Int96 {
		arrowOptions = append(arrowOptions, pqarrow.WithDeprecatedInt96Timestamps(true), pqarrow.WithCoerceTimestamps(arrow.Nanosecond))
	}
	w.file, err = pqarrow.NewFileWriter(w.table.Arrow(), w.out, parquet.NewWriterProperties(properties...),
		pqarrow.NewArrowWriterProperties(arrowOptions...))
	return err
}

// repeats reports whether a dictionary would pay. For unique values it costs much time and saves nothing.
func repeats(v *table.Vector) bool {
	const sample = 2048
	if v.Type.Nested() || v.Type.ID <= table.Boolean {
		return false
	}
	n := min(v.Len(), sample)
	distinct := make(map[string]struct{})
	for i := range n {
		if distinct[string(v.Bytes(i))] = struct{}{}; len(distinct) > n/2 {
			return false
		}
	}
	return true
}
