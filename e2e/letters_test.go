package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"nexus/internal/tier"
)

func TestDeadLettersSurviveKillsAndAreFedBackIn(t *testing.T) {
	rows := tier.Scale(20_000, 200_000)
	var input strings.Builder
	for id := range rows {
		fmt.Fprintf(&input, "%d,%s\n", id, map[int]string{0: "n/a", 1: "-1"}[id%100]+map[bool]string{true: "5"}[id%100 > 1])
	}
	for name, newDatabase := range map[string]func(*testing.T) *database{
		"sqlite": newSQLite, "mysql": func(t *testing.T) *database { return mySQL(t).NewDatabase(t) }, "postgres": func(t *testing.T) *database { return postgres(t).NewDatabase(t) },
	} {
		t.Run(name, func(t *testing.T) {
			to, limit := newDatabase(t).Run("CREATE TABLE t (id INT, n INT, CHECK (n > 0))"), fmt.Sprint("read_limit.rows_per_second = ", rows/25)
			const schema = "schema { table = t, fields { id = int, n = int } }"
			w := newWorkspace(t, files{"in.csv": input.String(), "job.conf": fmt.Sprintf(`
				env { checkpoint.interval = 50, %s, error_handler { mode = ROUTE, sink { plugin_name = Jdbc, %s, error_table = dead } } }
				source { LocalFile { path = in.csv, file_format_type = csv, %s } }
				sink { %s }`, limit, to.Login(), schema, jdbcSink(to)),
				"replay.conf": fmt.Sprintf(`source { Jdbc { %s, table_path = dead, plugin_output = dead } }
				transform {
					Replay { plugin_input = dead, plugin_output = unread, source_table_path = t, error_stage = SOURCE, format = csv, null_format = "n/a", %[2]s }
					Replay { plugin_input = dead, plugin_output = refused, source_table_path = t, error_stage = SINK, %[2]s }
				}
				sink { %s }`, to.Login(), schema, jdbcSink(to, "plugin_input = [unread, refused]")),
			})
			w.killOften(tier.Scale(4, 20), func(int) []string { return nil })
			w.rewrite(limit, "parallelism = 3")
			w.run().exits(0, fmt.Sprint(rows/50, " dead letters went to Jdbc"))
			expect(t, to, "SELECT error_stage, COUNT(*), COUNT(DISTINCT original_data) FROM dead GROUP BY error_stage ORDER BY 1",
				fmt.Sprintf("SINK|%d|%[1]d", rows/100), fmt.Sprintf("SOURCE|%d|%[1]d", rows/100))
			to.Run("UPDATE dead SET original_data = REPLACE(original_data, '-1', '1')")
			w.start("run", "-c", "replay.conf").exits(0)
			expect(t, to, "SELECT COUNT(*), COUNT(DISTINCT id), COUNT(n) FROM t", fmt.Sprint(rows, "|", rows, "|", rows-rows/100))
		})
	}
}

// The row is held back first, in case the source moves the other row, and is given up at a checkpoint or at the stop.
func TestARowThatAUniqueIndexRefusesIsOneDeadLetter(t *testing.T) {
	const seats = "CREATE TABLE seat (id INT PRIMARY KEY, code CHAR(1) UNIQUE)"
	from, to := mySQL(t).NewDatabase(t).Run(seats), newSQLite(t).Run(seats+"; INSERT INTO seat VALUES (98, 'y'), (99, 'z')")
	w := jobIn(t, cdcJob(following+fmt.Sprintf(", sink_error_handler.sink { plugin_name = Jdbc, %s, error_table = dead }", to.Login()), from, "", jdbcSink(to)))
	const letters, first, second = "SELECT original_data FROM dead ORDER BY 1", `{"id":1,"code":"z"}`, `{"id":3,"code":"y"}`
	from.Run("INSERT INTO seat VALUES (1, 'z'), (2, 'a')")
	w.run().has(to, letters, first).signal(os.Kill).exits(-1)
	p := w.run().says("resuming")
	from.Run("INSERT INTO seat VALUES (3, 'y'), (4, 'b')")
	p.has(to, "SELECT id FROM seat ORDER BY id", "2", "4", "98", "99").stop()
	expect(t, to, letters, first, second)
	w.run().says("resuming").stop("2 dead letters")
	expect(t, to, letters, first, second)
}

