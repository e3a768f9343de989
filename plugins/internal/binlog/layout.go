package binlog

import (
	"context"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/mysql"
	"nexus/table"
)

// LayoutOf returns the columns and the primary key that a table map describes, or nil if it was not
// written with binlog_row_metadata = FULL.
func (s *Server) LayoutOf(ctx context.Context, m *TableMap) (_ *mysql.Layout, err error) {
	defer mysql.Recover(&err)
	columns, optional := m.parse()
	d := describer{Server: s, fields: optionalFields(optional)}
	if len(d.fields[namesField]) == 0 {
		return nil, nil
	}
	layout := &mysql.Layout{Name: m.Name}
	for _, stored := range columns {
		c, err := d.column(ctx, stored)
		if err != nil || c.Type == "" {
			return nil, err
		}
		layout.Columns = append(layout.Columns, c)
	}
	key := mysql.Index{Name: mysql.Primary, Unique: true}
	for _, field := range []byte{simpleKeyField, prefixKeyField} {
		for len(d.fields[field]) > 0 {
			key.Columns = append(key.Columns, table.KeyColumn{Name: layout.Columns[d.number(field)].Name})
			if field == prefixKeyField {
				d.number(field)
			}
		}
	}
	if key.Columns != nil {
		layout.Indexes = []mysql.Index{key}
	}
	return layout, nil
}

// describer uses up the optional fields of a table map, column by column.
type describer struct {
	*Server
	fields map[byte][]byte
	// These count the columns so far that have a sign, a character set, and labels.
	numbers, texts, labelled int
}

func (d *describer) number(field byte) uint64 {
	n, _, size := protocol.LengthEncodedInt(d.fields[field])
	d.fields[field] = d.fields[field][max(size, 1):]
	return n
}

func (d *describer) text(field byte) []byte {
	var value []byte
	value, d.fields[field] = mysql.CutCounted(d.fields[field])
	return value
}

// encoding reads either a list with every column's collation, or a default with its exceptions.
func (d *describer) encoding(ctx context.Context, byDefault, byColumn byte, seen *int) (mysql.Encoding, error) {
	defer func() { *seen++ }()
	if len(d.fields[byColumn]) > 0 {
		return d.Encoding(ctx, d.number(byColumn))
	}
	list := describer{fields: map[byte][]byte{0: d.fields[byDefault]}}
	id := list.number(0)
	for len(list.fields[0]) > 0 {
		if column, exception := list.number(0), list.number(0); int(column) == *seen {
			id = exception
		}
	}
	return d.Encoding(ctx, id)
}

func (d *describer) column(ctx context.Context, s stored) (c mysql.Column, err error) {
	c = mysql.Column{Name: string(d.text(namesField))}
	for name, kind := range storedAs {
		if kind == s.kind {
			c.Type = name
		}
	}
	switch {
	case integerWidths[c.Type] > 0, c.Type == "float", c.Type == "double", c.Type == "decimal", c.Type == "year":
		c.Unsigned = d.fields[signednessField][d.numbers/8]&(0x80>>(d.numbers%8)) != 0 && integerWidths[c.Type] > 0
		if d.numbers++; c.Type == "decimal" {
			c.Size, c.Scale = s.size, s.scale
		}
	case c.Type == "enum", c.Type == "set":
		return c, d.labels(ctx, &c)
	case c.Type == "bit", strings.Contains(c.Type, "time"):
		c.Size = s.size
	case s.kind == protocol.MYSQL_TYPE_GEOMETRY:
		if c.Type = "geometry"; d.MariaDB {
			_, err = d.encoding(ctx, defaultCharsetField, columnCharsetField, &d.texts)
		}
	case c.Type == "vector":
		c.Type = ""
	case s.kind == protocol.MYSQL_TYPE_BLOB:
		c.Type = [...]string{1: "tinytext", 2: "text", 3: "mediumtext", 4: "longtext"}[s.size]
		c.Encoding, err = d.encoding(ctx, defaultCharsetField, columnCharsetField, &d.texts)
	case s.kind == protocol.MYSQL_TYPE_STRING, s.kind == protocol.MYSQL_TYPE_VARCHAR:
		c.Encoding, err = d.encoding(ctx, defaultCharsetField, columnCharsetField, &d.texts)
		if c.Type, c.Size = "varchar", s.size/mysql.CharWidth(c.Charset); s.kind == protocol.MYSQL_TYPE_STRING {
			c.Type = "char"
		}
	}
	return c, err
}

func (d *describer) labels(ctx context.Context, c *mysql.Column) (err error) {
	field := map[string]byte{"enum": enumLabelsField, "set": setLabelsField}[c.Type]
	c.Encoding, err = d.encoding(ctx, labelDefaultCharsetField, labelColumnCharsetField, &d.labelled)
	convert := d.converter(ctx, c.Charset)
	for n := d.number(field); n > 0 && err == nil; n-- {
		label := d.text(field)
		if convert != nil {
			label, err = convert(nil, label)
		}
		c.Labels = append(c.Labels, string(label))
	}
	return err
}
