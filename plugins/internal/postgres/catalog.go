package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/table"
)

func oid(name table.Name) string { return "to_regclass(" + syntax.String(syntax.Path(name)) + ")" }

// Tables implements database.Conn.
func (c *Conn) Tables(ctx context.Context) ([]table.Name, error) {
	rows, err := c.Texts(ctx, `SELECT current_database(), nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)' ORDER BY 2, 3`)
	var names []table.Name
	for _, row := range rows {
		names = append(names, table.Name{Database: row[0], Schema: row[1], Table: row[2]})
	}
	return names, err
}

// Estimate implements database.Conn.
func (c *Conn) Estimate(ctx context.Context, name table.Name) (int64, error) {
	const usualRowBytes = "200" // for a table that has never been analysed
	rows, err := c.Texts(ctx, "SELECT greatest(reltuples, pg_relation_size(oid) / "+usualRowBytes+" * (reltuples <= 0)::int)::bigint FROM pg_class WHERE oid = "+oid(name))
	return database.FirstNumber(rows), err
}

// Describe implements database.Conn.
func (c *Conn) Describe(ctx context.Context, name table.Name) (*database.Table, error) {
	rows, err := c.Texts(ctx, `SELECT attname, CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
			attnotnull, attgenerated <> '', col_description(attrelid, attnum), collisdeterministic
		FROM pg_attribute JOIN pg_type t ON t.oid = atttypid LEFT JOIN pg_collation c ON c.oid = attcollation
		WHERE attrelid = `+oid(name)+` AND attnum > 0 AND NOT attisdropped ORDER BY attnum`)
	if len(rows) == 0 {
		return nil, err
	}
	t := &database.Table{Definition: table.Definition{Name: name}}
	for _, row := range rows {
		column, traits := describe(row[0], row[1])
		column.NotNull, column.Comment, traits.Generated, traits.Folds = row[2] == "t", row[4], row[3] == "t", traits.Folds || row[5] == "f"
		t.Columns, t.Traits = append(t.Columns, column), append(t.Traits, traits)
	}
	rows, err = c.Texts(ctx, `SELECT relname, indisprimary, indisunique, indexprs IS NOT NULL OR indpred IS NOT NULL OR amname <> 'btree', attname
		FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am am ON am.oid = relam, unnest(indkey) WITH ORDINALITY k(number, place)
		LEFT JOIN pg_attribute ON attrelid = `+oid(name)+` AND attnum = number
		WHERE indrelid = `+oid(name)+` AND place <= indnkeyatts ORDER BY relname, place`)
	for _, row := range rows {
		t.AddIndexColumn(database.IndexColumn{Index: row[0], Primary: row[1] == "t", Unique: row[2] == "t", Odd: row[3] == "t", Column: row[4]})
	}
	return t, err
}

// DescribeQuery implements database.Conn.
func (c *Conn) DescribeQuery(ctx context.Context, query string) ([]table.Column, error) {
	statement, err := c.pg.Prepare(ctx, "", query, nil)
	if err != nil || len(statement.Fields) == 0 {
		return nil, c.explain(ctx, err)
	}
	var names []string
	for _, f := range statement.Fields {
		names = append(names, fmt.Sprintf("format_type(%d, %d)", f.DataTypeOID, f.TypeModifier))
	}
	rows, err := c.Texts(ctx, "SELECT "+strings.Join(names, ","))
	if err != nil {
		return nil, err
	}
	columns := make([]table.Column, len(names))
	for i, f := range statement.Fields {
		columns[i], _ = describe(f.Name, rows[0][i])
	}
	return columns, nil
}

func columnDefinition(c table.Column) string { return syntax.Define(c, declare(c)) }

// Create implements database.Conn.
func (c *Conn) Create(ctx context.Context, t *table.Definition, indexes bool) error {
	var steps []string
	if t.Name.Schema != "" { // even with IF NOT EXISTS, creating it takes a grant that the user may not need
		known, err := c.Texts(ctx, "SELECT 1 FROM pg_namespace WHERE nspname = "+syntax.String(t.Name.Schema))
		if err != nil {
			return err
		}
		if len(known) == 0 {
			steps = append(steps, "CREATE SCHEMA "+syntax.Quote(t.Name.Schema))
		}
	}
	const longestName = 63
	for _, name := range append(table.New("", t.Columns...).ColumnNames(), t.Name.Table) {
		if len(name) > longestName {
			return &database.ServerError{Message: fmt.Sprintf("PostgreSQL would cut the name %s to %d bytes; rename it with a transform", name, longestName)}
		}
	}
	path := syntax.Path(t.Name)
	steps = append(steps, syntax.CreateTable(t, columnDefinition))
	for _, k := range database.Indexes(t, indexes) {
		steps = append(steps, syntax.CreateIndex("", t.Name, k))
	}
	if t.Comment != "" {
		steps = append(steps, "COMMENT ON TABLE "+path+" IS "+syntax.String(t.Comment))
	}
	for _, column := range t.Columns {
		if column.Comment != "" {
			steps = append(steps, "COMMENT ON COLUMN "+path+"."+syntax.Quote(column.Name)+" IS "+syntax.String(column.Comment))
		}
	}
	return c.Exec(ctx, strings.Join(steps, ";")) // one message is one transaction
}

// Alter implements database.Conn.
func (c *Conn) Alter(ctx context.Context, t *database.Table, changes database.Alteration) error {
	var steps []string
	alter := func(clause string) { steps = append(steps, "ALTER TABLE "+syntax.Path(t.Name)+" "+clause) }
	drops := changes.DropIndexes
	if changes.Rekey && t.PrimaryKey.Name != "" {
		drops = append(slices.Clone(drops), t.PrimaryKey.Name)
	}
	for _, name := range drops {
		alter("DROP CONSTRAINT IF EXISTS " + syntax.Quote(name))
		steps = append(steps, "DROP INDEX IF EXISTS "+syntax.Path(table.Name{Schema: t.Name.Schema, Table: name}))
	}
	for _, clause := range syntax.DropRenameAdd(changes, columnDefinition) {
		alter(clause)
	}
	for _, change := range changes.Columns {
		if change.Old == "" || !change.Redeclare {
			continue
		}
		name, declared := syntax.Quote(change.To.Name), declare(change.To)
		if !change.To.NotNull {
			alter("ALTER " + name + " DROP NOT NULL")
		}
		if old := t.Columns[t.Find(change.Old)]; old.Native.Type != declared {
			alter("ALTER " + name + " DROP DEFAULT, ALTER " + name + " TYPE " + declared + conversion(name, old.Type, change.To))
		}
	}
	if changes.Rekey && len(changes.Key) > 0 {
		alter("ADD PRIMARY KEY (" + syntax.List(changes.Key) + ")")
	}
	return c.Exec(ctx, strings.Join(steps, ";")) // which may be nothing, since columns cannot move
}

// conversion goes by way of text between unlike types. It names no length, to which a cast would cut silently.
func conversion(name string, from table.Type, to table.Column) string {
	base := modifiers.ReplaceAllString(declare(to), "")
	switch {
	case from.Numeric() && to.Type.Numeric():
		return ""
	case from.ID == table.Boolean:
		return " USING " + name + "::integer::text::" + base
	case from.ID == table.Bytes && to.Type.ID == table.String:
		return " USING convert_from(" + name + ", 'UTF8')::" + base
	case from.ID != table.Bytes && to.Type.ID == table.Bytes:
		return " USING convert_to(" + name + "::text, 'UTF8')"
	}
	return " USING " + name + "::text::" + base
}
