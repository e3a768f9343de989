package sqljob

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"nexus/query"
	"nexus/table"
)

// generator builds Flink's datagen of a FakeSource and a query. The source counts its rows in a
// column of its own, and makes plain random values that the query brings into each field's range.
type generator struct {
	*properties
	fields  []string
	rows    int64
	longest int64
}

const counter = "row number"

func (g *generator) number(name string, fallback int64) int64 {
	value := g.take(name)
	if value.Kind == query.End {
		return fallback
	}
	n, err := strconv.ParseInt(value.Text, 10, 64)
	if err != nil {
		g.refuse(value.At, "'%s' must be a whole number", name)
	}
	return n
}

func generate(p *properties) {
	const endless, usualRate, burstsPerSecond = 1e15, 10_000, 10
	g := &generator{properties: p, fields: []string{quote(counter) + " = bigint"}}
	g.rows = g.number("number-of-rows", endless)
	for _, c := range p.table.stored() {
		p.values = append(p.values, g.field(c))
	}
	if p.values == nil {
		p.refuse(p.at, "table %s needs columns to generate", p.table.name.Text)
	}
	rate := g.number("rows-per-second", 0)
	if g.rows == endless {
		p.unbounded, rate = true, cmp.Or(rate, usualRate)
	}
	for _, o := range [][2]string{
		{"parallelism", "1"}, {"row.num", fmt.Sprint(g.rows)}, {"auto.increment.enabled", "true"}, {"auto.increment.start", "0"}, {"double.max", "1"},
		{"string.length", fmt.Sprint(g.longest)},
		{"schema", fmt.Sprintf("{ table = %s, fields { %s }, primaryKey { columnNames = %s } }", quote(p.table.name.Text), strings.Join(g.fields, ", "), list([]string{counter}))},
	} {
		p.set(o[0], o[1], p.at)
	}
	if rate > 0 {
		burst := max(rate/burstsPerSecond, 1)
		p.set("split.num", fmt.Sprint(max(g.rows/burst, 1)), p.at)
		p.set("split.read-interval", fmt.Sprint(burst*1000/rate), p.at)
	}
}

// field declares what the source makes for a column, and returns the expression of its values.
func (g *generator) field(c column) string {
	const usualLength = 100
	prefix, name, t := "fields."+c.name.Text+".", query.Quote(c.name.Text), query.Sized(c.Type)
	declare := func(as string) { g.fields = append(g.fields, key(c.name.Text)+" = "+quote(as)) }
	switch kind := g.take(prefix + "kind"); {
	case kind.Text == "sequence":
		start := g.number(prefix+"start", 1)
		if g.has(prefix + "end") {
			g.rows = min(g.rows, max(g.number(prefix+"end", 0)-start+1, 0))
		}
		return fmt.Sprintf("%s + %d", query.Quote(counter), start)
	case kind.Text != "" && kind.Text != "random":
		g.refuse(kind.At, "a field's kind is random or sequence")
	case t.ID == table.String:
		length := g.number(prefix+"length", usualLength)
		g.longest = max(g.longest, length)
		declare("string")
		return fmt.Sprintf("LEFT(%s, %d)", name, length)
	case t.Integer() && (g.has(prefix+"min") || g.has(prefix+"max")):
		least := g.number(prefix+"min", 0)
		most := g.number(prefix+"max", 1<<(8<<(t.ID-table.TinyInt)-1)-1)
		declare("bigint")
		return fmt.Sprintf("MOD(%s, CAST(%d AS DECIMAL(20, 0)) - %d + 1) + %[3]d", name, max(most, least), least)
	case t.Numeric() && !t.Integer() && (g.has(prefix+"min") || g.has(prefix+"max") || t.ID == table.Double):
		least, most := g.bound(prefix+"min", 0), g.bound(prefix+"max", 1e6)
		declare("double")
		return fmt.Sprintf("CAST(%g + %s * %g AS %s)", least, name, most-least, t)
	}
	declare(t.String())
	return name
}

func (g *generator) bound(name string, fallback float64) float64 {
	value := g.take(name)
	f, err := strconv.ParseFloat(cmp.Or(value.Text, fmt.Sprint(fallback)), 64)
	if err != nil {
		g.refuse(value.At, "'%s' must be a number", name)
	}
	return f
}
