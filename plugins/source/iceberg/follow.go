package iceberg

import (
	"context"
	"fmt"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

// follow emits what each later snapshot changes.
func (t *sourceTable) follow(ctx context.Context, w work, out sdk.Emitter[work]) error {
	t.listing = nil
	watcher := sdk.WatcherOf(out)
	for {
		asked := time.Now()
		v, err := t.Load(ctx)
		if err != nil {
			return err
		}
		if schema := v.Meta.CurrentSchema(); schema.ID != t.view.schema && w.Follow.Until == 0 {
			if t.view, err = t.newView(ctx, v, schema); err == nil {
				err = out.Alter(t.view.out, w)
			}
			if err != nil {
				return err
			}
		}
		pending, err := t.pending(v, w.Follow)
		if err != nil {
			return err
		}
		for _, s := range pending {
			if w.Snapshot != 0 && w.Snapshot != s.SnapshotID {
				return t.lost(w.Snapshot)
			}
			if w.Snapshot = s.SnapshotID; !iceberg.IsUpkeep(s) {
				if err := t.emitChanges(ctx, v, s, w, out); err != nil {
					return err
				}
			}
			w = work{Table: w.Table, Follow: &position{s.SnapshotID, s.SequenceNumber, w.Follow.Until}}
			if err := out.Mark(w); err != nil {
				return err
			}
			watcher.Reached(time.UnixMilli(s.TimestampMs))
		}
		if w.Follow.Until != 0 {
			return nil
		}
		const answerTime = time.Minute
		watcher.Reached(asked)
		watcher.Idle(t.source.Interval + answerTime)
		if err := sdk.Sleep(ctx, t.source.Interval); err != nil {
			return err
		}
	}
}

func (t *sourceTable) lost(after int64) error {
	return sdk.Stale(fmt.Errorf("what came after snapshot %d of table %s can no longer be read: snapshots have expired, or the table was rolled back or replaced", after, t.Name))
}

// pending lists the snapshots after a position, oldest first.
func (t *sourceTable) pending(v *iceberg.Version, at *position) (line []*icetable.Snapshot, _ error) {
	s := v.Meta.SnapshotByName(t.branch())
	if at.Until != 0 {
		s = v.Meta.SnapshotByID(at.Until)
	}
	if s == nil && (at.After != 0 || at.Until != 0) {
		return nil, t.lost(at.After)
	}
	for s != nil && s.SnapshotID != at.After {
		line = append(line, s)
		parent := before(s).After
		// Some programs clear a snapshot's parent when they expire it.
		if parent == at.After || parent == 0 && at.Sequence > 0 && s.SequenceNumber == at.Sequence+1 {
			break
		}
		if s = v.Meta.SnapshotByID(parent); s == nil {
			return nil, t.lost(at.After)
		}
	}
	slices.Reverse(line)
	return line, nil
}

// step is the rows of one data file that a snapshot deletes or adds.
type step struct {
	file *iceberg.File
	kind table.Kind
	// With partly, rows returns those that change. Otherwise it returns those that do not.
	rows   func() (iceberg.Positions, error)
	partly bool
}

// steps lists a snapshot's deletes and then its inserts, in the same order each time.
func (t *sourceTable) steps(v *iceberg.Version, s *icetable.Snapshot, after int64) (steps []step, _ error) {
	manifests, err := v.Manifests(s)
	if err != nil {
		return nil, err
	}
	appends := s.Summary != nil && s.Summary.Operation == icetable.OpAppend
	if appends {
		manifests = slices.DeleteFunc(manifests, func(m ice.ManifestFile) bool { return m.SnapshotID() != s.SnapshotID || !m.HasAddedFiles() })
	}
	lists, err := v.Files(manifests)
	now, earlier := slices.Concat(lists...), []*iceberg.File(nil)
	switch parent := v.Meta.SnapshotByID(after); {
	case err != nil:
	case appends:
		now = iceberg.Select(now, func(f *iceberg.File) bool { return f.AddedBy == s.SnapshotID })
	case parent == nil && after != 0:
		err = t.lost(after)
	default:
		earlier, err = v.Live(parent)
	}
	if err != nil {
		return nil, err
	}
	added := iceberg.Without(now, earlier)
	old, fresh, all := v.NewDeletes(earlier), v.NewDeletes(added), v.NewDeletes(now)
	removed := iceberg.Without(earlier, now)
	for _, f := range iceberg.Select(removed, (*iceberg.File).IsData) {
		steps = append(steps, step{f, table.Delete, func() (iceberg.Positions, error) { return old.Dead(v, f) }, false})
	}
	for _, f := range iceberg.Select(iceberg.Without(earlier, removed), (*iceberg.File).IsData) {
		steps = append(steps, step{f, table.Delete, func() (iceberg.Positions, error) { return v.NewlyDead(f, fresh, old) }, true})
	}
	for _, f := range iceberg.Select(added, (*iceberg.File).IsData) {
		steps = append(steps, step{f, table.Insert, func() (iceberg.Positions, error) { return all.Dead(v, f) }, false})
	}
	return steps, nil
}

func (t *sourceTable) emitChanges(ctx context.Context, v *iceberg.Version, s *icetable.Snapshot, w work, out sdk.Emitter[work]) error {
	steps, err := t.steps(v, s, w.Follow.After)
	for ; err == nil && w.File < len(steps); w.File, w.Row = w.File+1, 0 {
		step := steps[w.File]
		if !t.wants(step.file) {
			continue
		}
		var rows iceberg.Positions
		if rows, err = step.rows(); err != nil || step.partly && rows.Count() == 0 || !step.partly && rows.Count() == step.file.Rows {
			continue
		}
		if step.kind == table.Delete && !t.Changelog {
			return t.At("table").Errorf("snapshot %d deletes or overwrites rows of table %s, which appends cannot say", s.SnapshotID, t.Name).
				Suggest("set changelog = true to get them as deletes, and run the job again")
		}
		err = v.Read(step.file, t.view.projection, w.span(), func(r iceberg.Rows) error {
			b := r.Pick(rows, step.partly)
			if step.kind == table.Delete {
				b.Kinds = slices.Repeat([]table.Kind{table.Delete}, b.Len())
			}
			if err := t.view.emit(ctx, b, out); err != nil {
				return err
			}
			w.Row = r.End()
			return out.Mark(w)
		})
	}
	return err
}
