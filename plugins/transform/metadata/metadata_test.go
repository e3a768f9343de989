package metadata

import (
	"testing"

	"nexus/sdk/sdktest"
	"nexus/table"
)

func TestConforms(t *testing.T) {
	sdktest.Transform(t, Plugin, "metadata_fields { Table = origin }", sdktest.Sample(sdktest.AllTypes(), 0, 50))
}

func TestColumns(t *testing.T) {
	input := sdktest.Sample(sdktest.Table("shop.orders", "id = bigint"), 1, 2)
	input.Kinds, input.Table.Changelog = []table.Kind{table.Insert, table.Delete}, true
	var sink sdktest.Collector
	run := func(fields string) sdktest.Result {
		return sdktest.Run(t, "source { Feed {} }\ntransform { Metadata { metadata_fields { "+fields+" } } }\nsink { Collect {} }", Plugin, sdktest.Feed(input), sink.Plugin())
	}
	run("Database = db, table = name, RowKind = kind").Must(t)
	sdktest.Equal(t, "rows", sink.Rows(), []string{"+I 1|shop|orders|+I", "-D 2|shop|orders|-D"})
	run("Offset = at").Fails(t, `has no metadata "Offset"`)
	run("Table = id").Fails(t, "a column of its own")
}
