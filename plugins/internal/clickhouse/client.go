package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// blockReader reads the columns of one block. flagged says that a byte follows each column's type.
type blockReader func(r wireReader, columns, rows uint64, flagged bool) error

type transport interface {
	exec(ctx context.Context, sql string, settings map[string]string) error
	insert(ctx context.Context, sql string, settings map[string]string, b *Block, stored *pieces) error
	query(ctx context.Context, sql string, each blockReader) error
	close()
}

// Client is the connections of one plugin. It connects when it is first used.
type Client struct {
	// Patience repeats work while the server is away.
	Patience database.Patience

	login    Login
	endpoint *endpoint
	env      sdk.Env

	mu     sync.Mutex
	server *Server
}

// NewClient checks a login. within is the database for names without one, or empty for the address's.
func NewClient(l Login, within string, env sdk.Env) (*Client, error) {
	e, err := l.endpoint()
	if err != nil {
		return nil, err
	}
	const tries = 3
	e.Database = cmp.Or(within, e.Database)
	return &Client{Patience: database.Patience{Limit: tries * e.ConnectTimeout, Log: env.Log}, login: l, endpoint: e, env: env}, nil
}

// String names the server for people. It has no secret.
func (c *Client) String() string { return System + "://" + c.endpoint.Address }

// Endpoint names a table in the same words for every plugin; see sdk.Linked.
func (c *Client) Endpoint(name table.Name) string { return c.endpoint.Endpoint.Endpoint(name) }

// Resolve completes the name of a table.
func (c *Client) Resolve(within, path string) table.Name {
	name := table.ParseName(strings.ReplaceAll(path, "`", ""))
	return table.Name{Database: cmp.Or(name.Database, within, c.endpoint.Database, "default"), Table: strings.TrimPrefix(name.Schema+"."+name.Table, ".")}
}

// Close closes the idle connections.
func (c *Client) Close() error {
	if c.server != nil {
		c.server.transport.close()
	}
	return nil
}

// Server is a server that has answered, and what it can do.
type Server struct {
	Version string
	// Zone is that of a DateTime which names none.
	Zone *time.Location

	endpoint  *endpoint
	transport transport
	calendar  calendar
	// families are the types that it has, and known the settings among those that matter here.
	families, known map[string]bool
	// settings are the job's.
	settings map[string]string
}

const tokenSetting = "insert_deduplication_token"

// insertSettings make an insert durable when it is answered.
var insertSettings = map[string]string{"async_insert": "0", "insert_distributed_sync": "1"}

// Connect returns the server. Only a resumed job waits for one that is away.
func (c *Client) Connect(ctx context.Context) (_ *Server, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server != nil {
		return c.server, nil
	}
	s := &Server{endpoint: c.endpoint, transport: newHTTPTransport(c.endpoint), Zone: time.UTC}
	if c.endpoint.native {
		if s.transport, err = newNativeTransport(c.endpoint); err != nil {
			return nil, err
		}
	}
	patience := c.Patience
	if !c.env.Resumed {
		patience.Limit = 0
	}
	if err := patience.Try(ctx, func() error { return s.learn(ctx, c.login.Zone) }); err != nil {
		s.transport.close()
		return nil, err
	}
	s.settings = maps.Clone(c.endpoint.settings)
	maps.DeleteFunc(s.settings, func(name, _ string) bool { return !s.known[name] })
	if ignored := slices.DeleteFunc(slices.Sorted(maps.Keys(c.endpoint.settings)), func(name string) bool { return s.known[name] }); len(ignored) > 0 {
		c.env.Warn(c.login.At.Warnf("these parameters are no settings of the server, and are ignored: %s", strings.Join(ignored, ", ")))
	}
	c.server = s
	return s, nil
}

func (s *Server) learn(ctx context.Context, zone *time.Location) error {
	asked := slices.Concat(slices.Collect(maps.Keys(s.endpoint.settings)), slices.Collect(maps.Keys(insertSettings)), []string{tokenSetting})
	rows, err := s.Texts(ctx, "SELECT 'version', version() UNION ALL SELECT 'zone', timezone() UNION ALL SELECT 'type', name FROM system.data_type_families "+
		"UNION ALL SELECT 'setting', name FROM system.settings WHERE name IN ("+List(Literal, asked)+")")
	s.families, s.known = map[string]bool{}, map[string]bool{}
	for _, row := range rows {
		switch row[0] {
		case "version":
			s.Version = row[1]
		case "type":
			s.families[row[1]] = true
		case "setting":
			s.known[row[1]] = true
		case "zone":
			if zone == nil {
				zone, err = scalar.ParseZone(row[1])
			}
		}
	}
	s.Zone, s.calendar = zone, calendar{firstYear: 1970, lastYear: 2105, lastShort: 2105}
	if err != nil || !s.families["Date32"] {
		return err
	}
	if rows, err = s.Texts(ctx, "SELECT toString(toYear(toDateTime64(253402214400, 0, 'UTC')))"); err != nil { // 9999, if it has that
		return err
	}
	last := int(database.FirstNumber(rows))
	s.calendar = calendar{firstYear: cmp.Or(map[int]int{9999: 1, 2299: 1900}[last], 1925), lastYear: last}
	return nil
}

// Deduplicates reports whether the server can tell a repeated insert by its token, as from 22.2 on.
func (s *Server) Deduplicates() bool { return s.known[tokenSetting] }

// Since reports whether the server has at least a version.
func (s *Server) Since(major, minor int) bool {
	numbers := make([]int, 2)
	for i, part := range strings.SplitN(s.Version+".", ".", 3)[:2] {
		numbers[i], _ = strconv.Atoi(part)
	}
	return slices.Compare(numbers, []int{major, minor}) >= 0
}

// Exec runs one statement.
func (s *Server) Exec(ctx context.Context, sql string) error {
	return s.endpoint.lost(s.transport.exec(ctx, sql, s.settings))
}

// Insert writes a block. A table that deduplicates takes each token once.
func (s *Server) Insert(ctx context.Context, b *Block, token string) error {
	// Without a token, a replicated table would drop a block that only looks like an earlier one.
	settings := map[string]string{"insert_deduplicate": "0"}
	maps.Copy(settings, s.settings)
	for name, value := range insertSettings {
		if s.known[name] {
			settings[name] = value
		}
	}
	if s.Deduplicates() {
		settings["insert_deduplicate"], settings[tokenSetting] = "1", token
	}
	names := make([]string, len(b.Columns))
	for i, c := range b.Columns {
		names[i] = c.Name
	}
	stored := &pieces{store: b.store}
	err := s.transport.insert(ctx, fmt.Sprintf("INSERT INTO %s (%s)", Path(b.Table), List(Quote, names)), settings, b, stored)
	if failure := stored.failure.Load(); failure != nil {
		return *failure
	}
	return s.endpoint.lost(err)
}
