package iceberg

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

// mark says how far a run has got in a table. It is kept in a table property, which outlives the
// snapshots, until the run is over.
type mark struct {
	epoch int64
	// content tells the epoch from one of the same number that restored state would lead to.
	content string
}

const alteredSuffix = ".altered"

func markProperty(owner sdk.Owner) string { return "nexus.run." + owner.Run + "." + owner.Sink }

func digest(data []byte) string { return strconv.FormatUint(xxh3.Hash(data), 36) }

func (m mark) String() string { return fmt.Sprint(m.epoch, " ", m.content) }

// markOf falls back on the snapshots' summaries, in case the table's properties were replaced.
func markOf(v *iceberg.Version, owner sdk.Owner) (newest mark, found bool) {
	read := func(properties ice.Properties) {
		var m mark
		if _, err := fmt.Sscan(properties[markProperty(owner)], &m.epoch, &m.content); err == nil && m.epoch >= newest.epoch {
			newest, found = m, true
		}
	}
	if read(v.Meta.Properties()); found {
		return newest, true
	}
	for _, snapshot := range v.Meta.Snapshots() {
		if snapshot.Summary != nil {
			read(snapshot.Summary.Properties)
		}
	}
	return newest, found
}

func restored(name table.Name) error {
	return sdk.Stale(fmt.Errorf("table %s has later commits of this job than its state knows of, so the state is an old copy", name))
}

func decode(encoded [][]byte) (journals []string, parts map[table.Name][]iceberg.Staged, _ error) {
	parts = map[table.Name][]iceberg.Staged{}
	for _, data := range encoded {
		var r receipt
		if err := json.Unmarshal(data, &r); err != nil {
			return nil, nil, sdk.Stale(fmt.Errorf("a saved receipt does not fit this plugin: %w", err))
		}
		journals = append(journals, r.Journal)
		for _, p := range r.Parts {
			parts[p.Table] = append(parts[p.Table], p.Staged)
		}
	}
	return journals, parts, nil
}

func (s *sink) deleteMode() iceberg.DeleteMode {
	if !s.env.Streaming {
		return iceberg.ByPosition
	}
	return iceberg.DeleteMode(s.Deletes)
}

// forTargets works on a few tables at a time.
func forTargets(targets []*target, call func(*target) error) error {
	const atOnce = 3
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, t := range targets {
		group.Go(func() error { return call(t) })
	}
	return group.Wait()
}

func (s *sink) Commit(ctx context.Context, epoch sdk.Epoch, receipts [][]byte) error {
	journals, parts, err := decode(receipts)
	if err == nil {
		err = forget(s.folder(epoch.Owner), journals...)
	}
	if err != nil {
		return err
	}
	var targets []*target
	if !s.env.Streaming && (s.Overwrite || s.DataMode == dropData) { // no rows replace the old ones too
		targets = slices.DeleteFunc(s.fedTargets(), func(t *target) bool { return parts[t.Name] != nil })
	}
	for name := range parts {
		targets = append(targets, s.targetOf(name))
	}
	return forTargets(targets, func(t *target) error { return s.publish(ctx, t, epoch, parts[t.Name]) })
}

// Settle applies DROP_DATA to the targets of a stream that no rows come for.
func (s *sink) Settle(ctx context.Context, owner sdk.Owner) error {
	if s.DataMode != dropData || !s.env.Streaming {
		return nil
	}
	return forTargets(s.fedTargets(), func(t *target) error {
		s.mu.Lock()
		feed, waiting := t.feed, !t.written && !t.published
		s.mu.Unlock()
		if !waiting {
			return nil
		}
		if _, _, err := s.planOf(ctx, feed); err != nil {
			return nil // the table is new to the job, and Migrate is yet to accept or refuse it
		}
		return s.publish(ctx, t, sdk.Epoch{Owner: owner}, nil)
	})
}

func (s *sink) publish(ctx context.Context, t *target, epoch sdk.Epoch, staged []iceberg.Staged) error {
	content, err := json.Marshal(staged)
	if err != nil {
		return err
	}
	now := mark{epoch.Number, digest(content)}
	t.Track(iceberg.KeyIDs(staged)...)
	var change *iceberg.Change
	v, err := t.Commit(ctx, s.Branch, func(v *iceberg.Version) (_ *iceberg.Change, err error) {
		last, marked := markOf(v, epoch.Owner)
		switch {
		case marked && (last == now || staged == nil):
			return nil, nil
		case marked && last.epoch >= now.epoch:
			return nil, restored(t.Name)
		}
		if change, err = s.changeFor(v, staged, !marked); err == nil {
			change.Set = map[string]string{markProperty(epoch.Owner): now.String()}
			change.Summary = change.Set
		}
		return change, err
	})
	if err != nil {
		return err
	}
	for _, part := range staged {
		if part.Log != nil {
			v.Remove(part.Log.Path)
		}
	}
	s.mu.Lock()
	t.published = true
	s.mu.Unlock()
	s.count(change)
	s.lookAfter(ctx, t, epoch.Owner)
	return nil
}

