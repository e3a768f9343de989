package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"nexus/sdk/sdktest"
)

func (w *workspace) verify(args ...string) *process {
	w.t.Helper()
	return w.start(append([]string{"verify", "-c", "job.conf"}, args...)...)
}

// finds runs verify, and checks all that it lists, each as in "differs id=1 a,b".
func (w *workspace) finds(want ...string) {
	w.t.Helper()
	var got []string
	for line := range strings.Lines(w.verify("--json", "--wait=0").exits(min(len(want), 1)).stdout.String()) {
		var d struct {
			Kind, Key string
			Columns   []string
		}
		if err := json.Unmarshal([]byte(line), &d); err != nil {
			w.t.Fatal(err, line)
		} else if d.Kind != "" {
			got = append(got, strings.TrimSpace(d.Kind+" "+d.Key+" "+strings.Join(d.Columns, ",")))
		}
	}
	sdktest.Equal(w.t, "differences", slices.Sorted(slices.Values(got)), want)
}

func TestVerifyFindsOneValueAmongAMillionRows(t *testing.T) {
	from, to := postgres(t).NewDatabase(t), postgres(t).NewDatabase(t)
	from.Run(`CREATE TABLE t AS SELECT n::bigint id, 'name ' || n AS name, (n / 100.0)::numeric(12,2) price FROM generate_series(1, 1000000) n;
		ALTER TABLE t ADD PRIMARY KEY (id)`)
	w := jobIn(t, jdbcJob("", from, "table_path = t", jdbcSink(to)))
	w.run().exits(0)
	w.verify().exits(0, "1000000      1000000      0        0      0", "no differences")
	to.Run("UPDATE t SET price = price + 0.01 WHERE id = 777777")
	w.verify().exits(1, "differs  id=777777 in price\n", "\n1 difference, in")
}

func TestVerifyComparesFilesWithEachSystem(t *testing.T) {
	onEachSystem(t, func(t *testing.T, newDatabase func() *database) {
		db := newDatabase()
		w := newWorkspace(t, files{"in/1.csv": "id,name,price\n1,old,1.50\n2,b,2.00\n3,c,\n9,dropped,1\n", "in/2.csv": "id,name,price\n1,new,1.25\n4,\"\",4\n", "job.conf": `
			source { LocalFile { path = in, file_format_type = csv } }
			transform { Sql { query = "select id, upper(name) as name, price, uuid() as tag from dual where id < 9" } }
			sink { Console {}` + "\n" + jdbcSink(db, "table = t, primary_keys = [id]") + "}"})
		w.finds("missing id=1", "missing id=2", "missing id=3", "missing id=4")
		w.run().exits(0)
		w.verify().exits(0, "Console is not compared", "not compared: tag", "no differences")
		db.Run("UPDATE t SET name = NULL WHERE id = 4; UPDATE t SET name = 'b', price = 3 WHERE id = 2; UPDATE t SET id = 5 WHERE id = 3")
		w.finds("differs id=2 name,price", "differs id=4 name", "extra id=5", "missing id=3")
		w.verify("--ignore", "name", "--limit", "1").exits(1, "differs  id=2 in price\n  and 2 more", "3 differences")
		w.verify("--ignore", "nme").exits(2, `did you mean "name"?`)
		w.verify("--ignore", "id").exits(2, "must be compared")
		if _, err := os.Stat(w.checkpointFile()); err == nil {
			t.Error("verify left state behind")
		}
	})
}

func TestVerifyKnowsHowEachSystemKeepsEveryType(t *testing.T) {
	onEachSystem(t, func(t *testing.T, newDatabase func() *database) {
		db := newDatabase()
		w := newWorkspace(t, files{"in.json": `{"id":1,"b":true,"t":-128,"f":0.07,"d":1e-300,"small":-0.01,"wide":"12345678901234567890.000000000000000001","text":"it's \"🚚 ",` +
			`"raw":"AP9cCg==","day":"0001-01-01","clock":"23:59:59.000001","wall":"9999-12-31T23:59:59.999999","instant":"2024-03-10T07:30:00+01:00",` +
			`"list":[1,null],"pairs":{"b":1.5,"a":2},"inner":{"x":"y"}}` + "\n" + `{"id":2}`, "job.conf": `
			source { LocalFile { path = in.json, file_format_type = json, schema { table = t, fields { id = bigint, b = boolean, t = tinyint, f = float, d = double,
				small = "decimal(9,2)", wide = "decimal(38,18)", text = string, raw = bytes, day = date, clock = time, wall = timestamp, instant = timestamp_tz,
				list = "array<int>", pairs = "map<string, double>", inner { x = string } } } } }
			sink { ` + jdbcSink(db) + "}"})
		w.run().exits(0)
		w.finds()
		w.run().exits(0) // without a key, that doubles the rows
		w.verify("--key", "id").exits(1, "extra    id=1\n  extra    id=2\n")
	})
}

