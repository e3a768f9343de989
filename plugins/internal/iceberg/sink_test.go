package iceberg_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"

	"nexus/engine/checkpoint"
	"nexus/plugins/internal/iceberg"
	sink "nexus/plugins/sink/iceberg"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

// allTypes has the types that Iceberg holds.
func allTypes() *table.Table {
	all := sdktest.AllTypes()
	return all.Project(slices.DeleteFunc(all.All(), func(i int) bool { return i == all.Index("c_null") || i == all.Index("c_wide") }), nil)
}

var pairs = sdktest.Table("shop.t", "id = bigint, v = string")

func TestSinkSuite(t *testing.T) {
	for name, options := range map[string]string{"append": "", "upsert": byID + `iceberg.table.partition-keys = c_boolean`} {
		t.Run(name, func(t *testing.T) {
			sdktest.Sink(t, sdktest.SinkSuite{Plugin: sink.Plugin, Table: allTypes(), ExactlyOnce: true, NewTarget: func(t *testing.T) (string, func(string) []int64) {
				l := newLake(t)
				return l.options(options), func(string) (ids []int64) {
					if l.snapshots() == 0 {
						return nil
					}
					for _, line := range l.read("schema.fields { id = bigint }") {
						ids = append(ids, must(strconv.ParseInt(line[len("+I "):], 10, 64)))
					}
					return ids
				}
			}})
		})
	}
}

func TestEveryTypeComesBackUnderEveryPartitioning(t *testing.T) {
	sample := sdktest.Sample(allTypes(), 0, 40)
	for _, keys := range []string{
		"", "c_boolean, c_tinyint, c_bigint, c_float, c_double, c_decimal, c_string, c_bytes, c_date, c_time, c_timestamp, c_instant",
		"years(c_date), months(c_timestamp), days(c_instant)", "hours(c_timestamp), day(c_date)",
		"bucket(id, 4), bucket(3, c_string), bucket(c_decimal, 2), truncate(c_money, 1000), truncate(c_bytes, 1), truncate(c_smallint, 100)",
	} {
		l := newLake(t)
		options := fmt.Sprintf("iceberg.table.partition-keys = %q\n", keys)
		l.write(batch, options, act{Batch: sample}).Must(t)
		l.write(batch, options+"overwrite = true", act{Batch: sample}).Must(t)
		l.write(batch, options+byID, act{Batch: sample.Slice(0, 20)}).Must(t)
		sdktest.Equal(t, keys, l.read(""), sorted(sdktest.Lines(sample)))
		l.compact()
		sdktest.Equal(t, "after compaction, "+keys, l.read(""), sorted(sdktest.Lines(sample)))
		if _, deletes := l.files(); deletes > 0 {
			t.Errorf("%d delete files are left under %q", deletes, keys)
		}
	}
}

func TestPartitionKeys(t *testing.T) {
	input := rows(sdktest.Table("t", `"order date" = date, "地区" = string, a = decimal(4, 1), b = decimal(30, 1), r = {n = int}`), `2024-02-29|a/b %20|1|2|{"n":1}`)
	for keys, phrase := range map[string]string{
		"c": `no column "c"`, "days(a)": `"a" is a decimal(4, 1)`, "bucket(a)": "is no partition key", "r": `"r" is a struct`, "a, b": "cannot write manifests",
	} {
		newLake(t).write(batch, fmt.Sprintf("iceberg.table.partition-keys = %q", keys), input).Fails(t, phrase)
	}
	l := newLake(t)
	for range 2 {
		l.write(batch, `overwrite = true, iceberg.table.partition-keys = ["months(order date)", "地区"]`, input).Must(t)
	}
	l.has("", sdktest.Lines(input.Batch)[0][len("+I "):])
}

// Case 9.
func TestDecimalsAreExactOrRefused(t *testing.T) {
	l := newLake(t)
	const row = "1|500.00|-12345678901234567890.000000000000000001"
	fitting := rows(sdktest.Table("dc", "id = int, a = decimal(12, 2), b = decimal(38, 18)"), row)
	l.write(batch, "", rows(sdktest.Table("dc", "id = int, c = decimal(65, 30)"), "1|0.000000000000000000000000000001")).Fails(t, `column "c"`, "38 digits", "CAST(c AS STRING)")
	if l.stored() != nil || l.snapshots() > 0 {
		t.Fatal("a refused job left files")
	}
	l.write(batch, "", fitting).Must(t)
	l.has("schema.fields { id = int, a = string, b = string }", row)
}

