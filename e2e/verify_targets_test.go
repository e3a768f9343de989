package e2e

import (
	"testing"

	"nexus/internal/testfiles"
)

const verifiedLake = `Iceberg { iceberg.catalog.config { type = hadoop, warehouse = warehouse }, namespace = lake, table = t`

// tamper runs another job beside job.conf.
func (w *workspace) tamper(job string) {
	w.t.Helper()
	testfiles.Write(w.t, w.dir, files{"other.conf": job})
	w.start("run", "-c", "other.conf").exits(0)
}

func TestVerifyComparesFilesWithIceberg(t *testing.T) {
	const schema = `schema { fields { id = int, price = "decimal(9,2)", at = timestamp, tags = "map<string, array<tinyint>>" } }`
	sink := "\nsink { " + verifiedLake + ", iceberg.table.primary-keys = id, iceberg.table.upsert-mode-enabled = true } }"
	w := newWorkspace(t, files{"job.conf": "source { LocalFile { path = in.json, file_format_type = json, " + schema + " } }" + sink, "in.json": `
		{"id":1,"price":9} {"id":1,"price":1.5,"at":"2024-01-02T03:04:05.000006","tags":{"a":[1,2]}} {"id":2} {"id":3}`})
	w.finds("missing id=1", "missing id=2", "missing id=3")
	w.start("validate", "--connect", "-c", "job.conf").exits(0, "exactly once", "first start: create table lake.t")
	w.preview().exits(0, "-> Iceberg lake.t: 4 rows")
	w.holdsOnly("in.json", "job.conf")
	w.run().exits(0)
	w.finds()
	w.tamper("source { FakeSource { " + schema + `, rows = [{ kind = INSERT, fields = [1, 1.5, "2024-01-02T03:04:05.000006", { a = [2, 1] }] },
		{ kind = DELETE, fields = [2, null, null, null] }, { kind = INSERT, fields = [4, null, null, null] }] } }` + sink)
	w.finds("differs id=1 tags", "extra id=4", "missing id=2")

	db := newSQLite(t)
	testfiles.Write(t, w.dir, files{"job.conf": "source { " + verifiedLake + " } }\nsink { " + jdbcSink(db, "primary_keys = [id]") + " }"})
	w.run().exits(0)
	db.Run("UPDATE t SET price = 0 WHERE id = 3")
	w.finds("differs id=3 price")
}

// verifyStream checks a stream's target while the stream runs, and again after the source has moved on without it.
func verifyStream(t *testing.T, sink string) {
	from := mySQL(t).NewDatabase(t).Run(`CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, flag TINYINT(1), name VARCHAR(9), price DECIMAL(9,2), f FLOAT,
		day DATE, wall DATETIME(3), instant TIMESTAMP NULL, raw VARBINARY(4), doc JSON);
		INSERT INTO t SELECT n, 1, CONCAT('é', n), n / 4, n / 10, '2024-02-29', '2024-03-10 02:30:00.5', NOW(), 0xFF00, '{"a": 1}' FROM %s;
		INSERT INTO t (id) VALUES (0)`, numbers(2000))
	w := jobIn(t, cdcJob(following, from, "", sink))
	stream := w.run()
	agrees := func() bool {
		p := w.verify("--wait=0")
		<-p.ended
		return p.command.ProcessState.ExitCode() == 0
	}
	stream.until("the copy", agrees)
	from.Run("UPDATE t SET price = 0 WHERE id < 50; DELETE FROM t WHERE id = 60; UPDATE t SET id = 9000 WHERE id = 70")
	stream.until("the changes", agrees).stop()
	from.Run("UPDATE t SET wall = NULL, raw = 0xFF WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t (id) VALUES (60)")
	w.finds("differs id=1 wall,raw", "extra id=2", "missing id=60")
}

func TestVerifyComparesChangeCaptureWithIceberg(t *testing.T) { verifyStream(t, verifiedLake+" }") }

func TestVerifyComparesChangeCaptureWithClickHouse(t *testing.T) {
	verifyStream(t, clickHouseBlock(clickHouse(t).NewDatabase(t)))
}

func TestVerifyComparesFilesWithClickHouse(t *testing.T) {
	onEachClickHouse(t, func(t *testing.T, db *database, _ bool) {
		db.Run("CREATE TABLE t (id UInt32, price Float64, at DateTime('Asia/Tokyo'), note Nullable(String)) ENGINE = MergeTree ORDER BY id")
		w := newWorkspace(t, files{"in.csv": "id,price,at,note\n1,1.50,2024-01-02 03:04:05,a\n2,0.07,2024-07-02 03:04:05,\n",
			"job.conf": "source { LocalFile { path = in.csv, file_format_type = csv } }\nsink { " + clickHouseBlock(db, "table = t") + " }"})
		w.run().exits(0)
		w.finds()
		db.Run("INSERT INTO t VALUES (2, 0.07, '2024-07-02 03:04:05', NULL)")
		testfiles.Write(t, w.dir, files{"in.csv": "id,price,at,note\n1,1.50,2024-01-02 03:04:06,a\n2,0.07,2024-07-02 03:04:05,\n3,1,2024-01-01 00:00:00,\n"})
		w.verify("--key", "id").exits(1, "differs  id=1 in at\n  extra    id=2\n  missing  id=3\n")
	})
}

func TestVerifyAggregatesAnewAtEachLook(t *testing.T) {
	db := newSQLite(t)
	w := newWorkspace(t, files{"in.csv": "k,n\na,1\nb,2\na,3\n", "job.conf": `source { LocalFile { path = in.csv, file_format_type = csv } }
		transform { Sql { query = "select k, sum(n) as total from dual group by k" } }
		sink { ` + jdbcSink(db, "table = t, primary_keys = [k]") + " }"})
	w.run().exits(0)
	w.finds()
	db.Run("UPDATE t SET total = 8 WHERE k = 'a'") // which a second reading on top of the first would give
	w.finds("differs k=a total")
}
