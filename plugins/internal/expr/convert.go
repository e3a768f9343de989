package expr

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/query"
	"nexus/table"
)

func isFloat(t table.Type) bool { return t.ID == table.Float || t.ID == table.Double }
func isExact(t table.Type) bool { return t.Integer() || t.ID == table.Decimal }

// isDay reports whether a type has a date, and isTime whether it has a date or a time.
func isDay(t table.Type) bool  { return isTime(t) && t.ID != table.Time }
func isTime(t table.Type) bool { return t.ID >= table.Date && t.ID <= table.TimestampTZ }

// asDecimal returns the decimal that holds every value of an integer type.
func asDecimal(t table.Type) table.Type {
	if t.Integer() {
		return table.DecimalOf([...]int{3, 5, 10, 19}[t.ID-table.TinyInt], 0)
	}
	return t
}

// decimalWith keeps to the 38 digits that most targets have, unless an operand has more.
func decimalWith(whole, scale int, operands ...table.Type) table.Type {
	most := 38
	if scale > most-10 || slices.ContainsFunc(operands, func(t table.Type) bool { return t.Precision > most }) {
		most = table.MaxPrecision
	}
	return table.DecimalOf(max(min(whole+scale, most), 1), min(scale, most))
}

// common returns the type that holds the values of two others.
func common(a, b table.Type) (table.Type, bool) {
	if a.ID > b.ID {
		a, b = b, a
	}
	switch {
	case a.ID == table.Null, a.Equal(b), a.Integer() && b.Integer(), isDay(a) && isDay(b):
		return b, true
	case isExact(a) && isExact(b):
		a, b = asDecimal(a), asDecimal(b)
		return decimalWith(max(a.Precision-a.Scale, b.Precision-b.Scale), max(a.Scale, b.Scale), a, b), true
	case a.Numeric() && b.Numeric():
		return double, true
	case a.ID == table.Array && b.ID == table.Array:
		element, ok := common(a.Fields[0].Type, b.Fields[0].Type)
		return table.ArrayOf(element), ok
	}
	return a, false
}

// strictness says what a conversion does with a value that its type cannot hold exactly.
type strictness uint8

const (
	// rounding is CAST's: digits are lost, and a value out of range fails.
	rounding strictness = iota
	// trying makes NULL of what rounding fails for.
	trying
	// exactly fails where rounding loses something.
	exactly
)

func init() {
	define("CAST,TRY_CAST", 1, 1, func(c *call) *node {
		how := rounding
		if c.Text == "TRY_CAST" {
			how = trying
		}
		to := c.Type
		if from := cmp.Or(c.args[0].exact, c.args[0]); to.ID == table.Decimal && to.Precision == 0 && isExact(from.Type) {
			to = asDecimal(from.Type)
		}
		if n := convert(c.args[0], query.Sized(to), how); n != nil {
			return n
		}
		return c.refuse(-1, "there is no CAST from %s to %s", c.args[0].Type, query.Sized(to))
	})
}

// convert returns nil if there is no such conversion.
func convert(n *node, to table.Type, how strictness) *node {
	if n.exact != nil && isExact(to) {
		n = n.exact
	}
	from := n.Type
	if from.Equal(to) {
		return n
	}
	if from.ID == table.Null {
		return nullOf(to)
	}
	start := conversion(n, to, how == exactly)
	if start == nil {
		return nil
	}
	converted := apply(kernel{result: to, start: start, lenient: how == trying}, n)
	if both, _ := common(from, to); isExact(from) && isExact(to) && both.Equal(to) {
		converted.input, converted.widened = n.input, true
	}
	return converted
}

func plainly(each step) func(*frame) step { return func(*frame) step { return each } }

func conversion(n *node, to table.Type, exact bool) func(*frame) step {
	switch from := n.Type; {
	case from.Numeric() && to.Numeric():
		return plainly(convertNumber(from, to, exact))
	case from.ID == table.Boolean && to.Numeric():
		return plainly(func(out *table.Builder, a []*arg, row int) error {
			return storeNumber(out, dec{small: int64(boolInt(a[0].bool(row)))}, exact)
		})
	case isTime(from) && isTime(to) && (from.ID != table.Time && (from.ID != table.Date || to.ID != table.Time)):
		return plainly(convertTime(n, exact))
	case from.Integer() && isTime(to) && !exact:
		return plainly(timeOfNumber)
	case from.ID == table.String && isTime(to):
		return func(*frame) step { return parseTime(to, exact) }
	case from.ID == table.String && to.ID == table.Decimal && !exact:
		return plainly(func(out *table.Builder, a []*arg, row int) error {
			d, ok := parseDec(bytes.TrimSpace(a[0].text(row)))
			if !ok {
				return &scalar.ValueError{Text: scalar.Quote(a[0].text(row)), Type: to}
			}
			return storeNumber(out, d, false)
		})
	case from.ID == table.String, to.ID == table.String, to.ID == table.Bytes && !from.Nested(), from.Numeric() && to.ID == table.Boolean, from.Nested() && from.ID == to.ID:
		return func(*frame) step { return throughText(from, to) }
	}
	return nil
}

func boolInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

func throughText(from, to table.Type) step {
	printValue, parse := scalar.NewPrinter(from, scalar.Style{}), scalar.NewParser(to, scalar.Style{})
	if from.Nested() {
		printValue = format.NewJSONPrinter(from, scalar.Style{})
	}
	if to.Nested() {
		parse = format.NewJSONParser(to)
	}
	var buffer []byte
	return func(out *table.Builder, a []*arg, row int) error {
		buffer = printValue(buffer[:0], &a[0].Vector, a[0].At(row))
		if from.ID == table.Bytes && !utf8.Valid(buffer) {
			return errors.New("the bytes are not UTF-8; RAWTOHEX or TO_BASE64 can show them")
		}
		if from.Numeric() && to.ID == table.Boolean && bytes.IndexByte(buffer, '.') >= 0 {
			buffer = bytes.TrimSuffix(bytes.TrimRight(buffer, "0"), []byte("."))
		}
		return parse(out, buffer)
	}
}

