// Package clickhouse is the Clickhouse source.
package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/database"
	"nexus/plugins/internal/flaw"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Clickhouse source.
var Plugin = sdk.NewSource("Clickhouse", "Reads tables and queries of ClickHouse.", open)

// Options are the options of the Clickhouse source.
type Options struct {
	Connection clickhouse.Options `inline:"true"`
	Database   string             `option:"database" doc:"The database of a table whose name has none."`
	TableOptions
	Tables []TableOptions `option:"table_list" summary:"true" doc:"Several tables, each a block of the options from table_path to here."`
}

// TableOptions say what one table is.
type TableOptions struct {
	sdk.Written
	Path       string   `option:"table_path" doc:"The table, as database.table. Beside sql, it only names the rows."`
	Query      string   `option:"sql" doc:"A SELECT to read in place of the whole table."`
	Filter     string   `option:"filter_query" doc:"A condition that the rows must meet."`
	Partitions []string `option:"partition_list" doc:"The partitions to read, as system.parts spells them."`
	Binary     []string `option:"binary_fields" doc:"String columns to read as bytes, because they need not be UTF-8."`
	BatchRows  int      `option:"batch_size" min:"1" tuning:"true" doc:"The most rows of one batch."`

	_ struct{} `inert:"split.size,split_size" doc:"a table is cut by its sorting key, because parts may merge while they are read"`
}

// work is the rows of a table that meet a condition. They come in no order, so a split is read whole.
type work struct {
	Table string `json:"table"`
	Where string `json:"where,omitempty"`
}

func (w work) TableName() string { return w.Table }
func (work) Whole() bool         { return true }

type source struct {
	Options
	env    sdk.Env
	client *clickhouse.Client
	blocks []TableOptions
	inputs []*input
}

func open(o Options, env sdk.Env) (sdk.Source[work], error) {
	s := &source{Options: o, env: env}
	login, err := o.Connection.Login()
	if err != nil {
		return nil, err
	}
	if s.client, err = clickhouse.NewClient(login, o.Database, env); err != nil {
		return nil, err
	}
	var problems sdk.Problems
	s.blocks, problems = database.Blocks(o.Written, o.TableOptions, o.Tables)
	for _, block := range s.blocks {
		if block.Path == "" && block.Query == "" {
			problems = append(problems, block.At("table_path").Errorf("Clickhouse needs a table").Suggest("add table_path or sql"))
		}
		if block.Query != "" && block.Partitions != nil {
			problems = append(problems, block.At("partition_list").Errorf("a query has no partitions").Suggest("put the condition in its WHERE"))
		}
	}
	return s, problems.Err()
}

// Target has all that decides which rows a saved split stands for.
func (s *source) Target() string {
	return strings.Join(strings.Fields(strings.Join(append([]string{s.client.String(), s.Database, s.Path, s.Query, s.Filter}, s.Partitions...), " ")), " ")
}

func (s *source) Close() error { return s.client.Close() }

func (s *source) Endpoints() (endpoints []string) {
	for _, in := range s.inputs {
		if in.stored != nil {
			endpoints = append(endpoints, s.client.Endpoint(in.stored.Name))
		}
	}
	return endpoints
}

func (s *source) Tables(ctx context.Context, _ []*table.Table) (tables []*table.Table, _ error) {
	if s.env.Offline {
		return nil, sdk.ErrOffline
	}
	server, err := s.client.Connect(ctx)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, block := range s.blocks {
		in, err := s.describe(ctx, server, block)
		if errs = append(errs, database.Settled(err)); err == nil {
			s.inputs, tables = append(s.inputs, in), append(tables, in.table)
		}
	}
	return tables, errors.Join(errs...)
}

func (s *source) input(name string) *input {
	if i := slices.IndexFunc(s.inputs, func(in *input) bool { return in.table.Name.String() == name }); i >= 0 {
		return s.inputs[i]
	}
	return nil
}

func (s *source) Plan(ctx context.Context, progress sdk.Progress[work]) (sdk.Plan[work], error) {
	var names []string
	for _, in := range s.inputs {
		names = append(names, in.table.Name.String())
	}
	return database.PlanTables(progress, names, func(name string) (parts []work, _ error) {
		conditions, err := s.cut(ctx, s.input(name))
		for _, condition := range conditions {
			parts = append(parts, work{name, condition})
		}
		return parts, database.Settled(err)
	})
}

func (s *source) Read(ctx context.Context, w work, out sdk.Emitter[work]) error {
	in := s.input(w.Table)
	selection := clickhouse.Selection{Columns: in.columns, Table: in.table, From: in.from(w.Where)}
	return database.Settled(in.server.Select(ctx, selection, func(b table.Batch, failures []flaw.Value) error {
		b, err := without(b, failures, out)
		rows := min(s.env.RowsAfter(b), cmp.Or(in.BatchRows, s.env.BatchRows))
		for at := 0; err == nil && at < b.Len(); at += rows {
			err = out.Emit(b.Slice(at, min(at+rows, b.Len())))
		}
		return err
	}))
}

// without rejects the rows that cannot be read, and returns the others.
func without(b table.Batch, failures []flaw.Value, out sdk.Rejecter) (table.Batch, error) {
	return flaw.Drop(b, failures, func(bad *sdk.BadRow) error {
		if bad.Origin += " (" + database.NameRow(b, []int{0}, bad.Row) + ")"; clickhouse.NotText(bad.Cause) {
			bad.Cause = fmt.Errorf("%w; list the column in binary_fields", bad.Cause)
		}
		return out.Reject(bad)
	})
}

// Prune implements sdk.Pruner.
func (s *source) Prune(whole *table.Table, used []int) *table.Table {
	in := s.input(whole.Name.String())
	if len(used) == 0 {
		used = []int{0}
	}
	used = slices.Compact(slices.Sorted(slices.Values(used)))
	var columns []clickhouse.Column
	for _, i := range used {
		columns = append(columns, in.columns[i])
	}
	in.columns, in.table = columns, whole.Project(used, nil)
	return in.table
}
