package sqlite

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/table"
)

var typeNames = map[table.TypeID]string{
	table.Boolean: "BOOLEAN", table.TinyInt: "TINYINT", table.SmallInt: "SMALLINT", table.Int: "INT", table.BigInt: "INTEGER", table.Float: "FLOAT",
	table.Double: "DOUBLE", table.Bytes: "BLOB", table.Date: "DATE", table.Time: "TIME", table.Timestamp: "TIMESTAMP", table.TimestampTZ: "TIMESTAMPTZ",
}

// realDigits is how many digits of a decimal survive as a REAL, which SQLite makes of one unless its type mentions TEXT.
const realDigits = 15

func declare(c table.Column) string {
	switch t := c.Type; {
	case t.ID == table.Decimal && t.Precision <= realDigits:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.ID == table.Decimal:
		return fmt.Sprintf("DECIMAL TEXT(%d,%d)", t.Precision, t.Scale)
	}
	return cmp.Or(typeNames[c.Type.ID], "TEXT")
}

var sizedDecimal = regexp.MustCompile(`^(?:DECIMAL|NUMERIC)(?: TEXT)?\s*\((\d+)\s*(?:,\s*(\d+))?\)$`)

// describe follows SQLite's own rules for affinity. A column holds any 64-bit integer or double, whatever it is called.
func describe(name, declared string) table.Column {
	declared = strings.ToUpper(declared)
	c := table.Column{Name: name, Type: table.Of(table.String), Native: table.Native{System: database.SQLite, Type: declared}}
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(declared, word) })
	}
	base, _, _ := strings.Cut(declared, "(")
	parts := sizedDecimal.FindStringSubmatch(declared)
	switch {
	case parts != nil:
		if t, err := table.ParseType("decimal(" + parts[1] + "," + cmp.Or(parts[2], "0") + ")"); err == nil {
			c.Type = t
		}
	case has("INT"):
		c.Type = table.Of(table.BigInt)
	case has("CHAR", "CLOB", "TEXT"):
	case has("REAL", "FLOA", "DOUB"):
		c.Type = table.Of(table.Double)
	case base == "DECIMAL", base == "NUMERIC":
		c.Type = table.DecimalOf(38, 18)
	case has("BOOL"):
		c.Type = table.Of(table.Boolean)
	case has("BINARY"):
		c.Type = table.Of(table.Bytes)
	case base == "DATETIME":
		c.Type = table.Of(table.Timestamp)
	default:
		for id, name := range typeNames {
			if name == base {
				c.Type = table.Of(id)
			}
		}
	}
	return c
}

