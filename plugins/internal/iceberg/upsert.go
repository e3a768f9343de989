package iceberg

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"

	ice "github.com/apache/iceberg-go"

	"nexus/sdk"
	"nexus/table"
)

// DeleteMode says how the rows of earlier commits are deleted.
type DeleteMode string

// The modes. Positions are what every reader understands, and quickly, but finding them takes a scan of the
// keys. ByCost writes them unless that scan is large against the commit.
const (
	ByCost     DeleteMode = "AUTO"
	ByPosition DeleteMode = "POSITION"
	ByEquality DeleteMode = "EQUALITY"
)

// The costs for ByCost, in rows read.
const (
	costOfFile = 20_000
	freeCost   = 5_000_000
	costOfKey  = 100
)

// superseding finds the rows that some logs make outdated. It takes the keys a bounded chunk at a time.
type superseding struct {
	*Version
	settings Settings
	mode     DeleteMode
	// live are the table's files.
	live []*File
	// tracked are the fields of all keys.
	tracked []int

	// staged are the commit's data files. logged is how many rows of each the logs have got to, and
	// earlier, how many they had got to before this chunk.
	staged          []*File
	logged, earlier []int64

	key    *Projection
	keys   keySet
	places []place
	// fresh has each key of the chunk once.
	fresh      []table.Batch
	freshBytes int

	mu         sync.Mutex
	dead       deadRows
	equalities []ice.DataFile
}

// place is the newest row of a key, in a staged file. file is noStream after a delete.
type place struct {
	file     int
	position int64
}

