// Package fieldmapper is the FieldMapper transform.
package fieldmapper

import (
	"context"

	"nexus/sdk"
	"nexus/table"
)

// Plugin is the FieldMapper transform.
var Plugin = sdk.NewTransform("FieldMapper", "Chooses, orders and renames columns.", open)

// Options are the options of the FieldMapper transform.
type Options struct {
	Mapping *sdk.Value `option:"field_mapper" required:"true" doc:"A block of input column = output column, in output order. Other columns are dropped."`
}

type mapper struct {
	Options
	names []string
}

func open(o Options, _ sdk.Env) (sdk.Transform, error) {
	if len(o.Mapping.Fields) == 0 {
		return nil, o.Mapping.Pos.Errorf("field_mapper maps no column").Suggest("write field_mapper { old_name = new_name }")
	}
	m, taken := mapper{Options: o}, map[string]bool{}
	var problems sdk.Problems
	for _, f := range o.Mapping.Fields {
		name := f.Value.Text
		if !f.Value.Scalar() || name == "" || taken[name] {
			problems = append(problems, f.Value.Pos.Errorf("column %q has no name of its own in the output", f.Key).Suggest("give it one that no other has"))
		}
		m.names, taken[name] = append(m.names, name), true
	}
	return m, problems.Err()
}

func (m mapper) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	var columns []int
	var problems sdk.Problems
	for _, f := range m.Mapping.Fields {
		found, err := sdk.Columns(in, []string{f.Key}, f.Pos)
		columns = append(columns, found...)
		problems.Add(f.Pos, err)
	}
	if problems.Failed() {
		return nil, nil, problems
	}
	return sdk.Projection(in, columns, m.names)
}

func (m mapper) Uses(in *table.Table) (columns []int) {
	for _, f := range m.Mapping.Fields {
		columns = append(columns, in.Index(f.Key))
	}
	return columns
}
