package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/database"
	"nexus/sdk"
)

// migration makes one target fit one change.
type migration struct {
	*sink
	sdk.Change
	binding *binding
	server  *clickhouse.Server
	// actual is nil where there is no table.
	actual *clickhouse.Table
}

func (s *sink) newMigration(ctx context.Context, change sdk.Change) (m *migration, err error) {
	m = &migration{sink: s, Change: change, binding: s.bindingOf(change.To)}
	m.server, m.actual, err = s.describe(ctx, m.binding.want.Name)
	return m, err
}

func (s *sink) Migrate(ctx context.Context, change sdk.Change) error {
	m, err := s.newMigration(ctx, change)
	s.mu.Lock()
	s.migrated = true
	for _, other := range s.bindings {
		if other.want.Name == m.binding.want.Name {
			other.plan = nil
		}
	}
	s.mu.Unlock()
	if err == nil {
		err = m.run(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot prepare %s for table %s: %w", m.binding.want.Name, change.To.Name, err)
	}
	if !change.To.Dropped {
		_, err = s.planOf(ctx, m.binding)
	}
	return err
}

func (m *migration) run(ctx context.Context) error {
	steps, err := m.steps(ctx)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if err := m.exec(ctx, step.Text); err != nil {
			return err
		}
	}
	if m.NewTarget && m.DataMode == database.CustomProcessing {
		if err := m.runCustom(ctx); err != nil {
			return err
		}
	}
	if m.To.Dropped || !m.kept() {
		return nil
	}
	return m.alter(ctx)
}

func (s *sink) exec(ctx context.Context, sql string) error {
	return s.try(ctx, func(server *clickhouse.Server) error { return server.Exec(ctx, sql) })
}

// runCustom has a connection of its own, on which a bare name is one in the target's database.
func (m *migration) runCustom(ctx context.Context) error {
	sql, err := database.ExpandSQL(m.CustomSQL, m.To, m.At("custom_sql"))
	if err != nil {
		return err
	}
	client, err := clickhouse.NewClient(m.login, m.binding.want.Name.Database, m.env)
	if err != nil {
		return err
	}
	defer client.Close()
	server, err := client.Connect(ctx)
	if err == nil {
		err = database.Settled(server.Exec(ctx, sql))
	}
	if err == nil && m.kept() {
		_, m.actual, err = m.describe(ctx, m.binding.want.Name)
	}
	return err
}

// kept reports whether the table is one that was there before.
func (m *migration) kept() bool {
	return m.actual != nil && (!m.NewTarget || m.SchemaMode != database.Recreate)
}

// steps are those that create, empty or drop the table. Repeating them does no harm.
func (m *migration) steps(ctx context.Context) (steps []sdk.Step, err error) {
	want := m.binding.want
	emptied := m.From != nil && m.From.Generation != want.Generation
	drops := m.actual != nil && (want.Dropped || !m.kept())
	empties := m.kept() && (emptied || m.NewTarget && m.DataMode == database.DropData)
	switch {
	case (emptied || want.Dropped) && m.Shared:
		return nil, sdk.Permanent(database.ErrSharedTarget)
	case (drops || empties) && m.actual.Distributed:
		return nil, sdk.Permanent(errors.New("it is a Distributed table, whose rows Nexus cannot remove; do that on the cluster, and use APPEND_DATA"))
	case drops:
		steps = append(steps, sdk.Step{Text: "DROP TABLE IF EXISTS " + clickhouse.Path(want.Name), Destructive: true})
	}
	switch {
	case want.Dropped:
	case !m.kept() && !m.Creates():
		err = m.missingTable(m.binding)
	case !m.kept():
		if !m.server.HasDatabase(ctx, want.Name.Database) {
			steps = append(steps, sdk.Step{Text: "CREATE DATABASE IF NOT EXISTS " + clickhouse.Quote(want.Name.Database)})
		}
		var create string
		create, err = m.create(m.server, m.binding)
		steps = append(steps, sdk.Step{Text: create})
	case empties:
		if m.NewTarget { // a target that cannot take the rows must not lose its own
			err = m.checkTypes()
		}
		steps = append(steps, sdk.Step{Text: "TRUNCATE TABLE " + clickhouse.Path(want.Name), Destructive: true})
	case m.NewTarget && m.DataMode == database.NeedEmpty:
		var rows [][]string
		if rows, err = m.server.Texts(ctx, "SELECT 'row' FROM "+m.actual.Live()+" LIMIT 1"); len(rows) > 0 {
			err = m.At("data_save_mode").Errorf("%s already has rows", want.Name).Suggest("empty it, or choose APPEND_DATA or DROP_DATA")
		}
	}
	return steps, err
}

// checkTypes plans for the table as it will be, with the columns that it lacks.
func (m *migration) checkTypes() error {
	altered := *m.actual
	for i, at := range placesIn(m.actual, m.binding.want) {
		if c := m.binding.want.Columns[i]; at < 0 && m.SchemaMode != database.IgnoreSchema {
			altered.Columns = append(altered.Columns, clickhouse.Column{Name: c.Name, Type: clickhouse.ParseType(m.server.Declare(c))})
		}
	}
	_, err := m.newPlan(m.server, m.binding, &altered)
	return err
}

// Explain implements sdk.Explainer.
func (s *sink) Explain(ctx context.Context, change sdk.Change) (sdk.Explanation, error) {
	e := sdk.Explanation{Guarantee: sdk.ExactlyOnce, Basis: "the table tells a repeated insert by its token"}
	m, err := s.newMigration(ctx, change)
	if err != nil {
		return e, err
	}
	target := m.actual
	if !m.kept() {
		target = &clickhouse.Table{Name: m.binding.want.Name, WindowSetting: "non_replicated_deduplication_window"}
		if s.Template == "" || strings.Contains(s.Template, "deduplication_window") || strings.Contains(s.Template, "Replicated") {
			target.Window = window
		}
	}
	if m.binding.upserts {
		e.Basis = "a later version of a row replaces an earlier one, by " + strings.Join(m.binding.want.PrimaryKey.Names(), ", ")
	} else if reason := repeats(m.server, target); reason != "" {
		e.Guarantee, e.Basis = sdk.AtLeastOnce, reason
	}
	if change.NewTarget {
		e.Steps, err = m.steps(ctx)
	}
	if custom, _ := database.ExpandSQL(s.CustomSQL, change.To, s.At("custom_sql")); change.NewTarget && s.DataMode == database.CustomProcessing {
		e.Steps = append(e.Steps, sdk.Step{Text: custom, Destructive: true})
	}
	if err != nil || !m.kept() {
		return e, err
	}
	clauses, err := m.clauses()
	for _, c := range clauses {
		e.Steps = append(e.Steps, sdk.Step{Text: m.spell(c)})
	}
	return e, errors.Join(err, m.checkTypes())
}
