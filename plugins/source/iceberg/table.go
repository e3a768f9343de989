package iceberg

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	icetable "github.com/apache/iceberg-go/table"

	"nexus/plugins/internal/iceberg"
	"nexus/query"
	"nexus/sdk"
)

// sourceTable is one table that is read.
type sourceTable struct {
	*iceberg.Table
	TableOptions
	source *source
	query  *query.Select

	// first is the table as the attempt found it, and head the snapshot that the options choose in it, or nil.
	first *iceberg.Version
	head  *icetable.Snapshot
	view  *view

	mu      sync.Mutex
	listing *listing
}

func (t *sourceTable) branch() string { return cmp.Or(t.Ref, iceberg.MainBranch) }

func (t *sourceTable) describe(ctx context.Context) (err error) {
	if t.first, err = t.Load(ctx); iceberg.IsMissing(err) {
		others, _ := t.source.catalog.TableNames(ctx, t.Name.Database) // they only help the message
		problem := t.At("table").Errorf("there is no table %s", t.Name)
		if others == nil {
			return problem.Suggest("check the namespace and the catalog")
		}
		return problem.Among(t.Name.Table, others)
	} else if err != nil {
		return err
	}
	schema := t.first.Meta.CurrentSchema()
	past, err := t.chooseHead()
	if past {
		schema = t.first.Schema(t.head.SchemaID)
	}
	if err == nil {
		t.view, err = t.newView(ctx, t.first, schema)
	}
	return err
}

// chooseHead reports whether the snapshot is one of the past, which is read with the schema of its time.
func (t *sourceTable) chooseHead() (past bool, err error) {
	v := t.first
	ref := v.Ref(t.branch())
	if ref == nil && t.branch() != iceberg.MainBranch {
		return false, t.At("branch").Errorf("table %s has no branch or tag %q", t.Name, t.Ref).Among(t.Ref, slices.Sorted(maps.Keys(maps.Collect(v.Meta.Refs()))))
	}
	switch t.head = v.Head(t.branch()); {
	case t.Has(snapshotOption):
		t.head, err = t.snapshot(snapshotOption, t.Snapshot)
	case t.Has(endOption):
		t.head, err = t.snapshot(endOption, t.End)
	case t.Has(asOfOption):
		t.head, err = t.asOf()
	default:
		return ref != nil && ref.SnapshotRefType == icetable.TagRef, nil
	}
	return err == nil, err
}

func (t *sourceTable) snapshot(option string, id int64) (*icetable.Snapshot, error) {
	if s := t.first.Meta.SnapshotByID(id); s != nil {
		return s, nil
	}
	return nil, t.At(option).Errorf("table %s has no snapshot %d", t.Name, id).Suggest("check the number; the snapshot may have expired")
}

func (t *sourceTable) asOf() (*icetable.Snapshot, error) {
	if t.branch() == iceberg.MainBranch { // its log also knows of rollbacks
		if s := t.first.Loaded.SnapshotAsOf(t.AsOf, true); s != nil {
			return s, nil
		}
	} else if line := t.history(); slices.ContainsFunc(line, t.isOldEnough) {
		return &line[slices.IndexFunc(line, t.isOldEnough)], nil
	}
	return nil, t.At(asOfOption).Errorf("table %s has no snapshot from %s or before", t.Name, time.UnixMilli(t.AsOf).UTC().Format(time.RFC3339Nano)).
		Suggest("write a later time, in milliseconds since 1970")
}

func (t *sourceTable) isOldEnough(s icetable.Snapshot) bool { return s.TimestampMs <= t.AsOf }

// history lists head and its ancestors, newest first.
func (t *sourceTable) history() []icetable.Snapshot {
	if t.head == nil {
		return nil
	}
	return icetable.AncestorsOf(t.head.SnapshotID, t.first.Meta.SnapshotByID)
}

func after(s *icetable.Snapshot) *position {
	if s == nil {
		return &position{}
	}
	return &position{After: s.SnapshotID, Sequence: s.SequenceNumber}
}

func before(s *icetable.Snapshot) *position {
	if s == nil || s.ParentSnapshotID == nil {
		return &position{}
	}
	return &position{After: *s.ParentSnapshotID, Sequence: s.SequenceNumber - 1}
}

// plan returns the splits of a scan, and the place from which to follow the table after them, or nil.
func (t *sourceTable) plan(ctx context.Context) ([]sdk.Split[work], *position, error) {
	if !t.source.env.Streaming && !t.Has(startOption) && !t.Has(startTimeOption) {
		splits, err := t.cut(ctx)
		return splits, nil, err
	}
	if t.source.env.Streaming && t.Strategy == scanFirst {
		splits, err := t.cut(ctx)
		return splits, after(t.head), err
	}
	start, err := t.start()
	if err != nil || t.source.env.Streaming {
		return nil, start, err
	}
	if t.head == nil {
		return nil, nil, nil
	}
	start.Until = t.head.SnapshotID
	return nil, start, nil
}

func (t *sourceTable) start() (*position, error) {
	line := t.history()
	switch {
	case t.Has(startOption):
		at := slices.IndexFunc(line, func(s icetable.Snapshot) bool { return s.SnapshotID == t.Start })
		inclusive := t.source.env.Streaming || t.Strategy == fromID
		switch {
		case at >= 0 && inclusive:
			return before(&line[at]), nil
		case at >= 0:
			return after(&line[at]), nil
		case !inclusive && line != nil && before(&line[len(line)-1]).After == t.Start: // it has expired, but nothing after it has
			return before(&line[len(line)-1]), nil
		}
		return nil, t.At(startOption).Errorf("snapshot %d is not in the history of table %s", t.Start, t.Name).Suggest("check the number; the snapshot may have expired")
	case t.Has(startTimeOption):
		if at := slices.IndexFunc(line, func(s icetable.Snapshot) bool { return s.TimestampMs < t.StartTime }); at >= 0 {
			return after(&line[at]), nil
		}
		if line != nil && line[len(line)-1].ParentSnapshotID != nil && line[len(line)-1].TimestampMs > t.StartTime {
			return nil, t.At(startTimeOption).Errorf("snapshots of table %s that may be from that time have expired", t.Name).
				Suggest("start at %d or later, or read the whole table", line[len(line)-1].TimestampMs)
		}
	case t.Strategy == fromLatest:
		return before(t.head), nil
	}
	if line == nil {
		return &position{}, nil
	}
	return before(&line[len(line)-1]), nil
}
