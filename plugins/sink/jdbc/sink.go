// Package jdbc is the Jdbc sink. Rows with a key are upserted as they come, so a replay does no harm.
// Others are spooled, and published in a transaction that also notes that they were.
package jdbc

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Jdbc sink.
var Plugin = sdk.NewSink("Jdbc", "Writes rows and changes to MySQL, MariaDB, PostgreSQL and SQLite.", open)

type sink struct {
	Options
	env   sdk.Env
	pool  *jdbc.Pool
	spool spool.Spool
	rules []keyRule

	mu       sync.Mutex
	bindings []*binding
	byTable  map[*table.Table]*binding
	plans    map[*binding]*plan
	ledgers  map[table.Name]bool
	held     heldStore
	// migrated says that the save modes have had their turn.
	migrated bool
}

func open(o Options, env sdk.Env) (sdk.Sink, error) {
	pool, poolErr := jdbc.NewPool(&o.Connection, env, sdk.SinkRole)
	rules, err := o.check(env)
	return &sink{
		Options: o, env: env, pool: pool, spool: spool.New(env), rules: rules,
		byTable: map[*table.Table]*binding{}, plans: map[*binding]*plan{}, ledgers: map[table.Name]bool{},
	}, errors.Join(poolErr, err)
}

func (s *sink) Target() string {
	return strings.Join(strings.Fields(strings.Join([]string{s.pool.String(), s.Database, s.Table}, " ")), " ")
}

func (s *sink) Close() error { return s.pool.Close() }

// Pace lets the server take one epoch while the next is read.
func (s *sink) Pace() sdk.Pace { return sdk.Pace{Bytes: 32 << 20} }

func (s *sink) Endpoints() (endpoints []string) {
	for _, b := range s.bindings {
		if b.custom == nil {
			endpoints = append(endpoints, s.pool.Endpoint.Endpoint(b.want.Name))
		}
	}
	return endpoints
}

// describe returns nil for a table that does not exist.
func (s *sink) describe(ctx context.Context, name table.Name, patient bool) (t *database.Table, err error) {
	err = s.pool.With(ctx, jdbc.Use{Database: name.Database, Patient: patient}, func(conn database.Conn) error {
		t, err = conn.Describe(ctx, name)
		return err
	})
	if lacksDatabase(err) && name.Database != s.pool.Database {
		return nil, nil
	}
	return t, err
}

func lacksDatabase(err error) bool {
	const invalidCatalogName = "3D000"
	refusal, ok := errors.AsType[*database.ServerError](err)
	return ok && refusal.Code == invalidCatalogName
}

func (s *sink) Bind(ctx context.Context, t *table.Table) (sdk.Route, error) {
	b, err := s.newBinding(t)
	if err != nil {
		return sdk.Route{}, err
	}
	var actual *database.Table
	if !s.env.Offline && b.custom == nil {
		if actual, err = s.describe(ctx, b.want.Name, s.env.Resumed || s.migrated); err != nil {
			return sdk.Route{}, err
		}
	}
	if actual == nil || s.SchemaMode == database.Recreate && s.Query == "" && !s.env.Resumed && !s.migrated {
		actual = s.foresee(b)
	}
	key, keyed := b.key(), len(b.want.PrimaryKey.Columns) > 0 && b.custom == nil
	if i := slices.IndexFunc(key, func(column int) bool { return t.Columns[column].Volatile }); i >= 0 && t.Changelog {
		return sdk.Route{}, s.At("primary_keys").Errorf("%s gets a new value for each change, so it cannot find a row again", t.Columns[key[i]].Name).Suggest("choose another key")
	} else if i >= 0 { // a replay would give the rows other keys
		keyed = false
	}
	matched, others := uniqueness(actual, b.want.PrimaryKey.Names())
	b.upserts = keyed && (t.Changelog || s.Upsert && (b.keyWritten || matched && s.Query == ""))
	s.remember(b)
	route := sdk.Route{Target: b.target(), Upserts: b.upserts}
	if t.Changelog && !s.Upsert {
		s.env.Warn(s.At("enable_upsert").Warnf(`"enable_upsert" has no effect on a changelog`))
	}
	if !b.upserts {
		return route, nil
	}
	folds := slices.ContainsFunc(key, func(column int) bool {
		i := actual.Find(b.want.Columns[column].Name)
		return i < 0 || actual.Traits[i].Folds || t.Columns[column].Type.ID == table.String && actual.Columns[i].Type.ID != table.String
	})
	// Rows of different keys can meet in another unique index, or in one that takes their keys for the same.
	route.Key, route.Single = key, others || folds || !matched || s.pool.System == database.SQLite
	for _, unique := range b.want.UniqueKeys() {
		route.Single = route.Single || !database.SameNames(unique, b.want.PrimaryKey.Names())
	}
	return route, nil
}

// foresee describes a table that is yet to be created.
func (s *sink) foresee(b *binding) *database.Table {
	t := &database.Table{Definition: b.want.Definition}
	for _, c := range t.Columns {
		t.Traits = append(t.Traits, database.Traits{Folds: c.Type.ID == table.String && (s.pool.System == database.MySQL || c.Native.System == s.pool.System)})
	}
	return t
}

// uniqueness reports whether a table has a unique index on a key, and whether it has others.
func uniqueness(t *database.Table, key []string) (matched, others bool) {
	for _, index := range t.UniqueIndexes() {
		same := database.SameNames(index.Names(), key)
		matched, others = matched || same, others || !same
	}
	return matched, others || t.OddUnique
}

func (s *sink) remember(b *binding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bindings, s.byTable[b.source] = append(s.bindings, b), b
}

func (s *sink) bindingOf(t *table.Table) *binding {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byTable[t]
}

func (s *sink) creates() bool {
	return s.Query == "" && s.Creates()
}

func (s *sink) missingTable(b *binding) error {
	if s.Query != "" {
		return s.At("query").Errorf("there is no table %s", b.want.Name).Suggest("create it, or replace the query with table, and Nexus creates it")
	}
	return s.At("schema_save_mode").Errorf("there is no table %s", b.want.Name).Suggest("create it, or set schema_save_mode = %s", database.CreateMissing)
}
