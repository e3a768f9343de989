package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"nexus/internal/tier"
)

func TestAggregatesEqualMySQLsAfterKillsAndRescaling(t *testing.T) {
	const keys, query = 8000, "SELECT v % 50 AS g, COUNT(*) AS n, SUM(k) AS s, MIN(u) AS lo, MAX(k) AS hi, COUNT(DISTINCT u % 7) AS d FROM t GROUP BY v % 50 HAVING COUNT(*) % 5 > 0"
	from, to := mySQL(t).NewDatabase(t), postgres(t).NewDatabase(t)
	c := &chaosTable{name: "t"}
	from.Run("CREATE TABLE t (k INT PRIMARY KEY, v INT NOT NULL, u INT); INSERT INTO t SELECT n, n %% 9, n FROM %s WHERE n %% 3 > 0", numbers(keys))
	stop := keepWriting(t, from, time.Millisecond, func(random *rand.Rand) string {
		if random.IntN(400) == 0 {
			return fmt.Sprint("ALTER TABLE t ADD c", random.Int(), " INT FIRST")
		}
		return c.change(random, keys)
	})
	w := jobIn(t, cdcJob(following+", read_limit.rows_per_second = 8000, parallelism = 1", from, "schema-changes.destructive = true", jdbcSink(to))+
		fmt.Sprintf("\ntransform { Sql { query = %q } }", query))
	random := rand.New(rand.NewPCG(3, 4))
	for kill := range tier.Scale(4, 20) {
		p := w.checkpoints(w.run(), func() {})
		time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
		p.kill()
		w.rewrite(fmt.Sprint("parallelism = ", 1+kill%3), fmt.Sprint("parallelism = ", 1+(kill+1)%3))
	}
	p := w.checkpoints(w.run(), func() {})
	stop()
	p.has(to, "SELECT * FROM t ORDER BY g", from.Lines(query+" ORDER BY g")...)
	w.finds()
	from.Run("TRUNCATE t; INSERT INTO t (k, v, u) VALUES (1, 2, 3)")
	p.has(to, "SELECT * FROM t", "2|1|1|3|1|1")
	from.Run("ALTER TABLE t MODIFY u BIGINT")
	p.exits(1, "types of its columns have changed", "--fresh")
}

func TestTheSensorExamples(t *testing.T) {
	start := func(name string, replacements ...string) *process {
		return newWorkspace(t, files{name: strings.NewReplacer(replacements...).Replace(example(t, name))}).start("run", "-c", name)
	}
	highest, average := start("sensor_max.sql"), start("sensor_average.sql", "'15' SECOND", "'1' SECOND")
	var exact, estimate int
	printed := start("sensor_distinct.conf").exits(0).printed()
	if _, err := fmt.Sscanf(printed[0], `+I {"exact":%d,"estimate":%d}`, &exact, &estimate); err != nil || exact < 198_000 || max(exact-estimate, estimate-exact) > exact/25 {
		t.Errorf("%v: %q", err, printed)
	}
	highest.says("+U ").stop()
	average.says(`"window_end":`).stop()
}

func TestLateRowsAreDeadLetters(t *testing.T) {
	m, dead := newMQ(t, rocketMQ5(t)), newSQLite(t)
	m.create(2) // one queue stays empty
	send := func(seconds ...int) {
		for _, second := range seconds {
			m.Client.Send(t, m.topic, 0, "", fmt.Sprintf(`{"at":"2024-01-01 00:00:%02d"}`, second))
		}
	}
	send(1, 2, 25)
	p := m.job(fmt.Sprintf("env { %s, error_handler.sink { plugin_name = Jdbc, %s, error_table = dead } }\n", following, dead.Login()) +
		m.source("start.mode = CONSUME_FROM_FIRST_OFFSET, schema { fields { at = timestamp } }") +
		`transform { Sql { query = "select count(*) n from dual group by tumble(at, interval '10' second)", lateness = 5s, idle_timeout = 300ms } }
		sink { Console {} }`).run().says(`{"n":2}`)
	send(3)
	p.has(dead, "SELECT count(*) FROM dead WHERE error_message LIKE '%is late%' AND original_data LIKE '%00:00:03%'", "1").stop("1 late rows")
}
