package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/table"
)

// perform takes one step of the protocol.
func (a *attempt) perform(ctx context.Context, action Action) (result Result, err error) {
	record := a.coordinator.Record
	switch action {
	case ActCut:
		result.Cut, a.altered, err = a.worker.cut(ctx, a.coordinator.Stopping, a.coordinator.exhausted())
		if err == nil && a.crew != nil {
			err = a.crew.addTo(ctx, &result.Cut, a.coordinator.Stopping)
		}
		if err == nil {
			err = errors.Join(a.settle(ctx, record, &result.Cut), a.saveNotes(record, &result.Cut))
		}
	case ActShow:
		err = errors.Join(record.SweepNotes(a.store.Folder(), a.fence), a.worker.show(ctx, a.lane))
	case ActFinish:
		result.Late, err = a.collectLate(ctx, func() error { return a.finish(ctx, record) })
	case ActSave:
		err = a.save(record)
	case ActCommit:
		result.Late, err = a.commit(ctx, record)
	case ActAcknowledge:
		err = a.acknowledge(ctx, record)
	case ActMigrate:
		if a.replacing && !a.coordinator.Started { // save modes may now remove what the old record builds on
			err = a.store.Clear()
		}
		if err == nil {
			result.Inputs, err = a.migrate(ctx, record)
		}
	case ActPlan:
		result.Plans, err = a.plan(ctx, record)
	case ActDiscard:
		err = errors.Join(a.pipeline.discard(ctx, record, record.Final), record.SweepNotes(a.store.Folder(), a.fence))
	case ActAssign:
		err = a.assign(ctx, record)
	case ActForget:
		if a.pool == nil {
			err = a.store.Clear()
		}
	}
	return result, err
}

func (a *attempt) save(record *checkpoint.Record) error {
	if err := a.job.checkRatios(record); err != nil {
		return err
	}
	record.Saved = time.Now().UTC()
	if err := a.lane.work(&a.job.watch.store, func() error { return a.store.Save(record) }); err != nil {
		return err
	}
	a.pipeline.saved.Store(record.Epoch)
	return nil
}

func (a *attempt) finish(ctx context.Context, record *checkpoint.Record) error {
	var errs []error
	for _, s := range a.pipeline.sinks {
		if finisher, ok := s.Impl.(sdk.Finisher); ok {
			written := map[string]int64{}
			for name, rows := range record.Sinks[s.id].Rows {
				written[name] = rows.Moved
			}
			errs = append(errs, a.call(s, func() error { return finisher.Finish(ctx, written) }))
		}
	}
	return sdk.Permanent(errors.Join(errs...))
}

// settle adds to a cut the rows that sinks have held back and now reject.
func (a *attempt) settle(ctx context.Context, record *checkpoint.Record, cut *Cut) error {
	late, err := a.collectLate(ctx, func() error {
		for _, s := range a.pipeline.sinks {
			if settler, ok := s.Impl.(sdk.Settler); ok {
				if err := a.call(s, func() error { return settler.Settle(ctx, ownerOf(s, record)) }); err != nil {
					return err
				}
			}
		}
		return nil
	})
	cut.Receipts, cut.Counts = append(cut.Receipts, late.Letters...), append(cut.Counts, late.Counts...)
	return err
}

