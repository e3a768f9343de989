package scalar

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"strconv"
	"unsafe"

	"nexus/table"
)

// safeDigits is how many decimal digits always fit an int64.
const safeDigits = 18

var (
	powersOfTen = func() (p [safeDigits + 1]int64) {
		p[0] = 1
		for i := 1; i < len(p); i++ {
			p[i] = p[i-1] * 10
		}
		return p
	}()
	groupedNumber = regexp.MustCompile(`^\s*[-+]?\d[\d.]*[,' \x{a0}\x{202f}_][\d.,' \x{a0}\x{202f}_]*\d\s*$`)

	errRange   = errors.New("it is out of range, so choose a wider type")
	errGrouped = errors.New("write numbers with a decimal point and without grouping, or read the column as a string")
)

func notANumber(text []byte) error {
	if groupedNumber.Match(text) {
		return errGrouped
	}
	return errMalformed
}

// IntegerRange returns the least and the greatest value of an integer type.
func IntegerRange(id table.TypeID) (least, most int64) {
	most = math.MaxInt64 >> (64 - 8<<(id-table.TinyInt))
	return -most - 1, most
}

func integerParser(id table.TypeID) Parser {
	least, most := IntegerRange(id)
	return func(b *table.Builder, text []byte) error {
		value, scale, ok := PlainNumber(text)
		if !ok || scale > 0 {
			wide, err := exactDigits(text, safeDigits+1, 0)
			if err != nil {
				return refuse(b, text, err)
			}
			if value, ok = asInt64(wide); !ok {
				return refuse(b, text, errRange)
			}
		}
		if value < least || value > most {
			return refuse(b, text, errRange)
		}
		b.Int(value)
		return nil
	}
}

func parseFloat(b *table.Builder, text []byte) error {
	if value, ok := plainDouble(text); ok && b.Type.ID == table.Double {
		b.Float(value)
		return nil
	}
	bits := 64
	if b.Type.ID == table.Float {
		bits = 32
	}
	trimmed := bytes.TrimSpace(text)
	value, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(trimmed), len(trimmed)), bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return refuse(b, text, errRange)
	case err != nil, bytes.IndexByte(trimmed, '_') >= 0:
		return refuse(b, text, notANumber(text))
	}
	b.Float(value)
	return nil
}

// appendFloat prints the shortest digits that read back as f, in the form of Java's Double.toString.
func appendFloat(dst []byte, f float64, bits int) []byte {
	const least, most = 1e-3, 1e7
	size := math.Abs(f)
	if size >= least && size < most && bits == 64 {
		// Most real values have few decimals, and integers print them much faster.
		if scaled := int64(size*1e6 + 0.5); float64(scaled)/1e6 == size {
			if f < 0 {
				dst = append(dst, '-')
			}
			return appendMicros(appendInt(dst, scaled/1e6), scaled%1e6)
		}
	}
	start := len(dst)
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case f == 0 || size >= least && size < most:
		return withPoint(strconv.AppendFloat(dst, f, 'f', -1, bits), start)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, bits)
	e := start + bytes.IndexByte(dst[start:], 'e')
	exponent, _, _ := PlainNumber(bytes.TrimPrefix(dst[e+1:], []byte("+")))
	return appendInt(append(withPoint(dst[:e], start), 'E'), exponent)
}

func withPoint(dst []byte, start int) []byte {
	if bytes.IndexByte(dst[start:], '.') < 0 {
		return append(dst, ".0"...)
	}
	return dst
}
