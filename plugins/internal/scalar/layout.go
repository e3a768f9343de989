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

// UnmarshalText compiles a pattern.
func (l *Layout) UnmarshalText(text []byte) error {
	*l = Layout{pattern: string(text)}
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
		case strings.IndexByte("yuMdEHhamsSXxZ", letter) < 0:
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
	if l.Has('h') != l.Has('a') {
		return errors.New("hh counts to 12 and needs an a for AM or PM; write HH for 24 hours")
	}
	if l.Has('m') && !l.Has('H') && !l.Has('h') {
		return errors.New("mm is minutes; write MM for the month")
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
	days, clock := splitValue(id, value)
	t := time.Unix(days*secondsPerDay, clock*1000).UTC()
	for _, p := range l.parts {
		number := func(n int) {
			if n < 0 || int64(n) >= powersOfTen[p.count] {
				dst = strconv.AppendInt(dst, int64(n), 10)
			} else {
				dst = appendPadded(dst, int64(n), p.count)
			}
		}
		name := func(full string) {
			if p.count < 4 {
				full = full[:3]
			}
			dst = append(dst, full...)
		}
		switch letter := p.letter; {
		case letter == 0:
			dst = append(dst, p.literal...)
		case (letter == 'y' || letter == 'u') && p.count == 2:
			number(t.Year() % 100)
		case letter == 'y', letter == 'u':
			number(t.Year())
		case letter == 'M' && p.count > 2:
			name(t.Month().String())
		case letter == 'M':
			number(int(t.Month()))
		case letter == 'd':
			number(t.Day())
		case letter == 'E':
			name(t.Weekday().String())
		case letter == 'H':
			number(t.Hour())
		case letter == 'h':
			number((t.Hour()+11)%12 + 1)
		case letter == 'a':
			dst = t.AppendFormat(dst, "PM")
		case letter == 'm':
			number(t.Minute())
		case letter == 's':
			number(t.Second())
		case letter == 'S':
			number(t.Nanosecond() / int(powersOfTen[9-p.count]))
		case letter == 'X':
			dst = append(dst, 'Z')
		case letter == 'x' && p.count != 2:
			dst = append(dst, "+00:00"[:min(3*p.count, 6)]...)
		default:
			dst = append(dst, "+0000"...)
		}
	}
	return dst
}
