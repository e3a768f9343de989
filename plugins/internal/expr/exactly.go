package expr

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"nexus/table"
)

// Conversion changes the type of a column. A value that fails is NULL, and has its error at its row in
// failures, which is nil if there are none.
type Conversion func(values arrow.Array) (converted arrow.Array, failures []error)

// Exactly returns the conversion that loses nothing, or nil if there is none between the types.
func Exactly(from, to table.Type) Conversion {
	if from.Equal(to) {
		return func(values arrow.Array) (arrow.Array, []error) { return values, nil }
	}
	input := (&scope{table: table.New("", table.Column{Type: from}), used: map[int]bool{}}).input(0)
	n := convert(input, to, exactly)
	if n == nil {
		return nil
	}
	var run Conversion
	run = func(values arrow.Array) (arrow.Array, []error) {
		f := newFrame(values.Len(), func(int) *arg { return newArg(from, values, false) })
		result := n.eval(f, nil)
		if result.Constant {
			result = f.gather(to, nil, []*arg{result}, make([]int32, f.rows))
		}
		if !f.tooLarge {
			return result.array, f.failures
		}
		middle, failures := values.Len()/2, make([]error, values.Len())
		first, firstFailures := run(array.NewSlice(values, 0, int64(middle)))
		second, secondFailures := run(array.NewSlice(values, int64(middle), int64(values.Len())))
		copy(failures, firstFailures)
		copy(failures[middle:], secondFailures)
		whole, err := array.Concatenate([]arrow.Array{first, second}, arrowmemory.DefaultAllocator)
		if err != nil {
			for row := range failures {
				failures[row] = err
			}
			whole = array.MakeArrayOfNull(arrowmemory.DefaultAllocator, to.Arrow(), values.Len())
		}
		return whole, failures
	}
	return run
}
