package lookup

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"nexus/table"
)

func TestPackedRecordsGiveWhatTheColumnsDo(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 2)), table.Of(table.String)
	for range 300 {
		count, shuffled := 1+random.IntN(40), random.IntN(2) == 0
		keys, first, second := table.NewBuilder(table.Of(table.BigInt)), table.NewBuilder(text), table.NewBuilder(text)
		longest := [2]int{1 + random.IntN(36), 1 + random.IntN(20)}
		for row, key := range random.Perm(count) {
			if !shuffled {
				key = row
			}
			keys.Int(int64(key + 7))
			for i, column := range []*table.Builder{first, second} {
				column.String(strings.Repeat("abcdefghij", 5)[random.IntN(10):][:random.IntN(longest[i])])
			}
		}
		shape := table.New("", table.Column{Name: "k", Type: table.Of(table.BigInt)}, table.Column{Name: "a", Type: text}, table.Column{Name: "b", Type: text})
		b := table.NewBatch(shape, []arrow.Array{keys.Finish(), first.Finish(), second.Finish()}, count)
		x := newIndex(b, 1)
		x.packed, x.counted = pack(x.answer, 1), x.isCounted()
		rows := make([]int32, 1+random.IntN(60))
		for i := range rows {
			rows[i] = random.Int32N(int32(count))
		}
		want := b.Take(rows)
		values := x.gatherer(x.soleRows(want.Vector(0)))
		for column := range shape.Columns {
			if got := values(column); !array.Equal(got, want.Rows.Column(column)) {
				t.Fatalf("got %v, want %v", got, want.Rows.Column(column))
			}
		}
	}
}
