package iceberg_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table/dv"

	"nexus/plugins/internal/iceberg"
	"nexus/plugins/internal/parquetfile"
	source "nexus/plugins/source/iceberg"
	"nexus/plugins/transform/sql"
	"nexus/sdk/sdktest"
)

func TestSourceSuite(t *testing.T) {
	l, c := newLake(t), changes{rand.New(rand.NewPCG(1, 8)), map[int]string{}}
	l.write(batch, "iceberg.table.partition-keys = stage", c.next(100, 100)).Must(t)
	first := l.head()
	for _, mode := range deleteModes {
		l.write(stream, mode+"compaction.enabled = false", c.next(100, 40)).Must(t)
	}
	l.has("", c.want()...)
	sdktest.Source(t, source.Plugin, l.options(""))
	sdktest.Source(t, source.Plugin, l.options(fmt.Sprint("changelog = true, start_snapshot_id = ", first)))
}

func TestALargeFileIsReadInParts(t *testing.T) {
	const count = 4000
	l, blobs, random := newLake(t), sdktest.Table("t", "id = int, blob = bytes"), rand.NewChaCha8([32]byte{})
	var acts []act
	var want []string
	for id := range count {
		blob := make([]byte, 9000)
		_, _ = random.Read(blob)
		acts, want = append(acts, rows(blobs, fmt.Sprintf("%d|%s", id, strings.ReplaceAll(string(blob), "|", "")))), append(want, fmt.Sprint(id))
	}
	l.write("env { parallelism = 1 }\n", "iceberg.table.write-props { write.parquet.row-group-size-bytes = 3000000, write.parquet.compression-codec = uncompressed }", acts...).Must(t)
	l.write(batch, byID, rows(blobs, "3999|x")).Must(t)
	l.has("schema.fields { id = int }", want...)
}

func TestTimeTravel(t *testing.T) {
	l := newLake(t)
	var ids, times []int64
	for i, input := range []act{rows(pairs, "1|a"), rows(pairs, "2|b"), rows(sdktest.Table("t", "id = int, n = int"), "3|9")} {
		time.Sleep(2 * time.Millisecond)
		l.write(batch, "iceberg.table.schema-evolution-enabled = true", input).Must(t)
		ids = append(ids, l.head())
		times = append(times, l.version().Meta.SnapshotByID(ids[i]).TimestampMs)
	}
	l.has(fmt.Sprint("use_snapshot_id = ", ids[0]), "1|a")
	l.has(fmt.Sprint("use_snapshot_timestamp = ", times[2]-1), "1|a", "2|b")
	l.has(fmt.Sprint("start_snapshot_id = ", ids[0]), "2|b|(null)", "3|(null)|9")
	l.has(fmt.Sprintf("table_list = [{ startSnapshotId = %d, endSnapshotId = %d }]", ids[0], ids[1]), "2|b")
	l.has(fmt.Sprint("start_snapshot_timestamp = ", times[2]), "3|(null)|9")
	for options, phrase := range map[string]string{
		"use_snapshot_id = 5": "has no snapshot 5", "use_snapshot_timestamp = 5": "no snapshot from 1970", "branch = mian": `did you mean "main"`,
		"table = tt": `did you mean "t"`, "schema.fields { vv = string }": `no column "vv"`, "use_snapshot_id = 1, start_snapshot_id = 2": "remove one",
		`query = "select w from t"`: `no column "w"`, "schema.fields { v = int }": "wider type",
	} {
		job, _ := l.reader(batch, options, "")
		job.Run(t.Context()).Fails(t, phrase)
	}
}

