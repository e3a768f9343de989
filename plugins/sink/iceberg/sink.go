// Package iceberg is the Iceberg sink.
//
// Writers put Parquet files into the table's folder, where no snapshot has them yet. A commit adds
// them, and in the same step notes the run and epoch in a table property, for which every try looks
// first. For upserts, writers also log their keys, and the commit works out which rows to delete from the
// table as it is at that moment, so that other writers and compactions cannot bring a row back.
package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	ice "github.com/apache/iceberg-go"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Iceberg sink.
var Plugin = sdk.NewSink("Iceberg", "Appends, overwrites or upserts Apache Iceberg tables, exactly once.", open).WithCommands(compactCommand, expireCommand)

type sink struct {
	Options
	env     sdk.Env
	catalog iceberg.Connection
	upkeep  upkeep

	mu       sync.Mutex
	targets  map[table.Name]*target
	bindings map[*table.Table]*binding
	// recovered says that the commit which an earlier attempt left is over.
	recovered bool
}

// target is one Iceberg table. The sink's mutex guards its first three fields.
type target struct {
	*iceberg.Table
	// feed is the newest table that goes to it.
	feed *binding
	// written says that a writer of this attempt has had rows for it, and published, that the run has committed to it.
	written, published bool

	// expired is when upkeep last expired snapshots.
	expired time.Time

	// planning guards the rest.
	planning    sync.Mutex
	destination *iceberg.Destination
	fitters     map[*binding]*iceberg.Fitter
}

// binding is one version of one table on its way to a target.
type binding struct {
	table  *table.Table
	target *target
	// key identifies rows in a created table, and with upserts, in all. A changelog may have none.
	key        []int
	upserts    bool
	partitions []string
}

func open(o Options, env sdk.Env) (sdk.Sink, error) {
	s := &sink{Options: o, env: env, targets: map[table.Name]*target{}, bindings: map[*table.Table]*binding{}}
	s.catalog.Options, s.catalog.Fence = o.Catalog, env.Fence
	return s, o.check(env)
}

func (s *sink) Target() string {
	return fmt.Sprintf("%s %s.%s@%s", s.Catalog.Target(), s.Namespace, cmp.Or(s.Table, "${table_name}"), s.Branch)
}

func (s *sink) Pace() sdk.Pace {
	if s.env.Streaming {
		return sdk.Pace{Interval: 10 * time.Second}
	}
	return sdk.Pace{Interval: time.Minute, AtEnd: true}
}

func (s *sink) Close() error {
	s.upkeep.stop()
	return s.catalog.Close()
}

func (s *sink) targetOf(name table.Name) *target {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.targets[name] == nil {
		s.targets[name] = &target{Table: iceberg.NewTable(&s.catalog, name)}
	}
	return s.targets[name]
}

// fedTargets lists the targets that the job's tables go to.
func (s *sink) fedTargets() []*target {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(s.targets)), func(t *target) bool { return t.feed == nil || t.feed.table.Dropped })
}

func (s *sink) bindingOf(t *table.Table) *binding {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bindings[t]
}

func (s *sink) Bind(ctx context.Context, t *table.Table) (sdk.Route, error) {
	expand := func(text string) string {
		return sdk.Expand(text, func(name string) (string, bool) { return sdk.Placeholder(t, name) })
	}
	list := func(items []string) []string { return iceberg.SplitList(expand(strings.Join(items, ","))) }
	name := table.Name{Database: expand(s.Namespace), Table: cmp.Or(expand(s.Table), t.Name.Table)}
	if slices.Contains(iceberg.Namespace(name.Database), "") {
		return sdk.Route{}, s.At("namespace").Errorf("the namespace for table %s would be %q", t.Name, name.Database).Suggest("write its name")
	}
	b := &binding{table: t, target: s.targetOf(name), upserts: s.Upsert || t.Changelog, partitions: list(s.PartitionKeys)}
	if err := s.chooseKey(ctx, b, list(s.Keys)); err != nil {
		return sdk.Route{}, err
	}
	schema, err := s.newSchema(b)
	if err != nil {
		return sdk.Route{}, err
	}
	if _, err := s.names().NewSpec(b.partitions, schema); err != nil && s.isFirstVersion(b) {
		return sdk.Route{}, s.At(partitionsOption).Errorf("table %s: %v", t.Name, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bindings[t], b.target.feed = b, b
	route := sdk.Route{Target: name.String()}
	if b.upserts && b.key != nil {
		route.Key = b.key
		route.Upserts = t.Changelog && !slices.ContainsFunc(b.key, func(i int) bool { return t.Columns[i].Volatile })
	}
	return route, nil
}

// isFirstVersion is false where a source may have renamed the columns that the options name.
func (s *sink) isFirstVersion(b *binding) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.env.Resumed && b.target.feed == nil
}

func (s *sink) chooseKey(ctx context.Context, b *binding, names []string) (err error) {
	t := b.table
	if t.Changelog && s.Has(upsertOption) && !s.Upsert {
		s.env.Warn(s.At(upsertOption).Warnf("%s has updates and deletes, which are applied even so", t.Name).
			Suggest("for a log of the changes, put a RowKindExtractor before the sink"))
	}
	if names == nil && b.upserts {
		names = t.PrimaryKey.Names()
	}
	// A database knows best whether its rows have a key.
	keyless := t.Changelog && slices.ContainsFunc(t.Columns, func(c table.Column) bool { return c.Native.System != "" })
	if len(names) == 0 && b.upserts && !keyless && !s.env.Offline {
		if names, err = identifiersOf(ctx, b.target); err != nil {
			return err
		} else if names == nil && !t.Changelog {
			return s.At(upsertOption).Errorf("table %s has no key by which to upsert into %s", t.Name, b.target.Name).Suggest("set %s", keysOption)
		}
	}
	if len(names) == 0 {
		if at := slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Volatile }); at >= 0 && t.Changelog && !s.env.Offline {
			return s.At(keysOption).Errorf("table %s has no key, and its column %q differs each time, so a delete would find no row", t.Name, t.Columns[at].Name).
				Suggest("set %s", keysOption)
		}
		return nil
	}
	for i, name := range names {
		at := slices.IndexFunc(t.Columns, func(c table.Column) bool {
			return !s.CaseSensitive && strings.EqualFold(c.Name, name) || t.Changelog && c.ID == name
		})
		if t.Index(name) < 0 && at >= 0 {
			names[i] = t.Columns[at].Name
		}
	}
	if b.key, err = sdk.Columns(t, names, s.At(keysOption)); err != nil {
		return err
	}
	for _, i := range b.key {
		if c := t.Columns[i]; c.Type.Nested() || c.Type.ID == table.Float || c.Type.ID == table.Double {
			return s.At(keysOption).Errorf("column %q of %s is a %s, which Iceberg does not allow in a key", c.Name, t.Name, c.Type).Suggest("choose other columns")
		}
	}
	return nil
}

