package database

import (
	"bytes"
	"encoding/hex"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// Field is a column of a batch on its way into SQL.
type Field struct {
	Column int
	Type   table.Type
	// To is the column that takes the value. It is zero where a job's own statement decides that.
	To table.Column
}

// Statement is SQL with places for the values of rows. The text of several rows is Head, then the
// rows with Between between them, then Tail.
type Statement struct {
	Head string
	// Around is the text before, between and after the Fields of one row.
	Around  []string
	Fields  []Field
	Between string
	Tail    string
	// Alone says that each row needs a statement of its own.
	Alone bool
	// MostRows limits the rows of one statement, if it is set.
	MostRows int
	// Lenient says that the server's warnings do not count as refusals.
	Lenient bool
}

// statementBytes is where a statement ends: longer ones are no faster, and meet servers' limits.
const statementBytes = 256 << 10

// Each renders a batch as statements. buffer is memory to use again.
func (s *Statement) Each(syntax *Syntax, b table.Batch, buffer *[]byte, run func(sql []byte) error) error {
	vectors, printers := b.Vectors(), make([]scalar.Printer, len(s.Fields))
	for i, f := range s.Fields {
		printers[i] = syntax.Literal(f)
	}
	for row := 0; row < b.Len(); {
		sql := append((*buffer)[:0], s.Head...)
		for first := row; ; sql = append(sql, s.Between...) {
			for i, f := range s.Fields {
				sql = append(sql, s.Around[i]...)
				if v := &vectors[f.Column]; v.IsNull(row) {
					sql = append(sql, "NULL"...)
				} else {
					sql = printers[i](sql, v, row)
				}
			}
			sql = append(sql, s.Around[len(s.Fields)]...)
			if row++; row == b.Len() || s.Alone || len(sql) >= statementBytes || row-first == s.MostRows {
				break
			}
		}
		if sql = append(sql, s.Tail...); cap(sql) <= 4*statementBytes {
			*buffer = sql
		}
		if err := run(sql); err != nil {
			return err
		}
	}
	return nil
}

// Text returns a printer of values as databases read them, without quotes or escapes. Bytes are
// hexadecimal, and nested values JSON. An instant is in UTC, with no mark of that.
func Text(t table.Type) scalar.Printer {
	style := scalar.Style{SpaceBeforeTime: true}
	switch {
	case t.Nested():
		return format.NewJSONPrinter(t, scalar.Style{})
	case t.ID == table.Bytes:
		return func(dst []byte, v *table.Vector, i int) []byte { return hex.AppendEncode(dst, v.Bytes(i)) }
	case t.ID == table.TimestampTZ:
		t = table.Of(table.Timestamp)
	}
	return scalar.NewPrinter(t, style)
}

// Digit prints a boolean as 1 or 0, which both a boolean and a number column take.
func Digit(dst []byte, v *table.Vector, i int) []byte {
	if v.Bool(i) {
		return append(dst, '1')
	}
	return append(dst, '0')
}

// Between returns a printer that puts plain text around another's.
func Between(before string, inner scalar.Printer, after string) scalar.Printer {
	return func(dst []byte, v *table.Vector, i int) []byte {
		return append(inner(append(dst, before...), v, i), after...)
	}
}

// Escaped returns a printer that passes the text of a string or nested value through an escape.
func Escaped(t table.Type, inner scalar.Printer, escape func(dst, text []byte) []byte) scalar.Printer {
	if t.ID == table.String {
		return func(dst []byte, v *table.Vector, i int) []byte { return escape(dst, v.Bytes(i)) }
	}
	var text []byte
	return func(dst []byte, v *table.Vector, i int) []byte {
		text = inner(text[:0], v, i)
		return escape(dst, text)
	}
}

// Escapes maps a byte to the two that stand for it. Others stand for themselves.
type Escapes [256][2]byte

// Append appends text with its escapes.
func (e *Escapes) Append(dst, text []byte) []byte {
	start := 0
	for i, c := range text {
		if e[c][0] != 0 {
			dst, start = append(append(dst, text[start:i]...), e[c][0], e[c][1]), i+1
		}
	}
	return append(dst, text[start:]...)
}

// LineEscapes are those of COPY and LOAD DATA.
var LineEscapes = &Escapes{'\\': {'\\', '\\'}, '\t': {'\\', 't'}, '\n': {'\\', 'n'}, '\r': {'\\', 'r'}, 0: {'\\', '0'}}

// Lines reads batches as the tab-separated text of COPY and LOAD DATA.
type Lines struct {
	Fields   []Field
	Printers []scalar.Printer
	Batches  []table.Batch

	vectors []table.Vector
	row     int
	text    bytes.Buffer
}

// Read prints only as many rows as are asked for, so that the server works on some while the next are printed.
func (l *Lines) Read(p []byte) (int, error) {
	for l.text.Len() < len(p) && len(l.Batches) > 0 {
		if l.row == l.Batches[0].Len() {
			l.Batches, l.row = l.Batches[1:], 0
			continue
		}
		if l.row == 0 {
			l.vectors = l.Batches[0].Vectors()
		}
		line := l.text.AvailableBuffer()
		for i, f := range l.Fields {
			if v := &l.vectors[f.Column]; v.IsNull(l.row) {
				line = append(line, `\N`...)
			} else {
				line = l.Printers[i](line, v, l.row)
			}
			line = append(line, '\t')
		}
		line[len(line)-1] = '\n'
		l.text.Write(line)
		l.row++
	}
	return l.text.Read(p)
}
