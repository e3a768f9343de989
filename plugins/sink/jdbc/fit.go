package jdbc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// fit brings one column into the target's type, exactly or not at all. It covers what servers would
// round or cut without a word; the rest they refuse themselves.
type fit struct {
	column           int
	inKey, generated bool
	steps            []step
	// result is the type after the steps.
	result table.Type
}

// step checks a column, and returns the values that replace it, if any, and their type.
type step struct {
	run    func(v *table.Vector) (arrow.Array, error)
	result table.Type
}

func (f *fit) convert(to table.Type, run func(*table.Vector) (arrow.Array, error)) {
	f.steps, f.result = append(f.steps, step{run, to}), to
}

func (f *fit) cast(to table.Type) {
	f.convert(to, func(v *table.Vector) (arrow.Array, error) {
		values, _, err := format.Cast(v, to)
		if err == nil && (to.ID == table.Float || to.ID == table.Double) {
			err = sameNumbers(v, new(table.View(to, values)))
		}
		return values, err
	})
}

func (f *fit) check(each func(v *table.Vector, row int) error) {
	f.convert(f.result, func(v *table.Vector) (arrow.Array, error) {
		for row := range v.Len() {
			if v.IsNull(row) {
				continue
			}
			if err := each(v, row); err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
}

func isTime(id table.TypeID) bool { return id >= table.Date && id <= table.TimestampTZ }

func (s *sink) newFit(from, to table.Column, traits database.Traits, inKey bool) fit {
	f := fit{result: from.Type, inKey: inKey}
	if inKey || traits.Required {
		f.convert(f.result, refuseNull)
	}
	if !traits.Loose {
		s.convertTo(&f, to)
	}
	switch id := f.result.ID; {
	case id == table.String && s.pool.System == database.PostgreSQL:
		f.convert(f.result, refuseNUL)
	case (id == table.Float || id == table.Double) && s.pool.System == database.MySQL:
		f.check(func(v *table.Vector, row int) error {
			if value := v.Float(row); math.IsNaN(value) || math.IsInf(value, 0) {
				return fmt.Errorf("MySQL has no %v", value)
			}
			if !traits.Rounds {
				return nil
			}
			text := strconv.FormatFloat(v.Float(row), 'f', -1, map[table.TypeID]int{table.Float: 32, table.Double: 64}[id])
			if _, decimals, _ := strings.Cut(text, "."); len(decimals) > traits.Digits {
				return fmt.Errorf("%s would be rounded to %d decimals", text, traits.Digits)
			}
			return nil
		})
	case to.Native.Type == "year" && f.result.Integer():
		f.check(func(v *table.Vector, row int) error {
			if year := v.Int(row); year > 0 && year < 100 {
				return fmt.Errorf("MySQL would add a century to the year %d", year)
			}
			return nil
		})
	case isTime(id) && id != table.Date && isTime(to.Type.ID) && traits.Digits < 6 && !traits.Loose:
		unit := int64(math.Pow10(6 - traits.Digits))
		f.check(func(v *table.Vector, row int) error {
			if v.Int(row)%unit != 0 {
				return fmt.Errorf("%s would be rounded in a %s", database.Text(v.Type)(nil, v, row), to.Native.Type)
			}
			return nil
		})
	}
	if f.result.ID == table.String && to.Type.ID == table.String && to.Length > 0 && (from.Length == 0 || from.Length > to.Length) {
		f.check(func(v *table.Vector, row int) error {
			if text := v.Bytes(row); int64(len(text)) > to.Length && int64(utf8.RuneCount(text)) > to.Length {
				return fmt.Errorf("%s is too long for a %s", scalar.Quote(text), to.Native.Type)
			}
			return nil
		})
	}
	return f
}

func (s *sink) convertTo(f *fit, column table.Column) {
	to, zone := column.Type, cmp.Or(s.pool.Zone, time.UTC)
	if f.result.ID == table.String && isTime(to.ID) {
		f.convert(to, parseTimes(to, zone))
	}
	switch from := f.result; {
	case from.ID == table.TimestampTZ && (to.ID == table.Timestamp || to.ID == table.Date):
		f.convert(table.Of(table.Timestamp), shiftTimes(table.Timestamp, func(micros int64) int64 {
			clock, _ := scalar.WallClock(micros, zone)
			return clock
		}))
	case from.ID == table.Timestamp && to.ID == table.TimestampTZ && s.pool.Zone != nil:
		f.convert(to, shiftTimes(to.ID, func(micros int64) int64 { return scalar.Instant(micros, zone) }))
	}
	switch from := f.result; {
	case from.Equal(to), from.ID == table.Null, to.Nested(), from.Nested():
	case to.ID == table.String:
		if from.ID == table.Bytes || from.ID == table.TimestampTZ || column.Length > 0 {
			f.cast(to)
		}
	case to.ID == table.Bytes:
		if from.ID == table.String && !strings.HasPrefix(column.Native.Type, "bit") {
			f.cast(to)
		}
	case from.ID == table.Bytes, from.ID == table.Boolean && to.Numeric():
	case from.Integer() && (to.Integer() || to.ID == table.Decimal), from.ID == table.Decimal && to.ID == table.Decimal && from.Scale <= to.Scale:
	case (from.ID == table.Date || from.ID == table.Timestamp) && (to.ID == table.Timestamp || to.ID == table.TimestampTZ):
	default:
		f.cast(to)
	}
}

// parseTimes reads text. Where an instant is wanted, a wall clock counts as one in the zone.
func parseTimes(to table.Type, zone *time.Location) func(*table.Vector) (arrow.Array, error) {
	return func(v *table.Vector) (arrow.Array, error) {
		b, parse := table.NewBuilder(to), scalar.NewParser(to, scalar.Style{})
		for row := range v.Len() {
			if v.IsNull(row) {
				b.Null()
			} else if err := parse(b, v.Bytes(row)); err != nil {
				clock, clockErr := scalar.ParseTime(table.Timestamp, nil, v.Bytes(row))
				if clockErr != nil || to.ID != table.TimestampTZ {
					return nil, err
				}
				b.Int(scalar.Instant(clock, zone))
			}
		}
		return b.Finish(), nil
	}
}

func shiftTimes(to table.TypeID, shift func(micros int64) int64) func(*table.Vector) (arrow.Array, error) {
	return func(v *table.Vector) (arrow.Array, error) {
		return mapValues(v, table.Of(to), func(b *table.Builder, row int) { b.Int(shift(v.Int(row))) }), nil
	}
}

// mapValues keeps the NULLs of a column, and has add append a value for each other row.
func mapValues(v *table.Vector, to table.Type, add func(b *table.Builder, row int)) arrow.Array {
	b := table.NewBuilder(to)
	for row := range v.Len() {
		if v.IsNull(row) {
			b.Null()
		} else {
			add(b, row)
		}
	}
	return b.Finish()
}

// sameNumbers checks that floats still print as the numbers that they were made from.
func sameNumbers(from, to *table.Vector) error {
	printFrom, printTo := database.Text(from.Type), database.Text(to.Type)
	var before, after []byte
	for row := range from.Len() {
		if from.IsNull(row) {
			continue
		}
		if before, after = printFrom(before[:0], from, row), printTo(after[:0], to, row); bytes.Equal(before, after) {
			continue
		}
		a, _, errA := big.ParseFloat(string(bytes.TrimSpace(before)), 10, 512, big.ToNearestEven)
		b, _, errB := big.ParseFloat(string(after), 10, 512, big.ToNearestEven)
		if errA == nil && errB == nil && a.Cmp(b) != 0 {
			return fmt.Errorf("%s would become %s as a %s", before, after, to.Type)
		}
	}
	return nil
}

func refuseNull(v *table.Vector) (arrow.Array, error) {
	for row := 0; v.HasNulls() && row < v.Len(); row++ {
		if v.IsNull(row) {
			return nil, errors.New("it cannot be NULL, being part of the key or NOT NULL")
		}
	}
	return nil, nil
}

func refuseNUL(v *table.Vector) (arrow.Array, error) {
	if bytes.IndexByte(v.Run(), 0) >= 0 {
		return nil, errors.New("PostgreSQL's text cannot hold the character NUL; a bytea column can")
	}
	return nil, nil
}

// fitted returns a batch whose columns suit the target, as far as some fields use them.
func (p *plan) fitted(b table.Batch, fields []database.Field) (table.Batch, error) {
	var arrays []arrow.Array
	var columns []table.Column
	for _, field := range fields {
		f := &p.fits[field.Column]
		if len(f.steps) == 0 {
			continue
		}
		v := b.Vector(f.column)
		for _, step := range f.steps {
			values, err := step.run(v)
			if err != nil {
				return b, &database.ServerError{Failure: database.BadValue, Message: fmt.Sprintf("column %s: %v", b.Table.Columns[f.column].Name, err)}
			}
			if values == nil {
				continue
			}
			if arrays == nil {
				arrays, columns = slices.Clone(b.Rows.Columns()), slices.Clone(b.Table.Columns)
			}
			v, arrays[f.column], columns[f.column].Type = new(table.View(step.result, values)), values, step.result
		}
	}
	if arrays == nil {
		return b, nil
	}
	return table.NewBatch(table.New("", columns...), arrays, b.Len()), nil
}
