// Package database is what the SQL systems have in common: JDBC URLs, the connection that each
// system implements, values as SQL text, and ranges of keys.
package database

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"nexus/sdk"
	"nexus/table"
)

// The systems, as they are named in a JDBC URL and in a table.Native.
const (
	MySQL      = "mysql"
	PostgreSQL = "postgresql"
	SQLite     = "sqlite"
)

// CommitsTable is where the Jdbc sink notes what it has published. No pattern matches it.
const CommitsTable = "nexus_commits"

// Conn is one connection. After an error that is not a *ServerError, it is of no more use.
type Conn interface {
	Close()
	Syntax() *Syntax
	Exec(ctx context.Context, sql string) error
	// Texts returns a small result, with NULL as the empty string.
	Texts(ctx context.Context, sql string) ([][]string, error)

	// Tables lists the tables that the user may see.
	Tables(ctx context.Context) ([]table.Name, error)
	// Describe returns nil for a table that does not exist.
	Describe(ctx context.Context, name table.Name) (*Table, error)
	// Estimate returns about how many rows a table has, or 0 if that is not known.
	Estimate(ctx context.Context, name table.Name) (int64, error)
	DescribeQuery(ctx context.Context, query string) ([]table.Column, error)
	// Select appends each row of the result to the reader.
	Select(ctx context.Context, s Selection, to *Reader) error

	// Run runs a statement for every row of a batch.
	Run(ctx context.Context, s *Statement, b table.Batch) error
	// Load appends rows by the system's bulk path. It returns ErrNotLoaded, or a *ServerError, if
	// Run must be used instead; some rows may then have to be rolled back.
	Load(ctx context.Context, to *Table, fields []Field, batches []table.Batch) error
	// Create makes a table, and the database or schema around it.
	Create(ctx context.Context, t *table.Definition, indexes bool) error
	// Alter makes all of the changes, or none.
	Alter(ctx context.Context, t *Table, changes Alteration) error
}

// NoTable is the error for a table that does not exist, with the nearest that does.
func NoTable(ctx context.Context, conn Conn, name table.Name, at sdk.Pos) error {
	all, _ := conn.Tables(ctx) // only for the suggestion
	var choices []string
	for _, other := range all {
		choices = append(choices, other.String())
	}
	return at.Errorf("there is no table %s", name).Among(name.String(), choices)
}

// FirstNumber returns the whole number that a result starts with, or 0.
func FirstNumber(rows [][]string) (n int64) {
	if len(rows) > 0 {
		n, _ = strconv.ParseInt(rows[0][0], 10, 64)
	}
	return n
}

// ErrChanged says that a result does not have the columns that it was expected to.
var ErrChanged = errors.New("the columns have changed since the job started")

// ErrNotLoaded says that the bulk path did not take the rows exactly.
var ErrNotLoaded = errors.New("the bulk path did not take the rows")

// Table is a table as its server describes it.
type Table struct {
	table.Definition
	// Traits has one entry for each column.
	Traits []Traits
	// NoRollback is set for a storage engine without transactions.
	NoRollback bool
	// OddUnique says that a unique index on a prefix or an expression is missing from Constraints.
	OddUnique bool
}

// Traits are what a writer must know of a column besides its type.
type Traits struct {
	// Digits is how many decimals of a second a time keeps, or how many a float that Rounds does.
	Digits    int
	Rounds    bool
	Generated bool
	// Required says that a column refuses NULL, though it is read as one that may have it.
	Required bool
	// Folds says that different strings can compare as equal.
	Folds bool
	// Loose says that the column keeps a value as it is given, whatever its declared type.
	Loose bool
}

// Find returns the position of a column, in any letter case if there is none of the exact name, or -1.
func (t *Table) Find(name string) int {
	if i := slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c table.Column) bool { return strings.EqualFold(c.Name, name) })
}

// UniqueIndexes lists the primary key and the other unique indexes.
func (t *Table) UniqueIndexes() []table.Key {
	keys := slices.DeleteFunc(slices.Clone(t.Constraints), func(k table.Key) bool { return k.Type != table.UniqueKey })
	if len(t.PrimaryKey.Columns) > 0 {
		keys = slices.Insert(keys, 0, t.PrimaryKey)
	}
	return keys
}

// RowKey returns the key that tells the rows apart: the primary key, or else a unique index
// without NULLs. It may be empty.
func RowKey(t *table.Definition) table.Key {
	if len(t.PrimaryKey.Columns) > 0 {
		return t.PrimaryKey
	}
	for _, k := range t.Constraints {
		nullable := func(c table.Column) bool { return !c.NotNull && slices.Contains(k.Names(), c.Name) }
		if k.Type == table.UniqueKey && !slices.ContainsFunc(t.Columns, nullable) {
			return table.Key{Name: k.Name, Columns: k.Columns}
		}
	}
	return table.Key{}
}

// SameNames reports whether two lists name the same columns, in any order and letter case.
func SameNames(a, b []string) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(name string) bool {
		return !slices.ContainsFunc(b, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

// Failure sorts the errors of a server by what follows from them.
type Failure uint8

// The failures.
const (
	// Rejected statements would fail again: a missing table or grant, or wrong syntax.
	Rejected Failure = iota
	// Passing failures are worth another try: a deadlock, or a server that is shutting down.
	Passing
	// BadValue is a row that the table cannot hold.
	BadValue
	// Duplicate is a row whose value another row already has in a unique index.
	Duplicate
)

// ServerError is a server's refusal of a statement.
type ServerError struct {
	Failure Failure
	// Code is the system's own number or state.
	Code    string
	Message string
}

func (e *ServerError) Error() string { return e.Message }

// LostError is a connection that could not be made, or that broke.
type LostError struct {
	Address string
	Cause   error
}

func (e *LostError) Error() string { return "no connection to " + e.Address + ": " + e.Cause.Error() }
func (e *LostError) Unwrap() error { return e.Cause }

// Failed reports whether err is a server's error of one of the kinds.
func Failed(err error, kinds ...Failure) bool {
	refusal, ok := errors.AsType[*ServerError](err)
	return ok && slices.Contains(kinds, refusal.Failure)
}

// Passes reports whether the same work could succeed on a new connection.
func Passes(err error) bool {
	_, lost := errors.AsType[*LostError](err)
	return lost || Failed(err, Passing)
}
