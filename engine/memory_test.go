package engine_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"nexus/internal/testserver"
	"nexus/plugins"
	"nexus/sdk/sdktest"
	"nexus/table"
)

// randomChangelog returns batches in which an id stays in one of the splits, and the rows that are left as SQL.
func randomChangelog(random *rand.Rand, splits int) (batches []table.Batch, left []string) {
	const rounds, ids = 6, 12
	t := sdktest.Table("t", "id = int, k = int, v = int")
	t.Changelog, t.PrimaryKey = true, table.KeyOf("", "id")
	present := map[int][2]int{}
	for batch := range rounds * splits {
		rows := table.NewRows(t)
		add := func(kind table.Kind, id int) {
			for i, n := range []int{id, present[id][0], present[id][1]} {
				if n == 0 && i == 2 {
					rows.Columns[i].Null()
				} else {
					rows.Columns[i].Int(int64(n))
				}
			}
			rows.End(kind)
		}
		for range 10 {
			id, next := random.IntN(ids)*splits+batch%splits, [2]int{random.IntN(12), random.IntN(9) - 4}
			if _, known := present[id]; !known {
				present[id] = next
				add(table.Insert, id)
			} else if random.IntN(2) == 0 {
				add(table.Delete, id)
				delete(present, id)
			} else {
				add(table.UpdateBefore, id)
				present[id] = next
				add(table.UpdateAfter, id)
			}
		}
		batches = append(batches, rows.Batch())
	}
	for _, row := range present {
		left = append(left, fmt.Sprintf("(%d, nullif(%d, 0))", row[0], row[1]))
	}
	return batches, left
}

// replay applies a changelog strictly: a row that it takes back must be there.
func replay(t *testing.T, changes []string) (rows []string) {
	for _, change := range changes {
		kind, row, _ := strings.Cut(strings.ReplaceAll(change, "(null)", "NULL"), " ")
		if at := slices.Index(rows, row); kind[0] == '+' {
			rows = append(rows, row)
		} else if at < 0 {
			t.Fatalf("%s takes back a row that is not there", change)
		} else {
			rows = slices.Delete(rows, at, at+1)
		}
	}
	return slices.Sorted(slices.Values(rows))
}

func TestAggregatesEqualADatabasesAfterACrashAtAnyStep(t *testing.T) {
	const (
		groups = "SELECT k, count(*) n, count(v) c, sum(v) s, min(v) lo, max(v) hi, count(DISTINCT v) d FROM t GROUP BY k HAVING count(*) <> 3"
		sizes  = "SELECT n, count(*) c, max(k) k FROM g GROUP BY n"
	)
	for _, mode := range []string{"BATCH", "STREAMING"} {
		for step, crashed := 1, true; crashed; step++ {
			path := filepath.Join(t.TempDir(), "db")
			batches, left := randomChangelog(rand.New(rand.NewPCG(uint64(step), 1)), 3)
			db := testserver.NewSQL(t, "sqlite", path).Run("CREATE TABLE t (k, v); INSERT INTO t VALUES %s; CREATE VIEW g AS %s", strings.Join(left, ","), groups)
			var log sdktest.Collector
			text := func(parallelism int) string {
				return fmt.Sprintf(`env { job.mode = %s, parallelism = %d, checkpoint.interval = 10ms, job.retry.times = 0 }
					source { Feed { splits = 3, pause = 3ms } }
					transform { Sql { query = %q, plugin_output = g }, Sql { query = %q, plugin_input = g, plugin_output = sizes } }
					sink { Jdbc { url = %q, table = groups, plugin_input = g }, Collect { plugin_input = sizes } }`, mode, parallelism, groups, sizes, "jdbc:sqlite:"+path)
			}
			job := &sdktest.Job{Text: text(2), Plugins: append(plugins.All(), sdktest.Feed(batches...), log.Plugin()), Store: sdktest.Store{Dir: t.TempDir()}}
			hasCrashed := job.Store.CrashAt(step)
			result := job.Run(t.Context())
			if crashed = hasCrashed(); crashed {
				if job.Store.CrashAt(0); job.Store.Bytes() == nil && len(log.Rows()) > 0 {
					continue // it came after the end
				}
				job.Text = text(1 + step%3)
				result = job.Run(t.Context())
			}
			result.Must(t)
			what := fmt.Sprintf(" in %s, after a crash at step %d", mode, step)
			sdktest.Equal(t, "groups"+what, db.Lines("SELECT * FROM groups ORDER BY k"), db.Lines("SELECT * FROM g ORDER BY k"))
			sdktest.Equal(t, "sizes"+what, replay(t, log.Rows()), slices.Sorted(slices.Values(db.Lines(sizes))))
			if files, _ := os.ReadDir(job.Store.Dir); len(files) > 0 {
				t.Fatalf("%v is left%s", files, what)
			}
		}
	}
}
