package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"nexus/sdk"
)

// longPoll is how long a broker holds a pull at the end of a queue, if no message comes.
const longPoll = 10 * time.Second

// Subscription reads queues as a consumer group. It joins no rebalancing, and commits nothing by itself.
type Subscription struct {
	Client *Client
	Group  string
	// Tags lets the broker leave out other messages. It goes by their hashes, so some may still come.
	Tags []string
}

// Pulled is a broker's answer to a pull.
type Pulled struct {
	// Messages are encoded one after another; Message.Decode reads them.
	Messages []byte
	// Next is where to go on, and End where the queue ends for now.
	Next, End int64
}

type pull struct {
	call
	queue    Queue
	offset   int64
	count    int
	filtered bool
}

func (s Subscription) start(ctx context.Context, q Queue, offset int64, count int, wait bool) (pull, error) {
	const withWait, withSubscription = 2, 4
	flags, patience := withSubscription, requestTimeout
	if wait {
		flags, patience = flags|withWait, patience+2*longPoll // brokers look for ended polls every few seconds
	}
	started, err := s.Client.startAtBroker(ctx, q.Broker, &command{code: requestPull, fields: fields{
		"consumerGroup": s.Group, "topic": q.Topic, "queueId": strconv.Itoa(q.ID), "queueOffset": strconv.FormatInt(offset, 10),
		"maxMsgNums": strconv.Itoa(count), "sysFlag": strconv.Itoa(flags), "commitOffset": "0",
		"suspendTimeoutMillis": strconv.FormatInt(longPoll.Milliseconds(), 10),
		"subscription":         cmp.Or(strings.Join(s.Tags, " || "), "*"), "subVersion": "0", "expressionType": "TAG",
	}}, patience)
	return pull{started, q, offset, count, s.Tags != nil}, err
}

// ExpiredError says that a broker has deleted messages that were to be read.
type ExpiredError struct {
	Queue       Queue
	From, First int64
}

func (e *ExpiredError) Error() string {
	return fmt.Sprintf("%s: the messages from offset %d to %d expired before they were read", e.Queue, e.From, e.First-1)
}

func (p pull) result(ctx context.Context) (Pulled, error) {
	response, err := p.wait(ctx)
	if err != nil {
		return Pulled{}, err
	}
	number := func(key string) int64 {
		n, _ := strconv.ParseInt(response.fields[key], 10, 64) // a missing one is 0, which moves nothing
		return n
	}
	pulled := Pulled{Next: max(number("nextBeginOffset"), p.offset), End: number("maxOffset")}
	switch first := number("minOffset"); {
	case response.code == responseOK:
		pulled.Messages = response.body
	case response.code != responseNothingNew && response.code != responseNothingMatch && response.code != responseOffsetInvalid:
		return pulled, refusal(p.queue.Broker, response.code, response.remark)
	case p.offset < first:
		return pulled, sdk.Permanent(&ExpiredError{p.queue, p.offset, first})
	case p.offset > pulled.End:
		return pulled, fmt.Errorf("%s ends at offset %d, before offset %d, so the broker has lost messages or the topic was made anew", p.queue, pulled.End, p.offset)
	case response.code == responseNothingMatch && !p.filtered && pulled.Next > p.offset: // they are being deleted now
		return pulled, sdk.Permanent(&ExpiredError{p.queue, p.offset, pulled.Next})
	case response.code != responseNothingMatch:
		pulled.Next = p.offset
	}
	return pulled, nil
}

// Pull reads up to count messages, and does not wait for new ones.
func (s Subscription) Pull(ctx context.Context, q Queue, offset int64, count int) (Pulled, error) {
	started, err := s.start(ctx, q, offset, count, false)
	if err != nil {
		return Pulled{}, err
	}
	return started.result(ctx)
}
