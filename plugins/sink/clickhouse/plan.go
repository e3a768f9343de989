package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/database"
	"nexus/sdk"
	"nexus/table"
)

// plan is how the rows of a binding are encoded for the target as it is.
type plan struct {
	*binding
	server *clickhouse.Server
	actual *clickhouse.Table
	// feeds take the batch's columns, then a version, then whether the row is deleted.
	feeds                 []clickhouse.Feed
	versioned, tombstoned bool
}

func (s *sink) newPlan(server *clickhouse.Server, b *binding, actual *clickhouse.Table) (*plan, error) {
	p := &plan{binding: b, server: server, actual: actual}
	var errs []error
	feed := func(from int, of table.Type, at int) bool {
		if at < 0 || actual.Columns[at].Generated || slices.ContainsFunc(p.feeds, func(f clickhouse.Feed) bool { return f.To.Name == actual.Columns[at].Name }) {
			return false
		}
		f, err := clickhouse.NewFeed(from, of, actual.Columns[at])
		if p.feeds = append(p.feeds, f); err != nil {
			errs = append(errs, s.At("table").Errorf("in %s, %v", actual.Name, err).Suggest("change the column, or convert the value with a Sql transform"))
		}
		return true
	}
	for i, at := range placesIn(actual, b.want) {
		if feed(i, b.want.Columns[i].Type, at); at < 0 {
			errs = append(errs, s.At("table").Errorf("%s has no column %q", actual.Name, b.want.Columns[i].Name).Suggest("add it there, or leave it out with a Filter transform"))
		}
	}
	if version := actual.Find(actual.Version); version >= 0 && (b.source.Changelog || actual.Version == clickhouse.VersionColumn) {
		if p.versioned = feed(len(b.want.Columns), table.Of(table.BigInt), version); p.versioned && !actual.Columns[version].Type.Counts() {
			errs = append(errs, s.At("table").Errorf("%s takes its versions from %s, which the rows lack", actual.Name, actual.Version).Suggest("make that column UInt64, and Nexus fills it"))
		}
	}
	if p.tombstoned = feed(len(b.want.Columns)+1, table.Of(table.SmallInt), actual.Find(actual.Tombstone())); b.source.Changelog && !p.tombstoned {
		errs = append(errs, s.At("table").Errorf("Nexus must fill %s of %s to mark deleted rows", actual.Tombstone(), actual.Name).Suggest("rename the source's column of that name"))
	}
	if len(p.feeds) == 0 && errs == nil {
		errs = append(errs, s.At("table").Errorf("%s computes every column that the rows have", actual.Name))
	}
	return p, errors.Join(errs...)
}

