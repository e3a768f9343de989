package verify

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"nexus/plugins/values"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

// batchOf reads rows such as "1|pear|NULL", each perhaps after a kind such as "-D ".
func batchOf(t *testing.T, of *table.Table, lines ...string) table.Batch {
	rows := table.NewRows(of)
	for _, line := range lines {
		kind := table.Insert
		for k := range table.Delete + 1 {
			if rest, ok := strings.CutPrefix(line, k.Symbol()+" "); ok {
				kind, line = k, rest
			}
		}
		for i, text := range strings.Split(line, "|") {
			if text == "NULL" {
				rows.Columns[i].Null()
			} else if err := values.Parse(of.Columns[i].Type)(rows.Columns[i], []byte(text)); err != nil {
				t.Fatal(err)
			}
		}
		rows.End(kind)
	}
	return rows.Batch()
}

// sides gives what a source and a target hold at each pass. The last of each stays.
type sides struct {
	source, target []table.Batch
	key            []int
	options        Options
}

func (s sides) compare(t *testing.T) (found []string, passes int) {
	t.Helper()
	reads := -1 // the first only looks at the types
	feed := &Feed{Table: s.source[0].Table, Stored: sdk.Stored{Key: s.key, Read: func(_ context.Context, emit func(table.Batch) error) error {
		reads++
		return emit(s.target[min(max(reads-1, 0), len(s.target)-1)])
	}}}
	scan := func(_ context.Context, take func(*Feed, uint64, table.Batch) error) error {
		b := s.source[min(passes, len(s.source)-1)]
		passes++
		for _, from := range rand.Perm((b.Len() + 6) / 7) { // only the order tells which came first
			if err := take(feed, uint64(from), b.Slice(from*7, min(from*7+7, b.Len()))); err != nil {
				return err
			}
		}
		return nil
	}
	s.options.Log, s.options.Found = slog.New(slog.DiscardHandler), func(d Difference) error {
		line := strings.TrimSpace(fmt.Sprint(d.Kind, " ", d.Key, " ", strings.Join(d.Columns, ",")))
		found = append(found, slices.Repeat([]string{line}, int(d.Rows))...)
		return nil
	}
	if _, err := Compare(t.Context(), []*Target{{Name: "t", Feeds: []*Feed{feed}}}, scan, s.options); err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(slices.Values(found)), passes
}

var triples = sdktest.Table("t", "id = bigint, a = int, b = string")

func TestAChangelogIsComparedAsAMapWouldBe(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		var log, stored, want []string
		final := map[int][2]int{}
		for range random.IntN(400) {
			id, row := random.IntN(150), [2]int{random.IntN(3), random.IntN(3)}
			if line := fmt.Sprintf("%d|%d|%d", id, row[0], row[1]); random.IntN(4) == 0 {
				log = append(log, "-D "+line)
				delete(final, id)
			} else {
				log, final[id] = append(log, line), row
			}
		}
		for _, id := range slices.Sorted(maps.Keys(final)) {
			row, fault := final[id], random.IntN(10+int(seed)*10)
			line := fmt.Sprintf("%d|%d|%d", id, row[0], row[1])
			switch fault {
			case 0:
				want = append(want, fmt.Sprint("missing id=", id))
			case 1:
				stored, want = append(stored, line, line), append(want, fmt.Sprint("extra id=", id))
			case 2:
				stored, want = append(stored, line+"!"), append(want, fmt.Sprintf("differs id=%d b", id))
			case 3:
				stored, want = append(stored, fmt.Sprint(id, "|NULL|NULL")), append(want, fmt.Sprintf("differs id=%d a,b", id))
			case 4:
				stored, want = append(stored, line, fmt.Sprint(id+1000, "|1|1")), append(want, fmt.Sprint("extra id=", id+1000))
			default:
				stored = append(stored, line)
			}
		}
		found, _ := sides{
			source: []table.Batch{batchOf(t, triples, log...)}, target: []table.Batch{batchOf(t, triples, stored...)},
			key: []int{0}, options: Options{runBytes: []int{0, 500}[seed%2]},
		}.compare(t)
		sdktest.Equal(t, fmt.Sprint("seed ", seed), found, slices.Sorted(slices.Values(want)))
	}
}

func TestRowsWithoutAKeyAreCounted(t *testing.T) {
	s := sides{
		source: []table.Batch{batchOf(t, triples, "1|1|x", "1|1|x", "1|1|x", "2|2|y", "3|3|z", "-D 3|3|z", "4|5|")},
		target: []table.Batch{batchOf(t, triples, "1|1|x", "2|2|y", "2|2|y", "4|5|NULL")},
	}
	found, _ := s.compare(t)
	sdktest.Equal(t, "by row", found, []string{
		"extra id=2, a=2, b=y", "extra id=4, a=5, b=NULL", "missing id=1, a=1, b=x", "missing id=1, a=1, b=x", `missing id=4, a=5, b=""`,
	})
	s.options.Key = []string{"ID"}
	found, _ = s.compare(t)
	sdktest.Equal(t, "by a key", found, []string{"differs id=4 b", "extra id=2", "missing id=1", "missing id=1"})
}

