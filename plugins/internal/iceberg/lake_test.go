package iceberg_test

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/iceberg"
	"nexus/plugins/internal/icebergcatalog"
	"nexus/plugins/internal/scalar"
	sink "nexus/plugins/sink/iceberg"
	source "nexus/plugins/source/iceberg"
	"nexus/plugins/transform/sql"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

const (
	batch  = "env { parallelism = 2 }\n"
	stream = "env { job.mode = STREAMING, parallelism = 2, checkpoint.interval = 5 }\n"
	byID   = "iceberg.table.primary-keys = id, iceberg.table.upsert-mode-enabled = true\n"
)

// lake is a Hadoop catalog with the table db.t.
type lake struct {
	*testing.T
	*iceberg.Table
	dir        string
	config     string
	connection *iceberg.Connection
}

func newLake(t *testing.T) *lake {
	l := &lake{T: t, dir: t.TempDir()}
	l.config = fmt.Sprintf("type = hadoop, warehouse = %q", l.dir)
	l.connection = &iceberg.Connection{Options: icebergcatalog.Options{Config: map[string]string{"type": "hadoop", "warehouse": l.dir}}}
	l.Table = iceberg.NewTable(l.connection, table.ParseName("db.t"))
	t.Cleanup(func() { _ = l.connection.Close() })
	return l
}

func (l *lake) options(more string) string {
	return fmt.Sprintf("iceberg.catalog.config { %s }, namespace = db, table = t\n%s\n", l.config, more)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (l *lake) version() *iceberg.Version { return must(l.Load(l.Context())) }

func (l *lake) head() int64 { return l.version().Meta.CurrentSnapshot().SnapshotID }

func (l *lake) snapshots() int {
	v, err := l.Load(l.Context())
	if err != nil {
		return 0
	}
	return len(v.Meta.Snapshots())
}

// files counts the live data and delete files.
func (l *lake) files() (data, deletes int) {
	v := l.version()
	live := must(v.Live(v.Head(iceberg.MainBranch)))
	data = len(iceberg.Select(live, (*iceberg.File).IsData))
	return data, len(live) - data
}

// stored lists the Parquet files on disk.
func (l *lake) stored() (paths []string) {
	_ = filepath.WalkDir(l.dir, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".parquet") {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func (l *lake) compact() {
	l.Helper()
	if err := (&iceberg.Compaction{Table: l.Table, Branch: iceberg.MainBranch, Thorough: true}).Run(l.Context()); err != nil {
		l.Fatal(err)
	}
}

func (l *lake) expire(keep int) { must(l.Expire(l.Context(), time.Now().Add(time.Hour), keep)) }

// act is one step of a script: a batch, a new version of a table, or something that the test does.
type act struct {
	table.Batch
	alter *table.Table
	call  func(context.Context)
}

// script is a source of one split, which announces the table of its first act.
type script []act

func (s script) Tables(_ context.Context, saved []*table.Table) (tables []*table.Table, _ error) {
	for _, a := range s {
		version := cmp.Or(a.alter, a.Table)
		if version == nil {
			continue
		}
		at := slices.IndexFunc(tables, func(t *table.Table) bool { return t.Name == version.Name })
		if at < 0 {
			tables = append(tables, version)
		} else if slices.ContainsFunc(saved, version.Same) {
			tables[at] = version
		}
	}
	return tables, nil
}

func (s script) Plan(_ context.Context, progress sdk.Progress[int]) (plan sdk.Plan[int], _ error) {
	if plan.Done = true; progress.First {
		plan.Add = []sdk.Split[int]{{ID: "all"}}
	}
	return plan, nil
}

func (s script) Read(ctx context.Context, next int, out sdk.Emitter[int]) (err error) {
	for ; next < len(s) && err == nil; next++ {
		switch a := s[next]; {
		case a.alter != nil:
			err = out.Alter(a.alter, next+1)
		case a.call != nil:
			a.call(ctx)
			err = context.Cause(ctx)
		default:
			if err = out.Emit(a.Batch); err == nil {
				err = out.Mark(next + 1)
			}
		}
	}
	return err
}

func (l *lake) job(env, options string, acts ...act) *sdktest.Job {
	plugin := sdk.NewSource("Script", "", func(struct{}, sdk.Env) (sdk.Source[int], error) { return script(acts), nil })
	return &sdktest.Job{
		Text:    env + "source { Script {} }\nsink { Iceberg { " + l.options(options) + " } }",
		Plugins: []sdk.Plugin{plugin, sink.Plugin}, Store: sdktest.Store{Dir: l.TempDir()},
	}
}

func (l *lake) write(env, options string, acts ...act) sdktest.Result {
	return l.job(env, options, acts...).Run(l.Context())
}

func (l *lake) reader(env, options, transforms string) (*sdktest.Job, *sdktest.Collector) {
	c := new(sdktest.Collector)
	return &sdktest.Job{
		Text:    env + "source { Iceberg { " + l.options(options) + " } }\ntransform { " + transforms + " }\nsink { Collect {} }",
		Plugins: []sdk.Plugin{source.Plugin, sql.Plugin, c.Plugin()},
	}, c
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

func (l *lake) read(options string) []string {
	l.Helper()
	job, c := l.reader(batch, options, "")
	job.Run(l.Context()).Must(l.T)
	return sorted(c.Rows())
}

// has checks the table's rows, each as its values between bars.
func (l *lake) has(options string, rows ...string) {
	l.Helper()
	sdktest.Equal(l.T, "rows", l.read(options), inserts(rows...))
}

func inserts(rows ...string) (lines []string) {
	for _, row := range rows {
		lines = append(lines, "+I "+row)
	}
	return sorted(lines)
}

// rows makes a batch from lines such as "1|pear" and "-D 1|(null)".
func rows(t *table.Table, lines ...string) act {
	built := table.NewRows(t)
	for _, line := range lines {
		kind := table.Insert
		for k := range table.Delete + 1 {
			if rest, found := strings.CutPrefix(line, k.Symbol()+" "); found {
				kind, line = k, rest
			}
		}
		for i, text := range strings.Split(line, "|") {
			parse := scalar.NewParser
			if t.Columns[i].Type.Nested() {
				parse = func(t table.Type, _ scalar.Style) scalar.Parser { return format.NewJSONParser(t) }
			}
			if text == "(null)" {
				built.Columns[i].Null()
			} else if t.Columns[i].Type.ID == table.Bytes {
				built.Columns[i].String(text)
			} else if err := parse(t.Columns[i].Type, scalar.Style{})(built.Columns[i], []byte(text)); err != nil {
				panic(err)
			}
		}
		built.End(kind)
	}
	return act{Batch: built.Batch()}
}

// changelog makes a table with the key id.
func changelog(columns string) *table.Table {
	t := sdktest.Table("shop.t", columns)
	t.Changelog, t.PrimaryKey, t.Columns[0].NotNull = true, table.KeyOf("", "id"), true
	return t
}

func waitFor(ctx context.Context, holds func() bool) {
	for !holds() && sdk.Sleep(ctx, 2*time.Millisecond) == nil { //nolint:revive // the test is the work
	}
}

// committed waits until the table has some snapshots.
func (l *lake) committed(snapshots int) act {
	return act{call: func(ctx context.Context) { waitFor(ctx, func() bool { return l.snapshots() >= snapshots }) }}
}

func then(do func()) act { return act{call: func(context.Context) { do() }} }

func counted(result sdktest.Result, counter string) (sum int64) {
	for _, plugin := range result.Report.Status.Stages {
		sum += plugin.Counters[counter]
	}
	return sum
}
