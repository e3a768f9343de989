package iceberg_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

var staged = changelog("id = int, stage = string")

var deleteModes = []string{"delete_mode = POSITION\n", "delete_mode = EQUALITY\n"}

// Case 31.
func TestOnlyTheLastVersionInACommitSurvives(t *testing.T) {
	l := newLake(t)
	l.write(batch, "iceberg.table.write-props { write.target-file-size-bytes = 10 }",
		rows(staged, "1|a"), rows(staged, "-U 1|a", "+U 1|b"), rows(staged, "2|c"), rows(staged, "-D 2|c")).Must(t)
	if l.has("", "1|b"); l.snapshots() != 1 || len(l.stored()) > 4 {
		t.Errorf("there are %d snapshots, and the files %v", l.snapshots(), l.stored())
	}
}

// Case 32.
func TestARowMovesBetweenPartitions(t *testing.T) {
	topic := sdktest.Table("t", "id = int, stage = string")
	for _, mode := range deleteModes {
		l, options := newLake(t), mode+"iceberg.table.partition-keys = stage, compaction.enabled = false\n"
		l.write(stream, options, rows(staged, "1|open", "2|open"), l.committed(1), rows(staged, "-U 1|open", "+U 1|done", "-U 2|open", "+U 3|open")).Must(t)
		l.has("", "1|done", "3|open")
		l.write(stream, options+"iceberg.table.upsert-mode-enabled = true", rows(topic, "3|done")).Must(t)
		l.has("", "1|done", "3|done")
		l.has(`query = "select id from t where stage = 'open'"`)
	}
}

func TestWithoutAKeyADeleteTakesOneEqualRow(t *testing.T) {
	l, keyless := newLake(t), changelog("n = int, x = double")
	keyless.PrimaryKey = table.Key{}
	result := l.write(stream, "", rows(keyless, "1|0.5", "1|0.5", "1|0.5", "2|(null)", "3|1"), l.committed(1),
		rows(keyless, "-D 1|0.5", "-U 2|(null)", "+U 4|2", "-D 4|2"), l.committed(2), rows(keyless, "-D 1|0.5", "-D 9|9", "3|1")).Must(t)
	if l.has("", "1|0.5", "3|1", "3|1"); !strings.Contains(result.Log, "1 updates or deletes found no equal row") {
		t.Error(result.Log)
	}
	l.write(batch, "iceberg.table.upsert-mode-enabled = true", rows(pairs)).Fails(t, "has no key", "iceberg.table.primary-keys")
}

// changes makes random changes to some keys, and keeps the rows that they lead to.
type changes struct {
	*rand.Rand
	rows map[int]string
}

func (c changes) next(keys, count int) act {
	var lines []string
	for range count {
		id := c.IntN(keys)
		old, present := c.rows[id]
		delete(c.rows, id)
		if present && c.IntN(4) == 0 {
			lines = append(lines, "-D "+old)
			continue
		}
		c.rows[id] = fmt.Sprintf("%d|%c", id, 'a'+c.IntN(3))
		if present {
			lines = append(lines, "-U "+old, "+U "+c.rows[id])
		} else {
			lines = append(lines, c.rows[id])
		}
	}
	return rows(staged, lines...)
}

func (c changes) want() []string { return slices.Collect(maps.Values(c.rows)) }

// epochs waits until a job's commits have made some snapshots.
func (l *lake) epochs(n int) act {
	return act{call: func(ctx context.Context) {
		waitFor(ctx, func() bool {
			count := 0
			for _, s := range l.version().Meta.Snapshots() {
				if !iceberg.IsUpkeep(&s) {
					count++
				}
			}
			return count >= n
		})
	}}
}

// Case 33, and case 34's second half: compactions in the job and outside it race every commit.
func TestAStreamStaysRightAndCompact(t *testing.T) {
	const commits = 40
	for i, options := range []string{deleteModes[0], deleteModes[1], deleteModes[0] + "iceberg.table.partition-keys = stage", deleteModes[1] + "iceberg.table.partition-keys = stage"} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			l, c := newLake(t), changes{rand.New(rand.NewPCG(uint64(i), 8)), map[int]string{}}
			outside := make(chan error)
			acts := []act{c.next(300, 300), l.epochs(1), then(func() {
				go func() {
					var err error
					for round := 0; round < 8 && err == nil; round++ {
						err = (&iceberg.Compaction{Table: iceberg.NewTable(l.connection, l.Table.Name), Branch: iceberg.MainBranch, Thorough: true}).Run(t.Context())
						if err != nil && strings.Contains(err.Error(), "again and again") { // it may lose every race
							err = nil
						}
						l.epochs(2 * round).call(t.Context())
					}
					outside <- err
				}()
			})}
			for n := range commits {
				acts = append(acts, c.next(300, 10), l.epochs(n+2))
			}
			settled := act{call: func(ctx context.Context) {
				if err := <-outside; err != nil {
					t.Error(err)
				}
				waitFor(ctx, func() bool {
					data, deletes := l.files()
					return data <= 3*8 && deletes <= 3*4
				})
			}}
			if result := l.write(stream, options, append(acts, settled)...).Must(t); counted(result, "files_compacted") == 0 {
				t.Errorf("nothing was compacted: %s", result.Log)
			}
			l.has("", c.want()...)
			l.compact()
			l.expire(1)
			if data, deletes := l.files(); deletes > 0 || data > 3 || l.snapshots() != 1 {
				t.Errorf("%d data files, %d delete files and %d snapshots are left", data, deletes, l.snapshots())
			}
			l.has("", c.want()...)
		})
	}
}

