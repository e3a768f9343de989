package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

// keepWriting runs statements until the result is called. Those that fail, as on a duplicate key, change nothing.
func keepWriting(t *testing.T, db *database, pause time.Duration, next func(*rand.Rand) string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		random := rand.New(rand.NewPCG(5, 6))
		for ctx.Err() == nil {
			conn, err := db.Conn(ctx)
			for n := 0; err == nil && n < 200 && ctx.Err() == nil; n++ {
				if _, failed := conn.ExecContext(t.Context(), next(random)); failed != nil {
					_, err = conn.ExecContext(t.Context(), "ROLLBACK")
				}
				time.Sleep(pause)
			}
			if conn != nil {
				_ = conn.Close()
			}
			time.Sleep(pause)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// replayLog applies the canal_json that a LocalFile sink wrote to an empty table, and fails on a
// change that does not fit: a second insert of a row, or the removal of one that is not there.
func replayLog(t *testing.T, w *workspace, folder string, keyed bool) (rows []string) {
	t.Helper()
	written, live, keys := w.visible(folder), map[string]int{}, map[string]bool{}
	apply := func(row map[string]json.RawMessage, step int) {
		key := strings.Trim(string(row["k"]), `"`)
		text := key + "|" + string(row["v"])
		if live[text] += step; live[text] < 0 || keyed && keys[key] == (step > 0) {
			t.Fatalf("the log is not clean at %+d of %s", step, text)
		}
		keys[key] = step > 0
	}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		for line := range strings.Lines(written[name]) {
			var change struct {
				Type      string
				Data, Old []map[string]json.RawMessage
			}
			tier.Check(t, json.Unmarshal([]byte(line), &change))
			if change.Type == "UPDATE" {
				old := maps.Clone(change.Data[0])
				maps.Copy(old, change.Old[0])
				apply(old, -1)
			}
			apply(change.Data[0], map[string]int{"INSERT": 1, "UPDATE": 1, "DELETE": -1}[change.Type])
		}
	}
	for text, n := range live {
		rows = append(rows, slices.Repeat([]string{text}, n)...)
	}
	return slices.Sorted(slices.Values(rows))
}

// Cases 26 to 29, under a writer that inserts, deletes and moves keys, with kills in the middle of the copy.
func TestTheHandoverIsCleanForEveryKindOfKey(t *testing.T) {
	kinds := []struct{ name, columns, key string }{
		{"dense", "k INT PRIMARY KEY, v INT", "%s"},
		{"sparse", "k BIGINT UNSIGNED PRIMARY KEY, v INT", "CAST(%s AS UNSIGNED) * %[1]s * %[1]s * 1000"},
		{"text", "k VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT", "CONCAT(ELT(1 + %s %% 7, '7', 'a', 'B', 'É', 'e ', 'Z', '_'), %[1]s)"},
		{"composite", "k INT, v INT, tenant ENUM('z', 'a') NOT NULL DEFAULT 'a', at DATETIME(3) NOT NULL DEFAULT '2024-01-01', PRIMARY KEY (tenant, at, k)", "%s"},
		{"none", "k INT, v INT, u INT UNIQUE, KEY (k)", "%s DIV 2"},
	}
	onEachMySQL(t, func(t *testing.T, _ string, from, to *database) {
		rows := tier.Scale(6000, 20_000)
		for _, kind := range kinds {
			t.Run(kind.name, func(t *testing.T) {
				from.Run("CREATE TABLE %s (%s); INSERT INTO %[1]s (k, v) SELECT %[3]s, 0 FROM %s", kind.name, kind.columns, fmt.Sprintf(kind.key, "n"), numbers(rows))
				stop := keepWriting(t, from, 500*time.Microsecond, func(random *rand.Rand) string {
					key := func() string { return fmt.Sprintf(kind.key, fmt.Sprint(random.IntN(rows+rows/10))) }
					return []string{
						"INSERT INTO " + kind.name + " (k, v) VALUES (" + key() + ", 1)", "DELETE FROM " + kind.name + " WHERE k = " + key() + " LIMIT 1",
						"UPDATE " + kind.name + " SET v = v + 1 WHERE k = " + key(), "UPDATE " + kind.name + " SET k = " + key() + " WHERE k = " + key(),
					}[random.IntN(4)]
				})
				options := fmt.Sprintf("table-names = [%s], snapshot.split.size = 100", kind.name)
				w := jobIn(t, cdcJob(fmt.Sprint(following, ", parallelism = 4, read_limit.rows_per_second = ", rows/3), from, options,
					jdbcSink(to), "LocalFile { path = log, file_format_type = canal_json }"))
				for range 2 {
					w.checkpoints(w.run(), func() {}).kill()
				}
				// In time, the writer leaves only a little more than half of the rows.
				p := w.checkpoints(w.run().has(to, fmt.Sprintf("SELECT COUNT(*) > %d FROM %s", rows/2, kind.name), "1"), func() {})
				stop()
				p.mirrors(from, to, "SELECT k, v FROM "+kind.name+" ORDER BY k, v").stop()
				sdktest.Equal(t, "the log's rows", replayLog(t, w, "log", kind.name != "none"), slices.Sorted(slices.Values(from.Lines("SELECT k, v FROM "+kind.name))))
			})
		}
	})
}

// Case 27.
func TestChunksOfACompositeKeyAreRangeScans(t *testing.T) {
	const rows = 100_000
	from := mySQL(t).NewDatabase(t).Run(`CREATE TABLE ck (tenant TINYINT, seq BIGINT, PRIMARY KEY (tenant, seq));
		INSERT INTO ck SELECT 1, n FROM %s; INSERT INTO ck VALUES (2, 1), (2, 2), (2, 3)`, numbers(rows))
	jobIn(t, cdcJob("", from, "snapshot.split.size = 1000", "Assert { rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 100003 }] } }")).run().exits(0, "100003 rows read")
	fetched := from.Text("SELECT COUNT_FETCH FROM performance_schema.table_io_waits_summary_by_table WHERE object_schema = DATABASE() AND object_name = 'ck'")
	if len(fetched) != 6 || fetched > "250000" { // each row is counted once and read once
		t.Errorf("the server fetched %s rows", fetched)
	}
}

// chaosTable is a table whose columns come and go.
type chaosTable struct {
	name, columns string
	extras        []string
}

func (c *chaosTable) change(random *rand.Rand, keys int) string {
	key := func() int { return random.IntN(keys) }
	n := random.IntN(100)
	switch {
	case n < 35:
		return fmt.Sprintf("INSERT INTO %s (k, v, u) VALUES ('%d', %d, %d)", c.name, key(), n, key())
	case n < 50:
		return fmt.Sprintf("DELETE FROM %s WHERE k = '%d'", c.name, key())
	case n < 60:
		return fmt.Sprintf("UPDATE %s SET k = '%d' WHERE k = '%d'", c.name, key(), key())
	case n < 70: // passes a unique value from one row to another
		value := key()
		return fmt.Sprintf("BEGIN; UPDATE %s SET u = NULL WHERE u = %d; UPDATE %[1]s SET u = %[2]d WHERE k = '%d'; COMMIT", c.name, value, key())
	case n < 72:
		return fmt.Sprintf("UPDATE %s SET v = v + 1 WHERE k > '%d' ORDER BY k LIMIT 150", c.name, key())
	case len(c.extras) > 0:
		return fmt.Sprintf("UPDATE %s SET %s = %d WHERE k = '%d'", c.name, c.extras[random.IntN(len(c.extras))], n, key())
	}
	return fmt.Sprintf("UPDATE %s SET v = %d WHERE k = '%d'", c.name, n, key())
}

func (c *chaosTable) alter(random *rand.Rand) string {
	fresh, old := fmt.Sprint("c", random.IntN(1_000_000)), ""
	n := random.IntN(20)
	if len(c.extras) > 0 && n < 12 {
		old, c.extras = c.extras[0], c.extras[1:]
	}
	switch {
	case n == 19:
		return "TRUNCATE " + c.name
	case n == 18:
		c.extras = nil
		return fmt.Sprintf("DROP TABLE IF EXISTS %s; CREATE TABLE %[1]s (%s)", c.name, c.columns)
	case n == 17:
		c.extras = append(c.extras, fresh)
		return fmt.Sprintf(`CREATE TABLE _%s_gho LIKE %[1]s; ALTER TABLE _%[1]s_gho ADD %s INT DEFAULT 4; INSERT INTO _%[1]s_gho SELECT *, 4 FROM %[1]s;
			RENAME TABLE %[1]s TO _%[1]s_del, _%[1]s_gho TO %[1]s; DROP TABLE _%[1]s_del`, c.name, fresh)
	case old == "":
		c.extras = append(c.extras, fresh)
		return fmt.Sprintf("ALTER TABLE %s ADD %s %s AFTER k", c.name, fresh, []string{"INT", "INT NOT NULL DEFAULT 7", "DECIMAL(9,0) DEFAULT 1.6"}[n%3])
	case n < 4:
		return fmt.Sprintf("ALTER TABLE %s DROP %s", c.name, old)
	}
	c.extras = append(c.extras, fresh)
	return fmt.Sprintf("ALTER TABLE %s CHANGE %s %s %s FIRST", c.name, old, fresh, []string{"BIGINT", "VARCHAR(12)"}[n%2])
}

func TestTargetsEqualTheSourceAfterChaos(t *testing.T) {
	for name, start := range map[string]func(string) (*testserver.MySQL, error){
		"gtids": mySQLStarter(testserver.MySQL84, testserver.WithGTIDs...), "files": mySQLStarter(testserver.MySQL84), "mariadb": mySQLStarter(testserver.MariaDB),
	} {
		t.Run(name, func(t *testing.T) {
			const keys = 8000
			server := testserver.Start(t, start)
			from, to, pg := server.NewDatabase(t), server.NewDatabase(t), postgres(t).NewDatabase(t)
			tables := []*chaosTable{
				{name: "a", columns: "k INT PRIMARY KEY, v INT, u INT, KEY (u)"}, {name: "b", columns: "k VARCHAR(9) PRIMARY KEY, v INT, u INT UNIQUE"},
				{name: "c", columns: "k INT, v INT, u INT, KEY (k), KEY (u)"}, {name: "d", columns: "k INT, t INT DEFAULT 1, v INT, u INT, PRIMARY KEY (k, t), KEY (u)"},
			}
			for _, c := range tables {
				from.Run("CREATE TABLE %s (%s); INSERT INTO %[1]s (k, v, u) SELECT n, 0, n FROM %[3]s WHERE n %% 3 > 0", c.name, c.columns, numbers(keys))
			}
			stop := keepWriting(t, from, time.Millisecond, func(random *rand.Rand) string {
				c := tables[random.IntN(len(tables))]
				if random.IntN(150) == 0 {
					return c.alter(random)
				}
				return c.change(random, keys)
			})
			kills := tier.Scale(4, 20)
			limit := fmt.Sprint("read_limit.rows_per_second = ", 40_000/kills+3000) // about half of the kills come during the copy
			w := jobIn(t, cdcJob(following+", job.retry.interval.seconds = 1, "+limit, from, "schema-changes.destructive = true", jdbcSink(to), jdbcSink(pg)))
			random := rand.New(rand.NewPCG(7, 8))
			for kill := range kills {
				if kill == kills/2 {
					w.rewrite(limit, "parallelism = 3")
				}
				p := w.checkpoints(w.run(), func() {})
				if kill == kills/4 || kill == kills*3/4 {
					server.Stop()
					tier.Check(t, server.Start())
					w.checkpoints(p, func() {})
				}
				time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
				p.kill()
			}
			p := w.checkpoints(w.run(), func() {})
			stop()
			for _, c := range tables {
				from.Run("CREATE TABLE IF NOT EXISTS %s (%s)", c.name, c.columns)
				columns := from.Lines("SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '" + c.name + "'")
				list := "CONCAT_WS(',', " + strings.Join(slices.Sorted(slices.Values(columns)), ", '/', ") + ")"
				want := slices.Sorted(slices.Values(from.Lines("SELECT " + list + " FROM " + c.name)))
				p.has(to, "SELECT "+list+" FROM "+c.name+" ORDER BY CAST("+list+" AS BINARY)", want...).has(pg, "SELECT "+list+" FROM "+c.name+" ORDER BY 1", want...)
				p.has(pg, "SELECT count(*) FROM information_schema.columns WHERE table_name = '"+c.name+"'", fmt.Sprint(len(columns)))
				p.mirrors(from, to, "SELECT * FROM "+c.name+" ORDER BY "+list)
			}
			p.stop()
		})
	}
}
