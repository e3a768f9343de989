// Package flaw takes the rows out of a batch that have a value which could not be converted.
package flaw

import (
	"slices"

	"nexus/sdk"
	"nexus/table"
)

// Value is a value that cannot be read or written. In a batch that was read, NULL stands in for it.
type Value struct {
	Row, Column int
	Cause       error
}

// FirstOfEachRow puts values in the order of their rows, and keeps one for each.
func FirstOfEachRow(values []Value) []Value {
	slices.SortStableFunc(values, func(a, b Value) int { return a.Row - b.Row })
	return slices.CompactFunc(values, func(a, b Value) bool { return a.Row == b.Row })
}

// Drop rejects each row that has one of the values, and returns the other rows.
func Drop(b table.Batch, values []Value, reject func(*sdk.BadRow) error) (table.Batch, error) {
	if len(values) == 0 {
		return b, nil
	}
	values = FirstOfEachRow(values)
	var kept []int32
	for row := range b.Len() {
		if len(values) == 0 || values[0].Row != row {
			kept = append(kept, int32(row))
			continue
		}
		if err := reject(sdk.BadRowOf(b, row, values[0].Cause)); err != nil {
			return b, err
		}
		values = values[1:]
	}
	return b.Take(kept), nil
}
