// Package jdbc is the Jdbc source.
package jdbc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/flaw"
	"nexus/plugins/internal/format"
	"nexus/plugins/internal/jdbc"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Jdbc source.
var Plugin = sdk.NewSource("Jdbc", "Reads tables and queries of MySQL, MariaDB, PostgreSQL and SQLite.", open)

// work is what remains of a part of a table: a range of its key, or else the rows that meet a condition.
type work struct {
	Table string `json:"table"`
	// Key names the columns of the bounds.
	Key   []string       `json:"key,omitempty"`
	After database.Bound `json:"after,omitempty"`
	UpTo  database.Bound `json:"upTo,omitempty"`
	Where string         `json:"where,omitempty"`
}

func (w work) TableName() string { return w.Table }
func (w work) Whole() bool       { return w.Key == nil }

type source struct {
	Options
	env    sdk.Env
	pool   *jdbc.Pool
	blocks []TableOptions
	inputs []*input
	// scans has a token for each part that Scan is reading.
	scans chan struct{}
}

func open(o Options, env sdk.Env) (sdk.Source[work], error) {
	pool, err := jdbc.NewPool(&o.Connection, env, sdk.SourceRole)
	if err != nil {
		return nil, err
	}
	pool.NarrowTinyInt = o.Narrow
	s := &source{Options: o, env: env, pool: pool, scans: make(chan struct{}, max(env.Parallelism, 1))}
	var problems sdk.Problems
	s.blocks, problems = database.Blocks(o.Written, o.TableOptions, o.Tables)
	for _, block := range s.blocks {
		if block.Path == "" && (block.Query == "" || len(s.blocks) > 1) {
			problems = append(problems, block.At("table_path").Errorf("Jdbc needs a table").Suggest("add table_path, or a query if there is just one"))
		}
		if block.Column == "" && block.Lower+block.Upper != "" {
			problems = append(problems, block.At("partition_lower_bound").Errorf("bounds need a partition_column").Suggest("add it"))
		}
		if block.Regex {
			problems.Add(block.At("table_path"), new(sdk.Pattern).UnmarshalText([]byte(block.Path)))
		}
	}
	if s.Where = strings.TrimSpace(database.Bare(o.Where, pool.System)); s.Where != "" && !startsWithWhere.MatchString(s.Where) {
		s.Where = "WHERE " + s.Where
	}
	return s, problems.Err()
}

// Target has all that decides which rows a saved split stands for.
func (s *source) Target() string {
	return strings.Join(strings.Fields(strings.Join([]string{s.pool.String(), s.Path, s.Query, s.Where}, " ")), " ")
}

func (s *source) Close() error { return s.pool.Close() }

func (s *source) Endpoints() (endpoints []string) {
	for _, in := range s.inputs {
		if in.query == "" {
			endpoints = append(endpoints, s.pool.Endpoint.Endpoint(in.stored.Name))
		}
	}
	return endpoints
}

func (s *source) Tables(ctx context.Context, _ []*table.Table) (tables []*table.Table, _ error) {
	if s.env.Offline {
		return nil, sdk.ErrOffline
	}
	var errs []error
	for _, block := range s.blocks {
		inputs, err := s.describe(ctx, block)
		s.inputs, errs = append(s.inputs, inputs...), append(errs, err)
	}
	for _, in := range s.inputs {
		tables = append(tables, in.shown)
	}
	return tables, errors.Join(errs...)
}

func (s *source) input(name string) *input {
	if i := slices.IndexFunc(s.inputs, func(in *input) bool { return in.stored.Name.String() == name }); i >= 0 {
		return s.inputs[i]
	}
	return nil
}

func (s *source) Plan(ctx context.Context, progress sdk.Progress[work]) (sdk.Plan[work], error) {
	for _, split := range progress.Open {
		in, key := s.input(split.Work.Table), split.Work.Key
		if in != nil && key != nil && (in.order == nil || !slices.Equal(key, in.order.Key.ColumnNames())) {
			return sdk.Plan[work]{}, sdk.Stale(fmt.Errorf("the key of %s is no longer %s", split.Work.Table, strings.Join(key, ", ")))
		}
	}
	var names []string
	for _, in := range s.inputs {
		names = append(names, in.stored.Name.String())
	}
	return database.PlanTables(progress, names, func(name string) ([]work, error) { return s.partsOf(ctx, s.input(name)) })
}

