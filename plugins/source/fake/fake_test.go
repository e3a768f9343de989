package fake_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"nexus/plugins/source/fake"
	"nexus/sdk"
	"nexus/sdk/sdktest"
)

func run(t *testing.T, options string) (sdktest.Result, []string) {
	var c sdktest.Collector
	result := sdktest.Run(t, "source { FakeSource { "+options+"\n} }\nsink { Collect {} }", fake.Plugin, c.Plugin())
	return result, slices.Sorted(slices.Values(c.Rows()))
}

var everyType = fmt.Sprintf("schema.fields = %q", sdktest.AllTypes().RowType())

func TestConformance(t *testing.T) {
	sdktest.Source(t, fake.Plugin, "seed = 1, row.num = 50, parallelism = 2, "+everyType)
}

func TestOptionsShapeTheRows(t *testing.T) {
	for _, c := range []struct {
		options, row string
		count        int
	}{
		{"schema.fields { s = string, b = boolean }", `[a-zA-Z]{5}\|(true|false)`, 5},
		{"row.num = 7, parallelism = 3, split.num = 2, string.length = 2, schema.fields { s = string }", `\w\w`, 21},
		{`row.num = 99, int.min = -2, int.max = 1, tinyint.template = [7], double { min = 4, max = 4.9 }, schema.fields { i = int, t = tinyint, d = double }`, `(-2|-1|0|1)\|7\|4\.[0-8]\d*`, 99},
		{`string.template = [a], array.size = 2, schema.fields { l = "array<string>", m = "map<string, string>" }`, `\["a","a"\]\|\[\{"key":"a","value":"a"\}\]`, 5},
		{`date.year.template = [2023], date.month.template = [2], date.day.template = [31], time.hour.template = [9], schema.fields { t = timestamp }`, `2023-02-28.09:\d\d:\d\dZ?`, 5},
		{`schema.columns = [{ name = a, type = "decimal(4, 2)", defaultValue = 1.5 }, { name = d, type = date, defaultValue = CURRENT_DATE }]`, `1\.5\|2\d{3}-\d\d-\d\d`, 5},
		{`realistic = true, generators { code = "A-###" }, schema.fields { name = string, work_email = string, code = string }`, `\S+ .+\|\S+@\S+\.\w+\|A-\d{3}`, 5},
		{`row.num = 4, tables_configs = [{ row.num = 3, schema { table = a, fields { n = "null" } } }, { schema { table = b, fields { n = "null" } } }]`, `\(null\)`, 7},
	} {
		result, rows := run(t, c.options)
		wrong := slices.IndexFunc(rows, func(row string) bool { return !regexp.MustCompile(`^\+I ` + c.row + "$").MatchString(row) })
		if result.Must(t); wrong >= 0 || len(rows) != c.count {
			t.Errorf("%s gave %q", c.options, rows)
		}
	}
}

func TestGivenRowsKeepTheirKindsAndDigits(t *testing.T) {
	result, rows := run(t, `schema.fields { id = int, zip = string, n = "decimal(30, 8)" }
		rows = [{ fields = [1, 007, 1234567890123456789012.12345678] }, { kind = delete, fields { zip = "null" } }]`)
	result.Must(t)
	sdktest.Equal(t, "rows", rows, []string{"+I 1|007|1234567890123456789012.12345678", "-D (null)|null|(null)"})
}

func TestAutoIncrementCountsAcrossReaders(t *testing.T) {
	_, rows := run(t, "row.num = 2, parallelism = 2, auto.increment { enabled = true, start = 6 }, schema { fields { id = int }, primaryKey { columnNames = [id] } }")
	sdktest.Equal(t, "rows", rows, []string{"+I 6", "+I 7", "+I 8", "+I 9"})
}

func TestOnlyASeedRepeatsRows(t *testing.T) {
	rows := func(options string) []string { _, rows := run(t, everyType+"\n"+options); return rows }
	if !slices.Equal(rows("seed = 1, row.num = 6"), rows("seed = 1, row.num = 2, parallelism = 3")) ||
		slices.Equal(rows("seed = 1"), rows("seed = 2")) || slices.Equal(rows(""), rows("")) {
		t.Error("rows do not follow the seed")
	}
}

func TestAResumedRunMakesTheSameRowsWithoutASeed(t *testing.T) {
	var first, second sdktest.Collector
	job := &sdktest.Job{Text: "env { job.mode = STREAMING }\nsource { FakeSource { " + everyType + " } }\nsink { Collect {} }", Plugins: []sdk.Plugin{fake.Plugin, first.Plugin()}}
	job.Store.CrashAt(3) // just after the plan is saved
	job.Run(t.Context()).Fails(t, "crashed")
	job.Store.CrashAt(0)
	plan, err := job.Store.Load()
	job.Text = job.Text[len("env { job.mode = STREAMING }"):]
	if job.Run(t.Context()).Must(t); err != nil || job.Store.Save(plan) != nil {
		t.Fatal(err)
	}
	job.Plugins[1] = second.Plugin()
	job.Run(t.Context()).Must(t)
	sdktest.Equal(t, "rows", second.Rows(), first.Rows())
}

func TestBurstsAreAPauseApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if result, rows := run(t, "row.num = 100, split.num = 5, split.read-interval = 3000, "+everyType); result.Report.Elapsed != 12*time.Second || len(rows) != 100 {
			t.Errorf("%d rows took %v", len(rows), result.Report.Elapsed)
		}
	})
}

func TestImpossibleOptionsAreRefused(t *testing.T) {
	for options, want := range map[string]string{
		"schema.fields { id = itn }":                                                                                      `1:44: there is no type "itn"; did you mean "int"?`,
		"schema.fields { id = int }, rows = [{ fields = [x] }]":                                                           `1:71: column "id": "x" is not an int`,
		"schema.fields { id = int }, rows = [{ fields = [1, 2] }]":                                                        "the row has 2 values, and the schema 1 columns",
		"schema.fields { id = int }, int.min = 5, int.max = 4":                                                            "int.min is above int.max",
		"schema.fields { s = string }, string.fake.mode = template":                                                       "no string.template",
		"schema.fields { s = string }, generators { s = emial }":                                                          `did you mean "email"?`,
		`schema.fields { l = "array<array<int>>" }, array.size = 100000`:                                                  "larger than 64 MiB",
		"schema { fields { id = int }, primaryKey { columnNames = [no] } }":                                               `has no column "no"`,
		"row.num = 200, auto.increment.enabled = true, schema { fields { id = tinyint }, primaryKey.columnNames = [id] }": "would not fit",
	} {
		result, _ := run(t, options)
		result.Fails(t, want)
	}
}
