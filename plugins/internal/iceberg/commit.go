package iceberg

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"nexus/sdk"
)

// Change is what one commit does to a table.
type Change struct {
	// Add and Remove make a snapshot, unless both are empty.
	Add    []ice.DataFile
	Remove []*File
	// Upkeep says that the snapshot has the same rows as the one before it.
	Upkeep  bool
	Summary map[string]string
	// Scratch lists the files that were written for this try alone.
	Scratch []string

	// Schema becomes the current one.
	Schema *ice.Schema
	// Set and Unset are table properties.
	Set   map[string]string
	Unset []string

	updates      []icetable.Update
	requirements []icetable.Requirement
}

// upkeepKey marks a snapshot that changes no row.
const upkeepKey = "nexus.upkeep"

// IsUpkeep reports whether a snapshot has the same rows as the one before it.
func IsUpkeep(s *icetable.Snapshot) bool {
	return s.Summary != nil && (s.Summary.Operation == icetable.OpReplace || s.Summary.Properties[upkeepKey] != "")
}

// PathsOf lists the paths of some files.
func PathsOf(files []ice.DataFile) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.FilePath()
	}
	return paths
}

// try is one attempt at a commit, whose outcome may be unknown.
type try struct {
	// snapshot is 0 if it made none, and head, if the branch did not exist.
	snapshot, head int64
	scratch        []string
}

func (v *Version) headID(branch string) int64 {
	if ref := v.Ref(branch); ref != nil {
		return ref.SnapshotID
	}
	return 0
}

// Commit applies the change that plan works out from the table as it is, and returns the table after it.
// Whatever goes wrong, it looks at the table again and asks for a new plan, which is nil if nothing is left to do.
//
// A try holds only while the branch stays where plan saw it. So a try that arrives late, even from
// a process that is gone, cannot follow another.
func (t *Table) Commit(ctx context.Context, branch string, plan func(*Version) (*Change, error)) (*Version, error) {
	const mostFailures, mostRaces, firstPause, longestPause = 5, 100, 20 * time.Millisecond, 2 * time.Second
	t.committing.Lock()
	defer t.committing.Unlock()
	var tries []try
	for failures, pause := 0, firstPause; ; pause = min(pause*3/2, longestPause) {
		v, err := t.Load(ctx)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(tries, func(earlier try) bool { return v.Meta.SnapshotByID(earlier.snapshot) != nil }) {
			return v, nil
		}
		change, err := plan(v)
		if change == nil || err != nil {
			return v, err
		}
		for i, earlier := range tries {
			if earlier.head != v.headID(branch) { // it has not landed, and now never will
				v.Remove(earlier.scratch...)
				tries[i].scratch = nil
			}
		}
		now := try{head: v.headID(branch), scratch: change.Scratch}
		if err := v.prepare(change, branch, &now); err != nil {
			v.Remove(now.scratch...)
			return nil, fmt.Errorf("cannot prepare a commit to table %s: %w", t.Name, err)
		}
		meta, _, err := t.catalog.CommitTable(ctx, t.Identifier(), change.requirements, change.updates)
		if err == nil {
			v.forgetMetadata(meta)
			v.Meta = meta
			return v, nil
		}
		if tries = append(tries, now); !errors.Is(err, icetable.ErrCommitFailed) {
			failures++
		}
		if failures == mostFailures || len(tries) == mostRaces || sdk.Sleep(ctx, pause/2+rand.N(pause)) != nil {
			return nil, fmt.Errorf("cannot commit to table %s: %w", t.Name, err)
		}
	}
}

// prepare turns a change into updates and requirements.
func (v *Version) prepare(c *Change, branch string, now *try) error {
	ref, head := v.Ref(branch), (*int64)(nil)
	if ref != nil {
		if head = &ref.SnapshotID; ref.SnapshotRefType != icetable.BranchRef {
			return sdk.Permanent(fmt.Errorf("%q is a tag, not a branch", branch))
		}
	}
	c.requirements = append(c.requirements, icetable.AssertTableUUID(v.Meta.TableUUID()), icetable.AssertRefSnapshotID(branch, head))
	schema := v.Meta.CurrentSchema()
	if c.Schema != nil {
		c.requirements = append(c.requirements, icetable.AssertCurrentSchemaID(schema.ID), icetable.AssertLastAssignedFieldID(v.Meta.LastColumnID()))
		schema = c.Schema
		for _, other := range v.Meta.Schemas() {
			schema.ID = max(schema.ID, other.ID+1)
		}
		const lastAdded = -1
		c.updates = append(c.updates, icetable.NewAddSchemaUpdate(schema), icetable.NewSetCurrentSchemaUpdate(lastAdded))
	}
	if len(c.Set) > 0 {
		c.updates = append(c.updates, icetable.NewSetPropertiesUpdate(c.Set))
	}
	if len(c.Unset) > 0 {
		c.updates = append(c.updates, icetable.NewRemovePropertiesUpdate(c.Unset))
	}
	if len(c.Add)+len(c.Remove) == 0 {
		return nil
	}
	p := &producer{Version: v, change: c, schema: schema, parent: v.Head(branch), id: 1 + rand.Int64N(1<<63-1)}
	snapshot, err := p.produce()
	if now.snapshot, now.scratch = p.id, append(now.scratch, p.written...); err != nil {
		return err
	}
	move := icetable.NewSetSnapshotRefUpdate(branch, p.id, icetable.BranchRef, 0, 0, 0)
	if ref != nil {
		move.MaxRefAgeMs, move.MaxSnapshotAgeMs, move.MinSnapshotsToKeep = valueOr(ref.MaxRefAgeMs, 0), valueOr(ref.MaxSnapshotAgeMs, 0), valueOr(ref.MinSnapshotsToKeep, 0)
	}
	c.updates = append(c.updates, icetable.NewAddSnapshotUpdate(snapshot), move)
	return nil
}

func valueOr[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

// forgetMetadata deletes the metadata files that have dropped out of the table's log, if it asks for that.
func (v *Version) forgetMetadata(after icetable.Metadata) {
	if !after.Properties().GetBool(icetable.MetadataDeleteAfterCommitEnabledKey, false) {
		return
	}
	kept := slices.Collect(after.PreviousFiles())
	for old := range v.Meta.PreviousFiles() {
		if !slices.ContainsFunc(kept, func(e icetable.MetadataLogEntry) bool { return e.MetadataFile == old.MetadataFile }) {
			v.Remove(old.MetadataFile)
		}
	}
}

// AllowGlobalDeletes gives a partitioned table a second spec, without fields, for equality deletes that
// reach every partition.
func (t *Table) AllowGlobalDeletes(ctx context.Context, branch string) error {
	_, err := t.Commit(ctx, branch, func(v *Version) (*Change, error) {
		if _, found := v.unpartitionedSpec(); found {
			return nil, nil
		}
		id := 0
		for _, spec := range v.Meta.PartitionSpecs() {
			id = max(id, spec.ID()+1)
		}
		return &Change{updates: []icetable.Update{icetable.NewAddPartitionSpecUpdate(new(ice.NewPartitionSpecID(id)), false)}}, nil
	})
	return err
}