func TestOverwriteReplacesPartitionsOnceAtTheEnd(t *testing.T) {
	l := newLake(t)
	l.write(batch, "iceberg.table.partition-keys = v", rows(pairs, "1|a", "2|b", "3|(null)")).Must(t)
	staged := func(files int) act {
		return act{call: func(ctx context.Context) {
			waitFor(ctx, func() bool { return len(l.stored()) == files })
			l.has("", "1|a", "2|b", "3|(null)")
		}}
	}
	l.write("env { checkpoint.interval = 1 }\n", "overwrite = true", rows(pairs, "4|a"), staged(4), rows(pairs, "5|a"), staged(5), rows(pairs, "6|(null)")).Must(t)
	l.has("", "2|b", "4|a", "5|a", "6|(null)")
	l.write(batch, "overwrite = true", rows(pairs)).Must(t)
	if l.snapshots() != 2 {
		t.Errorf("two jobs with rows made %d snapshots", l.snapshots())
	}
	l.write(stream, "overwrite = true", rows(pairs)).Fails(t, "STREAMING job has no end")
}

func TestSaveModes(t *testing.T) {
	l := newLake(t)
	l.write(batch, "schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST", rows(pairs, "1|a")).Fails(t, "there is no table db.t")
	l.write(batch, "iceberg.table.partition-keys = v, data_save_mode = ERROR_WHEN_DATA_EXISTS", rows(pairs, "1|a", "2|b")).Must(t)
	l.write(batch, "data_save_mode = ERROR_WHEN_DATA_EXISTS", rows(pairs, "3|c")).Fails(t, "already has rows")
	l.write(batch, "data_save_mode = DROP_DATA", rows(pairs, "3|c"), then(func() { l.has("", "1|a", "2|b") })).Must(t)
	l.has("", "3|c")
	l.write(stream, "data_save_mode = DROP_DATA", rows(pairs, "4|d"), l.committed(3), rows(pairs, "5|e")).Must(t)
	l.has("", "4|d", "5|e")
	idle := act{call: func(ctx context.Context) { waitFor(ctx, func() bool { return len(l.read("")) == 0 }) }}
	l.write(stream, "data_save_mode = DROP_DATA", rows(pairs), idle, rows(pairs, "6|f")).Must(t)
	l.has("", "6|f")
	l.write(batch, "data_save_mode = DROP_DATA", rows(pairs)).Must(t)
	l.has("")
	l.write(batch, "schema_save_mode = RECREATE_SCHEMA, iceberg.table.auto-create-props { owner.team = data }", rows(sdktest.Table("t", "n = int"), "7")).Must(t)
	l.has("", "7")
	properties := l.version().Meta.Properties()
	if properties["owner.team"] != "data" || strings.Contains(fmt.Sprint(properties), "nexus.run") {
		t.Errorf("the properties are %v", properties)
	}
}

func TestEveryFormatVersionTakesAppendsAndOverwrites(t *testing.T) {
	for _, version := range []string{"1", "3"} {
		l := newLake(t)
		l.write(batch, "iceberg.table.partition-keys = v, iceberg.table.auto-create-props { format-version = "+version+" }", rows(pairs, "1|a", "2|b")).Must(t)
		l.write(batch, "", rows(pairs, "3|b")).Must(t)
		l.write(batch, "overwrite = true", rows(pairs, "4|a")).Must(t)
		l.has("", "2|b", "3|b", "4|a")
		l.write(batch, byID, rows(pairs, "4|b")).Fails(t, "format version "+version)
	}
}

func TestBranchesAndManyTables(t *testing.T) {
	l := newLake(t)
	l.write(batch, `table = "${table_name}"`, rows(pairs, "1|a"), rows(sdktest.Table("shop.u", "n = int"), "9")).Must(t)
	l.write(batch, "iceberg.table.commit-branch = audit", rows(pairs, "2|b")).Must(t)
	l.has("", "1|a")
	l.has("table_list = [{ table = t, branch = audit }, { table = u }]", "1|a", "2|b", "9")
	l = newLake(t)
	l.write(batch, "", rows(pairs, "1|a"), rows(sdktest.Table("shop.u", "id = int, n = int"), "2|9")).Must(t)
	l.has("", "1|a|(null)", "2|(null)|9")
}

