package mysql

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

var stringEscapes = &database.Escapes{'\\': {'\\', '\\'}, '\'': {'\'', '\''}, 0: {'\\', '0'}}

func appendString(dst, text []byte) []byte {
	return append(stringEscapes.Append(append(dst, '\''), text), '\'')
}

func (c *Conn) newSyntax() *database.Syntax {
	return &database.Syntax{
		System: database.MySQL, Mark: "`", AppendString: appendString, Literal: literal, Upsert: c.upsert, Exactly: c.exactly,
		Sortable: c.sortable,
		Bucket:   func(column string, n int) string { return fmt.Sprintf("CRC32(%s) %% %d", column, n) },
	}
}

// plain prints a value without quotes or escapes.
func plain(f database.Field) scalar.Printer {
	switch {
	case f.Type.ID == table.Boolean && f.To.Type.ID != table.String:
		return database.Digit
	case f.Type.ID == table.Float && f.To.Type.ID == table.Float:
		// The server reads a double, so only all of the float's digits compare as equal, and are in range.
		return func(dst []byte, v *table.Vector, i int) []byte {
			return strconv.AppendFloat(dst, v.Float(i), 'e', -1, 64)
		}
	}
	return database.Text(f.Type)
}

func literal(f database.Field) scalar.Printer {
	text := plain(f)
	switch id := f.Type.ID; {
	case id == table.Bytes:
		return database.Between("X'", text, "'")
	case id == table.String, f.Type.Nested():
		return database.Escaped(f.Type, text, appendString)
	case (f.Type.Numeric() || id == table.Boolean) && f.To.Type.ID != table.String: // a bare number would pick an ENUM's label by position
		return text
	}
	return database.Between("'", text, "'")
}

func bytesOf(text string) string { return "CAST(CONVERT(" + text + " USING utf8mb4) AS BINARY)" }

func (c *Conn) upsert(u database.Upsert) string {
	const firstWithAlias = 80019
	quote := c.syntax.Quote
	clause, incoming := " ON DUPLICATE KEY UPDATE ", func(name string) string { return "VALUES(" + quote(name) + ")" }
	if !c.MariaDB && c.Version >= firstWithAlias {
		clause, incoming = " AS nexus_new"+clause, func(name string) string { return "nexus_new." + quote(name) }
	}
	var same []string
	for _, name := range u.Key {
		present, given := quote(u.Table.Name.Table)+"."+quote(name), incoming(name)
		if u.ExactKeys && u.Table.Traits[u.Table.Find(name)].Folds {
			present, given = bytesOf(present), bytesOf(given)
		}
		same = append(same, present+"<=>"+given)
	}
	first := incoming(u.Key[0])
	if u.Guarded { // overflows, and so fails, where the row that was met has another key
		first = fmt.Sprintf("IF(~0+(NOT(%s)),%s,NULL)", strings.Join(same, " AND "), first)
	}
	clause += quote(u.Key[0]) + "=" + first
	for _, name := range u.Columns {
		if name != u.Key[0] {
			clause += "," + quote(name) + "=" + incoming(name)
		}
	}
	return clause
}

// sortable spells a key's value so that it compares as ORDER BY sorts, which for an ENUM is by position.
func (c *Conn) sortable(column table.Column, value string) (string, bool) {
	switch kind, labels, _ := strings.Cut(column.Native.Type, "("); {
	case kind == "enum":
		return "FIELD(CAST(" + value + " AS BINARY)," + labels, true
	case kind == "bit" && column.Type.ID == table.Bytes:
		return "CAST(CONV(HEX(" + value + "),16,10) AS UNSIGNED)", true
	case kind == "uuid", kind == "inet4", kind == "inet6":
		return "CAST(" + value + " AS " + kind + ")", true
	case kind == "timestamp":
		return value, c.utc
	default: // text and blobs are sorted by their first bytes only
		return value, kind != "set" && !isLong(kind)
	}
}

