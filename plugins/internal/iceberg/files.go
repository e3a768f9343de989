package iceberg

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"nexus/sdk"
)

// ownPrefix starts the name of every data and delete file that Nexus writes.
const ownPrefix = "nexus-"

// File is a data or delete file of a snapshot. It leaves out most of what its manifest says, to stay small.
type File struct {
	Path        string
	Content     ice.ManifestEntryContent
	Rows, Bytes int64
	// AddedBy is the snapshot that added the file.
	AddedBy int64
	Partition

	format   ice.FileFormat
	sequence int64
	manifest string
	// ranges has the columns that Track was told of.
	ranges      map[int]valueRange
	equalityIDs []int
	// target is the one data file whose positions a delete file has, if that is known.
	target string
	// vector is set for a deletion vector.
	vector ice.DataFile
}

// Partition is one partition of one spec.
type Partition struct {
	Spec int
	// Key is equal for two partitions exactly when they are.
	Key    string
	values map[int]any
}

func newPartition(spec int, values map[int]any) Partition {
	key := binary.AppendUvarint(nil, uint64(spec))
	for _, id := range slices.Sorted(maps.Keys(values)) {
		if value := binaryOf(values[id]); value != nil {
			key = append(binary.AppendUvarint(binary.AppendUvarint(key, uint64(id)), uint64(len(value))), value...)
		}
	}
	return Partition{spec, string(key), values}
}

// PartitionOf returns the partition of a file that is to be added.
func PartitionOf(f ice.DataFile) Partition { return newPartition(int(f.SpecID()), f.Partition()) }

// ID tells a file from all others. Deletion vectors share their paths.
func (f *File) ID() string {
	if f.vector != nil {
		return f.Path + "#" + f.target
	}
	return f.Path
}

// IsData tells data files from delete files.
func (f *File) IsData() bool { return f.Content == ice.EntryContentData }

func (f *File) isOwn() bool { return strings.HasPrefix(path.Base(f.Path), ownPrefix) }

// Readable refuses a file that is not Parquet.
func (f *File) Readable() error {
	if f.format == ice.ParquetFile || f.vector != nil {
		return nil
	}
	return sdk.Permanent(fmt.Errorf("%s is in the format %s, and Nexus reads only Parquet; rewrite the table's files with write.format.default = parquet", f.Path, f.format))
}

func newFile(d ice.DataFile, tracked []int) *File {
	f := &File{
		Path: d.FilePath(), Content: d.ContentType(), Rows: d.Count(), Bytes: d.FileSizeBytes(), Partition: PartitionOf(d),
		format: d.FileFormat(), equalityIDs: d.EqualityFieldIDs(),
	}
	if f.Content == ice.EntryContentPosDeletes {
		if referenced := d.ReferencedDataFile(); referenced != nil {
			f.target = *referenced
		} else if least := string(d.LowerBoundValues()[pathField.ID]); least == string(d.UpperBoundValues()[pathField.ID]) {
			f.target = least
		}
		if f.format == ice.PuffinFile {
			f.vector = d
		}
	} else if len(tracked) > 0 {
		least, most, nulls := d.LowerBoundValues(), d.UpperBoundValues(), d.NullValueCounts()
		f.ranges = make(map[int]valueRange, len(tracked))
		for _, id := range tracked {
			count, counted := nulls[id]
			f.ranges[id] = valueRange{least: least[id], most: most[id], noNull: counted && count == 0, onlyNull: counted && count == f.Rows}
		}
	}
	return f
}

// manifestCache holds the live files of the manifests that were used last.
type manifestCache struct {
	mu         sync.Mutex
	tracked    []int
	now, older map[string][]*File
}

// Track has the bounds of some columns kept with each File.
func (t *Table) Track(ids ...int) {
	c := &t.manifests
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		if !slices.Contains(c.tracked, id) {
			c.tracked, c.now, c.older = append(slices.Clip(c.tracked), id), nil, nil
		}
	}
}

func (c *manifestCache) get(manifest string) (files []*File, tracked []int, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if files, found = c.now[manifest]; !found {
		files, found = c.older[manifest]
	}
	return files, c.tracked, found
}

func (c *manifestCache) put(manifest string, files []*File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.now == nil {
		c.now = map[string][]*File{}
	}
	c.now[manifest] = files
}

// age forgets the manifests that were not used since the last call.
func (c *manifestCache) age() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now, c.older = nil, c.now
}

// atOnce is how many calls inParallel makes at a time, which hides a store's delay.
const atOnce = 8

func inParallel(n int, call func(i int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for i := 0; i < n && failed.Err() == nil; i++ {
		group.Go(func() error { return call(i) })
	}
	return group.Wait()
}

// Manifests lists those of a snapshot, which may be nil.
func (v *Version) Manifests(snapshot *icetable.Snapshot) ([]ice.ManifestFile, error) {
	if snapshot == nil {
		return nil, nil
	}
	manifests, err := snapshot.Manifests(v.io)
	if err != nil {
		return nil, fmt.Errorf("cannot read snapshot %d of table %s: %w", snapshot.SnapshotID, v.Name, err)
	}
	return manifests, nil
}

// Files lists the live files of each manifest, in its order.
func (v *Version) Files(manifests []ice.ManifestFile) ([][]*File, error) {
	v.manifests.age()
	lists := make([][]*File, len(manifests))
	return lists, inParallel(len(manifests), func(i int) error {
		m := manifests[i]
		files, tracked, found := v.manifests.get(m.FilePath())
		if !found {
			for entry, err := range m.Entries(v.io, true) {
				if err != nil {
					return fmt.Errorf("cannot read the manifest %s: %w", m.FilePath(), err)
				}
				f := newFile(entry.DataFile(), tracked)
				f.AddedBy, f.sequence, f.manifest = entry.SnapshotID(), entry.SequenceNum(), m.FilePath()
				files = append(files, f)
			}
		}
		v.manifests.put(m.FilePath(), files)
		lists[i] = files
		return nil
	})
}

// Live lists the data and delete files of a snapshot.
func (v *Version) Live(snapshot *icetable.Snapshot) ([]*File, error) {
	manifests, err := v.Manifests(snapshot)
	if err != nil {
		return nil, err
	}
	lists, err := v.Files(manifests)
	return slices.Concat(lists...), err
}

// Without returns the files that are not among the others.
func Without(files, others []*File) []*File {
	ids := make(map[string]bool, len(others))
	for _, f := range others {
		ids[f.ID()] = true
	}
	return Select(files, func(f *File) bool { return !ids[f.ID()] })
}

// Select returns the files that pass a test.
func Select(files []*File, keep func(*File) bool) (kept []*File) {
	for _, f := range files {
		if keep(f) {
			kept = append(kept, f)
		}
	}
	return kept
}
