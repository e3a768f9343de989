// Package split is the Split transform.
package split

import (
	"nexus/plugins/internal/expr"
	"nexus/query"
	"nexus/sdk"
)

// Plugin is the Split transform.
var Plugin = sdk.NewTransform("Split", "Splits a column into several.", open)

// Options are the options of the Split transform.
type Options struct {
	sdk.Written
	Field     string   `option:"split_field" required:"true" doc:"The column to split."`
	Separator string   `option:"separator" required:"true" doc:"One character, or else a regular expression."`
	Outputs   []string `option:"output_fields" required:"true" doc:"The new columns. The last takes all that is left, and those without a part are NULL."`
}

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	if len(o.Outputs) == 0 {
		return nil, o.At("output_fields").Errorf("output_fields is empty").Suggest("name a column for each part")
	}
	parts := query.NewCall(expr.SplitInto, query.NewColumn(o.Field), query.NewString(o.Separator), expr.Number(len(o.Outputs)))
	d := &expr.Deriver{Env: env, Shared: &expr.Derived{Name: "the parts of " + o.Field, Expr: parts, At: o.At("split_field")}}
	for i, name := range o.Outputs {
		d.Columns = append(d.Columns, expr.Derived{Name: name, Expr: d.Element(i), At: o.At("output_fields")})
	}
	return d, nil
}
