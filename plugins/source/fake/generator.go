package fake

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/brianvoe/gofakeit/v7"
	"github.com/zeebo/xxh3"

	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// fill appends one value.
type fill func(*table.Builder)

// generator makes the random rows of one table. It is for one goroutine.
type generator struct {
	*fakeTable
	seed    uint64
	pcg     *rand.PCG
	random  *rand.Rand
	faker   *gofakeit.Faker
	columns []fill
	row     int64
	scratch []byte
	// problems are the faults in the options, and failure the first one in a value.
	problems sdk.Problems
	failure  error
}

func (t *fakeTable) newGenerator(seed uint64, now time.Time) (*generator, error) {
	pcg := rand.NewPCG(0, 0)
	g := &generator{fakeTable: t, seed: xxh3.HashStringSeed(t.table.Name.String(), seed), pcg: pcg, random: rand.New(pcg), faker: gofakeit.NewFaker(pcg, false)}
	_, err := sdk.Columns(t.table, slices.Sorted(maps.Keys(t.Generators)), t.At("generators"))
	g.problems.Add(t.At("generators"), err)
	counted := t.counted()
	for i, c := range t.table.Columns {
		generatorName, chosen := t.Generators[c.Name]
		if !chosen && t.Realistic && c.Type.ID == table.String {
			generatorName, chosen = realisticFor(c.Name)
		}
		switch {
		case slices.Contains(counted, i):
			g.columns = append(g.columns, func(b *table.Builder) { b.Int(t.FirstID + g.row) })
		case chosen:
			g.columns = append(g.columns, g.realistic(c, generatorName))
		case c.Default != nil:
			g.columns = append(g.columns, g.constant(c.Type, t.Schema.Columns[i].Default, now))
		default:
			g.columns = append(g.columns, g.of(c.Type))
		}
	}
	return g, g.problems.Err()
}

// scramble makes near numbers into unrelated seeds.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

func (g *generator) batch(rows *table.Rows, from, to int64) (table.Batch, error) {
	for g.row = from; g.row < to; g.row++ {
		g.pcg.Seed(g.seed, scramble(g.seed+uint64(g.row)))
		for i, fill := range g.columns {
			fill(rows.Columns[i])
		}
		rows.End(table.Insert)
	}
	b := rows.Batch()
	b.Meta = numbered{g.table.Name, from}
	return b, sdk.Permanent(g.failure)
}

func (g *generator) constant(t table.Type, written *sdk.Value, now time.Time) fill {
	one := table.NewBuilder(t)
	if err := literal(one, written, now); err != nil {
		g.problems.Add(written.Pos, err)
	}
	value := table.View(t, one.Finish())
	return func(b *table.Builder) { b.Copy(&value, 0) }
}

// realisticNames maps column names, folded, to gofakeit's functions.
var realisticNames = map[string]string{
	"name": "name", "fullname": "name", "firstname": "firstname", "lastname": "lastname", "surname": "lastname",
	"username": "username", "email": "email", "emailaddress": "email", "phone": "phone", "phonenumber": "phone",
	"address": "street", "street": "street", "city": "city", "state": "state", "country": "country", "zip": "zip",
	"zipcode": "zip", "company": "company", "jobtitle": "jobtitle", "url": "url", "website": "url", "ip": "ipv4address",
	"uuid": "uuid", "color": "color", "product": "productname", "productname": "productname", "currency": "currencyshort",
}

// realisticFor goes by a column's whole name, or else its last word: billing_city is a city.
func realisticFor(column string) (string, bool) {
	if name, ok := realisticNames[sdk.Fold(column)]; ok {
		return name, true
	}
	name, ok := realisticNames[sdk.Fold(column[strings.LastIndexAny(column, "_ -.")+1:])]
	return name, ok
}

func (g *generator) realistic(c table.Column, name string) fill {
	template := name
	if !strings.ContainsAny(name, "{#?") {
		if template = "{" + sdk.Fold(name) + "}"; gofakeit.GetFuncLookup(sdk.Fold(name)) == nil {
			g.problems = append(g.problems, g.At("generators").Errorf("there is no generator %q", name).
				Among(name, slices.Compact(slices.Sorted(maps.Values(realisticNames)))))
		}
	}
	if c.Type.Nested() {
		g.problems = append(g.problems, g.At("generators").Errorf("column %q is %s, and generators make single values", c.Name, c.Type).Suggest("remove it"))
	}
	parse := scalar.NewParser(c.Type, scalar.Style{})
	return func(b *table.Builder) {
		text, err := g.faker.Generate(template)
		if err == nil {
			err = parse(b, []byte(text))
		}
		if err != nil {
			b.Null()
			g.failure = fmt.Errorf("the generator of column %q: %w", c.Name, err)
		}
	}
}
