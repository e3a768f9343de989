package e2e

import (
	"fmt"
	"strings"
	"testing"

	"nexus/sdk/sdktest"
)

// Case 22.
func TestOldEventsAreReadWithTheColumnsOfTheirTime(t *testing.T) {
	onEachMySQL(t, func(t *testing.T, _ string, from, to *database) {
		from.Run("CREATE TABLE mv (id INT PRIMARY KEY, a INT, b INT)")
		start := binlogEnd(from)
		w := jobIn(t, cdcJob(following, from, "", jdbcSink(to)))
		w.run().has(to, "SELECT COUNT(*) FROM mv", "0").stop()
		from.Run("INSERT INTO mv VALUES (1, 10, 20)")
		beforeAlter := binlogEnd(from)
		from.Run("ALTER TABLE mv MODIFY b INT AFTER id; INSERT INTO mv (id, a, b) VALUES (2, 10, 20)")
		w.run().has(to, "SELECT * FROM mv", "1|20|10", "2|20|10").stop()
		sdktest.Equal(t, "after", jobIn(t, cdcJob("", from, beforeAlter, "Console {}")).run().exits(0).printed(), []string{`+I {"id":2,"b":20,"a":10}`})
		p := jobIn(t, cdcJob("", from, start, "Console {}")).run()
		if strings.HasSuffix(from.Text("SHOW VARIABLES LIKE 'binlog_row_metadata'"), "FULL") {
			sdktest.Equal(t, "across", p.exits(0).printed(), []string{`+I {"id":1,"a":10,"b":20}`, `+I {"id":2,"b":20,"a":10}`})
		} else {
			p.exits(2, "the columns of its earlier rows cannot be known", "start at binlog.")
		}
	})
}

// Case 23.
func TestATableChangesDuringItsCopy(t *testing.T) {
	onEachMySQL(t, func(t *testing.T, _ string, from, to *database) {
		from.Run("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT n, n FROM %s", numbers(40_000))
		p := jobIn(t, cdcJob(following+", read_limit.rows_per_second = 30000", from, "", jdbcSink(to))).run().has(to, "SELECT COUNT(*) > 5000 FROM t", "1")
		from.Run("ALTER TABLE t ADD COLUMN tier INT NOT NULL DEFAULT 5 AFTER id; UPDATE t SET v = 0 WHERE id IN (1, 40000)")
		p.mirrors(from, to, "SELECT COUNT(*), SUM(tier), SUM(v) FROM t", "SELECT * FROM t ORDER BY id").stop()
	})
}

// Case 24.
func TestAnOnlineSchemaChangeIsOneChange(t *testing.T) {
	for _, tables := range []string{"table-names = [item]", `table-pattern = "%s\\..*"`} {
		from, to := mySQL(t).NewDatabase(t), mySQL(t).NewDatabase(t)
		from.Run("CREATE TABLE item (id INT PRIMARY KEY, v INT); INSERT INTO item VALUES (1, 1), (2, 2)")
		from.Run("CREATE TABLE _item_gho LIKE item; ALTER TABLE _item_gho ADD early INT DEFAULT 3; INSERT INTO _item_gho SELECT *, 3 FROM item")
		w := jobIn(t, cdcJob(following, from, strings.Replace(tables, "%s", from.Database, 1)+", schema-changes.destructive = true", jdbcSink(to), "Console {}"))
		p := w.run().mirrors(from, to, "SELECT * FROM item")
		from.Run("RENAME /* gh-ost */ TABLE item TO _item_del, _item_gho TO item; DROP TABLE _item_del")
		p.mirrors(from, to, "SELECT * FROM item")
		from.Run("CREATE TABLE _item_gho LIKE item; ALTER TABLE _item_gho ADD note VARCHAR(9), CHANGE v w INT; INSERT INTO _item_gho SELECT *, NULL FROM item; CREATE TABLE _item_ghc (id INT)")
		w.checkpoints(p, func() { from.Run("INSERT INTO _item_ghc VALUES (1)") }).stop()
		from.Run("RENAME /* gh-ost */ TABLE item TO _item_del, _item_gho TO item; DROP TABLE _item_del, _item_ghc; UPDATE item SET note = 'x' WHERE id = 1")
		from.Run(`CREATE TABLE _item_new (id INT PRIMARY KEY, w INT, early INT DEFAULT 3, note VARCHAR(9)); ALTER TABLE _item_new DROP early;
			INSERT INTO _item_new SELECT id, w, note FROM item; RENAME TABLE item TO _item_old, _item_new TO item; DROP TABLE IF EXISTS _item_old`)
		p = w.run().has(to, "SELECT * FROM item", "1|1|x", "2|2|NULL").has(to, "SHOW TABLES", "item").stop()
		sdktest.Equal(t, "changes", p.printed(), []string{`-U {"id":1,"w":1,"early":3,"note":null}`, `+U {"id":1,"w":1,"early":3,"note":"x"}`})
	}
}

