package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"nexus/internal/tier"
	clickhousesink "nexus/plugins/sink/clickhouse"
	"nexus/sdk/sdktest"
)

func TestClickHouseSinkConforms(t *testing.T) {
	db, tables := clickHouse(t).NewDatabase(t), 0
	sdktest.Sink(t, sdktest.SinkSuite{Plugin: clickhousesink.Plugin, Table: sdktest.Table("t", "id = bigint, s = string"), ExactlyOnce: true,
		NewTarget: func(*testing.T) (string, func(string) []int64) {
			tables++
			name := fmt.Sprint("t", tables)
			return db.Login() + ", table = " + name, func(string) (ids []int64) {
				lines, _ := db.Try("SELECT id FROM " + name) // it may not exist yet
				for _, line := range lines {
					id, _ := strconv.ParseInt(line, 10, 64)
					ids = append(ids, id)
				}
				return ids
			}
		}})
}

func TestAppendsReachClickHouseOnceThroughKillsAndLostAnswers(t *testing.T) {
	db, inserts := clickHouse(t).NewDatabase(t), new(atomic.Int64)
	lossy := throughHandler(t, db, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !r.URL.Query().Has("query") || inserts.Add(1)%3 != 0 {
			server.ServeHTTP(w, r)
			return
		}
		server.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	})
	kills := tier.Scale(3, 20)
	rows := 20_000 * kills
	w := jobIn(t, fmt.Sprintf(`env { checkpoint.interval = 100, read_limit.rows_per_second = 4000 }
		source { FakeSource { parallelism = 1, row.num = %d, auto.increment.enabled = true, schema { fields { id = bigint, s = string }, primaryKey { columnNames = [id] } } } }
		sink { %s }`, rows, clickHouseBlock(lossy, "table = t, bulk_size = 400")))
	w.killOften(kills, func(int) []string { return nil })
	w.rewrite(", read_limit.rows_per_second = 4000", "")
	w.run().exits(0)
	sdktest.Equal(t, "counts", db.Lines("SELECT count(), uniqExact(id) FROM t"), []string{fmt.Sprintf("%d|%[1]d", rows)})
}

func TestATableThatCouldDoubleRowsIsNamedAtTheStart(t *testing.T) {
	onEachClickHouse(t, func(t *testing.T, db *database, old bool) {
		db.Run("CREATE TABLE t (id Int32) ENGINE = MergeTree() ORDER BY id")
		w := jobIn(t, "source { FakeSource { schema { fields { id = int } } } }\nsink { "+clickHouseBlock(db, "table = t")+" }")
		reason := map[bool]string{true: "use 22.2 or later", false: "MODIFY SETTING non_replicated_deduplication_window"}[old]
		w.start("validate", "--connect", "-c", "job.conf").exits(0, "at least once", reason)
		w.run().exits(0, "may double the rows", reason)
	})
}

func TestClickHouseSaveModes(t *testing.T) {
	onEachClickHouse(t, func(t *testing.T, db *database, _ bool) {
		input := rowsOf(t, "id = int, s = string, n = int", `{"id":1,"s":"a","n":1}`, `{"id":1,"s":"b","n":2}`)
		const template = `save_mode_create_template = """CREATE TABLE ${database}.${table} (${rowtype_primary_key}, n Int64, ${rowtype_fields}) ENGINE = ReplacingMergeTree() ORDER BY (${rowtype_primary_key});"""`
		for _, step := range [][3]string{
			{"schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST", "there is no table", ""},
			{"", "", "1|a|1 1|b|2"},
			{"data_save_mode = ERROR_WHEN_DATA_EXISTS", "already has rows", "1|a|1 1|b|2"},
			{"", "", "1|a|1 1|a|1 1|b|2 1|b|2"},
			{"data_save_mode = DROP_DATA", "", "1|a|1 1|b|2"},
			{`data_save_mode = CUSTOM_PROCESSING, custom_sql = "INSERT INTO ${table_name} (id) SELECT toInt32(0)"`, "", "0|NULL|NULL 1|a|1 1|a|1 1|b|2 1|b|2"},
			{"support_upsert = true, primary_key = id", "would keep each version", "0|NULL|NULL 1|a|1 1|a|1 1|b|2 1|b|2"},
			{"schema_save_mode = RECREATE_SCHEMA, primary_key = id, " + template, "", "1|2|b"},
			{`support_upsert = true, primary_key = "id, s"`, "replaces rows by (id)", "1|2|b"},
			{"schema_save_mode = RECREATE_SCHEMA, support_upsert = true, primary_key = id", "", "1|b|2"},
		} {
			if result := feedInto(t, clickHouseBlock(db, step[0]), input); step[1] == "" {
				result.Must(t)
			} else {
				result.Fails(t, step[1])
			}
			got, _ := db.Try("OPTIMIZE TABLE t FINAL;\nSELECT * FROM t ORDER BY id, s")
			for i, line := range got {
				got[i] = strings.Join(strings.Split(line, "|")[:3], "|")
			}
			sdktest.Equal(t, step[0], got, strings.Fields(step[2]))
		}
	})
}