func (s *sink) count(change *iceberg.Change) {
	if change == nil || len(change.Add)+len(change.Remove) == 0 {
		return
	}
	s.env.Meters.Counter("snapshots").Add(1)
	for _, f := range change.Add {
		if f.ContentType() == ice.EntryContentData {
			s.env.Meters.Counter("data_files").Add(1)
		} else {
			s.env.Meters.Counter("delete_files").Add(1)
		}
	}
}

// changeFor works out a commit. first says that the run has made none to the table.
func (s *sink) changeFor(v *iceberg.Version, staged []iceberg.Staged, first bool) (*iceberg.Change, error) {
	change, upserts := new(iceberg.Change), false
	for _, part := range staged {
		streams, err := v.Unpack(part)
		if err == nil && !s.recovered {
			err = v.CheckPresent(part)
		}
		if err != nil {
			return nil, err
		}
		change.Add, upserts = append(change.Add, slices.Concat(streams...)...), upserts || part.Log != nil
	}
	replaces := s.Overwrite || first && s.DataMode == dropData
	if !upserts && !replaces {
		return change, nil
	}
	live, err := v.Live(v.Head(s.Branch))
	if err == nil && replaces {
		change.Remove, err = s.replaced(v, live, change.Add)
		live = iceberg.Without(live, change.Remove)
	}
	if err != nil || !upserts {
		return change, err
	}
	settings, err := s.settingsOf(v)
	if err != nil {
		return nil, err
	}
	deletes, unmatched, err := v.Supersede(staged, live, settings, s.deleteMode())
	if unmatched > 0 {
		s.env.Log.Warn(fmt.Sprintf("%d updates or deletes found no equal row in table %s; if its rows have a key, set %s", unmatched, v.Name, keysOption))
	}
	change.Add, change.Scratch = append(change.Add, deletes...), iceberg.PathsOf(deletes)
	return change, err
}

// replaced returns the files that some new ones take the place of.
func (s *sink) replaced(v *iceberg.Version, live []*iceberg.File, added []ice.DataFile) ([]*iceberg.File, error) {
	spec := v.Meta.PartitionSpec()
	if s.DataMode == dropData || spec.IsUnpartitioned() {
		return live, nil
	}
	partitions := map[string]bool{}
	for _, f := range added {
		partitions[iceberg.PartitionOf(f).Key] = true
	}
	if slices.ContainsFunc(live, func(f *iceberg.File) bool { return f.IsData() && f.Spec != spec.ID() }) ||
		slices.ContainsFunc(added, func(f ice.DataFile) bool { return int(f.SpecID()) != spec.ID() }) {
		return nil, s.otherPartitions(v)
	}
	return iceberg.Select(live, func(f *iceberg.File) bool { return partitions[f.Key] }), nil
}

func (s *sink) Discard(ctx context.Context, leftovers sdk.Leftovers) error {
	interrupted := s.upkeep.stop()
	journals, parts, err := decode(leftovers.Keep)
	if err == nil && !s.recovered && s.env.Resumed && !leftovers.Over {
		err = forTargets(s.fedTargets(), func(t *target) error { return s.checkResumable(ctx, t, leftovers.Owner, parts[t.Name]) })
	}
	if err == nil {
		err = s.sweep(ctx, s.folder(leftovers.Owner), journals)
	}
	if err != nil {
		return err
	}
	if !s.recovered { // the attempt is only starting
		for _, t := range interrupted {
			s.schedule(t, leftovers.Owner)
		}
	}
	if s.recovered = true; !leftovers.Over {
		return nil
	}
	return forTargets(s.fedTargets(), func(t *target) error {
		if err := s.removeMarks(ctx, t, leftovers.Owner); err != nil && !iceberg.IsMissing(err) {
			s.env.Log.Warn(fmt.Sprintf("the property %s stays in table %s, and may be removed: %v", markProperty(leftovers.Owner), t.Name, err))
		}
		return nil
	})
}

func (s *sink) checkResumable(ctx context.Context, t *target, owner sdk.Owner, held []iceberg.Staged) error {
	v, err := t.Load(ctx)
	if iceberg.IsMissing(err) {
		return sdk.Stale(fmt.Errorf("table %s, which the job has written to, is gone", t.Name))
	} else if err != nil {
		return err
	}
	if last, _ := markOf(v, owner); last.epoch > s.env.Checkpoint() {
		return restored(t.Name)
	}
	for _, part := range held {
		if err := v.CheckPresent(part); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) removeMarks(ctx context.Context, t *target, owner sdk.Owner) error {
	_, err := t.Commit(ctx, s.Branch, func(v *iceberg.Version) (*iceberg.Change, error) {
		set := slices.DeleteFunc([]string{markProperty(owner), markProperty(owner) + alteredSuffix}, func(name string) bool {
			return v.Meta.Properties()[name] == ""
		})
		if len(set) == 0 {
			return nil, nil
		}
		return &iceberg.Change{Unset: set}, nil
	})
	return err
}