// Case 25.
func TestSchemaChangesFollowTheirOptions(t *testing.T) {
	for options, want := range map[string][]string{
		"schema-changes.destructive = true":     {"id|b|c", "4|4|4", ""},
		"":                                      {"id|a|b|c", "1|1|1|NULL 2|2|2|2 3|3|3|3 4|NULL|4|4", "2 schema changes were skipped"},
		"schema-changes.enabled = false":        {"id|a|v", "1|1|1 2|2|2 3|3|3 4|NULL|4", "4 schema changes were skipped"},
		"schema-changes.include = [add.column]": {"id|a|v|c", "1|1|1|NULL 2|2|2|2 3|3|3|3 4|NULL|4|4", "3 schema changes were skipped"},
	} {
		from, to := mySQL(t).NewDatabase(t), postgres(t).NewDatabase(t)
		from.Run("CREATE TABLE t (id INT PRIMARY KEY, a INT, hidden INT, v INT); INSERT INTO t VALUES (1, 1, 0, 1)")
		w := jobIn(t, strings.Replace(cdcJob(following, from, options, jdbcSink(to)), "sink {", "transform { Filter { exclude_fields = [hidden] } }\nsink {", 1))
		p := w.run().has(to, "SELECT count(*) FROM t", "1")
		from.Run("ALTER TABLE t ADD c INT; INSERT INTO t VALUES (2, 2, 0, 2, 2)")
		p.has(to, "SELECT count(*) FROM t", "2").kill()
		from.Run("INSERT INTO t VALUES (3, 3, 0, 3, 3); ALTER TABLE t RENAME COLUMN v TO b; TRUNCATE t; ALTER TABLE t DROP a; INSERT INTO t VALUES (4, 0, 4, 4)")
		w.run().has(to, "SELECT * FROM t ORDER BY id", strings.Fields(want[1])...).stop(want[2])
		if got := to.Text("SELECT string_agg(attname, '|' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0 AND NOT attisdropped"); got != want[0] {
			t.Errorf("with %q the columns are %s", options, got)
		}
	}
}

