package format

import (
	"encoding/base64"
	"fmt"
	"unicode/utf8"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// JSONDecoder appends JSON objects to a table.Rows. Keys that are no column are left out, and columns
// without a key are NULL.
type JSONDecoder struct {
	jsonRecords
	rows   *table.Rows
	object *objectReader
	run    []runField
	values []int64
}

// NewJSONDecoder returns a decoder into rows. With looseNames, a key such as "Order ID" fills the
// column order_id when no key has that exact name.
func NewJSONDecoder(style scalar.Style, looseNames bool, rows *table.Rows) *JSONDecoder {
	d := &JSONDecoder{rows: rows}
	d.object = jsonReaders{&d.jsonScanner, style, looseNames}.object(rows.Table.RowType())
	for i, c := range rows.Table.Columns {
		d.object.fields[i].notNull = c.NotNull
		d.run = append(d.run, newRunField(&d.object.fields[i], rows.Columns[i], style))
	}
	return d
}

// Consume implements Consumer.
func (d *JSONDecoder) Consume(data []byte, atEnd bool) (int, error) {
	before := d.rows.Len()
	return d.consume(data, atEnd, func() error {
		err := d.object.read(d.rows.Columns, d.rows.Len())
		if err == nil {
			d.rows.End(table.Insert)
		}
		return err
	}, func() { d.rows.Truncate(before) })
}

// NewJSONParser returns a parser of single JSON values of any type, for one goroutine. A row may be
// an object or a list.
func NewJSONParser(t table.Type) scalar.Parser {
	s := &jsonScanner{}
	read := jsonReaders{scanner: s}.value(t)
	return func(b *table.Builder, text []byte) error {
		s.data, s.at = append(append(s.data[:0], text...), ' '), 0
		before := b.Len()
		err := read(b)
		if err == nil && !utf8.Valid(text) {
			err = errNotUTF8
		}
		if err != nil {
			b.Truncate(before)
		}
		return err
	}
}

// valueReader appends the next value.
type valueReader func(*table.Builder) error

// jsonReaders makes the readers that share one scanner.
type jsonReaders struct {
	scanner    *jsonScanner
	style      scalar.Style
	looseNames bool
}

func (r jsonReaders) value(t table.Type) valueReader {
	switch t.ID {
	case table.Array:
		return r.array(t)
	case table.Map:
		return r.entries(t)
	case table.Row:
		return r.row(t)
	}
	s, parse, isString := r.scanner, r.parser(t), t.ID == table.String
	return func(b *table.Builder) (err error) {
		var text []byte
		switch s.peek() {
		case '"':
			if text, err = s.text(); err == nil && len(text) == 0 && !isString && t.ID != table.Bytes {
				b.Null()
				return nil
			}
		case '{', '[':
			if text, err = s.skip(0); err == nil && !isString {
				return mismatch(t, text, "declare the column as a row, a map, an array or a string")
			}
		default:
			if text, err = s.word(); string(text) == "null" {
				b.Null()
				return nil
			}
		}
		if err != nil {
			return err
		}
		return parse(b, text)
	}
}

func (r jsonReaders) parser(t table.Type) scalar.Parser {
	if t.ID != table.Bytes {
		return scalar.NewParser(t, r.style)
	}
	var decoded []byte
	return func(b *table.Builder, text []byte) (err error) {
		if decoded, err = base64.StdEncoding.AppendDecode(decoded[:0], text); err != nil {
			return mismatch(t, text, "JSON holds bytes as base64")
		}
		b.Bytes(decoded)
		return nil
	}
}

// notOpened handles a nested column's value that is not in the right brackets.
func (s *jsonScanner) notOpened(b *table.Builder) error {
	text, err := s.skip(0)
	if err != nil {
		return err
	}
	if string(text) != "null" {
		return mismatch(b.Type, text, "")
	}
	b.Null()
	return nil
}

// elements reads a list or an object whose opening bracket is next.
func (s *jsonScanner) elements(closer byte, read func(i int) error) error {
	s.at++
	for i := 0; ; i++ {
		if more, err := s.more(closer, i == 0); !more {
			return err
		}
		if err := read(i); err != nil {
			return err
		}
	}
}

func closed(b *table.Builder, err error) error {
	if err == nil {
		b.Close()
	}
	return err
}

func (r jsonReaders) array(t table.Type) valueReader {
	s, element := r.scanner, r.value(t.Fields[0].Type)
	return func(b *table.Builder) error {
		if s.peek() != '[' {
			return s.notOpened(b)
		}
		return closed(b, s.elements(']', func(int) error { return element(b.Children[0]) }))
	}
}

func (r jsonReaders) entries(t table.Type) valueReader {
	s, parseKey, value := r.scanner, r.parser(t.Fields[0].Type), r.value(t.Fields[1].Type)
	return func(b *table.Builder) error {
		if s.peek() != '{' {
			return s.notOpened(b)
		}
		return closed(b, s.elements('}', func(int) error {
			key, err := s.key()
			if err == nil {
				err = parseKey(b.Children[0], key)
			}
			if err == nil {
				err = value(b.Children[1])
			}
			return err
		}))
	}
}

func (r jsonReaders) row(t table.Type) valueReader {
	s, object := r.scanner, r.object(t)
	return func(b *table.Builder) error {
		switch s.peek() {
		case '{':
			return closed(b, object.read(b.Children, b.Len()))
		case '[':
			count := 0
			err := s.elements(']', func(i int) error {
				if count++; i >= len(object.fields) {
					_, err := s.skip(0)
					return err
				}
				return object.readField(i, b.Children[i])
			})
			if err == nil && count != len(object.fields) {
				err = fmt.Errorf("the list has %d values, where %s needs %d", count, t, len(object.fields))
			}
			return closed(b, err)
		}
		return s.notOpened(b)
	}
}
