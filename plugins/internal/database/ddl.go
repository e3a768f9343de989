package database

import (
	"fmt"
	"slices"
	"strings"

	"nexus/table"
)

// Alteration is the changes that make a table fit a new version of its source.
type Alteration struct {
	DropIndexes, DropColumns []string
	Columns                  []ColumnChange
	// Key replaces the primary key, if Rekey is set.
	Rekey bool
	Key   []string
}

// Empty reports whether there is nothing to do.
func (a *Alteration) Empty() bool {
	return len(a.DropIndexes)+len(a.DropColumns)+len(a.Columns) == 0 && !a.Rekey
}

// ColumnChange adds or changes one column.
type ColumnChange struct {
	// Old is the column's present name, and empty for a new column.
	Old string
	To  table.Column
	// Redeclare says that more than the name changes, and Keyed that a key includes the column.
	Redeclare, Keyed bool
	// Move puts the column behind After, or first, in a system that can.
	Move  bool
	After string
}

// Keyed reports whether a key of a table includes a column. Indexes count only if they are created.
func Keyed(t *table.Definition, column string, indexes bool) bool {
	return slices.Contains(t.PrimaryKey.Names(), column) || slices.ContainsFunc(Indexes(t, indexes), func(k table.Key) bool {
		return slices.Contains(k.Names(), column)
	})
}

// Indexes returns the indexes to create besides the primary key.
func Indexes(t *table.Definition, wanted bool) []table.Key {
	return slices.DeleteFunc(slices.Clone(t.Constraints), func(k table.Key) bool {
		return !wanted || k.Type == "FOREIGN_KEY" || SameNames(k.Names(), t.PrimaryKey.Names())
	})
}

// KeyColumns spells the columns of an index, in brackets.
func (s *Syntax) KeyColumns(k table.Key) string {
	parts := make([]string, len(k.Columns))
	for i, c := range k.Columns {
		if parts[i] = s.Quote(c.Name); c.Descending && k.Type == table.IndexKey {
			parts[i] += " DESC"
		}
	}
	return "(" + strings.Join(parts, ",") + ")"
}

// Define spells a column of a declared type, with its default.
func (s *Syntax) Define(c table.Column, declared string) string {
	text := s.Quote(c.Name) + " " + declared + " NULL"
	if c.NotNull {
		text = s.Quote(c.Name) + " " + declared + " NOT NULL"
	}
	switch {
	case c.Default == nil:
		return text
	case c.Type.ID == table.Boolean:
		return fmt.Sprint(text, " DEFAULT ", *c.Default == "1" || *c.Default == "true")
	}
	return text + " DEFAULT " + s.String(*c.Default)
}

// CreateTable spells a table with its primary key and any further items.
func (s *Syntax) CreateTable(t *table.Definition, define func(table.Column) string, more ...string) string {
	var items []string
	for _, c := range t.Columns {
		items = append(items, define(c))
	}
	if len(t.PrimaryKey.Columns) > 0 {
		items = append(items, "PRIMARY KEY ("+s.List(t.PrimaryKey.Names())+")")
	}
	return "CREATE TABLE IF NOT EXISTS " + s.Path(t.Name) + " (" + strings.Join(append(items, more...), ", ") + ")"
}

// CreateIndex spells an index. name is quoted, or empty for the server to choose.
func (s *Syntax) CreateIndex(name string, on table.Name, k table.Key) string {
	kind := "INDEX"
	if k.Type == table.UniqueKey {
		kind = "UNIQUE INDEX"
	}
	return "CREATE " + kind + " " + name + " ON " + s.Path(on) + " " + s.KeyColumns(k)
}

// DropRenameAdd returns clauses for a system that takes one in each ALTER TABLE. Columns are renamed
// by way of other names, so that two can swap.
func (s *Syntax) DropRenameAdd(changes Alteration, define func(table.Column) string) []string {
	var drops, away, back, adds []string
	for _, name := range changes.DropColumns {
		drops = append(drops, "DROP COLUMN "+s.Quote(name))
	}
	for i, change := range changes.Columns {
		if passing := fmt.Sprint("nexus_renaming_", i); change.Old == "" {
			adds = append(adds, "ADD COLUMN "+define(change.To))
		} else if change.Old != change.To.Name {
			away = append(away, "RENAME COLUMN "+s.Quote(change.Old)+" TO "+passing)
			back = append(back, "RENAME COLUMN "+passing+" TO "+s.Quote(change.To.Name))
		}
	}
	return slices.Concat(drops, away, back, adds)
}

// IndexColumn is one row of a catalog's list of indexes, which is sorted by index.
type IndexColumn struct {
	Index, Column        string
	Primary, Unique, Odd bool
}

// AddIndexColumn adds a row of that list to the table's keys.
func (t *Table) AddIndexColumn(c IndexColumn) {
	key := &t.PrimaryKey
	if c.Odd {
		t.OddUnique = t.OddUnique || c.Unique
		return
	}
	if !c.Primary {
		if n := len(t.Constraints); n == 0 || t.Constraints[n-1].Name != c.Index {
			t.Constraints = append(t.Constraints, table.Key{Type: map[bool]string{true: table.UniqueKey, false: table.IndexKey}[c.Unique]})
		}
		key = &t.Constraints[len(t.Constraints)-1]
	}
	key.Name, key.Columns = c.Index, append(key.Columns, table.KeyColumn{Name: c.Column})
}
