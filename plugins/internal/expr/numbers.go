package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"nexus/table"
)

func init() {
	define("+,-,*,/,%", 2, 2, arithmetic)
	define("MOD", 2, 2, arithmetic)
	define("UNARY +,TRIM_SCALE", 1, 1, func(c *call) *node { return c.numeric(0) }) // a column has one scale for all its rows
	define("UNARY -,ABS", 1, 1, changeSign)
	define("SIGN", 1, 1, sign)
	define("ROUND", 1, 2, rounder(halfUp))
	define("TRUNC,TRUNCATE", 1, 2, rounder(down))
	define("CEIL,CEILING", 1, 2, rounder(ceiling))
	define("FLOOR", 1, 2, rounder(floor))
	define("PI", 0, 0, func(*call) *node { return constant(double, func(b *table.Builder) { b.Float(math.Pi) }) })
	define("RAND,RANDOM", 0, 1, random)
	for name, f := range map[string]func(float64) float64{
		"ACOS": math.Acos, "ASIN": math.Asin, "ATAN": math.Atan, "COS": math.Cos, "COSH": math.Cosh, "SIN": math.Sin, "SINH": math.Sinh,
		"TAN": math.Tan, "TANH": math.Tanh, "EXP": math.Exp, "SQRT": math.Sqrt, "RADIANS": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		define(name, 1, 1, func(c *call) *node {
			c.signature(double)
			return c.apply(kernel{result: double, whole: mapDoubles(f), each: func(out *table.Builder, a []*arg, row int) error {
				out.Float(f(a[0].float(row)))
				return nil
			}})
		})
	}
	define("ATAN2", 2, 2, ofDoubles(func(y, x float64) (float64, error) { return math.Atan2(y, x), nil }))
	define("POWER", 2, 2, ofDoubles(func(x, y float64) (float64, error) { return math.Pow(x, y), nil }))
	define("COT", 1, 1, ofDoubles(func(x, _ float64) (float64, error) {
		if x == 0 {
			return 0, errDivision
		}
		return 1 / math.Tan(x), nil
	}))
	define("LN", 1, 1, ofDoubles(func(x, _ float64) (float64, error) { return logarithm(math.E, x) }))
	define("LOG10", 1, 1, ofDoubles(func(x, _ float64) (float64, error) { return logarithm(10, x) }))
	define("LOG", 1, 2, func(c *call) *node {
		if len(c.args) == 1 {
			return c.other("LN", c.args...)
		}
		return ofDoubles(logarithm)(c)
	})
}

var errDivision = errors.New("division by zero; NULLIF(divisor, 0) makes the result NULL")

func ofDoubles(f func(x, y float64) (float64, error)) func(*call) *node {
	return func(c *call) *node {
		c.signature(double)
		last := len(c.args) - 1
		return c.apply(kernel{result: double, each: func(out *table.Builder, a []*arg, row int) error {
			result, err := f(a[0].float(row), a[last].float(row))
			out.Float(result)
			return err
		}})
	}
}

func logarithm(base, x float64) (float64, error) {
	switch {
	case x <= 0 || base <= 0 || base == 1:
		return 0, fmt.Errorf("there is no logarithm of %v to the base %v", x, base)
	case base == math.E:
		return math.Log(x), nil
	case base != 10:
		return math.Log(x) / math.Log(base), nil
	}
	// math.Log10(1000) is not 3. Taking the power of two apart, with its logarithm in two parts, gives Java's digits.
	const high, low = 3.01029995663611771306e-01, 3.69423907715893078616e-13
	fraction, power := math.Frexp(x)
	if x >= 1 {
		fraction, power = 2*fraction, power-1
	}
	return float64(power)*low + math.Log10E*math.Log(fraction) + float64(power)*high, nil
}

// numeric checks that an argument is a number, and returns it.
func (c *call) numeric(i int) *node {
	if c.args[i].ID == table.Null {
		c.args[i] = nullOf(integer)
	} else if !c.args[i].Numeric() {
		c.wrongType(i, "a number")
		c.args[i] = nullOf(integer)
	}
	return c.args[i]
}

func arithmetic(c *call) *node {
	if c.args[0].unit != "" || c.args[1].unit != "" {
		return addInterval(c)
	}
	x, y := c.numeric(0), c.numeric(1)
	if x.ID == table.Decimal || y.ID == table.Decimal {
		x, y = cmp.Or(x.exact, x), cmp.Or(y.exact, y)
		c.args = []*node{x, y}
	}
	switch {
	case x.Integer() && y.Integer():
		t := table.Of(max(x.ID, y.ID, table.Int))
		return c.apply(kernel{result: t, whole: exactArithmetic(c.Text, x.Type, y.Type), each: integerStep(c.Text)})
	case isExact(x.Type) && isExact(y.Type):
		return c.decimalArithmetic(asDecimal(x.Type), asDecimal(y.Type))
	case c.Text == "MOD": // by the digits that the numbers print as, so MOD(13, 5.4) is 2.2
		return c.apply(kernel{result: double, each: func(out *table.Builder, a []*arg, row int) error {
			dividend, finite := a[0].number(row)
			switch divisor, ok := a[1].number(row); {
			case !ok || !finite:
				out.Float(math.NaN())
			case divisor.sign() == 0:
				return errDivision
			default:
				out.Float(dividend.modulo(divisor).float())
			}
			return nil
		}})
	}
	c.signature(double)
	operator := c.Text[0]
	return c.apply(kernel{result: double, whole: floatArithmetic(operator), each: func(out *table.Builder, a []*arg, row int) error {
		switch x, y := a[0].float(row), a[1].float(row); operator {
		case '+':
			out.Float(x + y)
		case '-':
			out.Float(x - y)
		case '*':
			out.Float(x * y)
		case '/':
			out.Float(x / y)
		default:
			out.Float(math.Mod(x, y))
		}
		return nil
	}})
}

