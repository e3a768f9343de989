package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf8"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

var errAvroLayout = errors.New("the message does not follow the Avro schema; set avro_schema to the one that it was written with")

// avroInput is the rest of a message. Once it is broken, it gives zeros.
type avroInput struct {
	data   []byte
	broken bool
	text   []byte
}

func (in *avroInput) long() int64 {
	value, size := binary.Varint(in.data)
	if size <= 0 {
		in.data, in.broken = nil, true
		return 0
	}
	in.data = in.data[size:]
	return value
}

func (in *avroInput) take(size int64) (taken []byte) {
	if size < 0 || size > int64(len(in.data)) {
		in.data, in.broken = nil, true
		return make([]byte, 8)
	}
	taken, in.data = in.data[:size], in.data[size:]
	return taken
}

func (in *avroInput) index(choices int) int {
	i := in.long()
	if i < 0 || i >= int64(choices) {
		in.data, in.broken = nil, true
		return 0
	}
	return int(i)
}

func (in *avroInput) bytes(a *avroType) []byte {
	if a.kind == "fixed" {
		return in.take(int64(a.size))
	}
	return in.take(in.long())
}

// items visits the items of an array or a map, which come in blocks.
func (in *avroInput) items(visit func() error) error {
	for count := in.long(); count != 0; count = in.long() {
		if count < 0 {
			count = -count
			in.long() // the block's size
		}
		if count < 0 || count > int64(len(in.data)) {
			return errAvroLayout
		}
		for ; count > 0 && !in.broken; count-- {
			if err := visit(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *avroInput) skip(a *avroType) (err error) {
	switch a.kind {
	case "boolean":
		in.take(1)
	case "int", "long", "enum":
		in.long()
	case "float":
		in.take(4)
	case "double":
		in.take(8)
	case "string", "bytes", "fixed":
		in.bytes(a)
	case "union":
		return in.skip(a.parts[in.index(len(a.parts))])
	case "record":
		for i := 0; i < len(a.parts) && err == nil; i++ {
			err = in.skip(a.parts[i])
		}
	case "array", "map":
		return in.items(func() error {
			if a.kind == "map" {
				in.bytes(a)
			}
			return in.skip(a.parts[0])
		})
	}
	return err
}

type avroReader func(*table.Builder) error

func newAvroDecoder(o AvroOptions, rows *table.Rows) (MessageDecoder, error) {
	record, err := o.record(rows.Table)
	if err != nil {
		return nil, err
	}
	in := new(avroInput)
	read, err := in.fields(record, rows.Table.RowType(), func(column int) bool { return rows.Table.Columns[column].NotNull })
	return func(message []byte) error {
		const headerSize = 5
		if in.data, in.broken = message, false; o.StripHeader && in.take(headerSize)[0] != 0 {
			return errors.New("the message has no header of a schema registry; remove strip_schema_registry_header")
		}
		err := read(rows.Columns)
		if in.broken || err == nil && len(in.data) > 0 {
			return errAvroLayout
		}
		if err == nil {
			rows.End(table.Insert)
		}
		return err
	}, err
}

// fields reads a record into the columns of the same names, and passes over its other fields.
func (in *avroInput) fields(a *avroType, t table.Type, notNull func(column int) bool) (func([]*table.Builder) error, error) {
	readers, columns := make([]avroReader, len(a.parts)), make([]int, len(a.parts))
	for column, f := range t.Fields {
		i := slices.Index(a.names, f.Name)
		if i < 0 {
			return nil, fmt.Errorf("avro_schema has no field %q", f.Name)
		}
		read, err := in.reader(a.parts[i], f.Type, notNull(column))
		if err != nil {
			return nil, inColumn(f.Name, err)
		}
		readers[i], columns[i] = read, column
	}
	return func(to []*table.Builder) (err error) {
		for i, read := range readers {
			if read == nil {
				err = in.skip(a.parts[i])
			} else {
				err = read(to[columns[i]])
			}
			if err != nil {
				return inColumn(a.names[i], err)
			}
		}
		return nil
	}, nil
}

func (in *avroInput) reader(a *avroType, t table.Type, notNull bool) (avroReader, error) {
	switch {
	case a.kind == "null" && notNull:
		return func(*table.Builder) error { return errNullInNotNull }, nil
	case a.kind == "null":
		return func(b *table.Builder) error { b.Null(); return nil }, nil
	case a.kind == "union" && len(a.parts) > 0:
		return in.unionReader(a, t, notNull)
	case a.kind == "record" && t.ID == table.Row:
		read, err := in.fields(a, t, func(int) bool { return false })
		return func(b *table.Builder) error { return closed(b, read(b.Children)) }, err
	case a.kind == "array" && t.ID == table.Array:
		item, err := in.reader(a.parts[0], t.Fields[0].Type, false)
		return func(b *table.Builder) error { return closed(b, in.items(func() error { return item(b.Children[0]) })) }, err
	case a.kind == "map" && t.ID == table.Map:
		key, keyErr := in.reader(&avroType{kind: "string"}, t.Fields[0].Type, true)
		value, err := in.reader(a.parts[0], t.Fields[1].Type, false)
		return func(b *table.Builder) error {
			return closed(b, in.items(func() error { return errors.Join(key(b.Children[0]), value(b.Children[1])) }))
		}, errors.Join(keyErr, err)
	case !t.Nested():
		if read := in.scalarReader(a, t); read != nil {
			return read, nil
		}
	}
	return nil, fmt.Errorf("an Avro %s cannot be read as %s", a, t)
}

// unionReader needs one branch that suits the column. A value of another is a bad row.
func (in *avroInput) unionReader(a *avroType, t table.Type, notNull bool) (_ avroReader, unfit error) {
	branches, fits := make([]avroReader, len(a.parts)), false
	for i, part := range a.parts {
		read, err := in.reader(part, t, notNull)
		if err != nil {
			unfit, read = err, func(*table.Builder) error { return err }
		}
		branches[i], fits = read, fits || err == nil && part.kind != "null"
	}
	if fits {
		unfit = nil
	}
	return func(b *table.Builder) error { return branches[in.index(len(branches))](b) }, unfit
}

// scalarReader returns nil for types that do not suit each other.
func (in *avroInput) scalarReader(a *avroType, t table.Type) avroReader {
	parse := scalar.NewParser(t, scalar.Style{})
	whole, raw := a.kind == "int" || a.kind == "long", a.kind == "bytes" || a.kind == "fixed"
	switch {
	case a.kind == "boolean" && t.ID == table.Boolean:
		return func(b *table.Builder) error { b.Bool(in.take(1)[0] != 0); return nil }
	case whole && a.unitFor(t.ID) > 0:
		return in.timeReader(a, t)
	case whole && t.Integer():
		least, most := scalar.IntegerRange(t.ID)
		return func(b *table.Builder) error {
			value := in.long()
			if value < least || value > most {
				return mismatch(t, strconv.AppendInt(nil, value, 10), "it is out of range")
			}
			b.Int(value)
			return nil
		}
	case whole && t.Numeric():
		return func(b *table.Builder) error {
			in.text = strconv.AppendInt(in.text[:0], in.long(), 10)
			return parse(b, in.text)
		}
	case a.kind == "float" && (t.ID == table.Float || t.ID == table.Double):
		return func(b *table.Builder) error {
			b.Float(float64(math.Float32frombits(binary.LittleEndian.Uint32(in.take(4)))))
			return nil
		}
	case a.kind == "double" && t.ID == table.Double:
		return func(b *table.Builder) error {
			b.Float(math.Float64frombits(binary.LittleEndian.Uint64(in.take(8))))
			return nil
		}
	case raw && t.ID == table.Bytes:
		return func(b *table.Builder) error { b.Bytes(in.bytes(a)); return nil }
	case raw && a.logical == "decimal" && (t.Numeric() || t.ID == table.String):
		return in.decimalReader(a, t, parse)
	case a.kind == "enum" && len(a.names) > 0:
		return func(b *table.Builder) error { return parse(b, []byte(a.names[in.index(len(a.names))])) }
	case a.kind == "string":
		return func(b *table.Builder) error {
			text := in.bytes(a)
			if !utf8.Valid(text) {
				return errors.New("the string is not UTF-8")
			}
			return parse(b, text)
		}
	}
	return nil
}

func (in *avroInput) timeReader(a *avroType, t table.Type) avroReader {
	const firstDay, lastDay, microsPerDay = -719_528, 2_932_896, 86_400_000_000 // the years 0 to 9999
	least, most, unit := int64(firstDay*microsPerDay), int64((lastDay+1)*microsPerDay-1), a.unitFor(t.ID)
	switch t.ID {
	case table.Date:
		least, most = firstDay, lastDay
	case table.Time:
		least, most = 0, microsPerDay-1
	}
	return func(b *table.Builder) error {
		written := in.long()
		value, exact := rescale(written, unit, 1e3)
		if !exact || value < least || value > most {
			return mismatch(t, strconv.AppendInt(nil, written, 10), "it is out of range, or finer than a microsecond")
		}
		b.Int(value)
		return nil
	}
}

// rescale changes the unit of a time, and reports whether that kept its value.
func rescale(value, from, to int64) (_ int64, exact bool) {
	if from < to {
		return value / (to / from), value%(to/from) == 0
	}
	scaled := value * (from / to)
	return scaled, scaled/(from/to) == value
}

// decimalReader goes through text, so that scales and precisions are reconciled as in any other format.
func (in *avroInput) decimalReader(a *avroType, t table.Type, parse scalar.Parser) avroReader {
	const mostBytes = 64
	var digits, whole big.Int
	return func(b *table.Builder) error {
		data := in.bytes(a)
		if len(data) > mostBytes {
			return mismatch(t, data, "it has too many digits")
		}
		if digits.SetBytes(data); len(data) > 0 && data[0] >= 0x80 {
			digits.Sub(&digits, whole.Lsh(whole.SetInt64(1), uint(8*len(data))))
		}
		in.text = digits.Append(in.text[:0], 10)
		sign := max(0, -digits.Sign())
		for len(in.text)-sign <= a.scale {
			in.text = slices.Insert(in.text, sign, '0')
		}
		if a.scale > 0 {
			in.text = slices.Insert(in.text, len(in.text)-a.scale, '.')
		}
		return parse(b, in.text)
	}
}
