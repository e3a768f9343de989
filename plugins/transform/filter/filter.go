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

func (f filter) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	names, at := f.Include, f.At("include_fields")
	if len(f.Exclude) > 0 {
		at = f.At("exclude_fields")
		if _, err := sdk.Columns(in, f.Exclude, at); err != nil {
			return nil, nil, err
		}
		names = slices.DeleteFunc(in.ColumnNames(), func(name string) bool { return slices.Contains(f.Exclude, name) })
	}
	if len(names) == 0 {
		return nil, nil, at.Errorf("no column of table %s is left", in.Name).Suggest("keep at least one")
	}
	columns, err := sdk.Columns(in, names, at)
	if err != nil {
		return nil, nil, err
	}
	return sdk.Projection(in, columns, nil)
}
