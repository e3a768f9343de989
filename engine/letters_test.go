package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"nexus/internal/testfiles"
	"nexus/internal/testserver"
	"nexus/plugins"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

type letter struct {
	Stage   string `json:"error_stage"`
	Origin  string `json:"origin"`
	Message string `json:"error_message"`
	Data    string `json:"original_data"`
	Bytes   []byte `json:"original_bytes"`
}

func lettersIn(t *testing.T, dir string) (letters []letter) {
	t.Helper()
	for _, text := range testfiles.Read(t, dir, false) {
		for line := range strings.Lines(text) {
			letters = append(letters, letter{})
			if err := json.Unmarshal([]byte(line), &letters[len(letters)-1]); err != nil {
				t.Fatal(err)
			}
		}
	}
	return letters
}

func routeTo(dir, options string) string {
	return fmt.Sprintf("env { error_handler { %s\nsink { plugin_name = LocalFile, path = %q, file_format_type = json } } }\n", options, dir)
}

func csvSource(t *testing.T, lines string) string {
	dir := testfiles.Write(t, t.TempDir(), map[string]string{"in.csv": lines})
	return fmt.Sprintf("source { LocalFile { path = %q, file_format_type = csv, schema { table = t, fields { id = int, n = int, note = string } } } }\n", dir)
}

// Of each ten rows, one does not parse, one fails in the transform, one is refused by the keyed
// table while it is written, and one by the other table in its commit.
func TestDeadLettersAreExactlyOnceAfterACrashAtAnyStep(t *testing.T) {
	var input strings.Builder
	var want []string
	for id := range 30 {
		n := []string{"x", "0", "2", "4", "1"}[min(id%10, 4)]
		fmt.Fprintf(&input, "%d,%s,kept\n", id, n)
		want = append(want, []string{
			fmt.Sprintf("SOURCE %d,x,kept\n", id), fmt.Sprintf(`TRANSFORM {"id":%d,"n":0,"note":"kept"}`, id),
			fmt.Sprintf(`SINK {"id":%d,"share":50}`, id), fmt.Sprintf(`SINK {"id":%d,"share":25}`, id), "",
		}[min(id%10, 4)])
	}
	want = slices.DeleteFunc(slices.Sorted(slices.Values(want)), func(line string) bool { return line == "" })
	source := csvSource(t, input.String())
	for _, mode := range []string{"BATCH", "STREAMING"} {
		for step, crashed := 1, true; crashed; step++ {
			dir := t.TempDir()
			db := testserver.NewSQL(t, "sqlite", filepath.Join(dir, "db")).Run(
				"CREATE TABLE keyed (id INT PRIMARY KEY, share INT CHECK (share <> 50)); CREATE TABLE plain (id INT, share INT CHECK (share <> 25))")
			job := &sdktest.Job{Plugins: plugins.All(), Store: sdktest.Store{Dir: t.TempDir()}}
			job.Text = routeTo(filepath.Join(dir, "dead"), "max_error_records = 6") + source + fmt.Sprintf(`
				env { job.mode = %s, parallelism = 1, checkpoint.interval = 30ms, read_limit.rows_per_second = 200, job.retry.times = 0 }
				transform { Sql { query = "SELECT id, 100 / n AS share FROM t" } }
				sink { Jdbc { url = %q, table = keyed, primary_keys = [id] }, Jdbc { url = %[2]q, table = plain } }`, mode, "jdbc:sqlite:"+filepath.Join(dir, "db"))
			hasCrashed := job.Store.CrashAt(step)
			result := job.Run(t.Context())
			if crashed = hasCrashed(); crashed {
				if job.Store.CrashAt(0); job.Store.Bytes() == nil && len(lettersIn(t, filepath.Join(dir, "dead"))) > 0 {
					continue // it came after the end
				}
				result = job.Run(t.Context())
			}
			var got []string
			report := result.Must(t).Report
			for _, l := range lettersIn(t, filepath.Join(dir, "dead")) {
				got = append(got, l.Stage+" "+l.Data)
			}
			what := fmt.Sprintf("%s, after a crash at step %d", mode, step)
			sdktest.Equal(t, "letters in "+what, slices.Sorted(slices.Values(got)), want)
			sdktest.Equal(t, "rows in "+what, db.Lines("SELECT COUNT(*) FROM keyed UNION ALL SELECT COUNT(*) FROM plain"), []string{"21", "21"})
			if read, written := report.Total(sdk.SourceRole), report.Total(sdk.SinkRole); read.Skipped != 6 || written.Skipped != 6 || written.Moved != 42 {
				t.Fatalf("%s: the report has %+v and %+v", what, read, written)
			}
		}
	}
}

