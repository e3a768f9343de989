package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"nexus/internal/testfiles"
	"nexus/internal/tier"
)

const rowsPerKill = 30_000

func numberedCSV(rows int) string {
	var text strings.Builder
	text.WriteString("id,note\n")
	for id := range rows {
		fmt.Fprintf(&text, "%d,\"note\n%d\"\n", id, id)
	}
	return text.String()
}

// slowJob reads in.csv at a pace that leaves time to interrupt it.
func slowJob(mode string) string {
	return `env { job.mode = ` + mode + `, parallelism = ${cores:2}, checkpoint.interval = 25, read_limit.rows_per_second = ${pace:2000} }
		source { LocalFile { path = in.csv, file_format_type = csv, file_split_size = 100000 } }
		sink { LocalFile { path = out, file_format_type = json, data_save_mode = DROP_DATA } }`
}

var fullSpeed = []string{"-i", "pace=1000000000"}

// countIDs checks that every visible line is whole and that no id is there twice.
func (w *workspace) countIDs() int {
	w.t.Helper()
	seen := map[int]bool{}
	for name, content := range w.visible("out") {
		for line := range strings.Lines(content) {
			var row struct {
				ID   int
				Note string
			}
			if err := json.Unmarshal([]byte(line), &row); err != nil || seen[row.ID] || row.Note != "" && row.Note != fmt.Sprint("note\n", row.ID) {
				w.t.Fatalf("%s has a damaged or doubled row: %s", name, line)
			}
			seen[row.ID] = true
		}
	}
	return len(seen)
}

func TestKillNineLosesAndDoublesNothing(t *testing.T) {
	kills := tier.Scale(3, 20)
	for _, mode := range []string{"BATCH", "STREAMING"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorkspace(t, files{"job.conf": slowJob(mode), "in.csv": numberedCSV(kills * rowsPerKill), "out/old.json": `{"id":-1}`})
			w.killOften(kills, func(kill int) []string { return []string{"-i", fmt.Sprint("cores=", 1+kill%3)} })
			if seen := w.countIDs(); mode == "BATCH" && seen != 1 || mode == "STREAMING" && seen < 2 {
				t.Fatalf("%d rows are visible after the kills", seen)
			}
			w.run(fullSpeed...).exits(0, "resuming from checkpoint", fmt.Sprintf("%d rows read, %[1]d written", kills*rowsPerKill))
			if seen, all := w.countIDs(), testfiles.Read(t, w.path("out"), true); seen != kills*rowsPerKill || len(all) != len(w.visible("out")) {
				t.Errorf("%d rows arrived, in %d files", seen, len(all))
			}
		})
	}
}

func TestAnInterruptedBatchPublishesNothingAndResumes(t *testing.T) {
	w := newWorkspace(t, files{"job.conf": slowJob("BATCH"), "in.csv": numberedCSV(200_000)})
	first := w.run().until("a checkpoint", func() bool { return w.epoch() > 0 })
	w.run().exits(1, "already running", "--name")
	if first.signal(syscall.SIGINT).exits(1, "interrupted; the same command resumes"); len(w.visible("out")) > 0 {
		t.Fatal("an interrupted batch published files")
	}
	testfiles.Write(t, w.dir, files{"job.conf": strings.Replace(slowJob("BATCH"), "path = out", "path = other", 1)})
	w.run().exits(1, "cannot resume", "--fresh")
	testfiles.Write(t, w.dir, files{"job.conf": slowJob("BATCH")})
	if w.run(fullSpeed...).exits(0, "resuming from checkpoint"); w.countIDs() != 200_000 {
		t.Error("rows are missing")
	}
	if again := w.run(fullSpeed...).exits(0, "200000 rows read"); strings.Contains(again.stderr.String(), "resuming") || w.checkpointFile() != "" {
		t.Error("a finished job did not run anew")
	}
}

func TestAStoppedStreamCommitsAndDamagedStateIsRefused(t *testing.T) {
	w := newWorkspace(t, files{"job.conf": `env { job.mode = STREAMING, checkpoint.interval = 1h, read_limit.rows_per_second = 1000 }
		source { FakeSource { row.num = 1000000, auto.increment.enabled = true, schema { fields { id = int }, primaryKey { columnNames = [id] } } } }
		sink { LocalFile { path = out, file_format_type = json }, Console {} }`})
	printed := 0
	for _, stop := range []os.Signal{syscall.SIGTERM, syscall.SIGINT} {
		p := w.run()
		p.until("a row", func() bool { return p.stdout.String() != "" }).signal(stop).exits(0, "rows read")
		if printed += strings.Count(p.stdout.String(), "\n"); w.countIDs() != printed {
			t.Fatalf("%d rows were printed, and %d published", printed, w.countIDs())
		}
	}
	if err := os.Truncate(w.checkpointFile(), 100); err != nil {
		t.Fatal(err)
	}
	w.run().exits(1, "damaged", "--fresh")
	p := w.run("--fresh")
	p.until("a row", func() bool { return p.stdout.String() != "" }).signal(syscall.SIGINT).exits(0, "rows read")
	if strings.Contains(p.stderr.String(), "resuming") {
		t.Error(&p.stderr)
	}
}

func TestABadRowLeavesNothingAndTheMendedFileRuns(t *testing.T) {
	job := strings.Replace(slowJob("BATCH"), "file_split_size = 100000", `schema { fields { id = int, amount = "decimal(10, 2)" } }`, 1)
	w := newWorkspace(t, files{"job.conf": job, "in.csv": "id,amount\n1,1.50\n2,\"12,5O\"\n", "out/old.json": `{"id":7}`})
	w.run().exits(1, `LocalFile: in.csv:3: column "amount": "12,5O" is not a decimal(10, 2)`)
	if left := testfiles.Read(t, w.path("out"), true); len(left) != 1 || left["old.json"] == "" {
		t.Fatalf("the target holds %q", left)
	}
	testfiles.Write(t, w.dir, files{"in.csv": "id,amount\n1,1.50\n2,12.50\n"})
	if w.run().exits(0); w.countIDs() != 2 {
		t.Error("the mended file was not copied")
	}
}
