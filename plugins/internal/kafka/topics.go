package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"nexus/sdk"
)

// ErrNoTopic is wrapped by the error for a topic that does not exist.
var ErrNoTopic = errors.New("there is no topic")

// Partition is one partition of a topic.
type Partition struct {
	Topic string `json:"topic"`
	// TopicID tells a topic from an earlier one of its name. Brokers before 2.8 have none.
	TopicID string `json:"topicId,omitempty"`
	Number  int32  `json:"number"`
}

func (p Partition) String() string { return fmt.Sprintf("topic %s, partition %d", p.Topic, p.Number) }

// TopicName returns the topic.
func (p Partition) TopicName() string { return p.Topic }

// Topic is a topic as a broker described it.
type Topic struct {
	Name       string
	Partitions []Partition

	id [16]byte
	// leaders has -1 for a partition without one.
	leaders    []int32
	operations int32
}

// is reports whether an answer is about this topic. Newer versions give the id, and older ones the name.
func (t *Topic) is(name string, id [16]byte) bool { return name == t.Name || name == "" && id == t.id }

// Led reports whether a partition has a leader.
func (t *Topic) Led(p Partition) bool { return t.leaders[p.Number] >= 0 }

// MayRead is false if the broker has said that the account may not read the topic.
func (t *Topic) MayRead() bool { return t.may(kmsg.ACLOperationRead) }

// MayWrite is MayRead for writing.
func (t *Topic) MayWrite() bool { return t.may(kmsg.ACLOperationWrite) }

func (t *Topic) may(operation kmsg.ACLOperation) bool {
	return t.operations <= 0 || t.operations&(1<<operation) != 0
}

// describe asks for one topic, or without a name for all but Kafka's own.
func (c *Client) describe(ctx context.Context, name string, create bool) (topics []*Topic, _ error) {
	request := kmsg.NewPtrMetadataRequest()
	if request.AllowAutoTopicCreation, request.IncludeTopicAuthorizedOperations = create, true; name != "" {
		request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	}
	response, err := request.RequestWith(ctx, c.working)
	if err != nil {
		return nil, err
	}
	c.answered.Store(true)
	for _, described := range response.Topics {
		switch err := kerr.ErrorForCode(described.ErrorCode); {
		case name == "" && (err != nil || described.IsInternal):
			continue
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			return nil, fmt.Errorf("%w %s at %s", ErrNoTopic, name, c.Cluster())
		case err != nil:
			return nil, fmt.Errorf("topic %s: %w", name, err)
		}
		topics = append(topics, newTopic(described))
	}
	if name != "" && (len(topics) != 1 || len(topics[0].leaders) == 0) {
		return nil, fmt.Errorf("topic %s: %w", name, kerr.LeaderNotAvailable)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range topics {
		c.topics[t.Name] = t
	}
	return topics, nil
}

func newTopic(described kmsg.MetadataResponseTopic) *Topic {
	t, id := &Topic{Name: *described.Topic, id: described.TopicID, operations: described.AuthorizedOperations}, ""
	if t.id != [16]byte{} {
		id = base64.RawURLEncoding.EncodeToString(t.id[:])
	}
	slices.SortFunc(described.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return int(a.Partition - b.Partition) })
	for number, p := range described.Partitions {
		t.leaders, t.Partitions = append(t.leaders, p.Leader), append(t.Partitions, Partition{t.Name, id, int32(number)})
	}
	return t
}

// Topics describes one topic anew, or without a name all of them.
func (c *Client) Topics(ctx context.Context, name string) (topics []*Topic, err error) {
	err = c.persist(ctx, func() error {
		topics, err = c.describe(ctx, name, false)
		return err
	})
	return topics, err
}

// Create has the brokers create a topic, as they do for Java's producer.
func (c *Client) Create(ctx context.Context, name string) (topic *Topic, _ error) {
	const longest = 15 * time.Second // a broker does not say whether it creates topics
	began := time.Now()
	err := c.persist(ctx, func() error {
		topics, err := c.describe(ctx, name, true)
		switch missing := errors.Is(err, ErrNoTopic); {
		case missing && time.Since(began) < longest:
			return kerr.UnknownTopicOrPartition
		case missing:
			return fmt.Errorf("%w, and the brokers create none; create it with kafka-topics.sh", err)
		case err == nil:
			topic = topics[0]
		}
		return err
	})
	return topic, err
}

// locate returns a partition's topic, with a leader for it.
func (c *Client) locate(ctx context.Context, p Partition) (*Topic, error) {
	c.mu.Lock()
	t := c.topics[p.Topic]
	c.mu.Unlock()
	if t == nil {
		topics, err := c.describe(ctx, p.Topic, false)
		if err != nil {
			return nil, err
		}
		t = topics[0]
	}
	if id := t.Partitions[0].TopicID; id != p.TopicID && id != "" && p.TopicID != "" {
		return nil, sdk.Permanent(fmt.Errorf("the topic %s was deleted and created again, so the job's place in it is lost; start over with --fresh", p.Topic))
	}
	if int(p.Number) >= len(t.leaders) || !t.Led(p) {
		return nil, fmt.Errorf("%s: %w", p, kerr.LeaderNotAvailable)
	}
	return t, nil
}

// Rules are what a topic asks of its messages.
type Rules struct {
	MaxBytes  int
	Compacted bool
}

// Rules returns Kafka's defaults to an account that may not read a topic's settings.
func (c *Client) Rules(ctx context.Context, topic string) (Rules, error) {
	rules := Rules{MaxBytes: 1<<20 + 12}
	err := c.persist(ctx, func() error {
		described, err := kadm.NewClient(c.working).DescribeTopicConfigs(ctx, topic)
		if err == nil && len(described) == 1 {
			err = described[0].Err
		}
		if errors.Is(err, kerr.TopicAuthorizationFailed) {
			rules.MaxBytes = max(rules.MaxBytes, c.MaxBytes)
			return nil
		}
		for _, resource := range described {
			for _, setting := range resource.Configs {
				if size, err := strconv.Atoi(setting.MaybeValue()); err == nil && setting.Key == "max.message.bytes" {
					rules.MaxBytes = size
				}
				rules.Compacted = rules.Compacted || setting.Key == "cleanup.policy" && strings.Contains(setting.MaybeValue(), "compact")
			}
		}
		return err
	})
	return rules, err
}
