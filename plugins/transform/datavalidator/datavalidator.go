// Package datavalidator is the DataValidator transform.
package datavalidator

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"nexus/plugins/internal/expr"
	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the DataValidator transform.
var Plugin = sdk.NewTransform("DataValidator", "Checks rows against rules.", open)

// Options are the options of the DataValidator transform.
type Options struct {
	sdk.Written
	Fields     []FieldRules `option:"field_rules" required:"true" doc:"The rules, each with its column."`
	OnError    string       `option:"row_error_handle_way" default:"FAIL" enum:"FAIL,SKIP,ROUTE_TO_TABLE" doc:"What a row that breaks a rule does: stop the job, get skipped and counted, or go to a table of its own."`
	ErrorTable string       `option:"row_error_handle_way.error_table" doc:"That table's name."`
}

type validator struct {
	Options
	env    sdk.Env
	checks []check
}

const route = "ROUTE_TO_TABLE"

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	v := &validator{Options: o, env: env}
	var problems sdk.Problems
	if (o.OnError == route) != (o.ErrorTable != "") {
		problems = append(problems, o.At("row_error_handle_way").Errorf("ROUTE_TO_TABLE and row_error_handle_way.error_table need each other").Suggest("write both, or neither"))
	}
	for _, field := range o.Fields {
		rules := field.Rules
		if field.Type != "" || len(rules) == 0 {
			rules = append([]Rule{field.Rule}, rules...)
		}
		for _, rule := range rules {
			c, err := rule.check(field.Name)
			v.checks = append(v.checks, c)
			problems.Add(rule.At("rule_type"), err)
		}
	}
	return v, problems.Err()
}

// verdicts keeps the results of the checks: one column for each, false where a row breaks it.
type verdicts struct {
	sdk.Rejecter
	// broken has the messages of each row so far.
	broken [][]string
	checks []check
}

func (v *verdicts) Emit(b table.Batch) error {
	first := len(v.broken)
	v.broken = append(v.broken, make([][]string, b.Len())...)
	for i, passed := range b.Vectors() {
		for row := range b.Len() {
			if !passed.IsNull(row) && !passed.Bool(row) {
				v.broken[first+row] = append(v.broken[first+row], v.checks[i].message)
			}
		}
	}
	return nil
}

func (v *validator) Bind(ctx context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	tests := &query.Select{}
	for i, c := range v.checks {
		tests.Items = append(tests.Items, query.Item{Expr: expr.Placed(c.test, i), Name: fmt.Sprintf("%s (rule %d)", c.column, i+1)})
	}
	q := expr.Query{Select: tests, Env: v.env, Place: func(fault *query.Error) *sdk.Problem {
		return v.checks[fault.At].at.Errorf("%s", fault.Message).Suggest("%s", fault.Suggestion)
	}}
	_, test, err := q.Bind(ctx, in)
	outputs := []*table.Table{in}
	if v.OnError == route {
		outputs = append(outputs, errorTable(in, v.ErrorTable))
	}
	return outputs, func(ctx context.Context, b table.Batch, out sdk.Output) error {
		results := &verdicts{Rejecter: out, checks: v.checks}
		if err := test(ctx, b, results); err != nil {
			return err
		}
		var good, bad []int32
		for row, broken := range results.broken {
			if broken == nil {
				good = append(good, int32(row))
			} else {
				bad = append(bad, int32(row))
			}
		}
		if err := v.divert(b, bad, results.broken, outputs[len(outputs)-1], out); err != nil {
			return err
		}
		return out.Emit(b.Keep(good))
	}, err
}

func errorTable(in *table.Table, name string) *table.Table {
	t := table.New(name)
	if t.Name.Database == "" {
		t.Name.Database, t.Name.Schema = in.Name.Database, in.Name.Schema
	}
	for _, name := range []string{"source_table_id", "source_table_path", "original_data", "validation_errors"} {
		t.Columns = append(t.Columns, table.Column{Name: name, Type: table.Of(table.String)})
	}
	t.Columns = append(t.Columns, table.Column{Name: "create_time", Type: table.Of(table.Timestamp), Volatile: true})
	return t
}

// divert rejects the rows that break a rule, or sends them to the table of errors.
func (v *validator) divert(b table.Batch, rows []int32, broken [][]string, errors *table.Table, out sdk.Output) error {
	if len(rows) == 0 {
		return nil
	}
	encoder, routed := format.NewJSONEncoder(b.Table, scalar.Style{}), table.NewRows(errors)
	encoder.Load(b)
	now, _ := scalar.WallClock(time.Now().UnixMicro(), time.Local)
	for _, row := range rows {
		data, _ := encoder.Append(nil, int(row)) // JSON never fails
		if v.OnError != route {
			bad := sdk.BadRowOf(b, int(row), fmt.Errorf("%s, in %s", strings.Join(broken[row], "; "), scalar.Quote(data)))
			bad.Skip = v.OnError == "SKIP"
			if err := out.Reject(bad); err != nil {
				return err
			}
			continue
		}
		messages, _ := json.Marshal(broken[row]) // nor do strings
		for i, text := range []string{b.Table.Name.String(), b.Table.Name.String(), string(data), string(messages)} {
			routed.Columns[i].String(text)
		}
		routed.Columns[len(routed.Columns)-1].Int(now)
		routed.End(table.Insert)
	}
	return out.Emit(routed.Batch())
}
