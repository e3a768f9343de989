package binlog

import (
	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"nexus/plugins/internal/mysql"
	"nexus/table"
)

// digitGroup is up to nine digits of a decimal, stored as a number of some bytes.
type digitGroup struct {
	bytes  int
	factor int64
}

// decimalForm is the groups of a decimal, from the left.
type decimalForm []digitGroup

func newDecimalForm(precision, scale int) (form decimalForm) {
	const full = 9
	add := func(digits int) {
		group := digitGroup{[...]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}[digits], 1}
		for range digits {
			group.factor *= 10
		}
		if digits > 0 {
			form = append(form, group)
		}
	}
	add((precision - scale) % full)
	for range (precision-scale)/full + scale/full {
		add(full)
	}
	add(scale % full)
	return form
}

// each visits the groups with their signs. The first bit is set in a positive number, and a negative one is inverted.
func (f decimalForm) each(data []byte, visit func(factor, digits int64)) (rest []byte) {
	negative := data[0]&0x80 == 0
	for i, group := range f {
		digits := int64(bigEndian(data[:group.bytes]))
		if data = data[group.bytes:]; i == 0 {
			digits ^= 0x80 << (8 * (group.bytes - 1))
		}
		if negative {
			digits -= 1<<(8*group.bytes) - 1
		}
		visit(group.factor, digits)
	}
	return data
}

func (f decimalForm) read(data []byte) (n decimal256.Num, rest []byte) {
	rest = f.each(data, func(factor, digits int64) { n = n.Mul(decimal256.FromI64(factor)).Add(decimal256.FromI64(digits)) })
	return n, rest
}

func decimalDecoder(b *table.Builder) mysql.Decoder {
	const smallDigits = 18
	form := newDecimalForm(b.Type.Precision, b.Type.Scale)
	if b.Type.Precision > smallDigits {
		return func(data []byte) ([]byte, error) {
			n, rest := form.read(data)
			b.Decimal(n)
			return rest, nil
		}
	}
	return func(data []byte) ([]byte, error) {
		var n int64
		rest := form.each(data, func(factor, digits int64) { n = n*factor + digits })
		b.Int(n)
		return rest, nil
	}
}
