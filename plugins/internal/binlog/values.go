package binlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"net/netip"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"

	"nexus/plugins/internal/mysql"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// storedAs gives the binlog's type for each of MySQL's. The types of text and bytes are left out.
var storedAs = map[string]byte{
	"tinyint": protocol.MYSQL_TYPE_TINY, "smallint": protocol.MYSQL_TYPE_SHORT, "mediumint": protocol.MYSQL_TYPE_INT24,
	"int": protocol.MYSQL_TYPE_LONG, "bigint": protocol.MYSQL_TYPE_LONGLONG, "year": protocol.MYSQL_TYPE_YEAR,
	"float": protocol.MYSQL_TYPE_FLOAT, "double": protocol.MYSQL_TYPE_DOUBLE, "decimal": protocol.MYSQL_TYPE_NEWDECIMAL,
	"date": protocol.MYSQL_TYPE_DATE, "time": protocol.MYSQL_TYPE_TIME2, "datetime": protocol.MYSQL_TYPE_DATETIME2,
	"timestamp": protocol.MYSQL_TYPE_TIMESTAMP2, "bit": protocol.MYSQL_TYPE_BIT, "enum": protocol.MYSQL_TYPE_ENUM,
	"set": protocol.MYSQL_TYPE_SET, "json": protocol.MYSQL_TYPE_JSON, "vector": protocol.MYSQL_TYPE_VECTOR,
}

