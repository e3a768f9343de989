// Package assert is the Assert sink.
package assert

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Assert sink.
var Plugin = sdk.NewSink("Assert", "Fails the job unless its rows and tables meet rules.", open)

type sink struct {
	Options
	env    sdk.Env
	checks sync.Map // *table.Table to []check
}

func open(o Options, env sdk.Env) (sdk.Sink, error) { return &sink{Options: o, env: env}, nil }

func (s *sink) Bind(_ context.Context, t *table.Table) (sdk.Route, error) {
	all := []*Rules{&s.Rules.Rules}
	for i, one := range s.Rules.Tables {
		if one.Path == t.Name.String() {
			all = append(all, &s.Rules.Tables[i].Rules)
		}
	}
	var checks []check
	var errs []error
	for _, rules := range all {
		for _, rule := range rules.Fields {
			more, err := rule.bind(t, s.env)
			checks, errs = append(checks, more...), append(errs, err)
		}
		if rules.Catalog != nil {
			errs = append(errs, rules.Catalog.check(t))
		}
	}
	s.checks.Store(t, checks)
	return sdk.Route{}, errors.Join(errs...)
}

func (s *sink) Explain(context.Context, sdk.Change) (sdk.Explanation, error) {
	return sdk.Explanation{Guarantee: sdk.ExactlyOnce, Basis: "nothing is written, and the row counts are part of the checkpoint"}, nil
}

func (s *sink) Begin(context.Context, sdk.WriterID) (sdk.Writer, error) {
	return sdk.WriteFunc(func(_ context.Context, b table.Batch) error {
		checks, _ := s.checks.Load(b.Table)
		for _, c := range checks.([]check) {
			v := b.Vector(c.column)
			for row := range b.Len() {
				if !c.holds(v, row) {
					value := format.NewJSONPrinter(v.Type, scalar.Style{})(nil, v, row)
					return sdk.Permanent(fmt.Errorf("%s: column %q: %.200s breaks the rule %s", b.Origin(row), b.Table.Columns[c.column].Name, value, c.rule))
				}
			}
		}
		return nil
	}), nil
}

func (s *sink) Finish(_ context.Context, rows map[string]int64) error {
	var total int64
	for _, n := range rows {
		total += n
	}
	errs := []error{checkCount("the sink", total, s.Rules.Rows)}
	bound := map[string]bool{}
	for t := range s.checks.Range {
		bound[t.(*table.Table).Name.String()] = true
	}
	for _, one := range s.Rules.Tables {
		if errs = append(errs, checkCount("table "+one.Path, rows[one.Path], one.Rows)); !bound[one.Path] {
			errs = append(errs, fmt.Errorf("there are rules for table %s, which never came; %s", one.Path,
				sdk.Choose(one.Path, slices.Sorted(maps.Keys(bound)))))
		}
	}
	got, want := slices.Sorted(maps.Keys(rows)), slices.Compact(slices.Sorted(slices.Values(s.Rules.TableNames)))
	if want != nil && !slices.Equal(got, want) {
		errs = append(errs, fmt.Errorf("the tables with rows are %q, and table-names expects %q", got, want))
	}
	return errors.Join(errs...)
}

func checkCount(what string, rows int64, rules []RowRule) error {
	for _, rule := range rules {
		if rule.Type == "MIN_ROW" && float64(rows) < rule.Value || rule.Type == "MAX_ROW" && float64(rows) > rule.Value {
			return fmt.Errorf("%s got %d rows, which breaks the rule %s %.0f", what, rows, rule.Type, rule.Value)
		}
	}
	return nil
}
