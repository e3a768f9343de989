// Package expr checks SQL expressions against a table, and evaluates them a column at a time. The
// Sql transform and the simpler ones are all built on it.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/sdk"
	"nexus/table"
)

const (
	// MaxString bounds a string that an expression makes, in bytes.
	MaxString = 16 << 20
	// columnBytes is about the most that one expression makes of one batch. Past it, the batch is halved.
	columnBytes = 32 << 20
)

var errTooLong = fmt.Errorf("the result would have more than %d MiB", MaxString>>20)

// arg is the values of an expression for the rows of a frame.
type arg struct {
	sdk.Argument
	array arrow.Array
}

func newArg(t table.Type, values arrow.Array, constant bool) *arg {
	return &arg{sdk.Argument{Vector: table.View(t, values), Constant: constant}, values}
}

func (a *arg) null(row int) bool     { return a.IsNull(a.At(row)) }
func (a *arg) int(row int) int64     { return a.Int(a.At(row)) }
func (a *arg) float(row int) float64 { return a.Float(a.At(row)) }
func (a *arg) bool(row int) bool     { return a.Bool(a.At(row)) }
func (a *arg) text(row int) []byte   { return a.Bytes(a.At(row)) }

func (a *arg) copyTo(out *table.Builder, row int) { out.Copy(&a.Vector, a.At(row)) }

// mask says which rows an expression is wanted for. Nil is all of them. The others' results are NULL.
type mask []bool

func (m mask) has(row int) bool { return m == nil || m[row] }

// frame is one batch under evaluation.
type frame struct {
	rows int
	// column returns an input column, and is called once for each.
	column func(int) *arg
	inputs map[int]*arg
	shared map[*node]*arg
	now    time.Time
	// failures has the first error of each row that has one.
	failures []error
	// tooLarge says that the results are of no use, because fewer rows must be evaluated at once.
	tooLarge bool
}

func newFrame(rows int, column func(int) *arg) *frame {
	return &frame{rows: rows, column: column, inputs: map[int]*arg{}, shared: map[*node]*arg{}, now: time.Now()}
}

func (f *frame) fail(row int, err error) {
	if f.failures == nil {
		f.failures = make([]error, f.rows)
	}
	if f.failures[row] == nil {
		f.failures[row] = err
	}
}

// node is an expression whose types have been checked.
type node struct {
	table.Type
	eval func(f *frame, wanted mask) *arg
	// value is set for a constant.
	value *arg
	// input is the column whose values it has, or -1. widened says that it has them in a wider type.
	input   int
	widened bool
	// exact is the decimal that a literal such as 0.1 is, where it meets one.
	exact *node
	// zone is where the parts of an instant are read, if not in UTC.
	zone     *time.Location
	volatile bool
	// unit is set for an INTERVAL.
	unit string
}

func constantOf(value *arg) *node {
	return &node{Type: value.Type, value: value, input: -1, eval: func(*frame, mask) *arg { return value }}
}

func constant(t table.Type, add func(*table.Builder)) *node {
	b := table.NewBuilder(t)
	add(b)
	return constantOf(newArg(t, b.Finish(), true))
}

func nullOf(t table.Type) *node { return constant(t, (*table.Builder).Null) }

func intConstant(n int64) *node { return constant(bigint, func(b *table.Builder) { b.Int(n) }) }

func stringConstant(s string) *node { return constant(text, func(b *table.Builder) { b.String(s) }) }

var (
	boolean, integer, bigint = table.Of(table.Boolean), table.Of(table.Int), table.Of(table.BigInt)
	double, text, binary     = table.Of(table.Double), table.Of(table.String), table.Of(table.Bytes)
	date, timestamp, instant = table.Of(table.Date), table.Of(table.Timestamp), table.Of(table.TimestampTZ)
)

// step appends the result for one row, or nothing if it fails.
type step func(out *table.Builder, a []*arg, row int) error

// wholeStep appends the results of all rows at once, or nothing, and cannot fail. It is offered only arguments
// whose strings together are within MaxString. Unless the kernel seesNull, they may have NULLs, which it reads as any value.
type wholeStep func(out *table.Builder, a []*arg, rows int)

// kernel is a function of some arguments.
type kernel struct {
	result table.Type
	// each is the step. A kernel that needs memory of its own has start instead, which makes one for each batch.
	each  step
	start func(*frame) step
	whole wholeStep
	// seesNull hands rows with a NULL argument to the step. Otherwise their result is NULL.
	// wholeSeesNull offers them to whole too.
	seesNull, wholeSeesNull bool
	// lenient makes a failure NULL.
	lenient, volatile bool
}

