package format

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// change is the parts of a Canal, Debezium or Maxwell message. Images are places in it, or 0.
type change struct {
	operation, database, table string
	// data is the row after the change, or for Canal and Maxwell the deleted row. old is the row
	// before, of which those two give only what changed.
	data, old int
	schema    []byte
	ddl       bool
	// keys has a bit for each kind of key that was seen.
	keys uint8
}

const (
	keyType uint8 = 1 << iota
	keyOp
	keyData
	keyImage
)

// scanChange finds the parts, in whatever order they come. It looks inside Debezium's payload and source.
func (s *jsonScanner) scanChange(c *change, depth int) error {
	if s.peek() != '{' {
		return s.unexpected("an object in { }")
	}
	return s.elements('}', func(int) error {
		name, err := s.key()
		if err != nil {
			return err
		}
		key, next := string(name), s.peek()
		if next == '{' && (key == "payload" && depth == 0 || key == "source" && depth < 2) {
			return s.scanChange(c, map[string]int{"payload": 1, "source": 2}[key])
		}
		start := s.at
		raw, err := s.skip(0)
		if err != nil || next == 'n' {
			return err
		}
		switch {
		case key == "database", key == "db":
			c.database = strings.Trim(string(raw), `"`)
		case key == "table":
			c.table = strings.Trim(string(raw), `"`)
		case depth == 2:
		case key == "type":
			c.operation, c.keys = strings.Trim(string(raw), `"`), c.keys|keyType
		case key == "op":
			c.operation, c.keys = strings.Trim(string(raw), `"`), c.keys|keyOp
		case key == "data":
			c.data, c.keys = start, c.keys|keyData
		case key == "after":
			c.data, c.keys = start, c.keys|keyImage
		case key == "old", key == "before":
			if c.old = start; key == "before" {
				c.keys |= keyImage
			}
		case key == "schema":
			c.schema = raw
		case key == "isDdl", key == "ddl":
			c.ddl = string(raw) != "false"
		}
		return nil
	})
}

// format tells the three apart. It is empty for a message that is none of them.
func (c *change) format(message []byte) string {
	switch {
	case c.keys&keyOp != 0 && c.keys&keyData == 0:
		return Debezium
	case c.keys&keyType == 0:
		return ""
	case c.data > 0 && message[c.data] == '[', c.data == 0 && c.operation == strings.ToUpper(c.operation):
		return Canal
	}
	return Maxwell
}

var rowOperations = map[string]table.Kind{
	"INSERT": table.Insert, "insert": table.Insert, "bootstrap-insert": table.Insert, "c": table.Insert, "r": table.Insert,
	"UPDATE": table.UpdateAfter, "update": table.UpdateAfter, "u": table.UpdateAfter,
	"DELETE": table.Delete, "delete": table.Delete, "d": table.Delete,
}

// changeFormatOf returns the format of a message that changes a row, unless t is meant to hold such messages.
func changeFormatOf(message []byte, t *table.Table) string {
	for _, key := range []string{"data", "after", "before", "payload", "type", "op"} {
		if t.Index(key) >= 0 {
			return ""
		}
	}
	var c change
	err := (&jsonScanner{data: message}).scanChange(&c, 0)
	if _, changesRow := rowOperations[c.operation]; err != nil || !changesRow || c.keys&(keyData|keyImage) == 0 {
		return ""
	}
	return c.format(message)
}

type changeDecoder struct {
	jsonScanner
	format   string
	tables   sdk.Pattern
	matches  map[[2]string]bool
	rows     *table.Rows
	object   *objectReader
	debezium *debeziumTypes
}

func newChangeDecoder(format string, tables sdk.Pattern, rows *table.Rows) *changeDecoder {
	d := &changeDecoder{format: format, tables: tables, matches: map[[2]string]bool{}, rows: rows}
	d.object = jsonReaders{&d.jsonScanner, scalar.Style{}, true}.object(rows.Table.RowType())
	if format == Debezium {
		d.debezium = newDebeziumTypes(d.object, rows.Table)
	}
	return d
}

