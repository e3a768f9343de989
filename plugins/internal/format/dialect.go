package format

import "nexus/plugins/internal/scalar"

// Dialect is a way of writing delimited rows: CSV if it has a Quote, else SeaTunnel's text.
type Dialect struct {
	// Field separates fields. If it is empty, a row is one field.
	Field string
	// Row ends a row; "\n" takes "\r\n" too. If it is empty, the data is one row, as a message is.
	Row           string
	Quote, Escape byte
	// Spaced says that a space after a delimiter is part of it, as where people type "a, b".
	Spaced bool
	// Null is the spelling of NULL. If it is nil, an empty field without quotes is NULL.
	Null  *string
	Style scalar.Style
}

// DefaultTextDelimiter is Hive's, which SeaTunnel uses for text files.
const DefaultTextDelimiter = "\x01"