func TestTheExampleOfDeadLetters(t *testing.T) {
	w := jobIn(t, example(t, "dead_letters.conf"))
	w.run().exits(0, `{"id":3,"price":20}`, "2 dead letters went to LocalFile")
	if letters := w.content("out/dead"); strings.Count(letters, "division by zero") != 2 {
		t.Errorf("the letters are %s", letters)
	}
}

func TestAStreamOfMessagesHasDeadLettersAndALag(t *testing.T) {
	m := newMQ(t, rocketMQ5(t))
	m.create(1)
	m.Client.Send(t, m.topic, 0, "", `{"id":1}`, `{"id":`, `{"id":2}`)
	s := m.job(streaming + "env { error_handler.sink { plugin_name = LocalFile, path = dead, file_format_type = json } }\n" + m.source(idSchema) + toFiles).serve()
	s.until("the rows", m.hasLines(2))
	s.until("no lag", func() bool { return s.is("idle", http.StatusOK, "") < 1 })
	s.stop("1 dead letters")
	if letters := m.content("dead"); !strings.Contains(letters, `offset 1"`) || !strings.Contains(letters, `"original_data":"{\"id\":"`) {
		t.Errorf("the letters are %s", letters)
	}
}

func TestValuesThatATableCannotGiveAreDeadLetters(t *testing.T) {
	const rows = 3000
	for name, c := range map[string]struct {
		open                func(*testing.T) *database
		column, bad, option string
	}{
		"sqlite":   {newSQLite, "INTEGER", "'many'", ""},
		"mysql":    {func(t *testing.T) *database { return mySQL(t).NewDatabase(t) }, "TINYINT(1)", "7", "int_type_narrowing = true"},
		"postgres": {func(t *testing.T) *database { return postgres(t).NewDatabase(t) }, "NUMERIC(5, 0)", "'NaN'", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var values []string
			for id := 1; id <= rows; id++ {
				values = append(values, fmt.Sprintf("(%d, %s, %[1]d)", id, map[bool]string{true: c.bad, false: "1"}[id%3 == 0]))
			}
			from := c.open(t).Run("CREATE TABLE t (id INTEGER PRIMARY KEY, v " + c.column + ", n INTEGER)").Run("INSERT INTO t VALUES " + strings.Join(values, ","))
			losesEveryThirdRow(t, fmt.Sprintf("Jdbc { %s, table_path = t, %s }", from.Login(), c.option), rows, "the row id=3000 of")
		})
	}
	t.Run("parquet", func(t *testing.T) {
		lines := "id,v,n\n"
		for id := 1; id <= rows; id++ {
			lines += fmt.Sprintf("%d,%s,%[1]d\n", id, map[bool]string{true: "many", false: "1"}[id%3 == 0])
		}
		w := newWorkspace(t, files{"in.csv": lines, "job.conf": `source { LocalFile { path = in.csv, file_format_type = csv } }
			sink { LocalFile { path = out, file_format_type = parquet } }`})
		w.run().exits(0)
		losesEveryThirdRow(t, fmt.Sprintf("LocalFile { path = %q, file_format_type = parquet, schema { table = t, fields { id = int, v = int, n = int } } }", w.path("out")), rows, "row 3000")
	})
}

func losesEveryThirdRow(t *testing.T, source string, rows int, lastOrigin string) {
	to, limit := newSQLite(t), fmt.Sprint("read_limit.rows_per_second = ", rows/25)
	job := fmt.Sprintf("source { %s }\nsink { %s }\n", source, jdbcSink(to))
	jobIn(t, job).run().exits(1, "column", "v")
	w := jobIn(t, job+fmt.Sprintf("env { checkpoint.interval = 20, %s, error_handler.sink { plugin_name = Jdbc, %s, error_table = dead } }", limit, to.Login()))
	w.killOften(3, func(int) []string { return nil })
	w.rewrite(limit, "parallelism = 2")
	w.run().exits(0)
	expect(t, to, "SELECT COUNT(*), COUNT(DISTINCT id), COUNT(v), SUM(id % 3 = 0), SUM(n = id) FROM t", fmt.Sprintf("%d|%[1]d|%[1]d|0|%[1]d", rows*2/3))
	expect(t, to, `SELECT COUNT(*), COUNT(DISTINCT original_data ->> 'n'), COUNT(original_data ->> 'v'), SUM(origin LIKE '%`+lastOrigin+`%') FROM dead`, fmt.Sprintf("%d|%[1]d|0|1", rows/3))
}
