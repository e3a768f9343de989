package iceberg

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	ice "github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/codec"

	"nexus/sdk"
	"nexus/table"
)

// A log lists the keys that a writer got, in order. Beside each is the stream whose next row is the
// key's new one, or noStream for a delete. So writers hold no keys in memory, and a commit can tell which
// rows are outdated, whichever writers and epochs they came from.
var streamField = ice.NestedField{ID: 2147483000, Name: "_stream", Type: ice.Int32Type{}}

const noStream = -1

func logFields(key []ice.NestedField) (fields []ice.NestedField) {
	for _, f := range key {
		f.Required = false
		fields = append(fields, f)
	}
	return append(fields, streamField)
}

// Staged is what an Output wrote. It is saved in checkpoints.
type Staged struct {
	TableUUID string `json:"uuid"`
	Format    int    `json:"format"`
	Schema    int    `json:"schema"`
	Spec      int    `json:"spec"`
	// Streams has the files of each partition in order, as manifests encode them.
	Streams [][][]byte `json:"streams,omitempty"`
	Log     *StagedLog `json:"log,omitempty"`
}

// StagedLog is the log of upserts.
type StagedLog struct {
	Path string `json:"path"`
	Rows int64  `json:"rows"`
	// Key has field IDs.
	Key []int `json:"key"`
	// Whole is as in Key.
	Whole bool `json:"whole,omitempty"`
}

func (l *StagedLog) file() *File { return &File{Path: l.Path, Rows: l.Rows, format: ice.ParquetFile} }

// Key says which earlier rows a row replaces or deletes. With the zero value, rows are only appended.
type Key struct {
	// Fields are positions.
	Fields []int
	// Whole says that there is no key: a row replaces none, and a delete takes one that equals it in the fields.
	Whole bool
}

// NewOutput starts an Output.
func (f *Fanout) NewOutput(d *Destination, key Key) (*Output, error) {
	o, err := f.newOutput(d)
	if err != nil || key.Fields == nil {
		return o, err
	}
	var fields []ice.NestedField
	for _, i := range key.Fields {
		fields = append(fields, d.fields[i])
	}
	layout, err := NewLayout(d.Version.Name, logFields(fields), Settings{codec: "snappy", fileBytes: math.MaxInt64, groupBytes: d.groupBytes})
	if err == nil {
		o.key = key
		o.log, err = f.newOutput(&Destination{Layout: layout, Version: d.Version, spec: d.spec})
	}
	return o, err
}

// Write takes some rows of a batch that a Fitter made. Of those for which deletes is true, only the key counts.
func (o *Output) Write(b table.Batch, rows []int32, deletes func(row int32) bool) error {
	if o.log == nil {
		_, err := o.write(b.Keep(rows))
		return err
	}
	present := make([]int32, 0, len(rows))
	for _, row := range rows {
		if !deletes(row) {
			present = append(present, row)
		}
	}
	numbers, err := o.write(b.Keep(present))
	if err != nil {
		return err
	}
	if o.key.Whole {
		rows, present = slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return !deletes(row) }), nil
	}
	streams := table.NewBuilder(table.Of(table.Int))
	streams.Reserve(len(rows), 0)
	for _, row := range rows {
		if len(present) == 0 || present[0] != row {
			streams.Int(noStream)
			continue
		}
		streams.Int(int64(numbers[0]))
		present, numbers = present[1:], numbers[1:]
	}
	keys := b.Project(b.Table.Project(o.key.Fields, nil), o.key.Fields).Keep(rows).Rows.Columns()
	_, err = o.log.write(table.NewBatch(o.log.destination.table, append(append([]arrow.Array{}, keys...), streams.Finish()), len(rows)))
	return err
}

// Staged describes the files, after the Fanout's Finish.
func (o *Output) Staged() (Staged, error) {
	meta := o.version.Meta
	s := Staged{TableUUID: meta.TableUUID().String(), Format: meta.Version(), Schema: meta.CurrentSchema().ID, Spec: o.destination.spec}
	spec, schema := forAvro(meta.PartitionSpec()), meta.CurrentSchema()
	for _, out := range o.outlets {
		var encoded [][]byte
		for _, f := range out.files {
			data, err := codec.EncodeDataFile(f, spec, schema, s.Format)
			if err != nil {
				return s, err
			}
			encoded = append(encoded, data)
		}
		s.Streams = append(s.Streams, encoded)
	}
	if o.log != nil && len(o.log.outlets) > 0 {
		log := o.log.outlets[0].files[0]
		s.Log = &StagedLog{log.FilePath(), log.Count(), idsOf(o.log.destination.fields[:len(o.key.Fields)]), o.key.Whole}
	}
	return s, nil
}

// Unpack returns the files of each stream.
func (v *Version) Unpack(s Staged) ([][]ice.DataFile, error) {
	if s.TableUUID != v.Meta.TableUUID().String() {
		return nil, sdk.Stale(fmt.Errorf("table %s was dropped and created again while rows were on their way to it", v.Name))
	}
	spec, err := v.spec(s.Spec)
	if err != nil {
		return nil, err
	}
	schema, streams := v.Schema(&s.Schema), make([][]ice.DataFile, len(s.Streams))
	for i, encoded := range s.Streams {
		for _, data := range encoded {
			f, err := codec.DecodeDataFile(data, spec, schema, s.Format)
			if err != nil {
				return nil, sdk.Stale(fmt.Errorf("a saved file of table %s does not fit it: %w", v.Name, err))
			}
			streams[i] = append(streams[i], f)
		}
	}
	return streams, nil
}

// CheckPresent fails if any staged file is gone, as after a clean-up of files that no snapshot has.
func (v *Version) CheckPresent(s Staged) error {
	streams, err := v.Unpack(s)
	if err != nil {
		return err
	}
	paths := PathsOf(slices.Concat(streams...))
	if s.Log != nil {
		paths = append(paths, s.Log.Path)
	}
	return inParallel(len(paths), func(i int) error {
		f, err := v.io.Open(paths[i])
		if errors.Is(err, fs.ErrNotExist) {
			return sdk.Stale(fmt.Errorf("%s, with rows that await a commit, is gone", paths[i]))
		} else if err != nil {
			return err
		}
		return f.Close()
	})
}
