package scalar

import (
	"encoding/binary"
	"math/bits"
)

// Digits are handled eight to a machine word here. A loop over them mispredicts its end once for
// each value, which costs more than all the arithmetic.

const (
	everyByte = 0x0101010101010101
	zeroes    = '0' * everyByte
	highBits  = 0x80 * everyByte
)

// nonDigits has the high bit of each byte set that is no digit, exactly so up to the first.
func nonDigits(word uint64) uint64 {
	return ((word + (0x7F-'9')*everyByte) | (word - zeroes)) & highBits
}

// CountDigits returns how many digits text starts with.
func CountDigits(text []byte) (n int) {
	for ; n+8 <= len(text); n += 8 {
		if others := nonDigits(binary.LittleEndian.Uint64(text[n:])); others != 0 {
			return n + bits.TrailingZeros64(others)/8
		}
	}
	if n+8 <= cap(text) {
		return min(n+bits.TrailingZeros64(nonDigits(binary.LittleEndian.Uint64(text[n:n+8])))/8, len(text))
	}
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// eightDigits returns the value of a word of digits, the first in its lowest byte.
func eightDigits(word uint64) uint64 {
	word = (word & 0x0F0F0F0F0F0F0F0F) * (10<<8 + 1) >> 8
	word = (word & 0x00FF00FF00FF00FF) * (100<<16 + 1) >> 16
	return (word & 0x0000FFFF0000FFFF) * (10000<<32 + 1) >> 32
}

// PlainNumber reads the usual spelling, -123.45, of up to 18 digits. scale counts the decimals.
func PlainNumber(text []byte) (digits int64, scale int, ok bool) {
	sign := int64(1)
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	n := len(text)
	if n == 0 || n > safeDigits+1 {
		return 0, 0, false
	}
	if n > 8 || cap(text) < 8 {
		digits, scale, ok = longNumber(text)
		return sign * digits, scale, ok
	}
	// Move the text to the top of the word, with zeros before it.
	word := binary.LittleEndian.Uint64(text[:8])<<((64-8*n)&63) | zeroes>>8>>((8*n-8)&63)
	if others := nonDigits(word); others != 0 {
		at := bits.TrailingZeros64(others) &^ 7
		before := uint64(1)<<at - 1
		if scale = 7 - at/8; byte(word>>at) != '.' || scale == 0 {
			return 0, 0, false
		}
		if word = word&^(before<<8|0xFF) | word&before<<8 | '0'; nonDigits(word) != 0 {
			return 0, 0, false
		}
	}
	return sign * int64(eightDigits(word)), scale, true
}

func longNumber(text []byte) (digits int64, scale int, ok bool) {
	whole := CountDigits(text)
	if whole == len(text) {
		return addDigits(0, text), 0, whole <= safeDigits
	}
	fraction := text[whole+1:]
	if text[whole] != '.' || len(fraction) == 0 || CountDigits(fraction) < len(fraction) {
		return 0, 0, false
	}
	return addDigits(addDigits(0, text[:whole]), fraction), len(fraction), true
}

// addDigits appends digits to a value, which must stay within 18 of them.
func addDigits(value int64, digits []byte) int64 {
	for ; len(digits) >= 8; digits = digits[8:] {
		value = value*1e8 + int64(eightDigits(binary.LittleEndian.Uint64(digits)))
	}
	if n := uint(len(digits)); n > 0 && cap(digits) >= 8 {
		return value*powersOfTen[n] + int64(eightDigits(binary.LittleEndian.Uint64(digits[:8])<<((64-8*n)&63)))
	}
	for _, digit := range digits {
		value = value*10 + int64(digit-'0')
	}
	return value
}

// hundred has the two digits of each number, the first in the lower byte.
var hundred = func() (pairs [128]uint16) {
	for n := range uint16(100) {
		pairs[n] = n/10 | n%10<<8
	}
	return pairs
}()

// spread is the reverse of eightDigits, for a value below 10^8, with each byte from 0 to 9.
func spread(value uint64) uint64 {
	high := value * 109951163 >> 40 // a ten thousandth
	fours := high | (value-10000*high)<<32
	hundreds := fours * 10486 >> 20 & 0x0000007F0000007F
	twos := hundreds | (fours-100*hundreds)<<16
	tens := twos * 103 >> 10 & 0x000F000F000F000F
	return tens | (twos-10*tens)<<8
}

// appendWord appends the lowest n bytes of a word of spread digits.
func appendWord(dst []byte, word uint64, n int) []byte {
	return binary.LittleEndian.AppendUint64(dst, word|zeroes)[:len(dst)+n]
}

func appendUint(dst []byte, value uint64) []byte {
	if value >= 1e8 {
		return appendWord(appendUint(dst, value/1e8), spread(value%1e8), 8)
	}
	word := spread(value)
	leading := bits.TrailingZeros64(word|1<<56) &^ 7
	return appendWord(dst, word>>leading, 8-leading/8)
}

func appendInt(dst []byte, value int64) []byte {
	if value < 0 {
		return appendUint(append(dst, '-'), -uint64(value))
	}
	return appendUint(dst, uint64(value))
}

// appendPadded prints a value below 10^width with leading zeros.
func appendPadded(dst []byte, value int64, width int) []byte {
	if width == 2 {
		return binary.LittleEndian.AppendUint16(dst, hundred[value&127]|0x3030)
	}
	if width > 8 {
		dst, value, width = appendPadded(dst, value/1e8, width-8), value%1e8, 8
	}
	return appendWord(dst, spread(uint64(value))>>((64-8*width)&63), width)
}

// appendMicros prints six decimals without the zeros at their end, but at least one.
func appendMicros(dst []byte, micros int64) []byte {
	word := spread(uint64(micros)) >> 16
	return appendWord(append(dst, '.'), word, (bits.Len64(word|1)+7)/8)
}
