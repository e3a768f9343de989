package mysql

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// Layout is a table as MySQL stores it. A job's state holds it as JSON.
type Layout struct {
	Name    table.Name `json:"name"`
	Columns []Column   `json:"columns"`
	Indexes []Index    `json:"indexes,omitempty"`
	// Encoding is the default for new columns.
	Encoding
	Comment string `json:"comment,omitempty"`
	Engine  string `json:"engine,omitempty"`
	// Cascades says that a foreign key changes rows of this table, which the binlog does not show.
	Cascades bool `json:"cascades,omitempty"`
	// Versioned is MariaDB's WITH SYSTEM VERSIONING.
	Versioned bool `json:"versioned,omitempty"`
	// Added counts the columns ever added, to give each an ID of its own.
	Added int `json:"added,omitempty"`
}

// Encoding is a character set and a collation. An empty collation is the character set's default.
type Encoding struct {
	Charset   string `json:"charset,omitempty"`
	Collation string `json:"collation,omitempty"`
}

// NewEncoding gives utf8mb3 the name that every server knows.
func NewEncoding(charset, collation string) Encoding {
	return Encoding{strings.Replace(charset, "utf8mb3", "utf8", 1), strings.Replace(collation, "utf8mb3", "utf8", 1)}
}

// Column is a column of a Layout.
type Column struct {
	Name string `json:"name"`
	// ID is that of table.Column.
	ID string `json:"id,omitempty"`
	// Type is the usual name of the type, without its parameters.
	Type string `json:"type"`
	// Size is a length, a precision, or the decimals of a second.
	Size     int      `json:"size,omitempty"`
	Scale    int      `json:"scale,omitempty"`
	Unsigned bool     `json:"unsigned,omitempty"`
	Labels   []string `json:"labels,omitempty"`
	Encoding
	NotNull bool `json:"notNull,omitempty"`
	// Default is a literal. Computed says that the server works the default out, and Generated, the value.
	Default   *string `json:"default,omitempty"`
	Computed  bool    `json:"computed,omitempty"`
	Generated bool    `json:"generated,omitempty"`
	Comment   string  `json:"comment,omitempty"`
}

// Index is an index of a Layout.
type Index struct {
	Name    string            `json:"name"`
	Unique  bool              `json:"unique,omitempty"`
	Columns []table.KeyColumn `json:"columns"`
	// Odd is an index on a prefix or an expression, or a full-text or spatial one.
	Odd bool `json:"odd,omitempty"`
}

// Primary is the name of a primary key.
const Primary = "PRIMARY"

