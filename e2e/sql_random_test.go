package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"nexus/internal/tier"
)

// productions make expressions that mean the same to Nexus and DuckDB. <i> is an integer, <d> a
// decimal, <f> a double, <s> a string, <b> a boolean and <t> a timestamp. The first list of each has the leaves.
var productions = map[string][2][]string{
	"i": {{"i", "j", "cast(3 as bigint)", "cast(null as bigint)"}, {
		"(<i> + <i>)", "(<i> - <i>)", "(<i> % 97 * <i>)", "(- <i>)", "abs(<i>)", "mod(<i>, 7)", "cast(length(<s>) as bigint)", "cast(instr(<s>, 'b') as bigint)",
		"cast(year(<t>) + month(<t>) + week(<t>) + hour(<t>) as bigint)", "coalesce(<i>, <i>)", "nullif(<i>, <i>)", "cast(floor(<d>) as bigint)",
		"case when <b> then <i> when <b> then <i> end", "case <i> when <i> then <i> else <i> end", "try_cast(cast(<i> as varchar) as bigint)",
		"mod(<i>, -3)", "mod(j, 1 + abs(<i>))", "cast(floor(<f>) as bigint)",
	}},
	"d": {{"d", "e", "cast(0.25 as decimal(3, 2))"}, {
		"(<d> + <d>)", "(<d> - <i>)", "cast(<d> * e as decimal(24, 3))", "abs(<d>)", "round(<d>, 1)", "ceil(<d>)", "coalesce(<d>, <d>)", "if(<b>, <d>, <d>)",
		"round(d, 2)", "trunc(d, 1)", "(- d)", "(d - d * 2)", "mod(d, cast(0.7 as decimal(9, 3)))", "coalesce(d, - d)",
	}},
	"s": {{"s", "u", "'ab'", "''"}, {
		"upper(<s>)", "lower(<s>)", "concat(<s>, <s>)", "substring(<s>, 2, 3)", "left(<s>, 2)", "right(<s>, 3)", "trim(<s>)", "ltrim(<s>)", "replace(<s>, 'b', 'éé')",
		"lpad(<s>, 5, 'x')", "rpad(<s>, 4, 'é')", "repeat(<s>, 2)", "md5(<s>)", "cast(<i> as varchar)", "ifnull(<s>, <s>)", "case when <b> then <s> else <s> end",
		"translate(<s>, 'ab', 'ba')", "concat_ws('-', <s>, <s>)", "monthname(<t>)",
	}},
	"b": {{"b", "(i > j)", "true"}, {
		"(<b> and <b>)", "(<b> or <b>)", "(not <b>)", "(<i> <= <i>)", "(<d> > <i>)", "(<d> = <d>)", "(<s> < <s>)", "(<s> <> <s>)", "(<t> >= <t>)", "(<s> like '%a_')",
		"(<s> not like '_b%')", "(<i> in (<i>, 3, <i>))", "(<s> not in ('ab', <s>))", "(<i> between <i> and <i>)", "(<d> is null)", "(d >= 2)", "(d < cast(-0.25 as decimal(3, 2)))", "(<i> < 2)",
		"(<f> <= cast(2 as double))", "(<f> = cast(0 as double))", "(<i> in (1, -2, 5))", "(<s> in ('ab', '', 'Éb'))", "(<s> = 'ab')", "(<b> is not null)",
	}},
	"f": {{"f", "cast(1.5 as double)"}, {"(<f> + <f>)", "(<f> - <f>)", "(<f> * <f>)", "(<f> / cast(8 as double))", "(- <f>)", "sqrt(abs(<f>))", "if(<b>, <f>, <f>)"}},
	"t": {{"t", "cast('2000-02-29 12:00:00' as timestamp)"}, {"(<t> + interval '13' month)", "(<t> - interval '50' hour)", "cast(cast(<t> as date) as timestamp)", "coalesce(<t>, <t>)"}},
}

var slot = regexp.MustCompile(`<[idfsbt]>`)

func randomExpression(random *rand.Rand, kind string, depth int) string {
	choices := productions[kind][min(1, random.IntN(3*depth+1))]
	return slot.ReplaceAllStringFunc(choices[random.IntN(len(choices))], func(s string) string { return randomExpression(random, s[1:2], depth-1) })
}

func TestRandomExpressionsAgreeWithDuckDB(t *testing.T) {
	tier.Full(t)
	for seed := range uint64(tier.Scale(4, 60)) {
		random := rand.New(rand.NewPCG(seed, 6))
		var expressions, items, differing []string
		for i := range 150 {
			expressions = append(expressions, randomExpression(random, string("idfsbt"[i%6]), 3))
			items = append(items, fmt.Sprintf("%s as c%d", expressions[i], i))
			differing = append(differing, fmt.Sprintf("min(id) FILTER (ours.c%d IS DISTINCT FROM theirs.c%[1]d)", i))
		}
		query := fmt.Sprintf("select id, %s from input where id %% 2 = 0 or %s", strings.Join(items, ", "), randomExpression(random, "b", 2))
		w := jobIn(t, fmt.Sprintf("source { LocalFile { path = in.parquet, file_format_type = parquet } }\ntransform { Sql { query = %q } }\n"+
			"sink { LocalFile { path = out, file_format_type = parquet } }", query))
		w.duck(fmt.Sprintf("CREATE MACRO nulls() AS %d;", seed%2) + // columns without NULLs take shorter ways
			`CREATE MACRO pick(n, salt, size) AS CASE WHEN hash(n, salt, 1) % 6 >= nulls() THEN (hash(n, salt) % size)::BIGINT END;
			CREATE MACRO word(n, salt) AS ['', 'a', 'ab', ' abab ', 'Éb', '12', 'xaé', '新品ab', 'Мира aZ 注文 ａ ééé🙂b'][pick(n, salt, 9) + 1];
			COPY (SELECT n id, pick(n, 1, 11) - 5 i, pick(n, 2, 2000) - 1000 j, ((pick(n, 3, 20000) - 10000) * 0.005)::DECIMAL(9, 3) d, ((pick(n, 4, 200) - 100) * 0.25)::DECIMAL(20, 2) e,
			  ((pick(n, 9, 41) - 20) / 4)::DOUBLE f, word(n, 5) s, ['', 'aZ', 'ab', '@[' || chr(96) || '{'][pick(n, 6, 4) + 1] u, pick(n, 7, 2) = 1 b, make_timestamp((pick(n, 8, 3000000000) - 1000000000) * 1000000) t FROM range(500) r(n)) TO 'DIR/in.parquet'`)
		w.run().exits(0)
		firsts := w.duck(fmt.Sprintf(`CREATE VIEW input AS FROM 'DIR/in.parquet'; SELECT %s, min(id) FILTER (ours.id IS NULL OR theirs.id IS NULL)
			FROM 'DIR/out/*.parquet' ours FULL JOIN (%s) theirs USING (id)`, strings.Join(differing, ", "), query))
		for i, expression := range append(expressions, "the filter") {
			if firsts[i] != "NULL" {
				t.Errorf("seed %d, row %s: %s", seed, firsts[i], expression)
			}
		}
	}
}
