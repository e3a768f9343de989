package iceberg

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"nexus/plugins/internal/parquetfile"
	"nexus/table"
)

// stream writes the rows of one partition, in order, into files of about the target size.
type stream struct {
	version   *Version
	layout    *Layout
	partition Partition
	files     []ice.DataFile

	// The open file.
	path   string
	out    *countingWriter
	writer *parquetfile.Writer
}

type countingWriter struct {
	io.WriteCloser
	bytes int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	w.bytes += int64(len(data))
	return w.WriteCloser.Write(data)
}

func (v *Version) create(path string) (*countingWriter, error) {
	out, err := v.io.Create(path)
	if err != nil {
		return nil, fmt.Errorf("cannot write to table %s: %w", v.Name, err)
	}
	return &countingWriter{WriteCloser: out}, nil
}

func (s *stream) open() (err error) {
	suffix := ".parquet"
	if s.layout.content != ice.EntryContentData {
		suffix = "-deletes.parquet"
	}
	if s.path = s.version.location("data", ownPrefix+uuid.NewString()+suffix); s.version.Creating != nil {
		if err := s.version.Creating(s.version.Name, s.path); err != nil {
			return err
		}
	}
	if s.out, err = s.version.create(s.path); err == nil {
		s.writer = s.layout.parquet.NewWriter(s.out)
	}
	return err
}

func (s *stream) write(b table.Batch) error {
	if b.Len() == 0 {
		return nil
	}
	if s.writer == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	switch s.writer.Write(b); {
	case s.writer.Size() >= s.layout.fileBytes:
		return s.close()
	case int64(s.writer.Held()) >= s.layout.groupBytes:
		return s.flush()
	}
	return nil
}

func (s *stream) held() int {
	if s.writer == nil {
		return 0
	}
	return s.writer.Held()
}

func (s *stream) flush() error {
	if err := s.writer.Flush(); err != nil {
		return fmt.Errorf("cannot write %s: %w", s.path, err)
	}
	return nil
}

// close ends the open file. More rows may follow.
func (s *stream) close() error {
	writer := s.writer
	if writer == nil {
		return nil
	}
	s.writer = nil
	if err := errors.Join(writer.Close(), s.out.Close()); err != nil {
		return fmt.Errorf("cannot write %s: %w", s.path, err)
	}
	var rows int64
	for _, group := range writer.Groups() {
		rows += group.Rows
	}
	spec, err := s.version.spec(s.partition.Spec)
	if err != nil {
		return err
	}
	file, err := ice.NewDataFileBuilder(spec, s.layout.content, s.path, ice.ParquetFile, s.partition.values, nil, nil, rows, s.out.bytes)
	if err != nil {
		return err
	}
	if s.layout.addMetrics(file, writer.Groups()); s.layout.content == ice.EntryContentEqDeletes {
		file.EqualityFieldIDs(idsOf(s.layout.fields))
	}
	s.files, s.out = append(s.files, file.Build()), nil
	return nil
}

// abandon lets go of the open file.
func (s *stream) abandon() {
	if s.writer == nil {
		return
	}
	s.writer = nil
	if upload, ok := s.out.WriteCloser.(interface{ Abort() }); ok {
		upload.Abort()
	} else {
		_ = s.out.Close()
	}
}

func idsOf(fields []ice.NestedField) []int {
	ids := make([]int, len(fields))
	for i, f := range fields {
		ids[i] = f.ID
	}
	return ids
}

// deadRows is the rows to delete in some data files. A position may be listed twice.
type deadRows map[*File][]int64

// writePositions writes one position delete file for each partition.
func (v *Version) writePositions(dead deadRows, settings Settings) ([]ice.DataFile, error) {
	const batchRows = 4096
	settings.fileBytes = max(settings.fileBytes, settings.groupBytes)
	layout, err := NewLayout(v.Name, []ice.NestedField{pathField, positionField}, settings)
	if err != nil {
		return nil, err
	}
	layout.content = ice.EntryContentPosDeletes
	partitions := byPartition(slices.SortedFunc(maps.Keys(dead), func(a, b *File) int { return cmp.Compare(a.Path, b.Path) }))
	written := make([][]ice.DataFile, len(partitions))
	err = inParallel(len(partitions), func(i int) error {
		s := &stream{version: v, layout: layout, partition: partitions[i][0].Partition}
		defer s.abandon()
		for _, f := range partitions[i] {
			slices.Sort(dead[f])
			for positions := range slices.Chunk(slices.Compact(dead[f]), batchRows) {
				rows := table.NewRows(layout.table)
				rows.Columns[0].Reserve(len(positions), len(positions)*len(f.Path))
				for _, position := range positions {
					rows.Columns[0].String(f.Path)
					rows.Columns[1].Int(position)
					rows.End(table.Insert)
				}
				if err := s.write(rows.Batch()); err != nil {
					return err
				}
			}
		}
		err := s.close()
		written[i] = s.files
		return err
	})
	return slices.Concat(written...), err
}

// byPartition groups files, and keeps their order.
func byPartition(files []*File) (groups [][]*File) {
	places := map[string]int{}
	for _, f := range files {
		at, ok := places[f.Key]
		if !ok {
			at, places[f.Key], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], f)
	}
	return groups
}
