// Package filter is the Filter transform.
package filter

import (
	"context"
	"slices"

	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Filter transform.
var Plugin = sdk.NewTransform("Filter", "Keeps or drops columns.", open)

// Options are the options of the Filter transform.
type Options struct {
	sdk.Written
	Include []string `option:"include_fields" alias:"fields" doc:"The columns to keep, in this order."`
	Exclude []string `option:"exclude_fields" doc:"The columns to drop."`
}

type filter struct{ Options }

func open(o Options, _ sdk.Env) (sdk.Transform, error) {
	if (len(o.Include) == 0) == (len(o.Exclude) == 0) {
		return nil, o.At("exclude_fields").Errorf("Filter needs either include_fields or exclude_fields").Suggest("list columns in exactly one")
	}
	return filter{o}, nil
}

func (f filter) kept(in *table.Table) ([]int, error) {
	if len(f.Include) > 0 {
		return sdk.Columns(in, f.Include, f.At("include_fields"))
	}
	dropped, err := sdk.Columns(in, f.Exclude, f.At("exclude_fields"))
	columns := slices.DeleteFunc(in.All(), func(column int) bool { return slices.Contains(dropped, column) })
	if err == nil && len(columns) == 0 {
		err = f.At("exclude_fields").Errorf("no column of table %s is left", in.Name).Suggest("keep at least one")
	}
	return columns, err
}

func (f filter) Uses(in *table.Table) []int {
	columns, _ := f.kept(in) // Bind has reported any error
	return columns
}

func (f filter) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	columns, err := f.kept(in)
	if err != nil {
		return nil, nil, err
	}
	return sdk.Projection(in, columns, nil)
}
