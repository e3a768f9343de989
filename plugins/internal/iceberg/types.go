// Package iceberg is what the Iceberg source and sink share: types, scans, data and delete files,
// snapshots, and upkeep.
//
// iceberg-go supplies the catalogs, the table metadata and the manifests' encoding. Rows are read and
// written here, through parquetfile, and snapshots are put together here, because the library's own
// overwrites and commits do not give the guarantees that a job needs.
package iceberg

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	ice "github.com/apache/iceberg-go"

	"nexus/table"
)

// maxPrecision is the most digits that an Iceberg decimal has.
const maxPrecision = 38

// scalars pairs the types without parameters. In each direction, the first match counts.
var scalars = []struct {
	own     table.TypeID
	iceberg ice.Type
}{
	{table.Boolean, ice.BooleanType{}}, {table.Int, ice.Int32Type{}}, {table.SmallInt, ice.Int32Type{}}, {table.TinyInt, ice.Int32Type{}},
	{table.BigInt, ice.Int64Type{}}, {table.Float, ice.Float32Type{}}, {table.Double, ice.Float64Type{}},
	{table.String, ice.StringType{}}, {table.String, ice.UUIDType{}}, {table.Bytes, ice.BinaryType{}},
	{table.Date, ice.DateType{}}, {table.Time, ice.TimeType{}},
	{table.Timestamp, ice.TimestampType{}}, {table.Timestamp, ice.TimestampNsType{}},
	{table.TimestampTZ, ice.TimestampTzType{}}, {table.TimestampTZ, ice.TimestampTzNsType{}},
}

// form says whether values are on their way out of files or into them. Only a uuid differs: it is
// read as its text, and written as its bytes.
type form bool

const reading, writing form = false, true

func partsOf(t ice.Type) []ice.NestedField {
	if nested, ok := t.(ice.NestedType); ok {
		return nested.Fields()
	}
	return nil
}

func isUUID(t ice.Type) bool { return t.Equals(ice.UUIDType{}) }

// TypeOf returns the type in which a column is read.
func TypeOf(t ice.Type) (table.Type, error) { return reading.typeOf(t) }

func (f form) typeOf(t ice.Type) (own table.Type, _ error) {
	switch t := t.(type) {
	case ice.DecimalType:
		return table.DecimalOf(t.Precision(), t.Scale()), nil
	case ice.FixedType:
		return table.Of(table.Bytes), nil
	case *ice.ListType:
		own.ID = table.Array
	case *ice.MapType:
		own.ID = table.Map
	case *ice.StructType:
		own.ID = table.Row
	default:
		if f == writing && isUUID(t) {
			return table.Of(table.Bytes), nil
		}
		for _, pair := range scalars {
			if pair.iceberg.Equals(t) {
				return table.Of(pair.own), nil
			}
		}
	}
	for _, part := range partsOf(t) {
		inner, err := f.typeOf(part.Type)
		if err != nil {
			return own, err
		}
		own.Fields = append(own.Fields, table.Field{Name: part.Name, Type: inner})
	}
	if len(own.Fields) == 0 || own.ID == table.Map && own.Fields[0].Type.Nested() {
		return own, fmt.Errorf("Nexus has no type for Iceberg's %s", t) //nolint:staticcheck // a name
	}
	return own, nil
}

func (f form) tableOf(name table.Name, fields []ice.NestedField) (*table.Table, error) {
	t := &table.Table{Definition: table.Definition{Name: name}}
	for _, field := range fields {
		own, err := f.typeOf(field.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q of %s: %w", field.Name, name, err)
		}
		t.Columns = append(t.Columns, table.Column{Name: field.Name, ID: strconv.Itoa(field.ID), Type: own, NotNull: field.Required, Comment: field.Doc})
	}
	return t, nil
}

// IDs hands out field IDs. It holds the last one.
type IDs int

// Next returns an unused ID.
func (last *IDs) Next() int {
	*last++
	return int(*last)
}

