// Package localfile is the LocalFile sink, and the S3File and HdfsFile sinks, which differ only in
// where their files go. Writers stage files in a hidden folder inside their target, and a commit
// renames them into place. A file for a server is written in the job's folder, and sent when it is whole.
package localfile

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"nexus/plugins/internal/files"
	"nexus/sdk"
	"nexus/table"
)

// The sinks.
var (
	Plugin = sdk.NewSink("LocalFile", "Writes CSV, text, JSON and Parquet files, exactly once.",
		func(o Options, env sdk.Env) (sdk.Sink, error) { return open(o, &files.Place{}, env) })
	S3Plugin   = sdk.NewSink("S3File", "Writes CSV, text, JSON and Parquet files to S3, exactly once.", openRemote[files.S3Options])
	HDFSPlugin = sdk.NewSink("HdfsFile", "Writes CSV, text, JSON and Parquet files to HDFS, exactly once.", openRemote[files.HDFSOptions])
)

type remoteOptions[P files.Placer] struct {
	Where P `inline:"true"`
	Options
}

func openRemote[P files.Placer](o remoteOptions[P], env sdk.Env) (sdk.Sink, error) {
	where, err := o.Where.Place(o.Written, env)
	if err != nil {
		return nil, err
	}
	return open(o.Options, where, env)
}

// streamingInterval keeps a stream from making a file a second.
const streamingInterval = 10 * time.Second

type sink struct {
	Options
	env   sdk.Env
	where *files.Place

	mu       sync.RWMutex
	bindings map[*table.Table]*binding
	// outputs lists what goes to each folder.
	outputs map[string][]*output
}

// output is rows with the same columns in one folder, which can share a file.
type output struct {
	folder string
	table  *table.Table
	// name is file_name_expression with the table's placeholders filled.
	name string
}

// binding is how the rows of one input table become an output.
type binding struct {
	*output
	columns     []int
	partitioner *partitioner
}

func open(o Options, where *files.Place, env sdk.Env) (sdk.Sink, error) {
	s := &sink{Options: o, env: env, where: where, bindings: map[*table.Table]*binding{}, outputs: map[string][]*output{}}
	if err := s.check(where, env); err != nil {
		return nil, err
	}
	if !where.Remote() {
		s.Path = where.Name(s.Path)
	}
	return s, nil
}

func (s *sink) Close() error { return s.where.Close() }

// Target has all that must not differ between the files of one run.
func (s *sink) Target() string { return fmt.Sprintf("%s (%s)", s.where.Name(s.Path), s.Format) }

func (s *sink) Pace() sdk.Pace {
	if s.SingleFile {
		return sdk.Pace{Interval: sdk.Never, AtEnd: true}
	}
	return sdk.Pace{Interval: streamingInterval, AtEnd: true}
}

func fillTable(text string, t *table.Table) string {
	return sdk.Expand(text, func(name string) (string, bool) {
		value, known := sdk.Placeholder(t, name)
		return string(files.AppendEscaped(nil, []byte(value))), known
	})
}

func (s *sink) Bind(_ context.Context, t *table.Table) (sdk.Route, error) {
	b := &binding{}
	var problems sdk.Problems
	names := t.ColumnNames()
	if len(s.Columns) > 0 {
		names = s.Columns
	}
	var err error
	b.columns, err = sdk.Columns(t, names, s.At("sink_columns"))
	problems.Add(s.At("sink_columns"), err)
	b.partitioner, err = newPartitioner(t, &s.Options)
	if problems.Add(s.At("partition_by"), err); problems.Failed() {
		return sdk.Route{}, problems
	}
	if b.partitioner != nil && !s.KeepPartition {
		b.columns = slices.DeleteFunc(b.columns, func(c int) bool { return slices.Contains(b.partitioner.columns, c) })
		if len(b.columns) == 0 {
			return sdk.Route{}, s.At("partition_by").Errorf("no column is left for the files").Suggest("set is_partition_field_write_in_file = true")
		}
	}
	b.output = &output{folder: filepath.Clean(fillTable(s.Path, t)), table: t.Project(b.columns, nil), name: fillTable(s.Name, t)}
	if s.Format != parquetFormat {
		if _, err := newLineEncoder(b.table, &s.Options); err != nil {
			return sdk.Route{}, s.At("file_format_type").Errorf("%v", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.outputs[b.folder], b.sameAs); i >= 0 && !s.holdsChanges() { // a change names its table
		b.output = s.outputs[b.folder][i]
	} else {
		s.outputs[b.folder] = append(s.outputs[b.folder], b.output)
	}
	s.bindings[t] = b
	return sdk.Route{Target: s.where.Name(b.folder), Single: s.SingleFile}, nil
}

func (o *output) sameAs(other *output) bool {
	return o.name == other.name && o.table.RowType().Equal(other.table.RowType())
}

func (s *sink) bindingOf(t *table.Table) *binding {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.bindings[t]
}

func (s *sink) folders() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.outputs))
}
