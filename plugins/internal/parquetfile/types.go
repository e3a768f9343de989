// Package parquetfile reads and writes Parquet files as batches.
package parquetfile

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/extensions"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

var scalarTypes = map[arrow.Type]table.Type{
	arrow.NULL: table.Of(table.Null), arrow.BOOL: table.Of(table.Boolean),
	arrow.INT8: table.Of(table.TinyInt), arrow.INT16: table.Of(table.SmallInt),
	arrow.INT32: table.Of(table.Int), arrow.INT64: table.Of(table.BigInt),
	arrow.UINT8: table.Of(table.SmallInt), arrow.UINT16: table.Of(table.Int),
	arrow.UINT32: table.Of(table.BigInt), arrow.UINT64: table.DecimalOf(20, 0),
	arrow.FLOAT16: table.Of(table.Float), arrow.FLOAT32: table.Of(table.Float), arrow.FLOAT64: table.Of(table.Double),
	arrow.STRING: table.Of(table.String), arrow.BINARY: table.Of(table.Bytes), arrow.FIXED_SIZE_BINARY: table.Of(table.Bytes),
	arrow.DATE32: table.Of(table.Date), arrow.TIME32: table.Of(table.Time), arrow.TIME64: table.Of(table.Time),
}

// typeOf maps what arrow-go makes of a Parquet type to the type that holds all of its values. The
// other direction is table.Type.Arrow.
func typeOf(from arrow.DataType, depth int) (table.Type, error) {
	var parts []arrow.Field
	t := table.RowOf()
	switch from := from.(type) {
	case arrow.DecimalType:
		return table.DecimalOf(int(from.GetPrecision()), int(from.GetScale())), nil
	case *arrow.TimestampType:
		if from.TimeZone != "" {
			return table.Of(table.TimestampTZ), nil
		}
		return table.Of(table.Timestamp), nil
	case *extensions.UUIDType:
		return table.Of(table.String), nil
	case arrow.ExtensionType:
		return typeOf(from.StorageType(), depth)
	case *arrow.MapType:
		t.ID, parts = table.Map, []arrow.Field{{Name: "key", Type: from.KeyType()}, {Name: "value", Type: from.ItemType()}}
	case *arrow.ListType:
		t.ID, parts = table.Array, []arrow.Field{{Name: "element", Type: from.Elem()}}
	case *arrow.StructType:
		parts = from.Fields()
	default:
		if t, ok := scalarTypes[from.ID()]; ok {
			return t, nil
		}
	}
	if len(parts) == 0 || depth >= table.MaxTypeDepth {
		return t, fmt.Errorf("Nexus has no type for %s", from) //nolint:staticcheck // a name
	}
	for _, part := range parts {
		inner, err := typeOf(part.Type, depth+1)
		if err != nil {
			return t, err
		}
		t.Fields = append(t.Fields, table.Field{Name: part.Name, Type: inner})
	}
	if t.ID == table.Map && t.Fields[0].Type.Nested() {
		return t, fmt.Errorf("a map's key cannot be %s", t.Fields[0].Type)
	}
	return t, nil
}

// conform gives an array the one Arrow form of its type t. Arrays that have it already are not copied.
func conform(values arrow.Array, t table.Type) (arrow.Array, error) {
	want := t.Arrow()
	if extension, ok := values.(array.ExtensionArray); ok {
		if _, isUUID := values.(*extensions.UUIDArray); !isUUID {
			values = extension.Storage()
		}
	}
	if t.Nested() {
		return conformNested(values.Data(), t, want)
	}
	if text, ok := values.(*array.String); ok && text.Len() > 0 && !scalar.ValidUTF8(text.ValueBytes()) {
		return nil, errors.New("a string is not UTF-8")
	}
	if arrow.TypeEqual(values.DataType(), want) {
		return values, nil
	}
	b := table.NewBuilder(t)
	for i := range values.Len() {
		if values.IsNull(i) {
			b.Null()
		} else if err := convert(b, values, i); err != nil {
			return nil, err
		}
	}
	return b.Finish(), nil
}

func conformNested(data arrow.ArrayData, t table.Type, want arrow.DataType) (arrow.Array, error) {
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		var conformed arrow.Array
		var err error
		if t.ID == table.Map {
			conformed, err = conformNested(child, table.RowOf(t.Fields...), want.(*arrow.MapType).Elem())
		} else {
			conformed, err = conform(array.MakeFromData(child), t.Fields[i].Type)
		}
		if err != nil {
			return nil, err
		}
		children[i] = conformed.Data()
	}
	return array.MakeFromData(array.NewData(want, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())), nil
}

func convert(b *table.Builder, values arrow.Array, i int) error {
	switch values := values.(type) {
	case *array.Uint8:
		b.Int(int64(values.Value(i)))
	case *array.Uint16:
		b.Int(int64(values.Value(i)))
	case *array.Uint32:
		b.Int(int64(values.Value(i)))
	case *array.Uint64:
		b.Decimal(decimal256.FromU64(values.Value(i)))
	case *array.Float16:
		b.Float(float64(values.Value(i).Float32()))
	case *array.Decimal256:
		b.Decimal(values.Value(i))
	case *array.FixedSizeBinary:
		b.Bytes(values.Value(i))
	case *extensions.UUIDArray:
		b.String(values.ValueStr(i))
	case *array.Time32:
		return appendMicros(b, int64(values.Value(i)), values.DataType())
	case *array.Time64:
		return appendMicros(b, int64(values.Value(i)), values.DataType())
	case *array.Timestamp:
		return appendMicros(b, int64(values.Value(i)), values.DataType())
	default:
		return fmt.Errorf("cannot read %s as %s", values.DataType(), b.Type)
	}
	return nil
}

func appendMicros(b *table.Builder, value int64, of arrow.DataType) error {
	const nanosPerMicro = 1000
	unit := of.(arrow.TemporalWithUnit).TimeUnit()
	factor := int64(unit.Multiplier()) / nanosPerMicro
	switch {
	case unit == arrow.Nanosecond && value%nanosPerMicro != 0:
		return fmt.Errorf("%s has nanoseconds, and Nexus holds microseconds; round the column where it is written, or leave it out with read_columns",
			arrow.Timestamp(value).ToTime(unit).Format("2006-01-02 15:04:05.000000000"))
	case unit == arrow.Nanosecond:
		b.Int(value / nanosPerMicro)
	case max(value, -value) > math.MaxInt64/factor:
		return fmt.Errorf("the time %d %s is out of range", value, unit)
	default:
		b.Int(value * factor)
	}
	return nil
}
