package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"nexus/plugins/internal/queue"
	"nexus/plugins/internal/rocketmq"
	"nexus/sdk"
)

// Plan gives each queue a split.
func (s *source) Plan(ctx context.Context, progress sdk.Progress[work]) (sdk.Plan[work], error) {
	defer func() { s.started = true }()
	return queue.Plan(s.tables, s.env, s.Discovery, progress, func(t *topicTable, plan queue.Planning[rocketmq.Queue]) error {
		return s.planTable(ctx, t, plan)
	})
}

func (s *source) planTable(ctx context.Context, t *topicTable, plan queue.Planning[rocketmq.Queue]) error {
	unusedOffsets := maps.Clone(t.options.Offsets)
	for _, topic := range t.Topics {
		known := slices.Contains(plan.Known, topic)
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
			for _, key := range offsetKeys(q) {
				delete(unusedOffsets, key)
			}
			if plan.Has(q) {
				continue
			}
			if q.ID == 0 && !known { // what was sent before the job started belongs before the end
				if err := s.client.AwaitIndex(ctx, q.Broker); err != nil {
					return err
				}
			}
			first, end, err := s.client.Bounds(ctx, q)
			if err != nil {
				return err
			}
			next, err := s.startOf(ctx, t, q, first, end, known)
			if err != nil {
				return err
			}
			readBefore += next - first
			plan.Add(q, next, end)
		}
		if readBefore > 0 && t.options.Mode == fromGroup {
			s.env.Log.Info(fmt.Sprintf("the group %s has already read %d messages of the topic %s, so only new ones are read; "+
				"start.mode = CONSUME_FROM_FIRST_OFFSET reads all", s.Group, readBefore, topic))
		}
	}
	if unused := slices.Sorted(maps.Keys(unusedOffsets)); len(unused) > 0 && t.options.Mode == fromOffsets && plan.Known == nil {
		return t.options.At("start.mode.offsets").Errorf("there is no queue %q", unused[0]).Suggest("write TOPIC-QUEUE, such as %s-0", t.Topics[0])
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
	case t.options.Mode == fromGroup:
		offset, found, err = s.client.GroupOffset(ctx, s.Group, q)
	case discovered:
	case t.options.Mode == fromLast:
		return end, nil
	case t.options.Mode == fromTimestamp:
		return all.OffsetAt(ctx, q, first, end, t.options.Timestamp)
	case t.options.Mode == fromOffsets:
		for _, key := range offsetKeys(q) {
			if !found {
				offset, found = t.options.Offsets[key]
			}
		}
	}
	switch {
	case err != nil || !found:
		return first, err
	case offset < first:
		return 0, explainExpiry(&rocketmq.ExpiredError{Queue: q, From: offset, First: first})
	case offset > end:
		return 0, sdk.Permanent(fmt.Errorf("%s ends at offset %d, and %s gives %d; choose another start.mode", q, end, t.options.Mode, offset))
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