func identifiersOf(ctx context.Context, t *target) (names []string, _ error) {
	v, err := t.Load(ctx)
	if iceberg.IsMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	schema := v.Meta.CurrentSchema()
	for _, id := range schema.IdentifierFieldIDs {
		name, _ := schema.FindColumnName(id)
		names = append(names, name)
	}
	return names, nil
}

// newSchema is that of a created table. Only its key is required, so that it can follow any change.
func (s *sink) newSchema(b *binding) (*ice.Schema, error) {
	t := b.table
	ids, fields := iceberg.IDs(len(t.Columns)), []ice.NestedField(nil)
	var key []int
	var errs []error
	for i, c := range t.Columns {
		declared, err := iceberg.NewType(c.Type, &ids)
		if err != nil {
			errs = append(errs, fmt.Errorf("column %q of %s: %w; convert it with a Sql transform, as in CAST(%s AS STRING)", c.Name, t.Name, err, c.Name))
		}
		if fields = append(fields, ice.NestedField{ID: i + 1, Name: c.Name, Type: declared, Doc: c.Comment}); slices.Contains(b.key, i) {
			fields[i].Required, key = true, append(key, i+1)
		}
	}
	if errs != nil {
		return nil, sdk.Permanent(errors.Join(errs...))
	}
	return ice.NewSchemaWithIdentifiers(0, key, fields...), nil
}

func (s *sink) settingsOf(v *iceberg.Version) (iceberg.Settings, error) {
	settings, err := iceberg.NewSettings(v.Meta.Properties(), s.WriteProperties)
	if err != nil {
		return settings, sdk.Permanent(fmt.Errorf("table %s: %w", v.Name, err))
	}
	return settings, nil
}

// planOf returns how a binding's rows are written. It stays the same until the target is migrated.
func (s *sink) planOf(ctx context.Context, b *binding) (*iceberg.Destination, *iceberg.Fitter, error) {
	t := b.target
	t.planning.Lock()
	defer t.planning.Unlock()
	if t.destination == nil {
		v, err := t.Load(ctx)
		if err != nil {
			return nil, nil, err
		}
		settings, err := s.settingsOf(v)
		if err == nil {
			t.destination, err = v.NewDestination(settings)
		}
		if t.fitters = map[*binding]*iceberg.Fitter{}; err != nil {
			return nil, nil, sdk.Permanent(err)
		}
	}
	if t.fitters[b] == nil {
		fitter, err := t.destination.NewFitter(b.table, s.names())
		if err != nil {
			return nil, nil, s.misfit(b, err)
		}
		t.fitters[b] = fitter
	}
	return t.destination, t.fitters[b], nil
}

func (s *sink) misfit(b *binding, cause error) error {
	problem := s.At("table").Errorf("table %s cannot take the rows of %s: %s", b.target.Name, b.table.Name, strings.ReplaceAll(cause.Error(), "\n", "; "))
	if s.Evolve {
		return problem.Suggest("alter the table, or fit the rows to it with a Sql transform")
	}
	return problem.Suggest("fit the rows to it with a Sql transform, or set %s = true to add and widen columns", evolveOption)
}
