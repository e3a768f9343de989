package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/mysql"
	"nexus/table"
)

// TableMap is how the rows that follow it are stored. A stream keeps it while it stays the same.
type TableMap struct {
	Name table.Name
	raw  []byte
	// columns is the part of raw after the name.
	columns []byte
}

const tableIDSize = 6

func (s *Stream) mapTable(body []byte) {
	const flagsSize = 2
	id, raw := mysql.LittleEndian(body[:tableIDSize]), body[tableIDSize+flagsSize:]
	if known := s.tables[id]; known != nil && bytes.Equal(known.raw, raw) {
		return
	}
	m := &TableMap{raw: slices.Clone(raw)}
	database, rest := mysql.CutCounted(m.raw)
	name, rest := mysql.CutCounted(rest[1:])
	if m.Name, m.columns = (table.Name{Database: string(database), Table: string(name)}), rest[1:]; s.server.FoldsNames {
		m.Name = mysql.FoldName(m.Name)
	}
	s.tables[id] = m
}

// stored is how one column is stored.
type stored struct {
	kind byte
	// size is a length in bytes, a precision, or the decimals of a second.
	size, scale int
}

// parse returns the columns, and the optional metadata that follows them.
func (m *TableMap) parse() (columns []stored, optional []byte) {
	kinds, rest := mysql.CutCounted(m.columns)
	meta, rest := mysql.CutCounted(rest)
	columns = make([]stored, len(kinds))
	for i, kind := range kinds {
		c := &columns[i]
		switch c.kind = kind; kind {
		case protocol.MYSQL_TYPE_FLOAT, protocol.MYSQL_TYPE_DOUBLE, protocol.MYSQL_TYPE_BLOB, protocol.MYSQL_TYPE_GEOMETRY, protocol.MYSQL_TYPE_JSON,
			protocol.MYSQL_TYPE_VECTOR, protocol.MYSQL_TYPE_TIMESTAMP2, protocol.MYSQL_TYPE_DATETIME2, protocol.MYSQL_TYPE_TIME2:
			c.size, meta = int(meta[0]), meta[1:]
		case protocol.MYSQL_TYPE_VARCHAR, protocol.MYSQL_TYPE_VAR_STRING:
			c.size, meta = int(binary.LittleEndian.Uint16(meta)), meta[2:]
		case protocol.MYSQL_TYPE_BIT:
			c.size, meta = int(meta[1])*8+int(meta[0]), meta[2:]
		case protocol.MYSQL_TYPE_NEWDECIMAL:
			c.size, c.scale, meta = int(meta[0]), int(meta[1]), meta[2:]
		case protocol.MYSQL_TYPE_STRING: // the real type, with two more bits of the length inverted in it
			const lengthBits = 0x30
			c.kind, c.size, meta = meta[0]|lengthBits, int(meta[1])|int(^meta[0]&lengthBits)<<4, meta[2:]
		}
	}
	return columns, rest[(len(kinds)+7)/8:]
}

// The optional fields of a table map.
const (
	signednessField = iota + 1
	defaultCharsetField
	columnCharsetField
	namesField
	setLabelsField
	enumLabelsField
	geometryField
	simpleKeyField
	prefixKeyField
	labelDefaultCharsetField
	labelColumnCharsetField
)

func optionalFields(optional []byte) map[byte][]byte {
	fields := map[byte][]byte{}
	for len(optional) > 0 {
		field := optional[0]
		fields[field], optional = mysql.CutCounted(optional[1:])
	}
	return fields
}

// Rows is the changes of one event.
type Rows struct {
	Table *TableMap
	kind  table.Kind
	// data is the images, and present their two sets of columns.
	data    []byte
	present [2][]byte
	columns int
	// partial says that JSON values are stored as differences, and compressed that data is.
	partial, compressed bool
}

func (s *Stream) decodeRows(kind byte, body []byte) error {
	r := &s.event.Rows
	*r = Rows{Table: s.tables[mysql.LittleEndian(body[:tableIDSize])], partial: kind == partialUpdateEvent, compressed: kind >= compressedWriteV1}
	rest := body[tableIDSize+2:]
	operation, hasExtra := 1, true
	switch {
	case r.compressed:
		operation, hasExtra = int(kind-compressedWriteV1)%3, kind-compressedWriteV1 >= 3
	case kind <= deleteV1:
		operation, hasExtra = int(kind-writeV1), false
	case !r.partial:
		operation = int(kind - writeV2)
	}
	if r.kind = [...]table.Kind{table.Insert, table.UpdateBefore, table.Delete}[operation]; hasExtra {
		rest = rest[binary.LittleEndian.Uint16(rest):]
	}
	columns, _, n := protocol.LengthEncodedInt(rest)
	r.columns, rest = int(columns), rest[n:]
	size := (r.columns + 7) / 8
	if r.present[0], r.present[1], r.data = rest[:size], rest[:size], rest[size:]; r.kind == table.UpdateBefore {
		r.present[1], r.data = r.data[:size], r.data[size:]
	}
	if r.Table != nil {
		s.event.Kind = Changed
	} else if len(r.data) > 0 {
		return ForeignError{errors.New("the position is inside a transaction; start where one begins")}
	}
	return nil
}

// Size is the bytes of the event's rows.
func (r *Rows) Size() int { return len(r.data) }

// Clone returns rows that do not keep the stream's memory alive.
func (r *Rows) Clone() Rows {
	clone := *r
	clone.data, clone.present = slices.Clone(r.data), [2][]byte{slices.Clone(r.present[0]), slices.Clone(r.present[1])}
	return clone
}
