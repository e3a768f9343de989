package scalar

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"nexus/table"
)

var (
	yearLast     = regexp.MustCompile(`^\s*\d\d?[-/.]\d\d?[-/.]\d\d`)
	layoutOption = map[table.TypeID]string{
		table.Date: "date_format", table.Time: "time_format", table.Timestamp: "datetime_format", table.TimestampTZ: "datetime_format",
	}
)

// ParseTime returns the value that a column of a date or time type stores for text. layout may be nil.
func ParseTime(id table.TypeID, layout *Layout, text []byte) (int64, error) {
	var t civil
	if layout == nil && readISO(text, &t) {
		return t.value(id)
	}
	t = civil{}
	c := cursor{rest: bytes.TrimSpace(text)}
	switch {
	case layout != nil:
		layout.read(&c, &t)
	case id == table.Time:
		c.clock(&t)
	default:
		c.dateAndTime(&t)
	}
	switch {
	case !c.failed && len(c.rest) == 0:
		return t.value(id)
	case layout != nil:
		return 0, fmt.Errorf("it does not match %s = %q", layoutOption[id], layout.pattern)
	case id != table.Time && yearLast.Match(text):
		return 0, fmt.Errorf("its day and month could be either way round, so set %s, such as %q", layoutOption[id],
			map[bool]string{true: "dd/MM/yyyy", false: "dd/MM/yyyy HH:mm:ss"}[id == table.Date])
	}
	return 0, errors.New("say how it is written with " + layoutOption[id])
}

func timeParser(id table.TypeID, layout *Layout) Parser {
	return func(b *table.Builder, text []byte) error {
		value, err := ParseTime(id, layout, text)
		if err != nil {
			return refuse(b, text, err)
		}
		b.Int(value)
		return nil
	}
}

// readISO is the quick way for 2024-01-31, 2024-01-31 23:59:59 and that with a fraction.
func readISO(text []byte, t *civil) bool {
	const dateLength, secondsLength = 10, 19
	if len(text) < dateLength || text[4] != '-' || text[7] != '-' {
		return false
	}
	bad := false
	pair := func(at int) int {
		high, low := text[at]-'0', text[at+1]-'0'
		bad = bad || high > 9 || low > 9
		return int(high)*10 + int(low)
	}
	t.year, t.month, t.day = pair(0)*100+pair(2), pair(5), pair(8)
	if len(text) == dateLength {
		return !bad
	}
	if len(text) < secondsLength || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' {
		return false
	}
	t.hour, t.minute, t.second = pair(11), pair(14), pair(17)
	if len(text) == secondsLength {
		return !bad
	}
	const nanoDigits = 9
	fraction := text[secondsLength+1:]
	if bad || text[secondsLength] != '.' || len(fraction) == 0 || len(fraction) > nanoDigits || CountDigits(fraction) < len(fraction) {
		return false
	}
	t.nanos = int(addDigits(0, fraction) * powersOfTen[nanoDigits-len(fraction)])
	return true
}

// dateAndTime reads the spellings that cannot be misread: the year first, or the month by name.
func (c *cursor) dateAndTime(t *civil) {
	gap := func() {
		c.rest = bytes.TrimLeft(c.rest, " ,-./")
	}
	switch digits := c.digitsAhead(); digits {
	case 8, 14:
		t.year, t.month, t.day = c.number(4, 4), c.number(2, 2), c.number(2, 2)
		if digits == 14 {
			t.hour, t.minute, t.second = c.number(2, 2), c.number(2, 2), c.number(2, 2)
		}
	case 4:
		t.year = c.number(4, 4)
		if !c.accept("年") {
			gap()
		}
		if t.month = c.number(1, 2); !c.accept("月") {
			c.failed = c.failed || c.digitsAhead() > 0
			gap()
		}
		t.day = c.number(1, 2)
		c.accept("日")
	case 0:
		t.month = c.monthName()
		gap()
		t.day = c.number(1, 2)
		c.failed = c.failed || c.digitsAhead() > 0
		gap()
		t.year = c.number(4, 4)
	default:
		t.day = c.number(1, 2)
		gap()
		t.month = c.monthName()
		gap()
		t.year = c.number(4, 4)
	}
	if c.accept("T") || c.accept(" ") || c.accept(", ") {
		c.clock(t)
	}
}

func (c *cursor) clock(t *civil) {
	t.hour = c.number(1, 2)
	c.expect(":")
	if t.minute = c.number(2, 2); c.accept(":") {
		if t.second = c.number(2, 2); c.accept(".") || c.accept(",") {
			t.nanos = c.fraction(1, 9)
		}
	}
	if c.accept(" "); c.halfDay(t) {
		c.accept(" ")
	}
	if len(c.rest) > 0 {
		c.zone(t)
	}
}

func timePrinter(id table.TypeID, style Style) Printer {
	if layout := style.layout(id); layout != nil {
		return func(dst []byte, v *table.Vector, i int) []byte { return layout.Append(dst, id, v.Int(i)) }
	}
	separator := byte('T')
	if style.SpaceBeforeTime && id == table.Timestamp {
		separator = ' '
	}
	return func(dst []byte, v *table.Vector, i int) []byte {
		days, clock := splitValue(id, v.Int(i))
		switch id {
		case table.Date:
			return appendDate(dst, days)
		case table.Time:
			if days != 0 {
				return appendSpan(dst, v.Int(i))
			}
			return appendClock(dst, clock)
		case table.TimestampTZ:
			return append(appendClock(append(appendDate(dst, days), separator), clock), 'Z')
		}
		return appendClock(append(appendDate(dst, days), separator), clock)
	}
}

// appendSpan prints a time outside the day, such as -01:00:00 or 838:59:59, which MySQL allows.
func appendSpan(dst []byte, micros int64) []byte {
	const microsPer100Hours = 100 * 3600 * MicrosPerSecond
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	if micros >= microsPer100Hours {
		dst = strconv.AppendInt(dst, micros/microsPer100Hours, 10)
	}
	return appendClock(dst, micros%microsPer100Hours)
}

func appendDate(dst []byte, days int64) []byte {
	year, month, day := DateOf(days)
	if y := uint(year); y <= 9999 {
		dst = append(dst, '0'+byte(y/1000), '0'+byte(y/100%10), '0'+byte(y/10%10), '0'+byte(y%10))
	} else {
		dst = strconv.AppendInt(dst, int64(year), 10)
	}
	m, d := byte(month), byte(day)
	return append(dst, '-', '0'+m/10, '0'+m%10, '-', '0'+d/10, '0'+d%10)
}

func appendClock(dst []byte, micros int64) []byte {
	seconds := uint32(micros / MicrosPerSecond)
	h, m, s := byte(seconds/3600), byte(seconds/60%60), byte(seconds%60)
	dst = append(dst, '0'+h/10, '0'+h%10, ':', '0'+m/10, '0'+m%10, ':', '0'+s/10, '0'+s%10)
	if fraction := micros % MicrosPerSecond; fraction != 0 {
		dst = appendMicros(dst, fraction)
	}
	return dst
}
