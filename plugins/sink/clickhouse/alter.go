package clickhouse

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

// clause is one ALTER TABLE. It is left out unless the table has the column Has and lacks Lacks, so it may be repeated.
type clause struct {
	Text  string `json:"text"`
	Has   string `json:"has,omitempty"`
	Lacks string `json:"lacks,omitempty"`
}

// alteration is saved as it goes, because ClickHouse alters in steps, and starting over could swap two columns back.
type alteration struct {
	Change  [sha256.Size]byte `json:"change"`
	Clauses []clause          `json:"clauses"`
}

func (m *migration) spell(c clause) string {
	return "ALTER TABLE " + clickhouse.Path(m.actual.Name) + " " + c.Text
}

func (m *migration) alter(ctx context.Context) error {
	change, err := json.Marshal([]*table.Table{m.From, m.To})
	if err != nil {
		return err
	}
	name, a := fmt.Sprintf("altering-%.8x", sha256.Sum256([]byte(m.To.Name.String()))), alteration{}
	if _, err := spool.ReadKept(m.spool, m.Owner, name, &a); err != nil {
		return err
	}
	if a.Change != sha256.Sum256(change) {
		a.Change = sha256.Sum256(change)
		if a.Clauses, err = m.clauses(); len(a.Clauses) == 0 || err != nil {
			return err
		}
		m.env.Log.Info(fmt.Sprintf("altering %s to follow %s", m.actual.Name, m.To.Name))
	}
	for ; ; a.Clauses = a.Clauses[1:] {
		if err := keep(m.sink, m.Owner, name, a); err != nil || len(a.Clauses) == 0 {
			return err
		}
		c := a.Clauses[0]
		err := m.try(ctx, func(server *clickhouse.Server) error {
			columns, err := server.DescribeQuery(ctx, clickhouse.Path(m.actual.Name))
			has := func(name string) bool {
				return slices.ContainsFunc(columns, func(column clickhouse.Column) bool { return column.Name == name })
			}
			if err != nil || c.Has != "" && !has(c.Has) || has(c.Lacks) {
				return err
			}
			return server.Exec(ctx, m.spell(c))
		})
		if err != nil {
			return fmt.Errorf("%s: %w", c.Text, err)
		}
	}
}

// keep saves a file of the run as durably as a checkpoint.
func keep[T alteration | *journal](s *sink, owner sdk.Owner, name string, value T) error {
	if err := spool.WriteKept(s.spool, owner, name, value); err != nil || s.env.Persist == nil {
		return err
	}
	return s.env.Persist()
}

// named returns a version of the source in which a key's columns have the target's names.
func (m *migration) named(want *table.Table) *table.Table {
	names := want.ColumnNames()
	for i, at := range placesIn(m.actual, want) {
		if at >= 0 && slices.Contains(m.actual.SortingKey, m.actual.Columns[at].Name) {
			names[i] = m.actual.Columns[at].Name
		}
	}
	return want.Project(want.All(), names)
}

func (m *migration) differ() (*database.Differ, error) {
	actual := &database.Table{Definition: clickhouse.TableOf(m.actual.Name, m.actual.Columns).Definition, Traits: make([]database.Traits, len(m.actual.Columns))}
	actual.PrimaryKey = table.KeyOf("", m.actual.SortingKey...)
	d := &database.Differ{Actual: actual, From: table.New(""), To: m.named(m.binding.want), Shared: m.Shared}
	if m.From == nil {
		return d, nil
	}
	if before, err := m.newBinding(m.From); err == nil {
		d.From = m.named(before.want)
	} else if !m.Edited {
		return nil, err
	}
	d.Prunes = m.To.Prunes && !m.Edited && !m.Shared
	return d, nil
}

func (m *migration) clauses() ([]clause, error) {
	d, err := m.differ()
	if err != nil || m.SchemaMode == database.IgnoreSchema && m.From == nil {
		return nil, err
	}
	changes, quote := d.Diff(), clickhouse.Quote
	var drops, away, back, others []clause
	for _, name := range changes.DropColumns {
		drops = append(drops, clause{Text: "DROP COLUMN " + quote(name), Has: name})
	}
	rename := func(from, to string) clause {
		return clause{Text: "RENAME COLUMN " + quote(from) + " TO " + quote(to), Has: from}
	}
	for i, change := range changes.Columns {
		if change.Old == "" {
			others = append(others, m.add(change))
			continue
		}
		if passing := fmt.Sprint("nexus_renaming_", i); change.Old != change.To.Name && m.actual.Find(change.To.Name) >= 0 {
			away, back = append(away, rename(change.Old, passing)), append(back, rename(passing, change.To.Name))
		} else if change.Old != change.To.Name {
			away = append(away, rename(change.Old, change.To.Name))
		}
		if declared := m.redeclared(d, change); declared != "" {
			others = append(others, clause{Text: "MODIFY COLUMN " + quote(change.To.Name) + " " + declared})
		}
	}
	clauses := slices.Concat(drops, away, back, others)
	switch {
	case len(clauses) > 0 && m.actual.Distributed:
		return nil, sdk.Permanent(fmt.Errorf("it is a Distributed table; alter it and its local tables yourself, starting with %s, and run again", clauses[0].Text))
	case len(away) > 0 && !m.server.Since(20, 4):
		return nil, sdk.Permanent(fmt.Errorf("ClickHouse %s cannot %s; use 20.4 or later, or run with --fresh and schema_save_mode = %s", m.server.Version, away[0].Text, database.Recreate))
	}
	return clauses, nil
}

// add gives the rows that are there the column's default, as the source did.
func (m *migration) add(change database.ColumnChange) clause {
	c, declared := change.To, m.server.Declare(change.To)
	text := "ADD COLUMN " + clickhouse.Quote(c.Name) + " " + declared
	if c.Default != nil && !c.Type.Nested() {
		value := *c.Default
		if digit, spelled := map[string]string{"true": "1", "false": "0"}[value]; spelled && c.Type.ID == table.Boolean {
			value = digit
		}
		text += fmt.Sprintf(" DEFAULT CAST(%s AS %s)", clickhouse.Literal(value), declared)
	}
	if change.Move && m.actual.Find(change.After) >= 0 && m.binding.want.Index(change.After) >= 0 {
		text += " AFTER " + clickhouse.Quote(m.actual.Columns[m.actual.Find(change.After)].Name)
	}
	return clause{Text: text, Lacks: c.Name}
}

// redeclared returns a column's new type, or nothing. One that the user chose stays, unless the source's now needs another.
func (m *migration) redeclared(d *database.Differ, change database.ColumnChange) string {
	present, to := m.actual.Columns[m.actual.Find(change.Old)], change.To
	if !change.Redeclare || present.Generated {
		return ""
	}
	declared := m.server.Declare(to)
	same := database.WithIdentity(d.To, to.Identity()) < 0
	if old := database.WithIdentity(d.From, to.Identity()); old >= 0 {
		before := d.From.Columns[old]
		before.NotNull = to.NotNull
		same = m.server.Declare(before) == declared
	}
	switch {
	case declared == present.Type.Declared || same && clickhouse.ParseType(declared).Nullable == present.Type.Nullable:
		return ""
	case slices.Contains(m.actual.SortingKey, present.Name):
		m.env.Log.Warn(fmt.Sprintf("%s of %s stays %s, because ClickHouse cannot change a sorting key; a row that needs %s will be refused",
			present.Name, m.actual.Name, present.Type.Declared, declared))
		return ""
	}
	return declared
}
