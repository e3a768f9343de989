package jdbc

import (
	"context"
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
	"nexus/sdk"
	"nexus/table"
)

// Explain rehearses the migration, so that it shows the very statements that a run would send.
func (s *sink) Explain(ctx context.Context, change sdk.Change) (sdk.Explanation, error) {
	b := s.bindingOf(change.To)
	r := &rehearsal{migration: migration{sink: s, Change: change, binding: b}}
	play := func(conn database.Conn) error { return r.play(database.Rehearse(ctx, r.note), conn) }
	err := s.pool.With(ctx, jdbc.Use{Database: b.want.Name.Database}, play)
	if lacksDatabase(err) && s.creates() {
		r.elsewhere = true
		err = s.pool.With(ctx, jdbc.Use{}, play)
	}
	switch e := (sdk.Explanation{Guarantee: sdk.ExactlyOnce, Steps: r.steps}); {
	case b.upserts:
		e.Basis = "rows are upserted by " + strings.Join(b.want.PrimaryKey.Names(), ", ")
		return e, err
	case s.Exactly:
		e.Basis = "each checkpoint's rows are one transaction, noted in the table " + s.ledgerOf(b).String()
		return e, err
	default:
		e.Guarantee, e.Basis = sdk.AtLeastOnce, "is_exactly_once is false, and the rows have no key"
		return e, err
	}
}

type rehearsal struct {
	migration
	// elsewhere says that the target's database is yet to be created, so the connection is to another.
	elsewhere bool
	steps     []sdk.Step
}

// absent is a connection that finds no table.
type absent struct{ database.Conn }

func (absent) Describe(context.Context, table.Name) (*database.Table, error) { return nil, nil }

func (r *rehearsal) note(sql string) {
	sql = strings.TrimSuffix(strings.TrimPrefix(sql, "BEGIN IMMEDIATE;"), ";COMMIT")
	adds := slices.ContainsFunc([]string{"CREATE ", "ALTER "}, func(verb string) bool { return strings.HasPrefix(sql, verb) })
	custom, _ := database.ExpandSQL(r.CustomSQL, r.To, r.At("custom_sql")) // the migration reports the error
	r.steps = append(r.steps, sdk.Step{Text: strings.TrimSuffix(sql, ";SELECT 1"), Destructive: !adds || sql == custom})
}

func (r *rehearsal) play(ctx context.Context, conn database.Conn) error {
	if r.elsewhere {
		if conn = (absent{conn}); r.NewTarget {
			r.note("CREATE DATABASE " + conn.Syntax().Quote(r.binding.want.Name.Database))
		}
	}
	var err error
	if r.NewTarget || r.binding.custom != nil {
		err = r.run(ctx, conn)
	} else if r.Query == "" && r.SchemaMode != database.IgnoreSchema {
		err = r.join(ctx, conn)
	}
	if err != nil || r.binding.upserts || !r.Exactly {
		return err
	}
	ledger := newLedger(r.ledgerOf(r.binding))
	first := slices.IndexFunc(r.bindings, func(b *binding) bool { return !b.upserts && r.ledgerOf(b) == ledger.Name })
	if found, err := conn.Describe(ctx, ledger.Name); found != nil || err != nil || r.bindings[first] != r.binding {
		return err
	}
	return conn.Create(ctx, &ledger.Definition, false)
}

// join adds a table's columns to a target, as the tables before it would have left that.
func (r *rehearsal) join(ctx context.Context, conn database.Conn) error {
	actual, err := conn.Describe(ctx, r.binding.want.Name)
	if err != nil {
		return err
	}
	if actual == nil || r.SchemaMode == database.Recreate {
		actual = &database.Table{Definition: table.Definition{Name: r.binding.want.Name}}
	}
	for _, earlier := range r.bindings[:slices.Index(r.bindings, r.binding)] {
		for _, c := range earlier.want.Columns {
			if earlier.want.Name == r.binding.want.Name && actual.Find(c.Name) < 0 {
				actual.Columns, actual.Traits = append(actual.Columns, c), append(actual.Traits, database.Traits{})
			}
		}
	}
	d := database.Differ{Actual: actual, From: table.New(""), To: r.binding.want, Shared: true, Indexes: r.Indexes}
	if changes := d.Diff(); !changes.Empty() {
		return conn.Alter(ctx, actual, changes)
	}
	return nil
}
