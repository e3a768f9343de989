package localfile_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"nexus/internal/testfiles"
	"nexus/plugins/sink/localfile"
	filesource "nexus/plugins/source/localfile"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

type files = map[string]string

func newJob(dir, options string, batches ...table.Batch) *sdktest.Job {
	return &sdktest.Job{
		Text:    fmt.Sprintf("source { Feed { pause = 2ms } }\nsink { LocalFile { path = %q\n%s\n} }", dir, options),
		Plugins: []sdk.Plugin{localfile.Plugin, sdktest.Feed(batches...)},
	}
}

// people has an id, and a city that is NULL where it is "-".
func people(name string, cities ...string) table.Batch {
	rows := table.NewRows(sdktest.Table(name, "id = int, city = string"))
	for i, city := range cities {
		if rows.Columns[0].Int(int64(i + 1)); city == "-" {
			rows.Columns[1].Null()
		} else {
			rows.Columns[1].String(city)
		}
		rows.End(table.Insert)
	}
	return rows.Batch()
}

var transaction = regexp.MustCompile(`T_\w{12}_\d{6}`)

func expectFiles(t *testing.T, dir string, want files) {
	t.Helper()
	got := files{}
	for name, content := range testfiles.Read(t, dir, true) {
		got[transaction.ReplaceAllString(name, "T")] = content
	}
	if !maps.Equal(got, want) {
		t.Errorf(" got %q\nwant %q", got, want)
	}
}

func TestOptionsShapeTheFiles(t *testing.T) {
	for options, want := range map[string]files{
		"": {"T_00000.csv": "1,\"a,b\"\n2,\n3,\"\"\n4,=é\n"},
		`enable_header_write = true, csv_string_quote_mode = all, sink_columns = [city, id], batch_size = 3, null_format = NULL`: {
			"T_00000.csv": "city,id\n\"a,b\",1\nNULL,2\n\"\",3\n", "T_00001.csv": "city,id\n\"=é\",4\n",
		},
		`file_format_type = text, row_delimiter = "\r\n", encoding = latin1, csv_escape_formulas = true`: {"T_00000.txt": "1\x01a,b\r\n2\x01\r\n3\x01\r\n4\x01'=\xE9\r\n"},
		`sink_columns = [id], encoding = UTF-16, file_name_expression = "${table_name}", single_file_mode = true, filename_extension = dat`: {
			"t.dat": "\xFE\xFF\x001\x00\n\x002\x00\n\x003\x00\n\x004\x00\n",
		},
		`file_format_type = json, partition_by = [city], file_name_expression = part`: {
			"city=a,b/part_0.json": "{\"id\":1}\n", "city=__HIVE_DEFAULT_PARTITION__/part_0.json": "{\"id\":2}\n",
			"city=/part_0.json": "{\"id\":3}\n", "city=%3Dé/part_0.json": "{\"id\":4}\n",
		},
	} {
		dir := t.TempDir()
		newJob(dir, options, people("db.t", "a,b", "-", "", "=é")).Run(t.Context()).Must(t)
		expectFiles(t, dir, want)
	}
}

func TestNamesAndValuesCannotLeaveTheFolder(t *testing.T) {
	dir, hostile := t.TempDir(), people("t", "..", "../../x")
	hostile.Table.Name = table.Name{Table: "../up"}
	newJob(dir+"/out/${database_name:none}/${table_name}", `partition_by = [city], partition_dir_expression = "${v0}"`, hostile).Run(t.Context()).Must(t)
	expectFiles(t, dir, files{"out/none/%2E.%2Fup/%2E./T_00000.csv": "1\n", "out/none/%2E.%2Fup/%2E.%2F..%2Fx/T_00000.csv": "2\n"})
}

