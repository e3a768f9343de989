// Package fieldrename is the FieldRename transform.
package fieldrename

import (
	"context"
	"slices"

	"nexus/plugins/internal/rename"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the FieldRename transform.
var Plugin = sdk.NewTransform("FieldRename", "Renames columns by rules.", open)

// Options are the options of the FieldRename transform.
type Options struct {
	rename.Rules
	Specific []struct {
		From string `option:"field_name" required:"true" doc:"A column."`
		To   string `option:"target_name" required:"true" doc:"Its new name."`
	} `option:"specific" doc:"Names for single columns, in place of the rules."`
}

type renamer struct {
	Options
	rename func(string) (string, error)
}

func open(o Options, _ sdk.Env) (sdk.Transform, error) {
	apply, err := o.Compile()
	return renamer{o, apply}, err
}

func (r renamer) Bind(_ context.Context, in *table.Table) (_ []*table.Table, _ sdk.Apply, err error) {
	names := in.ColumnNames()
	for i, old := range names {
		if names[i], err = r.rename(old); err != nil {
			return nil, nil, err
		}
		for _, specific := range r.Specific {
			if specific.From == old {
				names[i] = specific.To
			}
		}
		if names[i] == "" || slices.Contains(names[:i], names[i]) {
			return nil, nil, r.At("specific").Errorf("the column %q of %s would have no name of its own, as %q", old, in.Name, names[i]).Suggest("name it in specific")
		}
	}
	return sdk.Projection(in, in.All(), names)
}
