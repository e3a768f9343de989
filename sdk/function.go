package sdk

import (
	"strings"

	"nexus/config"
	"nexus/table"
)

// Function is a function for SQL that a plugin adds. Calls run concurrently.
type Function struct {
	Name       string
	Parameters []table.Type
	Result     table.Type
	// Call appends the result for one row. None of its arguments is NULL; if one is, so is the result.
	Call func(out *table.Builder, args []Argument, row int) error
}

// Argument is a column of values, or one value for every row.
type Argument struct {
	table.Vector
	Constant bool
}

// At returns the place of a row's value in the vector.
func (a *Argument) At(row int) int {
	if a.Constant {
		return 0
	}
	return row
}

// Scalar is a Go type that stands for a SQL type: string, bytes, bigint, double or boolean.
type Scalar interface {
	string | []byte | int64 | float64 | bool
}

// codec moves values of one Go type out of and into columns.
type codec[T Scalar] struct {
	id    table.TypeID
	read  func(*table.Vector, int) T
	write func(*table.Builder, T)
}

func codecOf[T Scalar]() codec[T] {
	codecs := []any{
		codec[string]{table.String, func(v *table.Vector, i int) string { return string(v.Bytes(i)) }, func(b *table.Builder, s string) { b.String(strings.ToValidUTF8(s, "\uFFFD")) }},
		codec[[]byte]{table.Bytes, (*table.Vector).Bytes, (*table.Builder).Bytes},
		codec[int64]{table.BigInt, (*table.Vector).Int, (*table.Builder).Int},
		codec[float64]{table.Double, (*table.Vector).Float, (*table.Builder).Float},
		codec[bool]{table.Boolean, (*table.Vector).Bool, (*table.Builder).Bool},
	}
	for _, candidate := range codecs {
		if c, ok := candidate.(codec[T]); ok {
			return c
		}
	}
	return codec[T]{}
}

func (c codec[T]) of(a *Argument, row int) T { return c.read(&a.Vector, a.At(row)) }

func (c codec[T]) result(out *table.Builder, value T, err error) error {
	if err == nil {
		c.write(out, value)
	}
	return err
}

// NewFunction makes a plugin of a function with any parameters.
func NewFunction(summary string, f Function) Plugin {
	f.Name = strings.ToUpper(f.Name)
	return Plugin{Role: FunctionRole, Name: f.Name, Summary: summary, Options: config.Describe[struct{}], Function: &f}
}

// Function1 makes a plugin of a Go function with one parameter. An error stops the job, and names the row.
func Function1[A, R Scalar](name, summary string, call func(A) (R, error)) Plugin {
	a, r := codecOf[A](), codecOf[R]()
	return NewFunction(summary, Function{name, []table.Type{{ID: a.id}}, table.Of(r.id), func(out *table.Builder, args []Argument, row int) error {
		value, err := call(a.of(&args[0], row))
		return r.result(out, value, err)
	}})
}

// Function2 is Function1 for two parameters.
func Function2[A, B, R Scalar](name, summary string, call func(A, B) (R, error)) Plugin {
	a, b, r := codecOf[A](), codecOf[B](), codecOf[R]()
	return NewFunction(summary, Function{name, []table.Type{{ID: a.id}, {ID: b.id}}, table.Of(r.id), func(out *table.Builder, args []Argument, row int) error {
		value, err := call(a.of(&args[0], row), b.of(&args[1], row))
		return r.result(out, value, err)
	}})
}