// NewType returns the type in which a column is created.
func NewType(t table.Type, ids *IDs) (ice.Type, error) {
	for _, pair := range scalars {
		if pair.own == t.ID {
			return pair.iceberg, nil
		}
	}
	switch {
	case t.ID == table.Decimal && t.Precision > maxPrecision:
		return nil, fmt.Errorf("Iceberg cannot hold a %s, since its decimals have at most %d digits", t, maxPrecision) //nolint:staticcheck // a name
	case t.ID == table.Decimal:
		return ice.DecimalTypeOf(t.Precision, t.Scale), nil
	case len(t.Fields) == 0:
		return nil, fmt.Errorf("Iceberg has no type for %s", t) //nolint:staticcheck // a name
	}
	parts := make([]ice.NestedField, len(t.Fields))
	for i, f := range t.Fields {
		inner, err := NewType(f.Type, ids)
		if err != nil {
			return nil, err
		}
		parts[i] = ice.NestedField{ID: ids.Next(), Name: f.Name, Type: inner}
	}
	return nest(t.ID, parts), nil
}

func nest(id table.TypeID, parts []ice.NestedField) ice.Type {
	switch id {
	case table.Array:
		return &ice.ListType{ElementID: parts[0].ID, Element: parts[0].Type, ElementRequired: parts[0].Required}
	case table.Map:
		return &ice.MapType{KeyID: parts[0].ID, KeyType: parts[0].Type, ValueID: parts[1].ID, ValueType: parts[1].Type, ValueRequired: parts[1].Required}
	}
	return &ice.StructType{FieldList: parts}
}

// Names says how names are matched.
type Names struct{ CaseSensitive bool }

// Find returns the position of the field with a name, or -1. The exact spelling wins.
func (n Names) Find(fields []ice.NestedField, name string) int {
	i := slices.IndexFunc(fields, func(f ice.NestedField) bool { return f.Name == name })
	if i < 0 && !n.CaseSensitive {
		return slices.IndexFunc(fields, func(f ice.NestedField) bool { return strings.EqualFold(f.Name, name) })
	}
	return i
}

// Widen returns a type that holds the values of both, and in which existing files can be read: have
// itself, if that is enough. It returns nil if there is none.
func (n Names) Widen(have ice.Type, want table.Type, ids *IDs) ice.Type {
	own, err := TypeOf(have)
	switch {
	case err != nil:
		return nil
	case want.ID == table.Null:
		return have
	case own.Nested() && own.ID == want.ID:
		return n.widenParts(partsOf(have), want, ids)
	case holds(own, want):
		return have
	case own.ID == table.Int && want.ID == table.BigInt, own.ID == table.Float && want.ID == table.Double,
		own.ID == table.Decimal && want.ID == table.Decimal && own.Scale == want.Scale:
		wider, _ := NewType(want, ids)
		return wider
	}
	return nil
}

func (n Names) widenParts(parts []ice.NestedField, want table.Type, ids *IDs) ice.Type {
	parts = slices.Clone(parts)
	for i, f := range want.Fields {
		if want.ID == table.Row {
			i = n.Find(parts, f.Name)
		}
		if i >= 0 {
			parts[i].Type = n.Widen(parts[i].Type, f.Type, ids)
		} else {
			added, _ := NewType(f.Type, ids)
			i, parts = len(parts), append(parts, ice.NestedField{ID: ids.Next(), Name: f.Name, Type: added})
		}
		if parts[i].Type == nil {
			return nil
		}
	}
	return nest(want.ID, parts)
}

// integerDigits is how many digits the greatest value of each integer type has.
var integerDigits = map[table.TypeID]int{table.TinyInt: 3, table.SmallInt: 5, table.Int: 10, table.BigInt: 19}

// holds reports whether one scalar type holds every value of another.
func holds(outer, inner table.Type) bool {
	switch {
	case outer.Nested() || inner.Nested():
		return false
	case outer.Integer() && inner.Integer():
		return outer.ID >= inner.ID
	case outer.ID == table.Decimal && inner.Integer():
		return outer.Precision-outer.Scale >= integerDigits[inner.ID]
	case outer.ID == table.Decimal && inner.ID == table.Decimal:
		return outer.Scale >= inner.Scale && outer.Precision-outer.Scale >= inner.Precision-inner.Scale
	case outer.ID == table.Double && (inner.ID == table.Float || inner.Integer() && inner.ID != table.BigInt):
		return true
	}
	return outer.ID == inner.ID
}
