package clickhouse

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"nexus/table"
)

// The columns that the sink adds for a change stream.
const (
	VersionColumn = "_version"
	DeletedColumn = "_deleted"
)

// Column is a column as the server describes it.
type Column struct {
	Name, Comment string
	Type          *Type
	// Generated says that the server computes it, and leaves it out of SELECT *.
	Generated bool
}

// TableOf describes columns as they are read.
func TableOf(name table.Name, columns []Column) *table.Table {
	t := &table.Table{Definition: table.Definition{Name: name}}
	for _, c := range columns {
		column := table.Column{Name: c.Name, Type: c.Type.Read(), NotNull: !c.Type.Nullable, Comment: c.Comment}
		if !c.Type.WallClock {
			column.Native = table.Native{System: System, Type: c.Type.Declared}
		}
		t.Columns = append(t.Columns, column)
	}
	return t
}

// Table is a table as the server describes it. For a Distributed one, all but its columns are those of its local table.
type Table struct {
	Name    table.Name
	Columns []Column
	// Engine is without Replicated or Shared.
	Engine string
	// SortingKey lists expressions. A column is its bare name.
	SortingKey   []string
	PartitionKey string
	// Version and Deleted are the columns that a ReplacingMergeTree goes by, or empty.
	Version, Deleted string
	// Window is how many inserts it remembers, to tell a repeated one. WindowSetting sets that.
	Window        int
	WindowSetting string
	// Sharding is the sharding key of a Distributed table.
	Distributed bool
	Sharding    string
}

