package table_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"nexus/sdk/sdktest"
	"nexus/table"
)

func TestTypesReadInEverySpelling(t *testing.T) {
	for text, want := range map[string]string{
		"BIGINT": "bigint", " long ": "bigint", "Timestamp_TZ": "timestamp_tz", "DECIMAL(65,30)": "decimal(65, 30)",
		"ARRAY<array<Decimal(5)>>":                   "array<array<decimal(5, 0)>>",
		"map<date,{a=int\nb{c:string}}>":             "map<date, {a = int, b = {c = string}}>",
		`map<string, {"geo.lat":"map<int, bytes>"}>`: `map<string, {"geo.lat" = map<int, bytes>}>`,
	} {
		if got, err := table.ParseType(text); err != nil || got.String() != want {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", "varchar", "decimal", "decimal(77, 0)", "decimal(2, 3)", "array<int", "map<int>", "map<array<int>, int>", "{}", "{a=int, a=int}", "int x",
		strings.Repeat("array<", 100_000),
	} {
		if got, err := table.ParseType(text); err == nil {
			t.Errorf("%.40q gave %v", text, got)
		}
	}
}

func FuzzParseType(f *testing.F) {
	f.Add(sdktest.AllTypes().RowType().String())
	f.Fuzz(func(t *testing.T, text string) {
		first, err := table.ParseType(text)
		if err != nil {
			return
		}
		if second, err := table.ParseType(first.String()); err != nil || !second.Equal(first) || first.Arrow() == nil {
			t.Errorf("%s reads back as %s, %v", first, second, err)
		}
	})
}

func TestBuiltArraysAreValidAndCopyExactly(t *testing.T) {
	whole := sdktest.Sample(sdktest.AllTypes(), 0, 300)
	for _, column := range whole.Rows.Columns() {
		if err := array.ValidateFull(column); err != nil {
			t.Error(err)
		}
	}
	lines := sdktest.Lines(whole)
	sdktest.Equal(t, "taken rows", sdktest.Lines(whole.Slice(101, 200).Take([]int32{7, 0, 98, 7})), []string{lines[108], lines[101], lines[199], lines[108]})
}

func TestTruncateTakesBackWholeAndHalfRows(t *testing.T) {
	from := sdktest.Sample(sdktest.AllTypes(), 0, 50)
	rows := table.NewRows(from.Table)
	for row := range int32(from.Len()) {
		for _, copied := range []int32{row, 49 - row} {
			for c, v := range from.Vectors() {
				rows.Columns[c].Copy(&v, int(copied))
			}
			rows.End(table.Insert)
		}
		rows.Columns[from.Table.Index("c_array")].Children[0].Int(7)
		rows.Truncate(int(row) + 1)
	}
	sdktest.Equal(t, "rows", sdktest.Lines(rows.Batch()), sdktest.Lines(from))
}

func TestAProjectionKeepsOnlyWholeKeys(t *testing.T) {
	full := sdktest.Table("t", "a = int, b = int, c = int")
	full.PrimaryKey = table.Key{Columns: []table.KeyColumn{{Name: "a"}, {Name: "b"}}}
	renamed := full.Project([]int{1, 0}, []string{"x", "a"})
	sdktest.Equal(t, "the key", renamed.PrimaryKey.Names(), []string{"a", "x"})
	if half := full.Project([]int{0, 2}, nil); half.PrimaryKey.Columns != nil || renamed.Columns[0].Identity() != "b" {
		t.Errorf("got the key %v, and the column %v", half.PrimaryKey, renamed.Columns[0])
	}
}
