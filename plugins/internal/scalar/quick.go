package scalar

import (
	"encoding/binary"
	"math"
	"math/bits"

	"nexus/table"
)

// Span is a part of some text.
type Span struct{ From, To int32 }

// QuickParser reads values up to the first that is not spelled in the usual way, and returns how many it
// read. Each becomes what Builder.Ints takes, and an empty one 0.
type QuickParser func(text []byte, spans []Span, out []int64) int

// NewQuickParser returns nil for a type that has none.
func NewQuickParser(t table.Type, style Style) QuickParser {
	switch {
	case t.Integer():
		_, most := IntegerRange(t.ID)
		return func(text []byte, spans []Span, out []int64) int { return quickExact(text, spans, out, 0, most) }
	case t.ID == table.Decimal && t.Precision <= safeDigits && t.Scale >= 0 && t.Scale <= t.Precision:
		return func(text []byte, spans []Span, out []int64) int {
			return quickExact(text, spans, out, t.Scale, powersOfTen[t.Precision]-1)
		}
	case t.ID == table.Double:
		return quickDoubles
	case t.ID == table.Boolean:
		return quickBooleans
	case (t.ID == table.Date || t.ID == table.Timestamp) && style.layout(t.ID) == nil:
		return func(text []byte, spans []Span, out []int64) int { return quickTimes(text, spans, out, t.ID) }
	}
	return nil
}

func quickExact(text []byte, spans []Span, out []int64, scale int, most int64) int {
	out = out[:len(spans)]
	for i, s := range spans {
		if n := uint(s.To - s.From); n-1 < 8 && scale == 0 && int(s.From)+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[s.From:])<<((64-8*n)&63) | zeroes>>8>>((8*n-8)&63)
			if out[i] = int64(eightDigits(word)); nonDigits(word) == 0 && out[i] <= most {
				continue
			}
		} else if out[i] = 0; n == 0 {
			continue
		}
		digits, decimals, ok := PlainNumber(text[s.From:s.To])
		if !ok || decimals > scale {
			return i
		}
		high, size := bits.Mul64(uint64(max(digits, -digits)), uint64(powersOfTen[scale-decimals]))
		if high != 0 || size > uint64(most) {
			return i
		}
		out[i] = digits * powersOfTen[scale-decimals]
	}
	return len(spans)
}

func quickDoubles(text []byte, spans []Span, out []int64) int {
	out = out[:len(spans)]
	for i, s := range spans {
		if out[i] = 0; s.From == s.To {
			continue
		}
		value, ok := plainDouble(text[s.From:s.To])
		if !ok {
			return i
		}
		out[i] = int64(math.Float64bits(value))
	}
	return len(spans)
}

// plainDouble returns the double nearest to a PlainNumber.
func plainDouble(text []byte) (float64, bool) {
	digits, scale, ok := PlainNumber(text)
	size, unit := uint64(max(digits, -digits)), uint64(powersOfTen[scale])
	switch {
	case !ok:
		return 0, false
	case size == 0 && text[0] == '-':
		return math.Copysign(0, -1), true
	case size < 1<<53: // both numbers are exact in a double, so their quotient is the nearest
		return float64(digits) / float64(int64(unit)), true
	}
	// Divide to 62 or 63 bits, and let the lowest tell of a remainder. Then the conversion rounds once, and rightly.
	up, down := bits.LeadingZeros64(size), bits.LeadingZeros64(unit)
	quotient, rest := bits.Div64(size<<up>>2, size<<up<<62, unit<<down)
	const bias = 1023
	power := math.Float64frombits(uint64(bias+down-up-62)<<52 | uint64(digits)&(1<<63))
	return float64(int64(quotient|min(rest, 1))) * power, true
}

func quickBooleans(text []byte, spans []Span, out []int64) int {
	for i, s := range spans {
		switch string(text[s.From:s.To]) {
		case "true", "1":
			out[i] = 1
		case "false", "0", "":
			out[i] = 0
		default:
			return i
		}
	}
	return len(spans)
}

func quickTimes(text []byte, spans []Span, out []int64, id table.TypeID) int {
	for i, s := range spans {
		var ok bool
		if out[i], ok = plainTime(id, text[s.From:s.To]); !ok && s.From != s.To {
			return i
		}
	}
	return len(spans)
}

// pairs reads "12-34-56", with some mark in place of the dashes.
func pairs(text []byte, mark uint64) (first, second, third int, ok bool) {
	const marks = 0x0000FF0000FF0000
	word := binary.LittleEndian.Uint64(text)
	ok = word&marks == mark*everyByte&marks && nonDigits(word&^marks|zeroes&marks) == 0
	word &= 0x0F0F000F0F000F0F
	word = word*10 + word>>8
	return int(byte(word)), int(byte(word >> 24)), int(byte(word >> 48)), ok
}

// plainTime is the quick way for a date such as 2024-01-31, and a timestamp such as 2024-01-31 23:59:59.5.
func plainTime(id table.TypeID, text []byte) (int64, bool) {
	const dateLength, secondsLength, microDigits = 10, 19, 6
	if len(text) < dateLength || text[0]-'0' > 9 || text[1]-'0' > 9 {
		return 0, false
	}
	year, month, day, ok := pairs(text[2:], '-')
	days, exists := Days(int(text[0]-'0')*1000+int(text[1]-'0')*100+year, month, day)
	switch {
	case !ok || !exists:
		return 0, false
	case id == table.Date:
		return days, len(text) == dateLength
	case id != table.Timestamp || len(text) < secondsLength || text[dateLength] != ' ' && text[dateLength] != 'T':
		return 0, false
	}
	hour, minute, second, ok := pairs(text[dateLength+1:], ':')
	micros := days*MicrosPerDay + int64((hour*60+minute)*60+second)*MicrosPerSecond
	if ok = ok && hour < 24 && minute < 60 && second < 60; len(text) == secondsLength {
		return micros, ok
	}
	n := len(text) - secondsLength - 1
	if text[secondsLength] != '.' || n == 0 || n > microDigits {
		return 0, false
	}
	fraction := binary.LittleEndian.Uint64(text[len(text)-8:])>>((64-8*n)&63) | zeroes<<(8*n&63) // with zeros after it
	return micros + int64(eightDigits(fraction<<16)), ok && nonDigits(fraction) == 0
}
