package postgres

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/table"
)

// typeNames gives the type that holds each of Nexus's.
var typeNames = map[table.TypeID]string{
	table.Boolean: "boolean", table.SmallInt: "smallint", table.Int: "integer", table.BigInt: "bigint", table.Float: "real",
	table.Double: "double precision", table.Bytes: "bytea", table.Date: "date", table.Time: "time without time zone",
	table.Timestamp: "timestamp without time zone", table.TimestampTZ: "timestamp with time zone",
}

var modifiers = regexp.MustCompile(`\((\d+)(?:,(-?\d+))?\)`)

// unsized is the type of a numeric without a size, as in SeaTunnel.
var unsized = table.DecimalOf(38, 18)

// describe reads a type as format_type spells it. A type that Nexus does not have is its text.
func describe(name, declared string) (table.Column, database.Traits) {
	c := table.Column{Name: name, Type: table.Of(table.String), Native: table.Native{System: database.PostgreSQL, Type: declared}}
	traits := database.Traits{Digits: 6}
	if element, isArray := strings.CutSuffix(declared, "[]"); isArray {
		if inner, _ := describe(name, element); inner.Type.ID <= table.Double || isText(element) {
			c.Type = table.ArrayOf(inner.Type)
		}
		return c, traits
	}
	var size, scale int
	parts := modifiers.FindStringSubmatch(declared)
	if parts != nil {
		size, _ = strconv.Atoi(parts[1])
		scale, _ = strconv.Atoi(parts[2])
		traits.Digits = size
	}
	base := modifiers.ReplaceAllString(declared, "")
	for id, name := range typeNames {
		if name == base {
			c.Type = table.Of(id)
		}
	}
	switch {
	case base == "numeric" && (parts == nil || size > table.MaxPrecision || scale < 0 || scale > size):
		c.Type, traits.Loose = unsized, parts == nil
	case base == "numeric":
		c.Type = table.DecimalOf(size, scale)
	case isText(base):
		c.Length = int64(size)
	}
	traits.Folds = base == "citext" || base == "character" || base == "uuid"
	return c, traits
}

func isText(declared string) bool {
	return declared == "text" || strings.HasPrefix(declared, "character")
}

// builtIn are the types that every server has, besides those that Nexus has too.
var builtIn = regexp.MustCompile(`^(text|character.*|jsonb?|xml|uuid|inet|cidr|macaddr8?|interval.*|money|bit.*|time.* with time zone|` +
	`point|line|lseg|box|path|polygon|circle|ts(vector|query)|\w+range|numeric.*|date|timestamp.*|time.*|bytea)(\[\])?$`)

func declare(c table.Column) string {
	const longestVarchar = 10 << 20
	if same, _ := describe(c.Name, c.Native.Type); c.Native.System == database.PostgreSQL && same.Type.Equal(c.Type) && builtIn.MatchString(c.Native.Type) {
		return c.Native.Type
	}
	switch id := c.Type.ID; {
	case id == table.TinyInt:
		return typeNames[table.SmallInt]
	case id == table.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", c.Type.Precision, c.Type.Scale)
	case id == table.String && (c.Native.Type == "json" || c.Native.Type == "uuid"): // unlike jsonb, json keeps the text
		return c.Native.Type
	case id == table.String && c.Length > 0 && c.Length <= longestVarchar:
		return fmt.Sprintf("character varying(%d)", c.Length)
	case id == table.Array && !c.Type.Fields[0].Type.Nested():
		return declare(table.Column{Type: c.Type.Fields[0].Type}) + "[]"
	case c.Type.Nested():
		return "json"
	case typeNames[id] != "":
		return typeNames[id]
	}
	return "text"
}