func (c *Conn) exactly(column table.Column) (before, after string) {
	name := c.syntax.Quote(column.Name)
	switch {
	case column.Native.Type == "json":
		return name + "<=>CAST(", " AS JSON)"
	case column.Type.ID == table.String:
		return bytesOf(name) + "<=>CAST(", " AS BINARY)"
	case column.Type.ID == table.Bytes && strings.HasPrefix(column.Native.Type, "bit"):
		return name + "<=>CAST(CONV(HEX(", "),16,10) AS UNSIGNED)"
	}
	return name + "<=>", ""
}

// Run implements database.Conn.
func (c *Conn) Run(ctx context.Context, s *database.Statement, b table.Batch) error {
	return s.Each(c.syntax, b, &c.buffer, func(sql []byte) error {
		if len(sql) >= c.maxPacket { // the server would hang up
			return &database.ServerError{Failure: database.BadValue, Message: fmt.Sprintf(
				"it takes %d bytes, and max_allowed_packet is %d; raise that on the server", len(sql), c.maxPacket)}
		}
		result, err := c.execute(ctx, unsafe.String(&sql[0], len(sql)))
		if err != nil {
			return err
		}
		defer result.Close()
		if result.Warnings == 0 || s.Lenient {
			return nil
		}
		return c.coercion(ctx)
	})
}

// coercion returns the first warning that says that a value was not stored as it was given. Even a
// strict server only notes that it has rounded a decimal or cut off spaces.
func (c *Conn) coercion(ctx context.Context) error {
	warnings, err := c.Texts(ctx, "SHOW WARNINGS")
	for _, warning := range warnings {
		if code, _ := strconv.ParseUint(warning[1], 10, 16); slices.Contains(coercionCodes, uint16(code)) {
			return refusal(uint16(code), warning[2])
		}
	}
	return err
}

// Load implements database.Conn. LOAD DATA LOCAL makes a warning of every error, so any warning fails it.
func (c *Conn) Load(ctx context.Context, to *database.Table, fields []database.Field, batches []table.Batch) error {
	if !c.loadsFiles || to.NoRollback {
		return database.ErrNotLoaded
	}
	lines := &database.Lines{Fields: fields, Batches: batches}
	var names, sets []string
	charset := "binary" // which the server reads fastest, and stores as it is
	for i, f := range fields {
		if f.To.Type.ID == table.String && f.To.Native.Charset != "utf8mb4" {
			charset = "utf8mb4"
		}
		name, printer, reading := c.syntax.Quote(f.To.Name), plain(f), ""
		switch native := f.To.Native.Type; {
		case f.Type.ID == table.Bytes:
			reading = "UNHEX(@v%d)"
		case f.Type.ID == table.String, f.Type.Nested():
			printer = database.Escaped(f.Type, printer, database.LineEscapes.Append)
		case native == "year", strings.HasPrefix(native, "bit"): // as text, 0 would be 2000, and 1 its character's bits
			reading = "CAST(@v%d AS UNSIGNED)"
		}
		if reading != "" {
			name, sets = fmt.Sprint("@v", i), append(sets, name+"="+fmt.Sprintf(reading, i))
		}
		names, lines.Printers = append(names, name), append(lines.Printers, printer)
	}
	sql := "LOAD DATA LOCAL INFILE 'rows' INTO TABLE " + c.syntax.Path(to.Name) + " CHARACTER SET " + charset + " (" + strings.Join(names, ",") + ")"
	if len(sets) > 0 {
		sql += " SET " + strings.Join(sets, ",")
	}
	defer c.Watch(ctx)()
	// Whatever file the server asks for, it gets these rows.
	result, err := c.client.ExecQueryRelayLocalInfile(sql, func([]byte) (io.Reader, error) { return lines, nil })
	if err = c.explain(ctx, err); database.Failed(err, database.Rejected) {
		c.loadsFiles = false
		return database.ErrNotLoaded
	}
	if err != nil {
		return err
	}
	defer result.Close()
	rows := 0
	for _, b := range batches {
		rows += b.Len()
	}
	if result.Warnings > 0 || result.AffectedRows != uint64(rows) {
		return database.ErrNotLoaded
	}
	return nil
}