func TestAHandlerThatIsAddedAfterAFailedCommitGetsItsRows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db := testserver.NewSQL(t, "sqlite", path).Run("CREATE TABLE plain (id INT, n INT CHECK (n > 0), note TEXT)")
	job := &sdktest.Job{Plugins: plugins.All(), Store: sdktest.Store{Dir: t.TempDir()}}
	job.Text = csvSource(t, "1,1,a\n2,0,b\n3,1,c\n") + fmt.Sprintf("sink { Jdbc { url = %q, table = plain } }\n", "jdbc:sqlite:"+path)
	if _, bad := errors.AsType[*sdk.BadRow](job.Run(t.Context()).Err); !bad {
		t.Fatal("without a handler, the row did not stop the job")
	}
	job.Text += fmt.Sprintf("env { sink_error_handler { mode = ROUTE, sink { plugin_name = Jdbc, url = %q, error_table = errors } } }", "jdbc:sqlite:"+path)
	job.Run(t.Context()).Must(t)
	sdktest.Equal(t, "rows", db.Lines("SELECT id FROM plain ORDER BY id"), []string{"1", "3"})
	sdktest.Equal(t, "letters", db.Lines("SELECT plugin_name, row_kind, original_data FROM errors"), []string{`Jdbc|INSERT|{"id":2,"n":0,"note":"b"}`})
}

func TestErrorHandlerOptions(t *testing.T) {
	source := csvSource(t, "1,1,a\n2,x,b\n,,\n3,0,c\n4,y,\xFF\n") + `transform { Sql { query = "SELECT id, 1 / n AS q FROM t" } }` + "\nsink { Console {} }\n"
	const route = "sink { plugin_name = LocalFile, path = DIR, file_format_type = json }"
	for _, c := range []struct{ env, want string }{
		{"", `fails: "x" is not an int`},
		{"error_handler { mode = DISABLE, " + route + " }", `fails: "x" is not an int`},
		{"error_handler.mode = LOG", "logs: in.csv:5"},
		{"error_handler { mode = LOG, include_original_data = true }", `logs: row="2,x,b\n"`},
		{"error_handler { mode = LOG, max_error_records = 2 }", "letters: "},
		{"error_handler { mode = LOG, max_error_records = 1 }", "fails: max_error_records = 1 in error_handler"},
		{"error_handler { mode = LOG, max_error_ratio = 0.1 }", "letters: "},
		{"error_handler { mode = LOG, max_error_ratio = 0.3, max_error_ratio_min_records = 5 }", "fails: the sources have rejected 2 of 5 rows"},
		{"error_handler.mode = LOG, transform_error_handler.mode = DISABLE", "fails: by zero"},
		{"error_handler { " + route + " }", "letters: 2,x,b\n|4,y,\xFF\n|" + `{"id":3,"n":0,"note":"c"}`},
		{"error_handler { original_data_max_length = 3, " + route + " }", `letters: 2,x|4,y|{"i`},
		{"error_handler { include_original_data = false, " + route + " }", "letters: ||"},
		{"error_handler { mode = LOG, " + route + " }, transform_error_handler.mode = ROUTE", `letters: {"id":3,"n":0,"note":"c"}`},
		{"error_handler.mode = ROUTE", "fails: mode = ROUTE needs a sink"},
		{"error_handler.sink { path = x }", `fails: needs the option "plugin_name"`},
		{"error_handler.sink { plugin_name = Consol }", `fails: did you mean "Console"`},
		{"error_handler.sink { plugin_name = LocalFile, path = x, file_format_type = xls }", `fails: does not support file_format_type`},
	} {
		t.Run(c.env, func(t *testing.T) {
			dir := t.TempDir()
			result := sdktest.Run(t, "env { parallelism = 1\n"+strings.Replace(c.env, "DIR", fmt.Sprintf("%q", dir), 1)+" }\n"+source, plugins.All()...)
			switch outcome, want, _ := strings.Cut(c.want, ": "); outcome {
			case "fails":
				if result.Err == nil || !strings.Contains(result.Err.Error(), want) {
					t.Errorf("got %v, want %q", result.Err, want)
				}
			case "logs":
				if !strings.Contains(result.Must(t).Log, want) {
					t.Errorf("no %q in %s", want, result.Log)
				}
			default:
				var got []string
				if len(result.Must(t).Problems) > 0 {
					t.Error(result.Problems)
				}
				for _, l := range lettersIn(t, dir) {
					got = append(got, l.Data+string(l.Bytes))
				}
				sdktest.Equal(t, "letters", []string{strings.Join(slices.Sorted(slices.Values(got)), "|")}, []string{want})
			}
		})
	}
}

