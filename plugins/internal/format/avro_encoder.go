package format

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// avroWriter appends one value.
type avroWriter func(dst []byte, v *table.Vector, i int) ([]byte, error)

type avroEncoder struct {
	write   func(dst []byte, columns []table.Vector, i int) ([]byte, error)
	columns []table.Vector
}

func newAvroEncoder(o AvroOptions, t *table.Table) (Encoder, error) {
	if o.StripHeader {
		return nil, errors.New("strip_schema_registry_header is for a source; remove it")
	}
	record, err := o.record(t)
	if err != nil {
		return nil, err
	}
	write, err := avroFields(record, t.RowType())
	return &avroEncoder{write: write}, err
}

func (e *avroEncoder) Load(b table.Batch) { e.columns = b.Vectors() }

func (e *avroEncoder) Append(dst []byte, row int) ([]byte, error) {
	longer, err := e.write(dst, e.columns, row)
	if err != nil {
		return dst, err
	}
	return longer, nil
}

func avroFields(a *avroType, t table.Type) (func([]byte, []table.Vector, int) ([]byte, error), error) {
	writers, columns := make([]avroWriter, len(a.parts)), make([]int, len(a.parts))
	for column, f := range t.Fields {
		i := slices.Index(a.names, f.Name)
		if i < 0 {
			return nil, fmt.Errorf("avro_schema has no field %q; add it, or leave the column out", f.Name)
		}
		write, err := avroNullable(a.parts[i], f.Type)
		if err != nil {
			return nil, inColumn(f.Name, err)
		}
		writers[i], columns[i] = write, column
	}
	if i := slices.IndexFunc(writers, func(w avroWriter) bool { return w == nil }); i >= 0 {
		return nil, fmt.Errorf("there is no column for the field %q of avro_schema", a.names[i])
	}
	return func(dst []byte, from []table.Vector, row int) (_ []byte, err error) {
		for i, write := range writers {
			if dst, err = write(dst, &from[columns[i]], row); err != nil {
				return dst, inColumn(a.names[i], err)
			}
		}
		return dst, nil
	}, nil
}

var errAvroNull = errors.New("the Avro schema admits no NULL here; set avro_row_nullable for a row, or give the field a union with null in avro_schema")

// avroNullable takes NULL too. Of a union it uses null, and the first other branch that suits.
func avroNullable(a *avroType, t table.Type) (avroWriter, error) {
	branches, isUnion := []*avroType{a}, a.kind == "union"
	if isUnion {
		branches = a.parts
	}
	null, chosen := slices.IndexFunc(branches, func(b *avroType) bool { return b.kind == "null" }), -1
	var write avroWriter
	err := fmt.Errorf("%s cannot be written as an Avro %s", t, a)
	for err != nil && chosen+1 < len(branches) {
		if chosen++; chosen != null {
			write, err = avroValue(branches[chosen], t)
		}
	}
	if t.ID == table.Null {
		err = nil
	}
	return func(dst []byte, v *table.Vector, i int) ([]byte, error) {
		branch, isNull := chosen, t.ID == table.Null || v.IsNull(i)
		if isNull {
			branch = null
		}
		if isUnion {
			dst = binary.AppendVarint(dst, int64(branch))
		}
		switch {
		case branch < 0:
			return dst, errAvroNull
		case isNull:
			return dst, nil
		}
		return write(dst, v, i)
	}, err
}

