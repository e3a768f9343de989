package sqlite

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

var syntax = newSyntax()

func newSyntax() *database.Syntax {
	escapes := &database.Escapes{'\'': {'\'', '\''}}
	s := &database.Syntax{
		System: database.SQLite, Mark: `"`, RowID: "rowid",
		AppendString: func(dst, text []byte) []byte { return append(escapes.Append(append(dst, '\''), text), '\'') },
		// Only the bounds of ranges are literals, and only whole numbers are bounds.
		Literal:  func(f database.Field) scalar.Printer { return database.Text(f.Type) },
		Sortable: func(c table.Column, literal string) (string, bool) { return literal, c.Native.Type == "INTEGER" },
	}
	s.Upsert = s.OnConflict
	s.Exactly = func(c table.Column) (before, after string) { return s.Quote(c.Name) + " IS ", "" }
	return s
}

// Select implements database.Conn.
func (c *Conn) Select(ctx context.Context, s database.Selection, to *database.Reader) error {
	names, parsers := make([]string, len(to.Columns)), make([]scalar.Parser, len(to.Columns))
	for i, column := range to.Table.Columns {
		// The plus hides the declared type, by which the driver would turn text into times of its own.
		names[i], parsers[i] = "+"+syntax.Quote(column.Name), scalar.NewParser(column.Type, scalar.Style{})
	}
	var text []byte
	err := c.each(ctx, s.SQL(syntax, to.Table, strings.Join(names, ",")), func(values []any) (err error) {
		size := 0
		for i, value := range values {
			b := to.Columns[i]
			integer, isInteger := value.(int64)
			float, isFloat := value.(float64)
			switch text = text[:0]; {
			case value == nil:
				b.Null()
			case isInteger && b.Type.ID == table.BigInt:
				b.Int(integer)
			case isFloat && b.Type.ID == table.Double:
				b.Float(float)
			default:
				if text = appendText(text, value); b.Type.ID == table.String && !utf8.Valid(text) {
					err = errors.New("it is not UTF-8")
				} else {
					err = parsers[i](b, text)
				}
			}
			if size += 8 + len(text); err != nil {
				if err = to.Unreadable(i, fmt.Errorf("%w; in a query, cast it to the type that it has", err)); err != nil {
					return err
				}
			}
		}
		return to.EndRow(size)
	})
	if err != nil {
		return err
	}
	return to.Flush()
}

// binder returns a value as the driver takes it.
type binder func(v *table.Vector, row int) (any, error)

func newBinder(f database.Field) binder {
	text, declared := database.Text(f.Type), f.To.Native.Type
	keepsText := declared == "" || declared == "BLOB" || !strings.Contains(declared, "INT") && (strings.Contains(declared, "TEXT") || strings.Contains(declared, "CHAR") || strings.Contains(declared, "CLOB"))
	switch id := f.Type.ID; {
	case f.Type.Integer():
		return func(v *table.Vector, row int) (any, error) { return v.Int(row), nil }
	case id == table.Boolean:
		return func(v *table.Vector, row int) (any, error) { return v.Bool(row), nil }
	case id == table.Bytes:
		return func(v *table.Vector, row int) (any, error) { return append([]byte{}, v.Bytes(row)...), nil }
	case id == table.Float, id == table.Double:
		return func(v *table.Vector, row int) (any, error) {
			if math.IsNaN(v.Float(row)) {
				return nil, errors.New("SQLite would store NaN as NULL")
			}
			if id == table.Float {
				return strconv.ParseFloat(string(text(nil, v, row)), 64)
			}
			return v.Float(row), nil
		}
	case id == table.TimestampTZ:
		text = database.Between("", text, "Z")
	case id == table.Decimal && !keepsText && f.Type.Precision > realDigits:
		return func(v *table.Vector, row int) (any, error) {
			digits := string(text(nil, v, row))
			if _, err := strconv.ParseInt(digits, 10, 64); err != nil && len(strings.Trim(strings.Replace(digits, ".", "", 1), "-0")) > realDigits {
				return nil, fmt.Errorf("SQLite would round %s; declare the column as TEXT", digits)
			}
			return digits, nil
		}
	}
	return func(v *table.Vector, row int) (any, error) { return string(text(nil, v, row)), nil }
}

// Run implements database.Conn.
func (c *Conn) Run(ctx context.Context, s *database.Statement, b table.Batch) error {
	statement, err := c.conn.PrepareContext(ctx, s.Head+strings.Join(s.Around, "?")+s.Tail)
	if err != nil {
		return explain(ctx, err)
	}
	defer statement.Close()
	vectors, binders, values := b.Vectors(), make([]binder, len(s.Fields)), make([]any, len(s.Fields))
	for i, f := range s.Fields {
		binders[i] = newBinder(f)
	}
	for row := range b.Len() {
		for i, f := range s.Fields {
			if values[i] = nil; vectors[f.Column].IsNull(row) {
				continue
			}
			if values[i], err = binders[i](&vectors[f.Column], row); err != nil {
				return &database.ServerError{Failure: database.BadValue, Message: fmt.Sprintf("column %s: %v", b.Table.Columns[f.Column].Name, err)}
			}
		}
		// With a context that can end, the driver would start a goroutine for every row.
		if _, err := statement.ExecContext(context.WithoutCancel(ctx), values...); err != nil {
			return explain(ctx, err)
		}
	}
	return context.Cause(ctx)
}

// Load implements database.Conn. A prepared statement is SQLite's fastest way.
func (*Conn) Load(context.Context, *database.Table, []database.Field, []table.Batch) error {
	return database.ErrNotLoaded
}
