package parquetfile

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"nexus/table"
)

// randomBatch has a column of each type that is read here, with NULLs and repeats as often as the seed says.
func randomBatch(random *rand.Rand, rows int) table.Batch {
	t := &table.Table{}
	pair := table.RowOf(table.Field{Name: "a", Type: table.Of(table.Boolean)}, table.Field{Name: "b", Type: table.ArrayOf(table.Of(table.String))})
	for i, of := range []table.Type{
		table.Of(table.Int), table.Of(table.BigInt), table.Of(table.Float), table.Of(table.Double), table.Of(table.Date),
		table.Of(table.Timestamp), table.DecimalOf(9, 2), table.DecimalOf(18, 4), table.Of(table.String), table.Of(table.Bytes),
		table.Of(table.Boolean), table.DecimalOf(20, 2), table.DecimalOf(38, 10), table.ArrayOf(table.ArrayOf(table.Of(table.Int))),
		table.MapOf(table.Of(table.String), pair), pair, table.ArrayOf(table.DecimalOf(30, 1)),
	} {
		t.Columns = append(t.Columns, table.Column{Name: fmt.Sprint("c", i), Type: of})
	}
	built := table.NewRows(t)
	for _, column := range built.Columns {
		nulls, distinct := []float64{0, 0, 0.001, 0.3, 0.9, 1}[random.IntN(6)], []int64{1, 5, 300, 1e8}[random.IntN(4)]
		for range rows {
			appendRandom(random, column, nulls, distinct)
		}
	}
	built.EndInserts(rows)
	return built.Batch()
}

func appendRandom(random *rand.Rand, column *table.Builder, nulls float64, distinct int64) {
	switch n, id := random.Int64N(distinct)-distinct/2, column.Type.ID; {
	case random.Float64() < nulls:
		column.Null()
	case id == table.Row:
		for _, part := range column.Children {
			appendRandom(random, part, nulls, distinct)
		}
		column.Close()
	case column.Type.Nested():
		for i := range random.IntN(4) {
			if id == table.Map {
				column.Children[0].String(fmt.Sprint("k", i))
			}
			appendRandom(random, column.Children[len(column.Children)-1], nulls, distinct)
		}
		column.Close()
	case id == table.String || id == table.Bytes:
		column.String(strings.Repeat(fmt.Sprint(n, "\x00"), int(n&7)))
	case id == table.Float || id == table.Double:
		column.Float(float64(n) / 4)
	case id == table.Boolean:
		column.Bool(n&1 == 1)
	default:
		column.Int(n)
	}
}

func writtenByArrow(t testing.TB, random *rand.Rand, b table.Batch) []byte {
	var data bytes.Buffer
	properties := parquet.NewWriterProperties(parquet.WithStoreDecimalAsInteger(true), parquet.WithDictionaryDefault(random.IntN(3) > 0),
		parquet.WithDataPageVersion(parquet.DataPageVersion(random.IntN(2))), parquet.WithDataPageSize(1<<(6+random.IntN(12))),
		parquet.WithBatchSize(100), parquet.WithDictionaryPageSizeLimit(1<<(8+random.IntN(12))),
		parquet.WithCompression([]compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Zstd}[random.IntN(3)]))
	whole := array.NewTableFromRecords(b.Table.Arrow(), []arrow.RecordBatch{b.Rows})
	if err := pqarrow.WriteTable(whole, &data, 1<<20, properties, pqarrow.DefaultWriterProps()); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

func TestReadsWhatArrowWrote(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		want := randomBatch(random, 1+random.IntN(3000))
		r, err := NewReader(bytes.NewReader(writtenByArrow(t, random, want)))
		if err != nil {
			t.Fatal(err)
		}
		group, err := r.Group(t.Context(), 0, want.Table.All())
		if err != nil {
			t.Fatal(err)
		}
		for at := 0; at < want.Len(); {
			arrays, rows, err := group.Next(1 + random.IntN(900))
			if err != nil || rows == 0 {
				t.Fatalf("seed %d, row %d: %d rows, %v", seed, at, rows, err)
			}
			for i, got := range arrays {
				if _, byArrow := group.columns[i].(arrowColumn); byArrow || !array.SliceEqual(got, 0, int64(rows), want.Rows.Column(i), int64(at), int64(at+rows)) {
					t.Fatalf("seed %d: column %d (read by arrow-go: %v) differs from row %d on", seed, i, byArrow, at)
				}
			}
			at += rows
		}
		group.Close()
	}
}

func TestArrowReadsWhatWasWritten(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 2))
		want := randomBatch(random, 3*recentAfterRows)
		layout, err := NewLayout(want.Table, WriterOptions{Codec: compress.Codecs.Snappy})
		if err != nil {
			t.Fatal(err)
		}
		var data bytes.Buffer
		w := layout.NewWriter(&data)
		for at := 0; at < want.Len(); at += 1024 {
			w.Write(want.Slice(at, at+1024))
		}
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		got, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(data.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
		if err != nil {
			t.Fatal(err)
		}
		for i, column := range want.Rows.Columns() {
			if !array.ChunkedEqual(got.Column(i).Data(), arrow.NewChunked(column.DataType(), []arrow.Array{column})) {
				t.Errorf("seed %d: column %d differs", seed, i)
			}
		}
		checkBounds(t, w.Groups()[0], writtenByArrow(t, random, want))
	}
}

// checkBounds compares the statistics with those of the same rows in another file.
func checkBounds(t *testing.T, got WrittenGroup, other []byte) {
	r, err := NewReader(bytes.NewReader(other))
	if err != nil {
		t.Fatal(err)
	}
	for i, chunk := range got.Chunks {
		theirs, _ := r.file.MetaData().RowGroup(0).ColumnChunk(i)
		want, _ := theirs.Statistics()
		if chunk.HasMin && (!bytes.Equal(chunk.Min, want.EncodeMin()) || !bytes.Equal(chunk.Max, want.EncodeMax())) {
			t.Errorf("%s has the bounds %x and %x, not %x and %x", theirs.PathInSchema(), chunk.Min, chunk.Max, want.EncodeMin(), want.EncodeMax())
		}
	}
}

// FuzzPages damages the pages of a file, and leaves its footer.
func FuzzPages(f *testing.F) {
	f.Add(uint64(1), uint16(30), []byte{0xFF, 0xFF, 0xFF, 0x7F})
	f.Add(uint64(2), uint16(900), []byte{0})
	f.Fuzz(func(t *testing.T, seed uint64, at uint16, damage []byte) {
		random := rand.New(rand.NewPCG(seed%16, 3))
		b := randomBatch(random, 100)
		data := writtenByArrow(t, random, b)
		pages := data[:len(data)/2]
		copy(pages[int(at)%len(pages):], damage)
		r, err := NewReader(bytes.NewReader(data))
		if err != nil {
			return
		}
		group, err := r.Group(context.Background(), 0, b.Table.All())
		if err != nil {
			return
		}
		defer group.Close()
		arrays, _, _ := group.Next(b.Len())
		for _, values := range arrays {
			if err := array.ValidateFull(values); err != nil && !strings.Contains(err.Error(), "utf8") && !strings.Contains(err.Error(), "precision") {
				t.Fatal(err)
			}
		}
	})
}
