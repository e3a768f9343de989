// Package filterrowkind is the FilterRowKind transform.
package filterrowkind

import (
	"context"
	"slices"
	"strings"

	"nexus/sdk"
	"nexus/table"
)

// Plugin is the FilterRowKind transform.
var Plugin = sdk.NewTransform("FilterRowKind", "Keeps or drops inserts, updates and deletes.", open)

// Options are the options of the FilterRowKind transform.
type Options struct {
	sdk.Written
	Include []string `option:"include_kinds" doc:"The kinds to keep, of INSERT, UPDATE_BEFORE, UPDATE_AFTER and DELETE."`
	Exclude []string `option:"exclude_kinds" doc:"The kinds to drop."`
}

// filter says which kinds pass.
type filter [table.Delete + 1]bool

func open(o Options, _ sdk.Env) (sdk.Transform, error) {
	if (len(o.Include) == 0) == (len(o.Exclude) == 0) {
		return nil, o.At("exclude_kinds").Errorf("FilterRowKind needs either include_kinds or exclude_kinds").Suggest("list kinds in exactly one")
	}
	var f filter
	var kinds []string
	option, names, includes := "exclude_kinds", o.Exclude, len(o.Include) > 0
	if includes {
		option, names = "include_kinds", o.Include
	}
	for kind := range f {
		f[kind], kinds = !includes, append(kinds, table.Kind(kind).String())
	}
	for _, name := range names {
		kind := slices.Index(kinds, strings.ToUpper(name))
		if kind < 0 {
			return nil, o.At(option).Errorf("there is no kind %q", name).Among(name, kinds)
		}
		f[kind] = includes
	}
	return f, nil
}

func (f filter) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	return []*table.Table{in}, func(_ context.Context, b table.Batch, out sdk.Output) error {
		var rows []int32
		for row := range b.Len() {
			if f[b.Kind(row)] {
				rows = append(rows, int32(row))
			}
		}
		if len(rows) < b.Len() {
			b = b.Take(rows)
		}
		return out.Emit(b)
	}, nil
}