func TestEveryKindOfSchemaChangeReachesEveryTarget(t *testing.T) {
	steps := []struct{ sql, query string }{
		{"CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(5) UNIQUE, b INT NOT NULL, p DECIMAL(6,3)); INSERT INTO t VALUES (1, 'x', 1, 1.256), (2, 'y', 2, 2)", "id, a, b"},
		{"ALTER TABLE t ADD (n INT NOT NULL, s VARCHAR(3) NOT NULL, e ENUM('p','q') NOT NULL, d VARCHAR(9) DEFAULT 'it''s')", "id, n, s, e, d"},
		{"ALTER TABLE t ADD g INT AS (b * 7), ADD y YEAR NOT NULL DEFAULT 99", "id, g, y"},
		{"ALTER TABLE t CHANGE a b2 VARCHAR(50), MODIFY p DECIMAL(6,1), MODIFY n VARCHAR(9) FIRST", "id, b2, CAST(p * 10 AS DECIMAL(9)), n"},
		{"ALTER TABLE t CHANGE s d VARCHAR(3), CHANGE d s VARCHAR(9)", "id, s, d"},
		{"ALTER TABLE t DROP INDEX a; UPDATE t SET b2 = REPEAT('z', 50), d = NULL", "id, b2, d"},
		{"ALTER TABLE t DROP s, ADD s INT DEFAULT 8", "id, s"},
		{"ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, b); INSERT INTO t (id, b, e) VALUES (1, 9, 'q')", "id, b, e"},
		{"ALTER TABLE t CONVERT TO CHARACTER SET latin1; UPDATE t SET d = 'é€'", "id, d"},
		{"CREATE TABLE u LIKE t; INSERT INTO u (id, b, e) VALUES (7, 7, 'p'); RENAME TABLE t TO old, u TO t", "id, b"},
		{"DROP TABLE t; CREATE TABLE t (id INT, w INT); INSERT INTO t VALUES (3, 1), (3, 1), (4, 2); DELETE FROM t WHERE id = 3 LIMIT 1", "id, w"},
		{"ALTER TABLE t ADD k INT AUTO_INCREMENT PRIMARY KEY; UPDATE t SET w = 5 WHERE id = 4", "id, w, k"},
		{"DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (5), PARTITION b VALUES LESS THAN (99)); INSERT INTO t VALUES (1), (8)", "id, id + 1"},
		{"ALTER TABLE t DROP PARTITION a", "id, id + 2"},
	}
	onEachMySQL(t, func(t *testing.T, _ string, from, to *database) {
		pg, lite := postgres(t).NewDatabase(t), newSQLite(t)
		p := jobIn(t, cdcJob(following, from, "schema-changes.destructive = true", jdbcSink(to), jdbcSink(pg), jdbcSink(lite))).run().says("matches yet")
		for _, step := range steps {
			from.Run(step.sql)
			for _, target := range []*database{to, pg, lite} {
				p.mirrors(from, target, fmt.Sprintf("SELECT %s FROM t ORDER BY 1, 2", step.query))
			}
			p.mirrors(from, to, "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 't' ORDER BY ordinal_position")
		}
		from.Run("DROP TABLE old")
		p.mirrors(from, to, "SHOW TABLES LIKE '___'").stop()
	})
}

func TestShardsShareOneTarget(t *testing.T) {
	from, to := mySQL(t).NewDatabase(t), postgres(t).NewDatabase(t)
	from.Run("CREATE TABLE s1 (id INT PRIMARY KEY, a INT); CREATE TABLE s2 (id INT PRIMARY KEY, b INT); INSERT INTO s1 VALUES (1, 1); INSERT INTO s2 VALUES (2, 2)")
	p := jobIn(t, cdcJob(following, from, "schema-changes.destructive = true", jdbcSink(to, "table = merged"))).run().has(to, "SELECT * FROM merged ORDER BY 1", "1|1|NULL", "2|NULL|2")
	from.Run("ALTER TABLE s1 DROP a; INSERT INTO s1 VALUES (3)")
	p.has(to, "SELECT * FROM merged ORDER BY 1", "1|1|NULL", "2|NULL|2", "3|NULL|NULL")
	from.Run("TRUNCATE s1")
	p.exits(1, "has the rows of other tables too")
}

func TestANewTableHasTheCharacterSetOfItsTime(t *testing.T) {
	from := mySQL(t).NewDatabase(t).Run("CREATE TABLE old (id INT PRIMARY KEY); INSERT INTO old VALUES (1)")
	w := jobIn(t, cdcJob(following, from, "", "Console {}"))
	w.run().says(`{"id":1}`).stop()
	from.Run(`CREATE TABLE a (t TEXT, n INT, INDEX ((n + 1))); ALTER DATABASE %s CHARACTER SET latin1; CREATE TABLE b AS SELECT 1 n; ALTER TABLE b ADD t TEXT;
		ALTER DATABASE CHARACTER SET gbk; INSERT INTO a VALUES ('é', 1); INSERT INTO b VALUES (2, '€')`, from.Database)
	sdktest.Equal(t, "rows", w.run().says("€").stop().printed(), []string{`+I {"n":1}`, `+I {"t":"é","n":1}`, `+I {"n":2,"t":"€"}`})
}
