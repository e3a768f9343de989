// Package rowkindextractor is the RowKindExtractor transform.
package rowkindextractor

import (
	"context"
	"slices"

	"nexus/sdk"
	"nexus/table"
)

// Plugin is the RowKindExtractor transform.
var Plugin = sdk.NewTransform("RowKindExtractor", "Turns a changelog into inserts, with each row's kind in a column.", open)

// Options are the options of the RowKindExtractor transform.
type Options struct {
	sdk.Written
	Name  string `option:"custom_field_name" default:"row_kind" doc:"The new column."`
	Style string `option:"transform_type" default:"SHORT" enum:"SHORT,FULL" doc:"Whether a kind is written as +I or as INSERT."`
}

type extractor struct{ Options }

func open(o Options, _ sdk.Env) (sdk.Transform, error) { return extractor{o}, nil }

func (e extractor) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	if in.Index(e.Name) >= 0 {
		return nil, nil, e.At("custom_field_name").Errorf("table %s already has a column %q", in.Name, e.Name).Suggest("choose another custom_field_name")
	}
	spell := table.Kind.Symbol
	if e.Style == "FULL" {
		spell = table.Kind.String
	}
	// A history has many rows for a key, and outlives what empties or drops its table.
	kind := table.Column{Name: e.Name, Type: table.Of(table.String), NotNull: true}
	out := &table.Table{Definition: table.Definition{Name: in.Name, Columns: append(slices.Clone(in.Columns), kind), Comment: in.Comment, Metadata: in.Metadata}}
	return []*table.Table{out}, func(_ context.Context, b table.Batch, next sdk.Output) error {
		kinds := table.NewBuilder(kind.Type)
		for row := range b.Len() {
			kinds.String(spell(b.Kind(row)))
		}
		history := table.NewBatch(out, append(slices.Clone(b.Rows.Columns()), kinds.Finish()), b.Len())
		history.Meta = b.Meta
		return next.Emit(history)
	}, nil
}