var integerWidths = map[string]int{"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "bigint": 8}

func bigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

// value returns nil if the stored form does not suit the column.
func (d *Decoder) value(ctx context.Context, c *mysql.Column, s stored, column int) mysql.Decoder {
	b := d.Rows.Columns[column]
	dates := mysql.Dates{To: b, InKey: d.Rows.Table.Columns[column].NotNull, Nulled: &d.NulledDates}
	kind, exact := storedAs[c.Type]
	switch {
	case !exact:
		return d.text(ctx, c, s, b)
	case kind != s.kind:
		return nil
	case integerWidths[c.Type] > 0:
		return mysql.IntegerDecoder(integerWidths[c.Type], c.Unsigned, b)
	}
	switch c.Type {
	case "float", "double":
		return mysql.FloatDecoder(b)
	case "enum", "set":
		return d.labels(ctx, c, s.size, b)
	case "vector":
		return counted(s.size, b, nil)
	case "json":
		return counted(s.size, b, appendJSON)
	case "year":
		return func(data []byte) ([]byte, error) {
			b.Int(int64(data[0]) + 1900*int64(min(data[0], 1)))
			return data[1:], nil
		}
	case "date":
		return func(data []byte) ([]byte, error) {
			v := int(mysql.LittleEndian(data[:3]))
			return data[3:], dates.Append(v>>9, v>>5&15, v&31, 0)
		}
	}
	if s.size != c.Size || s.scale != c.Scale {
		return nil
	}
	return sized(c, b, dates)
}

// sized decodes the types whose stored form depends on their parameters.
func sized(c *mysql.Column, b *table.Builder, dates mysql.Dates) mysql.Decoder {
	fraction := (c.Size + 1) / 2
	unit := [...]int64{0, 10_000, 100, 1}[min(fraction, 3)]
	switch c.Type {
	case "decimal":
		return decimalDecoder(b)
	case "bit":
		size := (c.Size + 7) / 8
		return func(data []byte) ([]byte, error) {
			if b.Type.ID == table.Boolean {
				b.Bool(data[0] != 0)
			} else {
				b.Bytes(data[:size])
			}
			return data[size:], nil
		}
	case "timestamp":
		return func(data []byte) ([]byte, error) {
			micros := int64(binary.BigEndian.Uint32(data))*scalar.MicrosPerSecond + int64(bigEndian(data[4:4+fraction]))*unit
			return data[4+fraction:], dates.AppendInstant(micros)
		}
	case "datetime":
		return func(data []byte) ([]byte, error) {
			year, month, day, clock := unpackDateTime(int64(bigEndian(data[:5])) &^ (1 << 39))
			return data[5+fraction:], dates.Append(year, month, day, clock+int64(bigEndian(data[5:5+fraction]))*unit)
		}
	}
	return func(data []byte) ([]byte, error) { // a time is one signed number with an offset
		v, sign := int64(bigEndian(data[:3+fraction]))-0x800000<<(8*fraction), int64(1)
		if v < 0 {
			v, sign = -v, -1
		}
		b.Int(sign * (unpackClock(v>>(8*fraction)) + v&(1<<(8*fraction)-1)*unit))
		return data[3+fraction:], nil
	}
}

func unpackClock(v int64) int64 { return mysql.Clock(int(v>>12&0x3FF), int(v>>6&63), int(v&63)) }

func unpackDateTime(v int64) (year, month, day int, clock int64) {
	months := int(v >> 22)
	return months / 13, months % 13, int(v >> 17 & 31), unpackClock(v & (1<<17 - 1))
}

// conversion appends a stored value in the form that a job sees.
type conversion func(dst, stored []byte) ([]byte, error)

// counted decodes values that follow their length of some bytes. convert may be nil.
func counted(prefix int, b *table.Builder, convert conversion) mysql.Decoder {
	var text []byte
	return func(data []byte) (_ []byte, err error) {
		end := prefix + int(mysql.LittleEndian(data[:prefix]))
		value := data[prefix:end]
		if convert != nil {
			if text, err = convert(text[:0], value); err != nil {
				return nil, err
			}
			value = text
		}
		b.Bytes(value)
		return data[end:], nil
	}
}

var addressSizes = map[string]int{"uuid": 16, "inet6": 16, "inet4": 4}

// text decodes the types of text and bytes.
func (d *Decoder) text(ctx context.Context, c *mysql.Column, s stored, b *table.Builder) mysql.Decoder {
	convert, prefix := d.server.converter(ctx, c.Charset), 1+min(s.size>>8, 1)
	kind, size := protocol.MYSQL_TYPE_STRING, c.Size*mysql.CharWidth(c.Charset)
	switch c.Type {
	case "varchar", "varbinary":
		kind = protocol.MYSQL_TYPE_VARCHAR
	case "char":
	case "binary":
		convert = func(dst, value []byte) ([]byte, error) { return padded(dst, value, size), nil }
	case "uuid", "inet6", "inet4":
		size = addressSizes[c.Type]
		convert = func(dst, value []byte) ([]byte, error) {
			return appendAddress(dst, c.Type, padded(nil, value, size)), nil
		}
	default:
		if kind, size, prefix = protocol.MYSQL_TYPE_BLOB, s.size, s.size; c.IsSpatial() {
			kind = protocol.MYSQL_TYPE_GEOMETRY
		}
	}
	if kind != s.kind || size != s.size {
		return nil
	}
	return counted(prefix, b, convert)
}

// padded puts back the zeros that the binlog leaves off a value of fixed size.
func padded(dst, value []byte, size int) []byte {
	return append(append(dst, value...), make([]byte, max(size-len(value), 0))...)
}

// appendAddress prints the types of MariaDB's plugins as it does.
func appendAddress(dst []byte, kind string, value []byte) []byte {
	if kind == "uuid" {
		return append(dst, uuid.UUID(value).String()...)
	}
	address, _ := netip.AddrFromSlice(value)
	if kind == "inet4" || address.Is4In6() {
		return address.AppendTo(dst)
	}
	if [12]byte(value) == [12]byte{} && value[12]|value[13] != 0 {
		return netip.AddrFrom4([4]byte(value[12:])).AppendTo(append(dst, "::"...))
	}
	text := address.AppendTo(nil)
	if !bytes.Contains(text, []byte("::")) { // unlike RFC 5952, it shortens a single zero too
		text = bytes.Replace(append(append([]byte{':'}, text...), ':'), []byte(":0:"), []byte("::"), 1)
		if !bytes.HasPrefix(text, []byte("::")) {
			text = text[1:]
		}
		if !bytes.HasSuffix(text, []byte("::")) {
			text = text[:len(text)-1]
		}
	}
	return append(dst, text...)
}

func (d *Decoder) labels(ctx context.Context, c *mysql.Column, size int, b *table.Builder) mysql.Decoder {
	known, hides := map[uint64]string{0: ""}, c.HidesLabels()
	return func(data []byte) (_ []byte, err error) {
		n := mysql.LittleEndian(data[:size])
		text, ok := known[n]
		if !ok {
			if text, err = spellLabels(c, n); err == nil && hides && strings.Contains(text, "?") {
				text, err = d.askLabels(ctx, c, n, text)
			}
			if err != nil {
				return nil, err
			}
			if mostKept := 1 << 16; len(known) < mostKept {
				known[n] = text
			}
		}
		b.String(text)
		return data[size:], nil
	}
}

func spellLabels(c *mysql.Column, n uint64) (string, error) {
	if c.Type == "enum" && n <= uint64(len(c.Labels)) {
		return c.Labels[n-1], nil
	}
	if c.Type == "enum" || bits.Len64(n) > len(c.Labels) {
		return "", fmt.Errorf("the value %d has no label", n)
	}
	var chosen []string
	for ; n != 0; n &= n - 1 {
		chosen = append(chosen, c.Labels[bits.TrailingZeros64(n)])
	}
	return strings.Join(chosen, ","), nil
}

// askLabels finds a label that the server's catalog cannot show, such as an emoji, in a row that has it.
func (d *Decoder) askLabels(ctx context.Context, c *mysql.Column, n uint64, shown string) (string, error) {
	syntax := d.server.Syntax()
	rows, err := d.server.Texts(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %[1]s + 0 = %[3]d LIMIT 1", syntax.Quote(c.Name), syntax.Path(d.layout.Name), n))
	if err != nil || len(rows) == 0 { // the row has changed again since
		return shown, err
	}
	return rows[0][0], nil
}
