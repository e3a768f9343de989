package expr

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"slices"

	"nexus/query"
	"nexus/table"
)

func init() {
	define("=,<>,<,<=,>,>=", 2, 2, compare)
	define("SAME", 2, 2, same)
	define("AND,OR", 2, -1, junction)
	define("NOT", 1, 1, func(c *call) *node {
		c.signature(boolean)
		return c.apply(predicate(func(a []*arg, row int) bool { return !a[0].bool(row) }))
	})
	define("IS NULL", 1, 1, isNull)
	define("IN", 2, -1, in)
	define("BETWEEN", 3, 3, func(c *call) *node {
		return c.sharing(func(n *node) *node { return c.other("AND", c.other(">=", n, c.args[1]), c.other("<=", n, c.args[2])) })
	})
	define(query.Searched+",MULTI_IF", 3, -1, choice)
	define("IF", 3, 3, choice)
	define(query.Simple, 4, -1, func(c *call) *node {
		return c.sharing(func(n *node) *node {
			branches := slices.Clone(c.args[1:])
			for i := 0; i+1 < len(branches); i += 2 {
				branches[i] = c.other("=", n, branches[i])
			}
			return c.other(query.Searched, branches...)
		})
	})
	define("NULLIF", 2, 2, func(c *call) *node {
		return c.sharing(func(n *node) *node { return c.other(query.Searched, c.other("=", n, c.args[1]), nullOf(n.Type), n) })
	})
	define("COALESCE", 1, -1, coalesce)
	define("IFNULL", 2, 2, coalesce)
}

// other checks a call that this one is made of.
func (c *call) other(name string, args ...*node) *node {
	inner := &call{Expr: &query.Expr{Text: name, At: c.At}, args: args, err: c.err}
	n := functions[name].bind(inner)
	c.err = inner.err
	return n
}

// sharing is for a call that names its first argument several times.
func (c *call) sharing(build func(first *node) *node) *node {
	operand := c.args[0]
	if operand.value != nil || operand.input >= 0 && !operand.widened {
		return build(operand)
	}
	stand := *operand
	stand.input, stand.eval = -1, func(f *frame, _ mask) *arg { return f.shared[operand] }
	inner := build(&stand)
	return combine(inner.Type, []*node{inner}, func(f *frame, wanted mask) *arg {
		f.shared[operand] = operand.eval(f, wanted)
		return inner.eval(f, wanted)
	})
}

func predicate(holds func(a []*arg, row int) bool) kernel {
	return kernel{result: boolean, each: func(out *table.Builder, a []*arg, row int) error {
		out.Bool(holds(a, row))
		return nil
	}}
}

func isNull(c *call) *node {
	k := predicate(func(a []*arg, row int) bool { return a[0].null(row) })
	k.seesNull, k.wholeSeesNull, k.whole = true, true, func(out *table.Builder, a []*arg, rows int) {
		for row, flags := 0, out.Extend(rows); row < rows; row++ {
			flags[row] = byte(boolInt(a[0].null(row)))
		}
	}
	return c.apply(k)
}

// order compares value i of one vector with value j of another.
type order func(a *arg, i int, b *arg, j int) int

// compareFloats puts NaN after every number, and equal to itself.
func compareFloats(a, b float64) int {
	if math.IsNaN(a) || math.IsNaN(b) {
		return -cmp.Compare(a, b)
	}
	return cmp.Compare(a, b)
}

// orderOf returns nil for types that do not compare.
func orderOf(x, y table.Type) order {
	switch {
	case x.Integer() && y.Integer(), x.ID == y.ID && isTime(x):
		return func(a *arg, i int, b *arg, j int) int { return cmp.Compare(a.int(i), b.int(j)) }
	case isExact(x) && isExact(y):
		return func(a *arg, i int, b *arg, j int) int { return a.dec(i).compare(b.dec(j)) }
	case isFloat(x) && isFloat(y):
		return func(a *arg, i int, b *arg, j int) int { return compareFloats(a.float(i), b.float(j)) }
	case isFloat(x) && isExact(y):
		return func(a *arg, i int, b *arg, j int) int {
			f, d := a.float(i), b.dec(j)
			if rough := compareFloats(f, d.float()); rough != 0 || d.scale > 0 || math.Abs(f) < 1<<53 {
				return rough
			}
			whole, _ := big.NewFloat(f).Int(nil) // many whole numbers have this nearest double
			return decOf(whole, 0).compare(d)
		}
	case isExact(x) && isFloat(y):
		reverse := orderOf(y, x)
		return func(a *arg, i int, b *arg, j int) int { return -reverse(b, j, a, i) }
	case x.ID != y.ID, x.Nested():
		return nil
	case x.ID == table.Boolean:
		return func(a *arg, i int, b *arg, j int) int { return boolInt(a.bool(i)) - boolInt(b.bool(j)) }
	}
	return func(a *arg, i int, b *arg, j int) int { return bytes.Compare(a.text(i), b.text(j)) }
}

