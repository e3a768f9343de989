// Package table is the data model: types, tables, and batches of rows in Arrow form. Arrow memory
// belongs to the garbage collector, so nothing is ever released. It imports nothing else from this module.
package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// TypeID names a type without its parameters.
type TypeID uint8

// The types. Times have microseconds. A Timestamp is a wall clock, and a TimestampTZ an instant.
const (
	Null TypeID = iota
	Boolean
	TinyInt
	SmallInt
	Int
	BigInt
	Float
	Double
	Decimal
	String
	Bytes
	Date
	Time
	Timestamp
	TimestampTZ
	Array
	Map
	Row
)

var typeNames = []string{
	"null", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "decimal", "string", "bytes",
	"date", "time", "timestamp", "timestamp_tz", "array", "map", "row",
}

func (id TypeID) String() string { return typeNames[id] }

// Limits on types.
const (
	MaxPrecision    = 76
	MaxTypeDepth    = 64
	maxDecimal128   = 38
	decimal128Bytes = 16
)

// Type is the type of a column, or of a part of one.
type Type struct {
	ID               TypeID
	Precision, Scale int
	// Fields are a row's fields, an array's element, or a map's key and value.
	Fields []Field
}

// Field is a named part of a type.
type Field struct {
	Name string
	Type Type
}

// Of returns a type that has no parameters.
func Of(id TypeID) Type { return Type{ID: id} }

// DecimalOf returns decimal(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{ID: Decimal, Precision: precision, Scale: scale}
}

// ArrayOf returns array<element>.
func ArrayOf(element Type) Type { return Type{ID: Array, Fields: []Field{{"element", element}}} }

// MapOf returns map<key, value>.
func MapOf(key, value Type) Type {
	return Type{ID: Map, Fields: []Field{{"key", key}, {"value", value}}}
}

// RowOf returns a row of fields.
func RowOf(fields ...Field) Type { return Type{ID: Row, Fields: fields} }

// Nested reports whether t is an array, a map or a row.
func (t Type) Nested() bool { return t.ID >= Array }

// Integer reports whether t is one of the four integer types.
func (t Type) Integer() bool { return t.ID >= TinyInt && t.ID <= BigInt }

// Numeric reports whether t is an integer, a float or a decimal.
func (t Type) Numeric() bool { return t.ID >= TinyInt && t.ID <= Decimal }

// Equal reports whether two types are the same, field names included.
func (t Type) Equal(other Type) bool {
	return t.ID == other.ID && t.Precision == other.Precision && t.Scale == other.Scale &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

var plainName = regexp.MustCompile(`^\w+$`)

// String spells the type as a job file does, and ParseType reads it back.
func (t Type) String() string {
	switch t.ID {
	case Decimal:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	case Array:
		return fmt.Sprintf("array<%s>", t.Fields[0].Type)
	case Map:
		return fmt.Sprintf("map<%s, %s>", t.Fields[0].Type, t.Fields[1].Type)
	case Row:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			if !plainName.MatchString(f.Name) {
				f.Name = strconv.Quote(f.Name)
			}
			fields[i] = f.Name + " = " + f.Type.String()
		}
		return "{" + strings.Join(fields, ", ") + "}"
	}
	return t.ID.String()
}

// MarshalText stores a type as its spelling.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a type's spelling.
func (t *Type) UnmarshalText(text []byte) (err error) {
	*t, err = ParseType(string(text))
	return err
}

var scalarArrowTypes = [...]arrow.DataType{
	Null: arrow.Null, Boolean: arrow.FixedWidthTypes.Boolean,
	TinyInt: arrow.PrimitiveTypes.Int8, SmallInt: arrow.PrimitiveTypes.Int16,
	Int: arrow.PrimitiveTypes.Int32, BigInt: arrow.PrimitiveTypes.Int64,
	Float: arrow.PrimitiveTypes.Float32, Double: arrow.PrimitiveTypes.Float64,
	String: arrow.BinaryTypes.String, Bytes: arrow.BinaryTypes.Binary,
	Date: arrow.FixedWidthTypes.Date32, Time: arrow.FixedWidthTypes.Time64us,
	Timestamp:   &arrow.TimestampType{Unit: arrow.Microsecond},
	TimestampTZ: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
}

// Arrow returns the type's one Arrow form.
func (t Type) Arrow() arrow.DataType {
	switch t.ID {
	case Decimal:
		if t.Precision > maxDecimal128 {
			return &arrow.Decimal256Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
		}
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case Array:
		return arrow.ListOf(t.Fields[0].Type.Arrow())
	case Map:
		return arrow.MapOf(t.Fields[0].Type.Arrow(), t.Fields[1].Type.Arrow())
	case Row:
		fields := make([]arrow.Field, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = arrow.Field{Name: f.Name, Type: f.Type.Arrow(), Nullable: true}
		}
		return arrow.StructOf(fields...)
	}
	return scalarArrowTypes[t.ID]
}

// width is the number of bytes that a Builder stores for each value, or 0 where that varies.
func (t Type) width() int {
	switch t.ID {
	case Null, Boolean, TinyInt, Row:
		return 1
	case SmallInt:
		return 2
	case Int, Float, Date:
		return 4
	case BigInt, Double, Time, Timestamp, TimestampTZ:
		return 8
	case Decimal:
		if t.Precision > maxDecimal128 {
			return 2 * decimal128Bytes
		}
		return decimal128Bytes
	}
	return 0
}
