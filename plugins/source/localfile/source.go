// Package localfile is the LocalFile source, and the S3File and HdfsFile sources, which differ only in
// where their files are.
package localfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"nexus/plugins/internal/files"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the LocalFile source.
var Plugin = sdk.NewSource("LocalFile", "Reads CSV, text, JSON and Parquet files.", open)

// work is what remains of one split.
type work struct {
	Table string `json:"table"`
	File  string `json:"file"`
	// From and To are bytes of a text file, or row groups of a Parquet file. The records of a text
	// split lie between the last boundaries before these two places, unless Exact says that From is one.
	From  int64 `json:"from,omitempty"`
	To    int64 `json:"to"`
	Exact bool  `json:"exact,omitempty"`
	// Entry counts the files inside an archive, and Row the rows of the row group From.
	Entry int   `json:"entry,omitempty"`
	Row   int64 `json:"row,omitempty"`
}

type source struct {
	tables []*fileTable
	byName map[string]*fileTable
}

func open(o Options, env sdk.Env) (sdk.Source[work], error) {
	blocks, err := sdk.EachTable(o.Written, o.TableOptions, o.Tables)
	if err != nil {
		return nil, err
	}
	var tables []*fileTable
	for _, block := range blocks {
		tables = append(tables, &fileTable{TableOptions: &block, env: env, where: &files.Place{}})
	}
	return newSource(tables, env)
}

func newSource(tables []*fileTable, env sdk.Env) (*source, error) {
	var problems sdk.Problems
	s := &source{tables: tables, byName: map[string]*fileTable{}}
	for _, t := range tables {
		problems.Add(t.At("path"), t.check(t.where, env))
		s.byName[t.name()] = t
	}
	return s, problems.Err()
}

func (s *source) Close() (err error) {
	for _, t := range s.tables {
		err = errors.Join(err, t.where.Close())
	}
	return err
}

func (s *source) Target() string {
	if len(s.tables) > 1 { // tables may come and go; Plan checks each one's files
		return "tables"
	}
	return s.tables[0].where.Name(s.tables[0].Path)
}

func (s *source) Tables(ctx context.Context, _ []*table.Table) ([]*table.Table, error) {
	var tables []*table.Table
	for _, t := range s.tables {
		if err := t.describe(ctx); err != nil {
			return nil, err
		}
		if t.table != nil {
			tables = append(tables, t.table)
		}
	}
	return tables, nil
}

// Plan lists each file once per run. Its memo holds the version of every planned file, by table.
func (s *source) Plan(_ context.Context, progress sdk.Progress[work]) (plan sdk.Plan[work], err error) {
	planned := map[string]map[string]version{}
	if progress.Memo != nil {
		if err := json.Unmarshal(progress.Memo, &planned); err != nil {
			return plan, sdk.Stale(err)
		}
	}
	for _, split := range progress.Open {
		if t := s.byName[split.Work.Table]; t == nil {
			plan.Drop = append(plan.Drop, split.ID)
		} else if t.byPath[split.Work.File] == nil {
			return plan, sdk.Stale(fmt.Errorf("%s was not read to its end, and is gone", split.Work.File))
		}
	}
	for _, t := range s.tables {
		if planned[t.name()] == nil {
			planned[t.name()] = map[string]version{}
		}
		versions, size := planned[t.name()], t.splitSize()
		for _, f := range t.files {
			if before, known := versions[f.path]; known && before != f.version {
				return plan, sdk.Stale(fmt.Errorf("%s has changed since the job started", f.path))
			} else if known {
				continue
			}
			versions[f.path] = f.version
			for _, w := range t.splits(f, size) {
				plan.Add = append(plan.Add, sdk.Split[work]{ID: strings.Join([]string{w.Table, w.File, fmt.Sprint(w.From)}, ":"), Work: w})
			}
		}
	}
	plan.Done, plan.Ordered = true, true
	plan.Memo, err = json.Marshal(planned)
	return plan, err
}

func (s *source) Read(ctx context.Context, w work, out sdk.Emitter[work]) error {
	t := s.byName[w.Table]
	if t.Format == parquetFormat {
		return t.judge(t.readParquet(ctx, t.byPath[w.File], w, out))
	}
	return t.judge(t.scan(t.byPath[w.File], w, func(r *records) error { return t.readRecords(r, out) }))
}

func (t *fileTable) splitSize() int64 {
	const smallest, largest, perReader, mostSplits = 4 << 20, 32 << 20, 8, 4096
	if t.SplitSize > 0 {
		return t.SplitSize
	}
	return max(smallest, min(largest, t.size/int64(perReader*t.env.Parallelism)), t.size/mostSplits)
}

func (t *fileTable) splits(f *file, size int64) (splits []work) {
	next := work{Table: t.name(), File: f.path}
	cut := func(to int64) {
		next.To = to
		splits, next.From = append(splits, next), to
	}
	if t.Format == parquetFormat {
		var bytes int64
		for i, group := range f.rowGroups {
			if bytes += group.Bytes; bytes >= size && t.Split || i == len(f.rowGroups)-1 {
				cut(int64(i + 1))
				bytes = 0
			}
		}
		return splits
	}
	const mostPerFile = 1 << 16
	if size = max(size, f.Size/mostPerFile); f.Size > size && t.Split && t.seekable(f) {
		for pieces, i := (f.Size+size-1)/size, int64(1); i < pieces; i++ {
			cut(f.Size / pieces * i)
		}
	}
	cut(f.Size)
	return splits
}

// Prune narrows a table as read_columns does.
func (s *source) Prune(whole *table.Table, used []int) *table.Table {
	t := s.byName[whole.Name.String()]
	t.table = whole.Project(used, nil)
	return t.table
}
