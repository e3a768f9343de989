// Package iceberg is the Iceberg source. A scan of one snapshot is cut into splits by its manifests. What
// comes after a snapshot is one split for each table, which takes the later ones in order.
package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Iceberg source.
var Plugin = sdk.NewSource("Iceberg", "Reads Apache Iceberg tables: now, as they were, or as a stream of their commits.", open)

// work is what remains of a split. It is saved in checkpoints.
type work struct {
	Table table.Name `json:"table"`
	// Snapshot is the one to scan, or else the one that is being followed, if any.
	Snapshot int64 `json:"snapshot,omitempty"`
	// A scan reads the live files of one manifest from File and before End. For a follower, File counts steps.
	Manifest int `json:"manifest,omitempty"`
	File     int `json:"file,omitempty"`
	End      int `json:"end,omitempty"`
	// Of that file it reads a span, which without To is all of it from Row on.
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to,omitempty"`
	Row  int64 `json:"row,omitempty"`

	Follow *position `json:"follow,omitempty"`
}

// position is a place in a table's history.
type position struct {
	// After is the last snapshot that was read, or 0, and Sequence its sequence number.
	After    int64 `json:"after,omitempty"`
	Sequence int64 `json:"sequence,omitempty"`
	// Until is the last snapshot to read, or 0 for a stream.
	Until int64 `json:"until,omitempty"`
}

// memo has an entry for each table that is planned: where to follow it from once its scan is over, or nil.
type memo map[string]*position

type source struct {
	Options
	env     sdk.Env
	catalog iceberg.Connection
	tables  []*sourceTable
}

func open(o Options, env sdk.Env) (sdk.Source[work], error) {
	s := &source{Options: o, env: env}
	s.catalog.Options = o.Catalog
	var problems sdk.Problems
	problems.Add(o.At("iceberg.catalog.config"), o.Catalog.Check(env))
	blocks := o.Tables
	if len(blocks) == 0 {
		blocks = []TableOptions{o.TableOptions}
	}
	for _, block := range blocks {
		block = sdk.Inherit(block, o.TableOptions)
		name := table.Name{Database: block.Namespace, Table: block.Table}
		if s.find(name) != nil {
			problems = append(problems, block.At("table").Errorf("table %s is listed twice", name).Suggest("list it once"))
		}
		t := &sourceTable{TableOptions: block, source: s, Table: iceberg.NewTable(&s.catalog, name)}
		problems.Add(block.At("query"), t.parseQuery())
		s.tables, problems = append(s.tables, t), append(problems, block.check(env)...)
	}
	return s, problems.Err()
}

func (s *source) Target() string {
	if s.Has("table_list") {
		return s.Catalog.Target()
	}
	return fmt.Sprintf("%s %s@%s", s.Catalog.Target(), s.tables[0].Name, s.tables[0].branch())
}

func (s *source) Close() error { return s.catalog.Close() }

func (s *source) find(name table.Name) *sourceTable {
	if i := slices.IndexFunc(s.tables, func(t *sourceTable) bool { return t.Name == name }); i >= 0 {
		return s.tables[i]
	}
	return nil
}

func (s *source) Tables(ctx context.Context, _ []*table.Table) (tables []*table.Table, _ error) {
	if s.env.Offline {
		return nil, sdk.ErrOffline
	}
	var errs []error
	for _, t := range s.tables {
		if err := t.describe(ctx); err != nil {
			errs = append(errs, err)
		} else {
			tables = append(tables, t.view.out)
		}
	}
	return tables, errors.Join(errs...)
}

// Prune and SkipUnless have nothing to add to a query of the source's own.
func (s *source) Prune(whole *table.Table, used []int) *table.Table {
	t := s.find(whole.Name)
	if t.query != nil {
		return nil
	}
	t.view.narrow(used)
	return t.view.out
}

func (s *source) SkipUnless(whole *table.Table, needed sdk.Condition) {
	if t := s.find(whole.Name); t.query == nil {
		t.view.skipUnless(t.first, needed)
	}
}

func (s *source) Plan(ctx context.Context, progress sdk.Progress[work]) (plan sdk.Plan[work], err error) {
	before, now := memo{}, memo{}
	if progress.Memo != nil {
		if err := json.Unmarshal(progress.Memo, &before); err != nil {
			return plan, sdk.Stale(fmt.Errorf("the saved plan does not fit this plugin: %w", err))
		}
	}
	scanning := map[table.Name]bool{}
	for _, split := range progress.Open {
		if scanning[split.Work.Table] = true; s.find(split.Work.Table) == nil {
			plan.Drop = append(plan.Drop, split.ID)
		}
	}
	plan.Done = true
	for _, t := range s.tables {
		next, planned := before[t.Name.String()]
		if !planned {
			var scans []sdk.Split[work]
			if scans, next, err = t.plan(ctx); err != nil {
				return plan, err
			}
			plan.Add, scanning[t.Name] = append(plan.Add, scans...), scans != nil
		}
		if next != nil && !scanning[t.Name] {
			plan.Add = append(plan.Add, sdk.Split[work]{ID: t.Name.String(), Work: work{Table: t.Name, Follow: next}, Endless: next.Until == 0})
			next = nil
		}
		now[t.Name.String()], plan.Done = next, plan.Done && next == nil
	}
	plan.Memo, err = json.Marshal(now)
	return plan, err
}

func (s *source) Read(ctx context.Context, w work, out sdk.Emitter[work]) error {
	if w.Follow != nil {
		return s.find(w.Table).follow(ctx, w, out)
	}
	return s.find(w.Table).read(ctx, w, out)
}