func TestValuesThatTradePlacesAreFound(t *testing.T) {
	numbers := sdktest.Table("t", "id = int, a = int, b = int")
	found, _ := sides{
		source: []table.Batch{batchOf(t, numbers, "1|1|2", "2|0|7", "3|0|8")}, target: []table.Batch{batchOf(t, numbers, "1|2|1", "2|0|8", "3|0|7")}, key: []int{0},
	}.compare(t)
	sdktest.Equal(t, "differences", found, []string{"differs id=1 a,b", "differs id=2 b", "differs id=3 b"})
}

func TestEqualTablesAreReadOnce(t *testing.T) {
	rows := []table.Batch{sdktest.Sample(sdktest.AllTypes(), 0, 500)}
	if found, passes := (sides{source: rows, target: rows, key: []int{0}}).compare(t); found != nil || passes != 1 {
		t.Errorf("found %q in %d passes", found, passes)
	}
}

func TestValuesAreComparedAcrossTypes(t *testing.T) {
	for _, c := range [][5]string{ // a type and a value of the source; the target's type, the same value, and another
		{"boolean", "true", "tinyint", "1", "2"},
		{"boolean", "false", "string", "0", "true"},
		{"int", "-5", "decimal(40, 20)", "-5.0", "-5.00000000000000000001"},
		{"decimal(30, 0)", "123456789012345678901234567890", "decimal(60, 3)", "123456789012345678901234567890.000", "123456789012345678901234567891"},
		{"decimal(9, 2)", "1.50", "decimal(9, 1)", "1.5", "15"},
		{"decimal(9, 2)", "0.07", "double", "0.07", "0.071"},
		{"bigint", "10000000000", "double", "1e10", "10000000000.5"},
		{"float", "0.1", "double", "0.1", "0.1001"},
		{"double", "0.5", "float", "0.5", "0.25"},
		{"double", "-0.0", "double", "0", "NaN"},
		{"string", "1.5", "decimal(9, 3)", "1.500", "1.501"},
		{"string", "2024-01-02 03:04:05", "timestamp", "2024-01-02T03:04:05", "2024-01-02T03:04:05.000001"},
		{"string", "é", "bytes", "é", "e"},
		{"string", "NULL", "string", "NULL", ""},
		{"int", "NULL", "string", "NULL", "null?"},
		{"date", "2024-01-02", "timestamp", "2024-01-02T00:00:00", "2024-01-02T00:00:01"},
		{"timestamp_tz", "2024-01-02T03:00:00+01:00", "string", "2024-01-02 02:00:00Z", "2024-01-02 03:00:00Z"},
		{"array<int>", "[1,2]", "array<bigint>", "[1,2]", "[2,1]"},
		{"array<array<int>>", "[[1],[]]", "array<array<int>>", "[[1],[]]", "[[],[1]]"},
		{"map<string, int>", `{"a":1,"b":2}`, "string", `{"b": 2, "a": 1}`, `{"a":2,"b":1}`},
	} {
		from, to := sdktest.Table("t", "id = int, v = "+c[0]), sdktest.Table("t", "id = bigint, v = "+c[2])
		found, _ := sides{
			source: []table.Batch{batchOf(t, from, "1|"+c[1], "2|"+c[1])}, target: []table.Batch{batchOf(t, to, "1|"+c[3], "2|"+c[4])}, key: []int{0},
		}.compare(t)
		sdktest.Equal(t, fmt.Sprint(c), found, []string{"differs id=2 v"})
	}
}

func TestRowsThatChangeAreLookedAtAgain(t *testing.T) {
	for name, c := range map[string]struct{ source, target, want string }{ // a and b of one row, at each pass
		"the target catches up":        {"2x 2x 2x", "1x 1x 2x", ""},
		"the target stays one behind":  {"1x 2x 3x 4x 5x", "0x 1x 2x 3x 4x", ""},
		"an insert is on its way":      {"1x", "- - 1x", ""},
		"a delete is on its way":       {"-", "1x 1x -", ""},
		"the row is wrong and at rest": {"1x", "2x", "differs id=1 a"},
		"the target is stuck":          {"1x 2x 3x 4x 5x", "0x", "differs id=1 a"},
		"a busy row never arrives":     {"1x 2x 3x 4x 5x", "-", "missing id=1"},
		"a busy row has a wrong part":  {"1x 3x 5x 7x 9x", "0y 2y 4y 6y 8y", "differs id=1 b"},
		"a row is too busy to tell":    {"1x 3x 5x 7x 9x", "0x 2x 4x 6x 8x", "changing id=1"},
	} {
		passes := func(text string) (batches []table.Batch) {
			for row := range strings.FieldsSeq(text) {
				lines := []string{"2|0|steady"}
				if row != "-" {
					lines = append(lines, "1|"+row[:1]+"|"+row[1:])
				}
				batches = append(batches, batchOf(t, triples, lines...))
			}
			return batches
		}
		found, _ := sides{source: passes(c.source), target: passes(c.target), key: []int{0}, options: Options{Wait: time.Nanosecond}}.compare(t)
		if got := strings.Join(found, "; "); got != c.want {
			t.Errorf("%s: found %q, want %q", name, got, c.want)
		}
	}
}