// Find returns the position of a column, or -1.
func (l *Layout) Find(name string) int {
	return slices.IndexFunc(l.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// Clone returns a copy that may be changed.
func (l *Layout) Clone() *Layout {
	clone := *l
	clone.Columns, clone.Indexes = slices.Clone(l.Columns), slices.Clone(l.Indexes)
	return &clone
}

// NoRollback reports whether the table's engine has no transactions.
func (l *Layout) NoRollback() bool {
	return slices.Contains([]string{"myisam", "aria", "memory", "archive", "csv", "mrg_myisam"}, l.Engine)
}

// Identity is what the column keeps through a rename.
func (c *Column) Identity() string { return cmp.Or(c.ID, c.Name) }

// Definition describes the table to the rest of a job. narrow makes tinyint(1) a boolean.
func (l *Layout) Definition(narrow bool) table.Definition {
	d := table.Definition{Name: l.Name, Comment: l.Comment}
	for i := range l.Columns {
		d.Columns = append(d.Columns, l.Columns[i].Describe(narrow))
	}
	for _, index := range l.Indexes {
		key := table.Key{Name: index.Name, Type: table.IndexKey, Columns: index.Columns}
		if index.Unique {
			key.Type = table.UniqueKey
		}
		if index.Name == Primary {
			d.PrimaryKey = table.Key{Name: Primary, Columns: index.Columns}
		} else if !index.Odd {
			d.Constraints = append(d.Constraints, key)
		}
	}
	// A key's columns must have values, so an invalid date in one is an error.
	for _, name := range d.PrimaryKey.Names() {
		d.Columns[l.Find(name)].NotNull = true
	}
	return d
}

// integerTypes gives the signed and the unsigned form.
var integerTypes = map[string][2]table.Type{
	"tinyint": {{ID: table.TinyInt}, {ID: table.SmallInt}}, "smallint": {{ID: table.SmallInt}, {ID: table.Int}},
	"mediumint": {{ID: table.Int}, {ID: table.Int}}, "int": {{ID: table.Int}, {ID: table.BigInt}},
	"bigint": {{ID: table.BigInt}, table.DecimalOf(20, 0)},
}

var plainTypes = map[string]table.TypeID{
	"year": table.Int, "float": table.Float, "double": table.Double, "date": table.Date, "time": table.Time,
	"datetime": table.Timestamp, "timestamp": table.TimestampTZ,
	"json": table.String, "uuid": table.String, "inet4": table.String, "inet6": table.String,
}

// textTypes gives each type that has a character set, and what it is called with the binary one.
var textTypes = map[string]string{
	"char": "binary", "varchar": "varbinary", "tinytext": "tinyblob", "text": "blob", "mediumtext": "mediumblob", "longtext": "longblob",
	"enum": "enum", "set": "set",
}

// IsText reports whether the column has a character set.
func (c *Column) IsText() bool { return textTypes[c.Type] != "" }

func (c *Column) isFloat() bool { return c.Type == "float" || c.Type == "double" }

// HidesLabels reports whether a label may have characters that the server shows as a question mark.
func (c *Column) HidesLabels() bool {
	return CharWidth(c.Charset) == 4 && slices.ContainsFunc(c.Labels, func(label string) bool { return strings.Contains(label, "?") })
}

func (c *Column) tableType(narrow bool) table.Type {
	forms, integer := integerTypes[c.Type]
	id, plain := plainTypes[c.Type]
	switch {
	case c.Size == 1 && (c.Type == "bit" || c.Type == "tinyint" && narrow && !c.Unsigned):
		return table.Of(table.Boolean)
	case integer && c.Unsigned:
		return forms[1]
	case integer:
		return forms[0]
	case plain:
		return table.Of(id)
	case c.Type == "decimal":
		return table.DecimalOf(c.Size, c.Scale)
	case c.IsText():
		return table.Of(table.String)
	}
	return table.Of(table.Bytes)
}

// Describe returns the column as the rest of a job sees it.
func (c *Column) Describe(narrow bool) table.Column {
	d := table.Column{
		Name: c.Name, ID: c.ID, Type: c.tableType(narrow), NotNull: c.NotNull, Comment: c.Comment,
		Native: table.Native{System: database.MySQL, Type: c.spell(), Charset: c.Charset, Collation: c.Collation},
	}
	switch c.Type {
	case "char", "varchar", "binary", "varbinary":
		d.Length = int64(c.Size)
	case "date", "datetime", "timestamp":
		d.NotNull = false // an invalid date is read as NULL
	}
	if c.HidesLabels() {
		d.Native.Type = "text"
	}
	if c.Default != nil && c.holdsAsWritten(d.Type, *c.Default) {
		d.Default = c.Default
	}
	return d
}

// holdsAsWritten reports whether the server stores a literal just as Nexus would read it.
func (c *Column) holdsAsWritten(t table.Type, literal string) bool {
	switch {
	case c.Type == "enum":
		return slices.Contains(c.Labels, literal)
	case c.Type == "char", c.Type == "varchar":
		return !strings.HasSuffix(literal, " ") && !strings.Contains(literal, "?")
	case t.ID == table.String, t.ID == table.Bytes, t.ID == table.TimestampTZ, c.Type == "year", c.Type == "bit":
		return literal == "" && c.IsText()
	case t.ID == table.Float, t.ID == table.Double:
		return literal == "0"
	}
	if _, fraction, _ := strings.Cut(literal, "."); (t.ID == table.Time || t.ID == table.Timestamp) && len(fraction) > c.Size {
		return false
	}
	value := table.NewBuilder(t)
	if scalar.NewParser(t, scalar.Style{})(value, []byte(literal)) != nil {
		return false
	}
	return t.Numeric() || t.ID == table.Boolean || string(database.Text(t)(nil, new(table.View(t, value.Finish())), 0)) == literal
}

// spell returns the type as CREATE TABLE takes it.
func (c *Column) spell() string {
	text := c.Type
	switch {
	case c.Labels != nil:
		labels := make([]string, len(c.Labels))
		for i, label := range c.Labels {
			labels[i] = string(appendString(nil, []byte(label)))
		}
		text += "(" + strings.Join(labels, ",") + ")"
	case c.Type == "decimal":
		text += fmt.Sprintf("(%d,%d)", c.Size, c.Scale)
	case c.Size > 0 && !c.isFloat(), strings.HasSuffix(c.Type, "char"), strings.HasSuffix(c.Type, "binary"):
		text += "(" + strconv.Itoa(c.Size) + ")"
	}
	if c.Unsigned {
		text += " unsigned"
	}
	return text
}

// CharWidth is the most bytes that a character of a character set takes.
func CharWidth(charset string) int {
	switch charset {
	case "utf8mb4", "utf16", "utf16le", "utf32", "gb18030":
		return 4
	case "utf8", "ujis", "eucjpms":
		return 3
	case "ucs2", "gbk", "gb2312", "big5", "sjis", "cp932", "euckr":
		return 2
	}
	return 1
}

// Layout returns a table's present layout, or nil if there is no such table.
func (c *Conn) Layout(ctx context.Context, name table.Name) (*Layout, error) {
	row, err := c.Row(ctx, "SHOW CREATE TABLE "+c.syntax.Path(name))
	if IsCode(err, protocol.ER_NO_SUCH_TABLE, protocol.ER_BAD_DB_ERROR) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if isView := len(row) > 2; isView {
		return nil, errView
	}
	statement := Parse(row[1], Context{ANSIQuotes: c.ansiQuotes, MariaDB: c.MariaDB})
	if statement.Err != nil || statement.Layout == nil {
		return nil, &database.ServerError{Message: fmt.Sprintf("cannot read the definition of %s: %v", name, statement.Err)}
	}
	statement.Layout.Name = name
	return statement.Layout.Within(Encoding{Charset: "utf8mb4"}), nil
}

// DatabaseEncoding returns the default of a database, or the server's if there is no such database.
func (c *Conn) DatabaseEncoding(ctx context.Context, name string) (Encoding, error) {
	row, err := c.Row(ctx, "SELECT DEFAULT_CHARACTER_SET_NAME, DEFAULT_COLLATION_NAME, 0 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+
		c.syntax.String(name)+" UNION ALL SELECT @@character_set_server, @@collation_server, 1 ORDER BY 3")
	if err != nil {
		return Encoding{}, err
	}
	return NewEncoding(row[0], row[1]), nil
}

var errView = &database.ServerError{Message: "it is a view, which has no changes of its own; name its tables"}

// Describe implements database.Conn.
func (c *Conn) Describe(ctx context.Context, name table.Name) (*database.Table, error) {
	layout, err := c.Layout(ctx, name)
	if err == errView { //nolint:errorlint // it is never wrapped
		columns, err := c.DescribeQuery(ctx, "SELECT * FROM "+c.syntax.Path(name))
		return &database.Table{Definition: table.Definition{Name: name, Columns: columns}, Traits: slices.Repeat([]database.Traits{{Digits: 6}}, len(columns))}, err
	}
	if layout == nil {
		return nil, err
	}
	t := &database.Table{Definition: layout.Definition(c.Endpoint.NarrowTinyInt)}
	t.NoRollback, t.OddUnique = layout.NoRollback(), slices.ContainsFunc(layout.Indexes, func(index Index) bool { return index.Odd && index.Unique })
	for _, column := range layout.Columns {
		exact := strings.HasSuffix(column.Collation, "nopad_bin") || strings.HasSuffix(column.Collation, "0900_bin")
		traits := database.Traits{Digits: column.Size, Generated: column.Generated, Folds: column.IsText() && !exact}
		traits.Required = column.NotNull && (!column.Computed || column.Type == "timestamp")
		if column.isFloat() && column.Size > 0 {
			traits.Digits, traits.Rounds = column.Scale, true
		}
		t.Traits = append(t.Traits, traits)
	}
	return t, nil
}

// Estimate implements database.Conn.
func (c *Conn) Estimate(ctx context.Context, name table.Name) (int64, error) {
	rows, err := c.Texts(ctx, "SELECT TABLE_ROWS FROM information_schema.TABLES WHERE TABLE_SCHEMA = "+c.syntax.String(name.Database)+
		" AND TABLE_NAME = "+c.syntax.String(name.Table))
	return database.FirstNumber(rows), err
}

// Tables implements database.Conn.
func (c *Conn) Tables(ctx context.Context) ([]table.Name, error) {
	rows, err := c.Texts(ctx, "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY 1, 2")
	var names []table.Name
	for _, row := range rows {
		name := table.Name{Database: row[0], Table: row[1]}
		if c.FoldsNames {
			name = FoldName(name)
		}
		if !IsSystem(name.Database) {
			names = append(names, name)
		}
	}
	return names, err
}

// FoldName returns a name as a server compares it whose names have no letter case.
func FoldName(name table.Name) table.Name {
	return table.Name{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
}

// IsSystem reports whether a database is one of the server's own.
func IsSystem(name string) bool {
	return slices.Contains([]string{"mysql", "sys", "information_schema", "performance_schema"}, name)
}