func integerStep(name string) step {
	operator, exactly := name[0], decimalStep(name, down)
	return func(out *table.Builder, a []*arg, row int) error {
		x, y, ok := a[0].int(row), a[1].int(row), false
		switch {
		case operator == '+':
			x, ok = add(x, y)
		case operator == '-' && y != math.MinInt64:
			x, ok = add(x, -y)
		case operator == '*':
			x, ok = multiply(x, y)
		case operator == '/' && y > 0:
			x, ok = x/y, true
		case (operator == '%' || operator == 'M') && y != 0:
			x, ok = x%y, true
		}
		if !ok {
			return exactly(out, a, row)
		}
		return storeInt(out, x)
	}
}

func decimalStep(name string, way direction) step {
	operator := name[0]
	return func(out *table.Builder, a []*arg, row int) error {
		switch x, y := a[0].dec(row), a[1].dec(row); {
		case operator == '+':
			return x.plus(y).store(out)
		case operator == '-':
			return x.plus(y.negate()).store(out)
		case operator == '*':
			return x.times(y).store(out)
		case y.sign() == 0:
			return errDivision
		case operator == '/':
			return x.over(y, out.Type.Scale, way).store(out)
		default:
			return x.modulo(y).store(out)
		}
	}
}

func (c *call) decimalArithmetic(x, y table.Type) *node {
	wholeX, wholeY, scale := x.Precision-x.Scale, y.Precision-y.Scale, max(x.Scale, y.Scale)
	whole := max(wholeX, wholeY) + 1
	switch c.Text {
	case "*":
		whole, scale = wholeX+wholeY, x.Scale+y.Scale
	case "/":
		whole = wholeX + y.Scale + 1
	case "%", "MOD":
		whole = min(wholeX, wholeY)
	}
	if scale > table.MaxPrecision {
		return c.refuse(-1, "the product would have %d decimals, and a decimal has at most %d digits; ROUND a factor", scale, table.MaxPrecision)
	}
	t := decimalWith(whole, scale, x, y)
	return c.apply(kernel{result: t, whole: exactArithmetic(c.Text, c.args[0].Type, c.args[1].Type), each: decimalStep(c.Text, halfUp)})
}

func changeSign(c *call) *node {
	n, always := c.numeric(0), c.Text != "ABS"
	changed := c.apply(kernel{result: n.Type, whole: flipSigns(n.Type, always), each: func(out *table.Builder, a []*arg, row int) error {
		if isFloat(out.Type) {
			if x := a[0].float(row); always || math.Signbit(x) {
				out.Float(-x)
			} else {
				out.Float(x)
			}
			return nil
		}
		d := a[0].dec(row)
		if always || d.sign() < 0 {
			d = d.negate()
		}
		return d.store(out)
	}})
	if n.exact != nil {
		changed.exact = c.other(c.Text, n.exact)
	}
	return changed
}

func sign(c *call) *node {
	c.numeric(0)
	c.signature(double)
	return c.apply(kernel{result: integer, each: func(out *table.Builder, a []*arg, row int) error {
		out.Int(int64(boolInt(a[0].float(row) > 0) - boolInt(a[0].float(row) < 0)))
		return nil
	}})
}

func rounder(way direction) func(*call) *node {
	return func(c *call) *node {
		t := c.numeric(0).Type
		c.otherwise(1, intConstant(0))
		if c.as(1, bigint); c.err == nil && t.ID == table.Decimal && c.args[1].value != nil {
			scale := int(max(0, min(c.args[1].value.int(0), int64(t.Scale))))
			t = decimalWith(t.Precision-t.Scale+boolInt(way != down), scale, t)
		}
		return c.apply(kernel{result: t, whole: roundDecimals(way), each: func(out *table.Builder, a []*arg, row int) error {
			digits := int(max(-farthest, min(a[1].int(row), farthest)))
			if isFloat(t) {
				return storeFloat(out, roundFloat(a[0].float(row), t.ID, digits, way))
			}
			d := a[0].dec(row)
			return d.round(min(digits, d.scale), way).store(out)
		}})
	}
}

// roundFloat goes by the digits that the number prints as, so 2.675 rounds up although its double is below that.
func roundFloat(x float64, id table.TypeID, digits int, way direction) float64 {
	const margin, largest = 1e-4, 1e9
	whole := [...]func(float64) float64{halfUp: math.Round, down: math.Trunc, ceiling: math.Ceil, floor: math.Floor}[way]
	if digits == 0 {
		return whole(x) + 0 // without a negative zero
	}
	if digits > 0 && digits < len(powers) && id == table.Double {
		unit := float64(powers[digits])
		if scaled := x * unit; math.Abs(scaled) < largest && whole(scaled-margin) == whole(scaled+margin) {
			return whole(scaled)/unit + 0
		}
	}
	d, ok := decOfFloat(x, id)
	if !ok || digits >= d.scale {
		return x
	}
	return d.round(digits, way).float()
}

func random(c *call) *node {
	next := rand.Float64
	if c.signature(bigint); c.err == nil && len(c.args) == 1 {
		if c.args[0].value == nil {
			return c.refuse(0, "a seed must be a constant")
		}
		var mu sync.Mutex
		seeded := rand.New(rand.NewPCG(uint64(c.args[0].value.int(0)), 0))
		next = func() float64 {
			mu.Lock()
			defer mu.Unlock()
			return seeded.Float64()
		}
	}
	return c.apply(kernel{result: double, volatile: true, each: func(out *table.Builder, _ []*arg, _ int) error {
		out.Float(next())
		return nil
	}})
}
