// Package copyfield is the Copy transform.
package copyfield

import (
	"nexus/plugins/internal/expr"
	"nexus/query"
	"nexus/sdk"
)

// Plugin is the Copy transform.
var Plugin = sdk.NewTransform("Copy", "Copies columns under new names.", open)

// Options are the options of the Copy transform.
type Options struct {
	sdk.Written
	Fields *sdk.Value `option:"fields" doc:"A block of new column = existing column."`
	From   string     `option:"src_field" doc:"In place of fields, one column to copy."`
	To     string     `option:"dest_field" doc:"The name of its copy."`
}

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	d := &expr.Deriver{Env: env}
	if o.From != "" && o.To != "" {
		d.Columns = append(d.Columns, expr.Derived{Name: o.To, Expr: query.NewColumn(o.From), At: o.At("src_field")})
	}
	if o.Fields != nil {
		for _, f := range o.Fields.Fields {
			d.Columns = append(d.Columns, expr.Derived{Name: f.Key, Expr: query.NewColumn(f.Value.Text), At: f.Value.Pos})
		}
	}
	if len(d.Columns) == 0 || (o.From == "") != (o.To == "") {
		return nil, o.At("fields").Errorf("Copy needs fields, or src_field with dest_field").Suggest("write fields { new_name = column }")
	}
	return d, nil
}