func TestAnExistingTableTakesWhatItCanHold(t *testing.T) {
	l := newLake(t)
	tables := must(l.connection.Open(t.Context()))
	_ = tables.CreateNamespace(t.Context(), []string{"db"}, nil)
	must(tables.CreateTable(t.Context(), l.Identifier(), ice.NewSchema(0,
		ice.NestedField{ID: 1, Name: "ID", Type: ice.Int64Type{}, Required: true},
		ice.NestedField{ID: 2, Name: "u", Type: ice.UUIDType{}},
		ice.NestedField{ID: 3, Name: "f", Type: ice.FixedTypeOf(2)},
		ice.NestedField{ID: 4, Name: "d", Type: ice.DecimalTypeOf(20, 4)},
		ice.NestedField{ID: 5, Name: "r", Type: &ice.StructType{FieldList: []ice.NestedField{
			{ID: 6, Name: "a", Type: ice.Int64Type{}, Required: true}, {ID: 7, Name: "b", Type: ice.StringType{}},
		}}})))
	const id = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
	input := sdktest.Table("t", "r = {a = int}, d = decimal(5, 2), f = bytes, u = string, id = smallint")
	for row, phrase := range map[string]string{
		`{"a":1}|1|xy|` + id + `|(null)`: `"ID": it is NULL`, `{"a":1}|1|xy|no|1`: `"no" is not a uuid`,
		`{"a":1}|1|xyz|` + id + `|1`: "3 bytes", `{}|1|xy|` + id + `|1`: "in a: it is NULL",
	} {
		l.write(batch, "", rows(input, row)).Fails(t, phrase)
	}
	l.write(batch, "case_sensitive = true", rows(input)).Fails(t, `no column "id"`)
	l.write(batch, "", rows(sdktest.Table("t", "id = string, d = decimal(20, 5)"))).Fails(t, `"ID": a string does not fit a long`, `column "d"`)
	l.write(batch, "", rows(sdktest.Table("t", "u = string"))).Fails(t, `"ID": the table requires a value`)
	if l.stored() != nil {
		t.Fatalf("failed jobs left %v", l.stored())
	}
	for range 2 {
		l.write(batch, "iceberg.table.primary-keys = u, iceberg.table.upsert-mode-enabled = true", rows(input, `{"a":1}|-2.5|xy|`+id+`|3`)).Must(t)
	}
	l.compact()
	l.has("", `3|`+id+`|eHk=|-2.5|{"a":1,"b":null}`)
	wider := rows(sdktest.Table("t", "id = int, d = decimal(30, 4), r = {c = int, a = int}, more = int"), `4|1|{"c":2,"a":5}|6`)
	l.write(batch, "", wider).Fails(t, "schema-evolution-enabled = true")
	l.write(batch, "iceberg.table.schema-evolution-enabled = true", wider).Must(t)
	l.has("", `3|`+id+`|eHk=|-2.5|{"a":1,"b":null,"c":null}|(null)`, `4|(null)|(null)|1|{"a":5,"b":null,"c":2}|6`)
}

func TestSchemaChangesAreFollowedOnceThroughAnyCrash(t *testing.T) {
	version := func(columns string, edit func(c []table.Column)) *table.Table {
		t := changelog(columns)
		edit(t.Columns)
		return t
	}
	first := changelog("id = int, a = string, b = string, n = int, x = int")
	swapped := version("id = bigint, b = string, a = string, n = int", func(c []table.Column) { c[1].ID, c[2].ID = "a", "b" })
	last := version("id = bigint, b = string, a = string, n = string, x = int, tier = int", func(c []table.Column) {
		c[1].ID, c[2].ID, c[5].Default = "a", "b", new("5")
	})
	for step := 1; ; step += 2 {
		l := newLake(t)
		job := l.job(stream, `iceberg.table.partition-keys = "bucket(id, 2)"`, rows(first, "1|a1|b1|10|7", "2|a2|b2|20|7", "3|a3|b3|30|7"),
			act{alter: swapped}, rows(swapped, "-D 2|a2|b2|20", "5000000000|a4|b4|40"), act{alter: last}, rows(last, "+U 3|a3|b3|many|8|9"))
		crashed := job.Store.CrashAt(step)
		result := job.Run(t.Context())
		ended := !crashed()
		if job.Store.CrashAt(0); !ended && (job.Store.Bytes() != nil || l.snapshots() == 0) {
			result = job.Run(t.Context())
		} else if !ended {
			result.Err = nil
		}
		result.Must(t)
		l.has("", "1|a1|b1|10|(null)|5|7", "3|a3|b3|many|8|9|(null)", "5000000000|a4|b4|40|(null)|5|(null)")
		sdktest.Equal(t, "columns", iceberg.NamesOf(l.version().Meta.CurrentSchema().Fields()), []string{"id", "b", "a", "n", "x", "tier", "x_dropped_5"})
		if ended {
			return
		}
	}
}

