// Package tablerename is the TableRename transform.
package tablerename

import (
	"cmp"
	"context"

	"nexus/plugins/internal/rename"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the TableRename transform.
var Plugin = sdk.NewTransform("TableRename", "Renames tables by rules.", open)

type renamer struct {
	rename.Rules
	rename func(string) (string, error)
}

func open(rules rename.Rules, _ sdk.Env) (sdk.Transform, error) {
	apply, err := rules.Compile()
	return renamer{rules, apply}, err
}

// Bind changes the letter case of the database and the schema too.
func (r renamer) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	out := &table.Table{Definition: in.Definition}
	name, err := r.rename(in.Name.Table)
	if err != nil || name == "" {
		return nil, nil, cmp.Or(err, error(r.At("replacements_with_regex").Errorf("table %s would have no name", in.Name)))
	}
	out.Name = table.Name{Database: r.Recase(in.Name.Database), Schema: r.Recase(in.Name.Schema), Table: name}
	return sdk.Passing(out)
}
