// Package tablemerge is the TableMerge transform.
package tablemerge

import (
	"cmp"
	"context"

	"nexus/sdk"
	"nexus/table"
)

// Plugin is the TableMerge transform.
var Plugin = sdk.NewTransform("TableMerge", "Gives several tables one name.", open)

// Options are the options of the TableMerge transform.
type Options struct {
	Database string `option:"database" doc:"The new database. By default each table keeps its own."`
	Schema   string `option:"schema" doc:"The new schema, likewise."`
	Table    string `option:"table" required:"true" doc:"The new name."`
}

type merger struct{ Options }

func open(o Options, _ sdk.Env) (sdk.Transform, error) { return merger{o}, nil }

func (m merger) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	out := &table.Table{Definition: in.Definition}
	out.Name = table.Name{Database: cmp.Or(m.Database, in.Name.Database), Schema: cmp.Or(m.Schema, in.Name.Schema), Table: m.Table}
	return sdk.Passing(out)
}
