package mysql

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// typeAliases are tried in order, so longer phrases come first.
var typeAliases = [][2]string{
	{"national char varying", "nvarchar"}, {"national character varying", "nvarchar"}, {"national varchar", "nvarchar"},
	{"nchar varchar", "nvarchar"}, {"nchar varying", "nvarchar"}, {"national char", "nchar"}, {"national character", "nchar"},
	{"char varying", "varchar"}, {"character varying", "varchar"}, {"varcharacter", "varchar"}, {"character", "char"},
	{"long varbinary", "mediumblob"}, {"long varchar", "mediumtext"}, {"long char varying", "mediumtext"}, {"long", "mediumtext"},
	{"double precision", "double"}, {"float8", "double"}, {"float4", "float"}, {"dec", "decimal"}, {"numeric", "decimal"}, {"fixed", "decimal"},
	{"integer", "int"}, {"int1", "tinyint"}, {"int2", "smallint"}, {"int3", "mediumint"}, {"middleint", "mediumint"}, {"int4", "int"},
	{"int8", "bigint"}, {"bool", "boolean"}, {"geomcollection", "geometrycollection"},
}

var (
	spatialTypes = []string{"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection"}
	otherTypes   = []string{"decimal", "bit", "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector"}
)

// IsSpatial reports whether the column holds a geometry.
func (c *Column) IsSpatial() bool { return slices.Contains(spatialTypes, c.Type) }

// column reads a column's definition. old names the column that it replaces, if any.
func (p *parser) column(old string) {
	edit := columnEdit{old: old, Column: Column{Name: p.name()}}
	p.columnType(&edit)
	for c := &edit.Column; !p.atClauseEnd() && !p.at("PARTITION"); {
		switch {
		case p.eatAny("UNSIGNED", "ZEROFILL"):
			_, c.Unsigned = integerTypes[c.Type] // it changes no value of another type
		case p.encoding(&c.Encoding):
		case p.eat("BINARY"):
			edit.binaryCollation = true
		case p.at("ASCII", "UNICODE", "BYTE"):
			c.Charset = map[string]string{"ascii": "latin1", "unicode": "ucs2", "byte": "binary"}[strings.ToLower(p.take().text)]
		case p.eat("NOT NULL"):
			c.NotNull = true
		case p.eat("SERIAL DEFAULT VALUE"):
			p.serial(c)
		case p.eat("DEFAULT"):
			p.defaultValue(c)
		case p.eat("AUTO_INCREMENT"):
			c.Computed = true
		case p.eat("AS"):
			c.Generated, p.Recomputes = true, true
		case p.eatAny("UNIQUE KEY", "UNIQUE"):
			p.edits.index(c.Name, "")
		case p.eatAny("PRIMARY KEY", "KEY"):
			p.edits.index(c.Name, Primary)
		case p.eat("COMMENT"):
			c.Comment = p.take().text
		case p.eat("COMPRESSED"):
			edit.compressed = true
		case p.eat("FIRST"):
			edit.moves = true
		case p.eat("AFTER"):
			edit.moves, edit.after = true, p.name()
		case p.eat("REFERENCES"):
			p.tableName()
		default:
			p.skip()
		}
	}
	p.edits.columns = append(p.edits.columns, edit)
}

func (p *parser) serial(c *Column) {
	c.NotNull, c.Computed = true, true
	p.edits.index(c.Name, "")
}

func (p *parser) columnType(edit *columnEdit) {
	c := &edit.Column
	if i := slices.IndexFunc(typeAliases, func(alias [2]string) bool { return p.eat(alias[0]) }); i >= 0 {
		c.Type = typeAliases[i][1]
	} else {
		c.Type = strings.ToLower(p.name())
	}
	var sizes []int
	for more := p.eat("("); more; more = p.eat(",") || !p.eat(")") && !p.atClauseEnd() {
		if size, err := strconv.Atoi(p.text); p.kind == wordToken && err == nil {
			sizes = append(sizes, size)
		} else if p.kind == stringToken {
			c.Labels = append(c.Labels, strings.TrimRight(p.text, " "))
		} else if !strings.HasPrefix(p.text, "_") { // a character set may come before a label
			p.fail("a size or a label")
		}
		p.take()
	}
	given := len(sizes)
	sizes = append(sizes, 0, 0)
	c.Size, c.Scale = sizes[0], sizes[1]
	p.normalize(edit, given)
}

// normalize gives a type its usual name, and keeps only the sizes that matter.
func (p *parser) normalize(edit *columnEdit, sizes int) {
	const floatBits = 24
	c := &edit.Column
	switch c.Type {
	case "boolean":
		c.Type, c.Size = "tinyint", 1
	case "serial":
		c.Type, c.Unsigned = "bigint", true
		p.serial(c)
	case "nchar", "nvarchar":
		c.Type, c.Charset = c.Type[1:], "utf8"
	case "real":
		if c.Type = "double"; p.RealAsFloat {
			c.Type = "float"
		}
	case "float":
		if sizes == 1 && c.Size > floatBits {
			c.Type = "double"
		}
	case "json":
		if p.MariaDB {
			c.Type, c.Encoding = "longtext", Encoding{"utf8mb4", "utf8mb4_bin"}
		}
	}
	_, integer := integerTypes[c.Type]
	_, plain := plainTypes[c.Type]
	switch {
	case integer && (c.Type != "tinyint" || c.Size != 1), c.Type == "year", c.isFloat() && sizes < 2:
		c.Size, c.Scale = 0, 0
	case c.Type == "decimal":
		c.Size = cmp.Or(c.Size, 10)
	case sizes == 0 && (c.Type == "char" || c.Type == "binary" || c.Type == "bit"):
		c.Size = 1
	case !integer && !plain && !c.IsText() && !c.IsSpatial() && !slices.Contains(otherTypes, c.Type):
		p.text = c.Type
		p.fail("a type that Nexus knows")
	}
}

// defaultValue keeps a plain literal. Anything else counts as computed.
func (p *parser) defaultValue(c *Column) {
	if p.kind == wordToken && strings.HasPrefix(p.text, "_utf8") {
		p.take()
	}
	literal := ""
	switch {
	case p.eat("NULL"):
		return
	case p.kind == stringToken:
		for p.kind == stringToken {
			literal += p.take().text
		}
	case p.eat("TRUE"):
		literal = "1"
	case p.eat("FALSE"):
		literal = "0"
	default:
		for p.at("-", "+", ".") || p.kind == wordToken && p.text[0]-'0' < 10 {
			literal += p.take().text
		}
		// A number is not the text or label that it looks like: 1.0 and 01 are stored otherwise.
		if _, err := strconv.ParseFloat(literal, 64); err != nil || c.IsText() || strings.ContainsAny(literal, "xeE") {
			if c.Computed = true; literal == "" {
				p.skip()
			}
			return
		}
	}
	c.Default = &literal
}
