// Package regexextract is the RegexExtract transform.
package regexextract

import (
	"nexus/plugins/internal/expr"
	"nexus/query"
	"nexus/sdk"
)

// Plugin is the RegexExtract transform.
var Plugin = sdk.NewTransform("RegexExtract", "Makes columns of the groups of a regular expression.", open)

// Options are the options of the RegexExtract transform.
type Options struct {
	sdk.Written
	Field    string   `option:"source_field" required:"true" doc:"The column to search."`
	Pattern  string   `option:"regex_pattern" required:"true" doc:"A regular expression with one group for each new column. It may match anywhere."`
	Outputs  []string `option:"output_fields" required:"true" doc:"The new columns."`
	Defaults []string `option:"default_values" doc:"Their values where nothing matches. By default, NULL."`
}

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	re, err := sdk.CompileRegexp(o.Pattern)
	if err != nil {
		return nil, o.At("regex_pattern").Errorf("%v", err)
	}
	if groups := len(re.GetGroupNumbers()) - 1; groups != len(o.Outputs) {
		return nil, o.At("output_fields").Errorf("the pattern has %d groups, for %d columns", groups, len(o.Outputs)).Suggest("name one column for each group")
	}
	if len(o.Defaults) > 0 && len(o.Defaults) != len(o.Outputs) {
		return nil, o.At("default_values").Errorf("there are %d defaults, for %d columns", len(o.Defaults), len(o.Outputs)).Suggest("give one for each")
	}
	groups := query.NewCall(expr.Groups, query.NewColumn(o.Field), query.NewString(o.Pattern))
	d := &expr.Deriver{Env: env, Shared: &expr.Derived{Name: "the groups in " + o.Field, Expr: groups, At: o.At("source_field")}}
	for i, name := range o.Outputs {
		value := d.Element(i)
		if len(o.Defaults) > 0 {
			value = query.NewCall("IF", query.NewCall("IS NULL", query.NewColumn(d.Shared.Name)), query.NewString(o.Defaults[i]), value)
		}
		d.Columns = append(d.Columns, expr.Derived{Name: name, Expr: value, At: o.At("output_fields")})
	}
	return d, nil
}
