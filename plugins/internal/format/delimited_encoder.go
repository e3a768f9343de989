package format

import (
	"bytes"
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
}

type delimitedColumn struct {
	name   string
	vector table.Vector
	print  scalar.Printer
	nested textPrinter
	text   bool
	// plain says that no value of the loaded batch has a special byte.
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
	for i, v := range b.Vectors() {
		c := &e.columns[i]
		if c.vector = v; c.text {
			c.plain = !e.hasSpecial(v.Run())
		}
	}
}

// Append implements Encoder.
func (e *DelimitedEncoder) Append(dst []byte, row int) (_ []byte, err error) {
	start := len(dst)
	for i := range e.columns {
		c := &e.columns[i]
		if i > 0 {
			dst = append(dst, e.Field...)
		}
		switch {
		case c.vector.IsNull(row):
			dst = e.appendNull(dst)
		case c.text:
			dst, err = e.appendText(dst, c.vector.Bytes(row), c.plain, true)
		case c.plain:
			dst = c.print(dst, &c.vector, row)
		case c.nested == nil:
			e.scratch = c.print(e.scratch[:0], &c.vector, row)
			dst, err = e.appendText(dst, e.scratch, false, false)
		default:
			if e.scratch, err = c.nested(e.scratch[:0], &c.vector, row); err == nil {
				dst, err = e.appendText(dst, e.scratch, false, e.Formulas)
			}
		}
		if err != nil {
			return dst[:start], inColumn(c.name, err)
		}
	}
	return dst, nil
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
	// As Apache Commons CSV does, also quote what could pass for a comment or lose its padding.
	bare := len(text) > 0 && text[0] > '#' && text[len(text)-1] > ' ' && !readsAsNull && (!e.All || !isString)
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