// Find returns the position of a column, in any letter case if there is none of the exact name, or -1.
func (t *Table) Find(name string) int {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Replaces reports whether a later row takes the place of an earlier one with its sorting key.
func (t *Table) Replaces() bool { return t.Engine == "ReplacingMergeTree" }

// Tombstone names the column that marks a deleted row, if there is one. Before 23.2 the engine does not know it.
func (t *Table) Tombstone() string {
	if t.Deleted == "" && t.Replaces() && t.Find(DeletedColumn) >= 0 {
		return DeletedColumn
	}
	return t.Deleted
}

// Bookkeeping reports whether a column only serves to follow a change stream.
func (t *Table) Bookkeeping(c Column) bool {
	return c.Name == t.Tombstone() || c.Name == VersionColumn && t.Version == VersionColumn
}

// Live is what follows FROM to read the rows that count, if they meet some conditions.
func (t *Table) Live(conditions ...string) string {
	from := Path(t.Name)
	if t.Replaces() || strings.HasSuffix(t.Engine, "CollapsingMergeTree") {
		from += " FINAL"
	}
	if t.Tombstone() != t.Deleted {
		conditions = append(slices.Clip(conditions), Quote(t.Tombstone())+" = 0")
	}
	return from + Where(conditions)
}

// Where spells conditions that must all hold. A line break ends any comment in one.
func Where(conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return " WHERE (" + strings.Join(conditions, "\n) AND (") + "\n)"
}

// DescribeQuery returns the columns of a table's path, or of a query in brackets.
func (s *Server) DescribeQuery(ctx context.Context, from string) (columns []Column, err error) {
	rows, err := s.Texts(ctx, "DESCRIBE TABLE "+from)
	for _, row := range rows {
		const name, declared, defaultKind, comment = 0, 1, 2, 4
		if row = append(row, ""); row[defaultKind] != "EPHEMERAL" {
			columns = append(columns, Column{row[name], row[comment], ParseType(row[declared]), row[defaultKind] == "MATERIALIZED" || row[defaultKind] == "ALIAS"})
		}
	}
	return columns, err
}

// Describe returns nil for a table that does not exist.
func (s *Server) Describe(ctx context.Context, name table.Name) (_ *Table, err error) {
	t := &Table{Name: name}
	if t.Columns, err = s.DescribeQuery(ctx, Path(name)); lacksTable(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return t, s.describeEngine(ctx, t, name)
}

// engineOf returns the engine's name, its whole clause, the sorting key and the partition key, or no row.
func (s *Server) engineOf(ctx context.Context, name table.Name) ([][]string, error) {
	query := ", sorting_key, partition_key FROM system.tables WHERE database = " + Literal(name.Database) + " AND name = " + Literal(name.Table)
	if s.Since(20, 0) {
		return s.Texts(ctx, "SELECT engine, engine_full"+query)
	}
	// For engine_full, an old server would parse the definition of every table in the database.
	rows, err := s.Texts(ctx, "SELECT engine, ''"+query)
	if err != nil || len(rows) == 0 || rows[0][0] != "Distributed" && !strings.HasSuffix(rows[0][0], "ReplacingMergeTree") {
		return rows, err
	}
	created, err := s.Texts(ctx, "SHOW CREATE TABLE "+Path(name))
	if len(created) > 0 {
		const lead = " ENGINE = "
		rows[0][1] = created[0][0][strings.LastIndex(created[0][0], lead+rows[0][0])+len(lead):]
	}
	return rows, err
}

func (s *Server) describeEngine(ctx context.Context, t *Table, stored table.Name) error {
	rows, err := s.engineOf(ctx, stored)
	if err != nil || len(rows) == 0 {
		return err
	}
	engine, full := rows[0][0], rows[0][1]
	_, arguments := call(full)
	if engine == "Distributed" && !t.Distributed && len(arguments) >= 3 {
		t.Engine, t.Distributed, t.Sharding = engine, true, unquote(append(arguments, "")[3])
		return s.describeEngine(ctx, t, table.Name{Database: unquote(arguments[1]), Table: unquote(arguments[2])})
	}
	t.Engine, t.PartitionKey = strings.TrimPrefix(strings.TrimPrefix(engine, "Replicated"), "Shared"), rows[0][3]
	expressions := items(rows[0][2])
	if len(expressions) == 1 && expressions[0][0] == '(' { // a newer server keeps the brackets as they were written
		if inner, rest := CutList(expressions[0][1:]); rest == ")" {
			expressions = inner
		}
	}
	for _, expression := range expressions {
		t.SortingKey = append(t.SortingKey, unquote(expression))
	}
	// The columns come after a replica's paths, and in the oldest syntax after the granularity.
	for i, argument := range slices.Backward(arguments) {
		if argument[0] == '\'' || argument[0] >= '0' && argument[0] <= '9' {
			arguments = arguments[i+1:]
			break
		}
	}
	if arguments = append(arguments, "", ""); t.Replaces() {
		t.Version, t.Deleted = unquote(arguments[0]), unquote(arguments[1])
	}
	if !strings.HasSuffix(engine, "MergeTree") || !s.Deduplicates() {
		return nil
	}
	if t.WindowSetting = "replicated_deduplication_window"; t.Engine == engine {
		t.WindowSetting = "non_" + t.WindowSetting
	}
	written := regexp.MustCompile(`\b` + t.WindowSetting + ` = (\d+)`).FindStringSubmatch(full)
	if written == nil {
		if rows, err = s.Texts(ctx, "SELECT name, value FROM system.merge_tree_settings WHERE name = "+Literal(t.WindowSetting)); len(rows) == 0 {
			return err
		}
		written = rows[0]
	}
	t.Window, _ = strconv.Atoi(written[1])
	return nil
}

// Tables lists the tables of a database, for a suggestion.
func (s *Server) Tables(ctx context.Context, database string) (names []string) {
	rows, _ := s.Texts(ctx, "SELECT name FROM system.tables WHERE database = "+Literal(database))
	for _, row := range rows {
		names = append(names, row[0])
	}
	return names
}

// HasDatabase reports whether a database is known to exist. Creating one that does would need a grant.
func (s *Server) HasDatabase(ctx context.Context, database string) bool {
	rows, _ := s.Texts(ctx, "SELECT name FROM system.databases WHERE name = "+Literal(database))
	return len(rows) > 0
}
