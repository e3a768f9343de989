package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

const binaryCollation = 63

// DescribeQuery implements database.Conn.
func (c *Conn) DescribeQuery(ctx context.Context, query string) ([]table.Column, error) {
	defer c.Watch(ctx)()
	statement, err := c.client.Prepare(query)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	var columns []table.Column
	for _, raw := range statement.RawColumnFields {
		field, err := protocol.FieldData(raw).Parse()
		if err != nil {
			return nil, c.explain(ctx, err)
		}
		column := columnOf(field)
		described := column.Describe(c.Endpoint.NarrowTinyInt)
		if column.IsText() || described.Type.ID == table.Bytes && column.Type != "bit" && !column.IsSpatial() { // their declared form is not told
			described.Native = table.Native{}
		}
		columns = append(columns, described)
	}
	return columns, c.explain(ctx, statement.Close())
}

var wireTypes = map[byte]string{
	protocol.MYSQL_TYPE_TINY: "tinyint", protocol.MYSQL_TYPE_SHORT: "smallint", protocol.MYSQL_TYPE_INT24: "mediumint",
	protocol.MYSQL_TYPE_LONG: "int", protocol.MYSQL_TYPE_LONGLONG: "bigint", protocol.MYSQL_TYPE_YEAR: "year",
	protocol.MYSQL_TYPE_FLOAT: "float", protocol.MYSQL_TYPE_DOUBLE: "double", protocol.MYSQL_TYPE_NEWDECIMAL: "decimal",
	protocol.MYSQL_TYPE_DATE: "date", protocol.MYSQL_TYPE_NEWDATE: "date", protocol.MYSQL_TYPE_TIME: "time",
	protocol.MYSQL_TYPE_DATETIME: "datetime", protocol.MYSQL_TYPE_TIMESTAMP: "timestamp", protocol.MYSQL_TYPE_BIT: "bit",
	protocol.MYSQL_TYPE_JSON: "json", protocol.MYSQL_TYPE_GEOMETRY: "geometry", protocol.MYSQL_TYPE_NULL: "text",
}

func columnOf(f *protocol.Field) Column {
	const longestVarchar, mostDigits = 1<<16 - 1, 6
	c, length := Column{Name: string(f.Name), Type: wireTypes[f.Type]}, int(f.ColumnLength)
	unsigned := f.Flag&protocol.UNSIGNED_FLAG != 0
	_, integer := integerTypes[c.Type]
	switch {
	case integer:
		if c.Unsigned = unsigned; c.Type == "tinyint" && length == 1 {
			c.Size = 1
		}
	case c.Type == "decimal":
		if c.Scale = int(f.Decimal); !unsigned {
			length--
		}
		c.Size = min(max(length-min(c.Scale, 1), c.Scale, 1), table.MaxPrecision)
	case c.Type == "time", c.Type == "datetime", c.Type == "timestamp":
		c.Size = min(int(f.Decimal), mostDigits)
	case c.Type == "bit":
		c.Size = length
	case c.Type != "":
	case f.Charset == binaryCollation && length <= longestVarchar && f.Type != protocol.MYSQL_TYPE_BLOB:
		c.Type, c.Size = "varbinary", length
	case f.Charset == binaryCollation:
		c.Type = "longblob"
	case length <= longestVarchar && f.Type != protocol.MYSQL_TYPE_BLOB:
		c.Type, c.Size = "varchar", length/CharWidth("utf8mb4")
	default:
		c.Type = "longtext"
	}
	return c
}

// Select implements database.Conn. It uses the binary protocol, because text shortens a FLOAT.
func (c *Conn) Select(ctx context.Context, s database.Selection, to *database.Reader) error {
	defer c.Watch(ctx)()
	statement, err := c.client.Prepare(s.SQL(c.syntax, to.Table, c.selectList(to.Table)))
	if err != nil {
		return c.explain(ctx, err)
	}
	const noCursor, once = 0, 1
	command := binary.LittleEndian.AppendUint32([]byte{protocol.COM_STMT_EXECUTE}, statement.ID)
	packets, err := c.Command(ctx, binary.LittleEndian.AppendUint32(append(command, noCursor), once))
	if err != nil {
		return err
	}
	decoders, err := readHeader(ctx, packets, to)
	if err == nil {
		err = readRows(ctx, packets, decoders, to)
	}
	if _, answered := errors.AsType[*database.ServerError](err); err != nil && !answered {
		_ = c.socket.Close() // the rest of the result is still on its way
		return err
	}
	return errors.Join(err, c.explain(ctx, statement.Close()))
}

// selectList has the server turn a TIMESTAMP into seconds, which is exact even where clocks go back.
// The session keeps its zone, on which the meaning of a job's own SQL depends.
func (c *Conn) selectList(t *table.Table) string {
	parts, converts := make([]string, len(t.Columns)), false
	for i, column := range t.Columns {
		if parts[i] = c.syntax.Quote(column.Name); column.Type.ID == table.TimestampTZ && !c.utc {
			parts[i], converts = "UNIX_TIMESTAMP("+parts[i]+")", true
		}
	}
	if !converts {
		return ""
	}
	return strings.Join(parts, ",")
}

