package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

func newSQLite(t *testing.T) *database {
	path := filepath.Join(t.TempDir(), "a b.db")
	db := testserver.NewSQL(t, "sqlite", path+"?_pragma=busy_timeout(10000)")
	db.URL = "jdbc:sqlite:" + path
	return db
}

// onEachSystem runs a test with a source of new databases of each system.
func onEachSystem(t *testing.T, test func(t *testing.T, newDatabase func() *database)) {
	t.Run("sqlite", func(t *testing.T) { test(t, func() *database { return newSQLite(t) }) })
	t.Run("postgres", func(t *testing.T) { test(t, func() *database { return postgres(t).NewDatabase(t) }) })
	t.Run("stock", func(t *testing.T) { test(t, func() *database { return stockMySQL(t).NewDatabase(t) }) })
	for _, version := range testserver.MySQLVersions() {
		t.Run(version, func(t *testing.T) { test(t, func() *database { return mySQLServers[version](t).NewDatabase(t) }) })
	}
}

func jdbcJob(env string, from *database, options string, sinks ...string) string {
	return fmt.Sprintf("env { %s }\nsource { Jdbc { %s\n%s } }\nsink {\n%s\n}", env, from.Login(), options, strings.Join(sinks, "\n"))
}

func expect(t *testing.T, db *database, query string, want ...string) {
	t.Helper()
	sdktest.Equal(t, query, db.Lines(query), want)
}

func TestSQLiteExamples(t *testing.T) {
	w := newWorkspace(t, files{"write.conf": example(t, "fake_to_sqlite.conf"), "read.conf": example(t, "sqlite_to_console.conf")})
	w.start("run", "-c", "read.conf").exits(1, "shop.db: no such file")
	for range 2 {
		w.start("run", "-c", "write.conf").exits(0)
	}
	sdktest.Equal(t, "rows", w.start("run", "-c", "read.conf").exits(0).printed(), []string{`+I {"name":"Toaster","price":24.50}`, `+I {"name":"Kettle","price":39.90}`})
}

func TestEveryTypeSurvivesACreatedTable(t *testing.T) {
	const fields = `id = bigint, b = boolean, t = tinyint, s = smallint, i = int, f = float, d = double, small = "decimal(9,2)", wide = "decimal(38,18)",
		text = string, raw = bytes, day = date, clock = time, wall = timestamp`
	onEachSystem(t, func(t *testing.T, newDatabase func() *database) {
		db, again := newDatabase(), newDatabase()
		var rows []string
		for id := range 100 {
			rows = append(rows, fmt.Sprintf(`{ kind = INSERT, fields = [%d, true, -128, 32767, -2147483648, 0.07, 1.0E-300, -0.01, "12345678901234567890.000000000000000001",
				"it's \\N \t\n\"?🚚", "AP9cCg==", "0001-01-01", "23:59:59.000001", "9999-12-31T23:59:59.999999"] }`, id))
		}
		rows = append(rows, "{ kind = INSERT, fields = [100"+strings.Repeat(", null", 13)+"] }")
		source := fmt.Sprintf("env { parallelism = 1 }\nsource { FakeSource { schema { table = t, fields { %s } }, rows = [%s] } }", fields, strings.Join(rows, "\n"))
		want := jobIn(t, source+"\nsink { Console {}\n"+jdbcSink(db)+" }").run().exits(0).printed()
		jobIn(t, jdbcJob("", db, "table_path = t", jdbcSink(again, "primary_keys = [id]"))).run().exits(0)
		options := `query = "select * from t order by id;"`
		if strings.Contains(db.URL, "mysql") {
			options += ", int_type_narrowing = true"
		}
		compareFields(t, jobIn(t, jdbcJob("", again, options, "Console {}")).run().exits(0).printed(), want)
	})
}

func TestPostgresKeepsItsOwnTypes(t *testing.T) {
	from, to := postgres(t).NewDatabase(t), postgres(t).NewDatabase(t)
	from.Run(`CREATE SCHEMA s; CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE s."Odd" (id uuid PRIMARY KEY, j jsonb, n numeric, i interval, a text[], b int[], m mood, c char(3),
		z timestamptz(3), f float8, e numeric(5,1)[]);
		INSERT INTO s."Odd" VALUES (gen_random_uuid(), '{"a": [1]}', 1.5, '1 day', ARRAY['a,"b\', NULL, 'NULL', ''], '{}', 'ok', 'x', '1800-01-01 00:00:00.5+00', 'NaN', '{1.5}')`)
	jobIn(t, jdbcJob("", from, fmt.Sprintf(`table_list = [{ table_path = "%s.s.O.*", use_regex = true }]`, from.Database), jdbcSink(to))).run().exits(0)
	const query = `SELECT id::text, j::text, trim_scale(n)::text, i::text, a::text, b::text, m::text, c, z::text, f::text, e::text, pg_typeof(j)::text FROM s."Odd"`
	expect(t, to, query, from.Lines(query)...)
	from.Run(`UPDATE s."Odd" SET z = 'infinity'`)
	jobIn(t, jdbcJob("", from, `table_path = "s.Odd"`, "Console {}")).run().exits(1, "column z: it is infinity")
}

