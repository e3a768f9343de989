package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

var (
	// A NUL would end the statement. Two invalid bytes in its place make the server refuse the value.
	stringEscapes  = &database.Escapes{'\'': {'\'', '\''}, 0: {0xFF, 0xFF}}
	elementEscapes = &database.Escapes{'"': {'\\', '"'}, '\\': {'\\', '\\'}}
)

func appendString(dst, text []byte) []byte {
	return append(stringEscapes.Append(append(dst, '\''), text), '\'')
}

var syntax = newSyntax()

func newSyntax() *database.Syntax {
	s := &database.Syntax{
		System: database.PostgreSQL, Mark: `"`, AppendString: appendString, RowID: "tableoid, ctid", Overriding: " OVERRIDING SYSTEM VALUE",
		// Every value is in quotes, so that it takes the type of wherever it goes.
		Literal:  func(f database.Field) scalar.Printer { return database.Escaped(f.Type, plain(f), appendString) },
		Sortable: func(c table.Column, literal string) (string, bool) { return literal, !c.Type.Nested() },
		Bucket:   func(column string, n int) string { return fmt.Sprintf("abs(hashtext(%s::text) %% %d)", column, n) },
	}
	s.Upsert = s.OnConflict
	s.Exactly = func(c table.Column) (before, after string) {
		if c.Type.ID == table.String && !isText(c.Native.Type) { // some types have no equality
			return s.Quote(c.Name) + "::text IS NOT DISTINCT FROM ", "::" + c.Native.Type + "::text"
		}
		return s.Quote(c.Name) + " IS NOT DISTINCT FROM ", ""
	}
	return s
}

// plain prints a value as the server reads it, without quotes or escapes.
func plain(f database.Field) scalar.Printer {
	text := database.Text(f.Type)
	switch id := f.Type.ID; {
	case id == table.Bytes:
		return database.Between(`\x`, text, "")
	case id == table.TimestampTZ:
		return database.Between("", text, "+00")
	case id == table.Boolean && f.To.Type.ID != table.String:
		return database.Digit
	case id == table.Array && !f.Type.Fields[0].Type.Nested() && (f.To.Name == "" || strings.HasSuffix(f.To.Native.Type, "[]")):
		element := f.Type.Fields[0].Type
		return arrayPrinter(database.Escaped(element, plain(database.Field{Type: element}), elementEscapes.Append))
	}
	return text
}

func arrayPrinter(element scalar.Printer) scalar.Printer {
	return func(dst []byte, v *table.Vector, i int) []byte {
		dst = append(dst, '{')
		from, to := v.Range(i)
		for j := from; j < to; j++ {
			if j > from {
				dst = append(dst, ',')
			}
			if v.Children[0].IsNull(j) {
				dst = append(dst, "NULL"...)
			} else {
				dst = append(element(append(dst, '"'), &v.Children[0], j), '"')
			}
		}
		return append(dst, '}')
	}
}

// Run implements database.Conn.
func (c *Conn) Run(ctx context.Context, s *database.Statement, b table.Batch) error {
	if s.Alone { // one message takes many statements
		s = &database.Statement{Around: append([]string{s.Head + s.Around[0]}, s.Around[1:]...), Fields: s.Fields, Between: s.Tail + ";", Tail: s.Tail}
	}
	return s.Each(syntax, b, &c.buffer, func(sql []byte) error {
		err := c.pg.Exec(ctx, string(sql)).Close()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && b.Len() == 1 && refusal.Position > 0 {
			refusal.Message = columnAt(s, b, int(refusal.Position)) + refusal.Message
		}
		return c.explain(ctx, err)
	})
}

// columnAt names the column whose value is at a position of the statement for one row.
func columnAt(s *database.Statement, b table.Batch, position int) string {
	position -= utf8.RuneCountInString(s.Head)
	for i, f := range s.Fields {
		value := []byte("NULL")
		if v := b.Vector(f.Column); !v.IsNull(0) {
			value = syntax.Literal(f)(nil, v, 0)
		}
		if position -= utf8.RuneCountInString(s.Around[i]); position <= 0 {
			break
		}
		if position -= utf8.RuneCount(value); position <= 0 {
			return "column " + b.Table.Columns[f.Column].Name + ": "
		}
	}
	return ""
}

// Load implements database.Conn.
func (c *Conn) Load(ctx context.Context, to *database.Table, fields []database.Field, batches []table.Batch) error {
	lines := &database.Lines{Fields: fields, Batches: batches}
	var names []string
	for _, f := range fields {
		printer := plain(f)
		if id := f.Type.ID; id == table.String || id == table.Bytes || f.Type.Nested() {
			printer = database.Escaped(f.Type, printer, database.LineEscapes.Append)
		}
		names, lines.Printers = append(names, f.To.Name), append(lines.Printers, printer)
	}
	_, err := c.pg.CopyFrom(ctx, lines, "COPY "+syntax.Path(to.Name)+" ("+syntax.List(names)+") FROM STDIN")
	return c.explain(ctx, err)
}
