package testserver

import (
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
)

// SQL is a client that shares no code with Nexus's connectors.
type SQL struct {
	*sql.DB
	// URL is the JDBC URL, and Database the name in it.
	URL, Database  string
	User, Password string
	t              testing.TB
	// ask stands in for DB where a server has no driver.
	ask func(sql string) ([]string, error)
}

// Login returns the options with which a job reaches the database.
func (c *SQL) Login() string {
	return fmt.Sprintf("url = %q, username = %q, password = %q", c.URL, c.User, c.Password)
}

// Run runs statements in one session.
func (c *SQL) Run(format string, args ...any) *SQL {
	c.t.Helper()
	if len(args) > 0 {
		format = fmt.Sprintf(format, args...)
	}
	var err error
	if c.ask != nil {
		_, err = c.ask(format)
	} else {
		_, err = c.Exec(format)
	}
	if err != nil {
		c.t.Fatalf("%v in: %.500s", err, format)
	}
	return c
}

// Try returns the rows of a query, each as its values with a bar between them.
func (c *SQL) Try(query string) (lines []string, err error) {
	if c.ask != nil {
		return c.ask(query)
	}
	rows, err := c.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	values, places, texts := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
	for i := range values {
		places[i] = &values[i]
	}
	for err == nil && rows.Next() {
		err = rows.Scan(places...)
		for i, value := range values {
			if texts[i] = value.String; !value.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	if err != nil {
		return nil, err
	}
	return lines, rows.Err()
}

// Lines is Try for a query that must work.
func (c *SQL) Lines(query string) []string {
	c.t.Helper()
	lines, err := c.Try(query)
	if err != nil {
		c.t.Fatalf("%v in: %s", err, query)
	}
	return lines
}

// Text is Lines, joined by spaces.
func (c *SQL) Text(query string) string {
	c.t.Helper()
	return strings.Join(c.Lines(query), " ")
}

// NewSQL opens a client that closes with the test.
func NewSQL(t testing.TB, driver, source string) *SQL {
	t.Helper()
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxIdleConns(0) // each call is a session of its own, and outlives a restart of the server
	t.Cleanup(func() { _ = db.Close() })
	return &SQL{DB: db, t: t}
}

var databases atomic.Int64

func newDatabaseName() string { return fmt.Sprint("db", databases.Add(1)) }
