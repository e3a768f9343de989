package database

import (
	"strings"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// Syntax is how one server spells SQL.
type Syntax struct {
	System string
	// Mark encloses a name.
	Mark string
	// AppendString appends a string literal.
	AppendString func(dst, text []byte) []byte
	// Literal returns a printer of a field's values as SQL.
	Literal func(Field) scalar.Printer
	// Upsert returns what follows an INSERT's rows so that it updates the row with the same key.
	Upsert func(Upsert) string
	// Exactly returns the text around a value that is true where a column holds just that value or NULL.
	Exactly func(c table.Column) (before, after string)
	// Sortable spells a literal so that it compares with a column as the column is sorted, if it can.
	Sortable func(c table.Column, literal string) (_ string, ok bool)
	// RowID names the hidden column that tells equal rows apart, or is empty if DELETE takes a LIMIT.
	RowID string
	// Overriding follows the columns of an INSERT, so that it can fill one that the table numbers itself.
	Overriding string
	// Bucket returns an expression that deals the values of a column into the numbers below n. It may be nil.
	Bucket func(column string, n int) string
}

// Upsert is an INSERT that updates some Columns of the row that has its Key.
type Upsert struct {
	Table        *Table
	Key, Columns []string
	// Guarded says that it may meet the row of another key, which is a Duplicate. With ExactKeys, a
	// key in another letter case is another key.
	Guarded, ExactKeys bool
}

// Quote quotes a name.
func (s *Syntax) Quote(name string) string {
	return s.Mark + strings.ReplaceAll(name, s.Mark, s.Mark+s.Mark) + s.Mark
}

// List quotes some names, and joins them with commas.
func (s *Syntax) List(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = s.Quote(name)
	}
	return strings.Join(quoted, ",")
}

// Path quotes a table's name, with the database or schema that the system puts before it.
func (s *Syntax) Path(name table.Name) string {
	if outer := map[string]string{MySQL: name.Database, PostgreSQL: name.Schema}[s.System]; outer != "" {
		return s.Quote(outer) + "." + s.Quote(name.Table)
	}
	return s.Quote(name.Table)
}

// String returns a string literal.
func (s *Syntax) String(text string) string { return string(s.AppendString(nil, []byte(text))) }

// OnConflict is the Upsert of PostgreSQL and SQLite, which never touches the row of another key.
func (s *Syntax) OnConflict(u Upsert) string {
	sets := make([]string, len(u.Columns))
	for i, name := range u.Columns {
		sets[i] = s.Quote(name) + "=excluded." + s.Quote(name)
	}
	if len(sets) == 0 {
		return " ON CONFLICT (" + s.List(u.Key) + ") DO NOTHING"
	}
	return " ON CONFLICT (" + s.List(u.Key) + ") DO UPDATE SET " + strings.Join(sets, ",")
}

// CutAtMarks cuts a statement at each ? that is outside quotes and comments, and drops comments and
// a final semicolon.
func CutAtMarks(sql, system string) []string {
	var parts []string
	var part strings.Builder
	for rest := sql; rest != ""; {
		n := 1
		switch c := rest[0]; {
		case c == '\'' || c == '"' || c == '`':
			n = quotedLength(rest, system == MySQL && c != '`')
		case strings.HasPrefix(rest, "--") && (system != MySQL || len(rest) == 2 || rest[2] <= ' '), c == '#' && system == MySQL:
			_, after, _ := strings.Cut(rest, "\n")
			rest = " " + after
		case strings.HasPrefix(rest, "/*"):
			comment, after, _ := strings.Cut(rest[2:], "*/")
			if strings.HasPrefix(comment, "+") || strings.HasPrefix(comment, "!") { // a hint, which the server reads
				n = len(rest) - len(after)
			} else {
				rest = " " + after
			}
		case c == '?':
			parts, rest = append(parts, part.String()), rest[1:]
			part.Reset()
			continue
		}
		part.WriteString(rest[:n])
		rest = rest[n:]
	}
	return append(parts, strings.TrimRight(part.String(), "; \t\r\n"))
}

// Bare returns a query without its comments and final semicolon, so that it can stand inside another.
func Bare(sql, system string) string { return strings.Join(CutAtMarks(sql, system), "?") }

func quotedLength(text string, backslashes bool) int {
	for i := 1; i < len(text); i++ {
		if text[i] == text[0] {
			return i + 1
		}
		if backslashes && text[i] == '\\' {
			i++
		}
	}
	return len(text)
}
