package sdktest

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"nexus/table"
)

// Table makes a table from columns as a row type spells them: "id = int, tags = array<string>".
// It panics if they do not parse.
func Table(name, columns string) *table.Table {
	row, err := table.ParseType("{" + columns + "}")
	if err != nil {
		panic(err)
	}
	t := table.New(name)
	for _, f := range row.Fields {
		t.Columns = append(t.Columns, table.Column{Name: f.Name, Type: f.Type})
	}
	return t
}

// AllTypes returns a table with an id, and a column of every type.
func AllTypes() *table.Table {
	return Table("shop.everything", `id = bigint, c_null = null, c_boolean = boolean, c_tinyint = tinyint, c_smallint = smallint,
		c_int = int, c_bigint = bigint, c_float = float, c_double = double, c_money = decimal(9, 2), c_decimal = decimal(30, 8),
		c_wide = decimal(65, 30), c_string = string, c_bytes = bytes, c_date = date, c_time = time, c_timestamp = timestamp,
		c_instant = timestamp_tz, c_array = array<int>, c_map = map<string, array<string>>,
		c_row = {n = int, inner = {at = date, list = array<{x = double}>}}`)
}

// Sample returns rows of a table whose first column counts from firstID. The others are random, with
// NULLs, extremes and awkward text; the same firstID gives the same rows.
func Sample(t *table.Table, firstID int64, count int) table.Batch {
	random, rows := rand.New(rand.NewPCG(uint64(firstID), 1)), table.NewRows(t)
	for i := range count {
		rows.Columns[0].Int(firstID + int64(i))
		for _, b := range rows.Columns[1:] {
			appendRandom(b, random)
		}
		rows.End(table.Insert)
	}
	return rows.Batch()
}

var awkward = []string{"", "plain", "007", " padded ", "a,b;c|d\te", `"q" \ 'x'`, "two\nlines\r\n", "Größe 新品 🚚", "null", `\N`, "=1+1", "#"}

func appendRandom(b *table.Builder, random *rand.Rand) {
	const firstDay, lastDay, microsPerDay = -719162, 2932896, 86_400_000_000 // the years 1 to 9999
	between := func(least, most int64) int64 {
		return []int64{least, most, 0, least + int64(random.Uint64N(uint64(most-least)))}[min(random.IntN(8), 3)]
	}
	switch t := b.Type; {
	case t.ID == table.Null || random.IntN(6) == 0:
		b.Null()
	case t.ID == table.Boolean:
		b.Bool(random.IntN(2) == 0)
	case t.Integer():
		most := int64(math.MaxInt64 >> (64 - 8<<(t.ID-table.TinyInt)))
		b.Int(between(-most-1, most))
	case t.ID == table.Float, t.ID == table.Double:
		b.Float([]float64{0.07, -1e-9, 1e30, 123456.789, random.NormFloat64()}[min(random.IntN(8), 4)])
	case t.ID == table.Decimal:
		digits := strings.Repeat(fmt.Sprint(random.Uint64()|1<<63), 4)[:1+random.IntN(t.Precision)]
		value, _ := new(big.Int).SetString([]string{"", "-"}[random.IntN(2)]+digits, 10)
		b.Decimal(decimal256.FromBigInt(value))
	case t.ID == table.String, t.ID == table.Bytes:
		b.String(awkward[random.IntN(len(awkward))])
	case t.ID == table.Date:
		b.Int(between(firstDay, lastDay))
	case t.ID == table.Time:
		b.Int(between(0, microsPerDay-1))
	case !t.Nested():
		b.Int(between(firstDay*microsPerDay, (lastDay+1)*microsPerDay-1))
	default:
		appendRandomParts(b, random)
	}
}

func appendRandomParts(b *table.Builder, random *rand.Rand) {
	count := 1
	if b.Type.ID != table.Row {
		count = random.IntN(4)
	}
	for i := range count {
		parts := b.Children
		if b.Type.ID == table.Map && parts[0].Type.ID == table.String {
			parts[0].String(awkward[i+1])
			parts = parts[1:]
		} else if b.Type.ID == table.Map {
			parts[0].Int(int64(i))
			parts = parts[1:]
		}
		for _, part := range parts {
			appendRandom(part, random)
		}
	}
	b.Close()
}
