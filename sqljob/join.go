package sqljob

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nexus/query"
	"nexus/table"
)

// rows adds the blocks that give a query its input, and returns their output. Each JOIN is a lookup
// that adds its columns as alias.name, where the query finds them.
func (c *converter) rows(s *query.Select) string {
	root := s.Root()
	for outer := s; outer != root; outer = outer.Inner {
		if len(outer.Joins) > 0 {
			c.refuse(outer.Joins[0].At, "a JOIN cannot follow a query in brackets").Suggest("make that query a view with CREATE VIEW")
		}
	}
	from := c.find(root.From)
	if from == nil {
		return ""
	}
	output := c.read(from, root.From.At)
	for i, j := range root.Joins {
		if d := c.find(j.Table); d != nil && len(d.stored()) == 0 {
			c.refuse(j.Table.At, "table %s declares no columns to look up", j.Table.Text).Suggest("join a table that has a list of columns and a connector")
		} else if d != nil {
			output = c.lookUp(output, root, i, d)
		}
	}
	return output
}

// columnOf returns the declared column of a JOIN's table that an expression is, or nil.
func columnOf(e *query.Expr, j query.Join, d *declaration) *column {
	if e.Form != query.Path {
		return nil
	}
	name := e.Names[0]
	if len(e.Names) > 1 && strings.EqualFold(name, j.Alias) {
		name = e.Names[1]
	}
	if i := slices.IndexFunc(d.columns, func(c column) bool { return c.expression == "" && strings.EqualFold(c.name.Text, name) }); i >= 0 {
		return &d.columns[i]
	}
	return nil
}

func (c *converter) lookUp(input string, s *query.Select, number int, d *declaration) string {
	j := s.Joins[number]
	b := c.connector(d, "lookup", j.Table.At)
	if b == nil {
		return input
	}
	var on, computed []string
	used := map[*column]bool{}
	for _, sides := range j.On {
		// Of two bare names that the table both has, the second is taken for its own.
		if columnOf(sides[1].Expr, j, d) == nil || len(sides[0].Names) > 1 && strings.EqualFold(sides[0].Names[0], j.Alias) {
			sides[0], sides[1] = sides[1], sides[0]
		}
		own := columnOf(sides[1].Expr, j, d)
		if own == nil {
			c.refuse(sides[0].At, "one side must be a declared column of %s", j.Table.Text).Suggest("compute on the other side, or move the condition to WHERE")
			continue
		}
		name := sides[0].Names
		if len(name) == 2 && (strings.EqualFold(name[0], s.Alias) || strings.EqualFold(name[0], s.From.Text)) {
			name = name[1:]
		} else if len(name) != 1 {
			name = []string{fmt.Sprint(j.Alias, ".", query.ComputedKey, len(computed))}
			computed = append(computed, sides[0].Spelled+" AS "+query.Quote(name[0]))
		}
		on, used[own] = append(on, key(name[0])+" = "+quote(own.name.Text)), true
	}
	if computed != nil {
		text := "SELECT *, " + strings.Join(computed, ", ") + " FROM dual " + query.Quote(cmp.Or(s.Alias, s.From.Text))
		input = c.transform(input, "keys_of_"+j.Alias, text, j.At, nil)
	}
	markUsed(used, s, number, d)
	output := c.newOutput("with_" + j.Alias)
	b.at, b.options = j.At, slices.Insert(b.options, 0, option{"plugin_input", quote(input), j.At}, option{"plugin_output", quote(output), j.At})
	b.set("on", "{ "+strings.Join(on, ", ")+" }", j.At)
	b.set("join", map[bool]string{true: "left", false: "inner"}[j.Left], j.At)
	b.pick(d, j.Alias, used)
	c.transforms = append(c.transforms, b)
	return output
}

// markUsed finds the columns of a JOIN's table that the query reads.
func markUsed(used map[*column]bool, s *query.Select, number int, d *declaration) {
	j := s.Joins[number]
	mark := func(e *query.Expr) { used[columnOf(e, j, d)] = true }
	for _, item := range s.Items {
		item.Expr.Walk(mark)
		for i := range d.columns {
			used[&d.columns[i]] = used[&d.columns[i]] || item.Expr == nil && (item.Name == "" || strings.EqualFold(item.Name, j.Alias))
		}
	}
	for _, later := range s.Joins[number+1:] {
		for _, sides := range later.On {
			sides[0].Walk(mark)
			sides[1].Walk(mark)
		}
	}
	for _, view := range s.Views {
		view.Array.Walk(mark)
	}
	for _, e := range append(slices.Clip(s.GroupBy), s.Where, s.Having) {
		e.Walk(mark)
	}
}

// pick has a lookup add the used columns in their declared types. A bare DECIMAL keeps its own size.
func (b *block) pick(d *declaration, alias string, used map[*column]bool) {
	var fields, types []string
	for i, each := range d.columns {
		if !used[&d.columns[i]] || each.expression != "" {
			continue
		}
		fields = append(fields, key(each.name.Text)+" = "+quote(alias+"."+each.name.Text))
		if each.ID != table.Decimal || each.Precision > 0 {
			types = append(types, key(each.name.Text)+" = "+quote(each.String()))
		}
	}
	if b.set("fields", "{ "+strings.Join(fields, ", ")+" }", d.name.At); types != nil {
		b.set("types", "{ "+strings.Join(types, ", ")+" }", d.name.At)
	}
}