// adapt gives a literal the type of what it is compared with.
func (c *call) adapt(i int, other *node) {
	switch n := c.args[i]; {
	case n.ID == table.Null:
		c.args[i] = nullOf(other.Type)
	case n.exact != nil && isExact(other.Type):
		c.args[i] = n.exact
	case n.exact != nil && other.ID == table.Float:
		if short, _ := decOfFloat(n.value.float(0), table.Float); short.compare(n.exact.value.dec(0)) == 0 {
			c.as(i, other.Type)
		}
	case n.value == nil || n.ID != table.String || other.ID == table.String || other.ID == table.Null || n.value.null(0):
	case other.Numeric():
		parsed, err := number(&query.Expr{Text: string(n.value.text(0))})
		if err != nil {
			c.refuse(i, "%v", err)
			return
		}
		c.args[i] = parsed
		c.adapt(i, other)
	case other.ID == table.Date:
		c.as(i, timestamp)
	default:
		c.as(i, other.Type)
	}
}

// comparable makes the two arguments so.
func (c *call) comparable() order {
	c.adapt(1, c.args[0])
	c.adapt(0, c.args[1])
	if x, y := c.args[0].Type, c.args[1].Type; isDay(x) && isDay(y) {
		both, _ := common(x, y)
		c.signature(both)
	}
	compared := orderOf(c.args[0].Type, c.args[1].Type)
	if compared == nil {
		c.refuse(-1, "%s cannot be compared with %s; convert one with CAST", c.args[0].Type, c.args[1].Type)
	}
	return compared
}

func compare(c *call) *node {
	compared := c.comparable()
	holds := map[string][3]bool{
		"=": {1: true}, "<>": {true, false, true}, "<": {true}, "<=": {true, true}, ">": {2: true}, ">=": {false, true, true},
	}[c.Text]
	return c.apply(kernel{result: boolean, whole: compareToConstant(holds), each: func(out *table.Builder, a []*arg, row int) error {
		out.Bool(holds[compared(a[0], row, a[1], row)+1])
		return nil
	}})
}

// same is IS NOT DISTINCT FROM.
func same(c *call) *node {
	compared := c.comparable()
	k := predicate(func(a []*arg, row int) bool {
		if a[0].null(row) || a[1].null(row) {
			return a[0].null(row) == a[1].null(row)
		}
		return compared(a[0], row, a[1], row) == 0
	})
	k.seesNull = true
	return c.apply(k)
}

// in looks a string or a whole number up in a set of constants, and otherwise compares in turn.
func in(c *call) *node {
	first, set := c.args[0], map[string]bool{}
	for _, item := range c.args[1:] {
		if item.value == nil || item.value.null(0) || (!first.Integer() || !item.Integer()) && (first.ID != table.String || item.ID != table.String) {
			return c.sharing(func(n *node) *node {
				tests := []*node{constant(boolean, func(b *table.Builder) { b.Bool(false) })}
				for _, item := range c.args[1:] {
					tests = append(tests, c.other("=", n, item))
				}
				return c.other("OR", tests...)
			})
		}
		set[string(item.value.AppendKey(nil, 0))] = true
	}
	return apply(kernel{result: boolean, whole: amongFew(c.args[1:]), start: func(*frame) step {
		var key []byte
		return func(out *table.Builder, a []*arg, row int) error {
			key = a[0].AppendKey(key[:0], a[0].At(row))
			out.Bool(set[string(key)])
			return nil
		}
	}}, first)
}

func (f *frame) copyOf(wanted mask) mask {
	if wanted == nil {
		return slices.Repeat(mask{true}, f.rows)
	}
	return slices.Clone(wanted)
}