func TestAFilterSkipsFilesButNoRows(t *testing.T) {
	input := sdktest.Table("t", "id = int, at = timestamp, day = date, s = string, d = decimal(9, 2), n = bigint")
	var lines []string
	for id := -12; id < 12; id++ {
		at := time.Unix(int64(id)*43200, 0).UTC()
		n := map[bool]string{true: "(null)", false: fmt.Sprint(id * 10)}[id%4 == 0]
		lines = append(lines, fmt.Sprintf("%d|%s|%s|%c%s|%d.50|%s", id, at.Format(time.DateTime), at.Format(time.DateOnly), 'm'+id, strings.Repeat("é", 20), id, n))
	}
	all := rows(input, lines...)
	for _, keys := range []string{"id", "days(at), bucket(id, 4)", "truncate(s, 1), n, truncate(d, 200), months(day)"} {
		l, options := newLake(t), fmt.Sprintf("iceberg.table.partition-keys = %q\n", keys)
		l.write(batch, options, all).Must(t)
		// Without bounds, only partitions can rule files out.
		bare := newLake(t)
		bare.write(batch, options+"iceberg.table.write-props { write.metadata.metrics.default = none }", all).Must(t)
		files, _ := l.files()
		for where, skips := range map[string]bool{
			"id > 3": true, "-3 >= id": true, "id in (1, 5)": true, "id = 2 or id = -9": true, "not (id between -10 and 10)": true, "n is null": true,
			"at < '1969-12-31 12:00:00'": true, "at >= DATE '1970-01-03'": true, "day = '1970-01-02'": true, "d <= -1.5": true, "s >= 'p' and id + 1 > 0": true,
			"s = 'n" + strings.Repeat("é", 20) + "'": true, "n <> 10 and n > 0": true,
			"id > 2.5": false, "id > 3 or abs(id) = 7": false, "not (n is null or id not in (1, 2))": true, "id < 9999999999": false, "day > '1970-01-01 12:00:00'": false,
		} {
			transform := fmt.Sprintf("Sql { query = %q }", "select id, s from dual where "+where)
			want := new(sdktest.Collector)
			sdktest.Run(t, "source { Feed {} }\ntransform { "+transform+" }\nsink { Collect {} }", sdktest.Feed(all.Batch), sql.Plugin, want.Plugin()).Must(t)
			for _, each := range []*lake{l, bare} {
				job, got := each.reader(batch, "", transform)
				read := counted(job.Run(t.Context()).Must(t), "files_to_read")
				sdktest.Equal(t, keys+": "+where, sorted(got.Rows()), sorted(want.Rows()))
				if byPartition := keys == "id" && strings.HasPrefix(where, "id"); skips && (each == l || byPartition) && read >= int64(files) {
					t.Errorf("under %s, %s read all %d files", keys, where, read)
				}
			}
		}
	}
}

// following runs a stream while a test changes the table.
func (l *lake) following(options string, change func(got func(lines ...string))) sdktest.Result {
	l.Helper()
	job, c := l.reader(stream, options+"\nincrement.scan-interval = 2", "")
	return l.follow(job, c, change)
}

func (l *lake) follow(job *sdktest.Job, c *sdktest.Collector, change func(got func(lines ...string))) (result sdktest.Result) {
	l.Helper()
	ctx, stop := context.WithCancel(l.Context())
	ended, end := context.WithCancel(l.Context())
	go func() {
		result = job.Run(ctx)
		end()
	}()
	defer func() { stop(); <-ended.Done() }()
	seen := len(c.Rows())
	change(func(lines ...string) {
		l.Helper()
		waitFor(ended, func() bool { return len(lines) > 0 && len(c.Rows()) >= seen+len(lines) })
		sdktest.Equal(l.T, "new rows", sorted(c.Rows()[seen:]), sorted(lines))
		seen += len(lines)
	})
	return result
}

// Case 35.
func TestAStreamOutlivesUpkeepAndTellsOfOverwrites(t *testing.T) {
	l := newLake(t)
	add := func(options, row string) {
		l.write(batch, "iceberg.table.partition-keys = id\n"+options, rows(pairs, row)).Must(t)
	}
	add("", "1|a")
	add("", "1|b")
	l.compact()
	l.expire(1)
	job, c := l.reader(stream, "stream_scan_strategy = TABLE_SCAN_THEN_INCREMENTAL, increment.scan-interval = 2, changelog = false", "")
	l.follow(job, c, func(got func(...string)) {
		got("+I 1|a", "+I 1|b")
		add("", "1|c")
		got("+I 1|c")
		l.compact()
		add("overwrite = true", "2|a")
		got("+I 2|a")
		add("overwrite = true", "2|b")
		got() // it waits for the end
	}).Fails(t, "deletes or overwrites rows", "changelog = true")
	job.Text = strings.Replace(job.Text, "changelog = false", "changelog = true", 1)
	l.follow(job, c, func(got func(...string)) {
		got("-D 2|a", "+I 2|b")
		l.write(stream, byID+deleteModes[1]+"iceberg.table.schema-evolution-enabled = true", rows(sdktest.Table("t", "id = int, v = string, n = int"), "2|c|7")).Must(t)
		got("-D 2|b|(null)", "+I 2|c|7")
	}).Must(t)
	add("", "3|a")
	add("", "4|a")
	l.expire(1)
	job.Run(t.Context()).Fails(t, "can no longer be read")
}

