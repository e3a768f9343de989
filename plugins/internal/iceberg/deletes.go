package iceberg

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"

	"nexus/table"
)

// The columns of a position delete file.
var (
	pathField     = ice.NestedField{ID: 2147483546, Name: "file_path", Type: ice.StringType{}, Required: true}
	positionField = ice.NestedField{ID: 2147483545, Name: "pos", Type: ice.Int64Type{}, Required: true}
)

// cacheBytes bounds each of the things that are kept in memory to save reading them again.
const cacheBytes = 48 << 20

// Positions is a set of rows of a file.
type Positions []uint64

// Has reports whether a row is in the set.
func (p Positions) Has(row int64) bool { return row>>6 < int64(len(p)) && p[row>>6]&(1<<(row&63)) != 0 }

func (p *Positions) add(row int64) {
	if missing := int(row>>6) + 1 - len(*p); missing > 0 {
		*p = append(*p, make([]uint64, missing)...)
	}
	(*p)[row>>6] |= 1 << (row & 63)
}

// Count is the number of rows in the set.
func (p Positions) Count() (n int64) {
	for _, word := range p {
		n += int64(bits.OnesCount64(word))
	}
	return n
}

func (p Positions) all(yield func(int64) bool) {
	for i, word := range p {
		for ; word != 0; word &= word - 1 {
			if !yield(int64(i<<6 + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

// Except returns the rows that are not in another set.
func (p Positions) Except(other Positions) Positions {
	p = slices.Clone(p)
	for i := range min(len(p), len(other)) {
		p[i] &^= other[i]
	}
	return p
}

// Pick returns the rows that are in a set, or else those that are not.
func (r Rows) Pick(set Positions, inSet bool) table.Batch {
	if len(set) == 0 && !inSet {
		return r.Batch
	}
	picked := make([]int32, 0, r.Len())
	for row := range int32(r.Len()) {
		if set.Has(r.First+int64(row)) == inSet {
			picked = append(picked, row)
		}
	}
	return r.Keep(picked)
}

// positionCache holds the position delete files that were used last, each as the positions for each data
// file. A stream replaces these files all the time, so one that goes unused for two turns is forgotten.
type positionCache struct {
	mu         sync.Mutex
	now, older map[string]map[string][]int64
	bytes      int64
	turned     time.Time
}

func (c *positionCache) put(deletes *File, byPath map[string][]int64) {
	const turn, bytesPerPath = time.Minute, 256
	if c.bytes > cacheBytes/2 || time.Since(c.turned) > turn {
		c.now, c.older, c.bytes, c.turned = map[string]map[string][]int64{}, c.now, 0, time.Now()
	}
	c.now[deletes.Path], c.bytes = byPath, c.bytes+8*deletes.Rows+bytesPerPath*int64(1+len(byPath))
}

func (v *Version) positionsIn(deletes *File) (map[string][]int64, error) {
	c := &v.positions
	c.mu.Lock()
	defer c.mu.Unlock()
	if byPath, ok := c.now[deletes.Path]; ok {
		return byPath, nil
	}
	if byPath, ok := c.older[deletes.Path]; ok {
		c.put(deletes, byPath)
		return byPath, nil
	}
	p, _ := NewProjection(v.Name, []ice.NestedField{pathField, positionField}) // their types are known
	byPath := map[string][]int64{}
	err := v.Read(deletes, p, Whole, func(r Rows) error {
		paths, positions := r.Vector(0), r.Vector(1)
		if paths.HasNulls() || positions.HasNulls() {
			return fmt.Errorf("%s is not a whole position delete file", deletes.Path)
		}
		for row := 0; row < r.Len(); {
			path := string(paths.Bytes(row))
			list := byPath[path]
			for ; row < r.Len() && string(paths.Bytes(row)) == path; row++ {
				list = append(list, positions.Int(row))
			}
			byPath[path] = list
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.put(deletes, byPath)
	return byPath, nil
}

// Deletes applies some delete files to data files. It may be used from several goroutines.
type Deletes struct {
	// byTarget and byPartition have the position deletes, of one data file and of several.
	byTarget, byPartition map[string][]*File
	// equalities has the equality deletes of each partition, and under "" those of all.
	equalities map[string][]*equality

	mu          sync.Mutex
	loaded      []*equality
	loadedBytes int
}

// equality is the equality delete files that have the same reach and the same columns.
type equality struct {
	files  []*File
	global bool
	keys   *deletedKeys
}

// deletedKeys has, for each key, the sequence number before which its rows are deleted.
type deletedKeys struct {
	keySet
	before []int64
}

// NewDeletes takes the delete files among some files.
func (v *Version) NewDeletes(files []*File) *Deletes {
	d := &Deletes{byTarget: map[string][]*File{}, byPartition: map[string][]*File{}, equalities: map[string][]*equality{}}
	for _, f := range files {
		switch {
		case f.IsData():
		case f.target != "":
			d.byTarget[f.target] = append(d.byTarget[f.target], f)
		case f.Content == ice.EntryContentPosDeletes:
			d.byPartition[f.Key] = append(d.byPartition[f.Key], f)
		default:
			reach := f.Key
			if spec := v.Meta.PartitionSpecByID(f.Spec); spec != nil && spec.IsUnpartitioned() {
				reach = ""
			}
			groups := d.equalities[reach]
			at := slices.IndexFunc(groups, func(e *equality) bool { return slices.Equal(e.files[0].equalityIDs, f.equalityIDs) })
			if at < 0 {
				at, groups = len(groups), append(groups, &equality{global: reach == ""})
			}
			groups[at].files, d.equalities[reach] = append(groups[at].files, f), groups
		}
	}
	return d
}

// Dead returns the rows of a data file that are deleted.
func (d *Deletes) Dead(v *Version, f *File) (dead Positions, _ error) {
	add := func(position int64) {
		if position >= 0 && position < f.Rows {
			dead.add(position)
		}
	}
	for _, deletes := range slices.Concat(d.byTarget[f.Path], d.byPartition[f.Key]) {
		if err := v.applyPositions(deletes, f, add); err != nil {
			return nil, err
		}
	}
	for _, e := range slices.Concat(d.equalities[""], d.equalities[f.Key]) {
		key, err := v.keyProjection(e.files[0].equalityIDs)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(e.files, func(deletes *File) bool { return deletes.sequence > f.sequence && overlap(deletes, f, key.Fields) }) {
			continue
		}
		keys, err := d.load(v, e, key)
		if err == nil {
			err = v.probe(f, key, f.Rows, &keys.keySet, func(position int64, number int) {
				if keys.before[number] > f.sequence {
					add(position)
				}
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return dead, nil
}

func (v *Version) applyPositions(deletes, f *File, add func(int64)) error {
	if deletes.sequence < f.sequence {
		return nil
	}
	if deletes.vector != nil {
		bitmap, err := dv.ReadDV(v.io, deletes.vector)
		if err != nil {
			return fmt.Errorf("cannot read the deletion vector in %s: %w", deletes.Path, err)
		}
		for position := range bitmap.Positions() {
			add(int64(position))
		}
		return nil
	}
	byPath, err := v.positionsIn(deletes)
	for _, position := range byPath[f.Path] {
		add(position)
	}
	return err
}

// overlap reports whether two files may have a key in common.
func overlap(a, b *File, key []ice.NestedField) bool {
	for _, field := range key {
		x, y, order := a.ranges[field.ID], b.ranges[field.ID], orderOf(field.Type)
		before := func(most, least []byte) bool { return most != nil && least != nil && order(most, least) < 0 }
		if order != nil && (x.noNull || y.noNull) && (before(x.most, y.least) || before(y.most, x.least)) {
			return false
		}
	}
	return true
}

func (d *Deletes) load(v *Version, e *equality, key *Projection) (*deletedKeys, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e.keys != nil {
		return e.keys, nil
	}
	if d.loadedBytes > cacheBytes {
		for _, other := range d.loaded {
			other.keys = nil
		}
		d.loaded, d.loadedBytes = nil, 0
	}
	keys := new(deletedKeys)
	for _, f := range e.files {
		err := v.Read(f, key, Whole, func(r Rows) error {
			columns := r.Keys(key.Table.All())
			for row := range r.Len() {
				if number := keys.add(columns, row); number == len(keys.before) {
					keys.before = append(keys.before, f.sequence)
				} else {
					keys.before[number] = max(keys.before[number], f.sequence)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if e.keys = keys; !e.global { // every data file needs those
		d.loaded, d.loadedBytes = append(d.loaded, e), d.loadedBytes+keys.size()
	}
	return keys, nil
}

// Scan calls each with the live rows of a span, which may be none, and with the position after them.
func (d *Deletes) Scan(v *Version, f *File, p *Projection, span Span, each func(b table.Batch, next int64) error) error {
	dead, err := d.Dead(v, f)
	if err != nil {
		return err
	}
	return v.Read(f, p, span, func(r Rows) error { return each(r.Pick(dead, false), r.End()) })
}

// ScanAll emits the live rows of a snapshot, from several goroutines.
func (v *Version) ScanAll(snapshot *icetable.Snapshot, p *Projection, emit func(table.Batch) error) error {
	live, err := v.Live(snapshot)
	if err != nil {
		return err
	}
	data, deletes := Select(live, (*File).IsData), v.NewDeletes(live)
	return inParallel(len(data), func(i int) error {
		return deletes.Scan(v, data[i], p, Whole, func(b table.Batch, _ int64) error {
			if b.Len() == 0 {
				return nil
			}
			return emit(b)
		})
	})
}
