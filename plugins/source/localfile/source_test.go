package localfile_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/klauspost/compress/zstd"

	"nexus/internal/testfiles"
	filesink "nexus/plugins/sink/localfile"
	"nexus/plugins/source/localfile"
	"nexus/sdk"
	"nexus/sdk/sdktest"
)

type files = map[string]string

func newJob(dir, options string) (*sdktest.Job, *sdktest.Collector) {
	c := &sdktest.Collector{}
	return &sdktest.Job{
		Text:    fmt.Sprintf("source { LocalFile { path = %q\n%s\n} }\nsink { Collect {} }", dir, options),
		Plugins: []sdk.Plugin{localfile.Plugin, c.Plugin()},
	}, c
}

// read returns the table's columns and its sorted rows on one line, or else the error.
func read(t *testing.T, in files, options string) string {
	dir := testfiles.Write(t, t.TempDir(), in)
	job, c := newJob(dir, options)
	if result := job.Run(t.Context()); result.Err != nil {
		return strings.ReplaceAll(result.Err.Error(), dir+"/", "")
	}
	columns := ""
	for _, table := range c.Tables() {
		columns += table.RowType().String()
	}
	return columns + strings.ReplaceAll(strings.Join(slices.Sorted(slices.Values(c.Rows())), ""), "+I ", " / ")
}

func packed(text string, wrap func(io.Writer) io.WriteCloser) string {
	var out bytes.Buffer
	w := wrap(&out)
	if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
		panic("cannot write to memory")
	}
	return out.String()
}