// storeNumber appends to a column of any numeric type. An integer loses its fraction, and a decimal is rounded.
func storeNumber(out *table.Builder, d dec, exact bool) error {
	if isFloat(out.Type) {
		return storeFloat(out, d.float())
	}
	way := halfUp
	if out.Type.Integer() {
		way = down
	}
	rounded := d.round(out.Type.Scale, way)
	if exact && rounded.compare(d) != 0 {
		return fmt.Errorf("%s would be rounded as a %s; use ROUND or CAST if that is meant, or declare more decimals", d, out.Type)
	}
	return rounded.store(out)
}

func storeFloat(out *table.Builder, f float64) error {
	if out.Type.ID == table.Float && math.IsInf(float64(float32(f)), 0) && !math.IsInf(f, 0) {
		return fmt.Errorf("%v does not fit the type float", f)
	}
	out.Float(f)
	return nil
}

func convertNumber(from, to table.Type, exact bool) step {
	switch {
	case from.Integer() && to.Integer():
		return func(out *table.Builder, a []*arg, row int) error { return storeInt(out, a[0].int(row)) }
	case exact && isFloat(to) && from.ID != table.Float:
		return func(out *table.Builder, a []*arg, row int) error {
			d, ok := a[0].number(row)
			if !ok {
				return storeFloat(out, a[0].float(row))
			}
			if stored, ok := decOfFloat(d.float(), to.ID); !ok || stored.compare(d) != 0 {
				return fmt.Errorf("%s would be rounded as a %s; use CAST if that is meant", d, to)
			}
			return storeFloat(out, d.float())
		}
	case from.Integer() && isFloat(to):
		return func(out *table.Builder, a []*arg, row int) error { return storeFloat(out, float64(a[0].int(row))) }
	case isFloat(from) && isFloat(to) && !exact:
		return func(out *table.Builder, a []*arg, row int) error { return storeFloat(out, a[0].float(row)) }
	}
	return func(out *table.Builder, a []*arg, row int) error {
		d, ok := a[0].number(row)
		if !ok && isFloat(to) {
			return storeFloat(out, a[0].float(row))
		} else if !ok {
			return fmt.Errorf("%v is not a %s", a[0].float(row), to)
		}
		return storeNumber(out, d, exact)
	}
}

// number reads a value of any numeric type, unless it is NaN or infinite.
func (a *arg) number(row int) (dec, bool) {
	if isFloat(a.Type) {
		return decOfFloat(a.float(row), a.Type.ID)
	}
	return a.dec(row), true
}

// clock returns a reader of a date or time as a wall clock in microseconds.
func (n *node) clock() func(a *arg, row int) int64 {
	switch zone := n.zone; {
	case n.ID == table.Date:
		return func(a *arg, row int) int64 { return a.int(row) * scalar.MicrosPerDay }
	case zone != nil:
		return func(a *arg, row int) int64 {
			micros, _ := scalar.WallClock(a.int(row), zone)
			return micros
		}
	}
	return (*arg).int
}

func storeClock(out *table.Builder, micros int64, exact bool) error {
	days, clock := scalar.SplitTimestamp(micros)
	switch id := out.Type.ID; {
	case exact && (id == table.Time || id == table.Date && clock != 0):
		return fmt.Errorf("a part of %s would be lost as a %s; use CAST if that is meant", time.UnixMicro(micros).UTC().Format(time.DateTime), id)
	case id == table.Date:
		micros = days
	case id == table.Time:
		micros = clock
	}
	out.Int(micros)
	return nil
}

func convertTime(n *node, exact bool) step {
	clock := n.clock()
	return func(out *table.Builder, a []*arg, row int) error { return storeClock(out, clock(a[0], row), exact) }
}

// parseTime also takes the text of a more precise type.
func parseTime(to table.Type, exact bool) step {
	parse := scalar.NewParser(to, scalar.Style{})
	return func(out *table.Builder, a []*arg, row int) error {
		err := parse(out, a[0].text(row))
		if err != nil && !exact {
			if micros, other := scalar.ParseTime(table.Timestamp, nil, a[0].text(row)); other == nil {
				return storeClock(out, micros, false)
			}
		}
		return err
	}
}

var dateDigits, timeDigits = mustLayout("yyyyMMdd"), mustLayout("HHmmss")

func mustLayout(pattern string) *scalar.Layout {
	l := &scalar.Layout{}
	if err := l.UnmarshalText([]byte(pattern)); err != nil {
		panic(err)
	}
	return l
}

// timeOfNumber reads 20240131 as a date, 235959 as a time, and milliseconds since 1970 as a timestamp.
func timeOfNumber(out *table.Builder, a []*arg, row int) (err error) {
	n, id := a[0].int(row), out.Type.ID
	switch id {
	case table.Date:
		n, err = scalar.ParseTime(id, dateDigits, strconv.AppendInt(nil, n, 10))
	case table.Time:
		n, err = scalar.ParseTime(id, timeDigits, fmt.Appendf(nil, "%06d", n))
	default:
		if n, err = scaleTime(n, 1000); id == table.Timestamp {
			n, _ = scalar.WallClock(n, time.Local)
		}
	}
	if err == nil {
		out.Int(n)
	}
	return err
}
