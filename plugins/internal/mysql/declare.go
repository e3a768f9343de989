package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/table"
)

var usualTypes = map[table.TypeID]string{
	table.Boolean: "tinyint(1)", table.TinyInt: "tinyint", table.SmallInt: "smallint", table.Int: "int", table.BigInt: "bigint",
	table.Float: "float", table.Double: "double", table.Date: "date", table.Time: "time(6)", table.Null: "text",
	// A TIMESTAMP ends in 2038.
	table.Timestamp: "datetime(6)", table.TimestampTZ: "datetime(6)",
	table.Array: "json", table.Map: "json", table.Row: "json",
}

// rowCharacters leaves room for other columns in the 65,535 bytes of a row.
const rowCharacters = 12_000

// declarer spells columns for one server.
type declarer struct {
	*Conn
	// room is how many more characters fit into a row's VARCHAR columns.
	room int64
}

func (c *Conn) newDeclarer(ctx context.Context) (*declarer, error) {
	if c.collations == nil {
		rows, err := c.Texts(ctx, "SELECT COLLATION_NAME FROM information_schema.COLLATIONS UNION SELECT CHARACTER_SET_NAME FROM information_schema.CHARACTER_SETS")
		if err != nil {
			return nil, err
		}
		c.collations = map[string]bool{}
		for _, row := range rows {
			c.collations[NewEncoding(row[0], "").Charset] = true
		}
	}
	return &declarer{c, rowCharacters}, nil
}

// native returns the source's own type, if this server has it and the column still has its values.
func (d *declarer) native(c table.Column, keyed bool) (Column, bool) {
	statement := Parse("CREATE TABLE t (c "+c.Native.Type+")", Context{})
	if c.Native.System != database.MySQL || statement.Layout == nil {
		return Column{}, false
	}
	column := statement.Layout.Columns[0]
	onlyMariaDB := slices.Contains([]string{"uuid", "inet4", "inet6"}, column.Type)
	return column, column.tableType(c.Type.ID == table.Boolean).Equal(c.Type) && (d.MariaDB || !onlyMariaDB) && column.Type != "vector" && (!keyed || !isLong(column.Type))
}

func (d *declarer) columnType(c table.Column, keyed bool) string {
	const longestKey, mostDigits, mostDecimals = 255, 65, 30
	// Keys that differ in the source must differ here, so their bytes are compared.
	exact := " CHARACTER SET utf8mb4"
	if keyed {
		names := []string{"utf8mb4_0900_bin", "utf8mb4_nopad_bin", "utf8mb4_bin"}
		exact += " COLLATE " + names[max(0, slices.IndexFunc(names, func(name string) bool { return d.collations[name] }))]
	}
	if column, ok := d.native(c, keyed); ok {
		switch n := c.Native; {
		case !column.IsText():
			return column.spell()
		case d.collations[n.Collation]:
			return column.spell() + " CHARACTER SET " + n.Charset + " COLLATE " + n.Collation
		case d.collations[n.Charset] && n.Collation == "":
			return column.spell() + " CHARACTER SET " + n.Charset
		}
		return column.spell() + exact
	}
	varying, long := "varchar(%d)"+exact, "longtext"+exact
	switch c.Type.ID {
	case table.Decimal:
		if c.Type.Precision > mostDigits || c.Type.Scale > mostDecimals {
			return fmt.Sprintf("varchar(%d)", c.Type.Precision+len("-0.")) // no DECIMAL holds it
		}
		return c.Type.String()
	case table.Bytes:
		varying, long = "varbinary(%d)", "longblob"
	case table.String:
	default:
		return usualTypes[c.Type.ID]
	}
	switch {
	case keyed && (c.Length == 0 || c.Length > 3*longestKey):
		return fmt.Sprintf(varying, longestKey)
	case keyed, c.Length > 0 && c.Length <= d.room:
		d.room -= c.Length
		return fmt.Sprintf(varying, c.Length)
	}
	return long
}