func gzipped(text string) string {
	return packed(text, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
}

func archived(t *testing.T, kind string, in files) string {
	var out bytes.Buffer
	dir := testfiles.Write(t, t.TempDir(), in)
	var w interface {
		AddFS(fs.FS) error
		io.Closer
	} = tar.NewWriter(&out)
	if kind == "zip" {
		w = zip.NewWriter(&out)
	}
	if err := errors.Join(w.AddFS(os.DirFS(dir)), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func inUTF16(text string) (encoded string) {
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		encoded += string([]byte{byte(unit), byte(unit >> 8)})
	}
	return encoded
}

const (
	csv    = "file_format_type = csv\n"
	json   = "file_format_type = json\n"
	schema = "schema { fields { id = bigint, name = string, day = date } }\n"
)

func TestAFileAsPeopleSaveItGivesTheCleanResult(t *testing.T) {
	const clean = "id,name,day\n1,Zoë,2024-01-02\n2,,2024-03-04\n"
	const want = "{id = bigint, name = string, day = date} / 1|Zoë|2024-01-02 / 2|(null)|2024-03-04"
	with := strings.NewReplacer
	for name, text := range map[string]string{
		"clean.csv": clean, "bom-crlf.csv": "\uFEFF" + with("\n", "\r\n").Replace(clean), "mac.csv": with("\n", "\r").Replace(clean),
		"semicolons.csv": with(",", ";").Replace(clean), "tabs.csv": with(",", "\t").Replace(clean), "sep.csv": "sep=#\n" + with(",", "#").Replace(clean),
		"title.csv": "Members, 2024\n\n" + with(",", ";").Replace(clean), "padded-title.csv": "Members,,\n,,\n" + clean,
		"empty-rows.csv": "\n" + with("\n", "\n,,\n\n").Replace(clean), "empty-columns.csv": with("\n", ",,\n").Replace(clean),
		"no-last-line-end.csv": strings.TrimSpace(clean), "slashes.csv": with("-0", "/").Replace(clean), "spaces.csv": with("id,", " id , ", "1,", " 1 ,").Replace(clean),
		"typed.csv": with(",", ", ", "Zoë", `"Zoë"`).Replace(clean), "months.csv": with("2024-01-02", "2 Jan 2024", "2024-03-04", "March 4 2024").Replace(clean),
		"joined.csv": with("2,,", "id,name,day\n2,,").Replace(clean), "utf16.csv": inUTF16(clean), "a.csv.gz": gzipped(clean),
		"a.csv.zst": packed(clean, func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z }),
	} {
		for _, options := range []string{csv, csv + schema, csv + schema + "csv_use_header_line = true, file_split_size = 9"} {
			if got := read(t, files{name: text}, options); got != want {
				t.Errorf("%s with %q:\n got %s\nwant %s", name, options, got, want)
			}
		}
	}
}

func TestOptionsAndFolders(t *testing.T) {
	const columns, row = "{id = bigint, name = string, day = date}", " / 1|a|2024-01-02"
	for _, c := range []struct {
		in            files
		options, want string
	}{
		{files{"f": "DAY,x,Name,ID\n2024-01-02,,a,1"}, csv + schema, columns + row},
		{files{"f": "id,name,day\n1,a,2024-01-02"}, csv + schema + "csv_use_header_line = true, skip_header_row_number = 1", columns + row},
		{files{"f": "x\ny\n1#a#02.01.2024"}, "file_format_type = TEXT, delimiter = \"#\", skip_header_row_number = 2, date_format = dd.MM.yyyy\n" + schema, columns + row},
		{files{"f": "1\x01\x01\\N\n"}, "file_format_type = text, null_format = \"\\\\N\"\n" + schema, columns + " / 1||(null)"},
		{files{"f": "1,'a;b',2024-01-02;"}, csv + schema + "quote_char = \"'\", row_delimiter = ;, read_columns = [name, id]", "{name = string, id = bigint} / a;b|1"},
		{files{"f": "a,b\n\nc\n"}, "file_format_type = text", "{content = string} /  / a,b / c"},
		{files{"f": "a,b\n,\n1,2\n"}, csv + "keep_empty_rows = true", "{a = bigint, b = bigint} / (null)|(null) / 1|2"},
		{files{"f": "s\n\xB2\xD6\xBF\xE2\n"}, csv + "encoding = gbk", "{s = string} / 仓库"},
		{files{"a": "id,zip\n1,10115\n", "b": "ZIP,x\n007,y\n"}, csv, "{id = bigint, zip = string, x = string} / (null)|007|y / 1|10115|(null)"},
		{files{"f": "[\n {\"id\": 1,\n  \"t\": [\"}\"]},\n {\"late\": true}\n]\n"}, json + "file_split_size = 5", `{id = bigint, t = array<string>, late = boolean} / (null)|(null)|true / 1|["}"]|(null)`},
		{
			files{"k=a%2Fb/n=1/f": `{"id":1}`, "k=__HIVE_DEFAULT_PARTITION__/n=2/f": `{"id":2}`, "_SUCCESS": "x", ".f.crc": "x", "empty": ""},
			json + "schema { fields { id = int, n = int } }", "{id = int, n = int, k = string} / 1|1|a/b / 2|2|(null)",
		},
		{files{"a.json": `{"id":1}`, "b.json": `{"id":2}`, "a.txt": "x", "sub/a.json": `{"id":3}`}, json + `file_filter_pattern = "(?!b).*", filename_extension = json, recursive_file_scan = false`, "{id = bigint} / 1"},
		{files{"f": `{"id":1}`}, json + `file_filter_modified_end = "2001-01-01 00:00:00"`, ""},
		{files{"f.zip": archived(t, "zip", files{"a": "id\n1\n", "d/b": "id\n2\n", "__MACOSX/._a": "\x00"})}, csv + "archive_compress_codec = ZIP", "{id = bigint} / 1 / 2"},
		{files{"f.tgz": gzipped(archived(t, "tar", files{"a": "id\n1\n", "d/b": "id\n2\n"}))}, csv + "archive_compress_codec = tar_gz", "{id = bigint} / 1 / 2"},
	} {
		if got := read(t, c.in, c.options); got != c.want {
			t.Errorf("%q:\n got %s\nwant %s", c.options, got, c.want)
		}
	}
}

func TestBadInputIsNamedWithItsPlaceAndCause(t *testing.T) {
	good := strings.Repeat("1,\"two\nlines\",2024-01-02\n", 5000)
	for _, c := range []struct{ text, options, want string }{
		{good + "2,\"a\nb\",01/02/2024\n" + good, csv + schema + "file_split_size = 10000", `f:10002: column "day": "01/02/2024" is not a date; its day and month could be either way round`},
		{"id,name,day\n" + good + "1,a\n", csv, `f:10002: the row has 2 fields separated by ",", where 3 are expected`},
		{"id,nmae,day\n", csv + schema + "csv_use_header_line = true", `f:1: the header has no column "name"; did you mean "nmae"?`},
		{"id,name,born\n", csv + schema, `f:1: this row looks like a header, but has no column "day"`},
		{"1,a\n2,b\n", csv, "f:1: this row looks like data, not like a header"},
		{"Members\nname,city\nAda,Rome\n", csv, "f:1: this row has fewer values than those below it; if it is a title"},
		{"a,a\n1,2\n", csv, `two columns named "a"`},
		{"a,b\n1,2\n", csv + "skip_header_row_number = 1", "unclear whether a header follows"},
		{"s\ncaf\xE9\n", csv, `f:2: column "s": "caf\xe9": the text is not UTF-8; set encoding`},
		{"s\n\xFF\xFF\n", csv + "encoding = gbk", "f:2: the row has bytes that are not gbk text"},
		{"id\n\n", csv + "schema { columns = [{ name = id, type = int, nullable = false }] }", "f:2: column \"id\": there is no value"},
		{"{\"id\":1}\n{\"id\":2\n{\"id\":3}\n", json, "f:2: the JSON ends too soon"},
		{"{\"id\":1}\n\n{\"id\":\n\"x\"}\n", json + schema, `f:3: column "id": "x" is not a bigint`},
		{`[{"id":1},{"id":2}`, json + schema, "ends before its ]"},
		{gzipped(good), csv + schema, "f is gzip data; set compress_codec"},
		{gzipped(good)[:200], csv + schema + "compress_codec = gzip", "damaged or cut short"},
		{good, "file_format_type = parquet", "f: this is not a whole Parquet file"},
		{good + "1,\"" + strings.Repeat("x", 65<<20), csv + schema, "f:10001: a record is longer than 64 MiB"},
	} {
		if got := read(t, files{"f": c.text}, c.options); !strings.Contains(got, c.want) {
			t.Errorf("%.30q:\n got %.300s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestAColumnThatStaysTextSaysWhy(t *testing.T) {
	job, _ := newJob(testfiles.Write(t, t.TempDir(), files{"f": "day;price;count;zip\n01/02/2024;1,5;1;10115\n;;n/a;01067\n"}), csv)
	log := job.Run(t.Context()).Must(t).Log
	if !strings.Contains(log, "set date_format") || !strings.Contains(log, "thousands mark") || !strings.Contains(log, "n/a") || strings.Contains(log, "zip") {
		t.Errorf("logged %s", log)
	}
}

// trickyRows are rows whose values look like rows.
func trickyRows(count int) (asCSV, asJSON string, want []string) {
	random := rand.New(rand.NewPCG(7, 8))
	for id := range count {
		text := "x" + strings.Repeat([]string{"\n7,forged\n", `"`, "}\n{", `\`, "plain"}[random.IntN(5)], random.IntN(4))
		asCSV += fmt.Sprintf("%d,\"%s\"\n", id, strings.ReplaceAll(text, `"`, `""`))
		asJSON += fmt.Sprintf("{\"id\":%d,\n\"skip\":[{\n},\n{}],\"s\":%q}\n", id, text)
		want = append(want, fmt.Sprintf("+I %d|%s", id, text))
	}
	return "id,s\n" + asCSV, asJSON, want
}

const trickySchema = "schema { fields { id = int, s = string } }\n"

func TestAFileCutAnywhereGivesEachRowOnce(t *testing.T) {
	asCSV, asJSON, want := trickyRows(60)
	list := "[" + strings.ReplaceAll(asJSON, "}\n{\"id", "},{\"id") + "]"
	for size := 1; size < 200; size += 7 {
		for text, format := range map[string]string{asCSV: csv, asJSON: json, list: json} {
			job, c := newJob(testfiles.Write(t, t.TempDir(), files{"f": text}), fmt.Sprint(format, trickySchema, "parallelism = 3, file_split_size = ", size))
			job.Run(t.Context()).Must(t)
			sdktest.Equal(t, fmt.Sprint(format, size), slices.Sorted(slices.Values(c.Rows())), slices.Sorted(slices.Values(want)))
		}
	}
}

func TestFilesKeepTheirOrderIntoAKeyedSink(t *testing.T) {
	asCSV, _, want := trickyRows(200)
	job, c := newJob(testfiles.Write(t, t.TempDir(), files{"a": asCSV, "b": asCSV}), csv+trickySchema+"parallelism = 4, file_split_size = 100")
	job.Text = strings.Replace(job.Text, "Collect {}", "Collect { key = [id], parallelism = 1 }", 1)
	job.Run(t.Context()).Must(t)
	sdktest.Equal(t, "rows", c.Rows(), append(want, want...))
}

func TestConformance(t *testing.T) {
	asCSV, asJSON, _ := trickyRows(100)
	parquet := t.TempDir()
	sdktest.Run(t, fmt.Sprintf("source { Feed {} }\nsink { LocalFile { path = %q, file_format_type = parquet, batch_size = 60 } }", parquet),
		sdktest.Feed(sdktest.Sample(sdktest.AllTypes(), 0, 100)), filesink.Plugin).Must(t)
	for name, c := range map[string]struct {
		in      files
		options string
	}{
		"csv":     {files{"f": asCSV}, csv + "file_split_size = 500"},
		"json":    {files{"a": asJSON, "b.gz": gzipped(asJSON)}, json + trickySchema},
		"list":    {files{"f": "[" + asJSON + "]"}, json + trickySchema},
		"zip":     {files{"f": archived(t, "zip", files{"a": asCSV, "b": asCSV})}, csv + "archive_compress_codec = zip"},
		"parquet": {testfiles.Read(t, parquet, false), "file_format_type = parquet"},
	} {
		t.Run(name, func(t *testing.T) {
			sdktest.Source(t, localfile.Plugin, fmt.Sprintf("path = %q\n%s", testfiles.Write(t, t.TempDir(), c.in), c.options))
		})
	}
}

func TestResumingReadsNewFilesAndRefusesChangedOnes(t *testing.T) {
	asCSV, _, want := trickyRows(100)
	for changed, refusal := range map[string]string{"b": "", "a": "a has changed since the job started"} {
		dir := testfiles.Write(t, t.TempDir(), files{"a": asCSV})
		job, c := newJob(dir, csv+trickySchema)
		quick := job.Text
		job.Text += "\nenv { read_limit.rows_per_second = 10, checkpoint.interval = 1 }"
		ctx, stop := context.WithCancel(t.Context())
		job.Store.Step = func() error {
			if len(c.Rows()) > 0 {
				stop()
			}
			return nil
		}
		job.Run(ctx).Fails(t, "interrupted")
		stop()
		testfiles.Write(t, dir, files{changed: "id,s\n100,new\n"})
		job.Text = quick
		if result := job.Run(t.Context()); refusal != "" {
			result.Fails(t, refusal, "--fresh")
		} else if result.Must(t); len(c.Rows()) != len(want)+1 {
			t.Errorf("got %d rows", len(c.Rows()))
		}
	}
}
