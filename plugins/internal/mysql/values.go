package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// What follows is shared by results and the binlog, so that both give the same values.

// Decoder appends the value at the start of data, and returns what follows it.
type Decoder func(data []byte) (rest []byte, err error)

// ErrMalformed is data that does not have the form that it should.
var ErrMalformed = errors.New("the server sent malformed data")

// Recover turns a read past the end of some data into ErrMalformed, which spares each decoder its
// own checks. Defer it.
func Recover(err *error) {
	switch cause := recover().(type) {
	case nil:
	case runtime.Error:
		*err = fmt.Errorf("%w (%w)", ErrMalformed, cause)
	default:
		panic(cause)
	}
}

// LittleEndian reads a number of up to eight bytes.
func LittleEndian(data []byte) (n uint64) {
	for i, b := range data {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// IntegerDecoder reads integers of some bytes.
func IntegerDecoder(width int, unsigned bool, b *table.Builder) Decoder {
	spare := 64 - 8*width
	switch {
	case b.Type.ID == table.Boolean:
		return func(data []byte) ([]byte, error) {
			if data[0] > 1 {
				return data[width:], fmt.Errorf("%d is not a boolean; set int_type_narrowing = false to keep the numbers of a tinyint(1)", int8(data[0]))
			}
			b.Bool(data[0] == 1)
			return data[width:], nil
		}
	case width == 8 && unsigned:
		return func(data []byte) ([]byte, error) {
			b.Decimal(decimal256.FromU64(binary.LittleEndian.Uint64(data)))
			return data[8:], nil
		}
	case width == 8:
		return func(data []byte) ([]byte, error) {
			b.Int(int64(binary.LittleEndian.Uint64(data)))
			return data[8:], nil
		}
	case unsigned:
		return func(data []byte) ([]byte, error) {
			b.Int(int64(LittleEndian(data[:width])))
			return data[width:], nil
		}
	}
	return func(data []byte) ([]byte, error) {
		b.Int(int64(LittleEndian(data[:width])) << spare >> spare)
		return data[width:], nil
	}
}

// FloatDecoder reads the floats or doubles that its builder takes.
func FloatDecoder(b *table.Builder) Decoder {
	if b.Type.ID == table.Float {
		return func(data []byte) ([]byte, error) {
			b.Float(float64(math.Float32frombits(binary.LittleEndian.Uint32(data))))
			return data[4:], nil
		}
	}
	return func(data []byte) ([]byte, error) {
		b.Float(math.Float64frombits(binary.LittleEndian.Uint64(data)))
		return data[8:], nil
	}
}

// Clock returns a time in microseconds.
func Clock(hour, minute, second int) int64 {
	return int64((hour*60+minute)*60+second) * scalar.MicrosPerSecond
}

// Dates appends dates and timestamps. One that no calendar has becomes NULL, and is counted.
type Dates struct {
	To *table.Builder
	// InKey makes such a date an error.
	InKey  bool
	Nulled *int
}

// Append appends a day, with a time of day unless the column is a date.
func (d Dates) Append(year, month, day int, clock int64) error {
	switch days, valid := scalar.Days(year, month, day); {
	case !valid && d.InKey:
		return fmt.Errorf("%04d-%02d-%02d is no date, and a key cannot be NULL; correct the row", year, month, day)
	case !valid:
		d.To.Null()
		*d.Nulled++
	case d.To.Type.ID == table.Date:
		d.To.Int(days)
	default:
		d.To.Int(days*scalar.MicrosPerDay + clock)
	}
	return nil
}

// AppendInstant appends microseconds since 1970. MySQL stores its zero TIMESTAMP as 0.
func (d Dates) AppendInstant(micros int64) error {
	if micros == 0 {
		return d.Append(0, 0, 0, 0)
	}
	d.To.Int(micros)
	return nil
}
