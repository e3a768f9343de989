package expr

import (
	bytesorder "encoding/binary"
	"math"
	"math/big"

	"nexus/query"
	"nexus/table"
)

// accumulator is one aggregate of many groups, which are numbered from 0. Two of a kind add up, so a
// delete is only a row that counts as -1.
type accumulator interface {
	// reset empties a group, or adds the next one.
	reset(group int32)
	// add takes a value for each row. The group of a row to leave out is -1.
	add(groups []int32, signs []int64, values *arg)
	appendState(dst []byte, group int32) []byte
	merge(group int32, state *stateReader)
	result(out *table.Builder, group int32) error
	// bytes is about its memory.
	bytes() int
}

// newAccumulator returns an aggregate's type, and a maker of its accumulators.
func newAccumulator(call *query.Expr, of table.Type, retracts bool) (table.Type, func() accumulator, *query.Error) {
	const leastAverageScale = 6
	switch name := call.Text; {
	case name == "COUNT":
		return bigint, func() accumulator { return &counter{} }, nil
	case name == query.CountDistinct:
		return bigint, func() accumulator { return &tally{grows: !retracts} }, nil
	case name == "APPROX_COUNT_DISTINCT" && retracts:
		return bigint, nil, query.Errorf(call.At, "%s cannot take a row back, and its input has updates and deletes", name).Suggest("write COUNT(DISTINCT ...)")
	case name == "APPROX_COUNT_DISTINCT":
		return bigint, func() accumulator { return &sketches{} }, nil
	case (name == "MIN" || name == "MAX") && of.Nested():
		return of, nil, query.Errorf(call.At, "%s cannot order %s", name, of)
	case (name == "MIN" || name == "MAX") && retracts:
		return of, func() accumulator { return &tally{ordered: true, greatest: name == "MAX"} }, nil
	case name == "MIN" || name == "MAX":
		return of, func() accumulator { return &extremum{greatest: name == "MAX"} }, nil
	case isFloat(of):
		return double, func() accumulator { return &floatSum{averages: name == "AVG"} }, nil
	case !isExact(of):
		return of, nil, query.Errorf(call.At, "%s needs a number, not %s", name, of).Suggest("convert it with CAST")
	}
	result, averages := bigint, call.Text == "AVG"
	switch {
	case of.Integer() && averages:
		result = double
	case averages:
		result = decimalWith(table.MaxPrecision, max(of.Scale, min(leastAverageScale, 38-of.Precision+of.Scale)), of)
	case of.ID == table.Decimal:
		result = decimalWith(table.MaxPrecision, of.Scale, of)
	}
	return result, func() accumulator { return &exactSum{averages: averages, scale: of.Scale} }, nil
}

// stateReader reads what appendState has written, under a checksum.
type stateReader struct{ rest []byte }

func (r *stateReader) int() int64 {
	n, size := bytesorder.Varint(r.rest)
	r.rest = r.rest[size:]
	return n
}

func (r *stateReader) bytes() []byte {
	size := r.int()
	value := r.rest[:size]
	r.rest = r.rest[size:]
	return value
}

func appendInts(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		dst = bytesorder.AppendVarint(dst, n)
	}
	return dst
}

func appendBytes[T string | []byte](dst []byte, value T) []byte {
	return append(appendInts(dst, int64(len(value))), value...)
}

// cells is a value for each group.
type cells[T any] struct{ of []T }

func (c *cells[T]) reset(group int32) {
	if int(group) == len(c.of) {
		c.of = append(c.of, *new(T))
	}
	c.of[group] = *new(T)
}

type counter struct{ cells[int64] }

func (c *counter) add(groups []int32, signs []int64, values *arg) {
	counts, nullable := c.of, values.HasNulls()
	for row, group := range groups {
		if group >= 0 && (!nullable || !values.IsNull(row)) {
			counts[group] += signs[row]
		}
	}
}

func (c *counter) appendState(dst []byte, group int32) []byte { return appendInts(dst, c.of[group]) }
func (c *counter) merge(group int32, state *stateReader)      { c.of[group] += state.int() }
func (c *counter) bytes() int                                 { return 8 * cap(c.of) }

func (c *counter) result(out *table.Builder, group int32) error {
	out.Int(c.of[group])
	return nil
}

type exactTotal struct {
	sum   dec
	count int64
}

