package clickhouse

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"nexus/plugins/internal/flaw"
	"nexus/sdk/sdktest"
	"nexus/table"
)

func currentServer() *Server {
	return &Server{Zone: time.UTC, calendar: calendar{firstYear: 1, lastYear: 9999},
		families: map[string]bool{"Bool": true, "Date32": true, "DateTime64": true, "Decimal256": true, "Map": true}}
}

func TestDeclaredColumnsGiveTheirValuesBack(t *testing.T) {
	s := currentServer()
	for seed := range int64(20) {
		b := sdktest.Sample(sdktest.AllTypes(), seed, 50)
		for i, c := range b.Table.Columns {
			if c.Type.ID == table.Null || c.Type.ID == table.Time { // they become strings
				continue
			}
			to := Column{Name: c.Name, Type: ParseType(s.Declare(c))}
			feed, err := NewFeed(i, c.Type, to)
			if err != nil {
				t.Fatal(err)
			}
			p, rows := s.NewPacker(b.Table.Name, []Feed{feed}), b.Table.All()[:0]
			for row := range b.Len() { // a NULL array is refused, and leaves nothing behind
				if p.Add(b.Slice(row, row+1).Rows.Columns(), func(flaw.Value) bool { return false }) == nil {
					rows = append(rows, row)
				}
			}
			block, err := ParseFrame(slices.Concat(p.Block().Frame()...))
			if err != nil || len(rows) < b.Len() && !c.Type.Nested() {
				t.Fatalf("%s took %d rows: %v", c.Name, len(rows), err)
			}
			to.Type.ReadLike(c.Type)
			d := &decoder{r: bytes.NewReader(block.Columns[0].data[0]), zone: s.Zone}
			data, err := d.column(to.Type, to.Type.Read(), len(rows), func(row int, cause error) { t.Errorf("%s, row %d: %v", c.Name, row, cause) })
			if err != nil || !to.Type.Read().Equal(c.Type) {
				t.Fatalf("%s is read as %s: %v", c.Name, to.Type.Read(), err)
			}
			for at, row := range rows {
				if !array.SliceEqual(array.MakeFromData(data), int64(at), int64(at+1), b.Rows.Column(i), int64(row), int64(row+1)) {
					t.Fatalf("seed %d: %s differs in row %d", seed, c.Name, row)
				}
			}
		}
	}
}

func TestTheClockAgreesWithTheStandardLibrary(t *testing.T) {
	zone, _ := time.LoadLocation("Australia/Lord_Howe")
	there, back := clock{zone: zone}, clock{zone: zone}
	for at := time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() < 2025; at = at.Add(17 * time.Minute) {
		_, offset := at.In(zone).Zone()
		wall := there.wall(at.UnixMicro())
		instant, err := back.instant(wall)
		if wall != at.UnixMicro()+int64(offset)*1e6 || err != nil || there.wall(instant) != wall {
			t.Fatalf("at %v: %d, %d, %v", at, wall, instant, err)
		}
	}
}

func FuzzColumns(f *testing.F) {
	for _, declared := range []string{"Array(Nullable(String))", "Map(String, Tuple(`a b` UInt64, c Enum8('x\\'' = 1)))", "Nullable(DateTime64(9, 'UTC'))", "Nested(a UUID)", "Tuple(\n  a FixedString(2))"} {
		f.Add(declared, uint8(1), append([]byte{1}, make([]byte, 40)...))
	}
	f.Fuzz(func(t *testing.T, declared string, rows uint8, wire []byte) {
		column, failed := ParseType(declared), false
		data, err := (&decoder{r: bytes.NewReader(wire), zone: time.UTC}).column(column, column.Read(), int(rows), func(int, error) { failed = true })
		if err == nil && !failed && data.Len() != int(rows) {
			t.Fatalf("%d values, not %d", data.Len(), rows)
		}
		if again := ParseType(column.wire()); column.kind != other && !column.sameLayout(again) {
			t.Fatalf("%q travels as %q, which is another type", declared, column.wire())
		}
	})
}
