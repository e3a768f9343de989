package format

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"nexus/plugins/internal/scalar"
	"nexus/sdk/sdktest"
	"nexus/table"
)

var runDialects = []*Dialect{nil, &csvDialect, &textDialect, {Field: ";", Row: "\n", Quote: '"', Null: new(`\N`)}}

// outcome lists the rows and the faults of some text, and counts the rows that came in runs.
func outcome(of *table.Table, d *Dialect, data []byte, runs *rand.Rand) (lines []string, inRuns int) {
	rows := table.NewRows(of)
	var decoder interface {
		Consumer
		RunConsumer
	} = NewJSONDecoder(scalar.Style{}, true, rows)
	if d != nil {
		decoder, _ = NewDelimitedDecoder(*d, InOrder(len(of.Columns)), rows)
	}
	for at := 0; at < len(data); {
		if runs != nil {
			if ends := decoder.ConsumeRun(data[at:min(len(data), at+runs.IntN(4000))], 1+runs.IntN(50), nil, nil); len(ends) > 0 {
				at, inRuns = at+int(ends[len(ends)-1]), inRuns+len(ends)
				continue
			}
		}
		n, err := decoder.Consume(data[at:], true)
		if at += n; err != nil {
			lines = append(lines, fmt.Sprint(rows.Len(), at, err))
		}
	}
	return append(lines, sdktest.Lines(rows.Batch())...), inRuns
}

// usualRows has a few random columns, and rows of values in their usual spellings.
func usualRows(random *rand.Rand, d *Dialect) (*table.Table, []byte) {
	kinds := []struct {
		table.Type
		values string
	}{
		{table.Of(table.TinyInt), "0|7|-128|127|10"}, {table.Of(table.BigInt), "12345678|-5|123456789012345678|9223372036854775807|100"},
		{table.Of(table.Double), "1.5|-0.0|0|123456.78901234567|1e9|-9007199254740993"}, {table.Of(table.Float), "1.25|3"},
		{table.DecimalOf(6, 2), "9999.99|-0.5|12|1.500"}, {table.DecimalOf(38, 10), "22772518634431.0123456789|-1.5|7"},
		{table.Of(table.Boolean), "true|false|1"}, {table.Of(table.Date), `"2024-02-29"|"0001-01-01"`},
		{table.Of(table.Timestamp), `"2024-01-31 23:59:59"|"1969-12-31T00:00:00.25"|"2000-01-01 10:00:00.123456"`},
		{table.Of(table.String), `"a"|"Größe, 新"|""|" "|"` + strings.Repeat("long ", 30) + `"`}, {table.ArrayOf(table.Of(table.Int)), "[1]"},
	}
	of, picked := &table.Table{}, random.Perm(len(kinds))[:1+random.IntN(5)]
	for i, k := range picked {
		of.Columns = append(of.Columns, table.Column{Name: strings.Repeat("c", 1+7*i), Type: kinds[k].Type, NotNull: random.IntN(9) == 0})
	}
	var data []byte
	for range 60 {
		var fields []string
		for i, k := range picked {
			values := strings.Split(kinds[k].values+"|null", "|")
			switch value := values[random.IntN(len(values))]; {
			case d == nil && random.IntN(9) > 0:
				fields = append(fields, fmt.Sprintf("%q:%s%s", of.Columns[i].Name, " "[:random.IntN(2)], value))
			case d == nil:
			case value == "null":
				fields = append(fields, []string{"", `\N`[:2*random.IntN(2)*random.IntN(2)]}[random.IntN(2)])
			case random.IntN(2) == 0:
				fields = append(fields, strings.Trim(strings.ReplaceAll(value, ",", ""), `"[]`))
			default:
				fields = append(fields, strings.NewReplacer("ö", `""`, "新", "\n", "[1]", "2", "ng l", `g""l`).Replace(value))
			}
		}
		if d == nil {
			data = append(data, "{"+strings.Join(fields, ", "[:1+random.IntN(2)])+"}"...)
		} else {
			data = append(data, strings.Join(fields, d.Field)...)
		}
		data = append(data, "\r\n"[min(random.IntN(5), 1):]...)
	}
	return of, data
}

func compareRuns(t *testing.T, seed uint64, damage []byte) (inRuns int) {
	random := rand.New(rand.NewPCG(seed, 7))
	d := runDialects[seed%uint64(len(runDialects))]
	of, data := usualRows(random, d)
	for _, c := range damage {
		at := random.IntN(len(data))
		data = slices.Replace(data, at, at+random.IntN(2), c)
	}
	want, _ := outcome(of, d, data, nil)
	got, inRuns := outcome(of, d, data, random)
	if !slices.Equal(got, want) {
		t.Fatalf("seed %d: %q as %s gave\n%s\nand not\n%s", seed, data, of.RowType(), strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if d != nil && d.Quote != 0 {
		if tokens := NewTokenizer(*d); tokens.LastBoundary(data) != tokens.lastLineEnd(data) {
			t.Fatalf("seed %d: the boundaries of %q differ", seed, data)
		}
	}
	return inRuns
}

func TestRunsGiveWhatSingleRecordsDo(t *testing.T) {
	const seeds, harmful = 800, "\"\",;\x01\r\n 09.-+e:}\\\xff"
	inRuns := make([]int, len(runDialects))
	for seed := range uint64(seeds) {
		at := int(seed) / len(runDialects) % len(harmful)
		inRuns[seed%uint64(len(runDialects))] += compareRuns(t, seed, bytes.Repeat([]byte{harmful[at]}, int(seed%7)))
	}
	if slices.Min(inRuns) < seeds {
		t.Errorf("only %d rows came in runs", inRuns)
	}
}

func FuzzRuns(f *testing.F) {
	f.Add(uint64(1), []byte(`"`))
	f.Fuzz(func(t *testing.T, seed uint64, damage []byte) { compareRuns(t, seed, damage) })
}

func TestMarksAreTheSameOnEveryProcessor(t *testing.T) {
	random, data := rand.New(rand.NewPCG(1, 8)), make([]byte, 50*markBits)
	for i := range data {
		data[i] = []byte{0, 1, ',', '-', 0x80, 0xAC, 0xFF}[random.IntN(7)]
	}
	for _, sought := range []byte{0, ',', 0xFF} {
		var got, portable, want [50]uint64
		markBlocks(got[:], data, sought)
		markWords(portable[:], data, sought)
		for i, c := range data {
			if c == sought {
				want[i/markBits] |= 1 << (i % markBits)
			}
		}
		if got != want || portable != want {
			t.Errorf("the marks of %q differ", sought)
		}
	}
}
