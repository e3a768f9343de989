package rocketmq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"nexus/plugins/internal/rocketmq"
	"nexus/sdk"
)

// Plan gives each queue a split. Its memo lists the planned topics of each table: the start mode is
// for a topic that is not in it, and any other new queue is read from its first message.
func (s *source) Plan(ctx context.Context, progress sdk.Progress[work]) (plan sdk.Plan[work], err error) {
	before, planned, open := map[string][]string{}, map[string][]string{}, map[string]bool{}
	if progress.Memo != nil {
		if err := json.Unmarshal(progress.Memo, &before); err != nil {
			return plan, sdk.Stale(err)
		}
	}
	for _, split := range progress.Open {
		if split.Endless != s.env.Streaming {
			return plan, sdk.Stale(errors.New("job.mode has changed"))
		}
		if t := s.byName[split.Work.Table]; t == nil || !slices.Contains(t.Topics, split.Work.Queue.Topic) {
			plan.Drop = append(plan.Drop, split.ID)
		}
		open[split.ID] = true
	}
	for _, t := range s.tables {
		name := t.table.Name.String()
		planned[name] = t.Topics
		if err := s.planTable(ctx, t, before[name], open, &plan); err != nil {
			return plan, err
		}
	}
	if len(plan.Drop) > 0 && s.renamed(before) {
		return plan, sdk.Stale(errors.New("a topic now goes to a table of another name, so its messages could arrive twice"))
	}
	if plan.Done, s.started = !s.env.Streaming, true; s.Discovery > 0 {
		plan.Again = time.Duration(s.Discovery) * time.Millisecond
	}
	plan.Memo, err = json.Marshal(planned)
	return plan, err
}

// renamed reports whether a topic of a table that is gone now belongs to a table that is new.
func (s *source) renamed(before map[string][]string) bool {
	for name, topics := range before {
		for _, t := range s.tables {
			isNew := before[t.table.Name.String()] == nil
			if s.byName[name] == nil && isNew && slices.ContainsFunc(t.Topics, func(topic string) bool { return slices.Contains(topics, topic) }) {
				return true
			}
		}
	}
	return false
}

func (s *source) planTable(ctx context.Context, t *topicTable, knownTopics []string, open map[string]bool, plan *sdk.Plan[work]) error {
	unusedOffsets := maps.Clone(t.Offsets)
	for _, topic := range t.Topics {
		known := slices.Contains(knownTopics, topic)
		queues, err := s.queues(ctx, topic)
		if err != nil && s.started { // the readers will tell if it matters
			s.env.Log.Warn(fmt.Sprintf("cannot look for new queues: %v", err))
		} else if err != nil {
			return err
		}
		if known && !s.env.Streaming {
			continue
		}
		var readBefore int64
		for _, q := range queues {
			split := sdk.Split[work]{ID: t.table.Name.String() + ": " + q.String(), Work: work{Table: t.table.Name.String(), Queue: q}, Endless: s.env.Streaming}
			for _, key := range offsetKeys(q) {
				delete(unusedOffsets, key)
			}
			if open[split.ID] {
				continue
			}
			if q.ID == 0 && !known { // what was sent before the job started belongs before the end
				if err := s.client.AwaitIndex(ctx, q.Broker); err != nil {
					return err
				}
			}
			first, end, err := s.client.Bounds(ctx, q)
			if err == nil {
				split.Work.Next, err = s.startOf(ctx, t, q, first, end, known)
			}
			if err != nil {
				return err
			}
			if readBefore += split.Work.Next - first; !s.env.Streaming {
				split.Work.End = end
			}
			plan.Add = append(plan.Add, split)
		}
		if readBefore > 0 && t.Mode == fromGroup {
			s.env.Log.Info(fmt.Sprintf("the group %s has already read %d messages of the topic %s, so only new ones are read; "+
				"start.mode = CONSUME_FROM_FIRST_OFFSET reads all", s.Group, readBefore, topic))
		}
	}
	if unused := slices.Sorted(maps.Keys(unusedOffsets)); len(unused) > 0 && t.Mode == fromOffsets && knownTopics == nil {
		return t.At("start.mode.offsets").Errorf("there is no queue %q", unused[0]).Suggest("write TOPIC-QUEUE, such as %s-0", t.Topics[0])
	}
	return nil
}

// offsetKeys are the names of a queue in start.mode.offsets, the more exact first.
func offsetKeys(q rocketmq.Queue) []string {
	return []string{fmt.Sprintf("%s-%s-%d", q.Topic, q.Broker, q.ID), fmt.Sprintf("%s-%d", q.Topic, q.ID)}
}

// startOf returns where to start a queue that has no state. discovered says that its topic has.
func (s *source) startOf(ctx context.Context, t *topicTable, q rocketmq.Queue, first, end int64, discovered bool) (int64, error) {
	all := rocketmq.Subscription{Client: s.client, Group: s.Group}
	// A pull tests the permission, and has the broker create the group, without which it keeps no offset.
	if _, err := all.Pull(ctx, q, end, 1); err != nil {
		return 0, err
	}
	offset, found, err := first, false, error(nil)
	switch {
	case t.Mode == fromGroup:
		offset, found, err = s.client.GroupOffset(ctx, s.Group, q)
	case discovered:
	case t.Mode == fromLast:
		return end, nil
	case t.Mode == fromTimestamp:
		return all.OffsetAt(ctx, q, first, end, t.Timestamp)
	case t.Mode == fromOffsets:
		for _, key := range offsetKeys(q) {
			if !found {
				offset, found = t.Offsets[key]
			}
		}
	}
	switch {
	case err != nil || !found:
		return first, err
	case offset < first:
		return 0, explainExpiry(&rocketmq.ExpiredError{Queue: q, From: offset, First: first})
	case offset > end:
		return 0, sdk.Permanent(fmt.Errorf("%s ends at offset %d, and %s gives %d; choose another start.mode", q, end, t.Mode, offset))
	}
	return offset, nil
}

func explainExpiry(err error) error {
	if _, expired := errors.AsType[*rocketmq.ExpiredError](err); !expired {
		return err
	}
	return sdk.Permanent(fmt.Errorf("%w; to go on without them, run with --fresh and another start.mode, "+
		"or move the group's offset with mqadmin resetOffsetByTime and run with --fresh", err))
}