func TestSaveModes(t *testing.T) {
	old := files{"f_0.csv": "old\n", "p=1/x.csv": "old\n"}
	for _, c := range []struct {
		options, refusal string
		input            table.Batch
		want             files
	}{
		{"", "", people("t", "a"), files{"f_0.csv": "old\n", "p=1/x.csv": "old\n", "f_1.csv": "1,a\n"}},
		{"data_save_mode = DROP_DATA", "", people("t", "a"), files{"f_0.csv": "1,a\n"}},
		{"schema_save_mode = RECREATE_SCHEMA", "", people("t"), files{}},
		{"data_save_mode = DROP_DATA, create_empty_file_when_no_data = true, enable_header_write = true", "", people("t"), files{"f_0.csv": "id,city\n"}},
		{"data_save_mode = DROP_DATA, create_empty_file_when_no_data = true", "", people("t", "a"), files{"f_0.csv": "1,a\n"}},
		{"data_save_mode = ERROR_WHEN_DATA_EXISTS", "already holds files", people("t", "a"), old},
		{"data_save_mode = DROP_DATA, csv_string_quote_mode = NONE", `column "city": "a,b" holds a delimiter`, people("t", "a", "a,b"), old},
		{"data_save_mode = DROP_DATA, encoding = latin1", "has a character that latin1 lacks", people("t", "仓"), old},
	} {
		dir := testfiles.Write(t, t.TempDir(), old)
		if result := newJob(dir, "file_name_expression = f\n"+c.options, c.input).Run(t.Context()); c.refusal != "" {
			result.Fails(t, c.refusal)
		} else {
			result.Must(t)
		}
		expectFiles(t, dir, c.want)
	}
	newJob(t.TempDir()+"/none", "schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST", people("t", "a")).Run(t.Context()).Fails(t, "does not exist; create it")
}

func TestADeleteNeverBecomesAPlainRow(t *testing.T) {
	changes := people("t", "a", "a")
	changes.Kinds = []table.Kind{table.Insert, table.Delete}
	newJob(t.TempDir(), "", changes).Run(t.Context()).Fails(t, "DELETE", "this format holds only inserts")
}

func TestLostStagingIsNoticed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	job := newJob(dir, "", slices.Repeat([]table.Batch{people("t", "a")}, 500)...)
	job.Text += "\nenv { checkpoint.interval = 1 }"
	job.Store.CrashAt(7)
	job.Run(t.Context()).Fails(t, "crashed")
	if visible := testfiles.Read(t, dir, false); len(visible) > 0 || os.RemoveAll(dir) != nil {
		t.Fatalf("an unfinished batch shows %q", visible)
	}
	job.Store.CrashAt(0)
	job.Run(t.Context()).Fails(t, "are gone", "--fresh")
}

func TestEveryTypeComesBackFromEveryCodec(t *testing.T) {
	want := sdktest.Sample(sdktest.AllTypes(), 0, 3000)
	for _, options := range []string{"json, compress_codec = gzip", "json, compress_codec = zstd", "parquet", "parquet, compress_codec = snappy",
		"parquet, compress_codec = zstd", "parquet, compress_codec = gzip", "parquet, compress_codec = lz4", "parquet, compress_codec = brotli"} {
		dir, format := t.TempDir(), strings.Split(options, ",")[0]
		newJob(dir, "file_format_type = "+options, want.Slice(0, 11), want.Slice(11, 3000)).Run(t.Context()).Must(t)
		schema := ""
		if format == "json" {
			schema = fmt.Sprintf("schema.fields = %q", want.Table.RowType())
		}
		var c sdktest.Collector
		sdktest.Run(t, fmt.Sprintf("source { LocalFile { path = %q, file_format_type = %s, %s } }\nsink { Collect {} }", dir, format, schema),
			filesource.Plugin, c.Plugin()).Must(t)
		sdktest.Equal(t, options, c.Rows(), sdktest.Lines(want))
	}
}

func TestConformance(t *testing.T) {
	sdktest.Sink(t, sdktest.SinkSuite{Plugin: localfile.Plugin, ExactlyOnce: true, NewTarget: func(t *testing.T) (string, func(string) []int64) {
		dir := testfiles.Write(t, t.TempDir(), files{"old.json": ""})
		options := fmt.Sprintf("path = %q, file_format_type = json, partition_by = [c_boolean], file_name_expression = f, data_save_mode = DROP_DATA", dir)
		return options, func(string) (ids []int64) {
			for _, content := range testfiles.Read(t, dir, true) {
				for line := range strings.Lines(content) {
					var row struct{ ID int64 }
					if err := json.Unmarshal([]byte(line), &row); err != nil {
						t.Fatal(err)
					}
					ids = append(ids, row.ID)
				}
			}
			return ids
		}
	}})
}
