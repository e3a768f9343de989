package binlog

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/mysql"
	"nexus/plugins/internal/scalar"
)

// The types in MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

// appendJSON prints binary JSON byte for byte as the server does.
func appendJSON(dst, stored []byte) ([]byte, error) {
	if len(stored) == 0 { // what a NOT NULL column has when it was given nothing
		return append(dst, "null"...), nil
	}
	const mostGrowth = 16 // parts that overlap could grow without end
	p := jsonPrinter{text: dst, limit: len(dst) + mostGrowth*(len(stored)+32)}
	p.value(stored[0], stored[1:], 0)
	return p.text, p.err
}

type jsonPrinter struct {
	text  []byte
	limit int
	err   error
}

func (p *jsonPrinter) value(kind byte, data []byte, depth int) {
	const deepest = 150
	le := binary.LittleEndian
	if depth > deepest || len(p.text) > p.limit {
		p.err = mysql.ErrMalformed
		return
	}
	switch kind {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		p.container(kind, data, depth)
	case jsonLiteral:
		p.text = append(p.text, [...]string{"null", "true", "false"}[data[0]]...)
	case jsonInt16:
		p.text = strconv.AppendInt(p.text, int64(int16(le.Uint16(data))), 10)
	case jsonInt32:
		p.text = strconv.AppendInt(p.text, int64(int32(le.Uint32(data))), 10)
	case jsonInt64:
		p.text = strconv.AppendInt(p.text, int64(le.Uint64(data)), 10)
	case jsonUint16, jsonUint32, jsonUint64:
		p.text = strconv.AppendUint(p.text, mysql.LittleEndian(data[:2<<((kind-jsonUint16)/2)]), 10)
	case jsonDouble:
		p.text = appendDouble(p.text, math.Float64frombits(le.Uint64(data)))
	case jsonString:
		p.quoted(varying(data))
	case jsonOpaque:
		p.opaque(data[0], varying(data[1:]))
	default:
		p.err = mysql.ErrMalformed
	}
}

func varying(data []byte) []byte {
	size, n := binary.Uvarint(data)
	return data[n:][:size:size]
}

func (p *jsonPrinter) container(kind byte, data []byte, depth int) {
	width, brackets := 2<<(kind&1), "[]"
	number := func(at int) int { return int(mysql.LittleEndian(data[at : at+width])) }
	count, keys, values := number(0), 2*width, 2*width
	if kind <= jsonLargeObject {
		brackets, values = "{}", keys+count*(width+2)
	}
	p.text = append(p.text, brackets[0])
	for i := 0; i < count && p.err == nil; i++ {
		if i > 0 {
			p.text = append(p.text, ", "...)
		}
		if kind <= jsonLargeObject {
			entry := keys + i*(width+2)
			p.quoted(data[number(entry):][:binary.LittleEndian.Uint16(data[entry+width:])])
			p.text = append(p.text, ": "...)
		}
		entry := values + i*(width+1)
		if inner := data[entry]; inner >= jsonLiteral && (inner <= jsonUint16 || inner <= jsonUint32 && width == 4) {
			p.value(inner, data[entry+1:], depth+1)
		} else {
			p.value(inner, data[number(entry+1):], depth+1)
		}
	}
	p.text = append(p.text, brackets[1])
}

var jsonEscapes = [...]byte{'\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't', '"': '"', '\\': '\\'}

func (p *jsonPrinter) quoted(text []byte) {
	dst := append(p.text, '"')
	for _, c := range text {
		switch {
		case int(c) < len(jsonEscapes) && jsonEscapes[c] != 0:
			dst = append(dst, '\\', jsonEscapes[c])
		case c < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, c)
		default:
			dst = append(dst, c)
		}
	}
	p.text = append(dst, '"')
}

// appendDouble writes the shortest digits: plainly if the point is within 15 places, else with an exponent.
func appendDouble(dst []byte, f float64) []byte {
	const places = 15
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(nil, f, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(power))
	digits := len(bytes.ReplaceAll(bytes.TrimPrefix(mantissa, []byte("-")), []byte("."), nil))
	if point := exponent + 1; point <= -places || point > places && digits <= point {
		return strconv.AppendInt(append(append(dst, mantissa...), 'e'), int64(exponent), 10)
	}
	if dst = strconv.AppendFloat(dst, f, 'f', -1, 64); f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// opaque prints a value of a type that JSON does not have.
func (p *jsonPrinter) opaque(kind byte, data []byte) {
	const fractionBits, base64Line = 24, 57
	clock := func(micros int64) string {
		s := micros / scalar.MicrosPerSecond
		return fmt.Sprintf("%02d:%02d:%02d.%06d", s/3600, s/60%60, s%60, micros%scalar.MicrosPerSecond)
	}
	switch kind {
	case protocol.MYSQL_TYPE_NEWDECIMAL:
		n, _ := newDecimalForm(int(data[0]), int(data[1])).read(data[2:])
		p.text = scalar.AppendDecimal(p.text, n, int(data[1]))
	case protocol.MYSQL_TYPE_TIME:
		v, sign := int64(binary.LittleEndian.Uint64(data)), ""
		if v < 0 {
			v, sign = -v, "-"
		}
		p.text = fmt.Appendf(p.text, `"%s%s"`, sign, clock(unpackClock(v>>fractionBits)+v&(1<<fractionBits-1)))
	case protocol.MYSQL_TYPE_DATE, protocol.MYSQL_TYPE_DATETIME, protocol.MYSQL_TYPE_TIMESTAMP:
		v := int64(binary.LittleEndian.Uint64(data))
		year, month, day, micros := unpackDateTime(v >> fractionBits)
		if p.text = fmt.Appendf(p.text, `"%04d-%02d-%02d`, year, month, day); kind != protocol.MYSQL_TYPE_DATE {
			p.text = append(p.text, " "+clock(micros+v&(1<<fractionBits-1))...)
		}
		p.text = append(p.text, '"')
	case protocol.MYSQL_TYPE_VAR_STRING:
		p.quoted(data)
	default:
		p.text = fmt.Appendf(p.text, `"base64:type%d:`, kind)
		for ; len(data) > base64Line; data = data[base64Line:] {
			p.text = append(base64.StdEncoding.AppendEncode(p.text, data[:base64Line]), `\n`...)
		}
		p.text = append(base64.StdEncoding.AppendEncode(p.text, data), '"')
	}
}
