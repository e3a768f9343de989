package sqljob

import (
	"maps"
	"slices"
	"strings"

	"nexus/config"
	"nexus/query"
	"nexus/table"
)

// declaration is a CREATE TABLE or a CREATE VIEW.
type declaration struct {
	name             query.Token
	columns          []column
	key, partitionBy []string
	with             []property
	// lateness is what the WATERMARK on the column timed allows, as HOCON.
	timed, lateness string
	// view is the query of a view.
	view *selection
	// output is the name of its rows once they are read, and sink its block once it is written.
	output string
	sink   *block
}

type column struct {
	name query.Token
	// declared is the type as it is written. A computed column has an expression instead.
	declared, expression string
	table.Type
}

// property is one entry of a WITH.
type property struct{ key, value query.Token }

// selection is a SELECT with its text.
type selection struct {
	*query.Select
	text string
}

func convert(file, text string) *converter {
	c := &converter{file: file, text: text, tables: map[string]*declaration{}, outputs: map[string]bool{}}
	c.Parser = query.NewParser(text, func(comment query.Token) {
		inside := strings.TrimLeft(comment.Text, " \t")
		rest, isConfig := strings.CutPrefix(inside, "config")
		// The parser may look at a comment twice.
		if at := comment.To - len(rest); isConfig && strings.Contains(rest, "{") && (len(c.settings) == 0 || c.settings[len(c.settings)-1].At < at) {
			c.settings = append(c.settings, query.Token{Text: rest, At: at})
		}
	})
	for c.Kind != query.End {
		if c.Eat("BEGIN STATEMENT SET") || c.Eat("EXECUTE STATEMENT SET BEGIN") || c.Eat(";") {
			continue
		}
		if c.statement(); c.Kind != query.End && !c.Eat(";") {
			c.Unexpected("a semicolon")
		}
	}
	if c.Err != nil {
		c.refuse(c.Err.At, "%s", c.Err.Message).Suggest("%s", c.Err.Suggestion)
	} else if len(c.sinks) == 0 && !c.problems.Failed() {
		c.refuse(0, "the job moves no rows").Suggest("add an INSERT INTO ... SELECT")
	}
	c.write()
	return c
}

func (c *converter) statement() {
	switch {
	case c.Eat("CREATE"):
		c.create()
	case c.Eat("INSERT"):
		c.insert()
	case c.Eat("SET"):
		c.setting()
	case c.Eat("END"):
	default:
		c.Unexpected("CREATE TABLE, CREATE VIEW, INSERT INTO or SET")
	}
}

// settingNames gives the env option for each of Flink's settings.
var settingNames = map[string]string{
	"execution.runtime-mode": "job.mode", "parallelism.default": "parallelism", "pipeline.name": "job.name",
	"execution.checkpointing.interval": "checkpoint.interval", "execution.checkpointing.timeout": "checkpoint.timeout",
}

func (c *converter) setting() {
	// Old scripts write neither side in quotes.
	side := func(end string) string {
		if c.Kind == query.StringToken {
			return c.Take().Text
		}
		at := c.At
		for c.Kind != query.End && !c.Is(end, ";") {
			c.Take()
		}
		return c.Since(at)
	}
	at, name := c.At, side("=")
	c.Expect("=")
	value := side(";")
	switch own := slices.Collect(maps.Values(settingNames)); {
	case strings.EqualFold(value, "automatic") && name == "execution.runtime-mode":
	case settingNames[name] != "":
		c.env = append(c.env, option{settingNames[name], quote(duration(name, value)), at})
	case name == "table.exec.source.idle-timeout":
		c.remembering = append(c.remembering, option{"idle_timeout", quote(duration(name, value)), at})
	case name == "state_limit_mb":
		c.remembering = append(c.remembering, option{name, quote(value), at})
	case slices.Contains(own, name), strings.HasPrefix(name, "job."), strings.HasPrefix(name, "read_limit."):
		c.env = append(c.env, option{name, quote(value), at})
	default:
		c.warn(at, "the setting %s has no effect", name)
	}
}

// duration respells Flink's minutes, which HOCON does not know.
func duration(name, value string) string {
	if number, ok := strings.CutSuffix(value, "min"); ok && (strings.HasSuffix(name, "interval") || strings.HasSuffix(name, "timeout") || strings.HasPrefix(name, "lookup.")) {
		return number + "m"
	}
	return value
}

