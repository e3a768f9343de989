package fake

import (
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// of returns a maker of random values of a type.
func (g *generator) of(t table.Type) fill {
	switch t.ID {
	case table.Boolean:
		return func(b *table.Builder) { b.Bool(g.pcg.Uint64()&1 == 1) }
	case table.TinyInt:
		return integers(g, "tinyint", g.TinyIntMode, g.TinyIntMin, g.TinyIntMax, g.TinyIntTemplate)
	case table.SmallInt:
		return integers(g, "smallint", g.SmallIntMode, g.SmallIntMin, g.SmallIntMax, g.SmallIntTemplate)
	case table.Int:
		return integers(g, "int", g.IntMode, g.IntMin, g.IntMax, g.IntTemplate)
	case table.BigInt:
		return integers(g, "bigint", g.BigIntMode, g.BigIntMin, g.BigIntMax, g.BigIntTemplate)
	case table.Float:
		return floats(g, "float", g.FloatMode, g.FloatMin, g.FloatMax, g.FloatTemplate)
	case table.Double:
		return floats(g, "double", g.DoubleMode, g.DoubleMin, g.DoubleMax, g.DoubleTemplate)
	case table.Decimal:
		return g.decimals(t)
	case table.String:
		if g.usesTemplate("string", g.StringMode, len(g.StringTemplate), true) {
			return func(b *table.Builder) { b.String(pick(g, g.StringTemplate)) }
		}
		return func(b *table.Builder) { b.Bytes(g.characters(letters, g.StringLength)) }
	case table.Bytes:
		return func(b *table.Builder) { b.Bytes(g.characters(letters, g.BytesLength)) }
	case table.Date:
		return func(b *table.Builder) { b.Int(g.day()) }
	case table.Time:
		return func(b *table.Builder) { b.Int(g.clock()) }
	case table.Timestamp, table.TimestampTZ:
		return func(b *table.Builder) { b.Int(g.day()*scalar.MicrosPerDay + g.clock()) }
	case table.Array, table.Row:
		return g.sequences(t)
	case table.Map:
		return g.maps(t)
	}
	return (*table.Builder).Null
}

// usesTemplate decides between a type's template and its range, and checks the one that counts.
func (g *generator) usesTemplate(typeName, mode string, choices int, rangeInOrder bool) bool {
	uses := mode == "template" || mode == "" && choices > 0
	if uses && choices == 0 {
		g.problems = append(g.problems, g.At(typeName+".fake.mode").Errorf("there is no %s.template to choose from", typeName).Suggest("add a list of values"))
	}
	if !uses && !rangeInOrder {
		g.problems = append(g.problems, g.At(typeName+".min").Errorf("%s.min is above %[1]s.max", typeName).Suggest("write both, the smaller as min"))
	}
	return uses
}

func pick[T any](g *generator, choices []T) T { return choices[g.random.IntN(len(choices))] }

func integers[T int8 | int16 | int32 | int64](g *generator, typeName, mode string, least, most T, template []T) fill {
	if g.usesTemplate(typeName, mode, len(template), least <= most) {
		return func(b *table.Builder) { b.Int(int64(pick(g, template))) }
	}
	span := min(uint64(most)-uint64(least), math.MaxUint64-1) + 1
	return func(b *table.Builder) { b.Int(int64(least) + int64(g.random.Uint64N(span))) }
}

func floats[T float32 | float64](g *generator, typeName, mode string, least, most T, template []T) fill {
	if g.usesTemplate(typeName, mode, len(template), least <= most) {
		return func(b *table.Builder) { b.Float(float64(pick(g, template))) }
	}
	low, high := float64(least), float64(most)
	return func(b *table.Builder) {
		share := g.random.Float64()
		b.Float(min(max(low*(1-share)+high*share, low), high))
	}
}

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

// characters draws eight from each random number.
// characters takes letters or digits.
func (g *generator) characters(alphabet string, n int) []byte {
	g.scratch = slices.Grow(g.scratch[:0], n)[:n]
	text := g.scratch
	var bits uint64
	for i := range n {
		if i%8 == 0 {
			bits = g.pcg.Uint64()
		}
		rest := bits / uint64(len(digits)) // a constant divisor is several times as fast
		if len(alphabet) == len(letters) {
			rest = bits / uint64(len(letters))
		}
		text[i], bits = alphabet[bits-rest*uint64(len(alphabet))], rest
	}
	return g.scratch
}

func (g *generator) decimals(t table.Type) fill {
	parse := scalar.NewParser(t, scalar.Style{})
	return func(b *table.Builder) {
		text := g.characters(digits, t.Precision)
		text = append(append(text, "e-"...), digits[t.Scale/10], digits[t.Scale%10])
		_ = parse(b, text) // it has the type's own digits and scale
		g.scratch = text
	}
}

func (g *generator) part(template []int, least, count int) int {
	if len(template) > 0 {
		return pick(g, template)
	}
	return least + g.random.IntN(count)
}

func (g *generator) day() int64 {
	const firstYear, years, shortestMonth = 2020, 6, 28
	year, month, day := g.part(g.Years, firstYear, years), time.Month(g.part(g.Months, 1, 12)), g.part(g.Days, 1, shortestMonth)
	if day > shortestMonth {
		day = min(day, time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day())
	}
	days, _ := scalar.Days(year, int(month), day)
	return days
}

func (g *generator) clock() int64 {
	return int64((g.part(g.Hours, 0, 24)*60+g.part(g.Minutes, 0, 60))*60+g.part(g.Seconds, 0, 60)) * scalar.MicrosPerSecond
}

func (g *generator) sequences(t table.Type) fill {
	count := 1
	if t.ID == table.Array {
		count = g.ArraySize
	}
	parts := make([]fill, len(t.Fields))
	for i, f := range t.Fields {
		parts[i] = g.of(f.Type)
	}
	return func(b *table.Builder) {
		for range count {
			for i, part := range parts {
				part(b.Children[i])
			}
		}
		b.Close()
	}
}

func (g *generator) maps(t table.Type) fill {
	key, value := g.of(t.Fields[0].Type), g.of(t.Fields[1].Type)
	seen := map[uint64]bool{}
	return func(b *table.Builder) {
		clear(seen)
		keys := b.Children[0]
		for range g.MapSize {
			key(keys)
			if hash := xxh3.Hash(keys.Last()); seen[hash] {
				keys.Truncate(keys.Len() - 1)
			} else {
				seen[hash] = true
				value(b.Children[1])
			}
		}
		b.Close()
	}
}