func readHeader(ctx context.Context, packets *Packets, to *database.Reader) ([]Decoder, error) {
	if count, err := packets.Next(ctx); err != nil {
		return nil, err
	} else if n, _, _ := protocol.LengthEncodedInt(count); int(n) != len(to.Columns) {
		return nil, database.ErrChanged
	}
	var decoders []Decoder
	for {
		raw, err := packets.Next(ctx)
		if errors.Is(err, io.EOF) && len(decoders) == len(to.Columns) {
			return decoders, nil
		}
		if err != nil {
			return nil, err
		}
		field, err := protocol.FieldData(raw).Parse()
		if err != nil || len(decoders) == len(to.Columns) {
			return nil, database.ErrChanged
		}
		decoder := newDecoder(field, to.Columns[len(decoders)], to.Table.Columns[len(decoders)].NotNull, &to.NulledDates)
		if decoder == nil {
			return nil, database.ErrChanged
		}
		decoders = append(decoders, decoder)
	}
}

func readRows(ctx context.Context, packets *Packets, decoders []Decoder, to *database.Reader) (err error) {
	defer Recover(&err)
	const firstBit = 2
	for {
		row, err := packets.Next(ctx)
		if errors.Is(err, io.EOF) {
			return to.Flush()
		}
		if err != nil {
			return err
		}
		nulls, values := row[1:], row[1+(len(decoders)+firstBit+7)/8:]
		for i, decode := range decoders {
			if bit := uint(i + firstBit); nulls[bit/8]&(1<<(bit%8)) != 0 {
				to.Columns[i].Null()
			} else if values, err = decode(values); err != nil {
				if err := to.Unreadable(i, err); err != nil {
					return err
				}
			}
		}
		if err := to.EndRow(len(row)); err != nil {
			return err
		}
	}
}

// CutCounted cuts off a value that comes with its length.
func CutCounted(data []byte) (value, rest []byte) {
	if n := int(data[0]); n < 0xFB {
		return data[1 : 1+n], data[1+n:]
	}
	n, _, size := protocol.LengthEncodedInt(data)
	return data[size : size+int(n)], data[size+int(n):]
}

var wireWidths = map[string]int{"tinyint": 1, "smallint": 2, "year": 2, "mediumint": 4, "int": 4, "bigint": 8}

// newDecoder returns nil if the field does not suit the builder.
func newDecoder(f *protocol.Field, b *table.Builder, notNull bool, nulled *int) Decoder {
	column := columnOf(f)
	sent, id := column.tableType(false), b.Type.ID
	width := wireWidths[column.Type]
	switch {
	case id == table.TimestampTZ && sent.Numeric():
		return epochDecoder(width, Dates{b, notNull, nulled})
	case width > 0 && (b.Type.Numeric() && sent.ID <= id && id != table.Float && id != table.Double && b.Type.Scale == 0 || id == table.Boolean):
		return IntegerDecoder(width, column.Unsigned, b)
	case sent.ID != id:
		return nil
	case id == table.Float, id == table.Double:
		return FloatDecoder(b)
	case id == table.Time:
		return func(data []byte) ([]byte, error) {
			value, rest := CutCounted(data)
			b.Int(wireTime(value))
			return rest, nil
		}
	case id == table.Date, id == table.Timestamp, id == table.TimestampTZ:
		return dateDecoder(Dates{b, notNull, nulled})
	case id == table.Boolean:
		return func(data []byte) ([]byte, error) {
			value, rest := CutCounted(data)
			b.Bool(value[0]&1 != 0)
			return rest, nil
		}
	case id == table.Decimal:
		parse := scalar.NewParser(b.Type, scalar.Style{})
		return func(data []byte) ([]byte, error) {
			value, rest := CutCounted(data)
			return rest, parse(b, value)
		}
	}
	return func(data []byte) ([]byte, error) {
		value, rest := CutCounted(data)
		b.Bytes(value)
		return rest, nil
	}
}

func dateDecoder(dates Dates) Decoder {
	return func(data []byte) ([]byte, error) {
		var v [11]byte
		value, rest := CutCounted(data)
		copy(v[:], value)
		clock := Clock(int(v[4]), int(v[5]), int(v[6])) + int64(binary.LittleEndian.Uint32(v[7:]))
		return rest, dates.Append(int(binary.LittleEndian.Uint16(v[:])), int(v[2]), int(v[3]), clock)
	}
}

func wireTime(value []byte) int64 {
	var v [12]byte
	copy(v[:], value)
	micros := Clock(int(binary.LittleEndian.Uint32(v[1:]))*24+int(v[5]), int(v[6]), int(v[7])) + int64(binary.LittleEndian.Uint32(v[8:]))
	if v[0] != 0 {
		return -micros
	}
	return micros
}

func epochDecoder(width int, dates Dates) Decoder {
	return func(data []byte) ([]byte, error) {
		if width > 0 {
			return data[width:], dates.AppendInstant(int64(LittleEndian(data[:width])) * scalar.MicrosPerSecond)
		}
		text, rest := CutCounted(data)
		micros, scale, _ := scalar.PlainNumber(text)
		return rest, dates.AppendInstant(micros * int64(math.Pow10(6-scale)))
	}
}
