package jdbc

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"regexp"
	"slices"

	"nexus/plugins/internal/database"
)

// cut divides a table among the readers.
func (s *source) cut(ctx context.Context, conn database.Conn, in *input) ([]work, error) {
	switch {
	case spansRows.MatchString(s.Where) && in.Lower+in.Upper == "":
		return []work{{}}, nil
	case in.order != nil && in.Lower+in.Upper == "" && (in.Column == "" || slices.Equal([]string{in.Column}, in.order.Key.ColumnNames())):
		return s.cutByKey(ctx, conn, in)
	case in.Column != "":
		return s.cutByColumn(ctx, conn, in)
	}
	return []work{{}}, nil
}

// shares is how many splits some rows are worth.
func (s *source) shares(in *input, rows int64) int64 {
	const leastRows, perReader, most = 50_000, 4, 1024
	switch {
	case !s.Parallel:
		return 1
	case in.Partitions > 0:
		return int64(in.Partitions)
	case s.SplitRows > 0:
		return min(rows/s.SplitRows+1, most)
	case s.env.Parallelism == 1:
		return 1
	}
	return min(rows/leastRows+1, int64(perReader*s.env.Parallelism))
}

func (s *source) cutByKey(ctx context.Context, conn database.Conn, in *input) ([]work, error) {
	const sparse, unknown = 4, 1000
	rows, err := conn.Estimate(ctx, in.stored.Name)
	if err != nil {
		return nil, err
	}
	if s.Where == "" {
		s.env.Meters.Estimate(in.shown.Name, rows)
	}
	var bounds []database.Bound
	key, even := in.order.Key, false
	if len(key.Columns) == 1 && key.Columns[0].Type.Integer() {
		least, span, err := extent(ctx, conn, database.Selection{From: in.stored.Name}, in, key.Columns[0].Name)
		if err != nil {
			return nil, err
		}
		// A server's estimate of a table that was just filled is next to nothing.
		if even = span.IsInt64() && (span.Int64() <= sparse*rows || rows < unknown); even {
			for _, point := range points(least, span, s.shares(in, span.Int64())) {
				bounds = append(bounds, database.Bound{point})
			}
		}
	}
	var last database.Bound
	for n := s.shares(in, rows); !even && int64(len(bounds)) < n-1; bounds = append(bounds, last) {
		if last, err = in.order.Step(ctx, conn, last, rows/n+1); err != nil {
			return nil, err
		}
		if last == nil {
			break
		}
	}
	parts := make([]work, len(bounds)+1)
	for i := range parts {
		if parts[i].Key = key.ColumnNames(); i > 0 {
			parts[i].After, parts[i-1].UpTo = bounds[i-1], bounds[i-1]
		}
	}
	return parts, nil
}

// extent returns the least value of a numeric column, and how far the greatest is from it, in whole numbers.
func extent(ctx context.Context, conn database.Conn, from database.Selection, in *input, column string) (least, span *big.Int, err error) {
	ends := []string{in.Lower, in.Upper}
	if slices.Contains(ends, "") {
		rows, err := conn.Texts(ctx, from.SQL(conn.Syntax(), in.stored, fmt.Sprintf("MIN(%s), MAX(%[1]s)", conn.Syntax().Quote(column))))
		if err != nil {
			return nil, nil, err
		}
		ends = []string{cmp.Or(in.Lower, rows[0][0]), cmp.Or(in.Upper, rows[0][1])}
	}
	least = wholePart(ends[0])
	return least, new(big.Int).Sub(wholePart(ends[1]), least), nil
}

// wholePart is 0 for what is no number, which only makes the splits uneven.
func wholePart(text string) *big.Int {
	if exact, ok := new(big.Rat).SetString(text); ok {
		return new(big.Int).Quo(exact.Num(), exact.Denom())
	}
	return new(big.Int)
}

// points returns the values that cut a span into at most n equal parts.
func points(least, span *big.Int, n int64) (cuts []string) {
	for i := int64(1); i < n && span.Sign() > 0; i++ {
		step := new(big.Int).Mul(span, big.NewInt(i))
		cuts = append(cuts, step.Quo(step, big.NewInt(n)).Add(step, least).String())
	}
	return slices.Compact(cuts)
}

func (s *source) cutByColumn(ctx context.Context, conn database.Conn, in *input) ([]work, error) {
	syntax, numeric := conn.Syntax(), in.stored.Columns[in.stored.Index(in.Column)].Type.Numeric()
	column, n, within := syntax.Quote(in.Column), cmp.Or(in.Partitions, s.env.Parallelism), ""
	for _, bound := range [][3]string{{"partition_lower_bound", ">=", in.Lower}, {"partition_upper_bound", "<=", in.Upper}} {
		switch value := bound[2]; {
		case value == "":
		case !numeric:
			within += " AND " + column + bound[1] + syntax.String(value)
		case !plainNumber.MatchString(value):
			return nil, in.At(bound[0]).Errorf("%q is not a number, as %s is", value, in.Column)
		default:
			within += " AND " + column + bound[1] + value
		}
	}
	conditions := []string{"1=1"}
	switch {
	case n == 1, !s.Parallel, spansRows.MatchString(s.Where):
	case numeric:
		least, span, err := extent(ctx, conn, s.selection(in), in, in.Column)
		if err != nil {
			return nil, err
		}
		for i, point := range points(least, span, int64(n)) {
			conditions[i] += " AND " + column + "<=" + point
			conditions = append(conditions, column+">"+point)
		}
	case syntax.Bucket != nil:
		conditions = nil
		for i := range n {
			conditions = append(conditions, fmt.Sprintf("%s=%d", syntax.Bucket(column, n), i))
		}
	}
	conditions[0] += " OR " + column + " IS NULL"
	parts := make([]work, len(conditions))
	for i, condition := range conditions {
		parts[i].Where = "(" + condition + ")" + within
	}
	return parts, nil
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
