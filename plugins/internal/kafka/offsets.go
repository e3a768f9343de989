package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"nexus/sdk"
)

// The places that Offsets finds besides times.
const (
	// End is before the first message of any open transaction.
	End   = -1
	First = -2
	// Written is the end of all messages, committed or not.
	Written = -100
)

// Offsets returns, for each partition, a place or the first offset from a time on. That is -1 if no message is so late.
func (c *Client) Offsets(ctx context.Context, partitions []Partition, millis int64) (map[Partition]int64, error) {
	offsets := map[Partition]int64{}
	err := c.persist(ctx, func() error {
		led := map[int32]map[string][]Partition{}
		for _, p := range partitions {
			t, err := c.locate(ctx, p)
			if err != nil {
				return err
			}
			leader := t.leaders[p.Number]
			if led[leader] == nil {
				led[leader] = map[string][]Partition{}
			}
			led[leader][p.Topic] = append(led[leader][p.Topic], p)
		}
		for leader, topics := range led {
			if err := c.listOffsets(ctx, leader, topics, millis, offsets); err != nil {
				return err
			}
		}
		return nil
	})
	return offsets, err
}

func (c *Client) listOffsets(ctx context.Context, leader int32, topics map[string][]Partition, millis int64, into map[Partition]int64) error {
	request := kmsg.NewPtrListOffsetsRequest()
	if request.IsolationLevel = readCommitted; millis == Written {
		request.IsolationLevel, millis = 0, End
	}
	for name, partitions := range topics {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for _, p := range partitions {
			asked := kmsg.NewListOffsetsRequestTopicPartition()
			asked.Partition, asked.Timestamp = p.Number, millis
			topic.Partitions = append(topic.Partitions, asked)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(ctx, c.working.Broker(int(leader)))
	if err != nil {
		return err
	}
	answers := map[Partition]kmsg.ListOffsetsResponseTopicPartition{}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			answers[Partition{Topic: topic.Topic, Number: answer.Partition}] = answer
		}
	}
	for _, partitions := range topics {
		for _, p := range partitions {
			answer, found := answers[Partition{Topic: p.Topic, Number: p.Number}]
			if err := refusal(p, answer.ErrorCode, found); err != nil {
				return err
			}
			into[p] = answer.Offset
		}
	}
	return nil
}

// refusal is the error in an answer about a partition.
func refusal(p Partition, code int16, answered bool) error {
	if !answered {
		return fmt.Errorf("%s: the broker's answer leaves it out", p)
	}
	if err := kerr.ErrorForCode(code); err != nil {
		return fmt.Errorf("%s: %w", p, err)
	}
	return nil
}

// GroupOffsets returns the offsets that a group has for some partitions.
func (c *Client) GroupOffsets(ctx context.Context, group string, partitions []Partition) (map[Partition]int64, error) {
	offsets := map[Partition]int64{}
	err := c.persist(ctx, func() error {
		answers, err := kadm.NewClient(c.working).FetchOffsets(ctx, group)
		if errors.Is(err, kerr.GroupIDNotFound) {
			return nil
		}
		for _, p := range partitions {
			if answer, found := answers.Lookup(p.Topic, p.Number); found && answer.Err != nil {
				err = answer.Err
			} else if found && answer.At >= 0 {
				offsets[p] = answer.At
			}
		}
		return inGroup(group, err)
	})
	return offsets, err
}

// CommitOffsets moves a group's offsets without joining it.
func (c *Client) CommitOffsets(ctx context.Context, group string, next map[Partition]int64) error {
	var offsets kadm.Offsets
	for p, offset := range next {
		offsets.AddOffset(p.Topic, p.Number, offset, -1)
	}
	return c.persist(ctx, func() error {
		for p := range next { // an offset must not go to a new topic of the same name
			if _, err := c.locate(ctx, p); err != nil && !errors.Is(err, kerr.LeaderNotAvailable) {
				return err
			}
		}
		return inGroup(group, kadm.NewClient(c.working).CommitAllOffsets(ctx, group, offsets))
	})
}

func inGroup(group string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.RebalanceInProgress):
		return sdk.Permanent(fmt.Errorf("the group %s has running consumers, so its offsets cannot be moved; choose another consumer.group, or set commit_on_checkpoint = false", group))
	}
	return fmt.Errorf("the consumer.group %s: %w", group, err)
}
