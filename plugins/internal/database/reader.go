package database

import (
	"fmt"
	"slices"
	"strings"

	"nexus/plugins/internal/flaw"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// Selection is a SELECT whose columns are those of a Reader's table.
type Selection struct {
	// Query is a job's own query. Without one, From is read.
	Query string
	From  table.Name
	// Where are conditions that must all hold.
	Where []string
	// Tail is a job's own text for the end of the statement.
	Tail    string
	OrderBy []string
	Limit   string
}

// SQL spells the statement. columns is the select list, or empty for the columns as they are.
func (s Selection) SQL(syntax *Syntax, t *table.Table, columns string) string {
	if s.Query != "" && columns == "" && s.Tail == "" && len(s.Where)+len(s.OrderBy) == 0 {
		return s.Query
	}
	from := syntax.Path(s.From)
	if s.Query != "" {
		from = "(" + s.Query + ") tmp"
	}
	if s.Tail != "" && len(s.Where)+len(s.OrderBy) > 0 {
		all := "*"
		if s.Query == "" { // a star leaves out invisible columns
			all = syntax.List(t.ColumnNames())
		}
		from, s.Tail = "(SELECT "+all+" FROM "+from+" "+s.Tail+") tmp", ""
	}
	if columns == "" && s.Query != "" {
		columns = "*"
	} else if columns == "" {
		columns = syntax.List(t.ColumnNames())
	}
	sql := "SELECT " + columns + " FROM " + from
	if len(s.Where) > 0 {
		sql += " WHERE (" + strings.Join(s.Where, ") AND (") + ")"
	}
	if len(s.OrderBy) > 0 {
		sql += " ORDER BY " + syntax.List(s.OrderBy)
	}
	if s.Limit != "" {
		sql += " LIMIT " + s.Limit
	}
	return strings.TrimSpace(sql + " " + s.Tail)
}

// Reader gathers the rows of a result into batches.
type Reader struct {
	*table.Rows
	// MostRows and MostBytes are where a batch ends.
	MostRows, MostBytes int
	Full                func(table.Batch) error
	// NulledDates counts the invalid dates that were read as NULL.
	NulledDates int
	// Tolerant has values that cannot be read listed in Flaws, which Full must empty. One of the key stays an error.
	Tolerant bool
	Flaws    []flaw.Value

	bytes int
}

// Unreadable takes a value of the row being built that cannot be read. After nil, the row goes on.
func (r *Reader) Unreadable(column int, cause error) error {
	name := r.Table.Columns[column].Name
	if !r.Tolerant || slices.Contains(RowKey(&r.Table.Definition).Names(), name) {
		return Unreadable(r.Rows, column, cause)
	}
	r.Columns[column].Truncate(r.Len())
	r.Columns[column].Null()
	r.Flaws = append(r.Flaws, flaw.Value{Row: r.Len(), Column: column, Cause: fmt.Errorf("column %s: %w", name, cause)})
	return nil
}

// EndRow completes a row that took some bytes.
func (r *Reader) EndRow(bytes int) error {
	r.End(table.Insert)
	if r.bytes += bytes; r.Len() < r.MostRows && r.bytes < r.MostBytes {
		return nil
	}
	b := r.Batch()
	if r.bytes < 2*r.MostBytes { // one huge row says nothing of the next
		r.ReserveLike(b, 1.05)
	}
	r.bytes = 0
	return r.Full(b)
}

// Flush hands over the last rows.
func (r *Reader) Flush() error {
	if r.bytes = 0; r.Len() == 0 {
		return nil
	}
	return r.Full(r.Batch())
}

// Unreadable is the error for a value of the row being built, which it takes back. The row is
// named by its key, if that comes before the column.
func Unreadable(rows *table.Rows, column int, cause error) error {
	t, origin := rows.Table, "a row"
	if key := KeyIndexes(t, t.PrimaryKey.Names()); len(key) > 0 && slices.Max(key) < column {
		for _, rest := range rows.Columns[column:] {
			rest.Truncate(rows.Len())
			rest.Null()
		}
		rows.End(table.Insert)
		b := rows.Batch()
		origin = "the row " + NameRow(b, key, b.Len()-1)
	}
	return &sdk.BadRow{Table: t.Name, Origin: origin + " of " + t.Name.String(), Cause: fmt.Errorf("column %s: %w", t.Columns[column].Name, cause)}
}

// KeyIndexes returns the positions of some columns that a table has.
func KeyIndexes(t *table.Table, names []string) []int {
	columns := make([]int, len(names))
	for i, name := range names {
		columns[i] = t.Index(name)
	}
	return columns
}

// NameRow spells a row's key for people, as in id=1.
func NameRow(b table.Batch, key []int, row int) string {
	parts := make([]string, len(key))
	for i, c := range key {
		v, text := b.Vector(c), "NULL"
		if !v.IsNull(row) {
			printed := Text(v.Type)(nil, v, row)
			if text = string(printed); !v.Type.Numeric() {
				text = scalar.Quote(printed)
			}
		}
		parts[i] = b.Table.Columns[c].Name + "=" + text
	}
	return strings.Join(parts, ", ")
}