// Case 34: id 7 is deleted between a compaction's reading and its commit.
func TestCompactionDoesNotBringRowsBack(t *testing.T) {
	for _, mode := range deleteModes {
		l := newLake(t)
		l.write(batch, "", rows(staged, "5|a", "6|a", "7|a")).Must(t)
		l.write(batch, "", rows(staged, "-D 5|a", "8|a", "9|a")).Must(t)
		once := true
		c := &iceberg.Compaction{Table: l.Table, Branch: iceberg.MainBranch, Thorough: true, Publishing: func() error {
			if once {
				l.write(stream, mode+"compaction.enabled = false", rows(staged, "-D 7|a", "+U 9|b")).Must(t)
			}
			once = false
			return nil
		}}
		if err := c.Run(t.Context()); err != nil || c.Removed == 0 {
			t.Fatal(err, c.Removed)
		}
		l.has("", "6|a", "8|a", "9|b")
	}
}

func TestAppendsAndIdleTimeLeaveNothingExtra(t *testing.T) {
	l := newLake(t)
	idle := act{call: func(ctx context.Context) { _ = sdk.Sleep(ctx, 100*time.Millisecond) }}
	l.write(stream, "", rows(staged, "1|a", "3|a"), l.committed(1), idle, rows(staged, "2|a"), l.committed(2), idle, rows(staged, "-D 4|a"), idle).Must(t)
	if data, deletes := l.files(); deletes > 0 || l.snapshots() != 2 || len(l.stored()) != data {
		t.Errorf("there are %d delete files, %d snapshots and the files %v", deletes, l.snapshots(), l.stored())
	}
}

func TestACostlySearchIsLeftToCompaction(t *testing.T) {
	l, lines := newLake(t), []string(nil)
	for id := range 300 {
		lines = append(lines, fmt.Sprintf("%d|%[1]d", id))
	}
	const options = "iceberg.table.partition-keys = stage, iceberg.table.auto-create-props { write.metadata.metrics.default = none }"
	l.write(batch, options, rows(staged, lines...)).Must(t)
	summary := func() map[string]string { return l.version().Meta.CurrentSnapshot().Summary.Properties }
	converted := act{call: func(ctx context.Context) {
		waitFor(ctx, func() bool { return summary()["removed-equality-deletes"] == "1" })
	}}
	l.write(stream, options, rows(staged, "-D 0|0"), converted).Must(t)
	if l.has("", lines[1:]...); summary()["total-equality-deletes"] != "0" {
		t.Error(summary())
	}
}

func TestKeysBeyondMemoryAreTakenInChunks(t *testing.T) {
	const keys, rounds = 600, 3
	l, long := newLake(t), changelog("id = string, round = int")
	padding := strings.Repeat("k", 50_000)
	var acts []act
	for round := range rounds {
		for from := 0; from < keys-round*100; from += 10 {
			var lines []string
			for id := from; id < from+10; id++ {
				lines = append(lines, fmt.Sprintf("%d%s|%d", id, padding, round))
			}
			acts = append(acts, rows(long, lines...))
		}
	}
	l.write(batch, "", acts...).Must(t)
	want := slices.Concat(slices.Repeat([]string{"0"}, 100), slices.Repeat([]string{"1"}, 100), slices.Repeat([]string{"2"}, 400))
	l.has("schema.fields { round = int }", want...)
}

func TestHistoryIsExpiredOnlyWhenAsked(t *testing.T) {
	l := newLake(t)
	for range 3 {
		l.write(batch, "overwrite = true", rows(pairs, "1|a")).Must(t)
	}
	l.write(batch, "iceberg.table.commit-branch = audit", rows(pairs, "2|b")).Must(t)
	if l.snapshots() != 4 {
		t.Fatalf("there are %d snapshots", l.snapshots())
	}
	time.Sleep(2 * time.Millisecond)
	l.write(batch, "overwrite = true, expire_snapshots_after = 1ms", rows(pairs, "3|c")).Must(t)
	if l.snapshots() != 2 || len(l.stored()) != 3 {
		t.Errorf("there are %d snapshots, and the files %v", l.snapshots(), l.stored())
	}
	l.has("", "3|c")
	l.has("branch = audit", "1|a", "2|b")
}