func TestDestructiveChanges(t *testing.T) {
	l, first, narrow, emptied, dropped := newLake(t), changelog("id = int, v = int"), changelog("id = int"), changelog("id = int"), changelog("id = int")
	narrow.Prunes, emptied.Generation, dropped.Generation, dropped.Dropped = true, 1, 1, true
	l.write(stream, "iceberg.table.schema-evolution-enabled = false", rows(narrow), act{alter: first}).Fails(t, `no column "v"`)
	l.write(stream, "schema_save_mode = RECREATE_SCHEMA", rows(first, "1|2"), act{alter: narrow}, then(func() { l.has("", "1") }),
		act{alter: emptied}, rows(emptied, "3"), l.committed(3), then(func() { l.has("", "3") }), act{alter: dropped}).Must(t)
	if _, err := l.Load(t.Context()); !iceberg.IsMissing(err) {
		t.Errorf("the table was not dropped: %v", err)
	}
}

func TestThousandsOfPartitionsGetOneFileEach(t *testing.T) {
	const partitions, batches = 1000, 14
	l, wide, padding := newLake(t), sdktest.Table("t", "id = int, p = int, pad = string"), strings.Repeat("x", 1000)
	var acts []act
	for b := range batches {
		var lines []string
		for p := range partitions {
			lines = append(lines, fmt.Sprintf("%d|%d|%s", b%(batches-1)*partitions+p, p, padding))
		}
		acts = append(acts, rows(wide, lines...))
	}
	l.write("env { parallelism = 64 }\n", byID+"iceberg.table.partition-keys = p", acts...).Must(t)
	if got := slices.Compact(l.read("schema.fields { id = int }")); len(got) != (batches-1)*partitions || len(l.read("")) != len(got) {
		t.Errorf("there are %d rows", len(got))
	}
	if data, _ := l.files(); data > 3*partitions { // the keys reach three writers
		t.Errorf("there are %d data files", data)
	}
}

// Case 34, first half.
func TestConcurrentJobsAllCommit(t *testing.T) {
	l := newLake(t)
	var jobs sync.WaitGroup
	var want []string
	for job := range 3 {
		var acts []act
		for i := range 10 {
			want = append(want, fmt.Sprintf("%d|%d", i, job))
			acts = append(acts, rows(pairs, want[len(want)-1]), act{call: func(ctx context.Context) { _ = sdk.Sleep(ctx, 8*time.Millisecond) }})
		}
		jobs.Go(func() {
			if result := l.write(stream, "", acts...); result.Err != nil {
				t.Error(result.Err)
			}
		})
	}
	jobs.Wait()
	l.has("", want...)
}

func TestStateThatNoLongerFitsIsRefused(t *testing.T) {
	l := newLake(t)
	var backup []byte
	var job *sdktest.Job
	ctx, stop := context.WithCancel(t.Context())
	job = l.job(stream, "", rows(pairs, "1|a"), l.committed(1), then(func() { backup = job.Store.Bytes() }), rows(pairs, "2|b"), l.committed(2), then(stop))
	job.Run(ctx).Must(t)
	if err := job.Store.Save(must(checkpoint.Decode(backup))); err != nil {
		t.Fatal(err)
	}
	job.Run(t.Context()).Fails(t, "the state is an old copy")
	l.has("", "1|a", "2|b")

	l = newLake(t)
	ctx, stop = context.WithCancel(t.Context())
	job = l.job(batch, "", rows(pairs, "1|a"), act{call: func(ctx context.Context) { stop(); <-ctx.Done() }})
	job.Run(ctx).Fails(t)
	if err := os.Remove(l.stored()[0]); err != nil {
		t.Fatal(err)
	}
	job.Run(t.Context()).Fails(t, "await a commit, is gone")
}
