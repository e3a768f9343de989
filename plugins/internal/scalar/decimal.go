package scalar

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"nexus/table"
)

var errDecimals = errors.New("it has more decimal places than the type, and is not rounded")

// Number is the parts of a number's text, such as -12.50e3.
type Number struct {
	Negative        bool
	Whole, Fraction []byte
	Exponent        int
}

func leadingDigits(text []byte) (digits, rest []byte) {
	n := CountDigits(text)
	return text[:n], text[n:]
}

// SplitNumber reads a number without computing it.
func SplitNumber(text []byte) (n Number, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.Negative, text = text[0] == '-', text[1:]
	}
	if n.Whole, text = leadingDigits(text); len(text) > 0 && text[0] == '.' {
		n.Fraction, text = leadingDigits(text[1:])
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		exponent, err := strconv.ParseInt(string(text[1:]), 10, 16)
		if err != nil {
			return n, false
		}
		n.Exponent, text = int(exponent), nil
	}
	return n, len(text) == 0 && len(n.Whole)+len(n.Fraction) > 0
}

// exactDigits returns text times 10^scale, which must be a whole number of at most precision digits.
func exactDigits(text []byte, precision, scale int) (decimal256.Num, error) {
	n, ok := SplitNumber(bytes.TrimSpace(text))
	if !ok {
		return decimal256.Num{}, notANumber(text)
	}
	var buffer [2 * table.MaxPrecision]byte
	all := bytes.TrimLeft(append(append(buffer[:0], n.Whole...), n.Fraction...), "0")
	digits := bytes.TrimRight(all, "0")
	zeros := scale + n.Exponent - len(n.Fraction) + len(all) - len(digits)
	switch {
	case len(digits) == 0:
		return decimal256.Num{}, nil
	case zeros < 0:
		return decimal256.Num{}, errDecimals
	case len(digits)+zeros > precision:
		return decimal256.Num{}, errRange
	}
	var words [4]uint64
	for chunk := range slices.Chunk(digits, safeDigits) {
		multiplyAdd(&words, uint64(powersOfTen[len(chunk)]), uint64(addDigits(0, chunk)))
	}
	for ; zeros > 0; zeros -= safeDigits {
		multiplyAdd(&words, uint64(powersOfTen[min(zeros, safeDigits)]), 0)
	}
	value := decimal256.New(words[3], words[2], words[1], words[0])
	if n.Negative {
		value = value.Negate()
	}
	return value, nil
}

func multiplyAdd(words *[4]uint64, factor, carry uint64) {
	for i, word := range words {
		high, low := bits.Mul64(word, factor)
		words[i], carry = bits.Add64(low, carry, 0)
		carry += high
	}
}

func asInt64(n decimal256.Num) (int64, bool) {
	words := n.Array()
	sign := uint64(int64(words[0]) >> 63)
	return int64(words[0]), words[1] == sign && words[2] == sign && words[3] == sign
}

func parseDecimal(b *table.Builder, text []byte) error {
	t := &b.Type
	if t.Precision > safeDigits && appendWide(b, text) {
		return nil
	}
	if digits, scale, ok := PlainNumber(text); ok && scale <= t.Scale {
		zeros := t.Scale - scale
		if room := min(t.Precision, safeDigits) - zeros; room >= 0 && max(digits, -digits) < powersOfTen[room] {
			b.Int(digits * powersOfTen[zeros])
			return nil
		}
	}
	value, err := exactDigits(text, t.Precision, t.Scale)
	if err != nil {
		return refuse(b, text, err)
	}
	b.Decimal(value)
	return nil
}

// appendWide is the quick way for up to 18 digits on each side of the point.
func appendWide(b *table.Builder, text []byte) bool {
	t := &b.Type
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	whole, fraction := leadingDigits(text)
	if len(fraction) > 1 && fraction[0] == '.' {
		fraction = fraction[1:]
	}
	if len(whole) == 0 || len(whole) > min(safeDigits, t.Precision-t.Scale) || t.Scale > safeDigits || len(fraction) > t.Scale || CountDigits(fraction) < len(fraction) {
		return false
	}
	high, low := bits.Mul64(uint64(addDigits(0, whole)), uint64(powersOfTen[t.Scale]))
	low, carry := bits.Add64(low, uint64(addDigits(0, fraction)*powersOfTen[t.Scale-len(fraction)]), 0)
	if value := decimal256.New(0, 0, high+carry, low); negative {
		b.Decimal(value.Negate())
	} else {
		b.Decimal(value)
	}
	return true
}

// AppendDecimal prints plain digits with exactly scale decimals.
func AppendDecimal(dst []byte, n decimal256.Num, scale int) []byte {
	if n.Sign() < 0 {
		dst, n = append(dst, '-'), n.Negate()
	}
	const chunk = 1e18
	var chunks [table.MaxPrecision/safeDigits + 1]int64
	words, count := n.Array(), 0
	for ; words[0] >= chunk || words[1]|words[2]|words[3] != 0; count++ {
		var remainder uint64
		for i := len(words) - 1; i >= 0; i-- {
			if words[i]|remainder != 0 {
				words[i], remainder = bits.Div64(remainder, words[i], chunk)
			}
		}
		chunks[count] = int64(remainder)
	}
	start := len(dst)
	dst = appendUint(dst, words[0])
	for _, digits := range slices.Backward(chunks[:count]) {
		dst = appendPadded(dst, digits, safeDigits)
	}
	if scale == 0 {
		return dst
	}
	for len(dst)-start <= scale {
		dst = slices.Insert(dst, start, '0')
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}

func appendSmallDecimal(dst []byte, digits int64, scale int) []byte {
	if digits < 0 {
		dst, digits = append(dst, '-'), -digits
	}
	if dst = appendInt(dst, digits/powersOfTen[scale]); scale == 0 {
		return dst
	}
	return appendPadded(append(dst, '.'), digits%powersOfTen[scale], scale)
}