func TestEveryWayToCutATableReadsEachRowOnce(t *testing.T) {
	onEachSystem(t, func(t *testing.T, newDatabase func() *database) {
		db := newDatabase().Run(`CREATE TABLE t (id INTEGER PRIMARY KEY, m BIGINT, s VARCHAR(9)); CREATE TABLE c (s VARCHAR(9), id INTEGER, PRIMARY KEY (s, id));
			INSERT INTO t SELECT n * n, CASE WHEN n > 5 THEN 2844674407371055000 + n END, CASE WHEN n > 7 THEN n END FROM %s; INSERT INTO c SELECT n %% 3, n FROM %[1]s`,
			numbers(2000))
		if strings.Contains(db.URL, "mysql") {
			db.Run("ANALYZE TABLE t, c")
		} else {
			db.Run("ANALYZE")
		}
		for options, want := range map[string]int{
			"table_path = t, split.size = 100": 2000, "table_path = c, split.size = 100": 2000, `query = "select id from t", partition_num = 7`: 2000,
			`query = "select * from t where id > 0 -- ?", partition_column = m, partition_num = 5`: 2000, "table_path = t, partition_column = s, partition_num = 3": 2000,
			`query = "select * from t where 1 = 1", partition_column = M, partition_lower_bound = 2844674407371055100, partition_upper_bound = 2844674407371055199, partition_num = 4`: 100,
			`table_list = [{ table_path = t }, { table_path = c, query = "select * from c where id > 4" }], where_condition = "where id <= 100", split.size = 50`:                      106,
			`table_path = t, where_condition = "where id > 0 order by id limit 10", split.size = 50`:                                                                                   10,
		} {
			seen, rows := map[string]bool{}, jobIn(t, jdbcJob("parallelism = 3", db, options, "Console {}")).run().exits(0).printed()
			for _, row := range rows {
				seen[row] = true
			}
			if len(rows) != want || len(seen) != want {
				t.Errorf("%s gave %d rows, %d of them different; want %d", options, len(rows), len(seen), want)
			}
		}
		jobIn(t, jdbcJob("", db, "table_path = tt", "Console {}")).run().exits(2, "there is no table")
		jobIn(t, jdbcJob("", db, `query = "select nope from t"`, "Console {}")).run().exits(2, "the server refuses the query", "nope")
	})
}

func fakeRows(fields, key string, rows ...string) string {
	for i, row := range rows {
		kind, values, _ := strings.Cut(row, " ")
		rows[i] = fmt.Sprintf("{ kind = %s, fields = [%s] }", map[string]string{"+I": "INSERT", "-D": "DELETE", "-U": "UPDATE_BEFORE", "+U": "UPDATE_AFTER"}[kind], values)
	}
	if key != "" {
		key = ", primaryKey { columnNames = [" + key + "] }"
	}
	return fmt.Sprintf("source { FakeSource { parallelism = 1, schema { table = t, fields { %s }%s }, rows = [%s] } }\n", fields, key, strings.Join(rows, "\n"))
}

