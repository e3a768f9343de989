package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"nexus/sdk"
)

// Producer is an identity under which brokers store each sequence number of a partition once, and in order.
type Producer struct {
	ID    int64 `json:"id"`
	Epoch int16 `json:"epoch"`
}

// Anonymous is no identity: a batch that is sent again is stored again.
var Anonymous = Producer{-1, -1}

// NewProducer asks for an identity.
func (c *Client) NewProducer(ctx context.Context) (p Producer, _ error) {
	err := c.persist(ctx, func() error {
		response, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, c.working)
		if err != nil {
			return err
		}
		p = Producer{response.ProducerID, response.ProducerEpoch}
		return kerr.ErrorForCode(response.ErrorCode)
	})
	return p, err
}

// ErrGap is wrapped by the error for a batch whose partition lacks the producer's earlier ones.
var ErrGap = kerr.OutOfOrderSequenceNumber

type send struct{ batch Batch }

// Send returns when the batch is acknowledged. A partition takes a producer's batches one at a time.
func (c *Client) Send(ctx context.Context, p Partition, batch Batch, by Producer, sequence int32) error {
	batch.sign(by, sequence)
	return c.persist(ctx, func() error {
		t, err := c.locate(ctx, p)
		if err != nil {
			return err
		}
		switch err := c.sends.do(ctx, t, p.Number, send{batch}); {
		case errors.Is(err, kerr.DuplicateSequenceNumber):
			return nil
		case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge):
			return sdk.Permanent(fmt.Errorf("%w; raise the topic's max.message.bytes to %d, and run the job again", err, len(batch)))
		default:
			return err
		}
	})
}

// produce sends one request, which has at most one batch for each partition.
func (c *Client) produce(broker int32, calls []*call[send]) (later []*call[send]) {
	const requestBytes = 8 << 20
	var now []*call[send]
	size, taken := 0, map[Partition]bool{}
	for _, each := range calls {
		if p := each.topic.Partitions[each.partition]; taken[p] || size >= requestBytes {
			later = append(later, each)
		} else {
			now, size, taken[p] = append(now, each), size+len(each.wish.batch), true
		}
	}
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = -1, int32(c.timeout.Milliseconds()) // franz-go puts in the client's acks
	for name, group := range byTopic(now) {
		topic := kmsg.ProduceRequestTopic{Topic: name, TopicID: group[0].topic.id}
		for _, each := range group {
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: each.partition, Records: each.wish.batch})
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(c.life, c.working.Broker(int(broker)))
	for _, each := range now {
		if err != nil {
			each.answer <- err
		} else {
			each.answer <- produced(response, each.topic, each.partition)
		}
	}
	return later
}

func produced(response *kmsg.ProduceResponse, t *Topic, number int32) error {
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			if answer.Partition != number || !t.is(topic.Topic, topic.TopicID) {
				continue
			}
			err := refusal(t.Partitions[number], answer.ErrorCode, true)
			if err != nil && answer.ErrorMessage != nil {
				return fmt.Errorf("%w (%s)", err, *answer.ErrorMessage)
			}
			return err
		}
	}
	return refusal(t.Partitions[number], 0, false)
}

// NextSequence reads the headers of a partition's batches between two offsets, and returns the
// sequence number that follows the producer's last message there, or 0.
func (c *Client) NextSequence(ctx context.Context, p Partition, by Producer, from, to int64) (next int32, _ error) {
	const fetchBytes = 4 << 20
	for from < to {
		answer, err := c.fetch(ctx, p, from, fetchBytes, 0)
		if err != nil {
			return 0, err
		}
		before := from
		for rest := Batch(answer.RecordBatches); len(rest) >= HeaderSize; {
			if rest[magicAt] != 2 {
				return 0, sdk.Permanent(fmt.Errorf("%s has the message format of Kafka before 0.11; set semantics = AT_LEAST_ONCE", p))
			}
			if int64(binary.BigEndian.Uint64(rest[producerAt:])) == by.ID {
				next = int32(binary.BigEndian.Uint32(rest[sequenceAt:])) + rest.Count()
			}
			from = max(from, int64(binary.BigEndian.Uint64(rest))+int64(rest.Count()))
			rest = rest[min(len(rest), epochAt+int(binary.BigEndian.Uint32(rest[lengthAt:]))):]
		}
		if from == before {
			if err := sdk.Sleep(ctx, emptyPause); err != nil {
				return 0, err
			}
		}
	}
	return next, nil
}
