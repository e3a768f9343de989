package format

import (
	"bytes"
	"fmt"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// DelimitedInferrer is a Consumer that only gathers Evidence of CSV records.
type DelimitedInferrer struct {
	records
	columns []*Evidence // by field; nil for one that is left out
}

// NewDelimitedInferrer gathers into evidence. names has a name for each field, or "" to leave it out.
func NewDelimitedInferrer(d Dialect, names []string, evidence *Evidence) *DelimitedInferrer {
	inferrer := &DelimitedInferrer{records: records{NewTokenizer(d), len(names), true}, columns: make([]*Evidence, len(names))}
	for i, name := range names {
		if name != "" {
			inferrer.columns[i] = evidence.field([]byte(name))
		}
	}
	return inferrer
}

// Consume implements Consumer.
func (d *DelimitedInferrer) Consume(data []byte, atEnd bool) (int, error) {
	n, isRow, err := d.next(data, atEnd)
	if !isRow {
		return n, err
	}
	for i, e := range d.columns {
		if c := &d.cells[i]; e != nil && e.kinds&sawText == 0 && !d.isNull(c) {
			e.seeText(d.text(c), &d.Style)
		}
	}
	return n, nil
}

// LooksTyped reports whether a field would be inferred as something other than a string.
func LooksTyped(field string) bool {
	var e Evidence
	e.seeText([]byte(field), &scalar.Style{})
	return e.kinds&^sawText != 0
}

func (e *Evidence) seeText(text []byte, style *scalar.Style) {
	if e.kinds == sawNumber && e.seeShortNumber(text) {
		return
	}
	if len(text) > 0 && (text[0] == ' ' || text[len(text)-1] == ' ') {
		text = bytes.Trim(text, " ")
	}
	is := func(id table.TypeID, layout *scalar.Layout) bool {
		_, err := scalar.ParseTime(id, layout, text)
		return err == nil
	}
	const dateLength, timeLength = len("2024-01-31"), len("23:59:59")
	yearFirst := len(text) >= dateLength-2 && (text[4] == '-' || text[4] == '/') && text[len(text)-1]-'0' <= 9
	switch {
	case len(text) == 0:
	case style.Date != nil && is(table.Date, style.Date):
		e.kinds |= sawDate
	case style.Timestamp != nil && is(table.Timestamp, style.Timestamp):
		e.kinds |= sawTimestamp
	case style.Time != nil && is(table.Time, style.Time):
		e.kinds |= sawTime
	case !yearFirst && e.seeCSVNumber(text):
	case yearFirst && style.Date == nil && len(text) <= dateLength && is(table.Date, nil):
		e.kinds |= sawDate
	case yearFirst && style.Timestamp == nil && bytes.IndexByte(text[dateLength-2:], '+') < 0 && is(table.Timestamp, nil):
		e.kinds |= sawTimestamp
	case style.Time == nil && len(text) == timeLength && text[2] == ':' && text[5] == ':' && is(table.Time, nil):
		e.kinds |= sawTime
	case bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false")):
		e.kinds |= sawBoolean
	case yearFirst && e.seeCSVNumber(text):
	case style.Date == nil && namesMonth(text) && bytes.IndexByte(text, ':') < 0 && is(table.Date, nil):
		e.kinds |= sawDate
	case style.Timestamp == nil && namesMonth(text) && is(table.Timestamp, nil):
		e.kinds |= sawTimestamp
	default:
		e.kinds, e.firstText = e.kinds|sawText, bytes.Clone(text[:min(len(text), longestSample)])
	}
}

const longestSample = 200

// Doubts explains each CSV column that stays text although it seems meant as numbers or dates.
func (e *Evidence) Doubts() (doubts []string) {
	for i, f := range e.fields {
		why := scalar.Ambiguity(f.firstText)
		if _, numeric := scalar.SplitNumber(f.firstText); why == "" && f.kinds&^sawText != 0 && !numeric {
			why = "the column's other values have a type, which a schema or null_format would let them keep"
		}
		if f.firstText != nil && why != "" {
			doubts = append(doubts, fmt.Sprintf("column %q is read as text because of %s: %s", e.names[i], scalar.Quote(f.firstText), why))
		}
	}
	return doubts
}

// namesMonth reports whether text has a letter where "2 Jan 2024" and "Jan 2, 2024" do.
func namesMonth(text []byte) bool {
	return len(text) > 4 && (text[0] > '9' || text[3] > '9' || text[2] > '9')
}

// seeCSVNumber leaves out codes such as 2310009E13: programs write an exponent with a point or a sign.
func (e *Evidence) seeCSVNumber(text []byte) bool {
	for i, c := range text {
		if c == '.' {
			break
		}
		if c|0x20 == 'e' && (i+1 == len(text) || text[i+1] != '-' && text[i+1] != '+' || i > 2) {
			return false
		}
	}
	return e.seeNumber(text)
}

// JSONInferrer is a Consumer that only gathers Evidence of JSON objects.
type JSONInferrer struct {
	jsonRecords
	evidence *Evidence
}

// NewJSONInferrer gathers into evidence.
func NewJSONInferrer(evidence *Evidence) *JSONInferrer { return &JSONInferrer{evidence: evidence} }

// Consume implements Consumer. A record that is cut off is seen twice, which changes nothing.
func (j *JSONInferrer) Consume(data []byte, atEnd bool) (int, error) {
	return j.consume(data, atEnd, func() error { return j.see(j.evidence, 0) }, func() {})
}

func (j *JSONInferrer) see(e *Evidence, depth int) error {
	switch c := j.peek(); {
	case c == '"', depth >= table.MaxTypeDepth, depth > 0 && len(e.fields) > maxRowFields:
		e.kinds |= sawText
		_, err := j.skip(depth)
		return err
	case c == '[':
		if e.kinds |= sawList; e.element == nil {
			e.element = &Evidence{}
		}
		return j.elements(']', func(int) error { return j.see(e.element, depth+1) })
	case c == '{':
		e.kinds |= sawObject
		return j.elements('}', func(i int) error {
			key, err := j.key()
			switch {
			case err != nil:
				return err
			case i < len(e.names) && e.names[i] == string(key):
				return j.see(e.fields[i], depth+1)
			case len(e.names) > MaxColumns:
				return errTooManyColumns
			}
			return j.see(e.field(key), depth+1)
		})
	}
	word, err := j.word()
	switch {
	case err != nil, word[0] == 'n':
	case word[0] == 't', word[0] == 'f':
		e.kinds |= sawBoolean
	case !e.seeNumber(word): // -0, NaN or an infinity
		e.kinds, e.numbers.floating = e.kinds|sawNumber, true
	}
	return err
}