func (d *changeDecoder) decode(message []byte) error {
	if d.data, d.at = message, 0; d.format == Debezium && (len(message) == 0 || string(message) == "null") {
		return nil // the tombstone that follows a delete
	}
	var c change
	if err := d.scanChange(&c, 0); err != nil {
		return err
	}
	if d.peek(); d.at < len(message) {
		return d.unexpected("the end of the message")
	}
	if !utf8.Valid(message) {
		return errNotUTF8
	}
	if wanted, err := d.wanted(&c); !wanted {
		return err
	}
	kind, changesRow := rowOperations[c.operation]
	switch actual := c.format(message); {
	case c.operation == "TRUNCATE" || c.operation == "ERASE" || c.operation == "t" || c.operation == "table-drop":
		return fmt.Errorf("table %s was emptied or dropped, which the sinks cannot follow; do the same there, and skip the message", c.table)
	case c.ddl, actual == d.format && !changesRow:
		return ErrNotARow
	case actual == "":
		return fmt.Errorf("the message is not %s: it names no operation", d.format)
	case actual != d.format:
		return fmt.Errorf("the message is not %s; set format = %s", d.format, actual)
	case d.format == Canal:
		return d.canalRows(&c, kind)
	case d.format == Maxwell:
		return d.changedRow(kind, c.data, c.old)
	}
	return d.debeziumRow(&c, kind)
}

func (d *changeDecoder) wanted(c *change) (wanted bool, err error) {
	name := [2]string{c.database, c.table}
	wanted, known := d.matches[name]
	if !known {
		if wanted, err = d.tables.Match(c.database + "." + c.table); len(d.matches) < maxRememberedKeys {
			d.matches[name] = wanted
		}
	}
	return wanted, err
}

var errNoImage = errors.New("the message has no row")

// row appends the object at a place, with the values of the one at overlay, if any, in place of its own.
func (d *changeDecoder) row(kind table.Kind, at, overlay int) error {
	if at == 0 || d.data[at] != '{' || overlay != 0 && d.data[overlay] != '{' {
		return errNoImage
	}
	d.at = at
	err := d.object.read(d.rows.Columns, d.rows.Len())
	if d.at = overlay; err == nil && overlay != 0 {
		err = d.object.overlay(d.rows.Columns, d.rows.Len())
	}
	if err == nil {
		d.rows.End(kind)
	}
	return err
}

func (d *changeDecoder) changedRow(kind table.Kind, data, old int) error {
	if kind == table.UpdateAfter {
		if err := d.row(table.UpdateBefore, data, old); err != nil {
			return err
		}
	}
	return d.row(kind, data, 0)
}

func (d *changeDecoder) canalRows(c *change, kind table.Kind) error {
	places := func(list int) (found []int) {
		if d.at = list; list == 0 || d.data[list] != '[' {
			return nil
		}
		_ = d.elements(']', func(int) error { // scanChange has checked the syntax
			d.peek()
			found = append(found, d.at)
			_, err := d.skip(0)
			return err
		})
		return found
	}
	data, old := places(c.data), places(c.old)
	if c.data == 0 || kind == table.UpdateAfter && len(old) != len(data) {
		return errors.New("the message lacks its data, or the old values of an update")
	}
	for i, at := range data {
		overlay := 0
		if kind == table.UpdateAfter {
			overlay = old[i]
		}
		if err := d.changedRow(kind, at, overlay); err != nil {
			return err
		}
	}
	return nil
}

func (d *changeDecoder) debeziumRow(c *change, kind table.Kind) error {
	if err := d.debezium.learn(c.schema); err != nil {
		return err
	}
	switch {
	case kind != table.Insert && c.old == 0:
		return errors.New("the message lacks the row as it was; in PostgreSQL, set REPLICA IDENTITY FULL")
	case kind == table.Delete:
		return d.row(kind, c.old, 0)
	case kind == table.UpdateAfter:
		if err := d.row(table.UpdateBefore, c.old, 0); err != nil {
			return err
		}
	}
	return d.row(kind, c.data, 0)
}