func (s *source) partsOf(ctx context.Context, in *input) (parts []work, err error) {
	err = s.pool.With(ctx, jdbc.Use{Database: in.stored.Name.Database}, func(conn database.Conn) (err error) {
		parts, err = s.cut(ctx, conn, in)
		return err
	})
	for i := range parts {
		parts[i].Table = in.stored.Name.String()
	}
	return parts, err
}

func (s *source) Read(ctx context.Context, w work, out sdk.Emitter[work]) error {
	in := s.input(w.Table)
	reader := s.newReader(in)
	reader.Full = func(b table.Batch) error {
		shown, err := in.show(b, reader, out.Reject)
		if err == nil {
			err = out.Emit(shown)
		}
		out.Count(b.Table.Name, sdk.NulledDates, reader.NulledDates)
		if reader.NulledDates = 0; err != nil || w.Key == nil {
			return err
		}
		if w.After, err = in.order.BoundAt(b, b.Len()-1); err != nil {
			return err
		}
		return out.Mark(w)
	}
	return s.readPart(ctx, in, w, reader)
}

func (s *source) newReader(in *input) *database.Reader {
	return &database.Reader{Rows: table.NewRows(in.stored), MostRows: s.env.BatchRows, MostBytes: s.env.BytesPerBatch(in.stored), Tolerant: s.env.Tolerant}
}

func (s *source) readPart(ctx context.Context, in *input, w work, reader *database.Reader) error {
	selection := s.selection(in)
	if w.Key != nil {
		selection = in.order.Range(w.After, w.UpTo)
		selection.Tail = s.Where
	} else if w.Where != "" {
		selection.Where = []string{w.Where}
	}
	return s.pool.With(ctx, jdbc.Use{Database: in.stored.Name.Database}, func(conn database.Conn) error { return conn.Select(ctx, selection, reader) })
}

func (s *source) selection(in *input) database.Selection {
	return database.Selection{From: in.stored.Name, Query: in.query, Tail: s.Where}
}

// show gives a reader's batch the announced types, and rejects the rows that could not be read.
func (in *input) show(b table.Batch, reader *database.Reader, reject func(*sdk.BadRow) error) (table.Batch, error) {
	flaws := reader.Flaws
	if reader.Flaws = nil; in.shown != in.stored {
		arrays := slices.Clone(b.Rows.Columns())
		for i, c := range in.shown.Columns {
			if v := b.Vector(i); v.Type.ID != c.Type.ID {
				var failed []flaw.Value
				arrays[i], failed = format.CastAll(v, c.Type)
				for _, f := range failed {
					flaws = append(flaws, flaw.Value{Row: f.Row, Cause: fmt.Errorf("column %s: %w, without handle_blob_as_string", c.Name, f.Cause)})
				}
			}
		}
		b = table.NewBatch(in.shown, arrays, b.Len())
	}
	return flaw.Drop(b, flaws, func(bad *sdk.BadRow) error {
		if key := b.Table.PrimaryKey.Names(); len(key) > 0 {
			bad.Origin = "the row " + database.NameRow(b, database.KeyIndexes(b.Table, key), bad.Row) + " of " + b.Table.Name.String()
		}
		return reject(bad)
	})
}

// Prune keeps the key, by which reading resumes. A query or condition of the job's may name any column.
func (s *source) Prune(whole *table.Table, used []int) *table.Table {
	in := s.input(whole.Name.String())
	if in.query != "" || s.Where != "" || s.BlobText {
		return nil
	}
	used = append(used, database.KeyIndexes(whole, whole.PrimaryKey.Names())...)
	if in.Column != "" {
		used = append(used, whole.Index(in.Column))
	}
	in.stored = whole.Project(slices.Compact(slices.Sorted(slices.Values(used))), nil)
	in.shown = in.stored
	return in.shown
}
