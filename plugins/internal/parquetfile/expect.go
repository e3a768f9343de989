package parquetfile

import (
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"nexus/storage"
)

// spanOf returns the start and end of a column's bytes.
func spanOf(chunk *metadata.ColumnChunkMetaData) [2]int64 {
	start := chunk.DataPageOffset()
	if chunk.HasDictionaryPage() && chunk.DictionaryPageOffset() > 0 {
		start = min(start, chunk.DictionaryPageOffset())
	}
	const uncountedHeader = 100 // parquet-mr 1.2.8 left the dictionary's header out of the size
	return [2]int64{start, start + chunk.TotalCompressedSize() + uncountedHeader}
}

// announce tells a remote file which of its bytes will be read.
func (r *Reader) announce(group int, columns []int) {
	remote, ok := r.from.(storage.Expecter)
	if !ok {
		return
	}
	var spans [][2]int64
	var add func(pqarrow.SchemaField)
	add = func(field pqarrow.SchemaField) {
		for _, child := range field.Children {
			add(child)
		}
		if len(field.Children) > 0 || !field.IsLeaf() {
			return
		}
		if chunk, err := r.file.MetaData().RowGroup(group).ColumnChunk(field.ColIndex); err == nil { // else its read will fail
			spans = append(spans, spanOf(chunk))
		}
	}
	for _, c := range columns {
		add(r.arrow.Manifest.Fields[c])
	}
	remote.Expect(spans)
}