func TestRowsThatAPluginSkipsAreDeadLettersOutsideTheLimits(t *testing.T) {
	dir := t.TempDir()
	sdktest.Run(t, routeTo(dir, "max_error_records = 1")+csvSource(t, "id,n,note\n1,,a\n,,\n2,,b\n3,1,c\n")+`sink { Console {} }
		transform { DataValidator { row_error_handle_way = SKIP, field_rules = [{ field_name = n, rule_type = NOT_NULL }] } }`, plugins.All()...).Must(t)
	if got := lettersIn(t, dir); len(got) != 2 || !strings.HasSuffix(got[1].Origin, "in.csv:4") {
		t.Errorf("the letters are %+v", got)
	}
}

func TestEveryTypeSurvivesADeadLetterAndItsReplay(t *testing.T) {
	dir, rows := t.TempDir(), sdktest.Sample(sdktest.AllTypes(), 0, 3000)
	refusing := probe{write: func(_ context.Context, id sdk.WriterID, b table.Batch) (err error) {
		for row := 0; err == nil && row < b.Len(); row++ {
			err = id.Reject(sdk.BadRowOf(b.Project(b.Table.Project([]int{0}, nil), []int{0}), row, errors.New("refused for hunter22")))
		}
		return err
	}}
	sdktest.Run(t, routeTo(dir, "")+"source { Feed {} }\nsink { Probe { password = hunter22 } }", refusing.with(sdktest.Feed(rows))...).Must(t)
	if message := lettersIn(t, dir)[0].Message; strings.Contains(message, "hunter22") {
		t.Errorf("a secret is in %q", message)
	}
	var fields []string
	for _, c := range rows.Table.Columns {
		fields = append(fields, fmt.Sprintf("%s = %q", c.Name, c.Type))
	}
	var got sdktest.Collector
	sdktest.Run(t, fmt.Sprintf(`source { LocalFile { path = %q, file_format_type = json } }
		transform { Replay { source_table_path = shop.everything, error_stage = SINK, schema.fields { %s } } }
		sink { Collect {} }`, dir, strings.Join(fields, ", ")), append(plugins.All(), got.Plugin())...).Must(t)
	sdktest.Equal(t, "rows", slices.Sorted(slices.Values(got.Rows())), slices.Sorted(slices.Values(sdktest.Lines(rows))))
}

func TestADeadLetterThatItsSinkRefusesStopsTheJob(t *testing.T) {
	result := sdktest.Run(t, "env { error_handler.sink { plugin_name = Probe } }\n"+csvSource(t, "1,x,a\n")+"sink { Console {} }",
		probe{write: func(_ context.Context, id sdk.WriterID, b table.Batch) error {
			return id.Reject(sdk.BadRowOf(b, 0, errors.New("too long")))
		}}.with()...)
	if result.Err == nil || !strings.Contains(result.Err.Error(), "too long") {
		t.Errorf("got %v", result.Err)
	}
}
