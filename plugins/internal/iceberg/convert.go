package iceberg

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"nexus/plugins/internal/parquetfile"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// converter gives a column the type of a field, and calls fail for each value that it makes NULL instead.
type converter func(values arrow.Array, fail func(row int, cause error)) arrow.Array

// copier appends one value in another type.
type copier func(to *table.Builder, from *table.Vector, row int) error

var errRequired = errors.New("it is NULL, and the table requires a value")

// converter matches the parts of a nested column to the field's by the IDs in shape.
func (f form) converter(from table.Type, shape parquetfile.Shape, field ice.NestedField) (converter, error) {
	to, err := f.typeOf(field.Type)
	if err != nil {
		return nil, err
	}
	copyValue, same, err := f.copier(from, shape, field)
	if err != nil {
		return nil, err
	}
	return func(values arrow.Array, fail func(int, error)) arrow.Array {
		if same && (!field.Required || f == reading || values.NullN() == 0) {
			return values
		}
		v, b := table.View(from, values), table.NewBuilder(to)
		b.Reserve(v.Len(), 0)
		for row := range v.Len() {
			if err := copyValue(b, &v, row); err != nil {
				b.Truncate(row)
				b.Null()
				fail(row, err)
			}
		}
		return b.Finish()
	}, nil
}

// copier also reports whether the values need neither a change nor a check below the top.
func (f form) copier(from table.Type, shape parquetfile.Shape, field ice.NestedField) (_ copier, same bool, _ error) {
	to, err := f.typeOf(field.Type)
	var present copier
	switch {
	case err != nil, from.ID == table.Null:
	case from.Nested() && from.ID == to.ID:
		present, same, err = f.nestedCopier(from, shape, partsOf(field.Type))
		same = same && from.Equal(to)
	default:
		if present, same = f.scalarCopier(from, to, field.Type); present == nil {
			err = fmt.Errorf("a %s does not fit a %s", from, field.Type)
		}
	}
	return func(to *table.Builder, from *table.Vector, row int) error {
		switch {
		case !from.IsNull(row):
			return present(to, from, row)
		case field.Required && f == writing:
			return errRequired
		}
		to.Null()
		return nil
	}, same, err
}

func (f form) nestedCopier(from table.Type, shape parquetfile.Shape, parts []ice.NestedField) (_ copier, same bool, _ error) {
	places, copiers, defaults := make([]int, len(parts)), make([]copier, len(parts)), make([]*table.Vector, len(parts))
	same = true
	for i, part := range parts {
		if places[i] = i; from.ID == table.Row {
			places[i] = slices.IndexFunc(shape.Parts, func(s parquetfile.Shape) bool { return s.ID == part.ID })
		}
		var err error
		partSame := false
		if places[i] < 0 {
			defaults[i], err = f.defaultOf(part)
		} else {
			copiers[i], partSame, err = f.copier(from.Fields[places[i]].Type, shape.Parts[places[i]], part)
		}
		if err != nil {
			return nil, false, fmt.Errorf("in %s: %w", part.Name, err)
		}
		checked := f == writing && part.Required && (from.ID != table.Map || i > 0)
		same = same && partSame && places[i] == i && !checked
	}
	return func(to *table.Builder, v *table.Vector, row int) error {
		first, end := v.Range(row)
		for i, child := range to.Children {
			for at := first; at < end; at++ {
				if places[i] < 0 {
					child.Copy(defaults[i], 0)
				} else if err := copiers[i](child, &v.Children[places[i]], at); err != nil {
					return fmt.Errorf("in %s: %w", parts[i].Name, err)
				}
			}
		}
		to.Close()
		return nil
	}, same, nil
}

func copyAsItIs(to *table.Builder, from *table.Vector, row int) error {
	to.Copy(from, row)
	return nil
}

func isTimestamp(t table.Type) bool { return t.ID == table.Timestamp || t.ID == table.TimestampTZ }

// scalarCopier returns nil if the type does not take the values.
func (f form) scalarCopier(from, to table.Type, declared ice.Type) (_ copier, same bool) {
	fixed, isFixed := declared.(ice.FixedType)
	switch {
	case isUUID(declared) && f == writing && from.ID == table.String:
		return parseUUID, false
	case isUUID(declared) && f == reading && from.ID == table.Bytes:
		return printUUID, false
	case isUUID(declared) && f == writing:
		return nil, false
	case isFixed && f == writing && from.ID == table.Bytes:
		return func(to *table.Builder, from *table.Vector, row int) error {
			if n := len(from.Bytes(row)); n != fixed.Len() {
				return fmt.Errorf("it has %d bytes, and the table has %s", n, fixed)
			}
			return copyAsItIs(to, from, row)
		}, false
	case from.Equal(to):
		return copyAsItIs, true
	case holds(to, from):
		return widenNumber, false
	case f == writing:
		return nil, false
	// What remains are files that other programs wrote before they were added to a table.
	case isTimestamp(from) && isTimestamp(to), from.ID == table.String && to.ID == table.Bytes:
		return copyAsItIs, false
	case from.ID == table.Bytes && to.ID == table.String:
		return func(to *table.Builder, from *table.Vector, row int) error {
			if !utf8.Valid(from.Bytes(row)) {
				return errors.New("a string is not UTF-8")
			}
			return copyAsItIs(to, from, row)
		}, false
	case from.ID == table.Date && to.ID == table.Timestamp:
		return func(to *table.Builder, from *table.Vector, row int) error {
			to.Int(from.Int(row) * scalar.MicrosPerDay)
			return nil
		}, false
	}
	return nil, false
}

func widenNumber(to *table.Builder, from *table.Vector, row int) error {
	switch {
	case from.Type.ID == table.Decimal:
		to.Decimal(from.Decimal(row).IncreaseScaleBy(int32(to.Type.Scale - from.Type.Scale)))
	case from.Type.ID == table.Float:
		to.Float(from.Float(row))
	case to.Type.ID == table.Decimal:
		to.Decimal(decimal256.FromI64(from.Int(row)).IncreaseScaleBy(int32(to.Type.Scale)))
	case to.Type.ID == table.Double:
		to.Float(float64(from.Int(row)))
	default:
		to.Int(from.Int(row))
	}
	return nil
}

func parseUUID(to *table.Builder, from *table.Vector, row int) error {
	id, err := uuid.ParseBytes(from.Bytes(row))
	if err != nil {
		return fmt.Errorf("%s is not a uuid", scalar.Quote(from.Bytes(row)))
	}
	to.Bytes(id[:])
	return nil
}

func printUUID(to *table.Builder, from *table.Vector, row int) error {
	id, err := uuid.FromBytes(from.Bytes(row))
	to.String(id.String())
	return err
}
