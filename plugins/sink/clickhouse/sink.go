// Package clickhouse is the Clickhouse sink. Rows with a key go into a ReplacingMergeTree as inserts with
// growing versions, so a replay does no harm. Others are spooled as blocks, and each block is inserted
// with a token by which the table tells a repeat.
package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Clickhouse sink.
var Plugin = sdk.NewSink("Clickhouse", "Writes rows and changes to ClickHouse.", open)

type sink struct {
	Options
	env    sdk.Env
	login  clickhouse.Login
	client *clickhouse.Client
	spool  spool.Spool
	// version is the last that a row was given.
	version atomic.Int64
	emptied *atomic.Int64

	mu       sync.Mutex
	bindings map[*table.Table]*binding
	// migrated says that the save modes have had their turn.
	migrated bool
}

// binding is where the options send one version of a table.
type binding struct {
	source *table.Table
	// want is the source under the target's name, with the sink's key.
	want    *table.Table
	upserts bool
	// plan is nil until rows come, and again after the target has changed.
	plan *plan
}

func (b *binding) key() []int { return database.KeyIndexes(b.want, b.want.PrimaryKey.Names()) }

func open(o Options, env sdk.Env) (sdk.Sink, error) {
	s := &sink{Options: o, env: env, spool: spool.New(env), bindings: map[*table.Table]*binding{}, emptied: new(atomic.Int64)}
	if o.NullAsEmpty {
		s.emptied = env.Meters.Counter("nulls_written_as_empty")
	}
	var err error
	if s.login, err = o.Connection.Login(); err == nil {
		s.client, err = clickhouse.NewClient(s.login, "", env)
	}
	return s, errors.Join(err, o.CheckModes(o.Written, env))
}

func (s *sink) Target() string {
	return s.client.String() + " " + s.client.Resolve(s.Database, s.Table).String()
}

func (s *sink) Close() error { return s.client.Close() }

// Pace lets the server take one epoch while the next is read.
func (s *sink) Pace() sdk.Pace { return sdk.Pace{Bytes: 2 * blockBytes} }

func (s *sink) Endpoints() (endpoints []string) {
	for _, b := range s.bindings {
		endpoints = append(endpoints, s.client.Endpoint(b.want.Name))
	}
	return endpoints
}

func (s *sink) bindingOf(t *table.Table) *binding {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bindings[t]
}

// try repeats work while the server is away.
func (s *sink) try(ctx context.Context, work func(*clickhouse.Server) error) error {
	server, err := s.client.Connect(ctx)
	if err != nil {
		return err
	}
	return s.client.Patience.Try(ctx, func() error { return work(server) })
}

// describe returns nil for a table that does not exist.
func (s *sink) describe(ctx context.Context, name table.Name) (server *clickhouse.Server, t *clickhouse.Table, err error) {
	err = s.try(ctx, func(connected *clickhouse.Server) (err error) {
		server = connected
		t, err = server.Describe(ctx, name)
		return err
	})
	return server, t, err
}

func (s *sink) newBinding(t *table.Table) (*binding, error) {
	names := database.WrittenKey(strings.Join(s.Key, ","), t)
	if len(names) == 0 {
		names = database.RowKey(&t.Definition).Names()
	}
	key, err := sdk.Columns(t, names, s.At("primary_key"))
	if err != nil {
		return nil, err
	}
	b := &binding{source: t, want: t.Project(t.All(), nil), upserts: t.Changelog || s.Upsert}
	name := s.client.Resolve(s.Database, s.Table)
	b.want.Name = table.Name{Database: database.Expand(name.Database, t), Table: cmp.Or(database.Expand(name.Table, t), t.Name.Table)}
	if b.want.PrimaryKey = table.KeyOf("", names...); b.want.Name.Database == "" {
		return nil, s.At("database").Errorf("table %s has no database to go to", t.Name).Suggest("write one out")
	}
	for _, column := range key {
		if b.want.Columns[column].NotNull = true; b.upserts && t.Columns[column].Volatile {
			return nil, s.At("primary_key").Errorf("%s may have another value each time that a row is read, so it cannot find the row again", t.Columns[column].Name).
				Suggest("choose another key")
		}
	}
	if b.upserts && len(key) == 0 {
		return nil, s.At("primary_key").Errorf("table %s has no key, and ClickHouse replaces and deletes rows only by one", t.Name).
			Suggest(`add primary_key = "a, b" with columns that are never NULL, and that no two rows share`)
	}
	return b, nil
}

func (s *sink) Bind(ctx context.Context, t *table.Table) (sdk.Route, error) {
	b, err := s.newBinding(t)
	if err != nil {
		return sdk.Route{}, err
	}
	key := b.key()
	if !s.env.Offline && !t.Dropped {
		_, actual, err := s.describe(ctx, b.want.Name)
		if err != nil {
			return sdk.Route{}, err
		}
		s.mu.Lock()
		recreates := s.SchemaMode == database.Recreate && !s.env.Resumed && !s.migrated
		s.mu.Unlock()
		if actual != nil && !recreates {
			if key, err = s.adopt(b, actual); err != nil {
				return sdk.Route{}, err
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bindings[t] = b; !b.upserts {
		key = nil
	}
	return sdk.Route{Target: b.want.Name.String(), Key: key, Upserts: b.upserts}, nil
}

// adopt checks a table that exists, and returns the key. Rows that such a table replaces must keep their order.
func (s *sink) adopt(b *binding, actual *clickhouse.Table) ([]int, error) {
	if b.upserts {
		return b.key(), s.checkReplacing(b, actual)
	}
	places := placesIn(actual, b.want)
	var key []int
	for _, name := range actual.SortingKey {
		key = append(key, slices.IndexFunc(places, func(at int) bool { return at >= 0 && actual.Columns[at].Name == name }))
	}
	b.upserts = actual.Replaces() && !actual.Distributed && len(key) > 0 &&
		!slices.ContainsFunc(key, func(column int) bool { return column < 0 || b.want.Columns[column].Volatile })
	if b.upserts {
		b.want.PrimaryKey = table.KeyOf("", b.want.Project(key, nil).ColumnNames()...)
	}
	return key, nil
}

// placesIn gives the target's column for each of the source's, or -1. A key's column cannot be renamed, so it keeps its first name.
func placesIn(actual *clickhouse.Table, want *table.Table) []int {
	places := make([]int, len(want.Columns))
	for i, c := range want.Columns {
		if places[i] = actual.Find(c.Name); places[i] >= 0 && actual.Columns[places[i]].Name != c.Name && want.Index(actual.Columns[places[i]].Name) >= 0 {
			places[i] = -1 // the source has the name in two letter cases
		}
		if places[i] < 0 && slices.Contains(actual.SortingKey, c.ID) && want.Index(c.ID) < 0 {
			places[i] = actual.Find(c.ID)
		}
	}
	return places
}
