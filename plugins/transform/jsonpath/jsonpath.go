// Package jsonpath is the JsonPath transform.
package jsonpath

import (
	"cmp"

	"nexus/plugins/internal/expr"
	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the JsonPath transform.
var Plugin = sdk.NewTransform("JsonPath", "Makes columns of values inside JSON.", open)

// Options are the options of the JsonPath transform.
type Options struct {
	Columns []Column `option:"columns" required:"true" doc:"The new columns."`
	OnError string   `option:"row_error_handle_way" default:"FAIL" enum:"FAIL,SKIP" doc:"What a missing or unfitting value does: stop the job, or skip and count the row."`
}

// Column is one entry of columns. Its path, dest_field and dest_type may be lists of one length.
type Column struct {
	sdk.Written
	From    string     `option:"src_field" required:"true" doc:"The column with the JSON. It may also be an array, a map, or a row, which counts as a list."`
	Paths   *sdk.Value `option:"path" required:"true" doc:"A path such as $.items[0].id, or a list of them."`
	Names   *sdk.Value `option:"dest_field" required:"true" doc:"The new column, or a list of them."`
	Types   *sdk.Value `option:"dest_type" doc:"Its type, or a list of them. By default, string."`
	OnError string     `option:"column_error_handle_way" enum:"FAIL,SKIP,SKIP_ROW" doc:"In place of row_error_handle_way. Here, SKIP makes the value NULL."`
}

func listed(v *sdk.Value) []*sdk.Value {
	switch {
	case v == nil:
		return nil
	case v.Items != nil:
		return v.Items
	}
	return []*sdk.Value{v}
}

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	d, usual := &expr.Deriver{Env: env}, expr.Fail
	if o.OnError == "SKIP" {
		usual = expr.SkipRow
	}
	var problems sdk.Problems
	for _, c := range o.Columns {
		paths, names, types := listed(c.Paths), listed(c.Names), listed(c.Types)
		if len(names) != len(paths) || types != nil && len(types) != len(paths) {
			problems = append(problems, c.At("dest_field").Errorf("path, dest_field and dest_type differ in length").Suggest("give each path a name and a type"))
			continue
		}
		for i, path := range paths {
			result := sdk.Type{Type: table.Of(table.String)}
			if types != nil {
				problems.Add(types[i].Pos, result.UnmarshalConfig(types[i]))
			}
			value := query.NewCall(expr.FromJSON, query.NewColumn(c.From), query.NewString(path.Text), query.NewString(cmp.Or(c.OnError, usual)))
			value.Type = result.Type
			d.Columns = append(d.Columns, expr.Derived{Name: names[i].Text, Expr: value, At: path.Pos})
		}
	}
	return d, problems.Err()
}