func (c *converter) create() {
	c.Eat("TEMPORARY")
	if !c.Eat("VIEW") {
		c.Expect("TABLE")
	}
	c.Eat("IF NOT EXISTS")
	d := &declaration{name: c.TableName()}
	if c.Eat("(") {
		for more := true; more; more = c.Eat(",") {
			c.element(d)
		}
		c.Expect(")")
	}
	if c.Eat("COMMENT") {
		c.Literal()
	}
	if c.Eat("PARTITIONED BY") {
		d.partitionBy = c.names()
	}
	if c.Eat("AS") {
		if d.view = c.selection(); c.Err == nil && c.find(d.view.Root().From) == nil {
			return
		}
	} else {
		c.Expect("WITH (")
		for more := true; more && !c.Is(")"); more = c.Eat(",") {
			p := property{key: c.Literal()}
			c.Expect("=")
			p.value = c.Literal()
			d.with = append(d.with, p)
		}
		c.Expect(")")
	}
	if c.tables[strings.ToLower(d.name.Text)] != nil {
		c.refuse(d.name.At, "there is already a table %s", d.name.Text).Suggest("give this one another name")
		return
	}
	for _, name := range slices.Concat(d.key, d.partitionBy) {
		if d.columns != nil && !slices.Contains(d.names(), name) {
			c.refuse(d.name.At, "table %s has no column %q", d.name.Text, name).Among(name, d.names())
		}
	}
	c.tables[strings.ToLower(d.name.Text)] = d
}

func (d *declaration) names() (names []string) {
	for _, c := range d.columns {
		names = append(names, c.name.Text)
	}
	return names
}

func (c *converter) names() (names []string) {
	c.Expect("(")
	for more := true; more; more = c.Eat(",") {
		names = append(names, c.Name().Text)
	}
	c.Expect(")")
	return names
}

func (c *converter) element(d *declaration) {
	if c.Eat("CONSTRAINT") {
		c.Name()
	}
	switch at := c.At; {
	case c.Eat("PRIMARY KEY"):
		d.key = c.names()
		c.Eat("NOT ENFORCED")
		return
	case c.Eat("WATERMARK FOR"):
		c.watermark(d, at)
		return
	}
	next := column{name: c.Name()}
	if c.Eat("AS") {
		at := c.At
		c.Expression()
		next.expression = c.Since(at)
	} else {
		at := c.At
		next.Type = c.Type()
		next.declared = c.Since(at)
	}
	for more := true; more; {
		switch {
		case c.Eat("PRIMARY KEY"):
			d.key = []string{next.name.Text}
		case c.Eat("COMMENT"):
			c.Literal()
		case c.Is("METADATA"):
			c.Fail(query.Errorf(c.At, "METADATA columns are not supported").Suggest("print the job with nexus convert, and add a Metadata transform"))
		default:
			more = c.Eat("NOT ENFORCED") || c.Eat("NOT NULL") || c.Eat("NULL")
		}
	}
	if slices.Contains(d.names(), next.name.Text) {
		c.refuse(next.name.At, "there are two columns named %q", next.name.Text)
	}
	d.columns = append(d.columns, next)
}

func (c *converter) selection() *selection {
	s := &selection{Select: c.Select()}
	s.text = c.Since(s.At)
	return s
}

func (c *converter) find(name query.Token) *declaration {
	d := c.tables[strings.ToLower(name.Text)]
	if d == nil {
		c.refuse(name.At, "there is no table %s", name.Text).Suggest("%s", config.Choose(name.Text, slices.Sorted(maps.Keys(c.tables))))
	}
	return d
}

func (c *converter) insert() {
	overwrite := c.Token
	overwrites := c.Eat("OVERWRITE")
	if !overwrites {
		c.Expect("INTO")
	}
	name := c.TableName()
	if d := c.tables[strings.ToLower(name.Text)]; overwrites && d != nil {
		if !slices.ContainsFunc(d.with, func(p property) bool { return p.key.Text == "connector" && strings.EqualFold(p.value.Text, "iceberg") }) {
			c.Fail(query.Errorf(overwrite.At, "INSERT OVERWRITE is only for Iceberg").Suggest("write INSERT INTO, and give the table 'data_save_mode' = 'DROP_DATA'"))
		}
		d.with = append(d.with, property{query.Token{Text: "overwrite", At: overwrite.At}, query.Token{Text: "true"}})
	}
	var listed []string
	if c.Is("(") {
		listed = c.names()
	}
	// SeaTunnel's SELECT with only a table's name passes all of that source's tables on.
	before := *c.Parser
	var whole query.Token
	var s *selection
	if c.Eat("SELECT") && (c.Kind == query.Word || c.Kind == query.QuotedName) {
		whole = c.Take()
	}
	if whole.Text == "" || c.Kind != query.End && !c.Is(";") {
		*c.Parser = before
		s = c.selection()
		whole = s.Root().From
	}
	if c.Err != nil {
		return
	}
	if to, from := c.find(name), c.find(whole); to != nil && from != nil && s == nil {
		c.connect(c.read(from, whole.At), nil, to, listed, name.At)
	} else if to != nil && from != nil {
		c.connect(c.rows(s.Select), s, to, listed, name.At)
	}
}
