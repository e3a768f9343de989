package e2e

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"nexus/internal/pyiceberg"
	"nexus/internal/testfiles"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

const localLake = "iceberg.catalog.config { type = hadoop, warehouse = lake }, namespace = db\n"

// python has PyIceberg read tables of a workspace's lake. Each query's Folder is a table's name.
func (w *workspace) python(queries ...pyiceberg.Query) [][]string {
	w.t.Helper()
	for i := range queries {
		queries[i].Folder = w.path("lake/db/" + queries[i].Folder)
	}
	results, err := pyiceberg.Run(queries...)
	tier.Check(w.t, err)
	return results
}

// verified waits until `nexus verify` finds that a running job has caught up.
func (w *workspace) verified(p *process) *process {
	w.t.Helper()
	var verify *process
	defer func() {
		if w.t.Failed() {
			w.t.Log(&verify.stdout, &verify.stderr)
		}
	}()
	return p.until("equal tables", func() bool {
		verify = w.start("verify", "-c", "job.conf", "--wait", "100ms")
		<-verify.ended
		return verify.command.ProcessState.Success()
	})
}

// PyIceberg skips files by the partitions and bounds that Nexus wrote, so a wrong one loses it rows.
func TestPyIcebergReadsEveryTypeAndPartition(t *testing.T) {
	tier.Full(t)
	const columns = `id = bigint, ok = boolean, tiny = tinyint, f = float, x = double, money = "decimal(12, 2)", wide = "decimal(38, 18)", s = string, b = bytes,
		day = date, clock = time, at = timestamp, instant = timestamp_tz, list = "array<int>", map = "map<string, int>", row { n = int, tags = "array<string>" }`
	const rows = `{"id":1,"ok":true,"tiny":-128,"f":0.5,"x":-0.25,"money":500.00,"wide":-12345678901234567890.000000000000000001,"s":"Größe 新品 and a long tail 🚚","b":"AP8=",` +
		`"day":"1969-12-31","clock":"23:59:59.999999","at":"1969-12-31T23:59:59.5","instant":"2024-01-15T03:00:00+08:00","list":[1,null],"map":{"a":1},"row":{"n":7,"tags":["x"]}}
		{"id":-2,"money":-0.01,"wide":0.000000000000000001,"s":"","day":"2024-02-29","at":"2024-02-29T12:00:00","list":[]}
`
	partitions := []string{"", "bucket(id, 4), days(at), truncate(s, 2), years(day)", "money, hours(instant), bucket(s, 3), months(at), ok"}
	job := "source { LocalFile { path = in.json, file_format_type = json, schema { fields { " + columns + " } } } }\nsink {\n"
	var queries []pyiceberg.Query
	var want [][]string
	for i, keys := range partitions {
		name := fmt.Sprint("t", i)
		job += fmt.Sprintf("Iceberg { %s table = %s, iceberg.table.partition-keys = %q }\n", localLake, name, keys)
		queries = append(queries, pyiceberg.Query{Folder: name, SQL: "SELECT * FROM t ORDER BY id"})
		want = append(want, []string{
			"-2|NULL|NULL|NULL|NULL|-0.01|0.000000000000000001||NULL|2024-02-29|NULL|2024-02-29 12:00:00|NULL|[]|NULL|NULL",
			`1|true|-128|0.5|-0.25|500.00|-12345678901234567890.000000000000000001|Größe 新品 and a long tail 🚚|\x00\xFF|1969-12-31|23:59:59.999999|` +
				`1969-12-31 23:59:59.5|2024-01-14 19:00:00+00|[1, NULL]|{a=1}|{'n': 7, 'tags': [x]}`,
			"3" + strings.Repeat("|NULL", 15),
		})
		for filter, id := range map[string]string{
			"id = -2": "-2", "s = ''": "-2", "money = 500.00": "1", "money < 0.00": "-2", "s = 'Größe 新品 and a long tail 🚚'": "1", "x < 0": "1", "at is null": "3", "day < '1970-01-01'": "1",
			"at = '1969-12-31T23:59:59.5'": "1", "instant = '2024-01-14T19:00:00+00:00'": "1", "wide = 0.000000000000000001": "-2",
		} {
			queries, want = append(queries, pyiceberg.Query{Folder: name, Filter: filter, SQL: "SELECT id FROM t"}), append(want, []string{id})
		}
	}
	w := newWorkspace(t, files{"job.conf": job + "}", "in.json": rows})
	w.run().exits(0)
	testfiles.Write(t, w.dir, files{"in.json": `{"id":3}`}) // a second commit carries the first one's manifests over
	w.run().exits(0)
	for i, got := range w.python(queries...) {
		sdktest.Equal(t, fmt.Sprint(queries[i]), got, want[i])
	}
}

