package assert

import (
	"bytes"
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

type predicate func(v *table.Vector, row int) bool

// check is one rule bound to a column.
type check struct {
	column int
	rule   string
	holds  predicate
}

func (r FieldRule) bind(t *table.Table, env sdk.Env) ([]check, error) {
	columns, err := sdk.Columns(t, []string{r.Name}, r.At("field_name"))
	if err != nil {
		return nil, err
	}
	actual := t.Columns[columns[0]].Type
	var checks []check
	if r.Type != nil && r.Type.ID == table.Null { // the type of a NULL, in a column of any type
		checks = append(checks, check{columns[0], "field_type null", (*table.Vector).IsNull})
	} else if r.Type != nil && !fits(actual, r.Type.Type) {
		return nil, r.At("field_type").Errorf("column %q is %s, not %s", r.Name, actual, r.Type).Suggest("correct the rule or the schema")
	}
	var problems sdk.Problems
	for _, rule := range r.Values {
		if rule.Type != "" {
			holds, err := rule.predicate(actual, env)
			problems.Add(rule.At("rule_value"), err)
			checks = append(checks, check{columns[0], strings.TrimSpace(rule.Type + " " + rule.Value), holds})
		}
		if rule.Equals != nil {
			holds, err := equalTo(rule.Equals, actual)
			problems.Add(rule.At("equals_to"), err)
			checks = append(checks, check{columns[0], fmt.Sprintf("equals_to %s", rule.Equals.AppendJSON(nil)), holds})
		}
	}
	return checks, problems.Err()
}

// fits compares types as SeaTunnel does: a row by position, and a decimal by its scale.
func fits(actual, expected table.Type) bool {
	return actual.ID == expected.ID && actual.Scale == expected.Scale &&
		slices.EqualFunc(actual.Fields, expected.Fields, func(a, b table.Field) bool { return fits(a.Type, b.Type) })
}

func (r ValueRule) predicate(t table.Type, env sdk.Env) (predicate, error) {
	if r.Type == "NULL" || r.Type == "NOT_NULL" {
		wantsNull := r.Type == "NULL"
		return func(v *table.Vector, row int) bool { return v.IsNull(row) == wantsNull }, nil
	}
	_, isNumber := scalar.SplitNumber([]byte(r.Value))
	if !isNumber {
		return nil, r.At("rule_value").Errorf("%s needs a number as its rule_value", r.Type).Suggest("add one, such as rule_value = 10")
	}
	bound, _ := new(big.Rat).SetString(r.Value)
	beyond := 1 // what a comparison with the bound must not give
	if strings.HasPrefix(r.Type, "MIN") {
		beyond = -1
	}
	if strings.HasSuffix(r.Type, "LENGTH") {
		length, _ := bound.Float64()
		printValue := format.NewJSONPrinter(t, scalar.Style{})
		if !t.Nested() {
			printValue = scalar.NewPrinter(t, scalar.Style{})
		}
		return func(v *table.Vector, row int) bool {
			var text []byte
			if t.ID == table.String && !v.IsNull(row) {
				return cmp.Compare(float64(scalar.CountRunes(v.Bytes(row))), length) != beyond
			} else if !v.IsNull(row) {
				text = printValue(nil, v, row)
			}
			return cmp.Compare(float64(utf8.RuneCount(text)), length) != beyond
		}, nil
	}
	if !t.Numeric() {
		env.Warn(r.At("rule_type").Warnf("%s has no effect on a %s column", r.Type, t))
		return func(*table.Vector, int) bool { return true }, nil
	}
	compare := comparer(t, r.Value, bound, beyond)
	return func(v *table.Vector, row int) bool { return v.IsNull(row) || compare(v, row) != beyond }, nil
}

// comparer compares a number with a bound exactly, where a double would blur long integers.
func comparer(t table.Type, text string, bound *big.Rat, beyond int) func(*table.Vector, int) int {
	if t.ID == table.Float || t.ID == table.Double {
		limit, _ := strconv.ParseFloat(text, map[table.TypeID]int{table.Float: 32, table.Double: 64}[t.ID]) // too large is infinite
		return func(v *table.Vector, row int) int { return cmp.Compare(v.Float(row), limit) }
	}
	ten := big.NewInt(10)
	scaled := new(big.Int).Mul(bound.Num(), new(big.Int).Exp(ten, big.NewInt(int64(t.Scale)), nil))
	whole, rest := new(big.Int).DivMod(scaled, bound.Denom(), new(big.Int))
	if beyond < 0 && rest.Sign() != 0 {
		whole.Add(whole, big.NewInt(1))
	}
	if whole.CmpAbs(new(big.Int).Exp(ten, big.NewInt(table.MaxPrecision), nil)) >= 0 {
		return func(*table.Vector, int) int { return -whole.Sign() }
	}
	if limit := whole.Int64(); whole.IsInt64() && (t.Integer() || t.Precision <= 18) {
		return func(v *table.Vector, row int) int { return cmp.Compare(v.Int(row), limit) }
	}
	limit := decimal256.FromBigInt(whole)
	return func(v *table.Vector, row int) int {
		if t.ID == table.Decimal {
			return v.Decimal(row).Cmp(limit)
		}
		return decimal256.FromI64(v.Int(row)).Cmp(limit)
	}
}

func equalTo(written *sdk.Value, t table.Type) (predicate, error) {
	b := table.NewBuilder(t)
	if err := format.NewJSONParser(t)(b, written.AppendJSON(nil)); err != nil {
		return nil, err
	}
	want := table.View(t, b.Finish())
	return func(v *table.Vector, row int) bool { return v.IsNull(row) || equal(v, row, &want, 0) }, nil
}

// equal compares two values. The entries of a map may be in any order.
func equal(a *table.Vector, i int, b *table.Vector, j int) bool {
	switch {
	case a.IsNull(i) || b.IsNull(j):
		return a.IsNull(i) == b.IsNull(j)
	case a.Type.ID == table.Boolean:
		return a.Bool(i) == b.Bool(j)
	case !a.Type.Nested():
		return bytes.Equal(a.Bytes(i), b.Bytes(j))
	}
	from, to := a.Range(i)
	otherFrom, otherTo := b.Range(j)
	if to-from != otherTo-otherFrom {
		return false
	}
	for k := range to - from {
		other := otherFrom + k
		if a.Type.ID == table.Map {
			for other = otherFrom; other < otherTo-1 && !equal(&a.Children[0], from+k, &b.Children[0], other); {
				other++
			}
		}
		for c := range a.Children {
			if !equal(&a.Children[c], from+k, &b.Children[c], other) {
				return false
			}
		}
	}
	return true
}