func TestSaveModesQueriesAndNames(t *testing.T) {
	onEachSystem(t, func(t *testing.T, newDatabase func() *database) {
		db := newDatabase()
		run := func(options string, code int, phrases ...string) {
			t.Helper()
			jobIn(t, fakeRows("id = int, name = string", "", `+I 1, "it's ?"`, `+I 2, "\\"`)+fmt.Sprintf("sink { Jdbc { %s, %s } }", db.Login(), options)).run().exits(code, phrases...)
		}
		run("table = t, schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST", 2, "there is no table")
		run("table = t, data_save_mode = ERROR_WHEN_DATA_EXISTS", 0)
		run("table = t, data_save_mode = ERROR_WHEN_DATA_EXISTS", 2, "already has rows")
		run("table = t", 0)
		expect(t, db, "SELECT COUNT(*) FROM t", "4")
		run(`table = t, data_save_mode = CUSTOM_PROCESSING, custom_sql = "delete from ${table_name} where id = 1"`, 0)
		expect(t, db, "SELECT id FROM t ORDER BY 1", "1", "2", "2", "2")
		run("table = t, primary_keys = [id]", 0) // without an index on the key
		expect(t, db, "SELECT id FROM t ORDER BY 1", "1", "2")
		run(`query = "insert into t(id, name) values (?, ?);", data_save_mode = DROP_DATA`, 0)
		run(`query = "insert into t (id, name) values (? + 10, /* ? */ upper(?))"`, 0)
		run(`query = "update t set id = id + 100 * ? where name = ? and '?' <> ''"`, 0)
		expect(t, db, "SELECT * FROM t WHERE id <> 412 AND id <> 12 AND id <> 212 AND id <> 11 AND id <> 111 ORDER BY 1", "101|it's ?", `202|\`)
		expect(t, db, "SELECT COUNT(*) FROM t", "4")
		run(`query = "insert into t values (?)"`, 2, "the query has 1 ? marks, and table t has 2 columns")
		run("table = t, schema_save_mode = RECREATE_SCHEMA, primary_keys = [id]", 0)
		run("table = t, primary_keys = [id], enable_upsert = false", 1, "refuses the row id=1")
		run(`table = "new_${table_name}", field_ide = UPPERCASE`, 0)
		expect(t, db, map[bool]string{true: `SELECT COUNT("NAME") FROM "NEW_T"`, false: "SELECT COUNT(NAME) FROM NEW_T"}[strings.Contains(db.URL, "postgres")], "2")
		db.Run("CREATE TABLE narrow (id INT); INSERT INTO narrow VALUES (9)")
		run("table = narrow, data_save_mode = DROP_DATA", 2, `has no column "name"`)
		expect(t, db, "SELECT * FROM narrow", "9")
		expect(t, db, "SELECT COUNT(*) FROM nexus_commits", "0")
	})
}

func TestNoValueIsChangedOnTheWay(t *testing.T) {
	cases := [][3]string{
		{"string", `"abc   "`, "VARCHAR(3)"}, {`"decimal(9,3)"`, "1.235", "DECIMAL(9,2)"}, {"double", "1.5", "INT"}, {"string", `"1.5"`, "INT"},
		{"bigint", "3000000000", "INT"}, {"timestamp", `"2024-01-01T00:00:00.5"`, "TIMESTAMP(0) NULL"}, {"timestamp", `"2024-01-01T01:00:00"`, "DATE"},
		{"double", "0.1234567890123", "FLOAT4"}, {"bigint", "9007199254740993", "FLOAT8"}, {"string", `"x"`, "DATE"}, {"int", "null", "INT NOT NULL"}, {"bytes", `"/w=="`, "TEXT"},
	}
	for db, own := range map[*database][][3]string{
		mySQL(t).NewDatabase(t):    {{"double", "1.235", "DOUBLE(9,2)"}, {"int", "24", "YEAR"}, {"string", `"🚚"`, "TEXT CHARACTER SET latin1"}, {"string", `"c"`, "ENUM('a')"}},
		postgres(t).NewDatabase(t): {{"string", `"{"`, "JSONB"}, {"string", `"1"`, "UUID"}},
	} {
		for _, c := range append(own, cases...) {
			good := "null"
			if c[1] == good {
				good = "1"
			}
			rows := []string{"+I 0, " + c[1]}
			for id := 1; id < 100; id++ { // enough for the bulk path
				rows = append(rows, fmt.Sprint("+I ", id, ", ", good))
			}
			db.Run("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT PRIMARY KEY, val %s)", c[2])
			jobIn(t, fakeRows("id = int, val = "+c[0], "id", rows...)+"sink { "+jdbcSink(db)+" }").run().exits(1, "t refuses the row id=0", "val")
			expect(t, db, "SELECT COUNT(*) FROM t WHERE id = 0", "0")
		}
	}
}

// Case 17.
func TestChangesToOneKeyKeepTheirOrder(t *testing.T) {
	from := mySQL(t).NewDatabase(t).Run("CREATE TABLE kv (k VARCHAR(5) PRIMARY KEY, v INT)")
	start := binlogEnd(from)
	from.Run("INSERT INTO kv VALUES ('a', 1); DELETE FROM kv WHERE k = 'a'; INSERT INTO kv VALUES ('a', 2); INSERT INTO kv VALUES ('b', 1); UPDATE kv SET k = 'B' WHERE k = 'b'")
	onEachSystem(t, func(t *testing.T, newDatabase func() *database) {
		for _, env := range []string{"parallelism = 4", "parallelism = 4, read_limit.rows_per_second = 20"} {
			to := newDatabase()
			jobIn(t, cdcJob(env, from, start, jdbcSink(to))).run().exits(0)
			expect(t, to, "SELECT * FROM kv ORDER BY v", "B|1", "a|2")
		}
	})
}

// Case 18.
func TestASecondUniqueIndexSurvivesSwapsAndReplays(t *testing.T) {
	onEachSystem(t, func(t *testing.T, newDatabase func() *database) {
		const seats = "CREATE TABLE seat (id INT PRIMARY KEY, code CHAR(1) UNIQUE); INSERT INTO seat VALUES (1, 'a'), (2, 'b')"
		from, to := mySQL(t).NewDatabase(t).Run(seats), newDatabase().Run(seats)
		w := jobIn(t, cdcJob(following+", read_limit.rows_per_second = 20", from, "", jdbcSink(to), "Console {}"))
		w.run().says(`"b"`).stop()
		earlier, err := os.ReadFile(w.checkpointFile())
		tier.Check(t, err)
		from.Run(`BEGIN; UPDATE seat SET code = 't' WHERE id = 1; UPDATE seat SET code = 'a' WHERE id = 2; UPDATE seat SET code = 'b' WHERE id = 1; COMMIT;
			INSERT INTO seat VALUES (3, 'c'); UPDATE seat SET code = 'd' WHERE id = 3; INSERT INTO seat VALUES (4, 't'), (5, 'c')`)
		for range 2 {
			tier.Check(t, os.WriteFile(w.checkpointFile(), earlier, 0o600))
			w.run().says(`"id":5`).stop()
			expect(t, to, "SELECT * FROM seat ORDER BY id", "1|b", "2|a", "3|d", "4|t", "5|c")
		}
		to.Run("INSERT INTO seat VALUES (99, 'z')")
		from.Run("UPDATE seat SET code = 'z' WHERE id = 1; INSERT INTO seat VALUES (6, 'y')")
		w.run().exits(1, "seat refuses the row id=1", "nothing from the source changes that other row")
		expect(t, to, "SELECT * FROM seat WHERE id IN (1, 99) ORDER BY id", "1|b", "99|z")
		to.Run("DELETE FROM seat WHERE id = 99")
		w.run().mirrors(from, to, "SELECT * FROM seat ORDER BY id").stop()
	})
}

// Case 20.
func TestAResumeNeverDoublesARowWithoutAKey(t *testing.T) {
	rows := tier.Scale(100_000, 1_000_000)
	from := mySQL(t).NewDatabase(t).Run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT n FROM %s", numbers(rows))
	onEachSystem(t, func(t *testing.T, newDatabase func() *database) {
		to, limit := newDatabase().Run("CREATE TABLE t (id INT)"), fmt.Sprint("read_limit.rows_per_second = ", rows/25)
		w := jobIn(t, jdbcJob("checkpoint.interval = 50, "+limit, from, "table_path = t", jdbcSink(to, "is_exactly_once = true")))
		w.killOften(tier.Scale(5, 20), func(int) []string { return nil })
		w.rewrite(limit, "parallelism = 3")
		w.run().exits(0)
		expect(t, to, "SELECT COUNT(*), COUNT(DISTINCT id) FROM t", fmt.Sprint(rows, "|", rows))
	})
}

// Case 20: the server commits, and its answer is lost.
func TestACommitWithoutAnAnswerIsNotRepeated(t *testing.T) {
	server := mySQL(t)
	to := server.NewDatabase(t)
	port, cuts := cutAfter(t, server.Port, "COMMIT", 2)
	to.URL = fmt.Sprintf("jdbc:mysql://127.0.0.1:%d/%s?useSSL=false", port, to.Database)
	jobIn(t, "source { FakeSource { row.num = 1000, schema { table = t, fields { id = int } } } }\nenv { parallelism = 1 }\nsink { "+jdbcSink(to)+" }").run().exits(0)
	if expect(t, to, "SELECT COUNT(*) FROM t", "1000"); cuts.Load() == 0 {
		t.Error("no connection was cut")
	}
}

// Case 20.
func TestIdleConnectionsAreOpenedAgain(t *testing.T) {
	from, to := mySQL(t).NewDatabase(t).Run("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE n (id INT); INSERT INTO n VALUES (1)"), mySQL(t).NewDatabase(t)
	from.URL, to.URL = from.URL+"?sessionVariables=wait_timeout=5", to.URL+"?sessionVariables=wait_timeout=5"
	p := jobIn(t, cdcJob(following+", job.retry.times = 0", from, "", jdbcSink(to))).run().mirrors(from, to, "SELECT * FROM n")
	p.has(from, fmt.Sprintf("SELECT COUNT(*) <= 1 FROM information_schema.PROCESSLIST WHERE user = '%s' AND db IN ('%s', '%s') AND command NOT LIKE 'Binlog%%'",
		from.User, from.Database, to.Database), "1") // the source keeps one open
	from.Run("INSERT INTO t VALUES (1); INSERT INTO n VALUES (2); CREATE TABLE later (id INT PRIMARY KEY)")
	p.mirrors(from, to, "SELECT * FROM t", "SELECT * FROM n", "SELECT * FROM later").stop()
}

// Case 21.
func TestPostgresRefusalsAreNamedAndCanBeSkipped(t *testing.T) {
	for _, key := range []string{"PRIMARY KEY", ""} {
		from, to := mySQL(t).NewDatabase(t), postgres(t).NewDatabase(t)
		from.Run("CREATE TABLE odd (id INT %s, `order` TEXT, `2nd` INT, `MixedCase` INT, `a\"``; --` INT); "+
			"INSERT INTO odd VALUES (1, CONCAT('a', CHAR(0 USING utf8mb4), 'b'), 1, 1, 1), (2, 'ok', 2, 2, 2), (3, 'ok', 3, 3, 3)", key)
		w := jobIn(t, cdcJob("", from, "", jdbcSink(to)))
		w.run().exits(1, "odd refuses", "id=1", "column order", "NUL", "skip_refused_rows = true")
		to.Run(`DELETE FROM odd; ALTER TABLE odd ADD CHECK ("2nd" < 3)`)
		w.rewrite("generate_sink_sql = true", "generate_sink_sql = true, skip_refused_rows = true")
		w.run().exits(0, "1 written, 2 skipped")
		expect(t, to, "SELECT * FROM odd", "2|ok|2|2|2")
	}
}

// Case 46, and TLS.
func TestURLsWorkWithNothingInstalled(t *testing.T) {
	onEachMySQL(t, func(t *testing.T, _ string, from, to *database) {
		from.Run("CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL); INSERT INTO t VALUES (1, '2024-01-01 10:00:00')")
		to.Run("CREATE TABLE t (id INT PRIMARY KEY, ts DATETIME)")
		from.URL, to.URL = from.URL+"?useSSL=false&serverTimezone=GMT%2B8&cachePrepStmts=true", to.URL+"?serverTimezone=Asia/Tokyo"
		w := jobIn(t, jdbcJob("", from, `driver = "com.mysql.cj.jdbc.Driver", query = "select * from t where ts = '2024-01-01 10:00:00'"`, jdbcSink(to, "table = t")))
		w.env = []string{"ZONEINFO=/nowhere", "GOROOT=/nowhere"}
		w.run().exits(0, "are ignored: cachePrepStmts")
		expect(t, to, "SELECT * FROM t", "1|2024-01-01 11:00:00")
	})
	server := mySQL(t)
	db := server.NewDatabase(t).Run("CREATE TABLE t (id INT PRIMARY KEY); CREATE USER secure IDENTIFIED BY 'secure-password' REQUIRE SSL; GRANT ALL ON *.* TO secure")
	db.User, db.Password = "secure", "secure-password"
	for parameters, phrase := range map[string]string{
		"": "", "sslMode=VERIFY_CA&sslrootcert=" + server.Data + "/ca.pem": "", "useSSL=false": "Access denied", "sslMode=VERIFY_CA": "is not trusted",
		"sslMode=VERIFY_IDENTITY&sslrootcert=" + server.Data + "/ca.pem": "is not trusted",
	} {
		db.URL = server.URL(db.Database) + "?" + parameters
		jobIn(t, cdcJob("", db, "", "Console {}")).run().exits(min(len(phrase), 1), phrase)
	}
}

func TestKeysThatDifferInCaseAreNeverMerged(t *testing.T) {
	from, to := postgres(t).NewDatabase(t), mySQL(t).NewDatabase(t)
	from.Run("CREATE TABLE t (k text PRIMARY KEY, note text); CREATE INDEX ON t (note); INSERT INTO t VALUES ('a', repeat('x', 999)), ('A', ''), ('a ', '')")
	jobIn(t, jdbcJob("", from, "table_path = t", jdbcSink(to))).run().exits(0)
	expect(t, to, "SELECT COUNT(*) FROM t", "3")
	to.Run("DROP TABLE t; CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, note TEXT)")
	jobIn(t, jdbcJob("", from, "table_path = t", jdbcSink(to))).run().exits(1, "refuses the row k=")
}
