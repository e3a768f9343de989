package expr

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"nexus/sdk"
	"nexus/table"
)

// A vector is an array of numbers.
func init() {
	define("VECTOR_DIMS", 1, 1, func(c *call) *node {
		return c.ofVectors(1, integer, func(out *table.Builder, x, _ []float64) { out.Int(int64(len(x))) })
	})
	for name, f := range map[string]func(x, y []float64) float64{
		"VECTOR_NORM": func(x, _ []float64) float64 { return math.Sqrt(dot(x, x)) }, "INNER_PRODUCT": dot,
		"L1_DISTANCE": func(x, y []float64) float64 { return distance(x, y, math.Abs) },
		"L2_DISTANCE": func(x, y []float64) float64 {
			return math.Sqrt(distance(x, y, func(d float64) float64 { return d * d }))
		},
		"COSINE_DISTANCE": func(x, y []float64) float64 {
			if lengths := math.Sqrt(dot(x, x) * dot(y, y)); lengths > 0 {
				return 1 - dot(x, y)/lengths
			}
			return 1
		},
	} {
		vectors := 2 - boolInt(name == "VECTOR_NORM")
		define(name, vectors, vectors, func(c *call) *node {
			return c.ofVectors(vectors, double, func(out *table.Builder, x, y []float64) { out.Float(f(x, y)) })
		})
	}
	define("VECTOR_NORMALIZE", 1, 1, func(c *call) *node {
		return c.ofVectors(1, c.vectorType(), func(out *table.Builder, x, _ []float64) {
			length := cmp.Or(math.Sqrt(dot(x, x)), 1)
			for _, value := range x {
				out.Children[0].Float(value / length)
			}
			out.Close()
		})
	})
	define("VECTOR_REDUCE", 3, 3, reduce)
}

func dot(x, y []float64) (sum float64) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

func distance(x, y []float64, of func(float64) float64) (sum float64) {
	for i := range x {
		sum += of(x[i] - y[i])
	}
	return sum
}

func (c *call) vectorType() table.Type {
	if t := c.args[0].Type; t.ID == table.Array && t.Fields[0].Type.ID == table.Float {
		return t
	}
	return table.ArrayOf(double)
}

func (c *call) ofVectors(count int, result table.Type, f func(out *table.Builder, x, y []float64)) *node {
	for i := range count {
		if t := c.args[i].Type; t.ID != table.Array || !isFloat(t.Fields[0].Type) {
			c.as(i, table.ArrayOf(double))
		}
	}
	whole := func(out *table.Builder, a []*arg, rows int) {
		x, y := a[0], a[count-1]
		xs, ys := &arg{Argument: sdk.Argument{Vector: x.Children[0]}}, &arg{Argument: sdk.Argument{Vector: y.Children[0]}}
		if result.Nested() || xs.Type.ID != table.Double || ys.Type.ID != table.Double || xs.HasNulls() || ys.HasNulls() {
			return
		}
		xValues, yValues := xs.doubles(), ys.doubles()
		for row := range rows {
			xFrom, xTo := x.Range(x.At(row))
			yFrom, yTo := y.Range(y.At(row))
			if xTo-xFrom != yTo-yFrom {
				out.Truncate(0)
				return
			}
			f(out, xValues[xFrom:xTo], yValues[yFrom:yTo])
		}
	}
	return c.apply(kernel{result: result, whole: whole, start: func(*frame) step {
		var vectors [2][]float64
		return func(out *table.Builder, a []*arg, row int) error {
			for i := range count {
				elements := &a[i].Children[0]
				from, to := a[i].Range(a[i].At(row))
				for vectors[i] = vectors[i][:0]; from < to; from++ {
					if elements.IsNull(from) {
						return errors.New("a vector cannot hold NULL")
					}
					vectors[i] = append(vectors[i], elements.Float(from))
				}
			}
			if count == 2 && len(vectors[0]) != len(vectors[1]) {
				return fmt.Errorf("the vectors have %d and %d dimensions", len(vectors[0]), len(vectors[1]))
			}
			f(out, vectors[0], vectors[1])
			return nil
		}
	}})
}

func reduce(c *call) *node {
	const mostDimensions = 4096
	c.as(1, bigint)
	method, size := strings.ToUpper(c.literal(2)), c.args[1].value
	if c.err != nil || size == nil || size.int(0) < 1 || size.int(0) > mostDimensions {
		return c.refuse(1, "the dimension must be a constant from 1 to %d", mostDimensions)
	}
	weight, known := map[string]func(*rand.Rand) float64{
		"TRUNCATE": nil, "RANDOM_PROJECTION": (*rand.Rand).NormFloat64,
		"SPARSE_RANDOM_PROJECTION": func(r *rand.Rand) float64 { return math.Sqrt(3) * [6]float64{1, -1}[r.IntN(6)] },
	}[method]
	if !known {
		return c.refuse(2, "the method is TRUNCATE, RANDOM_PROJECTION or SPARSE_RANDOM_PROJECTION")
	}
	dimensions := int(size.int(0))
	var matrices sync.Map // by the length of the vectors, and the same in every run
	return c.ofVectors(1, c.vectorType(), func(out *table.Builder, x, _ []float64) {
		defer out.Close()
		if weight == nil || len(x) <= dimensions {
			for _, value := range x[:min(len(x), dimensions)] {
				out.Children[0].Float(value)
			}
			return
		}
		stored, ok := matrices.Load(len(x))
		if !ok {
			matrix, source := make([]float64, dimensions*len(x)), rand.New(rand.NewPCG(1, 2))
			for i := range matrix {
				matrix[i] = weight(source) / math.Sqrt(float64(dimensions))
			}
			matrices.Clear()
			stored, _ = matrices.LoadOrStore(len(x), matrix)
		}
		for row := range slices.Chunk(stored.([]float64), len(x)) {
			out.Children[0].Float(dot(x, row))
		}
	})
}
