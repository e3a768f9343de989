package testserver

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the client

	"nexus/internal/toolcache"
)

func postgresPrograms() (string, error) { return toolcache.Conda("postgresql", "postgresql=18.6") }

var postgresKind = Kind{
	Name: "postgres",
	Install: func() error {
		_, err := postgresPrograms()
		return err
	},
	StartUsual: func(dir string) (Server, string, error) {
		p, err := startPostgres(dir, 5432)
		return p, "127.0.0.1:5432, as " + SQLUser + " with " + SQLPassword, err
	},
}

// Postgres is a PostgreSQL server.
type Postgres struct {
	Process
	Port int
}

// StartPostgres starts a server on a free port.
func StartPostgres(dir string) (*Postgres, error) {
	port, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	return startPostgres(dir, port)
}

func startPostgres(dir string, port int) (*Postgres, error) {
	bin, err := postgresPrograms()
	if err != nil {
		return nil, err
	}
	command := func(program string, args ...string) []string {
		words := append([]string{filepath.Join(bin, program), "-D", filepath.Join(dir, "data")}, args...)
		if os.Geteuid() == 0 { // it refuses to run as root, so it gets a user of its own
			return append([]string{"unshare", "--map-user=1000", "--map-group=1000"}, words...)
		}
		return words
	}
	passwordFile := filepath.Join(dir, "password")
	if err := os.WriteFile(passwordFile, []byte(SQLPassword), 0o600); err != nil {
		return nil, err
	}
	create := command("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256", "--username="+SQLUser, "--pwfile="+passwordFile)
	if err := toolcache.Run(create[0], create[1:]...); err != nil {
		return nil, err
	}
	p := &Postgres{Port: port, Process: Process{
		Log: filepath.Join(dir, "log"), Ready: "ready to accept connections",
		Command: command("postgres", "-h", "127.0.0.1", "-p", fmt.Sprint(port), "-k", "", "-c", "timezone=Asia/Kolkata"),
	}}
	return p, p.Start()
}

// Close implements Server. Unlike a kill, it also ends the server's children.
func (p *Postgres) Close() { p.end(syscall.SIGQUIT) }

// Source is the address of a database for the driver "pgx".
func (p *Postgres) Source(database string) string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/%s?sslmode=disable&timezone=UTC&default_query_exec_mode=simple_protocol", SQLUser, SQLPassword, p.Port, database)
}

// URL is the JDBC URL of a database.
func (p *Postgres) URL(database string) string {
	return fmt.Sprintf("jdbc:postgresql://127.0.0.1:%d/%s", p.Port, database)
}

// NewDatabase returns a client of a new database.
func (p *Postgres) NewDatabase(t testing.TB) *SQL {
	t.Helper()
	name := newDatabaseName()
	NewSQL(t, "pgx", p.Source("postgres")).Run("CREATE DATABASE %s", name)
	c := NewSQL(t, "pgx", p.Source(name))
	c.URL, c.Database, c.User, c.Password = p.URL(name), name, SQLUser, SQLPassword
	return c
}