// isLong reports whether a declared type takes neither an index nor a literal default.
func isLong(declared string) bool {
	kind, _, _ := strings.Cut(declared, " ")
	return slices.Contains(textSizes, kind) || slices.Contains(blobSizes, kind) || kind == "json"
}

func (d *declarer) column(c table.Column, keyed bool) string {
	declared := d.columnType(c, keyed)
	if isLong(declared) {
		c.Default = nil
	}
	return d.syntax.Define(c, declared) + " COMMENT " + d.syntax.String(c.Comment)
}

func (d *declarer) index(k table.Key) string {
	if k.Type == table.UniqueKey {
		return "UNIQUE KEY " + d.syntax.KeyColumns(k)
	}
	return "KEY " + d.syntax.KeyColumns(k)
}

// Create implements database.Conn.
func (c *Conn) Create(ctx context.Context, t *table.Definition, indexes bool) error {
	d, err := c.newDeclarer(ctx)
	if err != nil {
		return err
	}
	// An index that only speeds up queries is not worth narrowing its column for.
	t = new(*t)
	t.Constraints = slices.DeleteFunc(slices.Clone(t.Constraints), func(k table.Key) bool {
		return k.Type != table.UniqueKey && slices.ContainsFunc(t.Columns, func(column table.Column) bool {
			return slices.Contains(k.Names(), column.Name) && isLong(d.columnType(column, false))
		})
	})
	d.room = rowCharacters
	var keys []string
	for _, k := range database.Indexes(t, indexes) {
		keys = append(keys, d.index(k))
	}
	// Even with IF NOT EXISTS, creating a database takes a grant that the user may not need.
	known, err := c.Texts(ctx, "SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+c.syntax.String(t.Name.Database))
	if err == nil && len(known) == 0 {
		err = c.Exec(ctx, "CREATE DATABASE IF NOT EXISTS "+c.syntax.Quote(t.Name.Database)+" CHARACTER SET utf8mb4")
	}
	if err != nil {
		return err
	}
	define := func(column table.Column) string { return d.column(column, database.Keyed(t, column.Name, indexes)) }
	return c.Exec(ctx, c.syntax.CreateTable(t, define, keys...)+" ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT="+c.syntax.String(t.Comment))
}

// Alter implements database.Conn.
func (c *Conn) Alter(ctx context.Context, t *database.Table, changes database.Alteration) error {
	d, err := c.newDeclarer(ctx)
	if err != nil {
		return err
	}
	var clauses []string
	quote := c.syntax.Quote
	if changes.Rekey && len(t.PrimaryKey.Columns) > 0 {
		clauses = append(clauses, "DROP PRIMARY KEY")
	}
	for _, name := range changes.DropIndexes {
		clauses = append(clauses, "DROP INDEX "+quote(name))
	}
	for _, name := range changes.DropColumns {
		clauses = append(clauses, "DROP COLUMN "+quote(name))
	}
	for _, change := range changes.Columns {
		clauses = append(clauses, d.change(change))
	}
	if changes.Rekey && len(changes.Key) > 0 {
		clauses = append(clauses, "ADD PRIMARY KEY ("+c.syntax.List(changes.Key)+")")
	}
	return c.Exec(ctx, "ALTER TABLE "+c.syntax.Path(t.Name)+" "+strings.Join(clauses, ", "))
}

func (d *declarer) change(change database.ColumnChange) string {
	quote := d.syntax.Quote
	if canRename := d.Version >= 80000 && (!d.MariaDB || d.Version >= 100502); change.Old != "" && !change.Redeclare && !change.Move && canRename {
		return "RENAME COLUMN " + quote(change.Old) + " TO " + quote(change.To.Name)
	}
	clause := d.column(change.To, change.Keyed)
	if change.Move && change.After == "" {
		clause += " FIRST"
	} else if change.Move {
		clause += " AFTER " + quote(change.After)
	}
	if change.Old == "" {
		return "ADD COLUMN " + clause
	}
	return "CHANGE COLUMN " + quote(change.Old) + " " + clause
}
