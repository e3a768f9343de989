package expr

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

func init() {
	define(query.Member, 2, 2, member)
	define("ARRAY", 0, -1, func(c *call) *node {
		return c.apply(kernel{result: table.ArrayOf(storable(c.unite(c.every(), text))), seesNull: true, whole: arrayOfFixed, each: func(out *table.Builder, a []*arg, row int) error {
			for _, element := range a {
				element.copyTo(out.Children[0], row)
			}
			out.Close()
			return nil
		}})
	})
	define("MAP", 0, -1, makeMap)
	define("ARRAY_MAX,ARRAY_MIN", 1, 1, extreme)
}

// storable makes a string of what is only ever NULL.
func storable(t table.Type) table.Type {
	if t.ID == table.Null {
		return text
	}
	return t
}

// member takes a row's field, a map's value, or an array's element, counted from 0. What is not there is NULL.
func member(c *call) *node {
	t := c.args[0].Type
	switch t.ID {
	case table.Row:
		name := c.literal(1)
		i := slices.IndexFunc(t.Fields, func(f table.Field) bool { return f.Name == name })
		if i < 0 {
			i = slices.IndexFunc(t.Fields, func(f table.Field) bool { return strings.EqualFold(f.Name, name) })
		}
		if i < 0 {
			var names []string
			for _, f := range t.Fields {
				names = append(names, f.Name)
			}
			return c.refuse(1, "the row has no field %q; %s", name, sdk.Choose(name, names))
		}
		return c.part(i, func(_ []*arg, _, from, _ int) int { return from })
	case table.Array:
		c.as(1, bigint)
		return c.part(0, func(a []*arg, row, from, to int) int {
			if index := a[1].int(row); index >= 0 && index < int64(to-from) {
				return from + int(index)
			}
			return -1
		})
	case table.Map:
		c.as(1, t.Fields[0].Type)
		return c.part(1, func(a []*arg, row, from, to int) int {
			for keys := &a[0].Children[0]; from < to; from++ {
				if keys.Type.ID == table.Boolean && keys.Bool(from) == a[1].bool(row) || keys.Type.ID != table.Boolean && bytes.Equal(keys.Bytes(from), a[1].text(row)) {
					return from
				}
			}
			return -1
		})
	}
	return c.refuse(0, "a value of the type %s has no fields or elements", t)
}

// part copies the place that find chooses, unless that is -1, from one child of the first argument.
func (c *call) part(child int, find func(a []*arg, row, from, to int) int) *node {
	return c.apply(kernel{result: c.args[0].Fields[child].Type, each: func(out *table.Builder, a []*arg, row int) error {
		from, to := a[0].Range(a[0].At(row))
		if at := find(a, row, from, to); at >= 0 {
			out.Copy(&a[0].Children[child], at)
		} else {
			out.Null()
		}
		return nil
	}})
}

func makeMap(c *call) *node {
	if len(c.args)%2 != 0 {
		return c.refuse(-1, "MAP needs a value for each key")
	}
	var places [2][]int
	for i := range c.args {
		places[i%2] = append(places[i%2], i)
	}
	key := storable(c.unite(places[0], text))
	compared := orderOf(key, key)
	if compared == nil {
		return c.refuse(0, "%s cannot be a map's key", key)
	}
	return c.apply(kernel{result: table.MapOf(key, storable(c.unite(places[1], text))), seesNull: true, each: func(out *table.Builder, a []*arg, row int) error {
		for n, i := range places[0] {
			if a[i].null(row) {
				return errors.New("a map's key cannot be NULL")
			}
			if !slices.ContainsFunc(places[0][n+1:], func(later int) bool { return !a[later].null(row) && compared(a[i], row, a[later], row) == 0 }) {
				a[i].copyTo(out.Children[0], row)
				a[i+1].copyTo(out.Children[1], row)
			}
		}
		out.Close()
		return nil
	}})
}

func extreme(c *call) *node {
	t, better := c.args[0].Type, map[string]int{"ARRAY_MAX": 1, "ARRAY_MIN": -1}[c.Text]
	if t.ID != table.Array || t.Fields[0].Type.Nested() {
		c.wrongType(0, "an array of single values")
		return c.args[0]
	}
	compared := orderOf(t.Fields[0].Type, t.Fields[0].Type)
	return c.apply(kernel{result: t.Fields[0].Type, start: func(*frame) step {
		var elements *arg
		return func(out *table.Builder, a []*arg, row int) error {
			if elements == nil {
				elements = &arg{Argument: sdk.Argument{Vector: a[0].Children[0]}}
			}
			best := -1
			for from, to := a[0].Range(a[0].At(row)); from < to; from++ {
				if !elements.null(from) && (best < 0 || compared(elements, from, elements, best) == better) {
					best = from
				}
			}
			if best < 0 {
				out.Null()
			} else {
				elements.copyTo(out, best)
			}
			return nil
		}
	}})
}
