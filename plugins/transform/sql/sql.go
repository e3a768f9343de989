// Package sql is the Sql transform.
package sql

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"nexus/plugins/internal/expr"
	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Sql transform.
var Plugin = sdk.NewTransform("Sql", "Filters rows, computes columns and aggregates with a SELECT.", open)

// Options are the options of the Sql transform.
type Options struct {
	sdk.Written
	Query   *sdk.Value `option:"query" required:"true" doc:"A SELECT from the plugin_input, or from dual."`
	Columns *sdk.Value `option:"columns" doc:"A block of name = SQL type for the result's columns, in order. A value that its type cannot hold exactly is an error."`
	Engine  string     `option:"engine" default:"ZETA" enum:"ZETA,INTERNAL" doc:"The dialect. Both names mean SeaTunnel's own."`

	Lateness time.Duration `option:"lateness" min:"0" doc:"For a stream's window on event time, how far a row's time may be behind that of an earlier row of its split."`
	Idle     time.Duration `option:"idle_timeout" default:"5s" min:"1" tuning:"true" doc:"How long a split that has nothing more to read holds such windows open."`
	LimitMB  int           `option:"state_limit_mb" default:"1024" min:"1" tuning:"true" doc:"The most memory that the groups of one table may take."`
}

type transform struct{ expr.Query }

func open(o Options, env sdk.Env) (sdk.Transform, error) {
	place := func(fault *query.Error) *sdk.Problem { return placeIn(o.Query, fault) }
	selected, fault := query.Parse(o.Query.Text)
	if fault != nil {
		return nil, place(fault)
	}
	t := &transform{expr.Query{Select: selected, Env: env, Place: place, Text: strings.Join(strings.Fields(o.Query.Text), " "), Idle: o.Idle, LimitMB: o.LimitMB}}
	if o.Has("lateness") {
		t.Lateness = &o.Lateness
	}
	for option, used := range map[string]bool{"lateness": selected.HasWindow(), "idle_timeout": selected.HasWindow(), "state_limit_mb": selected.Remembers()} {
		if o.Has(option) && !used {
			env.Warn(o.At(option).Warnf("%q has no effect on this query", option))
		}
	}
	if o.Columns == nil {
		return t, nil
	}
	t.Declared = []table.Column{}
	for _, f := range o.Columns.Fields {
		p := query.NewParser(f.Value.Text, nil)
		if t.Declared = append(t.Declared, table.Column{Name: f.Key, Type: p.Type()}); p.Kind != query.End {
			p.Unexpected("the end of the type")
		}
		if p.Err != nil {
			return nil, f.Value.Pos.Errorf("%s", p.Err.Message)
		}
	}
	return t, nil
}

// placeIn gives a fault its place in the file where that is known, and otherwise its place in the query.
func placeIn(text *sdk.Value, fault *query.Error) *sdk.Problem {
	line, column := query.Place(text.Text, fault.At)
	at, message := text.Pos, fmt.Sprintf("in the query at line %d, column %d: %s", line, column, fault.Message)
	if text.Verbatim {
		at, message = at.After(text.Text[:fault.At]), fault.Message
	}
	return at.Errorf("%s", message).Suggest("%s", fault.Suggestion)
}

func (t *transform) Bind(ctx context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	from := t.Root().From
	if len(t.Env.Inputs) > 0 && t.Root().Joins == nil && !slices.ContainsFunc(append([]string{"dual", in.Name.Table, in.Name.String()}, t.Env.Inputs...), func(name string) bool {
		return strings.EqualFold(name, from.Text)
	}) {
		warning := t.Place(query.Errorf(from.At, "the query reads its input, whatever FROM names").Suggest("write FROM %s, or FROM dual", t.Env.Inputs[0]))
		t.Env.Warn(warning.Pos.Warnf("%s", warning.Message).Suggest("%s", warning.Suggestion))
	}
	return t.Query.Bind(ctx, in)
}
