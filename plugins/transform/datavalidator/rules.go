package datavalidator

import (
	"cmp"
	"strconv"
	"strings"

	"nexus/plugins/internal/expr"
	"nexus/query"
	"nexus/sdk"
)

// FieldRules is one entry of field_rules: a column with one rule, or with a list of them.
type FieldRules struct {
	Name string `option:"field_name" required:"true" doc:"The column."`
	Rule
	Rules []Rule `option:"rules" summary:"true" doc:"Several rules, each a block of the options from rule_type to here."`
}

// Rule is something that a column's values must keep to. Only NOT_NULL is broken by NULL.
type Rule struct {
	sdk.Written
	Type          string `option:"rule_type" enum:"NOT_NULL,RANGE,LENGTH,REGEX,UDF" doc:"The kind of rule."`
	Least         string `option:"min_value" doc:"For RANGE, the least value."`
	Most          string `option:"max_value" doc:"The greatest."`
	IncludesLeast bool   `option:"min_inclusive" default:"true" doc:"Whether the least is allowed itself."`
	IncludesMost  bool   `option:"max_inclusive" default:"true" doc:"Whether the greatest is."`
	Shortest      *int   `option:"min_length" min:"0" doc:"For LENGTH, the fewest characters."`
	Longest       *int   `option:"max_length" min:"0" doc:"The most."`
	Length        *int   `option:"exact_length" min:"0" doc:"Their exact number."`
	Pattern       string `option:"pattern" doc:"For REGEX, a regular expression for the whole value."`
	CaseSensitive bool   `option:"case_sensitive" default:"true" doc:"Whether letter case counts in it."`
	Function      string `option:"function_name" doc:"For UDF, EMAIL or a plugin's function that returns a boolean."`
	Message       string `option:"custom_message" doc:"What to say of a value that breaks the rule."`
}

// optionsOf lists the options that each kind of rule reads.
var optionsOf = map[string][]string{
	"RANGE": {"min_value", "max_value", "min_inclusive", "max_inclusive"}, "LENGTH": {"min_length", "max_length", "exact_length"},
	"REGEX": {"pattern", "case_sensitive"}, "UDF": {"function_name"},
}

const emailPattern = `[\w+&*-]+(?:\.[\w+&*-]+)*@(?:[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?\.)+[a-zA-Z]{2,}`

// check is a rule as an expression that is false for a value which breaks it.
type check struct {
	column, message string
	test            *query.Expr
	at              sdk.Pos
}

func (r *Rule) check(name string) (check, error) {
	at := r.At("rule_type")
	for kind, options := range optionsOf {
		for _, option := range options {
			if r.Has(option) && kind != r.Type {
				return check{}, r.At(option).Errorf("%q belongs to rule_type = %s", option, kind).Suggest("give it a rule of its own")
			}
		}
	}
	tests, demands := r.tests(query.NewColumn(name))
	if len(tests) == 0 {
		return check{}, at.Errorf("the rule for %s demands nothing", name).Suggest("add %s", cmp.Or(strings.Join(optionsOf[r.Type], " or "), "rule_type"))
	}
	test := query.NewCall("AND", append(tests, &query.Expr{Form: query.Bool, Text: "TRUE"})...)
	return check{name, name + ": " + cmp.Or(r.Message, "it must "+strings.Join(demands, " and ")), test, at}, nil
}

func (r *Rule) tests(value *query.Expr) (tests []*query.Expr, demands []string) {
	demand := func(written bool, test *query.Expr, words string) {
		if written {
			tests, demands = append(tests, test), append(demands, words)
		}
	}
	matches := func(pattern string) *query.Expr {
		flags := map[bool]string{true: "c", false: "i"}[r.CaseSensitive]
		return query.NewCall("REGEXP_LIKE", value, query.NewString(`\A(?:`+pattern+`)\z`), query.NewString(flags))
	}
	demand(r.Type == "NOT_NULL", query.NewCall("NOT", query.NewCall("IS NULL", value)), "not be NULL")
	for _, bound := range []struct {
		limit, operator string
		inclusive       bool
	}{{r.Least, ">", r.IncludesLeast}, {r.Most, "<", r.IncludesMost}} {
		if bound.inclusive {
			bound.operator += "="
		}
		demand(bound.limit != "", query.NewCall(bound.operator, value, query.NewString(bound.limit)), "be "+bound.operator+" "+bound.limit)
	}
	for i, limit := range []*int{r.Shortest, r.Longest, r.Length} {
		if operator := []string{">=", "<=", "="}[i]; limit != nil {
			length := query.NewCall("LENGTH", query.NewCall("TO_CHAR", value))
			demand(true, query.NewCall(operator, length, expr.Number(*limit)), "have a length "+operator+" "+strconv.Itoa(*limit))
		}
	}
	demand(r.Pattern != "", matches(r.Pattern), "match "+r.Pattern)
	function := strings.ToUpper(r.Function)
	demand(function == "EMAIL", matches(emailPattern), "be an email address")
	demand(function != "" && function != "EMAIL", query.NewCall(function, value), "pass "+function)
	return tests, demands
}
