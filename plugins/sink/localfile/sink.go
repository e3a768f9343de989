// Package localfile is the LocalFile sink. Writers stage files in a hidden folder inside their
// target, and a commit renames them into place.
package localfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"nexus/plugins/internal/files"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the LocalFile sink.
var Plugin = sdk.NewSink("LocalFile", "Writes CSV, text, JSON and Parquet files, exactly once.", open)

// streamingInterval keeps a stream from making a file a second.
const streamingInterval = 10 * time.Second

type sink struct {
	Options
	env sdk.Env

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

func open(o Options, env sdk.Env) (sdk.Sink, error) {
	s := &sink{Options: o, env: env, bindings: map[*table.Table]*binding{}, outputs: map[string][]*output{}}
	if err := s.check(env); err != nil {
		return nil, err
	}
	var err error
	s.Path, err = filepath.Abs(s.Path)
	return s, err
}

// Target has all that must not differ between the files of one run.
func (s *sink) Target() string { return fmt.Sprintf("%s (%s)", s.Path, s.Format) }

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
	return sdk.Route{Target: b.folder, Single: s.SingleFile}, nil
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

// Check reports what the save modes would refuse, and folders that cannot be made.
func (s *sink) Check(context.Context) error {
	var errs []error
	for _, folder := range s.folders() {
		_, err := s.existingFiles(folder)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// existingFiles applies the save modes that refuse, and lists the files that the others would drop.
func (s *sink) existingFiles(folder string) ([]oldFile, error) {
	info, err := os.Stat(folder)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && s.SchemaMode == "ERROR_WHEN_SCHEMA_NOT_EXIST":
		return nil, fmt.Errorf("the folder %s does not exist; create it, or change schema_save_mode", folder)
	case missing:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("%w; check path", err)
	case !info.IsDir():
		return nil, fmt.Errorf("%s is a file, and path names a folder; for one file of that name, set single_file_mode and file_name_expression", folder)
	}
	drops := s.DataMode == "DROP_DATA" || s.SchemaMode == "RECREATE_SCHEMA"
	if !drops && s.DataMode == "APPEND_DATA" {
		return nil, nil
	}
	existing, err := listVisible(folder)
	if err == nil && !drops && len(existing) > 0 {
		return nil, fmt.Errorf("%s already holds files, such as %s; empty it, or change data_save_mode", folder, existing[0].Path)
	}
	return existing, err
}

func (s *sink) Migrate(_ context.Context, change sdk.Change) error {
	out := s.bindingOf(change.To).output
	switch changed := change.From != nil && !change.From.RowType().Equal(change.To.RowType()); {
	case changed && change.Edited && !s.env.Streaming:
		return sdk.Stale(fmt.Errorf("the columns of table %s have changed since the job started, so its files would differ", change.To.Name))
	case changed && !s.Evolves:
		return sdk.Permanent(fmt.Errorf("the columns of table %s have changed; set schema_evolution_enabled = true to go on in new files", change.To.Name))
	case !change.NewTarget:
		return nil
	}
	existing, err := s.existingFiles(out.folder)
	if err != nil {
		return sdk.Permanent(err)
	}
	area := s.staging(out.folder, change.Owner)
	if err := sdk.MakeDirs(out.folder, folderMode); err != nil {
		return fmt.Errorf("%w; check path", err)
	}
	if len(existing) > 0 {
		if err := area.planDrop(existing); err != nil {
			return err
		}
	}
	if s.EmptyFile {
		return s.stageEmptyFile(area, out)
	}
	return nil
}
