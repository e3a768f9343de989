package e2e

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"nexus/internal/testfiles"
)

// content joins the visible files of a folder, in name order.
func (w *workspace) content(folder string) (text string) {
	visible := w.visible(folder)
	for _, name := range slices.Sorted(maps.Keys(visible)) {
		text += visible[name]
	}
	return text
}

func TestColumnsKeepTheirDeclaredOrder(t *testing.T) {
	for _, job := range []string{
		`source { LocalFile { path = in.csv, file_format_type = csv, schema { fields { z = int, a = string, "10" = int, "2" = int } } } }
		transform { FieldMapper { field_mapper { "2" = two, z = z, "10" = ten, a = a } } }
		sink { Console {}, LocalFile { path = out, enable_header_write = true, sink_columns = [a, two, ten, z], data_save_mode = DROP_DATA } }`,
		`{"source": [{"plugin_name": "LocalFile", "path": "in.csv", "file_format_type": "csv", "schema": {"fields": {"z": "int", "a": "string", "10": "int", "2": "int"}}}],
		"transform": [{"plugin_name": "FieldMapper", "field_mapper": {"2": "two", "z": "z", "10": "ten", "a": "a"}}],
		"sink": [{"plugin_name": "Console"}, {"plugin_name": "LocalFile", "path": "out", "enable_header_write": true,
			"sink_columns": ["a", "two", "ten", "z"], "data_save_mode": "DROP_DATA"}]}`,
	} {
		w := newWorkspace(t, files{"job.conf": job, "in.csv": "1,x,10,2\n"})
		for range 20 {
			if w.run().exits(0, `{"two":2,"z":1,"ten":10,"a":"x"}`); w.content("out") != "a,two,ten,z\nx,2,10,1\n" {
				t.Fatalf("wrote %q", w.content("out"))
			}
		}
	}
}

func TestKeysStayLiteralAndRepeatedBlocksAreTwoSinks(t *testing.T) {
	w := newWorkspace(t, files{"in.json": `{"geo.lat":1.5,"geo":"x","price($)":3}`, "job.conf": `
		source { LocalFile { path = in.json, file_format_type = "json", file_format_type = json
			schema { fields { "geo.lat" = double, geo = string, "price($)" = int } } } }
		sink { Console {}
			Console {} }`})
	if got := w.run().exits(0).stdout.String(); got != strings.Repeat(`+I default {"geo.lat":1.5,"geo":"x","price($)":3}`+"\n", 2) {
		t.Errorf("printed %q", got)
	}
}

func TestVariablesArriveWholeAndPasswordsStayHidden(t *testing.T) {
	const password = `a#b$1=@/:c`
	w := newWorkspace(t, files{"job.conf": `source { FakeSource { password = ${pw}
			schema { table = orders, fields { query = string, who = string } }
			rows = [{ fields = ["select ${cols} from t where at >= '${since}'", ${WHO}] }] } }
		sink { LocalFile { path = "ods_${table_name}", file_format_type = text, field_delimiter = "|" } }
		env { job.mode = STREAMING }`})
	w.env = []string{"WHO=me too", "table_name=stray"}
	w.run("-i", "cols=id", "-i", "pw=x").exits(2, `job.conf:3:24: the variable "since" has no value`)
	p := w.run("-i", "since=2024-02-01 06:30:00", "-i", "cols=id,name", "-i", "pw="+password)
	p.until("the file", func() bool { return w.content("ods_orders") != "" }).signal(os.Interrupt).exits(0)
	if got := w.content("ods_orders"); got != "select id,name from t where at >= '2024-02-01 06:30:00'|me too\n" {
		t.Errorf("wrote %q", got)
	}
	stray := w.run("-i", "pw=half", password).exits(2)
	for name, text := range testfiles.Read(t, w.dir, true) {
		if strings.Contains(name+text+p.stderr.String()+stray.stderr.String(), password) {
			t.Errorf("the password is in %s or the output", name)
		}
	}
}

func TestCSVQuotingAndHeadersSurviveARoundTrip(t *testing.T) {
	w := newWorkspace(t, files{
		"in/a.csv": "\uFEFFid,note\r\n1,\"x,y\"\r\n2,\"up\ndown \"\"q\"\"\"\r\n3,\"\"\r\n4,\r\n", "in/b.csv": "note,id\nlast,5", "bad/a.csv": "id,note\n1,a\n2,b,c\n",
		"job.conf": `env { parallelism = 1 }
			source { LocalFile { path = ${from}, file_format_type = csv, csv_use_header_line = true, schema { fields { id = int, note = string } } } }
			sink { LocalFile { path = ${to}, file_format_type = ${as}, enable_header_write = true } }`,
	})
	w.run("-i", "from=in", "-i", "to=middle", "-i", "as=csv").exits(0)
	w.run("-i", "from=middle", "-i", "to=out", "-i", "as=json").exits(0)
	want := `{"id":1,"note":"x,y"}` + "\n" + `{"id":2,"note":"up\ndown \"q\""}` + "\n" + `{"id":3,"note":""}` + "\n" + `{"id":4,"note":null}` + "\n" + `{"id":5,"note":"last"}` + "\n"
	if got := w.content("out"); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	w.run("-i", "from=bad", "-i", "to=none", "-i", "as=csv").exits(1, "bad/a.csv:3: the row has 3 fields")
}
