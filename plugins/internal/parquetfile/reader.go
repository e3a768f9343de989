package parquetfile

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"nexus/table"
)

// Reader reads one Parquet file. It is for one goroutine.
type Reader struct {
	from  parquet.ReaderAtSeeker
	file  *file.Reader
	arrow *pqarrow.FileReader
}

// RowGroup is the size of a part of a file that can be read alone.
type RowGroup struct{ Rows, Bytes int64 }

// guard turns a panic of the library, which damaged files can cause, into an error.
func guard(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the Parquet data is damaged: %v", cause)
	}
}

// NewReader reads a file's footer.
func NewReader(from parquet.ReaderAtSeeker) (_ *Reader, err error) {
	defer guard(&err)
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = true // else a whole row group is in memory
	properties.PageStreamingEnabled = true
	r := &Reader{from: from}
	if r.file, err = file.NewParquetReader(from, file.WithReadProps(properties)); err != nil {
		return nil, fmt.Errorf("this is not a whole Parquet file (%w); check file_format_type and file_filter_pattern", err)
	}
	r.file.MetaData().FileMetaData.KeyValueMetadata = nil // one writer's Arrow hints must not change the types
	r.arrow, err = pqarrow.NewFileReader(r.file, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	return r, err
}

// Names lists the file's columns.
func (r *Reader) Names() []string {
	names := make([]string, len(r.arrow.Manifest.Fields))
	for i, f := range r.arrow.Manifest.Fields {
		names[i] = f.Field.Name
	}
	return names
}

// Type returns the type of a column.
func (r *Reader) Type(column int) (table.Type, error) {
	field := r.arrow.Manifest.Fields[column]
	if field.IsLeaf() && r.file.MetaData().Schema.Column(field.ColIndex).PhysicalType() == parquet.Types.Int96 {
		return table.Of(table.Timestamp), nil
	}
	t, err := typeOf(field.Field.Type, 0)
	if err != nil {
		return t, fmt.Errorf("column %q: %w; leave it out with read_columns", field.Field.Name, err)
	}
	return t, nil
}

// RowGroups lists the file's row groups.
func (r *Reader) RowGroups() []RowGroup {
	groups := make([]RowGroup, r.file.NumRowGroups())
	for i := range groups {
		group := r.file.MetaData().RowGroup(i)
		groups[i] = RowGroup{group.NumRows(), group.TotalByteSize()}
	}
	return groups
}

// GroupReader reads some columns of one row group.
type GroupReader struct {
	names   []string
	types   []table.Type
	columns []columnReader
	left    int64
}

// Group starts reading a row group.
func (r *Reader) Group(ctx context.Context, group int, columns []int) (_ *GroupReader, err error) {
	defer guard(&err)
	r.announce(group, columns)
	g := &GroupReader{left: r.file.MetaData().RowGroup(group).NumRows()}
	for _, c := range columns {
		t, err := r.Type(c)
		if err != nil {
			return nil, err
		}
		field := r.arrow.Manifest.Fields[c]
		g.names, g.types = append(g.names, field.Field.Name), append(g.types, t)
		reader, err := r.column(ctx, group, c)
		if err != nil {
			return nil, err
		}
		g.columns = append(g.columns, reader)
	}
	return g, nil
}

func (r *Reader) column(ctx context.Context, group, column int) (columnReader, error) {
	switch own, err := r.nested(group, r.arrow.Manifest.Fields[column]); {
	case err != nil:
		return nil, err
	case own != nil && own.leaf == nil:
		return own, nil
	case own != nil:
		return own.leaf, nil
	}
	leaves := make(map[int]bool)
	for leaf := range r.file.MetaData().Schema.NumColumns() {
		leaves[leaf] = true
	}
	reader, err := r.arrow.GetFieldReader(ctx, column, leaves, []int{group})
	return arrowColumn{reader}, err
}

// Next reads up to most rows, as one array a column. At the end it reads 0.
func (g *GroupReader) Next(most int) (arrays []arrow.Array, rows int, err error) {
	defer guard(&err)
	if rows = int(min(int64(most), g.left)); rows <= 0 {
		return nil, 0, nil
	}
	for i, column := range g.columns {
		values, err := column.read(rows)
		switch {
		case err != nil:
			err = fmt.Errorf("the Parquet data cannot be read: %w", err)
		case values.Len() != rows:
			err = errors.New("the Parquet data is damaged: it has fewer values than rows")
		default:
			values, err = conform(values, g.types[i])
		}
		if err != nil {
			return nil, 0, fmt.Errorf("column %q: %w", g.names[i], err)
		}
		arrays = append(arrays, values)
	}
	g.left -= int64(rows)
	return arrays, rows, nil
}

// Close returns the reader's buffers to their pools.
func (g *GroupReader) Close() {
	for _, column := range g.columns {
		column.close()
	}
}

// maxBatchBytes keeps one read within Arrow's 32-bit offsets.
const maxBatchBytes = 1 << 30

var errBatchSize = errors.New("a few thousand rows hold more than 1 GiB")

type columnReader interface {
	read(rows int) (arrow.Array, error)
	close()
}

type arrowColumn struct{ *pqarrow.ColumnReader }

func (c arrowColumn) read(rows int) (arrow.Array, error) {
	chunks, err := c.NextBatch(int64(rows))
	if err != nil {
		return nil, err
	}
	if len(chunks.Chunks()) == 1 {
		return chunks.Chunk(0), nil
	}
	return array.Concatenate(chunks.Chunks(), memory.DefaultAllocator)
}

func (c arrowColumn) close() { c.Release() }