// junction evaluates each operand only for the rows that those before it left open.
func junction(c *call) *node {
	c.signature(boolean)
	deciding, operands := c.Text == "OR", c.args
	return combine(boolean, operands, func(f *frame, wanted mask) *arg {
		open, decides := f.copyOf(wanted), make([]bool, f.rows)
		var unknown []bool
		for _, operand := range operands {
			value := operand.eval(f, open)
			value.truths(decides, deciding)
			for row, undecided := range open { // no branch on the value, which is as good as random
				open[row] = boolInt(undecided) > boolInt(decides[row])
			}
			for row := 0; value.HasNulls() && row < f.rows; row++ {
				if open[row] && value.null(row) {
					if unknown == nil {
						unknown = make([]bool, f.rows)
					}
					unknown[row] = true
				}
			}
		}
		out := table.NewBuilder(boolean)
		if out.Reserve(f.rows, 0); unknown == nil {
			flags := out.Extend(f.rows)
			for row, undecided := range open {
				flags[row] = byte(boolInt(deciding != undecided))
			}
			return newArg(boolean, out.Finish(), false)
		}
		for row, undecided := range open {
			if unknown[row] && undecided {
				out.Null()
			} else {
				out.Bool(deciding != undecided)
			}
		}
		return newArg(boolean, out.Finish(), false)
	})
}

// unite converts some arguments to one type. Those that have none in common take the fallback.
func (c *call) unite(places []int, fallback table.Type) table.Type {
	decimals := slices.ContainsFunc(places, func(i int) bool { return c.args[i].ID == table.Decimal })
	var result table.Type
	for _, i := range places {
		if decimals {
			c.args[i] = cmp.Or(c.args[i].exact, c.args[i])
		}
		var ok bool
		if result, ok = common(result, c.args[i].Type); !ok {
			result = fallback
			break
		}
	}
	for _, i := range places {
		if converted := convert(c.args[i], result, rounding); converted == nil || result.ID == table.String && c.args[i].Nested() {
			c.refuse(i, "%s has no type in common with the other values of %s", c.args[i].Type, c.Text)
		} else {
			c.args[i] = converted
		}
	}
	return result
}

// gather makes one column of each row's chosen value. chosen is an index into values.
func (f *frame) gather(t table.Type, wanted mask, values []*arg, chosen []int32) *arg {
	k := kernel{result: t, seesNull: true, wholeSeesNull: true, whole: gatherAll(chosen), each: func(out *table.Builder, a []*arg, row int) error {
		a[chosen[row]].copyTo(out, row)
		return nil
	}}
	return k.run(f, wanted, values)
}

// choice evaluates each branch only for the rows that take it.
func choice(c *call) *node {
	last := len(c.args) - 1
	if last%2 != 0 {
		return c.refuse(-1, "%s needs a last value, for when no condition holds", c.Text)
	}
	results := []int{last}
	for i := 0; i < last; i += 2 {
		c.as(i, boolean)
		results = append(results, i+1)
	}
	t, args := c.unite(results, text), c.args
	return combine(t, args, func(f *frame, wanted mask) *arg {
		open, taken, chosen := f.copyOf(wanted), make(mask, f.rows), make([]int32, f.rows)
		values := make([]*arg, 1, len(results))
		for i := 0; i < last; i += 2 {
			args[i].eval(f, open).truths(taken, true)
			for row := range taken {
				takes := boolInt(open[row]) & boolInt(taken[row])
				taken[row], open[row] = takes != 0, boolInt(open[row]) > takes
				chosen[row] += int32(takes * len(values))
			}
			values = append(values, args[i+1].eval(f, taken))
		}
		values[0] = args[last].eval(f, open)
		return f.gather(t, wanted, values, chosen)
	})
}

func (c *call) every() []int {
	places := make([]int, len(c.args))
	for i := range places {
		places[i] = i
	}
	return places
}

func coalesce(c *call) *node {
	first := slices.IndexFunc(c.args, func(n *node) bool { return n.ID != table.Null })
	t, args := c.unite(c.every(), c.args[max(first, 0)].Type), c.args
	return combine(t, args, func(f *frame, wanted mask) *arg {
		open, chosen, values := f.copyOf(wanted), make([]int32, f.rows), make([]*arg, len(args))
		for i, n := range args {
			values[i] = n.eval(f, open)
			for row := range open {
				takes := boolInt(open[row]) &^ boolInt(values[i].null(row))
				open[row], chosen[row] = boolInt(open[row]) > takes, chosen[row]+int32(takes*i)
			}
		}
		return f.gather(t, wanted, values, chosen)
	})
}
