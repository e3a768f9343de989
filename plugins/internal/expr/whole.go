package expr

import (
	"bytes"
	"slices"

	"nexus/table"
)

// This file has the commonest kernels as plain loops, without a call for each row.

// compareToConstant takes the result for less, equal and greater.
func compareToConstant(holds [3]bool) wholeStep {
	return func(out *table.Builder, a []*arg, rows int) {
		column, limit := a[0], a[1]
		compareInts := func(n int64) {
			for row := range rows {
				value := column.Int(row)
				out.Bool(holds[1+boolInt(value > n)-boolInt(value < n)])
			}
		}
		switch x, y := column.Type, limit.Type; {
		case column.Constant || !limit.Constant:
		case x.Integer() && y.Integer(), x.ID == y.ID && isTime(x):
			compareInts(limit.Int(0))
		case x.ID == table.Decimal && x.Precision < len(powers) && isExact(y) && y.Scale <= x.Scale:
			if n := limit.dec(0).widen(x.Scale); n.large == nil {
				compareInts(n.small)
			}
		case x.ID == table.String && holds[0] == holds[2]:
			for row, s := 0, limit.Bytes(0); row < rows; row++ {
				out.Bool(bytes.Equal(column.Bytes(row), s) == holds[1])
			}
		}
	}
}

func changeASCIICase(first byte) wholeStep {
	return func(out *table.Builder, a []*arg, _ int) {
		if !a[0].Constant && !flipCase(out.CopyStrings(&a[0].Vector), first) {
			out.Truncate(0)
		}
	}
}

func joinStrings(out *table.Builder, a []*arg, rows int) {
	if slices.ContainsFunc(a, func(value *arg) bool { return value.Type.ID != table.String }) {
		return
	}
	last := len(a) - 1
	for row := range rows {
		for _, value := range a[:last] {
			out.Part(value.Bytes(value.At(row)))
		}
		out.Bytes(a[last].text(row))
	}
}

func gatherStrings(chosen []int32) wholeStep {
	return func(out *table.Builder, a []*arg, rows int) {
		if out.Type.ID != table.String {
			return
		}
		for row, choice := range chosen[:rows] {
			out.Bytes(a[choice].Bytes(a[choice].At(row)))
		}
	}
}