func TestVerifyKnowsWhatServersDoToTextAndTimes(t *testing.T) {
	for name, c := range map[string]struct {
		db     func() *database
		create string
	}{
		"mysql":    {func() *database { return mySQL(t).NewDatabase(t) }, "doc JSON, code CHAR(5), tag CHAR(36), wall TIMESTAMP NULL, amount DECIMAL(9,3)"},
		"postgres": {func() *database { return postgres(t).NewDatabase(t) }, "doc jsonb, code char(5), tag uuid, wall timestamptz, amount numeric"},
	} {
		for _, zone := range []string{"", "serverTimezone=Asia/Tokyo"} {
			db := c.db().Run("CREATE TABLE t (id INT PRIMARY KEY, %s)", c.create)
			if name == "postgres" {
				db.Run("ALTER DATABASE %s SET timezone = 'America/Lima'", db.Database)
			}
			if zone != "" {
				db.URL += map[bool]string{false: "?", true: "&"}[strings.Contains(db.URL, "?")] + zone
			}
			w := newWorkspace(t, files{"in.csv": `1,"{""b"":1.50,  ""a"":[1e2]}",ab ,A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11,2024-01-02 03:04:05,1.5` + "\n", "job.conf": `
				source { LocalFile { path = in.csv, file_format_type = csv, schema { table = t,
					fields { id = string, doc = string, code = string, tag = string, wall = timestamp, amount = string } } } }
				sink { ` + jdbcSink(db) + "}"})
			w.run().exits(0)
			w.finds()
			db.Run(`UPDATE t SET doc = '{"a":[100],"b":1.51}', wall = '2024-01-02 03:04:06'`)
			w.finds("differs id=1 doc,wall")
		}
	}
}

func TestVerifyJoinsTablesThatShareATarget(t *testing.T) {
	from, to := newSQLite(t), newSQLite(t)
	from.Run(`CREATE TABLE a (id INTEGER PRIMARY KEY, v TEXT); CREATE TABLE b (v TEXT, id INTEGER PRIMARY KEY, more TEXT);
		INSERT INTO a VALUES (1, 'x'); INSERT INTO b VALUES ('y', 2, 'z')`)
	w := jobIn(t, jdbcJob("", from, "table_list = [{ table_path = a }, { table_path = b }]", jdbcSink(to, "table = t")))
	w.start("validate", "--connect", "-c", "job.conf").exits(0, `first start: ALTER TABLE "t" ADD COLUMN "more" TEXT`)
	w.run().exits(0)
	w.verify().exits(0, "not compared: more")
	to.Run("UPDATE t SET v = 'x'")
	w.finds("differs id=2 v")
}

func TestVerifyLeavesOutWhatARunLeavesOut(t *testing.T) {
	from, to := newSQLite(t), newSQLite(t)
	from.Run("CREATE TABLE t (id INTEGER PRIMARY KEY, n TEXT, unreadable INTEGER); INSERT INTO t VALUES (1, '1', 'text'), (2, 'two', 'text')")
	w := jobIn(t, jdbcJob("", from, "table_path = t", jdbcSink(to))+`
		transform { Sql { query = "select id, cast(n as int) as n from dual" }, DataValidator {
			row_error_handle_way = SKIP, field_rules = [{ field_name = id, rule_type = RANGE, min_value = 2 }] } }`)
	w.verify().exits(2, `"two" is not an int`)
	from.Run("UPDATE t SET n = '2' WHERE id = 2")
	w.run().exits(0)
	w.verify().exits(0, "left out, as by a run: 1 bad row")
}

func TestVerifySaysWhatItCannotCompare(t *testing.T) {
	const source = "source { FakeSource { schema { fields { id = int } } } }\n"
	jobIn(t, source+"sink { Console {} }").verify().exits(2, "nothing to compare", "Console cannot be read back")
	jobIn(t, source+fmt.Sprintf(`sink { Jdbc { %s, query = "update t set n = ?" } }`, newSQLite(t).Login())).verify().exits(2, "more than a plain INSERT")
}

func TestVerifyBesideARunningStream(t *testing.T) {
	from, to := mySQL(t).NewDatabase(t), mySQL(t).NewDatabase(t)
	from.Run(`CREATE TABLE t (id INT PRIMARY KEY, n INT, at TIMESTAMP(3) NULL, doc JSON); CREATE TABLE keyless (n INT);
		INSERT INTO t SELECT n, 0, NOW(3), '{"a": 1.0}' FROM %s; INSERT INTO keyless VALUES (1), (1)`, numbers(3000))
	w := jobIn(t, cdcJob(following, from, "server-id = 7401", jdbcSink(to)))
	stream := w.run().mirrors(from, to, "SELECT COUNT(*) FROM t", "SELECT * FROM keyless")
	to.Run("UPDATE t SET n = -1 WHERE id = 2999")

	stream.signal(syscall.SIGSTOP) // so that the first look is sure to meet rows that are on their way
	from.Run("UPDATE t SET n = 1 WHERE id <= 100; DELETE FROM t WHERE id = 200; INSERT INTO t (id) VALUES (5000); DELETE FROM keyless LIMIT 1")
	verifying := w.verify("--wait", "2s").says("104 keys differ for now").signal(syscall.SIGSTOP)
	stream.signal(syscall.SIGCONT).mirrors(from, to, "SELECT * FROM t WHERE id <> 2999", "SELECT * FROM keyless")
	verifying.signal(syscall.SIGCONT).exits(1, "differs  id=2999 in n\n", "\n1 difference, in")

	from.Run("UPDATE t SET n = 7 WHERE id = 2999")
	stream.mirrors(from, to, "SELECT * FROM t")
	w.finds()
	if log := stream.stop().stderr.String(); strings.Contains(log, "warning") {
		t.Errorf("verify disturbed the stream:\n%s", log)
	}
}
