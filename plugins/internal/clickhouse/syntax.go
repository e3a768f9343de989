// Package clickhouse is what the ClickHouse source, sink and lookup share: connections over HTTP and the
// native port, the catalog, and the Native format, which is decoded straight into columns and encoded
// straight out of them.
package clickhouse

import (
	"strings"

	"nexus/table"
)

var (
	nameEscapes   = strings.NewReplacer(`\`, `\\`, "`", "\\`", "\x00", `\0`)
	stringEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\x00", `\0`)
	unescapes     = strings.NewReplacer(`\\`, `\`, `\'`, `'`, "\\`", "`", `\"`, `"`, `\n`, "\n", `\t`, "\t", `\r`, "\r", `\0`, "\x00", `\b`, "\b", `\f`, "\f")
)

// Quote quotes a name.
func Quote(name string) string { return "`" + nameEscapes.Replace(name) + "`" }

// Literal spells a string.
func Literal(text string) string { return "'" + stringEscapes.Replace(text) + "'" }

// Path quotes the name of a table.
func Path(name table.Name) string { return Quote(name.Database) + "." + Quote(name.Table) }

// List spells each of some texts, and joins them with commas.
func List(spell func(string) string, texts []string) string {
	spelled := make([]string, len(texts))
	for i, text := range texts {
		spelled[i] = spell(text)
	}
	return strings.Join(spelled, ", ")
}

// unquote reads a name or a string as the server spells it.
func unquote(text string) string {
	if len(text) < 2 || !isQuote(text[0]) || quotedLength(text) != len(text) {
		return text
	}
	return unescapes.Replace(text[1 : len(text)-1])
}

func isQuote(c byte) bool { return c == '\'' || c == '`' || c == '"' }

func quotedLength(text string) int {
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			return i + 1
		}
		if text[i] == '\\' {
			i++
		}
	}
	return len(text)
}

func items(text string) []string {
	parts, _ := CutList(text)
	return parts
}

// CutList cuts a list at its own commas. The rest starts at a bracket that closes one from before the list.
func CutList(text string) (parts []string, rest string) {
	depth, start, at := 0, 0, 0
	for ; at < len(text) && (text[at] != ')' || depth > 0); at++ {
		switch c := text[at]; {
		case isQuote(c):
			at += quotedLength(text[at:]) - 1
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, strings.TrimSpace(text[start:at])), at+1
		}
	}
	if last := strings.TrimSpace(text[start:at]); last != "" {
		parts = append(parts, last)
	}
	return parts, text[at:]
}

// call reads the start of a text as name(arguments), or as a bare name.
func call(text string) (name string, arguments []string) {
	end := strings.IndexAny(text, "( ")
	if end < 0 {
		return text, nil
	}
	if text[end] == '(' {
		arguments = items(text[end+1:])
	}
	return text[:end], arguments
}