// Tables implements database.Conn.
func (c *Conn) Tables(ctx context.Context) ([]table.Name, error) {
	rows, err := c.Texts(ctx, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY 1`)
	var names []table.Name
	for _, row := range rows {
		names = append(names, table.Name{Table: row[0]})
	}
	return names, err
}

// Estimate implements database.Conn.
func (c *Conn) Estimate(ctx context.Context, name table.Name) (int64, error) {
	rows, err := c.Texts(ctx, "SELECT count(*) FROM "+syntax.Path(name))
	return database.FirstNumber(rows), err
}

// Describe implements database.Conn.
func (c *Conn) Describe(ctx context.Context, name table.Name) (*database.Table, error) {
	of := "(" + syntax.String(name.Table) + ")"
	rows, err := c.Texts(ctx, `SELECT name, type, "notnull", hidden > 1 FROM pragma_table_xinfo`+of+` WHERE hidden <> 1 ORDER BY cid`)
	if len(rows) == 0 {
		return nil, err
	}
	t := &database.Table{Definition: table.Definition{Name: name}}
	for _, row := range rows {
		column := describe(row[0], row[1])
		column.NotNull = row[2] == "1"
		t.Columns, t.Traits = append(t.Columns, column), append(t.Traits, database.Traits{Digits: 6, Generated: row[3] == "1", Loose: true})
	}
	rows, err = c.Texts(ctx, `SELECT '', 1, 1, 0, name, pk FROM pragma_table_info`+of+` WHERE pk > 0 UNION ALL
		SELECT l.name, 0, l."unique", l.partial OR EXISTS (SELECT 1 FROM pragma_index_info(l.name) WHERE cid < 0), i.name, i.seqno
		FROM pragma_index_list`+of+` l, pragma_index_info(l.name) i WHERE l.origin <> 'pk' ORDER BY 1, 6`)
	for _, row := range rows {
		t.AddIndexColumn(database.IndexColumn{Index: row[0], Primary: row[1] == "1", Unique: row[2] == "1", Odd: row[3] == "1", Column: row[4]})
	}
	return t, err
}

// DescribeQuery implements database.Conn. An expression has no declared type, so all of its values decide.
func (c *Conn) DescribeQuery(ctx context.Context, query string) ([]table.Column, error) {
	rows, err := c.conn.QueryContext(ctx, "SELECT * FROM ("+query+") LIMIT 0")
	if err != nil {
		return nil, explain(ctx, err)
	}
	types, err := rows.ColumnTypes()
	if err := cmp.Or(err, rows.Close()); err != nil {
		return nil, err
	}
	columns := make([]table.Column, len(types))
	var untyped []int
	var kinds []string
	for i, t := range types {
		if columns[i] = describe(t.Name(), t.DatabaseTypeName()); t.DatabaseTypeName() == "" {
			untyped, kinds = append(untyped, i), append(kinds, "max(instr('integer real blob text', typeof("+syntax.Quote(t.Name())+")))")
		}
	}
	if untyped == nil {
		return columns, nil
	}
	widest, err := c.Texts(ctx, "SELECT "+strings.Join(kinds, ",")+" FROM ("+query+")")
	for i := 0; err == nil && i < len(untyped); i++ {
		columns[untyped[i]] = describe(columns[untyped[i]].Name, map[string]string{"1": "INTEGER", "9": "REAL", "14": "BLOB"}[widest[0][i]])
	}
	return columns, err
}

func columnDefinition(c table.Column) string { return syntax.Define(c, declare(c)) }

func createIndexes(on table.Name, keys []table.Key) (steps []string) {
	for _, k := range keys { // all of a file's indexes share one set of names
		steps = append(steps, syntax.CreateIndex(syntax.Quote(on.Table+"_"+strings.ToLower(rand.Text()[:6])), on, k))
	}
	return steps
}

func (c *Conn) atomically(ctx context.Context, steps []string) error {
	err := c.Exec(ctx, "BEGIN IMMEDIATE;"+strings.Join(steps, ";")+";COMMIT")
	if err != nil {
		_ = c.Exec(ctx, "ROLLBACK") // which fails if nothing had begun
	}
	return err
}

// Create implements database.Conn.
func (c *Conn) Create(ctx context.Context, t *table.Definition, indexes bool) error {
	return c.atomically(ctx, append([]string{syntax.CreateTable(t, columnDefinition)}, createIndexes(t.Name, database.Indexes(t, indexes))...))
}

// Alter implements database.Conn. SQLite cannot change a column or a key, so the table is then made anew.
func (c *Conn) Alter(ctx context.Context, t *database.Table, changes database.Alteration) error {
	var steps []string
	path := syntax.Path(t.Name)
	for _, k := range t.Constraints {
		loses := slices.ContainsFunc(k.Names(), func(name string) bool { return slices.Contains(changes.DropColumns, name) })
		if loses || slices.Contains(changes.DropIndexes, k.Name) {
			steps = append(steps, "DROP INDEX "+syntax.Quote(k.Name))
		}
	}
	for _, clause := range syntax.DropRenameAdd(changes, columnDefinition) {
		steps = append(steps, "ALTER TABLE "+path+" "+clause)
	}
	redeclares := slices.ContainsFunc(changes.Columns, func(change database.ColumnChange) bool {
		i := t.Find(change.Old)
		return i >= 0 && change.Redeclare && (t.Columns[i].NotNull && !change.To.NotNull || t.Columns[i].Native.Type != declare(change.To))
	})
	if !redeclares && !changes.Rekey {
		return c.atomically(ctx, append(steps, "SELECT 1"))
	}
	err := c.Exec(ctx, "BEGIN IMMEDIATE;"+strings.Join(steps, ";"))
	if err == nil {
		err = c.rebuild(ctx, t.Name, changes)
	}
	if err != nil {
		_ = c.Exec(ctx, "ROLLBACK")
		return err
	}
	return c.Exec(ctx, "COMMIT")
}

func (c *Conn) rebuild(ctx context.Context, name table.Name, changes database.Alteration) error {
	t, err := c.Describe(ctx, name)
	if err != nil {
		return err
	}
	own, err := c.Texts(ctx, "SELECT 1 FROM sqlite_schema WHERE tbl_name = "+syntax.String(name.Table)+
		" AND (type = 'trigger' OR sql LIKE '%CHECK%(%' OR sql LIKE '%REFERENCES %' OR sql LIKE '%COLLATE %')")
	if err != nil || len(own) > 0 || t.OddUnique || slices.ContainsFunc(t.Traits, func(t database.Traits) bool { return t.Generated }) {
		return cmp.Or(err, error(&database.ServerError{Message: "SQLite cannot change a column of a table that has rules of its own; make the change yourself"}))
	}
	defaults, err := c.Texts(ctx, "SELECT dflt_value FROM pragma_table_info("+syntax.String(name.Table)+") ORDER BY cid")
	if err != nil {
		return err
	}
	anew := t.Definition
	if anew.Name.Table = "nexus_rebuilding"; changes.Rekey {
		anew.PrimaryKey = table.KeyOf("", changes.Key...)
	}
	create := syntax.CreateTable(&anew, func(column table.Column) string {
		if i := slices.IndexFunc(changes.Columns, func(change database.ColumnChange) bool { return change.To.Name == column.Name && change.Redeclare }); i >= 0 {
			return columnDefinition(changes.Columns[i].To)
		}
		return syntax.Define(column, column.Native.Type) + " DEFAULT (" + cmp.Or(defaults[t.Find(column.Name)][0], "NULL") + ")"
	})
	return c.Exec(ctx, strings.Join(append([]string{
		create, "INSERT INTO nexus_rebuilding SELECT * FROM " + syntax.Path(name), "DROP TABLE " + syntax.Path(name),
		"ALTER TABLE nexus_rebuilding RENAME TO " + syntax.Path(name),
	}, createIndexes(name, t.Constraints)...), ";"))
}