func TestEachStrategyStartsWhereItSays(t *testing.T) {
	l := newLake(t)
	l.write(batch, "", rows(pairs)).Must(t)
	var ids []int64
	l.following("stream_scan_strategy = FROM_EARLIEST_SNAPSHOT", func(got func(...string)) {
		for _, row := range []string{"1|a", "2|a", "3|a"} {
			time.Sleep(2 * time.Millisecond)
			l.write(batch, "", rows(pairs, row)).Must(t)
			got("+I " + row)
			ids = append(ids, l.head())
		}
	}).Must(t)
	for options, from := range map[string]int{
		"": 2, "stream_scan_strategy = FROM_EARLIEST_SNAPSHOT": 0, fmt.Sprint("stream_scan_strategy = FROM_SNAPSHOT_ID, start_snapshot_id = ", ids[1]): 1,
		fmt.Sprint("stream_scan_strategy = FROM_SNAPSHOT_TIMESTAMP, start_snapshot_timestamp = ", l.version().Meta.SnapshotByID(ids[1]).TimestampMs): 1,
	} {
		l.following(options, func(got func(...string)) { got(inserts("1|a", "2|a", "3|a")[from:]...) }).Must(t)
	}
}

// add commits files as another program would.
func (l *lake) add(set map[string]string, files ...ice.DataFile) {
	must(l.Commit(l.Context(), iceberg.MainBranch, func(*iceberg.Version) (*iceberg.Change, error) { return &iceberg.Change{Add: files, Set: set}, nil }))
}

func TestFilesOfOtherWriters(t *testing.T) {
	l := newLake(t)
	l.write(batch, "iceberg.table.partition-keys = v, iceberg.table.auto-create-props { format-version = 3 }", rows(pairs, "1|a", "2|a", "3|a")).Must(t)
	spec, partition := l.version().Meta.PartitionSpec(), map[int]any{1000: "a"}
	vectors := dv.NewDVWriter(iceio.LocalFS{}, func(int32) *ice.PartitionSpec { return &spec })
	v := l.version()
	if err := vectors.Add(must(v.Live(v.Head("main")))[0].Path, []int64{1}, 0, partition); err != nil {
		t.Fatal(err)
	}
	l.add(nil, must(vectors.Flush(t.Context(), l.dir+"/deletes.puffin"))...)
	l.has("", "1|a", "3|a")

	// A file from Hive has no field IDs, and leaves its partition's column out.
	imported, out := rows(sdktest.Table("t", "id = int"), "4"), must(os.Create(l.dir+"/hive.parquet"))
	w := must(parquetfile.NewLayout(imported.Table, parquetfile.WriterOptions{})).NewWriter(out)
	w.Write(imported.Batch)
	if err := errors.Join(w.Close(), out.Close()); err != nil {
		t.Fatal(err)
	}
	l.add(map[string]string{"schema.name-mapping.default": `[{"field-id":1,"names":["id"]}]`},
		must(ice.NewDataFileBuilder(spec, ice.EntryContentData, out.Name(), ice.ParquetFile, partition, nil, nil, 1, 1)).Build())
	l.has("", "1|a", "3|a", "4|a")

	l.add(nil, must(ice.NewDataFileBuilder(spec, ice.EntryContentData, "old.orc", ice.OrcFile, partition, nil, nil, 1, 1)).Build())
	job, c := l.reader(batch, "", "")
	if job.Run(t.Context()).Fails(t, "old.orc is in the format ORC"); slices.Contains(c.Rows(), "+I 1|a") {
		t.Error("rows moved before the refusal")
	}
}
