package jdbc

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

func (s *sink) Migrate(ctx context.Context, change sdk.Change) error {
	b := s.bindingOf(change.To)
	if change.From != nil { // held rows have the old columns
		if err := s.release(ctx, change.Owner, func(target table.Name) bool { return target == b.want.Name }); err != nil {
			return err
		}
	}
	s.mu.Lock()
	s.migrated = true
	maps.DeleteFunc(s.plans, func(other *binding, _ *plan) bool { return other.want.Name == b.want.Name })
	s.mu.Unlock()
	m := migration{sink: s, Change: change, binding: b}
	use := jdbc.Use{Database: b.want.Name.Database, Writes: true, Patient: true}
	run := func(conn database.Conn) error { return m.run(ctx, conn) }
	err := s.pool.With(ctx, use, run)
	if lacksDatabase(err) && s.creates() {
		err = s.pool.With(ctx, jdbc.Use{Writes: true}, func(conn database.Conn) error {
			return conn.Exec(ctx, "CREATE DATABASE "+conn.Syntax().Quote(use.Database))
		})
		if err == nil {
			err = s.pool.With(ctx, use, run)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot prepare %s for table %s: %w", b.target(), change.To.Name, err)
	}
	if change.To.Dropped {
		return nil
	}
	if _, err := s.planOf(ctx, b); err != nil || b.upserts || !s.Exactly {
		return err
	}
	return s.openLedger(ctx, s.ledgerOf(b))
}

// migration makes one target fit one change.
type migration struct {
	*sink
	sdk.Change
	binding *binding
}

func (m migration) run(ctx context.Context, conn database.Conn) error {
	if m.binding.custom != nil {
		return m.runCustom(ctx, conn)
	}
	want := m.binding.want
	actual, err := conn.Describe(ctx, want.Name)
	if err != nil {
		return err
	}
	emptied := m.From != nil && m.From.Generation != want.Generation
	if (emptied || want.Dropped) && m.Shared {
		return sdk.Permanent(database.ErrSharedTarget)
	}
	if actual != nil && (want.Dropped || m.NewTarget && m.SchemaMode == database.Recreate && m.creates()) {
		if err := conn.Exec(ctx, "DROP TABLE "+conn.Syntax().Path(want.Name)); err != nil {
			return err
		}
		actual = nil
	}
	switch {
	case want.Dropped:
		return nil
	case actual == nil && !m.creates():
		return m.missingTable(m.binding)
	case actual == nil:
		err = conn.Create(ctx, &want.Definition, m.Indexes)
	case emptied:
		err = m.empty(ctx, conn)
	}
	if err == nil && m.NewTarget {
		return m.saveData(ctx, conn, actual)
	}
	if err != nil || actual == nil || m.Query != "" {
		return err
	}
	return m.alter(ctx, conn, actual)
}

func (m migration) runCustom(ctx context.Context, conn database.Conn) error {
	if m.From != nil && (m.From.Generation != m.To.Generation || m.To.Dropped) {
		m.env.Log.Warn(fmt.Sprintf("%s was emptied or dropped, which a query cannot follow", m.To.Name))
	}
	if m.DataMode == database.DropData || m.DataMode == database.NeedEmpty {
		return m.At("data_save_mode").Errorf("%s needs to know the table, which this query does not tell", m.DataMode).Suggest("use CUSTOM_PROCESSING with custom_sql")
	}
	if m.From == nil {
		return m.saveData(ctx, conn, nil)
	}
	return nil
}

func (m migration) empty(ctx context.Context, conn database.Conn) error {
	if m.pool.System == database.SQLite {
		return conn.Exec(ctx, "DELETE FROM "+conn.Syntax().Path(m.binding.want.Name))
	}
	return conn.Exec(ctx, "TRUNCATE TABLE "+conn.Syntax().Path(m.binding.want.Name))
}

// saveData applies data_save_mode. actual is nil for a table that has just been created.
func (m migration) saveData(ctx context.Context, conn database.Conn, actual *database.Table) error {
	if actual != nil { // a target that cannot take the rows must not lose its own
		if _, err := m.newPlan(m.binding, actual); err != nil && m.DataMode != database.CustomProcessing {
			return err
		}
	}
	switch {
	case m.DataMode == database.CustomProcessing:
		sql, err := database.ExpandSQL(m.CustomSQL, m.To, m.At("custom_sql"))
		if err != nil {
			return err
		}
		return conn.Exec(ctx, sql)
	case actual != nil && m.DataMode == database.DropData:
		return m.empty(ctx, conn)
	case actual != nil && m.DataMode == database.NeedEmpty:
		rows, err := conn.Texts(ctx, "SELECT 1 FROM "+conn.Syntax().Path(actual.Name)+" LIMIT 1")
		if len(rows) > 0 {
			return m.At("data_save_mode").Errorf("%s already has rows", actual.Name).Suggest("empty it, or choose APPEND_DATA or DROP_DATA")
		}
		return err
	}
	return nil
}

// renaming is saved before a table is altered, because renaming twice could swap two columns back.
type renaming struct {
	Target           table.Name
	From, To, Before []string
}

func (m migration) alter(ctx context.Context, conn database.Conn, actual *database.Table) error {
	d := database.Differ{Actual: actual, To: m.binding.want, From: table.New(""), Shared: m.Shared, Indexes: m.Indexes}
	if m.From != nil {
		before, err := m.newBinding(m.From)
		if err != nil && !m.Edited {
			return err
		} else if err == nil {
			d.From = before.want
		}
		d.Prunes, d.Emptied = m.To.Prunes && !m.Edited && !d.Shared, m.From.Generation != m.To.Generation
	}
	now := renaming{actual.Name, d.From.ColumnNames(), d.To.ColumnNames(), table.New("", actual.Columns...).ColumnNames()}
	var last renaming
	if _, err := spool.ReadKept(m.spool, m.Owner, "renaming", &last); err != nil {
		return err
	}
	if last.Target == now.Target && slices.Equal(last.From, now.From) && slices.Equal(last.To, now.To) && !slices.Equal(last.Before, now.Before) {
		return nil
	}
	changes := d.Diff()
	if changes.Empty() || m.SchemaMode == database.IgnoreSchema && m.From == nil {
		return nil
	}
	if err := spool.WriteKept(m.spool, m.Owner, "renaming", now); err != nil {
		return err
	}
	m.env.Log.Info(fmt.Sprintf("altering %s to follow %s", actual.Name, m.To.Name))
	return conn.Alter(ctx, actual, changes)
}
