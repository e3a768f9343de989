package sqljob

import (
	"regexp"
	"slices"
	"strings"

	"nexus/config"
)

// option is a key with its value as HOCON. at is the offset in the SQL that it comes from.
type option struct {
	key, value string
	at         int
}

// block is one plugin.
type block struct {
	plugin  string
	at      int
	options []option
	// inputs are those of a sink.
	inputs []string
	// values, if set, are the expressions that give a source's declared columns.
	values []string
}

func (b *block) set(key, value string, at int) { b.options = append(b.options, option{key, value, at}) }

func quote(text string) string {
	return string((&config.Value{Kind: config.String, Text: text}).AppendJSON(nil))
}

func list(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

var plainKey = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

func key(name string) string {
	if plainKey.MatchString(name) && name != "include" {
		return name
	}
	return quote(name)
}

// document is HOCON that knows where each of its lines comes from.
type document struct {
	strings.Builder
	lines []line
}

type line struct {
	at int
	// copied says that the line stands in the SQL just so.
	copied bool
}

func (d *document) add(text string, at int, copied bool) {
	for part := range strings.SplitSeq(text, "\n") {
		d.WriteString(part + "\n")
		if d.lines = append(d.lines, line{at, copied}); copied {
			at += len(part) + 1
		}
	}
}

func (d *document) options(indent string, options []option) {
	for _, o := range options {
		d.add(indent+key(o.key)+" = "+o.value, o.at, false)
	}
}

func (d *document) section(name string, blocks []*block) {
	if len(blocks) == 0 {
		return
	}
	d.add("\n"+name+" {", blocks[0].at, false)
	for _, b := range blocks {
		if d.add("  "+key(b.plugin)+" {", b.at, false); b.inputs != nil {
			d.options("    ", []option{{"plugin_input", list(b.inputs), b.at}})
		}
		d.options("    ", b.options)
		d.add("  }", b.at, false)
	}
	d.add("}", blocks[0].at, false)
}

// write lets what the file sets win over the mode that the sources suggest.
func (c *converter) write() {
	mode := "BATCH"
	if c.unbounded {
		mode = "STREAMING"
	}
	written := slices.ContainsFunc(c.env, func(o option) bool { return o.key == "job.mode" })
	streaming := !written && c.unbounded || slices.ContainsFunc(c.env, func(o option) bool { return o.key == "job.mode" && strings.EqualFold(o.value, quote("STREAMING")) })
	if streaming && c.boundedIceberg != nil {
		c.refuse(c.boundedIceberg[0], "a STREAMING job follows an Iceberg table, and cannot read it just once").Suggest("add 'streaming' = 'true', or read it in a BATCH job")
	}
	c.out.add("env {", 0, false)
	if !written {
		c.out.options("  ", []option{{"job.mode", quote(mode), 0}})
	}
	c.out.options("  ", c.env)
	c.out.add("}", 0, false)
	for _, comment := range c.settings {
		c.out.add(comment.Text, comment.At, true)
	}
	c.out.section("source", c.sources)
	c.out.section("transform", c.transforms)
	c.out.section("sink", c.sinks)
}
