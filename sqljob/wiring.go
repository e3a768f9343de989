package sqljob

import (
	"fmt"
	"slices"
	"strings"

	"nexus/query"
)

// newOutput returns a name that no other plugin's rows have.
func (c *converter) newOutput(wish string) string {
	name := wish
	for n := 2; c.outputs[name]; n++ {
		name = fmt.Sprint(wish, "_", n)
	}
	c.outputs[name] = true
	return name
}

// transform adds a Sql block, and returns its output.
func (c *converter) transform(input, wish, text string, at int, columns []column) string {
	b, output := &block{plugin: "Sql", at: at}, c.newOutput(wish)
	b.set("plugin_input", quote(input), at)
	b.set("plugin_output", quote(output), at)
	if b.set("query", quote(text), at); columns != nil {
		var parts []string
		for _, each := range columns {
			parts = append(parts, key(each.name.Text)+" = "+quote(each.declared))
		}
		b.set("columns", "{ "+strings.Join(parts, ", ")+" }", at)
	}
	c.transforms = append(c.transforms, b)
	return output
}

func (c *converter) connect(input string, s *selection, to *declaration, listed []string, at int) {
	columns := to.stored()
	if listed != nil {
		columns = nil
		for _, name := range listed {
			i := slices.Index(to.names(), name)
			if i < 0 {
				c.refuse(at, "table %s declares no column %q", to.name.Text, name).Among(name, to.names())
				return
			}
			columns = append(columns, to.columns[i])
		}
	}
	if s == nil && columns != nil {
		s = &selection{&query.Select{At: at}, "SELECT * FROM dual"}
	}
	if s != nil {
		input = c.transform(input, "into_"+to.name.Text, s.text, s.At, columns)
		c.tune(s.Select)
	}
	if listed != nil {
		input = c.inDeclaredOrder(input, to, listed, at)
	}
	if to.sink == nil {
		if to.sink = c.connector(to, "sink", at); to.sink == nil {
			return
		}
		c.sinks = append(c.sinks, to.sink)
	}
	to.sink.inputs = append(to.sink.inputs, input)
}

// inDeclaredOrder arranges the columns that an INSERT lists. The others are NULL.
func (c *converter) inDeclaredOrder(input string, to *declaration, listed []string, at int) string {
	var items []string
	for _, each := range to.stored() {
		if items = append(items, "NULL"); slices.Contains(listed, each.name.Text) {
			items[len(items)-1] = query.Quote(each.name.Text)
		}
	}
	return c.transform(input, "into_"+to.name.Text, "SELECT "+strings.Join(items, ", ")+" FROM dual", at, to.stored())
}

// stored returns the columns that are not computed.
func (d *declaration) stored() (columns []column) {
	for _, c := range d.columns {
		if c.expression == "" {
			columns = append(columns, c)
		}
	}
	return columns
}

// read adds the blocks that give a table's rows, once, and returns their output.
func (c *converter) read(d *declaration, at int) string {
	switch {
	case d.output != "":
	case d.view != nil:
		d.output = c.transform(c.rows(d.view.Select), d.name.Text, d.view.text, d.view.At, nil)
		c.tune(d.view.Select)
	default:
		d.output = c.readSource(d, at)
	}
	return d.output
}

// readSource follows the source with what makes its columns the declared ones.
func (c *converter) readSource(d *declaration, at int) string {
	b := c.connector(d, "source", at)
	if b == nil {
		return d.name.Text
	}
	c.sources = append(c.sources, b)
	stored := d.stored()
	shapes, computes := b.values != nil, len(stored) < len(d.columns)
	name := func(last bool, suffix string) string {
		if last {
			return d.name.Text
		}
		return d.name.Text + suffix
	}
	output := c.newOutput(name(!shapes && !computes, "_source"))
	b.options = slices.Insert(b.options, 0, option{"plugin_output", quote(output), d.name.At})
	if shapes {
		output = c.transform(output, name(!computes, "_stored"), "SELECT "+strings.Join(b.values, ", ")+" FROM dual", d.name.At, stored)
	}
	if !computes {
		return output
	}
	var items []string
	for _, each := range d.columns {
		items = append(items, strings.TrimPrefix(each.expression+" AS "+query.Quote(each.name.Text), " AS "))
	}
	return c.transform(output, d.name.Text, "SELECT "+strings.Join(items, ", ")+" FROM dual", d.name.At, nil)
}
