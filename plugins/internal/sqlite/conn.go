// Package sqlite reads and writes SQLite files.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"

	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"nexus/plugins/internal/database"
	"nexus/sdk"
)

// Conn is a connection. It implements database.Conn.
type Conn struct {
	db   *sql.DB
	conn *sql.Conn
}

// Access says what a connection may do to its file.
type Access string

// The kinds of access. To Look at a missing file is to look at an empty database.
const (
	Read  Access = "rw&_pragma=query_only(1)" // with mode ro, SQLite cannot roll back what a crash left
	Write Access = "rwc"
	Look  Access = "look"
)

// Open opens a file.
func Open(ctx context.Context, e *database.Endpoint, access Access) (_ *Conn, err error) {
	_, missing := os.Stat(e.Database)
	switch {
	case access == Write:
		err = sdk.MakeDirs(filepath.Dir(e.Database), 0o755)
	case missing == nil:
		access = Read
	case access == Look:
		access = "memory"
	default:
		err = fmt.Errorf("%w; check url", missing)
	}
	c := &Conn{}
	if err == nil {
		// A misspelt name in double quotes must be an error, and not a string.
		c.db, err = sql.Open("sqlite", "file:"+(&url.URL{Path: e.Database}).EscapedPath()+"?_pragma=busy_timeout(10000)&_dqs=0&mode="+string(access))
	}
	if err != nil {
		return nil, err
	}
	if c.conn, err = c.db.Conn(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", e.Database, explain(ctx, err)), c.db.Close())
	}
	return c, nil
}

// Close implements database.Conn.
func (c *Conn) Close() { _, _ = c.conn.Close(), c.db.Close() }

// Syntax implements database.Conn.
func (c *Conn) Syntax() *database.Syntax { return syntax }

func explain(ctx context.Context, err error) error {
	e, ok := errors.AsType[*driver.Error](err)
	if err == nil || !ok || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	refusal := &database.ServerError{Code: strconv.Itoa(e.Code()), Message: e.Error()}
	switch primary := e.Code() & 0xFF; {
	case e.Code() == codes.SQLITE_CONSTRAINT_UNIQUE, e.Code() == codes.SQLITE_CONSTRAINT_PRIMARYKEY:
		refusal.Failure = database.Duplicate
	case primary == codes.SQLITE_CONSTRAINT, primary == codes.SQLITE_MISMATCH, primary == codes.SQLITE_TOOBIG:
		refusal.Failure = database.BadValue
	case primary == codes.SQLITE_BUSY, primary == codes.SQLITE_LOCKED:
		refusal.Failure = database.Passing
	}
	return refusal
}

// Exec implements database.Conn.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	if database.Rehearsed(ctx, sql) {
		return nil
	}
	_, err := c.conn.ExecContext(ctx, sql)
	return explain(ctx, err)
}

// each visits the rows of a query. The driver has no form for values but any.
func (c *Conn) each(ctx context.Context, query string, visit func(values []any) error) error {
	rows, err := c.conn.QueryContext(ctx, query)
	if err != nil {
		return explain(ctx, err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	values, places := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		places[i] = &values[i]
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(places...); err == nil {
			err = visit(values)
		}
	}
	return cmp.Or(err, explain(ctx, rows.Err()))
}

// Texts implements database.Conn.
func (c *Conn) Texts(ctx context.Context, sql string) (rows [][]string, err error) {
	err = c.each(ctx, sql, func(values []any) error {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(appendText(nil, value))
		}
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func appendText(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return dst
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case float64:
		return strconv.AppendFloat(dst, v, 'g', -1, 64)
	case string:
		return append(dst, v...)
	case []byte:
		return append(dst, v...)
	}
	return fmt.Append(dst, value)
}
