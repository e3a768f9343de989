package expr

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// dec is an exact number: its digits times ten to the minus scale. They are in large if small cannot hold them.
type dec struct {
	small int64
	large *big.Int
	scale int
}

var powers = func() (p [19]int64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = p[i-1] * 10
	}
	return p
}()

var largePowers = func() (p [4 * table.MaxPrecision]*big.Int) {
	p[0] = big.NewInt(1)
	for i := 1; i < len(p); i++ {
		p[i] = new(big.Int).Mul(p[i-1], big.NewInt(10))
	}
	return p
}()

func largePower(n int) *big.Int {
	if n < len(largePowers) {
		return largePowers[n]
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

func decOf(n *big.Int, scale int) dec {
	if n.IsInt64() {
		return dec{small: n.Int64(), scale: scale}
	}
	return dec{large: n, scale: scale}
}

// dec reads an integer or a decimal.
func (a *arg) dec(row int) dec {
	if a.Type.ID != table.Decimal {
		return dec{small: a.int(row)}
	}
	if n, ok := a.SmallDecimal(a.At(row)); ok {
		return dec{small: n, scale: a.Type.Scale}
	}
	return dec{large: a.Decimal(a.At(row)).BigInt(), scale: a.Type.Scale}
}

// farthest bounds an exponent, beyond that of any double.
const farthest = 400

func parseDec(text []byte) (dec, bool) {
	if digits, scale, ok := scalar.PlainNumber(text); ok {
		return dec{small: digits, scale: scale}, true
	}
	n, ok := scalar.SplitNumber(text)
	if !ok || len(n.Whole)+len(n.Fraction) > farthest || max(n.Exponent, -n.Exponent) > farthest {
		return dec{}, false
	}
	d := dec{scale: len(n.Fraction) - n.Exponent}
	if digits := "0" + string(n.Whole) + string(n.Fraction); len(digits) <= len(powers) {
		d.small, _ = strconv.ParseInt(digits, 10, 64)
	} else {
		large, _ := new(big.Int).SetString(digits, 10)
		d = decOf(large, d.scale)
	}
	if n.Negative {
		d = d.negate()
	}
	return d, true
}

// decOfFloat takes the digits that a float prints as, and so 0.1 for the double nearest to it.
func decOfFloat(f float64, t table.TypeID) (dec, bool) {
	var buffer [32]byte
	return parseDec(strconv.AppendFloat(buffer[:0], f, 'e', -1, floatBits(t)))
}

func floatBits(t table.TypeID) int {
	if t == table.Float {
		return 32
	}
	return 64
}

func (d dec) big() *big.Int {
	if d.large != nil {
		return d.large
	}
	return big.NewInt(d.small)
}

func (d dec) sign() int {
	if d.large != nil {
		return d.large.Sign()
	}
	return cmp.Compare(d.small, 0)
}

func (d dec) digits() int { return len(new(big.Int).Abs(d.big()).String()) }

func (d dec) String() string {
	whole := d.round(max(d.scale, 0), down)
	return new(big.Rat).SetFrac(whole.big(), largePower(whole.scale)).FloatString(whole.scale)
}

func (d dec) float() float64 {
	const exactly = 1 << 53
	if d.large == nil && max(d.small, -d.small) < exactly && d.small != math.MinInt64 && d.scale >= 0 && d.scale < len(powers) {
		return float64(d.small) / float64(powers[d.scale])
	}
	f, _ := strconv.ParseFloat(d.big().String()+"e"+strconv.Itoa(-d.scale), 64)
	return f
}

func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-(a>>63)&b-(b>>63)&a == int64(low)>>63
}

func add(a, b int64) (int64, bool) { return a + b, (a^(a+b))&(b^(a+b)) >= 0 }

func (d dec) negate() dec {
	if d.large == nil && d.small != math.MinInt64 {
		return dec{small: -d.small, scale: d.scale}
	}
	return decOf(new(big.Int).Neg(d.big()), d.scale)
}

// widen adds zeros up to a scale that is no smaller.
func (d dec) widen(scale int) dec {
	zeros := scale - d.scale
	if zeros == 0 {
		return d
	}
	if d.large == nil && zeros < len(powers) {
		if n, ok := multiply(d.small, powers[zeros]); ok {
			return dec{small: n, scale: scale}
		}
	}
	return decOf(new(big.Int).Mul(d.big(), largePower(zeros)), scale)
}

func align(a, b dec) (dec, dec) {
	scale := max(a.scale, b.scale)
	return a.widen(scale), b.widen(scale)
}

func (d dec) compare(other dec) int {
	if d, other = align(d, other); d.large == nil && other.large == nil {
		return cmp.Compare(d.small, other.small)
	}
	return d.big().Cmp(other.big())
}

func (d dec) plus(other dec) dec {
	d, other = align(d, other)
	if n, ok := add(d.small, other.small); ok && d.large == nil && other.large == nil {
		return dec{small: n, scale: d.scale}
	}
	return decOf(new(big.Int).Add(d.big(), other.big()), d.scale)
}

func (d dec) times(other dec) dec {
	if n, ok := multiply(d.small, other.small); ok && d.large == nil && other.large == nil {
		return dec{small: n, scale: d.scale + other.scale}
	}
	return decOf(new(big.Int).Mul(d.big(), other.big()), d.scale+other.scale)
}

// direction is where a number goes that lies between two others.
type direction uint8

const (
	halfUp direction = iota
	down
	ceiling
	floor
)

// over divides by a number that is not zero.
func (d dec) over(divisor dec, scale int, way direction) dec {
	if shift := scale + divisor.scale - d.scale; shift >= 0 {
		d = d.widen(d.scale + shift)
	} else {
		divisor = divisor.widen(divisor.scale - shift)
	}
	var quotient dec
	var inexact, half bool
	if d.large == nil && divisor.large == nil && d.small != math.MinInt64 && divisor.small != math.MinInt64 {
		rest := d.small % divisor.small
		rest = max(rest, -rest)
		quotient, inexact, half = dec{small: d.small / divisor.small, scale: scale}, rest != 0, rest >= max(divisor.small, -divisor.small)-rest
	} else {
		q, rest := new(big.Int).QuoRem(d.big(), divisor.big(), new(big.Int))
		quotient, inexact, half = decOf(q, scale), rest.Sign() != 0, rest.Lsh(rest, 1).CmpAbs(divisor.big()) >= 0
	}
	sign := d.sign() * divisor.sign()
	if inexact && (way == halfUp && half || way == ceiling && sign > 0 || way == floor && sign < 0) {
		return quotient.plus(dec{small: int64(sign), scale: scale})
	}
	return quotient
}

func (d dec) modulo(divisor dec) dec { return d.plus(d.over(divisor, 0, down).times(divisor).negate()) }

func (d dec) round(scale int, way direction) dec {
	if scale >= d.scale {
		return d.widen(scale)
	}
	return d.over(dec{small: 1}, scale, way)
}

// store appends the number to an integer or decimal column that has at least its scale.
func (d dec) store(out *table.Builder) error {
	t := &out.Type
	d = d.widen(t.Scale)
	switch {
	case t.ID != table.Decimal && d.large == nil:
		return storeInt(out, d.small)
	case t.ID != table.Decimal:
	case d.large == nil && (t.Precision >= len(powers) || d.small < powers[t.Precision] && d.small > -powers[t.Precision]):
		out.Int(d.small)
		return nil
	case d.large != nil && d.large.CmpAbs(largePower(t.Precision)) < 0:
		out.Decimal(decimal256.FromBigInt(d.large))
		return nil
	}
	return overflow(d, *t)
}

func overflow(d dec, t table.Type) error {
	return fmt.Errorf("%s does not fit the type %s; CAST to a larger one first", d, t)
}

func storeInt(out *table.Builder, n int64) error {
	if id := out.Type.ID; id != table.BigInt && (id != table.Int || n != int64(int32(n))) {
		if least, most := scalar.IntegerRange(id); n < least || n > most {
			return overflow(dec{small: n}, out.Type)
		}
	}
	out.Int(n)
	return nil
}
