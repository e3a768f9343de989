package iceberg

import (
	"context"
	"fmt"
	"time"

	icetable "github.com/apache/iceberg-go/table"

	"nexus/sdk"
)

// Expire forgets the snapshots from before a time, and deletes the files that only they have. Tags and
// the newest keep snapshots of each branch stay, or more if the table asks for them. It returns how many went.
func (t *Table) Expire(ctx context.Context, before time.Time, keep int) (int, error) {
	var expired []int64
	var old *icetable.Table
	_, err := t.Commit(ctx, MainBranch, func(v *Version) (*Change, error) {
		if !v.Meta.Properties().GetBool("gc.enabled", true) {
			return nil, sdk.Permanent(fmt.Errorf("table %s has gc.enabled = false, so its files may belong to other tables too", t.Name))
		}
		ids, change := v.toExpire(before, keep), &Change{}
		if len(ids) == 0 {
			return nil, nil
		}
		for name, ref := range v.Meta.Refs() {
			if name != MainBranch {
				change.requirements = append(change.requirements, icetable.AssertRefSnapshotID(name, &ref.SnapshotID))
			}
		}
		expired, old, change.updates = ids, v.Loaded, []icetable.Update{icetable.NewRemoveSnapshotsUpdate(ids, false)}
		return change, nil
	})
	if err != nil || expired == nil {
		return 0, err
	}
	v, err := t.Load(ctx)
	if err == nil {
		err = icetable.NewRemoveSnapshotsUpdate(expired, true).PostCommit(ctx, old, v.Loaded)
	}
	if err != nil {
		return len(expired), fmt.Errorf("the snapshots of table %s are expired, but some of their files stay: %w", t.Name, err)
	}
	return len(expired), nil
}

func (v *Version) toExpire(before time.Time, keep int) (ids []int64) {
	kept := map[int64]bool{}
	keep = max(keep, v.Meta.Properties().GetInt("history.expire.min-snapshots-to-keep", 1))
	for _, ref := range v.Meta.Refs() {
		if kept[ref.SnapshotID] = true; ref.SnapshotRefType != icetable.BranchRef {
			continue
		}
		for i, s := range icetable.AncestorsOf(ref.SnapshotID, v.Meta.SnapshotByID) {
			young := ref.MaxSnapshotAgeMs != nil && time.Now().UnixMilli()-s.TimestampMs < *ref.MaxSnapshotAgeMs
			if young || i < max(keep, valueOr(ref.MinSnapshotsToKeep, 0)) {
				kept[s.SnapshotID] = true
			}
		}
	}
	for _, s := range v.Meta.Snapshots() {
		if !kept[s.SnapshotID] && s.TimestampMs < before.UnixMilli() {
			ids = append(ids, s.SnapshotID)
		}
	}
	return ids
}
