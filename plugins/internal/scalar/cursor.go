package scalar

import (
	"bytes"
	"time"
)

// cursor reads the parts of a date or time. After a part fails, the whole has.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) accept(literal string) bool {
	found := len(c.rest) >= len(literal) && bytes.EqualFold(c.rest[:len(literal)], []byte(literal))
	if found {
		c.rest = c.rest[len(literal):]
	}
	return found
}

func (c *cursor) expect(literal string) { c.failed = !c.accept(literal) || c.failed }

func (c *cursor) digitsAhead() int {
	digits, _ := leadingDigits(c.rest)
	return len(digits)
}

func (c *cursor) number(fewest, most int) (value int) {
	n := min(c.digitsAhead(), most)
	for _, digit := range c.rest[:n] {
		value = value*10 + int(digit-'0')
	}
	c.rest, c.failed = c.rest[n:], c.failed || n < fewest
	return value
}

func (c *cursor) fraction(fewest, most int) (nanos int) {
	const nanoDigits = 9
	before := len(c.rest)
	return c.number(fewest, min(most, nanoDigits)) * int(powersOfTen[nanoDigits-(before-len(c.rest))])
}

// name reads an English name or its first three letters.
func (c *cursor) name(first, last int, nameOf func(int) string) int {
	for i := first; i <= last; i++ {
		if name := nameOf(i); c.accept(name) || c.accept(name[:3]) {
			return i
		}
	}
	c.failed = true
	return 0
}

func (c *cursor) monthName() int {
	return c.name(1, 12, func(i int) string { return time.Month(i).String() })
}

func (c *cursor) halfDay(t *civil) (found bool) {
	afternoon := c.accept("PM")
	if !afternoon && !c.accept("AM") {
		return false
	}
	if c.failed = c.failed || t.hour < 1 || t.hour > 12; afternoon {
		t.hour = t.hour%12 + 12
	} else {
		t.hour %= 12
	}
	return true
}

func (c *cursor) zone(t *civil) {
	if t.zoned = true; c.accept("Z") || c.accept("UTC") {
		return
	}
	sign := 1
	if c.accept("-") {
		sign = -1
	} else {
		c.expect("+")
	}
	hours, minutes := c.number(2, 2), 0
	if c.accept(":") || c.digitsAhead() > 0 {
		minutes = c.number(2, 2)
	}
	c.failed = c.failed || hours > 18 || minutes > 59
	t.offset = sign * (hours*60 + minutes) * 60
}