func TestARowThatAConstraintRefusesIsOneDeadLetter(t *testing.T) {
	db, dead := clickHouse(t).NewDatabase(t), newSQLite(t)
	db.Run("CREATE TABLE t (id Int64, CONSTRAINT lucky CHECK id != 13) ENGINE = MergeTree ORDER BY id SETTINGS non_replicated_deduplication_window = 100")
	w := jobIn(t, "env { parallelism = 1 }\nsource { FakeSource { row.num = 100, auto.increment.enabled = true, string.length = 20000, "+
		"schema { fields { id = bigint, spilled = string }, primaryKey { columnNames = [id] } } } }\n"+
		"sink { "+clickHouseBlock(db, "table = t")+" }")
	w.run().exits(1, "lucky", "error_handler")
	w.rewrite("parallelism = 1", fmt.Sprintf("parallelism = 1, sink_error_handler.sink { plugin_name = Jdbc, %s, error_table = dead }", dead.Login()))
	w.run().exits(0)
	sdktest.Equal(t, "rows", []string{db.Text("SELECT count(), uniqExact(id) FROM t"), dead.Text("SELECT count(*) FROM dead")}, []string{"99|99", "1"})
}

// live is what follows FROM to read the rows of a change stream.
func live(name string, old bool) string {
	return name + map[bool]string{true: " FINAL WHERE _deleted = 0", false: " FINAL"}[old]
}

func TestChangesReachClickHouseAsInserts(t *testing.T) {
	onEachClickHouse(t, func(t *testing.T, to *database, old bool) {
		from := mySQL(t).NewDatabase(t)
		from.Run(`CREATE TABLE kv (k VARCHAR(5) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT); CREATE TABLE t (id INT PRIMARY KEY, v INT NOT NULL);
			CREATE TABLE dc (id INT PRIMARY KEY, a DECIMAL(12,2), b DECIMAL(38,18), c DECIMAL(65,30));
			INSERT INTO dc VALUES (1, 500.00, -12345678901234567890.000000000000000001, 0.000000000000000000000000000001)`)
		p := jobIn(t, cdcJob(following, from, "", clickHouseBlock(to))).run()
		p.has(to, "SELECT toInt32(a * 100), b, c FROM dc", "50000|-12345678901234567890.000000000000000001|0.000000000000000000000000000001")
		from.Run(`BEGIN; INSERT INTO kv VALUES ('a',1); DELETE FROM kv WHERE k='a'; INSERT INTO kv VALUES ('a',2); INSERT INTO kv VALUES ('b',1); UPDATE kv SET k='B' WHERE k='b'; COMMIT;
			INSERT INTO t VALUES (1, 0), (2, 0); UPDATE t SET v = 1 WHERE id = 1; DELETE FROM t WHERE id = 2`)
		p.has(to, "SELECT k, v FROM "+live("kv", old)+" ORDER BY k", "B|1", "a|2").has(to, "SELECT id, v FROM "+live("t", old), "1|1")
		from.Run("INSERT INTO t SELECT n + 2, 0 FROM %s; UPDATE t SET v = v + 1", numbers(100_000))
		p.has(to, "SELECT count(), sum(v) FROM "+live("t", old), "100001|100002").has(to, "SELECT count() FROM system.mutations WHERE database = currentDatabase()", "0")
		if p.stop(); strings.Contains(p.stderr.String(), "WHERE _deleted = 0") != old {
			t.Errorf("the log: %s", &p.stderr)
		}
	})
}

func TestAChangeStreamNeedsAKeyAndATableThatReplaces(t *testing.T) {
	from, to := mySQL(t).NewDatabase(t), oldClickHouse(t).NewDatabase(t)
	from.Run("CREATE TABLE nk (u INT NULL UNIQUE, v INT); INSERT INTO nk VALUES (NULL,1), (NULL,1), (5,2)")
	jobIn(t, cdcJob(following, from, "", clickHouseBlock(to))).run().exits(2, "has no key", "primary_key")
	from.Run("DROP TABLE nk; CREATE TABLE t (id INT PRIMARY KEY, v INT NOT NULL); INSERT INTO t VALUES (1, 1)")
	const replacing = "(id Int32, v Int32, _version UInt64, _deleted UInt8) ENGINE = ReplacingMergeTree(_version) ORDER BY "
	to.Run("CREATE TABLE local %sid", replacing)
	for definition, phrase := range map[string]string{
		"(id Int32, v Int32) ENGINE = MergeTree() ORDER BY id":          "would keep each version",
		"(id Int32, v Int32) ENGINE = ReplacingMergeTree() ORDER BY id": "marks deleted rows",
		replacing + "(v, id)": "replaces rows by (v, id)",
		"AS local ENGINE = Distributed(one, " + to.Database + ", local, rand())": "sharded by rand()",
	} {
		to.Run("DROP TABLE IF EXISTS t;\nCREATE TABLE t %s", definition)
		jobIn(t, cdcJob(following, from, "", clickHouseBlock(to))).run().exits(2, phrase)
	}
	to.Run("DROP TABLE t;\nCREATE TABLE t AS local ENGINE = Distributed(one, %s, local, intHash32(id));\nINSERT INTO local VALUES (1, 0, 4000000000000000000, 0)", to.Database)
	jobIn(t, cdcJob(following, from, "", clickHouseBlock(to))).run().has(to, "SELECT id, v FROM t FINAL", "1|1").stop()
}

