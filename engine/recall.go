package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"nexus/engine/checkpoint"
	"nexus/sdk"
)

// loadMemories fills the memories from the record. The notes of its own epoch wait to be shown.
func (a *attempt) loadMemories(ctx context.Context, record *checkpoint.Record) (err error) {
	if a.pipeline.memories, err = a.pipeline.findMemories(); err != nil {
		return err
	}
	kept := map[string]checkpoint.Memory{}
	for _, m := range a.pipeline.memories {
		saved, found := record.Memories[m.key]
		if saved, err = m.fit(saved, found, record); err != nil {
			return m.step.transform.fail(sdk.Stale(err))
		}
		kept[m.key] = saved
		for i, file := range saved.Files {
			notes, err := file.Read(a.store.Folder())
			if saved.Unshown && i == len(saved.Files)-1 {
				m.unshown = notes
			} else if err == nil {
				err = m.Absorb(ctx, notes, nil)
			}
			if err != nil {
				return m.step.transform.fail(err)
			}
		}
	}
	record.Memories = kept
	return nil
}

// fit returns what a memory goes on from: nothing if its table has been emptied.
func (m *memory) fit(saved checkpoint.Memory, found bool, record *checkpoint.Record) (checkpoint.Memory, error) {
	for _, from := range m.feeders {
		if state := record.Sources[from.source.id]; !found && state != nil && state.Rows[from.table.String()].Moved > 0 {
			return saved, fmt.Errorf("the query or the types of its columns have changed, and its results would miss the rows of %s that were read before", from.table)
		}
	}
	switch {
	case found && saved.Generation == m.generation:
		return saved, nil
	case found && len(m.feeders) > 1:
		return saved, errors.New("a table was emptied or dropped, and the query has aggregated the rows of other tables too")
	}
	return checkpoint.Memory{Generation: m.generation}, nil
}

// refitMemories follows a schema change. A memory whose shape is the same stays, and leaves by the new steps.
func (a *attempt) refitMemories(record *checkpoint.Record) error {
	memories, err := a.pipeline.findMemories()
	if err != nil {
		return err
	}
	kept, stays := map[string]checkpoint.Memory{}, map[*memory]*memory{}
	for i, m := range memories {
		saved, found := record.Memories[m.key]
		if kept[m.key], err = m.fit(saved, found, record); err != nil {
			return m.step.transform.fail(sdk.Permanent(fmt.Errorf("%w; %s", err, freshAdvice)))
		}
		if at := slices.IndexFunc(a.pipeline.memories, func(old *memory) bool { return old.key == m.key && old.generation == m.generation }); at >= 0 {
			memories[i] = a.pipeline.memories[at]
			stays[m], memories[i].step, memories[i].feeders = memories[i], m.step, m.feeders
		}
	}
	a.pipeline.eachKeeper(func(s *step) {
		if old := stays[s.memory]; old != nil {
			s.memory = old
		}
	})
	a.pipeline.memories, record.Memories = memories, kept
	return nil
}

// saveNotes writes what the cut has taken from the memories, beside a snapshot of one whose notes have grown long.
func (a *attempt) saveNotes(record *checkpoint.Record, cut *Cut) error {
	const mostFiles, leastBytes = 100, 1 << 20
	cut.Remembers = len(a.pipeline.memories) > 0
	for i, m := range a.pipeline.memories {
		saved := record.Memories[m.key]
		if !saved.Unshown && len(m.unshown) == 0 {
			continue
		}
		if cut.Memories == nil {
			cut.Memories = maps.Clone(record.Memories)
		}
		write := func(kind string, notes [][]byte) error {
			file, err := checkpoint.WriteNotes(a.store.Folder(), fmt.Sprintf("%s-%d-%d-%d.%s", record.Run, record.Attempt, record.Epoch+1, i, kind), notes)
			saved.Files = append(slices.Clip(saved.Files), file)
			return err
		}
		var err error
		if len(m.unshown) > 0 && len(saved.Files) > 1 && (len(saved.Files) >= mostFiles || saved.Bytes() > 3*saved.Files[0].Size+leastBytes) {
			saved.Files = nil
			err = write("snapshot", m.Snapshot())
		}
		if saved.Unshown = len(m.unshown) > 0; saved.Unshown && err == nil {
			err = write("notes", m.unshown)
		}
		if cut.Memories[m.key] = saved; err != nil {
			return err
		}
	}
	return nil
}
