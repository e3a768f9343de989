package sdk

import "nexus/table"

// Condition is something that a row meets or not. Every row meets the zero value.
type Condition struct {
	Test Test
	// Parts belong to AllOf and AnyOf.
	Parts []Condition
	// Column is what the other tests look at.
	Column int
	// Value is what a comparison compares it with: one value of the column's type, which is not NULL.
	Value *table.Vector
}

// Test is the kind of a Condition. NULL meets no comparison, and strings compare by their bytes.
type Test uint8

// The tests.
const (
	AllOf Test = iota
	AnyOf
	IsNull
	NotNull
	Less
	AtMost
	Equal
	AtLeast
	Greater
)

// Filtering is a transform that drops rows.
type Filtering interface {
	// Needs returns a condition that every row meets which it does not drop, for a table that it has bound.
	Needs(in *table.Table) Condition
}

// Needs returns a condition that every row meets which any transform has a use for.
func Needs(t Transform, in *table.Table) Condition {
	if filtering, ok := t.(Filtering); ok {
		return filtering.Needs(in)
	}
	return Condition{}
}

// Skipper is a source that can pass over rows without reading them.
type Skipper interface {
	// SkipUnless is called after Tables. The source may then leave out any rows of t that fail the condition.
	SkipUnless(t *table.Table, needed Condition)
}
