package fieldmapper_test

import (
	"testing"

	"nexus/plugins/transform/fieldmapper"
	"nexus/sdk/sdktest"
	"nexus/table"
)

func TestConformance(t *testing.T) {
	sdktest.Transform(t, fieldmapper.Plugin, "field_mapper { c_row = r, id = id }", sdktest.Sample(sdktest.AllTypes(), 0, 50))
}

func TestRenamesColumnsAndTheirKeyAndKeepsKinds(t *testing.T) {
	rows := table.NewRows(sdktest.Table("t", "a = int, b = int, c = int"))
	rows.Table.PrimaryKey.Columns = []table.KeyColumn{{Name: "a"}}
	for i, column := range rows.Columns {
		column.Int(int64(i))
	}
	rows.End(table.Delete)
	var c sdktest.Collector
	feed := sdktest.Feed(rows.Batch())
	run := func(mapping string) sdktest.Result {
		return sdktest.Run(t, "source { Feed {} }\ntransform { FieldMapper { field_mapper { "+mapping+" } } }\nsink { Collect {} }", feed, fieldmapper.Plugin, c.Plugin())
	}
	run("c = a, a = c").Must(t)
	sdktest.Equal(t, "rows, columns and key", append(append(c.Rows(), c.Tables()["t"].ColumnNames()...), c.Tables()["t"].PrimaryKey.Names()...),
		[]string{"-D 2|0", "a", "c", "c"})
	run("a = x, b = x").Fails(t, `column "b" has no name of its own`)
	run("z = x").Fails(t, `table t has no column "z"`)
}
