package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"nexus/internal/tier"
)

func (w *workspace) state(args ...string) *process {
	return w.start(append([]string{"state"}, args...)...)
}

func TestStateIsListedShownAndReset(t *testing.T) {
	w := jobIn(t, "env { "+following+" }\nsource { FakeSource { row.num = 7, schema { table = shop.t, fields { id = int } } } }\nsink { Console {} }")
	w.state("list").exits(0, "ID")
	w.state("show", "-c", "job.conf").exits(1, "has no state")
	p := w.run().until("a checkpoint", func() bool { return w.epoch() > 0 })
	id := filepath.Base(filepath.Dir(w.checkpointFile()))
	w.state("list").exits(0, id, "job.conf")
	w.state("show", id).exits(0, "table shop.t  7 read", "7 written")
	w.state("show", "-c", "job.conf", "--json").exits(0, `"moved": 7`)
	w.state("reset", id).exits(1, "already running")
	p.stop()

	w.state("reset").exits(2, "name the job")
	w.state("reset", "..").exits(1, "no such job")
	w.state("reset", id, "--table", "shop.t").exits(2, "needs the job's file")
	w.state("reset", "-c", "job.conf", "--table", "shop.x").exits(1, `no table "shop.x"`, "shop.t")
	w.run().says("resuming").stop()

	tier.Check(t, os.WriteFile(w.checkpointFile(), []byte("{"), 0o600))
	w.state("list").exits(0, id, "damaged")
	w.state("reset", id).exits(0, "starts over")
	if left, _ := os.ReadDir(w.path("state")); len(left) > 0 {
		t.Errorf("the state folder still has %v", left)
	}
	w.run().says("shop.t").stop()
}

func TestOneTableOfABatchIsReadAnewWhileTheOtherResumes(t *testing.T) {
	const rows = 4000
	var lines strings.Builder
	for id := range rows {
		fmt.Fprintln(&lines, id)
	}
	from := newSQLite(t).Run("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (id INT PRIMARY KEY); INSERT INTO a SELECT n FROM %s; INSERT INTO b SELECT * FROM a", numbers(rows))
	const schema = "schema { table = %[1]s, fields { id = int } }"
	both := func(block string) string {
		return fmt.Sprintf("[{ %s }, { %s }]", fmt.Sprintf(block, "a"), fmt.Sprintf(block, "b"))
	}
	for plugin, options := range map[string]string{
		"FakeSource": "tables_configs = " + both("row.num = 4000, "+schema),
		"LocalFile":  "tables_configs = " + both("path = %[1]s.csv, file_format_type = csv, "+schema),
		"Jdbc":       from.Login() + ", table_list = " + both("table_path = %s"),
	} {
		t.Run(plugin, func(t *testing.T) {
			t.Parallel()
			to := newSQLite(t)
			w := newWorkspace(t, files{"a.csv": lines.String(), "b.csv": lines.String(), "job.conf": fmt.Sprintf(
				"env { checkpoint.interval = 20, read_limit.rows_per_second = 400 }\nsource { %s { %s } }\nsink { %s }", plugin, options, jdbcSink(to, "data_save_mode = DROP_DATA"))})
			w.env = []string{"GOMAXPROCS=2"}
			w.run().has(to, "SELECT COUNT(*) > 0 FROM a UNION ALL SELECT COUNT(*) > 0 FROM b", "1", "1").
				until("a checkpoint", func() bool { return w.epoch() > 0 }).kill()
			to.Run("INSERT INTO a VALUES (-7); INSERT INTO b VALUES (-7)")
			w.state("reset", "-c", "job.conf", "--table", "a").exits(0, "anew")
			w.rewrite("rows_per_second = 400", "rows_per_second = 400000")
			w.run().exits(0, "resuming", fmt.Sprintf("%d rows read, %[1]d written", 2*rows))
			expect(t, to, "SELECT COUNT(*) FROM a UNION ALL SELECT COUNT(*) FROM b", fmt.Sprint(rows), fmt.Sprint(rows+1))
		})
	}
}

func TestATableIsNotReadAnewForASinkThatHoldsItsRows(t *testing.T) {
	w := jobIn(t, `env { checkpoint.interval = 20, read_limit.rows_per_second = 100 }
		source { FakeSource { row.num = 100000, schema { table = t, fields { id = int } } } }
		sink { LocalFile { path = out, file_format_type = json } }`)
	w.run().until("a checkpoint", func() bool { return w.epoch() > 0 }).kill()
	w.state("reset", "-c", "job.conf", "--table", "t").exits(1, "would get the table twice")
}

func TestOneCapturedTableIsCopiedAgainAndMissesNoDelete(t *testing.T) {
	from := mySQL(t).NewDatabase(t).Run("CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE b LIKE a; INSERT INTO a VALUES (1, 1), (2, 2), (3, 3); INSERT INTO b SELECT * FROM a")
	to := newSQLite(t)
	w := jobIn(t, cdcJob(following, from, "", jdbcSink(to)))
	w.run().mirrors(from, to, "SELECT * FROM a ORDER BY id", "SELECT * FROM b ORDER BY id").stop()
	to.Run("UPDATE a SET v = 0; UPDATE b SET v = 0")
	from.Run("DELETE FROM a WHERE id = 2; DELETE FROM b WHERE id = 2")
	w.state("reset", "-c", "job.conf", "--table", from.Database+".a").exits(0)
	p := w.run().has(to, "SELECT * FROM a ORDER BY id", "1|1", "3|3").has(to, "SELECT * FROM b ORDER BY id", "1|0", "3|0")
	from.Run("INSERT INTO a VALUES (4, 4)")
	p.mirrors(from, to, "SELECT * FROM a ORDER BY id").stop()
}
