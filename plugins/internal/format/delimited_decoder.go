package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// Shape is how the fields of delimited records become the columns of a table.
type Shape struct {
	// Columns gives each field its column, or -1 to leave it out. Other columns are NULL.
	Columns []int
	// SkipEmptyRows refuses a record of nothing but delimiters with ErrEmptyRow. Otherwise it is a row of NULLs.
	SkipEmptyRows bool
}

// ErrEmptyRow is a record that spreadsheets leave behind, and that holds no data.
var ErrEmptyRow = errors.New("the row holds only delimiters; set keep_empty_rows = true to read such rows as NULLs")

// InOrder is the shape in which field i is column i.
func InOrder(columns int) Shape {
	s := Shape{Columns: make([]int, columns)}
	for i := range s.Columns {
		s.Columns[i] = i
	}
	return s
}

// records gives the records that are rows, and checks their number of fields.
type records struct {
	*Tokenizer
	width         int
	skipEmptyRows bool
}

func (r *records) next(data []byte, atEnd bool) (n int, isRow bool, err error) {
	if n, err = r.Split(data, atEnd); err != nil || len(r.cells) == 0 || n == 0 && len(data) > 0 {
		return n, false, err
	}
	if r.width > 1 && r.Blank() {
		if len(r.cells) == 1 {
			return n, false, nil
		}
		if r.skipEmptyRows {
			return n, false, ErrEmptyRow
		}
	}
	for len(r.cells) > r.width && r.Quote != 0 { // spreadsheets pad rows with empty cells
		if last := r.cells[len(r.cells)-1]; last.from < last.to || last.quoted {
			break
		}
		r.cells = r.cells[:len(r.cells)-1]
	}
	if len(r.cells) != r.width {
		hint := "check the row, and field_delimiter"
		if len(r.cells) > r.width && r.Quote != 0 {
			hint = "put quotes around a value that contains the delimiter"
		}
		return n, false, fmt.Errorf("the row has %d fields separated by %q, where %d are expected: %s; %s",
			len(r.cells), r.Field, r.width, scalar.Quote(bytes.TrimRight(data[:n], "\r\n")), hint)
	}
	return n, true, nil
}

// DelimitedDecoder appends CSV or text records to a table.Rows.
type DelimitedDecoder struct {
	records
	rows    *table.Rows
	fields  []delimitedField
	missing []*table.Builder
	run     delimitedRun
}

type delimitedField struct {
	at      int
	column  *table.Column
	builder *table.Builder
	parse   scalar.Parser
	quick   scalar.QuickParser
	// verbatim columns take any text; in others, a blank is NULL.
	verbatim bool
}

// NewDelimitedDecoder returns a decoder into rows.
func NewDelimitedDecoder(d Dialect, shape Shape, rows *table.Rows) (*DelimitedDecoder, error) {
	decoder := &DelimitedDecoder{records: records{NewTokenizer(d), len(shape.Columns), shape.SkipEmptyRows}, rows: rows}
	missing := slices.Clone(rows.Columns)
	for at, c := range shape.Columns {
		if c < 0 {
			continue
		}
		column := &rows.Table.Columns[c]
		parse, err := textParser(column.Type, &d, firstNestedSeparator)
		if err != nil {
			return nil, inColumn(column.Name, err)
		}
		verbatim := column.Type.ID == table.String || column.Type.ID == table.Bytes
		decoder.fields, missing[c] = append(decoder.fields, delimitedField{at, column, rows.Columns[c], parse, scalar.NewQuickParser(column.Type, d.Style), verbatim}), nil
	}
	decoder.missing = slices.DeleteFunc(missing, func(b *table.Builder) bool { return b == nil })
	return decoder, nil
}

// Consume implements Consumer.
func (d *DelimitedDecoder) Consume(data []byte, atEnd bool) (int, error) {
	n, isRow, err := d.next(data, atEnd)
	if !isRow {
		return n, err
	}
	valid := scalar.ValidUTF8(data[:n])
	for i := range d.fields {
		f := &d.fields[i]
		c := &d.cells[f.at]
		if err := d.decodeField(f, c, valid); err != nil {
			d.rows.Truncate(d.rows.Len())
			return n, &RecordError{int(c.from), inColumn(f.column.Name, err)}
		}
	}
	for _, b := range d.missing {
		b.Null()
	}
	d.rows.End(table.Insert)
	return n, nil
}

func (d *DelimitedDecoder) decodeField(f *delimitedField, c *cell, valid bool) error {
	switch text := d.data[c.from:c.to]; {
	case len(text) == 0 || text[0] <= ' ' || d.Null != nil || !valid || c.escaped && !f.verbatim:
		return d.unusualField(f, c, valid)
	case f.verbatim:
		f.builder.Bytes(d.text(c))
		return nil
	default:
		return f.parse(f.builder, text)
	}
}

func (d *DelimitedDecoder) unusualField(f *delimitedField, c *cell, valid bool) error {
	text := d.text(c)
	emptyCollection := c.quoted && len(text) == 0 && f.column.Type.Nested()
	switch {
	case d.isNull(c) || !f.verbatim && !emptyCollection && (len(text) == 0 || len(bytes.Trim(text, " \t")) == 0):
		if f.column.NotNull {
			return errNullInNotNull
		}
		f.builder.Null()
		return nil
	case !valid && holdsText(f.column.Type) && !utf8.Valid(text):
		return fmt.Errorf("%s: %w", scalar.Quote(text), errNotUTF8)
	}
	return f.parse(f.builder, text)
}