func combine(t table.Type, args []*node, eval func(*frame, mask) *arg) *node {
	n := &node{Type: t, eval: eval, input: -1}
	for _, a := range args {
		n.volatile = n.volatile || a.volatile
	}
	return n
}

// apply makes the node of a kernel. Of constants it makes a constant, unless that fails: a branch
// that is never taken must raise nothing.
func apply(k kernel, args ...*node) *node {
	args = slices.Clone(args) // a caller may go on to replace an argument with the result
	n := combine(k.result, args, func(f *frame, wanted mask) *arg {
		values := make([]*arg, len(args))
		for i, a := range args {
			values[i] = a.eval(f, wanted)
		}
		return k.run(f, wanted, values)
	})
	n.volatile = n.volatile || k.volatile
	for _, a := range args {
		if a.value == nil {
			return n
		}
	}
	if folded, err := n.fold(); err == nil && !n.volatile {
		return folded
	}
	return n
}

// fold evaluates an expression that reads no column.
func (n *node) fold() (*node, error) {
	f := newFrame(1, nil)
	value := n.eval(f, nil)
	if f.failures != nil {
		return nil, f.failures[0]
	}
	return constantOf(newArg(n.Type, value.array, true)), nil
}

func (k *kernel) run(f *frame, wanted mask, a []*arg) *arg {
	out, each := table.NewBuilder(k.result), k.each
	if out.Reserve(f.rows, 0); each == nil {
		each = k.start(f)
	}
	var nullable []*arg
	for _, value := range a {
		if value.HasNulls() && !k.seesNull {
			nullable = append(nullable, value)
		}
	}
	grows := k.result.ID == table.String || k.result.ID == table.Bytes || k.result.Nested()
	likely, most := f.textBytes(a)
	if grows {
		out.Reserve(0, likely)
	}
	if k.whole != nil && most <= MaxString && k.runWhole(out, a, nullable, f.rows) {
		return newArg(k.result, out.Finish(), false)
	}
rows:
	for row := range f.rows {
		if !wanted.has(row) || f.tooLarge {
			out.Null()
			continue
		}
		for _, value := range nullable {
			if value.null(row) {
				out.Null()
				continue rows
			}
		}
		err := each(out, a, row)
		if grows && err == nil && out.Size() > MaxString {
			err = f.checkSize(out)
		}
		if err != nil {
			if out.Truncate(row); !k.lenient || errors.Is(err, errTooLong) {
				f.fail(row, err)
			}
			out.Null()
		}
	}
	return newArg(k.result, out.Finish(), false)
}

// runWhole leaves out empty if it reports false.
func (k *kernel) runWhole(out *table.Builder, a, nullable []*arg, rows int) bool {
	if k.seesNull && !k.wholeSeesNull && slices.ContainsFunc(a, (*arg).HasNulls) ||
		slices.ContainsFunc(nullable, func(n *arg) bool { return n.Constant || n.Type.ID == table.Null || k.result.Nested() }) {
		return false
	}
	if k.whole(out, a, rows); out.Len() == 0 || nullable == nil {
		return out.Len() > 0
	}
	nulls := nullable[0].AppendNulls(make([]int32, 0, rows))
	if len(nullable) > 1 {
		nulls = nulls[:0]
		for row := range rows {
			isNull := 0
			for _, n := range nullable {
				isNull |= boolInt(n.IsNull(row))
			}
			nulls = append(nulls, int32(row))[:len(nulls)+isNull]
		}
	}
	if !out.Blank(nulls) {
		out.Truncate(0)
	}
	return out.Len() > 0
}

// textBytes guesses the size of a result, and gives that of all its string arguments.
func (f *frame) textBytes(a []*arg) (likely, most int) {
	const shortConstant = 8
	for _, value := range a {
		if value.Type.ID == table.String && value.Constant {
			likely, most = likely+min(len(value.Run()), shortConstant)*f.rows, most+len(value.Run())*f.rows
		} else if value.Type.ID == table.String {
			likely, most = likely+len(value.Run()), most+len(value.Run())
		}
	}
	return min(likely, columnBytes), most
}

func (f *frame) checkSize(out *table.Builder) error {
	if f.tooLarge = out.Size() > columnBytes && f.rows > 1; !out.Type.Nested() && len(out.Last()) > MaxString {
		return errTooLong
	}
	return nil
}
