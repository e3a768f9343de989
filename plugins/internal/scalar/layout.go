package scalar

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"nexus/table"
)

// Layout is a Java date pattern, such as "dd.MM.yyyy HH:mm".
type Layout struct {
	pattern string
	parts   []layoutPart
	zoned   bool
}

// layoutPart is a run of one pattern letter, or else literal text.
type layoutPart struct {
	letter  byte
	count   int
	literal string
}

// UnmarshalText compiles a pattern that can be read as well as written.
func (l *Layout) UnmarshalText(text []byte) error {
	if err := l.compile(string(text), "yuMdEHhamsSXxZ"); err != nil {
		return err
	}
	if l.Has('h') != l.Has('a') {
		return errors.New("hh counts to 12 and needs an a for AM or PM; write HH for 24 hours")
	}
	if l.Has('m') && !l.Has('H') && !l.Has('h') {
		return errors.New("mm is minutes; write MM for the month")
	}
	return nil
}

// PrintLayout compiles a pattern that is only written, and so may show any part of a time.
func PrintLayout(pattern string) (*Layout, error) {
	l := &Layout{}
	return l, l.compile(pattern, "yuMdEHhamsSXxZDQkK")
}

func (l *Layout) compile(pattern, letters string) error {
	*l = Layout{pattern: pattern}
	for rest := l.pattern; rest != ""; {
		letter := rest[0]
		switch {
		case strings.HasPrefix(rest, "''"):
			l.parts, rest = append(l.parts, layoutPart{literal: "'"}), rest[2:]
		case letter == '\'':
			literal, after, closed := strings.Cut(rest[1:], "'")
			if !closed {
				return errors.New("a quote in the pattern is not closed")
			}
			if strings.HasPrefix(after, "'") {
				literal += "'"
			}
			l.parts, rest = append(l.parts, layoutPart{literal: literal}), after
		case letter|0x20 < 'a' || letter|0x20 > 'z':
			end := strings.IndexFunc(rest[1:]+"'", func(r rune) bool { return r == '\'' || r|0x20 >= 'a' && r|0x20 <= 'z' }) + 1
			l.parts, rest = append(l.parts, layoutPart{literal: rest[:end]}), rest[end:]
		case strings.IndexByte(letters, letter) < 0:
			return fmt.Errorf("the pattern letter %c is not supported; use yyyy, MM, dd, HH, mm, ss and SSS, and put other text in 'quotes'", letter)
		default:
			after := strings.TrimLeft(rest, rest[:1])
			if len(rest)-len(after) > 9 {
				return fmt.Errorf("the pattern letter %c is repeated too often", letter)
			}
			l.parts, rest = append(l.parts, layoutPart{letter: letter, count: len(rest) - len(after)}), after
			l.zoned = l.zoned || strings.IndexByte("XxZ", letter) >= 0
		}
	}
	return nil
}

// Has reports whether the pattern uses a letter.
func (l *Layout) Has(letter byte) bool {
	for _, p := range l.parts {
		if p.letter == letter {
			return true
		}
	}
	return false
}

func (l *Layout) read(c *cursor, t *civil) {
	var halfDay cursor
	t.day = 1
	for i, p := range l.parts {
		fewest := 1 // people drop leading zeros, but in yyyyMMdd nothing would mark where a part ends
		if i > 0 && l.parts[i-1].letter != 0 || i+1 < len(l.parts) && l.parts[i+1].letter != 0 {
			fewest = min(p.count, 2)
		}
		switch p.letter {
		case 0:
			c.expect(p.literal)
		case 'y', 'u':
			if p.count == 2 {
				t.year = 2000 + c.number(2, 2)
			} else {
				t.year = c.number(4, 4)
			}
		case 'M':
			if p.count > 2 {
				t.month = c.monthName()
			} else {
				t.month = c.number(fewest, 2)
			}
		case 'd':
			t.day = c.number(fewest, 2)
		case 'E':
			c.name(0, 6, func(i int) string { return time.Weekday(i).String() })
		case 'H', 'h':
			t.hour = c.number(fewest, 2)
		case 'a': // read at the end, because it may come before the hour
			halfDay = *c
			c.failed = !c.accept("AM") && !c.accept("PM") || c.failed
		case 'm':
			t.minute = c.number(p.count, 2)
		case 's':
			t.second = c.number(p.count, 2)
		case 'S':
			t.nanos = c.fraction(1, p.count)
		default:
			c.zone(t)
		}
	}
	if halfDay.halfDay(t); halfDay.failed {
		c.failed = true
	}
}

// Append prints a value as a column of the type stores it. An instant is shown in UTC.
func (l *Layout) Append(dst []byte, id table.TypeID, value int64) []byte {
	return l.AppendAt(dst, id, value, 0)
}

// AppendAt is Append for a wall clock that is some seconds east of UTC.
func (l *Layout) AppendAt(dst []byte, id table.TypeID, value int64, offset int) []byte {
	days, clock := splitValue(id, value)
	year, month, day := DateOf(days)
	seconds := int(clock / MicrosPerSecond)
	for i := range l.parts {
		p := &l.parts[i]
		n, name := 0, ""
		switch hour := seconds / 3600; p.letter {
		case 0:
			if len(p.literal) == 1 {
				dst = append(dst, p.literal[0])
			} else {
				dst = append(dst, p.literal...)
			}
			continue
		case 'X', 'x', 'Z':
			dst = p.appendOffset(dst, offset)
			continue
		case 'y', 'u':
			if n = year; p.count == 2 {
				n %= 100
			}
		case 'M':
			if n = month; p.count > 2 {
				name = time.Month(month).String()
			}
		case 'd':
			n = day
		case 'D':
			first, _ := Days(year, 1, 1)
			n = int(days-first) + 1
		case 'Q':
			n = (month + 2) / 3
		case 'E':
			name = Weekday(days).String()
		case 'H':
			n = hour
		case 'k':
			n = (hour+23)%24 + 1
		case 'K':
			n = hour % 12
		case 'h':
			n = (hour+11)%12 + 1
		case 'a':
			name = [...]string{"AM", "PM"}[hour/12]
		case 'm':
			n = seconds / 60 % 60
		case 's':
			n = seconds % 60
		case 'S':
			n = int(clock % MicrosPerSecond * 1000 / powersOfTen[9-p.count])
		}
		switch {
		case name != "" && p.count < 4:
			dst = append(dst, name[:min(3, len(name))]...)
		case name != "":
			dst = append(dst, name...)
		case n < 0 || int64(n) >= powersOfTen[p.count]:
			dst = strconv.AppendInt(dst, int64(n), 10)
		default:
			dst = appendPadded(dst, int64(n), p.count)
		}
	}
	return dst
}

func (p layoutPart) appendOffset(dst []byte, offset int) []byte {
	if p.letter == 'X' && offset == 0 {
		return append(dst, 'Z')
	}
	sign, minutes := byte('+'), int64(offset/60)
	if minutes < 0 {
		sign, minutes = '-', -minutes
	}
	switch dst = appendPadded(append(dst, sign), minutes/60, 2); {
	case p.letter != 'Z' && p.count == 1 && minutes%60 == 0:
		return dst
	case p.letter != 'Z' && p.count > 2:
		dst = append(dst, ':')
	}
	return appendPadded(dst, minutes%60, 2)
}
