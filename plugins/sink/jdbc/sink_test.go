package jdbc

import (
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"nexus/sdk/sdktest"
	"nexus/table"
)

func TestConformance(t *testing.T) {
	for _, key := range []string{"", "primary_keys = [id]"} {
		sdktest.Sink(t, sdktest.SinkSuite{Plugin: Plugin, ExactlyOnce: true, NewTarget: func(t *testing.T) (string, func(string) []int64) {
			path := filepath.Join(t.TempDir(), "target.db")
			return fmt.Sprintf(`url = "jdbc:sqlite:%s", table = t, %s`, path, key), func(string) (ids []int64) {
				db, _ := sql.Open("sqlite", path)
				defer db.Close()
				rows, err := db.Query("SELECT id FROM t")
				for err == nil && rows.Next() {
					ids = append(ids, 0)
					err = rows.Scan(&ids[len(ids)-1])
				}
				return ids
			}
		}})
	}
}

func TestFoldingLeavesWhatEveryChangeInTurnWould(t *testing.T) {
	random, kv := rand.New(rand.NewPCG(3, 4)), sdktest.Table("kv", "k = int, v = int")
	for range 300 {
		start := map[int64]int64{0: 0, 1: 0}
		want, rows := maps.Clone(start), table.NewRows(kv)
		var batches []table.Batch
		add := func(kind table.Kind, k, v int64) {
			rows.Columns[0].Int(k)
			rows.Columns[1].Int(v)
			rows.End(kind)
		}
		for range 1 + random.IntN(12) {
			k, v := random.Int64N(4), random.Int64N(2)
			switch old, live := want[k]; {
			case !live:
				add(table.Insert, k, v)
				want[k] = v
			case random.IntN(2) == 0:
				add(table.Delete, k, old)
				delete(want, k)
			default:
				add(table.UpdateBefore, k, old)
				add(table.UpdateAfter, k, v)
				want[k] = v
			}
			batches = append(batches, rows.Batch())
		}
		for _, f := range []*folded{foldByKey(batches, []int{0}), foldByRow(batches)} {
			got, deleted := maps.Clone(start), f.take(removed)
			for i, b := range append(deleted, f.takeSorted(0, updated, inserted)...) {
				for row := range b.Len() {
					if delete(got, b.Vector(0).Int(row)); i >= len(deleted) {
						got[b.Vector(0).Int(row)] = b.Vector(1).Int(row)
					}
				}
			}
			if !maps.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	}
}
