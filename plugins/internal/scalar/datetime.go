package scalar

import (
	"bytes"
	"encoding/binary"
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
	if layout == nil {
		if value, ok := plainTime(id, text); ok {
			return value, nil
		}
	}
	var t civil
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

// threePairs spells "12-34-56", with some mark in place of the dashes.
func threePairs(first, second, third uint32, mark uint64) uint64 {
	return uint64(hundred[first&127]) | uint64(hundred[second&127])<<24 | uint64(hundred[third&127])<<48 | 0x3030003030003030 | mark*0x0000010000010000
}

func appendDate(dst []byte, days int64) []byte {
	year, month, day := DateOf(days)
	if uint(year) <= 9999 {
		dst = binary.LittleEndian.AppendUint16(dst, hundred[uint32(year)/100&127]|0x3030)
		return binary.LittleEndian.AppendUint64(dst, threePairs(uint32(year)%100, uint32(month), uint32(day), '-'))
	}
	dst = append(strconv.AppendInt(dst, int64(year), 10), '-')
	return appendPadded(append(appendPadded(dst, int64(month), 2), '-'), int64(day), 2)
}

func appendClock(dst []byte, micros int64) []byte {
	seconds := uint32(micros / MicrosPerSecond)
	dst = binary.LittleEndian.AppendUint64(dst, threePairs(seconds/3600, seconds/60%60, seconds%60, ':'))
	if fraction := micros % MicrosPerSecond; fraction != 0 {
		dst = appendMicros(dst, fraction)
	}
	return dst
}
