package expr

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// This file has arithmetic as plain loops. Each gives up, and leaves the batch to the steps, at a result that may not fit.

func (a *arg) doubles() []float64 {
	data, _ := a.Fixed()
	return arrow.GetData[float64](data)
}

// storeInts appends results if all of them fit the column.
func storeInts(out *table.Builder, results []int64) {
	largest := int64(math.MaxInt64)
	if out.Type.Integer() {
		_, largest = scalar.IntegerRange(out.Type.ID)
	} else if fitsInt(out.Type) {
		largest = powers[out.Type.Precision] - 1
	}
	for _, n := range results {
		if n > largest || n < -largest {
			return
		}
	}
	out.Ints(results)
}

// exactArithmetic is for numbers that fit an int64 and need no scaling.
func exactArithmetic(operator string, x, y table.Type) wholeStep {
	if !fitsInt(x) || !fitsInt(y) || operator != "*" && x.Scale != y.Scale || operator == "/" && (!x.Integer() || !y.Integer()) {
		return nil
	}
	return func(out *table.Builder, a []*arg, rows int) {
		withInts(a[0], rows, func(results []int64) {
			withInts(a[1], rows, func(others []int64) {
				if combineInts(operator[0], results, others[:len(results)]) {
					storeInts(out, results)
				}
			})
		})
	}
}

func combineInts(operator byte, results, others []int64) bool {
	for row, y := range others {
		ok := y > 0
		switch x := results[row]; {
		case operator == '+':
			results[row], ok = add(x, y)
		case operator == '-':
			results[row], ok = x-y, (x^y)&(x^(x-y)) >= 0
		case operator == '*':
			results[row], ok = multiply(x, y)
		case ok && operator == '/':
			results[row] = x / y
		case ok:
			results[row] = x % y
		}
		if !ok {
			return false
		}
	}
	return true
}

func floatArithmetic(operator byte) wholeStep {
	return func(out *table.Builder, a []*arg, rows int) {
		if operator == '%' {
			return
		}
		results, xs, ys, xMask, yMask := arrow.GetData[float64](out.Extend(rows)), a[0].doubles(), a[1].doubles(), a[0].At(-1), a[1].At(-1)
		for row := range results {
			switch x, y := xs[row&xMask], ys[row&yMask]; operator {
			case '+':
				results[row] = x + y
			case '-':
				results[row] = x - y
			case '*':
				results[row] = x * y
			default:
				results[row] = x / y
			}
		}
	}
}

// mapDoubles is for a function of one double that cannot fail.
func mapDoubles(f func(float64) float64) wholeStep {
	return func(out *table.Builder, a []*arg, rows int) {
		results, values, mask := arrow.GetData[float64](out.Extend(rows)), a[0].doubles(), a[0].At(-1)
		for row := range results {
			results[row] = f(values[row&mask])
		}
	}
}

// flipSigns negates all values, or only those below zero.
func flipSigns(t table.Type, always bool) wholeStep {
	switch {
	case t.ID == table.Double && always:
		return mapDoubles(func(x float64) float64 { return -x })
	case t.ID == table.Double:
		return mapDoubles(math.Abs)
	case !fitsInt(t):
		return nil
	}
	return func(out *table.Builder, a []*arg, rows int) {
		withInts(a[0], rows, func(values []int64) {
			for row, n := range values {
				if values[row] = max(n, -n); always {
					values[row] = -n
				}
			}
			storeInts(out, values)
		})
	}
}

// roundDecimals drops the digits that the result's type lacks, where those are the constant's.
func roundDecimals(way direction) wholeStep {
	return func(out *table.Builder, a []*arg, rows int) {
		from := a[0].Type
		if from.ID != table.Decimal || !fitsInt(from) || !a[1].Constant || a[1].Int(0) != int64(out.Type.Scale) {
			return
		}
		unit := powers[from.Scale-out.Type.Scale]
		// What is added to a size before it is cut, for a value above zero and for one below.
		bias := [...][2]int64{halfUp: {unit / 2, unit / 2}, down: {}, ceiling: {unit - 1, 0}, floor: {0, unit - 1}}[way]
		withInts(a[0], rows, func(values []int64) {
			for row, n := range values {
				sign := n >> 63
				values[row] = ((n^sign-sign+bias[sign&1])/unit ^ sign) - sign
			}
			storeInts(out, values)
		})
	}
}