// KeyIDs lists the fields by which any of the staged rows are upserted.
func KeyIDs(staged []Staged) (ids []int) {
	for _, s := range staged {
		if s.Log != nil {
			ids = append(ids, s.Log.Key...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// Supersede returns the delete files that leave one row for each key of some staged upserts, which
// are in writing order, when they are added to the live files. It also counts the deletes without a key that found no row.
func (v *Version) Supersede(staged []Staged, live []*File, settings Settings, mode DeleteMode) (_ []ice.DataFile, unmatched int, _ error) {
	s := &superseding{Version: v, settings: settings, mode: mode, live: live, tracked: KeyIDs(staged), dead: deadRows{}}
	for _, part := range staged {
		if err := s.follow(part); err != nil {
			return nil, 0, err
		}
	}
	if err := s.endChunk(); err != nil {
		return nil, 0, err
	}
	for _, part := range staged {
		if part.Log == nil || !part.Log.Whole {
			continue
		}
		n, err := s.subtract(part.Log)
		if unmatched += n; err != nil {
			return nil, 0, err
		}
	}
	positions, err := v.writePositions(s.dead, settings)
	return append(positions, s.equalities...), unmatched, err
}

func (s *superseding) follow(part Staged) error {
	streams, err := s.Unpack(part)
	if err != nil {
		return err
	}
	keyed := part.Log != nil && !part.Log.Whole
	if !keyed || s.key == nil || !slices.Equal(idsOf(s.key.Fields), part.Log.Key) {
		if err := s.endChunk(); err != nil {
			return err
		}
	}
	current := make([]int, len(streams))
	for i, files := range streams {
		current[i] = len(s.staged)
		for _, f := range files {
			s.staged, s.logged, s.earlier = append(s.staged, newFile(f, s.tracked)), append(s.logged, 0), append(s.earlier, 0)
			if last := len(s.staged) - 1; !keyed {
				s.logged[last], s.earlier[last] = f.Count(), f.Count()
			}
		}
	}
	if !keyed {
		return nil
	}
	if s.key, err = s.keyProjection(part.Log.Key); err != nil {
		return err
	}
	log, err := NewProjection(s.Name, logFields(s.key.Fields))
	if err != nil {
		return err
	}
	return s.Read(part.Log.file(), log, Whole, func(r Rows) error {
		const placeBytes = 16
		if s.take(r.Batch, current); s.keys.size()+placeBytes*cap(s.places)+s.freshBytes > cacheBytes {
			return s.endChunk()
		}
		return nil
	})
}

// take follows one batch of a log. current has the staged file that each stream has got to.
func (s *superseding) take(b table.Batch, current []int) {
	columns := s.key.Table.All()
	keys, streams, fresh := b.Keys(columns), b.Vector(len(columns)), make([]int32, 0, b.Len())
	for row := range b.Len() {
		now := place{file: noStream}
		if stream := streams.Int(row); stream != noStream {
			now = place{current[stream], s.logged[current[stream]]}
			if s.logged[now.file]++; s.logged[now.file] == s.staged[now.file].Rows {
				current[stream]++
			}
		}
		number := s.keys.add(keys, row)
		if number == len(s.places) {
			s.places, fresh = append(s.places, now), append(fresh, int32(row))
			continue
		}
		if before := s.places[number]; before.file != noStream {
			s.dead[s.staged[before.file]] = append(s.dead[s.staged[before.file]], before.position)
		}
		s.places[number] = now
	}
	if kept := b.Project(s.key.Table, columns).Keep(fresh); kept.Len() > 0 {
		kept.Meta = nil
		s.fresh, s.freshBytes = append(s.fresh, kept), s.freshBytes+kept.Size()
	}
}

// endChunk looks for the chunk's keys in what came before it.
func (s *superseding) endChunk() error {
	if s.keys.count() == 0 {
		return nil
	}
	filter := s.NewFilter(covering(s.fresh), s.key.Fields)
	rows := map[*File]int64{}
	var cost int64
	for _, f := range s.live {
		if f.IsData() && filter.Allows(f) {
			rows[f], cost = f.Rows, cost+f.Rows+costOfFile
		}
	}
	spec, global := s.unpartitionedSpec()
	if global && len(rows) > 0 && (s.mode == ByEquality || s.mode == ByCost && cost > freeCost+costOfKey*int64(s.keys.count())) {
		if err := s.writeEqualities(spec); err != nil {
			return err
		}
		clear(rows)
	}
	for i, f := range s.staged {
		if s.earlier[i] > 0 && filter.Allows(f) {
			rows[f] = s.earlier[i]
		}
	}
	deletes := s.NewDeletes(Select(s.live, func(f *File) bool { return f.Content == ice.EntryContentPosDeletes }))
	files := slices.Collect(maps.Keys(rows))
	err := inParallel(len(files), func(i int) error {
		found, err := s.findLive(files[i], rows[files[i]], deletes)
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(found) > 0 {
			s.dead[files[i]] = append(s.dead[files[i]], found...)
		}
		return err
	})
	copy(s.earlier, s.logged)
	s.keys, s.places, s.fresh, s.freshBytes = keySet{}, nil, nil, 0
	return err
}

// findLive returns those of a file's first rows that have a key of the chunk, and are not deleted yet.
func (s *superseding) findLive(f *File, rows int64, deletes *Deletes) (found []int64, _ error) {
	err := s.probe(f, s.key, rows, &s.keys, func(position int64, _ int) { found = append(found, position) })
	if err != nil || found == nil {
		return nil, err
	}
	dead, err := deletes.Dead(s.Version, f)
	return slices.DeleteFunc(found, dead.Has), err
}

// unpartitionedSpec returns a spec under which an equality delete reaches every partition.
func (v *Version) unpartitionedSpec() (id int, found bool) {
	for _, spec := range v.Meta.PartitionSpecs() {
		if spec.NumFields() == 0 {
			return spec.ID(), true
		}
	}
	return 0, false
}

func (s *superseding) writeEqualities(spec int) error {
	settings := s.settings
	settings.fileBytes = max(settings.fileBytes, settings.groupBytes)
	layout, err := NewLayout(s.Name, s.key.Fields, settings)
	if err != nil {
		return err
	}
	layout.content = ice.EntryContentEqDeletes
	fitter, err := layout.NewFitter(s.key.Table, Names{CaseSensitive: true})
	if err != nil {
		return err
	}
	out := &stream{version: s.Version, layout: layout, partition: newPartition(spec, nil)}
	defer out.abandon()
	for _, b := range s.fresh {
		if b, err = fitter.fitAll(b); err == nil {
			err = out.write(b)
		}
		if err != nil {
			return err
		}
	}
	err = out.close()
	s.equalities = append(s.equalities, out.files...)
	return err
}

// covering returns a condition that all of some keys meet, and few others: a few keys are listed, and
// of many, the range of each batch.
func covering(batches []table.Batch) sdk.Condition {
	const mostListed = 256
	total, either := 0, sdk.Condition{Test: sdk.AnyOf}
	for _, b := range batches {
		total += b.Len()
	}
	for _, b := range batches {
		step := b.Len()
		if total <= mostListed {
			step = 1
		}
		for from := 0; from < b.Len(); from += step {
			either.Parts = append(either.Parts, rangeOf(b.Slice(from, from+step)))
		}
	}
	return either
}

func rangeOf(b table.Batch) (within sdk.Condition) {
	for column, v := range b.Vectors() {
		order := func(i, j int) int { return cmp.Compare(v.Int(i), v.Int(j)) }
		switch id := v.Type.ID; {
		case v.HasNulls(), v.Type.Nested(), id == table.Boolean, id == table.Float, id == table.Double:
			continue
		case id == table.String || id == table.Bytes:
			order = func(i, j int) int { return bytes.Compare(v.Bytes(i), v.Bytes(j)) }
		case id == table.Decimal:
			order = func(i, j int) int { return v.Decimal(i).Cmp(v.Decimal(j)) }
		}
		least, most := 0, 0
		for row := range v.Len() {
			if order(row, least) < 0 {
				least = row
			} else if order(row, most) > 0 {
				most = row
			}
		}
		within.Parts = append(within.Parts,
			sdk.Condition{Test: sdk.AtLeast, Column: column, Value: b.Slice(least, least+1).Vector(column)},
			sdk.Condition{Test: sdk.AtMost, Column: column, Value: b.Slice(most, most+1).Vector(column)})
	}
	return within
}
