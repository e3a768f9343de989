// Package replace is the Replace transform.
package replace

import (
	"nexus/plugins/internal/expr"
	"nexus/query"
	"nexus/sdk"
)

// Plugin is the Replace transform.
var Plugin = sdk.NewTransform("Replace", "Replaces text in columns.", open)

// Options are the options of the Replace transform.
type Options struct {
	sdk.Written
	Fields      []string `option:"replace_field" alias:"replace_fields" required:"true" doc:"The column, or a list of them."`
	Pattern     string   `option:"pattern" required:"true" doc:"The text to replace."`
	Replacement string   `option:"replacement" required:"true" doc:"What replaces it. After a regular expression, $1 is its first group."`
	Regex       bool     `option:"is_regex" doc:"Read pattern as a regular expression."`
	First       bool     `option:"replace_first" doc:"Replace only the first match of a regular expression."`
}

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	function := "REPLACE"
	switch {
	case o.Regex && o.First:
		function = expr.ReplaceFirst
	case o.Regex:
		function = "REGEXP_REPLACE"
	case o.First:
		env.Warn(o.At("replace_first").Warnf(`"replace_first" has no effect without is_regex`))
	}
	if _, err := sdk.CompileRegexp(o.Pattern); err != nil && o.Regex {
		return nil, o.At("pattern").Errorf("%v", err)
	}
	d := &expr.Deriver{Env: env}
	for _, name := range o.Fields {
		replaced := query.NewCall(function, query.NewColumn(name), query.NewString(o.Pattern), query.NewString(o.Replacement))
		d.Columns = append(d.Columns, expr.Derived{Name: name, Expr: replaced, At: o.At("replace_field")})
	}
	return d, nil
}