// exactSum adds integers and decimals without a limit. Only its result must fit its type.
type exactSum struct {
	cells[exactTotal]
	averages bool
	scale    int
	spare    []int64
}

func (s *exactSum) add(groups []int32, signs []int64, values *arg) {
	var small []int64
	if fitsInt(values.Type) {
		s.spare = resized(s.spare, len(groups))
		small = values.Ints(s.spare)
	}
	totals, nullable := s.of, values.HasNulls()
	for row, group := range groups {
		if group < 0 || nullable && values.IsNull(row) {
			continue
		}
		total := &totals[group]
		if total.count += signs[row]; small != nil && total.sum.large == nil && signs[row] > 0 {
			if sum, ok := add(total.sum.small, small[row]); ok {
				total.sum.small = sum
				continue
			}
		}
		value := values.dec(row)
		if value.scale = 0; signs[row] < 0 {
			value = value.negate()
		}
		total.sum = total.sum.plus(value)
	}
}

func (s *exactSum) appendState(dst []byte, group int32) []byte {
	total := s.of[group]
	if total.sum.large == nil {
		return appendInts(dst, total.count, 0, total.sum.small)
	}
	return appendBytes(appendInts(dst, total.count, 1), total.sum.large.String())
}

func (s *exactSum) merge(group int32, state *stateReader) {
	total := &s.of[group]
	if total.count += state.int(); state.int() == 0 {
		total.sum = total.sum.plus(dec{small: state.int()})
	} else if large, ok := new(big.Int).SetString(string(state.bytes()), 10); ok {
		total.sum = total.sum.plus(decOf(large, 0))
	}
}

func (s *exactSum) result(out *table.Builder, group int32) error {
	total := s.of[group]
	switch total.sum.scale = s.scale; {
	case total.count <= 0:
		out.Null()
	case !s.averages:
		return total.sum.store(out)
	case out.Type.ID == table.Double:
		out.Float(total.sum.float() / float64(total.count))
	default:
		return total.sum.over(dec{small: total.count}, out.Type.Scale, halfUp).store(out)
	}
	return nil
}

func (s *exactSum) bytes() int { return 32 * cap(s.of) }

// floatTotal keeps what rounding has left out of its sum, so that a row which is taken back leaves no trace.
// Values that are not finite are counted apart for the same reason.
type floatTotal struct {
	sum, rest                      float64
	count, above, below, undefined int64
}

func (t *floatTotal) add(x float64) {
	sum := t.sum + x
	if part := sum - t.sum; !math.IsInf(sum, 0) {
		t.rest += (t.sum - (sum - part)) + (x - part)
	}
	t.sum = sum
}

type floatSum struct {
	cells[floatTotal]
	averages bool
}

func (s *floatSum) add(groups []int32, signs []int64, values *arg) {
	for row, group := range groups {
		if group < 0 || values.IsNull(row) {
			continue
		}
		total, x := &s.of[group], values.Float(row)
		switch total.count += signs[row]; {
		case math.IsNaN(x):
			total.undefined += signs[row]
		case math.IsInf(x, 1):
			total.above += signs[row]
		case math.IsInf(x, -1):
			total.below += signs[row]
		default:
			total.add(float64(signs[row]) * x)
		}
	}
}

func (s *floatSum) appendState(dst []byte, group int32) []byte {
	t := s.of[group]
	return appendInts(dst, int64(math.Float64bits(t.sum)), int64(math.Float64bits(t.rest)), t.count, t.above, t.below, t.undefined)
}

func (s *floatSum) merge(group int32, state *stateReader) {
	t := &s.of[group]
	t.add(math.Float64frombits(uint64(state.int())))
	t.rest += math.Float64frombits(uint64(state.int()))
	for _, n := range []*int64{&t.count, &t.above, &t.below, &t.undefined} {
		*n += state.int()
	}
}

func (s *floatSum) result(out *table.Builder, group int32) error {
	switch t := s.of[group]; {
	case t.count <= 0:
		out.Null()
	case t.undefined > 0 || t.above > 0 && t.below > 0:
		out.Float(math.NaN())
	case t.above > 0 || t.below > 0:
		out.Float(math.Inf(int(t.above - t.below)))
	case s.averages:
		out.Float((t.sum + t.rest) / float64(t.count))
	default:
		out.Float(t.sum + t.rest)
	}
	return nil
}

func (s *floatSum) bytes() int { return 48 * cap(s.of) }
