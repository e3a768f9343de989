package iceberg

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// Single values are kept here in the binary form that manifests use for bounds, except that an
// integer may have either width.

func integerOf(value []byte) int64 {
	if len(value) >= 8 {
		return int64(binary.LittleEndian.Uint64(value))
	}
	var word [4]byte
	copy(word[:], value)
	return int64(int32(binary.LittleEndian.Uint32(word[:])))
}

func digitsOf(value []byte) *big.Int {
	n := new(big.Int).SetBytes(value)
	if len(value) > 0 && int8(value[0]) < 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return n
}

func binaryOfDigits(n decimal128.Num) []byte {
	value := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(n.HighBits())), n.LowBits())
	for len(value) > 1 && value[0] == byte(int8(value[1])>>7) {
		value = value[1:]
	}
	return value
}

// orderOf returns nil for a type whose bounds are not used.
func orderOf(t ice.Type) func(a, b []byte) int {
	switch t.(type) {
	case ice.Int32Type, ice.Int64Type, ice.DateType, ice.TimeType, ice.TimestampTzType:
		return func(a, b []byte) int { return cmp.Compare(integerOf(a), integerOf(b)) }
	case ice.TimestampType:
		micros := func(value []byte) int64 {
			if len(value) < 8 { // the column was a date then
				return integerOf(value) * scalar.MicrosPerDay
			}
			return integerOf(value)
		}
		return func(a, b []byte) int { return cmp.Compare(micros(a), micros(b)) }
	case ice.DecimalType:
		return func(a, b []byte) int { return digitsOf(a).Cmp(digitsOf(b)) }
	case ice.StringType, ice.BinaryType, ice.FixedType, ice.BooleanType:
		return bytes.Compare
	}
	return nil
}

// literalOf returns a value that is not NULL, of a vector that suits the type.
func literalOf(t ice.Type, v *table.Vector, row int) ice.Literal {
	switch t := t.(type) {
	case ice.BooleanType:
		return ice.BoolLiteral(v.Bool(row))
	case ice.Int32Type:
		return ice.Int32Literal(v.Int(row))
	case ice.Float32Type:
		return ice.Float32Literal(v.Float(row))
	case ice.Float64Type:
		return ice.Float64Literal(v.Float(row))
	case ice.DateType:
		return ice.DateLiteral(v.Int(row))
	case ice.TimeType:
		return ice.TimeLiteral(v.Int(row))
	case ice.TimestampType, ice.TimestampTzType:
		return ice.TimestampLiteral(v.Int(row))
	case ice.StringType:
		return ice.StringLiteral(v.Bytes(row))
	case ice.BinaryType, ice.FixedType:
		return ice.BinaryLiteral(append([]byte{}, v.Bytes(row)...))
	case ice.UUIDType:
		return ice.UUIDLiteral(v.Bytes(row))
	case ice.DecimalType:
		words := v.Decimal(row).Array()
		return ice.DecimalLiteral{Val: decimal128.New(int64(words[1]), words[0]), Scale: t.Scale()}
	}
	return ice.Int64Literal(v.Int(row))
}

// binaryOf returns the binary form of a partition's value, whichever way the library holds it, or nil for NULL.
func binaryOf(value any) []byte {
	integer := func(n int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(n)) }
	switch v := value.(type) {
	case ice.Literal:
		return binaryOf(v.Any())
	case bool:
		if v {
			return []byte{1}
		}
		return []byte{0}
	case int:
		return integer(int64(v))
	case int32:
		return integer(int64(v))
	case int64:
		return integer(v)
	case ice.Date:
		return integer(int64(v))
	case ice.Time:
		return integer(int64(v))
	case ice.Timestamp:
		return integer(int64(v))
	case ice.TimestampNano:
		return integer(int64(v))
	case float32:
		return binaryOf(float64(v))
	case float64:
		return integer(int64(math.Float64bits(v)))
	case string:
		return append([]byte{}, v...)
	case []byte:
		return append([]byte{}, v...)
	case uuid.UUID:
		return v[:]
	case ice.Decimal:
		return binaryOfDigits(v.Val)
	case nil:
		return nil
	}
	return fmt.Append(nil, value)
}

// vectorOf returns a vector of one value, from what binaryOf gave.
func (f form) vectorOf(t ice.Type, value []byte) (*table.Vector, error) {
	own, err := f.typeOf(t)
	if err != nil {
		return nil, err
	}
	b := table.NewBuilder(own)
	switch {
	case value == nil:
		b.Null()
	case isUUID(t) && f == reading:
		var id uuid.UUID
		copy(id[:], value)
		b.String(id.String())
	case own.ID == table.Boolean:
		b.Bool(value[0] != 0)
	case own.ID == table.String || own.ID == table.Bytes:
		b.Bytes(value)
	case own.ID == table.Decimal:
		b.Decimal(decimal256.FromBigInt(digitsOf(value)))
	case own.ID == table.Float || own.ID == table.Double:
		b.Float(math.Float64frombits(uint64(integerOf(value))))
	default:
		b.Int(integerOf(value))
	}
	return new(table.View(own, b.Finish())), nil
}

// defaultOf returns the value of a field in rows that lack it.
func (f form) defaultOf(field ice.NestedField) (*table.Vector, error) {
	written := field.InitialDefault
	if f == writing {
		written = field.WriteDefault
	}
	own, err := f.typeOf(field.Type)
	text := fmt.Sprint(written)
	if number, ok := written.(float64); ok {
		text = strconv.FormatFloat(number, 'f', -1, 64)
	}
	switch {
	case err != nil:
		return nil, err
	case written == nil && field.Required:
		return nil, errors.New("the table requires a value, and the rows have no such column")
	case written == nil:
		return f.vectorOf(field.Type, nil)
	case own.Nested():
		return nil, errors.New("it has a nested default, which Nexus cannot fill in")
	case own.ID == table.Bytes:
		value, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		if err != nil {
			return nil, fmt.Errorf("its default: %w", err)
		}
		return f.vectorOf(field.Type, value)
	}
	return ParseValue(own, text)
}

// ParseValue returns a vector of one value of a type that is not nested.
func ParseValue(t table.Type, text string) (*table.Vector, error) {
	b := table.NewBuilder(t)
	if t.ID == table.Bytes {
		b.String(text)
	} else if err := scalar.NewParser(t, scalar.Style{})(b, []byte(text)); err != nil {
		return nil, fmt.Errorf("its default: %w", err)
	}
	return new(table.View(t, b.Finish())), nil
}

// Repeat returns a column that has the first value of a vector in every row.
func Repeat(value *table.Vector, rows int) arrow.Array {
	b := table.NewBuilder(value.Type)
	for range rows {
		b.Copy(value, 0)
	}
	return b.Finish()
}