func (s *sink) planOf(ctx context.Context, b *binding) (*plan, error) {
	s.mu.Lock()
	p := b.plan
	s.mu.Unlock()
	if p != nil {
		return p, nil
	}
	server, actual, err := s.describe(ctx, b.want.Name)
	switch {
	case err != nil:
		return nil, err
	case actual == nil:
		return nil, s.missingTable(b)
	case b.upserts:
		err = s.checkReplacing(b, actual)
	default:
		if reason := repeats(server, actual); reason != "" {
			s.env.Warn(s.At("table").Warnf("a resume after a crash may double the rows of the last inserts into %s: %s", actual.Name, reason))
		}
	}
	if err == nil {
		p, err = s.newPlan(server, b, actual)
	}
	if err == nil && p.versioned {
		err = s.passVersions(ctx, actual)
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	b.plan = p
	return p, nil
}

// passVersions makes the next version greater than any in a table, whatever the clocks say.
func (s *sink) passVersions(ctx context.Context, actual *clickhouse.Table) error {
	return s.try(ctx, func(server *clickhouse.Server) error {
		rows, err := server.Texts(ctx, fmt.Sprintf("SELECT toString(max(%s)) FROM %s", clickhouse.Quote(actual.Version), clickhouse.Path(actual.Name)))
		s.version.Add(max(0, max(database.FirstNumber(rows), time.Now().UnixNano())-s.version.Load()))
		return err
	})
}

// repeats says why a table would take a repeated insert twice, or nothing if it would not.
func repeats(server *clickhouse.Server, t *clickhouse.Table) string {
	switch {
	case !server.Deduplicates():
		return "ClickHouse " + server.Version + " cannot tell a repeated insert; use 22.2 or later, or a ReplacingMergeTree that is sorted by a key"
	case t.Distributed:
		return "a Distributed table cannot tell a repeated insert; write to a replicated table, or use support_upsert"
	case t.WindowSetting == "":
		return "the engine " + t.Engine + " cannot tell a repeated insert; use a MergeTree"
	case t.Window == 0:
		return fmt.Sprintf("it remembers none; run ALTER TABLE %s MODIFY SETTING %s = %d", t.Name, t.WindowSetting, window)
	}
	return ""
}

// namesIn finds the names in an expression, and a bracket after that of a function.
var namesIn = regexp.MustCompile("'[^']*'|`[^`]*`|\\b[A-Za-z_]\\w*\\(?")

// checkReplacing makes sure that a table holds one row for each key.
func (s *sink) checkReplacing(b *binding, actual *clickhouse.Table) error {
	var key []string
	places := placesIn(actual, b.want)
	for _, column := range b.key() {
		if key = append(key, b.want.Columns[column].Name); places[column] >= 0 {
			key[len(key)-1] = actual.Columns[places[column]].Name
		}
	}
	beyondKey := func(expression string) bool {
		return !slices.Contains(key, expression) && slices.ContainsFunc(namesIn.FindAllString(expression, -1), func(name string) bool {
			return name[0] != '\'' && !strings.HasSuffix(name, "(") && !slices.Contains(key, strings.Trim(name, "`"))
		})
	}
	needed := fmt.Sprintf("create it with %s UInt64, %s UInt8 and ENGINE = ReplacingMergeTree(%[1]s, %[2]s) ORDER BY (%s), or let Nexus: schema_save_mode = %s and --fresh",
		clickhouse.VersionColumn, clickhouse.DeletedColumn, strings.Join(key, ", "), database.Recreate)
	at := s.At("table")
	switch {
	case !actual.Replaces():
		return at.Errorf("%s is a %s, which would keep each version of a row", actual.Name, actual.Engine).Suggest("%s", needed)
	case b.source.Changelog && actual.Tombstone() == "":
		return at.Errorf("%s has no column that marks deleted rows", actual.Name).Suggest("%s", needed)
	case slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(actual.SortingKey, name) }) || slices.ContainsFunc(actual.SortingKey, beyondKey):
		return at.Errorf("%s replaces rows by (%s), and their key is (%s)", actual.Name, strings.Join(actual.SortingKey, ", "), strings.Join(key, ", ")).
			Suggest("if those columns tell rows apart too, list them in primary_key; otherwise %s", needed)
	case actual.Distributed && (beyondKey(actual.Sharding) || strings.Contains(actual.Sharding, "rand")):
		return at.Errorf("%s is sharded by %s, which would part the versions of a row", actual.Name, actual.Sharding).Suggest("shard it by a hash of the key")
	case b.source.Changelog && actual.Deleted == "":
		s.env.Warn(at.Warnf("SELECT ... FINAL shows the deleted rows of %s, unless it has WHERE %s = 0", actual.Name, clickhouse.DeletedColumn).
			Suggest("from ClickHouse 23.2 on, ReplacingMergeTree(%s, %s) hides them", clickhouse.VersionColumn, clickhouse.DeletedColumn))
	}
	return nil
}

func (s *sink) missingTable(b *binding) error {
	return s.At("schema_save_mode").Errorf("there is no table %s", b.want.Name).Suggest("create it, or set schema_save_mode = %s", database.CreateMissing)
}

// Stored implements sdk.Verifiable.
func (s *sink) Stored(ctx context.Context, t *table.Table) (stored sdk.Stored, err error) {
	b := s.bindingOf(t)
	if stored.Unique = b.key(); b.upserts {
		stored.Key, stored.Unique = b.key(), nil
	}
	stored.Read = func(ctx context.Context, emit func(table.Batch) error) error {
		server, actual, err := s.describe(ctx, b.want.Name)
		if actual == nil || err != nil {
			return err
		}
		selection := clickhouse.Selection{From: actual.Live()}
		for i, at := range placesIn(actual, b.want) {
			if at < 0 {
				return fmt.Errorf("%s has no column %q", actual.Name, b.want.Columns[i].Name)
			}
			c := actual.Columns[at]
			c.Type.ReadLike(b.want.Columns[i].Type)
			selection.Columns = append(selection.Columns, c)
		}
		selection.Table = clickhouse.TableOf(actual.Name, selection.Columns)
		return server.SelectAll(ctx, selection, emit)
	}
	return stored, ctx.Err()
}
