package format

import (
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/plugins/internal/flaw"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// Cast converts values to another type by way of their text, so it is exact, or fails and says
// at which row.
func Cast(v *table.Vector, to table.Type) (_ arrow.Array, failedRow int, _ error) {
	values, flaws := cast(v, to, true)
	if flaws != nil {
		return nil, flaws[0].Row, flaws[0].Cause
	}
	return values, 0, nil
}

// CastAll is Cast with NULL for the values that fail.
func CastAll(v *table.Vector, to table.Type) (arrow.Array, []flaw.Value) { return cast(v, to, false) }

func cast(v *table.Vector, to table.Type, stopEarly bool) (_ arrow.Array, flaws []flaw.Value) {
	printValue, parse := scalar.NewPrinter(v.Type, scalar.Style{}), scalar.NewParser(to, scalar.Style{})
	if v.Type.Nested() {
		printValue = NewJSONPrinter(v.Type, scalar.Style{})
	}
	if to.Nested() {
		parse = NewJSONParser(to)
	}
	b := table.NewBuilder(to)
	var text []byte
	for i := range v.Len() {
		if v.IsNull(i) {
			b.Null()
			continue
		}
		text = printValue(text[:0], v, i)
		if v.Type.ID == table.Timestamp && to.ID == table.TimestampTZ { // Parquet's INT96 has no zone, and means UTC
			text = append(text, 'Z')
		}
		var err error
		if to.ID == table.String && !utf8.Valid(text) {
			err = mismatch(to, text, "it is not UTF-8, so read it as bytes")
		} else if err = parse(b, text); err == nil {
			continue
		}
		if flaws = append(flaws, flaw.Value{Row: i, Cause: err}); stopEarly {
			return nil, flaws
		}
		b.Truncate(i)
		b.Null()
	}
	return b.Finish(), flaws
}
