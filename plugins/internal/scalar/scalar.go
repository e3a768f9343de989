// Package scalar turns single values into text and back, exactly: a value that does not fit its type
// is an error, and is never rounded or cut. Text is spelled as Java spells it, as SeaTunnel's is.
package scalar

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"nexus/table"
)

// Style is how dates and times are spelled. Without a layout, parsing takes every spelling that
// cannot be misread, and printing is ISO 8601 with as much of a fraction as there is.
type Style struct {
	Date, Time, Timestamp *Layout
	// SpaceBeforeTime prints a timestamp with a space in place of the T.
	SpaceBeforeTime bool
}

// Parser appends the value that text spells, or appends nothing and returns a *ValueError. It
// leaves the check that a string is UTF-8 to its caller.
type Parser func(b *table.Builder, text []byte) error

// Printer appends the text of value i, which is not NULL.
type Printer func(dst []byte, v *table.Vector, i int) []byte

// ValueError is text that is no value of a type.
type ValueError struct {
	Text string
	Type table.Type
	// Hint says why, or what to do. It may be empty.
	Hint string
}

func (e *ValueError) Error() string {
	article := "a"
	if e.Type.ID == table.Int || e.Type.ID == table.Array {
		article = "an"
	}
	message := fmt.Sprintf("%s is not %s %s", e.Text, article, e.Type)
	if e.Hint != "" {
		message += "; " + e.Hint
	}
	return message
}

// Quote shows a value in a message: quoted, with control characters escaped, and not too long.
func Quote(text []byte) string {
	const longest = 120
	if len(text) <= longest {
		return strconv.Quote(string(text))
	}
	end := longest
	for end > longest-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return strconv.Quote(string(text[:end])) + "..."
}

// Ambiguity says why text that looks like a date or a number has no one meaning, or returns "".
func Ambiguity(text []byte) string {
	switch {
	case yearLast.Match(text) && bytes.Count(text, []byte(".")) < 3: // more is an IP address
		return "its day and month could be either way round; set date_format or datetime_format to read it as a date"
	case groupedNumber.Match(text) && bytes.IndexByte(text, ',') >= 0:
		return "its comma could be a decimal point or a thousands mark"
	}
	return ""
}

// errMalformed is a failure with no hint.
var errMalformed = errors.New("")

func refuse(b *table.Builder, text []byte, why error) error {
	return &ValueError{Quote(text), b.Type, why.Error()}
}

// NewParser returns the parser of a type that is not nested.
func NewParser(t table.Type, style Style) Parser {
	switch t.ID {
	case table.Null:
		return func(b *table.Builder, text []byte) error { return refuse(b, text, errMalformed) }
	case table.Boolean:
		return parseBoolean
	case table.TinyInt, table.SmallInt, table.Int, table.BigInt:
		return integerParser(t.ID)
	case table.Float, table.Double:
		return parseFloat
	case table.Decimal:
		return parseDecimal
	case table.Date, table.Time, table.Timestamp, table.TimestampTZ:
		return timeParser(t.ID, style.layout(t.ID))
	}
	return func(b *table.Builder, text []byte) error {
		b.Bytes(text)
		return nil
	}
}

// NewPrinter returns the printer of a type that is not nested.
func NewPrinter(t table.Type, style Style) Printer {
	switch t.ID {
	case table.Boolean:
		return func(dst []byte, v *table.Vector, i int) []byte { return strconv.AppendBool(dst, v.Bool(i)) }
	case table.TinyInt, table.SmallInt, table.Int, table.BigInt:
		return func(dst []byte, v *table.Vector, i int) []byte { return appendInt(dst, v.Int(i)) }
	case table.Float:
		return func(dst []byte, v *table.Vector, i int) []byte { return appendFloat(dst, v.Float(i), 32) }
	case table.Double:
		return func(dst []byte, v *table.Vector, i int) []byte { return appendFloat(dst, v.Float(i), 64) }
	case table.Decimal:
		if t.Precision <= safeDigits {
			return func(dst []byte, v *table.Vector, i int) []byte {
				return appendSmallDecimal(dst, v.Int(i), v.Type.Scale)
			}
		}
		return func(dst []byte, v *table.Vector, i int) []byte { return AppendDecimal(dst, v.Decimal(i), v.Type.Scale) }
	case table.Date, table.Time, table.Timestamp, table.TimestampTZ:
		return timePrinter(t.ID, style)
	}
	return func(dst []byte, v *table.Vector, i int) []byte { return append(dst, v.Bytes(i)...) }
}

func (s Style) layout(id table.TypeID) *Layout {
	switch {
	case id == table.Date:
		return s.Date
	case id == table.Time:
		return s.Time
	case id == table.Timestamp, s.Timestamp != nil && s.Timestamp.zoned:
		return s.Timestamp
	}
	return nil
}

var booleanWords = [2][]string{{"false", "0", "no", "n", "f", "off"}, {"true", "1", "yes", "y", "t", "on"}}

func parseBoolean(b *table.Builder, text []byte) error {
	if isTrue := string(text) == "true"; isTrue || string(text) == "false" {
		b.Bool(isTrue)
		return nil
	}
	word := bytes.TrimSpace(text)
	for i := range booleanWords[0] {
		for value, words := range booleanWords {
			if len(word) == len(words[i]) && bytes.EqualFold(word, []byte(words[i])) {
				b.Bool(value == 1)
				return nil
			}
		}
	}
	return refuse(b, text, errors.New("write true or false"))
}
