package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"nexus/plugins"
	"nexus/sdk"
	"nexus/sdk/sdktest"
)

func (w *workspace) preview(args ...string) *process {
	w.t.Helper()
	return w.start(append([]string{"preview", "-c", "job.conf"}, args...)...)
}

func (w *workspace) holdsOnly(want ...string) {
	w.t.Helper()
	entries, err := os.ReadDir(w.dir)
	if err != nil {
		w.t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	sdktest.Equal(w.t, "files", names, want)
}

func TestPreviewShowsWhatEachSinkWouldGetAndWritesNothing(t *testing.T) {
	rows := "id,name\n1,\"\x1b[2J\ttab\"\n2,\n3,NULL\n"
	for id := 4; id < 20_000; id++ {
		rows += fmt.Sprintf("%d,n\n", id)
	}
	w := newWorkspace(t, files{"in.csv": rows, "job.conf": `
		source { LocalFile { path = in.csv, file_format_type = csv, plugin_output = all } }
		transform { Sql { plugin_input = all, plugin_output = late, query = "select id * 2 as twice from all where id > 15000" } }
		sink {
			LocalFile { plugin_input = all, path = out, data_save_mode = DROP_DATA }
			Jdbc { plugin_input = late, url = "jdbc:sqlite:new.db", table = t }
		}`})
	w.preview("--rows", "3").exits(0, "bigint  string\n"+`  1       "\x1b[2J\ttab"`+"\n  2       NULL\n  3       \"NULL\"\n", "-> Jdbc t: 3 rows\n  twice\n  bigint\n  30002\n  30004\n  30006\n")
	w.preview("--rows", "1", "--json").exits(0, `"sink":"Jdbc","target":"t","kind":"INSERT","row":{"twice":30002}}`)
	w.holdsOnly("in.csv", "job.conf")
	w.rewrite("csv, plugin_output", "csv, schema { fields { id = int, name = int } }, plugin_output")
	w.preview().exits(1, `in.csv:2: column "name"`)
}

func TestPreviewOfChangeCaptureReadsTheStartOfEachTable(t *testing.T) {
	from := mySQL(t).NewDatabase(t).Run(`CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a SELECT n FROM %s;
		CREATE TABLE b (v TEXT); INSERT INTO b VALUES ('only'); CREATE TABLE c (n INT)`, numbers(5000))
	jobIn(t, cdcJob(following, from, "startup.mode = latest", "Console {}")).preview("--rows", "2").
		exits(0, ".a -> Console: 2 rows\n      id\n      int\n  +I  1\n  +I  2\n", "+I  only\n", ".c -> Console: 0 rows")
}

func TestLookingAtAQueueMovesNothing(t *testing.T) {
	m := newMQ(t, rocketMQ5(t))
	m.job("source { FakeSource { "+idSchema+" } }\n"+m.sink("")).start("validate", "--connect", "-c", "job.conf").
		exits(0, "exactly once", "first start: create the topic "+m.topic)
	m.create(1)
	m.sendIDs(0, "", 1, 20)
	m.job(streaming+m.source(idSchema)+toFiles).preview("--rows", "2").exits(0, "2 rows\n  id\n  int\n  1\n  2\n")
	m.job(m.source(idSchema)+toFiles).run().exits(0, "20 rows read")
	m.job(m.source(idSchema)+"sink { "+jdbcSink(newSQLite(t))+" }").verify().exits(2, "does not give the rows again")
}

func TestInitWritesAValidJobForEachPlugin(t *testing.T) {
	w := newWorkspace(t, nil)
	for _, source := range plugins.All() {
		for _, sink := range plugins.All() {
			// A sink's block depends only on whether the source has changes.
			telling := source.Name == "FakeSource" || source.Name == "MySQL-CDC" || sink.Name == "Console"
			if source.Role != sdk.SourceRole || sink.Role != sdk.SinkRole || !telling {
				continue
			}
			file := source.Name + "-" + sink.Name + ".conf"
			w.start("init", strings.ToLower(source.Name), sink.Name, "-o", file).exits(0, "Wrote "+file)
			if out := w.start("validate", "-c", file).exits(0).stdout.String(); strings.Contains(out, "warning") {
				t.Error(out)
			}
		}
	}
	w.start("init", "FakeSource", "LocalFile").exits(0)
	w.run().exits(0, "10 rows read, 10 written")
	w.start("init", "FakeSource", "Console").exits(2, "job.conf is there already")
	w.start("init", "MySQL-CDC", "LocalFile", "-o", "-").exits(0, "job.mode = STREAMING", "# The tables, each as database.table.", "file_format_type = debezium_json")
	w.start("init", "Jdcb", "FakeSource").exits(2, `did you mean "Jdbc"?`, `no sink plugin "FakeSource"`)
}

func TestValidateConnectShowsWhatAFirstStartWouldDo(t *testing.T) {
	onEachSystem(t, func(t *testing.T, newDatabase func() *database) {
		db := newDatabase().Run("CREATE TABLE old (id BIGINT, name TEXT); INSERT INTO old VALUES (1, 'kept')")
		steps := func(options string, phrases ...string) (steps []sdk.Step) {
			t.Helper()
			w := jobIn(t, "source { FakeSource { schema { fields { id = bigint, name = string } } } }\nsink { "+jdbcSink(db, options)+" }")
			w.start("validate", "--connect", "-c", "job.conf").exits(0, phrases...)
			var report struct{ Deliveries []sdk.Explanation }
			if err := json.Unmarshal([]byte(w.start("validate", "--connect", "--json", "-c", "job.conf").exits(0).stdout.String()), &report); err != nil {
				t.Fatal(err)
			}
			expect(t, db, "SELECT * FROM old", "1|kept")
			return report.Deliveries[0].Steps
		}
		steps("table = old, schema_save_mode = RECREATE_SCHEMA", "DESTRUCTIVE: DROP TABLE", "first start: CREATE TABLE", "nexus_commits", "1 destructive step.")
		steps("table = old, data_save_mode = DROP_DATA, is_exactly_once = false", "at least once", "DESTRUCTIVE: ")
		steps(`table = old, data_save_mode = CUSTOM_PROCESSING, custom_sql = "ALTER TABLE old DROP COLUMN name"`, "DESTRUCTIVE: ALTER TABLE old DROP")
		steps("table = old, data_save_mode = ERROR_WHEN_DATA_EXISTS", "warning: a first start would fail", "already has rows")
		create := steps("table = fresh, primary_keys = [id]", "exactly once; rows are upserted by id")
		for _, name := range []string{"fresh", "nexus_commits"} {
			if _, err := db.Try("SELECT * FROM " + name); err == nil {
				t.Fatal("validate created", name)
			}
		}
		if len(create) != 1 || create[0].Destructive {
			t.Fatal(create)
		}
		db.Run(create[0].Text)
		if rest := steps("table = fresh, primary_keys = [id]"); rest != nil {
			t.Error(rest)
		}
		if !strings.Contains(db.URL, "sqlite") {
			steps("database = not_there, table = t, primary_keys = [id]", "first start: CREATE DATABASE", "first start: CREATE TABLE")
		}
	})
}

func TestValidateConnectCreatesNoSQLiteFile(t *testing.T) {
	w := jobIn(t, example(t, "fake_to_sqlite.conf"))
	w.start("validate", "--connect", "-c", "job.conf").exits(0, "first start: CREATE TABLE")
	w.holdsOnly("job.conf")
}
