// Package metadata is the Metadata transform.
package metadata

import (
	"context"
	"slices"
	"strings"

	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Metadata transform.
var Plugin = sdk.NewTransform("Metadata", "Adds what the source knows of each row as columns.", open)

// Options are the options of the Metadata transform.
type Options struct {
	Fields *sdk.Value `option:"metadata_fields" required:"true" doc:"A block of key = new column. Every table has the keys Database, Table and RowKind; its source may add more."`
}

type transform struct {
	Options
	env sdk.Env
}

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	if len(o.Fields.Fields) == 0 {
		return nil, o.Fields.Pos.Errorf("metadata_fields names no key").Suggest("write metadata_fields { Table = table_name }")
	}
	return transform{o, env}, nil
}

// constantKeys is how many keys of ofEveryTable are the same for each change of a row.
const constantKeys = 2

var ofEveryTable = []table.Column{
	{Name: "Database", Type: table.Of(table.String)}, {Name: "Table", Type: table.Of(table.String)}, {Name: "RowKind", Type: table.Of(table.String)},
}

// ofSomeSources are SeaTunnel's other keys. They are NULL where a source does not have them.
var ofSomeSources = []table.Column{
	{Name: "EventTime", Type: table.Of(table.BigInt)}, {Name: "Delay", Type: table.Of(table.BigInt)}, {Name: "Partition", Type: table.Of(table.String)},
}

func (t transform) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	known := table.New("", slices.Concat(ofEveryTable, in.Metadata, ofSomeSources)...)
	definition := in.Definition
	definition.Columns = slices.Clone(in.Columns)
	var keys []table.Column
	var problems sdk.Problems
	for _, f := range t.Fields.Fields {
		i := slices.IndexFunc(known.Columns, func(c table.Column) bool { return strings.EqualFold(c.Name, f.Key) })
		switch name := f.Value.Text; {
		case i < 0:
			problems = append(problems, f.Pos.Errorf("table %s has no metadata %q", in.Name, f.Key).Among(f.Key, known.ColumnNames()))
		case name == "" || slices.ContainsFunc(definition.Columns, func(c table.Column) bool { return c.Name == name }):
			problems = append(problems, f.Value.Pos.Errorf("%s needs a column of its own", f.Key).Suggest("give it a name that no other has"))
		default:
			if i >= len(ofEveryTable)+len(in.Metadata) {
				t.env.Warn(f.Pos.Warnf("the source of table %s has no %s, so the column %s is NULL", in.Name, f.Key, name))
			}
			keys, definition.Columns = append(keys, known.Columns[i]), append(definition.Columns, table.Column{Name: name, Type: known.Columns[i].Type, Volatile: in.Changelog && i >= constantKeys})
		}
	}
	out := &table.Table{Definition: definition}
	return []*table.Table{out}, func(_ context.Context, b table.Batch, next sdk.Output) error {
		arrays := slices.Clone(b.Rows.Columns())
		for _, key := range keys {
			values := table.NewBuilder(key.Type)
			for row := range b.Len() {
				appendValue(values, key.Name, b, row)
			}
			arrays = append(arrays, values.Finish())
		}
		b.Table, b.Rows = out, table.NewBatch(out, arrays, b.Len()).Rows
		return next.Emit(b)
	}, problems.Err()
}

func appendValue(to *table.Builder, key string, b table.Batch, row int) {
	switch name := b.Table.Name; {
	case key == "Database" && name.Database == "":
		to.Null()
	case key == "Database":
		to.String(name.Database)
	case key == "Table":
		to.String(name.Table)
	case key == "RowKind":
		to.String(b.Kind(row).Symbol())
	case !slices.ContainsFunc(b.Table.Metadata, func(c table.Column) bool { return c.Name == key }):
		to.Null()
	default:
		b.AppendMetadata(to, key, row)
	}
}