func TestTheIcebergExampleAndCommands(t *testing.T) {
	w := jobIn(t, example(t, "fake_to_iceberg.conf"))
	command := func(args ...string) *process { return w.start(append(args, "-c", "job.conf")...) }
	command("validate", "--connect").exits(0, "create table shop.orders", "exactly once")
	command("iceberg", "compact").exits(1, "shop.orders")
	for range 2 {
		w.run().exits(0, "1000 written")
	}
	command("iceberg", "compact").exits(0, "it now has 4 data files, 0 delete files and 3 snapshots")
	command("iceberg", "expire").exits(0, "0 snapshots expired")
	command("iceberg", "expire", "--older-than", "soon").exits(2, "such as 7d")
	command("iceberg", "expire", "--older-than", "0s", "--table", "shop.*").exits(0, "2 snapshots expired")
	if left, _ := filepath.Glob(w.path("out/lake/shop/orders/data/*")); len(left) != 4 {
		t.Errorf("the table has the files %v", left)
	}
	w.rewrite("table = orders", `table = "${table_name}"`)
	command("iceberg", "compact").exits(2, "--table")
}

func TestIcebergEqualsMySQLAfterChaos(t *testing.T) {
	const keys = 4000
	from := mySQL(t).NewDatabase(t)
	tables := []*chaosTable{
		{name: "a", columns: "k INT PRIMARY KEY, v INT, u INT, KEY (u)"}, {name: "b", columns: "k VARCHAR(9) PRIMARY KEY, v INT, u INT UNIQUE"},
		{name: "c", columns: "k INT, v INT, u INT, KEY (k), KEY (u)"}, {name: "d", columns: "k INT, t INT DEFAULT 1, v INT, u INT, PRIMARY KEY (k, t), KEY (u)"},
	}
	for _, c := range tables {
		from.Run("CREATE TABLE %s (%s); INSERT INTO %[1]s (k, v, u) SELECT n, 0, n FROM %[3]s WHERE n %% 3 > 0", c.name, c.columns, numbers(keys))
	}
	stop := keepWriting(t, from, 2*time.Millisecond, func(random *rand.Rand) string {
		c := tables[random.IntN(len(tables))]
		if random.IntN(100) == 0 {
			return c.alter(random)
		}
		return c.change(random, keys)
	})
	kills := tier.Scale(6, 20)
	limit := fmt.Sprint("read_limit.rows_per_second = ", 20_000/kills+2000)
	w := jobIn(t, cdcJob(following+", "+limit, from, "schema-changes.destructive = true",
		"Iceberg { "+localLake+`iceberg.table.partition-keys = "bucket(v, 3)", delete_mode = EQUALITY }`))
	random := rand.New(rand.NewPCG(7, 8))
	for kill := range kills {
		switch kill {
		case kills / 3:
			w.rewrite(limit, "parallelism = 3")
		case 2 * kills / 3:
			w.rewrite("EQUALITY", "AUTO")
		}
		p := w.checkpoints(w.run(), func() {})
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		p.kill()
	}
	p := w.checkpoints(w.run(), func() {})
	<-w.start("iceberg", "compact", "-c", "job.conf", "--table", "db.*").ended // it races the job, and may lose
	stop()
	var queries []pyiceberg.Query
	for _, c := range tables {
		from.Run("CREATE TABLE IF NOT EXISTS %s (%s)", c.name, c.columns)
		queries = append(queries, pyiceberg.Query{Folder: c.name, SQL: "SELECT * FROM t"})
	}
	w.verified(p)
	w.start("iceberg", "compact", "-c", "job.conf", "--table", "db.*").exits(0) // PyIceberg reads no equality deletes
	for _, c := range tables {                                                  // and these leave position deletes
		from.Run("UPDATE %s SET v = v + 1 WHERE k LIKE '%%7'", c.name)
	}
	w.verified(p)
	if p.stop(); strings.Contains(p.stderr.String(), "found no equal row") {
		t.Error(&p.stderr)
	}
	for i, got := range w.python(queries...) {
		sdktest.Equal(t, "table "+tables[i].name, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(from.Lines("SELECT * FROM "+tables[i].name))))
	}
}

func TestMySQLsTypesAndDefaultsReachIceberg(t *testing.T) {
	from := mySQL(t).NewDatabase(t).Run("CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, day DATE, n DECIMAL(5,2)); INSERT INTO t VALUES (18446744073709551614, '2024-02-29', 1.5)")
	w := jobIn(t, cdcJob(following, from, "", "Iceberg { "+localLake+"}"))
	p := w.checkpoints(w.run(), func() { from.Run("UPDATE t SET n = n + 1") })
	from.Run(`ALTER TABLE t MODIFY day DATETIME(3), MODIFY n DECIMAL(9,4), ADD a TINYINT(1) NOT NULL DEFAULT 1, ADD b DATETIME DEFAULT '2020-01-02 03:04:05',
			ADD c ENUM('x', 'y') NOT NULL, ADD d VARBINARY(4) DEFAULT 'ab', ADD e DOUBLE DEFAULT 0.25, ADD f BIT(1) DEFAULT b'1', ADD g TIME DEFAULT '01:02:03';
		ALTER TABLE t ADD h TIMESTAMP NULL DEFAULT '2020-01-02 03:04:05', ADD i YEAR DEFAULT 2001, ADD j JSON;
		INSERT INTO t (id) VALUES (1)`)
	w.verified(p).stop()
	sdktest.Equal(t, "rows", w.python(pyiceberg.Query{Folder: "t", SQL: "SELECT * EXCLUDE (h) FROM t WHERE id > 1"})[0],
		[]string{"18446744073709551614|2024-02-29 00:00:00|3.5000|1|2020-01-02 03:04:05|x|ab|0.25|true|01:02:03|2001|NULL"})
}