// commit comes to the sinks of dead letters last, and only if the others have staged no more for them.
func (a *attempt) commit(ctx context.Context, record *checkpoint.Record) (Late, error) {
	w := &a.job.watch
	w.update(func() { w.committing = time.Now() })
	defer w.update(func() { w.committing = time.Time{} })
	commitAll := func(letters bool) (Late, error) {
		return a.collectLate(ctx, func() error {
			for _, s := range a.pipeline.sinks {
				committer, ok := s.Impl.(sdk.Committer)
				if state := record.Sinks[s.id]; ok && state.Due && s.letters == letters {
					epoch := sdk.Epoch{Owner: ownerOf(s, record), Number: record.Epoch}
					if err := a.call(s, func() error { return committer.Commit(ctx, epoch, state.Receipts) }); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	late, err := commitAll(false)
	if err != nil || len(late.Letters) > 0 {
		return late, err
	}
	more, err := commitAll(true)
	return Late{Counts: append(late.Counts, more.Counts...)}, err
}

// call spends the coordinator's time in a plugin.
func (a *attempt) call(s *stage, do func() error) error { return s.fail(a.lane.work(s.node, do)) }

func (a *attempt) acknowledge(ctx context.Context, record *checkpoint.Record) error {
	for _, s := range a.pipeline.sources {
		if splits := record.Sources[s.id].Unacknowledged; len(splits) > 0 && a.coordinator.Published() {
			if err := a.call(s, func() error { return s.Source.Acknowledge(ctx, splits) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// migrate compares what each sink gets now with what its target was last made to fit. A crash
// before that is saved finds the same differences again.
func (a *attempt) migrate(ctx context.Context, record *checkpoint.Record) (map[string]map[string]checkpoint.Input, error) {
	a.pipeline.binding.Lock()
	defer a.pipeline.binding.Unlock()
	for _, change := range a.altered {
		change.pool.adopt(change.flow)
	}
	if len(a.altered) > 0 {
		if err := a.refitMemories(record); err != nil {
			return nil, err
		}
	}
	type sinkTarget struct{ sink, target string }
	used := map[sinkTarget]bool{}
	fitted := map[string]map[string]checkpoint.Input{}
	for id, sink := range record.Sinks {
		fitted[id] = map[string]checkpoint.Input{}
		for _, in := range sink.Inputs {
			used[sinkTarget{id, in.Target}] = true
		}
	}
	inputs, feeders := append(a.pipeline.inputs(), a.pipeline.letterInputs()...), map[sinkTarget]int{}
	for _, in := range inputs {
		feeders[sinkTarget{in.sink.id, in.route.Target}]++
	}
	for _, in := range inputs {
		before, target := record.Sinks[in.sink.id].Inputs[in.key].Table, sinkTarget{in.sink.id, in.route.Target}
		change := sdk.Change{Owner: ownerOf(in.sink, record), From: before, To: in.table, NewTarget: !used[target], Shared: feeders[target] > 1}
		used[target], fitted[in.sink.id][in.key] = true, checkpoint.Input{Target: in.route.Target, Table: withoutMemo(in.table)}
		if migrator, ok := in.sink.Impl.(sdk.Migrator); ok && (before == nil || !before.Same(in.table)) {
			change.Edited = !a.coordinator.Started && !record.Altering
			if err := a.call(in.sink, func() error { return migrator.Migrate(ctx, change) }); err != nil {
				return nil, err
			}
		}
	}
	return fitted, nil
}

// withoutMemo keeps a source's notes from being saved again for each sink.
func withoutMemo(t *table.Table) *table.Table {
	bare := &table.Table{Definition: t.Definition}
	bare.Memo = nil
	return bare
}

func (a *attempt) plan(ctx context.Context, record *checkpoint.Record) ([]SourcePlan, error) {
	var plans []SourcePlan
	for _, id := range a.coordinator.ToPlan {
		source, state := a.worker.readers[id].source, record.Sources[id]
		a.lane.move(place{in: source.node})
		plan, err := source.Source.Plan(ctx, sdk.Progress[json.RawMessage]{
			First: !state.Planned, Memo: state.Memo, Open: state.Open, Ended: state.Ended,
		})
		if a.lane.move(place{}); err == nil {
			err = checkSplitIDs(state.Open, plan)
		}
		if err != nil {
			return nil, source.fail(err)
		}
		if timer := a.planTimers[id]; timer != nil {
			timer.Stop()
		}
		if plan.Again > 0 {
			a.planTimers[id] = time.AfterFunc(plan.Again, func() { a.worker.notify(Event{Kind: PlanDue, Source: id}) })
		}
		plans = append(plans, SourcePlan{id, plan})
	}
	return plans, nil
}

func checkSplitIDs(open []checkpoint.Split, plan sdk.Plan[json.RawMessage]) error {
	taken := make(map[string]bool, len(open))
	for _, split := range open {
		taken[split.ID] = true
	}
	for _, split := range plan.Add {
		if taken[split.ID] {
			return sdk.Permanent(fmt.Errorf("planned the split %q twice; this is a fault in the plugin", split.ID))
		}
		taken[split.ID] = true
	}
	return nil
}

func (a *attempt) assign(ctx context.Context, record *checkpoint.Record) (err error) {
	if !a.coordinator.Started {
		a.announce(record)
		a.job.watch.recount(a.pipeline, record)
		a.job.watch.enter(Running)
	}
	own := a.coordinator.ToAssign
	if a.crew != nil {
		if own, err = a.crew.take(ctx, own); err != nil {
			return err
		}
	}
	a.worker.assign(own)
	for _, change := range a.altered {
		close(change.done)
	}
	a.altered = nil
	a.worker.gate.open(false)
	return nil
}

func (p *pipeline) discard(ctx context.Context, record *checkpoint.Record, over bool) error {
	var errs []error
	for _, s := range p.sinks {
		if committer, ok := s.Impl.(sdk.Committer); ok {
			leftovers := sdk.Leftovers{Owner: ownerOf(s, record), Over: over}
			if state := record.Sinks[s.id]; state != nil {
				leftovers.Keep = state.Receipts
			}
			errs = append(errs, s.fail(committer.Discard(ctx, leftovers)))
		}
	}
	return errors.Join(errs...)
}
