package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"nexus/plugins/internal/kafka"
	"nexus/sdk"
)

const topicLifetime = 10 * time.Second

// topic is where a topic's messages go for now. It is never changed.
type topic struct {
	partitions []kafka.Partition
	rules      kafka.Rules
	fetched    time.Time
}

// topic describes a topic for a table's rows, and creates one that is missing.
func (s *sink) topic(ctx context.Context, name string, b *binding) (_ *topic, err error) {
	s.topicsMu.Lock()
	defer s.topicsMu.Unlock()
	t := s.topics[name]
	if t == nil || time.Since(t.fetched) > topicLifetime {
		old := t
		if t, err = s.describe(ctx, name); err != nil {
			return nil, err
		}
		if s.topics[name] = t; old != nil && len(t.partitions) > len(old.partitions) && b.keyTable != nil {
			s.env.Log.Warn(fmt.Sprintf("the topic %s has grown from %d to %d partitions, so keys move to other partitions", name, len(old.partitions), len(t.partitions)))
		}
	}
	if t.rules.Compacted && b.keyTable == nil {
		return nil, s.At("topic").Errorf("the topic %s is compacted, and takes no message without a key", name).Suggest("set partition_key_fields")
	}
	return t, nil
}

func (s *sink) describe(ctx context.Context, name string) (*topic, error) {
	topics, err := s.client.Topics(ctx, name)
	if errors.Is(err, kafka.ErrNoTopic) {
		topics = make([]*kafka.Topic, 1)
		if topics[0], err = s.client.Create(ctx, name); err == nil {
			s.env.Log.Info(fmt.Sprintf("created the topic %s, with %d partitions", name, len(topics[0].Partitions)))
		}
	}
	if err == nil {
		err = s.probe(topics[0])
	}
	if err != nil {
		return nil, err
	}
	rules, err := s.client.Rules(ctx, name)
	rules.MaxBytes = min(rules.MaxBytes, s.client.MaxBytes)
	return &topic{topics[0].Partitions, rules, time.Now()}, err
}

// probe finds what would otherwise show only at a commit, or after a crash.
func (s *sink) probe(t *kafka.Topic) error {
	switch count := len(t.Partitions); {
	case !t.MayWrite():
		return sdk.Permanent(fmt.Errorf("the account may not write to the topic %s; grant it with kafka-acls.sh", t.Name))
	case s.exact() && !t.MayRead():
		return sdk.Permanent(fmt.Errorf("to send exactly once, the account must also be able to read the topic %s; grant it with kafka-acls.sh, or set semantics = AT_LEAST_ONCE", t.Name))
	case s.Partition >= count:
		return s.At("partition").Errorf("the topic %s has no partition %d", t.Name, s.Partition).Suggest("write a number below %d", count)
	case len(s.Assign) >= count:
		return s.At("assign_partitions").Errorf("the topic %s has %d partitions, which leaves none for other messages", t.Name, count).Suggest("add partitions")
	}
	return nil
}
