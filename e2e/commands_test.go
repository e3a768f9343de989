package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"nexus/config"
	"nexus/internal/testfiles"
	"nexus/sdk/sdktest"
)

func TestValidateReportsEveryProblemAndChangesNothing(t *testing.T) {
	w := newWorkspace(t, files{"job.conf": `env { spark.master = local }
source { FakeSource { plugin_output = orders, row.nun = 3, schema { fields { id = int } } } }
transform { Filter { plugin_input = orders, include_fields = [idd] } }
sink {
  LocalFile { path = out, batch_size = "many" }
  Console { plugin_input = ordrs }
}`})
	w.start("validate", "-c", "job.conf").exits(2, `job.conf:2:47: FakeSource has no option "row.nun"; did you mean "row.num"?`, "has 4 errors")
	w.run().exits(2, `job.conf:1:7: warning: "spark.master" has no effect`)
	var report struct {
		Valid    bool
		Problems []config.Problem
	}
	if err := json.Unmarshal([]byte(w.start("validate", "--json", "-c", "job.conf").exits(2).stdout.String()), &report); err != nil || report.Valid {
		t.Fatal(err, report)
	}
	var lines []int
	for _, p := range report.Problems {
		if p.Severity == config.Error && p.Suggestion != "" && p.File == "job.conf" {
			lines = append(lines, p.Line)
		}
	}
	sdktest.Equal(t, "the lines with errors", lines, []int{2, 3, 5, 6})
	if entries, _ := os.ReadDir(w.dir); len(entries) != 1 {
		t.Errorf("the folder now holds %v", entries)
	}
}

func TestValidateConnectLooksAtTheData(t *testing.T) {
	w := newWorkspace(t, files{"in.csv": "id,zip\n1,007\n", "job.conf": `source { LocalFile { path = ${in}, file_format_type = csv } }
		sink { LocalFile { path = out, data_save_mode = ERROR_WHEN_DATA_EXISTS } }`})
	w.start("validate", "-c", "job.conf", "-i", "in=none.csv").exits(0, "checked with --connect", "job.conf is valid")
	w.start("validate", "--connect", "-c", "job.conf", "-i", "in=none.csv").exits(2, "job.conf:1:10: LocalFile: there is no file or folder")
	w.start("validate", "--connect", "-c", "job.conf", "-i", "in=in.csv").exits(0, "id   bigint", "zip  string")
	if entries, _ := os.ReadDir(w.dir); len(entries) != 2 {
		t.Errorf("the folder now holds %v", entries)
	}
	w.run("-i", "in=in.csv").exits(0)
	w.start("validate", "--connect", "-c", "job.conf", "-i", "in=in.csv").exits(2, "job.conf:2:10: LocalFile:", "already holds files")
}

func TestTheOtherCommands(t *testing.T) {
	w := newWorkspace(t, nil)
	w.start("version").exits(0, "nexus ")
	w.start("plugins").exits(0, "FakeSource", "FieldMapper")
	w.start("plugins", "localfile").exits(0, "LocalFile source", "LocalFile sink", "data_save_mode (APPEND_DATA")
	w.start("plugins", "Consle").exits(2, `did you mean "Console"?`)
	w.start("completion", "bash").exits(0, "bash completion")
	w.start("__complete", "plugins", "").exits(0, "Assert")
	w.start("run").exits(2, "config")
	w.start("rnu").exits(2, "run")
	w.run().exits(2, "cannot read the job file")
}

func TestStateGoesToTheUsersFolderByDefault(t *testing.T) {
	w := newWorkspace(t, files{"job.conf": "env { job.mode = STREAMING }\nsource { FakeSource { schema { fields { id = int } } } }\nsink { Console {} }"})
	w.env = []string{"NEXUS_STATE_DIR=", "XDG_STATE_HOME=" + w.path("home")}
	p := w.run("--name", "my job")
	p.until("a row", func() bool { return p.stdout.String() != "" }).signal(os.Interrupt).exits(0)
	if saved, _ := filepath.Glob(w.path("home/nexus/my-job-*/checkpoint.json")); len(saved) != 1 {
		t.Errorf("found %q", saved)
	}
	w.run("--state-dir", "job.conf").exits(1, "cannot keep the job's state", "--state-dir")
}

func TestTheExamplesThatNeedNoServerRun(t *testing.T) {
	w := newWorkspace(t, nil)
	testfiles.Write(t, w.path("examples"), testfiles.Read(t, "../examples", false))
	run := func(name string) *process { return w.start("run", "-c", "examples/conf/"+name+".conf") }
	run("fake_to_console").exits(0, `{"id":10,"name":`)
	run("csv_to_parquet").exits(0, "5 rows read, 5 written")
	run("many_tables").exits(0)
	run("stream_to_files").until("a file", func() bool { return len(w.visible("out/readings")) > 0 }).signal(os.Interrupt).exits(0)
	if len(w.visible("out/orders")) != 3 || !strings.Contains(w.content("out/shop/orders"), `{"id":1001,"postcode":"01067","price":39.90}`) {
		t.Errorf("wrote %q", slices.Collect(maps.Keys(w.visible("out"))))
	}
	for name := range w.visible("examples/conf") {
		if out := w.start("validate", "-c", "examples/conf/"+name).exits(0).stdout.String(); strings.Contains(out, "warning") != (name == "rocketmq_stream.conf") { // that one loops
			t.Error(out)
		}
	}
}

func TestTheOptionsPageIsCurrent(t *testing.T) {
	if testfiles.Read(t, "../docs", false)["options.md"] != newWorkspace(t, nil).start("plugins", "--markdown").exits(0).stdout.String() {
		t.Error("run: go run ./cmd/nexus plugins --markdown > docs/options.md")
	}
}