func TestSchemaChangesReachClickHouse(t *testing.T) {
	from, to := mySQL(t).NewDatabase(t), clickHouse(t).NewDatabase(t)
	p := jobIn(t, cdcJob(following, from, "schema-changes.destructive = true", clickHouseBlock(to))).run().says("matches yet")
	for _, step := range [][3]string{
		{"CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(5), b INT NOT NULL, p DECIMAL(6,3)); INSERT INTO t VALUES (1, 'x', 1, 1.256), (2, 'y', 2, 2)", "id, a, b"},
		{"ALTER TABLE t ADD (n INT NOT NULL, s VARCHAR(3) NOT NULL, d VARCHAR(9) DEFAULT 'it''s', at DATE DEFAULT '2020-01-02')", "id, n, s, d, at"},
		{"ALTER TABLE t ADD g INT AS (b * 7)", "id, g"},
		{"ALTER TABLE t CHANGE a b2 VARCHAR(50), MODIFY p DECIMAL(6,1), MODIFY n VARCHAR(9) FIRST", "id, b2, p > 1.25, n"},
		{"ALTER TABLE t CHANGE s d VARCHAR(3), CHANGE d s VARCHAR(9); UPDATE t SET d = NULL WHERE id = 1", "id, s, d"},
		{"ALTER TABLE t DROP s, ADD s INT DEFAULT 8", "id, s"},
		{"ALTER TABLE t CHANGE id k BIGINT; INSERT INTO t (k, b) VALUES (3, 3); DELETE FROM t WHERE k = 1", "b, s"},
		{"TRUNCATE t; INSERT INTO t (k, b) VALUES (4, 4)", "b, g"},
	} {
		from.Run(step[0])
		p.has(to, "SELECT "+step[1]+" FROM t FINAL ORDER BY 1", from.Lines("SELECT "+step[1]+" FROM t ORDER BY 1")...)
	}
	from.Run("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (k, b)")
	p.exits(2, "RECREATE_SCHEMA")
}

func TestClickHouseEqualsTheSourceAfterKills(t *testing.T) {
	const keys = 8000
	from, to := mySQL(t).NewDatabase(t), clickHouse(t).NewDatabase(t)
	c := &chaosTable{name: "goods", columns: "k INT PRIMARY KEY, v INT, u INT, KEY (u)"}
	from.Run("CREATE TABLE goods (%s); INSERT INTO goods (k, v, u) SELECT n, 0, n FROM %s WHERE n %% 3 > 0", c.columns, numbers(keys))
	stop := keepWriting(t, from, time.Millisecond, func(random *rand.Rand) string {
		if random.IntN(300) == 0 {
			return c.alter(random)
		}
		return c.change(random, keys)
	})
	w := jobIn(t, strings.NewReplacer(
		"jdbc:mysql://localhost:3306/mall", from.URL, `"flink"`, strconv.Quote(from.User), "flink-password", from.Password, "mall.", from.Database+".",
		"localhost:8123", clickHouse(t).HTTP, `"report"`, to.Database, "nexus-password", to.Password, `"nexus"`, to.User,
		"table-names", "schema-changes.destructive = true, table-names", `"STREAMING"`, "STREAMING, checkpoint.interval = 100, read_limit.rows_per_second = 8000",
	).Replace(example(t, "mysql_cdc_to_clickhouse.conf")))
	random := rand.New(rand.NewPCG(7, 8))
	for range tier.Scale(4, 20) {
		p := w.checkpoints(w.run(), func() {})
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		p.kill()
	}
	p := w.checkpoints(w.run(), func() {})
	stop()
	from.Run("CREATE TABLE IF NOT EXISTS goods (%s)", c.columns)
	columns := slices.Sorted(slices.Values(from.Lines("SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'goods'")))
	list := strings.Join(columns, ", ")
	p.has(to, "SELECT "+list+" FROM goods FINAL ORDER BY k", from.Lines("SELECT "+list+" FROM goods ORDER BY k")...).stop()
	sdktest.Equal(t, "columns", to.Lines("SELECT name FROM system.columns WHERE database = currentDatabase() AND table = 'goods' AND name NOT LIKE '\\\\_%' ORDER BY name"), columns)
	w.finds()
}