func appendAvroBytes(dst, data []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

func avroValue(a *avroType, t table.Type) (avroWriter, error) {
	switch {
	case a.kind == "record" && t.ID == table.Row:
		write, err := avroFields(a, t)
		return func(dst []byte, v *table.Vector, i int) ([]byte, error) { return write(dst, v.Children, i) }, err
	case a.kind == "array" && t.ID == table.Array, a.kind == "map" && t.ID == table.Map:
		return avroItems(a, t)
	case t.Nested():
	case a.kind == "boolean" && t.ID == table.Boolean:
		return func(dst []byte, v *table.Vector, i int) ([]byte, error) {
			if v.Bool(i) {
				return append(dst, 1), nil
			}
			return append(dst, 0), nil
		}, nil
	case (a.kind == "int" || a.kind == "long") && a.unitFor(t.ID) > 0:
		unit := a.unitFor(t.ID)
		return func(dst []byte, v *table.Vector, i int) ([]byte, error) {
			value, exact := rescale(v.Int(i), 1e3, unit)
			if !exact {
				return dst, fmt.Errorf("%s does not fit Avro's %s; set avro_schema, with microseconds for this field", scalar.NewPrinter(t, scalar.Style{})(nil, v, i), a.logical)
			}
			return binary.AppendVarint(dst, value), nil
		}, nil
	case t.Integer() && (a.kind == "long" || a.kind == "int" && t.ID != table.BigInt):
		return func(dst []byte, v *table.Vector, i int) ([]byte, error) {
			return binary.AppendVarint(dst, v.Int(i)), nil
		}, nil
	case a.kind == "float" && t.ID == table.Float:
		return func(dst []byte, v *table.Vector, i int) ([]byte, error) {
			return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float(i)))), nil
		}, nil
	case a.kind == "double" && (t.ID == table.Float || t.ID == table.Double):
		return func(dst []byte, v *table.Vector, i int) ([]byte, error) {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float(i))), nil
		}, nil
	case a.kind == "bytes" && a.logical == "decimal":
		if t.ID == table.Decimal && a.scale == t.Scale && a.precision >= t.Precision {
			return appendAvroDecimal, nil
		}
	case a.kind == "string" && t.ID == table.String, a.kind == "bytes" && t.ID == table.Bytes:
		return func(dst []byte, v *table.Vector, i int) ([]byte, error) { return appendAvroBytes(dst, v.Bytes(i)), nil }, nil
	case a.kind == "enum" && t.ID == table.String:
		return func(dst []byte, v *table.Vector, i int) ([]byte, error) {
			symbol := slices.Index(a.names, string(v.Bytes(i)))
			if symbol < 0 {
				return dst, fmt.Errorf("%s is no symbol of the enum in avro_schema", scalar.Quote(v.Bytes(i)))
			}
			return binary.AppendVarint(dst, int64(symbol)), nil
		}, nil
	}
	return nil, fmt.Errorf("%s cannot be written as an Avro %s", t, a)
}

// appendAvroDecimal writes the shortest two's complement, as Java does.
func appendAvroDecimal(dst []byte, v *table.Vector, i int) ([]byte, error) {
	var space [32]byte
	for word, value := range v.Decimal(i).Array() {
		binary.BigEndian.PutUint64(space[24-8*word:], value)
	}
	data := space[:]
	for len(data) > 1 && data[0] == byte(int8(data[1])>>7) {
		data = data[1:]
	}
	return appendAvroBytes(dst, data), nil
}

func avroItems(a *avroType, t table.Type) (avroWriter, error) {
	last := len(t.Fields) - 1
	write, err := avroNullable(a.parts[0], t.Fields[last].Type)
	var printKey scalar.Printer
	if key := t.Fields[0].Type; t.ID == table.Map && key.Nested() {
		return nil, fmt.Errorf("the keys of an Avro map cannot be %s", key)
	} else if t.ID == table.Map {
		printKey = scalar.NewPrinter(key, scalar.Style{})
	}
	var key []byte
	return func(dst []byte, v *table.Vector, i int) (_ []byte, err error) {
		from, to := v.Range(i)
		if to > from {
			dst = binary.AppendVarint(dst, int64(to-from))
		}
		for j := from; j < to && err == nil; j++ {
			if printKey != nil {
				key = printKey(key[:0], &v.Children[0], j)
				dst = appendAvroBytes(dst, key)
			}
			dst, err = write(dst, &v.Children[last], j)
		}
		return append(dst, 0), err
	}, err
}
