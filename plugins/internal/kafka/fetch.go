package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"nexus/sdk"
)

const (
	readCommitted = 1
	// LongPoll is about the longest that Await waits.
	LongPoll = 5 * time.Second
	// emptyPause follows a fetch that brought nothing although there is more, as under a quota.
	emptyPause = 50 * time.Millisecond
)

var decompressor = kgo.DefaultDecompressor()

// ErrOutOfRange is wrapped by the error for an offset that a partition does not have.
var ErrOutOfRange = kerr.OffsetOutOfRange

func fetchPartition(number int32, offset int64, bytes int) kmsg.FetchRequestTopicPartition {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = number, offset, int32(bytes)
	return asked
}

func fetched(response *kmsg.FetchResponse, t *Topic, number int32) (*kmsg.FetchResponseTopicPartition, error) {
	for _, topic := range response.Topics {
		for i := 0; i < len(topic.Partitions) && t.is(topic.Topic, topic.TopicID); i++ {
			if answer := &topic.Partitions[i]; answer.Partition == number {
				return answer, refusal(t.Partitions[number], answer.ErrorCode, true)
			}
		}
	}
	return nil, refusal(t.Partitions[number], response.ErrorCode, response.ErrorCode != 0)
}

// fetch does not wait for messages.
func (c *Client) fetch(ctx context.Context, p Partition, offset int64, bytes int, isolation int8) (answer *kmsg.FetchResponseTopicPartition, _ error) {
	err := c.persist(ctx, func() error {
		t, err := c.locate(ctx, p)
		if err != nil {
			return err
		}
		request := kmsg.NewPtrFetchRequest()
		request.IsolationLevel = isolation
		request.Topics = []kmsg.FetchRequestTopic{{Topic: t.Name, TopicID: t.id, Partitions: []kmsg.FetchRequestTopicPartition{fetchPartition(p.Number, offset, bytes)}}}
		response, err := request.RequestWith(ctx, c.working.Broker(int(t.leaders[p.Number])))
		if err == nil {
			answer, err = fetched(response, t, p.Number)
		}
		return err
	})
	return answer, err
}

// Fetched is some committed messages of a partition.
type Fetched struct {
	Records []*kgo.Record
	// Next is past them, and past the markers and aborted messages that follow. End is as in Offsets.
	Next, End int64
}

// Fetch returns about so many bytes from an offset on, or nothing.
func (c *Client) Fetch(ctx context.Context, p Partition, offset int64, bytes int) (Fetched, error) {
	answer, err := c.fetch(ctx, p, offset, bytes, readCommitted)
	if err != nil {
		return Fetched{}, err
	}
	options := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted(), Topic: p.Topic, Partition: p.Number}
	batches, next := kgo.ProcessFetchPartition(options, answer, decompressor, nil)
	if batches.Err != nil {
		return Fetched{}, fmt.Errorf("%s: the batch at offset %d cannot be read: %w", p, next, batches.Err)
	}
	if next == offset && offset < answer.LastStableOffset {
		err = sdk.Sleep(ctx, emptyPause)
	}
	return Fetched{batches.Records, next, answer.LastStableOffset}, err
}

type wait struct {
	offset int64
	until  time.Time
}

var errStill = errors.New("nothing has come")

// Await waits a while for a partition to grow past an offset, and reports whether a Fetch is worth it.
// That is also so after an error, which the Fetch deals with.
func (c *Client) Await(ctx context.Context, p Partition, offset int64) bool {
	t, err := c.locate(ctx, p)
	if err == nil {
		err = c.waits.do(ctx, t, p.Number, wait{offset, time.Now().Add(LongPoll)})
	}
	if err != nil && !errors.Is(err, errStill) {
		_ = sdk.Sleep(ctx, emptyPause)
	}
	return !errors.Is(err, errStill)
}

// poll is one long poll for all the partitions of a broker that have caught up. It asks for a byte of each.
func (c *Client) poll(broker int32, calls []*call[wait]) (still []*call[wait]) {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MinBytes, request.MaxWaitMillis = readCommitted, 1, int32(min(c.fetchWait, LongPoll).Milliseconds())
	for name, group := range byTopic(calls) {
		least := map[int32]int64{} // two tables may read one partition
		for _, each := range group {
			if offset, seen := least[each.partition]; !seen || each.wish.offset < offset {
				least[each.partition] = each.wish.offset
			}
		}
		topic := kmsg.FetchRequestTopic{Topic: name, TopicID: group[0].topic.id}
		for number, offset := range least {
			topic.Partitions = append(topic.Partitions, fetchPartition(number, offset, 1))
		}
		request.Topics = append(request.Topics, topic)
	}
	response, requestErr := request.RequestWith(c.life, c.waiting.Broker(int(broker)))
	for _, each := range calls {
		var answer *kmsg.FetchResponseTopicPartition
		err := requestErr
		if err == nil {
			answer, err = fetched(response, each.topic, each.partition)
		}
		switch {
		case err != nil || answer.LastStableOffset > each.wish.offset:
			each.answer <- err
		case time.Now().After(each.wish.until):
			each.answer <- errStill
		default:
			still = append(still, each)
		}
	}
	return still
}
