// Package tablefilter is the TableFilter transform.
package tablefilter

import (
	"context"
	"errors"

	"nexus/sdk"
	"nexus/table"
)

// Plugin is the TableFilter transform.
var Plugin = sdk.NewTransform("TableFilter", "Keeps or drops whole tables.", open)

// Options are the options of the TableFilter transform.
type Options struct {
	sdk.Written
	Database sdk.Pattern `option:"database_pattern" doc:"A pattern for a table's database."`
	Schema   sdk.Pattern `option:"schema_pattern" doc:"One for its schema."`
	Table    sdk.Pattern `option:"table_pattern" doc:"One for its name."`
	Mode     string      `option:"pattern_mode" default:"INCLUDE" enum:"INCLUDE,EXCLUDE" doc:"Whether the tables that match every pattern are kept or dropped."`
}

type filter struct{ Options }

func open(o Options, _ sdk.Env) (sdk.Transform, error) {
	if o.Database.String()+o.Schema.String()+o.Table.String() == "" {
		return nil, o.At("table_pattern").Errorf("TableFilter needs a pattern").Suggest("add database_pattern, schema_pattern or table_pattern")
	}
	return filter{o}, nil
}

func (f filter) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	database, databaseErr := f.Database.Match(in.Name.Database)
	schema, schemaErr := f.Schema.Match(in.Name.Schema)
	name, nameErr := f.Table.Match(in.Name.Table)
	if err := errors.Join(databaseErr, schemaErr, nameErr); err != nil || (database && schema && name) != (f.Mode == "INCLUDE") {
		return nil, func(context.Context, table.Batch, sdk.Output) error { return nil }, err
	}
	return sdk.Passing(in)
}
