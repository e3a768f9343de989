// Package jdbc is what the Jdbc source and sink share: their options for connecting, and connections.
package jdbc

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/plugins/internal/postgres"
	"nexus/plugins/internal/sqlite"
	"nexus/sdk"
	"nexus/table"
)

// Options say how to connect.
type Options struct {
	database.Login
	Check          time.Duration `option:"connection_check_timeout_sec" unit:"s" min:"1" tuning:"true" doc:"How long one try to connect may take; 30 by default."`
	ConnectTimeout time.Duration `option:"connect_timeout_ms" min:"0" tuning:"true" doc:"The same in milliseconds."`
	SocketTimeout  time.Duration `option:"socket_timeout_ms" min:"0" tuning:"true" doc:"How long the server may stay silent. By default, for as long as it answers a new connection."`
	Dialect        string        `option:"dialect" alias:"compatible_mode,compatibleMode" doc:"mysql, postgres or sqlite, which must be the URL's."`
}

// Pool holds the idle connections of a plugin.
type Pool struct {
	*database.Endpoint
	access   sqlite.Access
	patience database.Patience
	// fence is nil unless a sink writes for a pool of workers.
	fence *fence

	mu   sync.Mutex
	idle map[place][]database.Conn
	// file is held while a SQLite file is written, since it takes one writer.
	file sync.Mutex
}

// Use says what a connection is for.
type Use struct {
	// Database is the table's, which for PostgreSQL needs a connection of its own.
	Database string
	// UTC makes MySQL read a TIMESTAMP in UTC.
	UTC bool
	// Writes is false where nothing may be changed or created.
	Writes bool
	// Patient waits for a server that is away, and repeats the work.
	Patient bool
}

type place struct {
	database    string
	utc, writes bool
}

// NewPool checks the options. A sink's file need not exist.
func NewPool(o *Options, env sdk.Env, role sdk.Role) (*Pool, error) {
	e, err := o.Endpoint(env.Warn)
	if err != nil {
		return nil, err
	}
	known := map[string][]string{database.MySQL: {"mysql", "mariadb"}, database.PostgreSQL: {"postgres", "postgresql"}, database.SQLite: {"sqlite"}}
	if o.Dialect != "" && !slices.Contains(known[e.System], strings.ToLower(o.Dialect)) {
		return nil, o.At("dialect").Errorf("Nexus has no dialect %s for a %s URL", o.Dialect, e.System).Suggest("remove the option to use the URL's own")
	}
	e.ConnectTimeout, e.SocketTimeout = cmp.Or(o.ConnectTimeout, o.Check, e.ConnectTimeout), cmp.Or(o.SocketTimeout, e.SocketTimeout)
	const tries = 3
	p := &Pool{Endpoint: e, access: sqlite.Read, patience: database.Patience{Limit: tries * e.ConnectTimeout, Log: env.Log}, idle: map[place][]database.Conn{}}
	if role == sdk.SinkRole {
		p.access = sqlite.Look
	}
	if role == sdk.SinkRole && env.Fence.Term != "" {
		p.fence = &fence{Fence: env.Fence, job: env.Job}
	}
	return p, nil
}

// Resolve completes the name of a table, which has up to three parts. within is the database, or empty for the URL's.
func (p *Pool) Resolve(within, path string) table.Name {
	name := table.ParseName(strings.NewReplacer("`", "", `"`, "").Replace(path))
	switch p.System {
	case database.SQLite:
		return table.Name{Table: name.Table}
	case database.MySQL:
		return table.Name{Database: cmp.Or(name.Database, within, p.Database), Table: name.Table}
	}
	if name.Schema == "" {
		name.Database, name.Schema = "", name.Database
	}
	name.Database = cmp.Or(name.Database, within, p.Database)
	return name
}

func (p *Pool) dial(ctx context.Context, at place) (database.Conn, error) {
	e := *p.Endpoint
	switch {
	case e.System == database.SQLite && at.writes:
		return sqlite.Open(ctx, &e, sqlite.Write)
	case e.System == database.SQLite:
		return sqlite.Open(ctx, &e, p.access)
	case e.System == database.PostgreSQL:
		e.Database = at.database
		return postgres.Dial(ctx, &e)
	}
	conn, err := mysql.Dial(ctx, &e)
	if err == nil && at.utc {
		err = conn.UseUTC(ctx)
	}
	if err == nil && at.writes {
		err = conn.AvoidGapLocks(ctx)
	}
	if err != nil && conn != nil {
		conn.Close()
	}
	return conn, err
}

// With lends a connection to some work. After an error it is closed, which also ends any transaction.
func (p *Pool) With(ctx context.Context, use Use, work func(database.Conn) error) error {
	at := place{utc: use.UTC && p.System == database.MySQL, writes: use.Writes}
	if p.System == database.PostgreSQL {
		at.database = cmp.Or(use.Database, p.Database)
	}
	if p.System == database.SQLite && use.Writes {
		p.file.Lock()
		defer p.file.Unlock()
	}
	patience := p.patience
	if !use.Patient {
		patience.Limit = 0
	}
	return patience.Try(ctx, func() (err error) {
		conn := p.take(ctx, at, use.Patient)
		if conn == nil {
			if conn, err = p.admit(ctx, at); err != nil {
				return err
			}
		}
		// A look at a missing file must not outlast its creation.
		if err = work(conn); err != nil || ctx.Err() != nil || p.System == database.SQLite && !use.Writes {
			conn.Close()
			return err
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle[at] = append(p.idle[at], conn)
		return nil
	})
}

// Try repeats work while the server is away, for a caller that must start over outside With.
func (p *Pool) Try(ctx context.Context, work func() error) error { return p.patience.Try(ctx, work) }

// take returns an idle connection, or nil. For work that cannot be repeated, it is one that still answers.
func (p *Pool) take(ctx context.Context, at place, repeatable bool) database.Conn {
	for {
		p.mu.Lock()
		idle := p.idle[at]
		if len(idle) == 0 {
			p.mu.Unlock()
			return nil
		}
		conn := idle[len(idle)-1]
		p.idle[at] = idle[:len(idle)-1]
		p.mu.Unlock()
		if repeatable || conn.Exec(ctx, "SELECT 1") == nil {
			return conn
		}
		conn.Close()
	}
}

// Close closes the idle connections.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, idle := range p.idle {
		for _, conn := range idle {
			conn.Close()
		}
	}
	clear(p.idle)
	return nil
}
