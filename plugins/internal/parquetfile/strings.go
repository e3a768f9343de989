package parquetfile

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"nexus/table"
)

// stringColumn reads a string or bytes column that is not nested. It copies values straight from
// their page, in a third of the time that arrow-go's builder takes.
type stringColumn struct {
	chunk    *file.ByteArrayColumnChunkReader
	builder  *table.Builder
	optional bool
	values   []parquet.ByteArray
	levels   []int16
	// bytesPerRow is that of the last read.
	bytesPerRow float64
}

func (c *stringColumn) read(rows int) (arrow.Array, error) {
	const headroom = 1.06
	c.values, c.levels = slices.Grow(c.values[:0], rows)[:rows], slices.Grow(c.levels[:0], rows)[:rows]
	c.builder.Reserve(rows, int(headroom*c.bytesPerRow*float64(rows)))
	size := 0
	for c.builder.Len() < rows {
		total, present, err := c.chunk.ReadBatchInPage(int64(rows-c.builder.Len()), c.values, c.levels, nil)
		if err == nil {
			err = c.chunk.Err()
		}
		if err != nil {
			return nil, err
		}
		if total == 0 {
			break
		}
		values := c.values[:present]
		for _, level := range c.levels[:total] {
			if c.optional && level == 0 {
				c.builder.Null()
				continue
			}
			c.builder.Bytes(values[0])
			if size, values = size+len(values[0]), values[1:]; size > maxBatchBytes {
				return nil, errBatchSize
			}
		}
	}
	c.bytesPerRow = float64(size) / float64(rows)
	return c.builder.Finish(), nil
}

func (c *stringColumn) close() { _ = c.chunk.Close() } // it only frees buffers
