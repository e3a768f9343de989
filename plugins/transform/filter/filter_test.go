package filter_test

import (
	"testing"

	"nexus/plugins/transform/filter"
	"nexus/sdk/sdktest"
)

func TestConformance(t *testing.T) {
	sdktest.Transform(t, filter.Plugin, "exclude_fields = [c_int]", sdktest.Sample(sdktest.AllTypes(), 0, 50))
}

func TestKeepsTheChosenColumns(t *testing.T) {
	var c sdktest.Collector
	run := func(options string) sdktest.Result {
		return sdktest.Run(t, "source { Feed {} }\ntransform { Filter { "+options+" } }\nsink { Collect {} }",
			sdktest.Feed(sdktest.Sample(sdktest.Table("t", "id = int, age = int, city = string"), 0, 1)), filter.Plugin, c.Plugin())
	}
	for options, want := range map[string][]string{"include_fields = [city, id]": {"city", "id"}, "fields = [age]": {"age"}, "exclude_fields = [age]": {"id", "city"}} {
		run(options).Must(t)
		sdktest.Equal(t, options, c.Tables()["t"].ColumnNames(), want)
	}
	run("exclude_fields = [ctiy]").Fails(t, `job.conf:2:22: table t has no column "ctiy"; did you mean "city"?`)
	run("exclude_fields = [id, age, city]").Fails(t, "no column of table t is left")
	run("exclude_fields = [id], include_fields = [age]").Fails(t, "either include_fields or exclude_fields")
}
