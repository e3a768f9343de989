package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"nexus/plugins/internal/kafka"
	"nexus/plugins/internal/queue"
	"nexus/sdk"
)

type (
	planning = queue.Planning[kafka.Partition]
	offsets  = map[kafka.Partition]int64
)

// Plan gives each partition a split.
func (s *source) Plan(ctx context.Context, progress sdk.Progress[work]) (sdk.Plan[work], error) {
	defer func() { s.started = true }()
	return queue.Plan(s.tables, s.env, s.Discovery, progress, func(t *topicTable, plan planning) error { return s.planTable(ctx, t, plan) })
}

func offsetKey(p kafka.Partition) string { return fmt.Sprintf("%s-%d", p.Topic, p.Number) }

func (s *source) planTable(ctx context.Context, t *topicTable, plan planning) error {
	unusedOffsets := maps.Clone(t.options.Offsets)
	for _, written := range t.Topics {
		known := slices.Contains(plan.Known, written)
		if known && !s.env.Streaming {
			continue
		}
		topics, err := s.topics(ctx, t, written)
		if err != nil && s.started && ctx.Err() == nil { // the readers will tell if it matters
			s.env.Log.Warn(fmt.Sprintf("cannot look for new partitions: %v", err))
		} else if err != nil {
			return err
		}
		var fresh []kafka.Partition
		for _, topic := range topics {
			for _, p := range topic.Partitions {
				switch delete(unusedOffsets, offsetKey(p)); {
				case plan.Has(p):
				case s.Leaderless && !topic.Led(p):
					s.env.Log.Warn(fmt.Sprintf("%s has no leader, and is left out", p))
				default:
					fresh = append(fresh, p)
				}
			}
		}
		if len(fresh) == 0 {
			continue
		}
		if err := s.planPartitions(ctx, t, fresh, known, plan); err != nil {
			return err
		}
	}
	if unused := slices.Sorted(maps.Keys(unusedOffsets)); len(unused) > 0 && t.options.Mode == fromOffsets && plan.Known == nil {
		return t.options.At("start_mode.offsets").Errorf("there is no partition %q", unused[0]).Suggest("write TOPIC-PARTITION, such as orders-0")
	}
	return nil
}

// planPartitions adds partitions that have no state. discovered says that their topic or pattern has.
func (s *source) planPartitions(ctx context.Context, t *topicTable, partitions []kafka.Partition, discovered bool, plan planning) error {
	first, err := s.client.Offsets(ctx, partitions, kafka.First)
	if err != nil {
		return err
	}
	end, err := s.client.Offsets(ctx, partitions, kafka.End)
	if err != nil {
		return err
	}
	start, err := s.starts(ctx, t, partitions, end, discovered)
	if err == nil && t.options.Has("start_mode.end_timestamp") {
		end, err = s.atTime(ctx, partitions, t.options.EndTime, end)
	}
	if err != nil {
		return err
	}
	written, err := s.client.Offsets(ctx, partitions, kafka.Written)
	if err != nil {
		return err
	}
	var readBefore int64
	for _, p := range partitions {
		next, found := start[p]
		switch {
		case !found:
			next = first[p]
		case next < first[p]:
			return expired(p, next, first[p])
		case next > written[p]:
			return sdk.Permanent(fmt.Errorf("%s ends at offset %d, and %s gives %d; choose another start_mode", p, written[p], t.options.Mode, next))
		}
		readBefore += next - first[p]
		plan.Add(p, next, end[p])
	}
	if readBefore > 0 && t.options.Mode == fromGroup {
		s.env.Log.Info(fmt.Sprintf("the group %s is %d offsets into %s, so only new messages are read; start_mode = earliest reads all", s.Group, readBefore, t.options.Topic))
	}
	return nil
}

// starts leaves out the partitions that start at their first message.
func (s *source) starts(ctx context.Context, t *topicTable, partitions []kafka.Partition, end offsets, discovered bool) (offsets, error) {
	start := offsets{}
	switch o := &t.options; {
	case o.Mode == fromGroup:
		return s.groupStarts(ctx, partitions, end, discovered)
	case discovered:
	case o.Mode == fromLatest:
		return end, nil
	case o.Mode == fromTimestamp:
		return s.atTime(ctx, partitions, o.Timestamp, end)
	case o.Mode == fromOffsets:
		for _, p := range partitions {
			if offset, found := o.Offsets[offsetKey(p)]; found {
				start[p] = offset
			}
		}
	}
	return start, nil
}

func (s *source) groupStarts(ctx context.Context, partitions []kafka.Partition, end offsets, discovered bool) (offsets, error) {
	start, err := s.client.GroupOffsets(ctx, s.Group, partitions)
	if err != nil || discovered {
		return start, err
	}
	for _, p := range partitions {
		switch _, found := start[p]; {
		case found:
		case s.client.Reset == "latest":
			start[p] = end[p]
		case s.client.Reset == "none":
			return nil, sdk.Permanent(fmt.Errorf("the group %s has no offset for %s, and auto.offset.reset is none; choose another start_mode", s.Group, p))
		}
	}
	return start, nil
}

// atTime returns the first offsets from a time on, which are at most the ends.
func (s *source) atTime(ctx context.Context, partitions []kafka.Partition, millis int64, end offsets) (offsets, error) {
	found, err := s.client.Offsets(ctx, partitions, millis)
	for p, offset := range found {
		if offset < 0 || offset > end[p] {
			found[p] = end[p]
		}
	}
	return found, err
}

func expired(p kafka.Partition, next, first int64) error {
	return sdk.Permanent(fmt.Errorf("%s: the messages from offset %d to %d have expired unread; to go on without them, run with --fresh and another "+
		"start_mode, or move the group's offset with kafka-consumer-groups.sh and run with --fresh", p, next, first-1))
}
