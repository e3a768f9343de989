// Package values spells single values as the built-in plugins do, for programs and plugins that cannot
// import plugins/internal.
package values

import (
	"encoding/hex"
	"strconv"
	"strings"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// Printer appends the text of value i.
type Printer = scalar.Printer

// Parser appends the value that some text spells. It is exact, or appends nothing and says why not.
type Parser = scalar.Parser

// Text returns a printer of values that are not NULL: times as in ISO 8601, and nested values as JSON.
func Text(t table.Type) Printer {
	if t.Nested() {
		return JSON(t)
	}
	return scalar.NewPrinter(t, scalar.Style{})
}

// Parse returns the reverse of Text, for one goroutine.
func Parse(t table.Type) Parser {
	if t.Nested() {
		return format.NewJSONParser(t)
	}
	return scalar.NewParser(t, scalar.Style{})
}

// JSON returns a printer of any value as JSON.
func JSON(t table.Type) Printer { return format.NewJSONPrinter(t, scalar.Style{}) }

// RowJSON returns a printer of the rows of a batch as JSON objects.
func RowJSON(b table.Batch) func(dst []byte, row int) []byte {
	rows := table.Vector{Type: b.Table.RowType(), Children: b.Vectors()}
	spell := JSON(rows.Type)
	return func(dst []byte, row int) []byte { return spell(dst, &rows, row) }
}

// Display returns a printer of any value for people. A string that could be misread is quoted.
func Display(t table.Type) Printer {
	text := Text(t)
	return func(dst []byte, v *table.Vector, i int) []byte {
		switch {
		case v.IsNull(i):
			return append(dst, "NULL"...)
		case t.ID == table.Bytes:
			return hex.AppendEncode(append(dst, "0x"...), v.Bytes(i))
		case t.ID == table.String && misleads(string(v.Bytes(i))):
			return strconv.AppendQuote(dst, string(v.Bytes(i)))
		}
		return text(dst, v, i)
	}
}

func misleads(s string) bool {
	return s == "" || s == "NULL" || s[0] == '"' || strings.TrimSpace(s) != s ||
		strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) || r == '\uFFFD' })
}
