package format

import (
	"bytes"
	"fmt"
	"strconv"

	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// Limits on inferred tables.
const (
	// MaxColumns bounds the columns of an inferred table.
	MaxColumns = 10_000
	// maxRowFields is where a nested object is taken for a dictionary, and kept as JSON text.
	maxRowFields = 1000
)

var errTooManyColumns = fmt.Errorf("there are more than %d columns; declare the ones you need in schema", MaxColumns)

type kinds uint16

const (
	sawText kinds = 1 << iota
	sawBoolean
	sawNumber
	sawDate
	sawTime
	sawTimestamp
	sawList
	sawObject
)

// Evidence is what all the values of a column have in common. Its type is the narrowest that holds
// every one of them unchanged, and string when in doubt.
type Evidence struct {
	kinds   kinds
	numbers numberEvidence
	// firstText is the value that made a CSV column a string.
	firstText []byte
	element   *Evidence
	names     []string
	fields    []*Evidence
	byName    map[string]int
}

type numberEvidence struct {
	wholeDigits, mostScale int
	// scales has a bit for each number of decimals that was seen.
	scales uint64
	// beyondBigInt and beyondDouble say that the type would change a value. padded says that a value
	// has zeros at its end that a double would drop. floating is an exponent, NaN or an infinity.
	beyondBigInt, beyondDouble, padded, floating bool
}

func (e *Evidence) field(name []byte) *Evidence {
	if i, ok := e.byName[string(name)]; ok {
		return e.fields[i]
	}
	if e.byName == nil {
		e.byName = map[string]int{}
	}
	e.byName[string(name)] = len(e.fields)
	e.names, e.fields = append(e.names, string(name)), append(e.fields, &Evidence{})
	return e.fields[len(e.fields)-1]
}

// seeNumber takes text if it is a number in the spelling that it would be given again: not 007 or +1.
func (e *Evidence) seeNumber(text []byte) bool {
	const bigIntDigits = 19
	if e.seeShortNumber(text) {
		return true
	}
	n, ok := scalar.SplitNumber(text)
	if !ok || text[0] == '+' || len(n.Whole) == 0 || n.Whole[0] == '0' && len(n.Whole) > 1 || text[len(text)-1] == '.' || string(text) == "-0" {
		return false
	}
	e.kinds |= sawNumber
	seen, scale := &e.numbers, max(len(n.Fraction)-n.Exponent, 0)
	seen.wholeDigits, seen.mostScale = max(seen.wholeDigits, len(n.Whole)+n.Exponent), max(seen.mostScale, scale)
	seen.scales |= 1 << min(scale, 63)
	floating := len(text) > len(n.Whole)+len(n.Fraction)+2 || n.Exponent != 0 || bytes.ContainsAny(text[len(n.Whole):], "eE")
	seen.floating = seen.floating || floating
	seen.padded = seen.padded || len(n.Fraction) > 1 && n.Fraction[len(n.Fraction)-1] == '0'
	if len(n.Whole) >= bigIntDigits && !seen.beyondBigInt {
		_, err := strconv.ParseInt(string(text), 10, 64)
		seen.beyondBigInt = err != nil
	}
	if (floating || len(n.Whole)+len(n.Fraction) > exactInDouble) && !seen.beyondDouble {
		seen.beyondDouble = !survivesDouble(text, n)
	}
	return true
}

// exactInDouble is how many digits a double always gives back.
const exactInDouble = 15

// seeShortNumber is the quick way of seeNumber, for a number such as 12.50.
func (e *Evidence) seeShortNumber(text []byte) bool {
	_, scale, ok := scalar.PlainNumber(text)
	whole := len(text) - scale - min(scale, 1)
	if !ok || len(text) > exactInDouble || text[0] < '0' || text[0] == '0' && whole > 1 {
		return false
	}
	e.kinds |= sawNumber
	seen := &e.numbers
	seen.wholeDigits, seen.mostScale, seen.scales = max(seen.wholeDigits, whole), max(seen.mostScale, scale), seen.scales|1<<scale
	seen.padded = seen.padded || scale > 1 && text[len(text)-1] == '0'
	return true
}

func survivesDouble(text []byte, n scalar.Number) bool {
	value, err := strconv.ParseFloat(string(text), 64)
	var written, shortest [40]byte
	again, _ := scalar.SplitNumber(strconv.AppendFloat(shortest[:0], value, 'e', -1, 64))
	digits := bytes.Trim(append(append(written[:0], n.Whole...), n.Fraction...), "0")
	return err == nil && (len(digits) == 0 || len(digits) == 1+len(again.Fraction) && digits[0] == again.Whole[0] && bytes.Equal(digits[1:], again.Fraction))
}

// Merge adds what was seen of later rows.
func (e *Evidence) Merge(later *Evidence) {
	if e.kinds |= later.kinds; e.firstText == nil {
		e.firstText = later.firstText
	}
	a, b := &e.numbers, later.numbers
	*a = numberEvidence{
		max(a.wholeDigits, b.wholeDigits), max(a.mostScale, b.mostScale), a.scales | b.scales,
		a.beyondBigInt || b.beyondBigInt, a.beyondDouble || b.beyondDouble, a.padded || b.padded, a.floating || b.floating,
	}
	if e.element == nil {
		e.element = later.element
	} else if later.element != nil {
		e.element.Merge(later.element)
	}
	for i, name := range later.names {
		e.field([]byte(name)).Merge(later.fields[i])
	}
}

// AdoptNames renames the columns that differ from those of earlier only in case and separators.
func (e *Evidence) AdoptNames(earlier *Evidence) {
	for i, name := range e.names {
		if _, same := earlier.byName[name]; same {
			continue
		}
		for _, other := range earlier.names {
			if _, taken := e.byName[other]; !taken && sdk.Fold(other) == sdk.Fold(name) {
				e.names[i], e.byName[other] = other, i
				break
			}
		}
	}
}

// Columns returns the columns of the rows that were seen. declaredNumbers says that the format
// tells numbers from text, as JSON does, so that a long one is no id and 1.10 no version.
func (e *Evidence) Columns(declaredNumbers bool) ([]table.Column, error) {
	if len(e.fields) > MaxColumns {
		return nil, errTooManyColumns
	}
	columns := make([]table.Column, len(e.fields))
	for i, f := range e.fields {
		columns[i] = table.Column{Name: e.names[i], Type: f.typeOf(declaredNumbers)}
	}
	return columns, nil
}

func (e *Evidence) typeOf(declaredNumbers bool) table.Type {
	switch e.kinds {
	case sawBoolean:
		return table.Of(table.Boolean)
	case sawNumber:
		return e.numbers.typeOf(declaredNumbers)
	case sawDate:
		return table.Of(table.Date)
	case sawTime:
		return table.Of(table.Time)
	case sawTimestamp:
		return table.Of(table.Timestamp)
	case sawList:
		return table.ArrayOf(e.element.typeOf(declaredNumbers))
	case sawObject:
		if len(e.fields) == 0 || len(e.fields) > maxRowFields {
			break
		}
		row := table.RowOf()
		for i, f := range e.fields {
			row.Fields = append(row.Fields, table.Field{Name: e.names[i], Type: f.typeOf(declaredNumbers)})
		}
		return row
	}
	return table.Of(table.String)
}

func (n *numberEvidence) typeOf(declared bool) table.Type {
	oneScale := n.scales&(n.scales-1) == 0 && !n.floating
	whole := oneScale && n.mostScale == 0
	switch {
	case whole && !n.beyondBigInt:
		return table.Of(table.BigInt)
	case !oneScale && !n.beyondDouble && (!n.padded || n.floating):
		return table.Of(table.Double)
	case n.floating, !declared && (whole || !oneScale && n.padded):
		return table.Of(table.String)
	}
	// A few fixed precisions keep the type the same from one day's file to the next.
	for _, precision := range []int{18, 38, table.MaxPrecision} {
		if n.wholeDigits+n.mostScale <= precision {
			return table.DecimalOf(precision, n.mostScale)
		}
	}
	return table.Of(table.String)
}
