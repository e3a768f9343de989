package format

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// Quoting says which CSV fields get quotes.
type Quoting struct {
	// All quotes every string. Otherwise only those that need it are quoted.
	All bool
	// Formulas puts an apostrophe before a string that a spreadsheet would run.
	Formulas bool
}

// DelimitedEncoder spells rows as CSV or text. Without a Quote, a value that would split its row is an error.
type DelimitedEncoder struct {
	Dialect
	Quoting
	// specials are the bytes that may make a value need quotes.
	specials string
	columns  []delimitedColumn
	scratch  []byte
	// failures has the first error of each row of the loaded batch that has one.
	failures map[int]error
}

type delimitedColumn struct {
	spelled
	name   string
	print  scalar.Printer
	nested textPrinter
	text   bool
	// plain says that no value can have a special byte.
	plain bool
}

// NewDelimitedEncoder returns an encoder of the rows of t.
func NewDelimitedEncoder(t *table.Table, d Dialect, quoting Quoting) (*DelimitedEncoder, error) {
	e := &DelimitedEncoder{Dialect: d, Quoting: quoting, specials: d.Field[:min(1, len(d.Field))] + d.Row[:min(1, len(d.Row))]}
	if d.Quote != 0 {
		e.specials += string(d.Quote) + "\r\n"
	} else if strings.ContainsAny(d.Row, "\r\n") {
		e.specials += "\r\n"
	}
	e.specials = string(slices.Compact(slices.Sorted(slices.Values([]byte(e.specials)))))
	ordinary := !strings.ContainsAny(e.specials, "0123456789+-.: ETZNIaefilnrstuy") && d.Null == nil
	for _, c := range t.Columns {
		column := delimitedColumn{name: c.Name, print: scalar.NewPrinter(c.Type, d.Style), text: c.Type.ID == table.String || c.Type.ID == table.Bytes}
		column.plain = ordinary && !c.Type.Nested() && (c.Type.ID < table.Date || d.Style.Date == nil && d.Style.Time == nil && d.Style.Timestamp == nil)
		if c.Type.Nested() {
			var err error
			if column.nested, err = nestedPrinter(c.Type, &d, firstNestedSeparator); err != nil {
				return nil, inColumn(c.Name, err)
			}
		}
		e.columns = append(e.columns, column)
	}
	return e, nil
}

func (e *DelimitedEncoder) hasSpecial(text []byte) bool {
	for i := range len(e.specials) {
		if bytes.IndexByte(text, e.specials[i]) >= 0 {
			return true
		}
	}
	return false
}

// Load implements Encoder.
func (e *DelimitedEncoder) Load(b table.Batch) {
	null, vectors := padded(string(e.appendNull(nil))), b.Vectors()
	e.failures = nil
	for i := range vectors {
		c, v := &e.columns[i], &vectors[i]
		plain := c.text && !e.hasSpecial(v.Run())
		switch {
		case plain && e.allBare(v):
			c.keep(v)
		case c.plain && !c.text:
			c.spell(v, null, c.print)
		default:
			c.spell(v, null, func(dst []byte, v *table.Vector, row int) []byte {
				longer, err := e.appendValue(dst, c, v, row, plain)
				if err == nil {
					return longer
				}
				if e.failures == nil {
					e.failures = map[int]error{}
				}
				e.failures[row] = cmp.Or(e.failures[row], inColumn(c.name, err))
				return dst
			})
		}
	}
}

// allBare reports whether strings without a special byte are all written as they are.
func (e *DelimitedEncoder) allBare(v *table.Vector) bool {
	if v.HasNulls() || e.All || e.Formulas || e.Null != nil {
		return false
	}
	data, offsets := v.Strings()
	for row := 0; e.Quote != 0 && row < v.Len(); row++ {
		if !isBare(data[offsets[row]:offsets[row+1]]) {
			return false
		}
	}
	return true
}

// isBare is false, as in Apache Commons CSV, for what could pass for a comment or lose its padding.
func isBare(text []byte) bool { return len(text) > 0 && text[0] > '#' && text[len(text)-1] > ' ' }

func (e *DelimitedEncoder) appendValue(dst []byte, c *delimitedColumn, v *table.Vector, row int, plain bool) (_ []byte, err error) {
	switch {
	case c.text:
		return e.appendText(dst, v.Bytes(row), plain, true)
	case c.nested == nil:
		e.scratch = c.print(e.scratch[:0], v, row)
		return e.appendText(dst, e.scratch, false, false)
	}
	if e.scratch, err = c.nested(e.scratch[:0], v, row); err != nil {
		return dst, err
	}
	return e.appendText(dst, e.scratch, false, e.Formulas)
}

// Append implements Encoder.
func (e *DelimitedEncoder) Append(dst []byte, row int) ([]byte, error) {
	if e.failures != nil && e.failures[row] != nil {
		return dst, e.failures[row]
	}
	if len(e.columns) == 0 {
		return dst, nil
	}
	for i := range e.columns {
		if dst = table.AppendValue(dst, e.columns[i].at(row)); len(e.Field) == 1 {
			dst = append(dst, e.Field[0])
		} else {
			dst = append(dst, e.Field...)
		}
	}
	return dst[:len(dst)-len(e.Field)], nil
}

// Header returns the row of column names.
func (e *DelimitedEncoder) Header() (dst []byte, err error) {
	for i, c := range e.columns {
		if i > 0 {
			dst = append(dst, e.Field...)
		}
		if dst, err = e.appendText(dst, []byte(c.name), false, e.Formulas); err != nil {
			return nil, fmt.Errorf("the header: %w", err)
		}
	}
	return dst, nil
}

func (e *DelimitedEncoder) appendText(dst, text []byte, plain, isString bool) ([]byte, error) {
	if e.Formulas && isString && len(text) > 0 && strings.IndexByte("=+-@\t\r", text[0]) >= 0 {
		text = append([]byte{'\''}, text...)
	}
	readsAsNull := e.Null != nil && string(text) == *e.Null
	if e.Quote == 0 {
		if readsAsNull || !plain && e.splitsRow(text) {
			return dst, fmt.Errorf("%s holds a delimiter or reads as NULL, which unquoted text cannot express; "+
				"use csv with quotes, json, or other delimiters", scalar.Quote(text))
		}
		return append(dst, text...), nil
	}
	bare := isBare(text) && !readsAsNull && (!e.All || !isString)
	if bare && (plain || !e.hasSpecial(text)) {
		return append(dst, text...), nil
	}
	dst = append(dst, e.Quote)
	for i := bytes.IndexByte(text, e.Quote); i >= 0; i = bytes.IndexByte(text, e.Quote) {
		dst, text = append(append(dst, text[:i+1]...), e.Quote), text[i+1:]
	}
	return append(append(dst, text...), e.Quote), nil
}

func (e *DelimitedEncoder) splitsRow(text []byte) bool {
	if !e.hasSpecial(text) {
		return false
	}
	if strings.ContainsAny(e.Row, "\r\n") && bytes.ContainsAny(text, "\r\n") {
		return true
	}
	// A value may also end in the first part of a long delimiter.
	for _, delimiter := range []string{e.Field, e.Row} {
		if delimiter != "" && strings.Index(string(text)+delimiter, delimiter) < len(text) {
			return true
		}
	}
	return false
}
