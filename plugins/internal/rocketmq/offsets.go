package rocketmq

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"sort"
	"strconv"
	"strings"
	"time"

	"nexus/sdk"
)

func (c *Client) askOffset(ctx context.Context, q Queue, code int, more fields) (offset int64, found bool, err error) {
	request := &command{code: code, fields: q.fields()}
	maps.Copy(request.fields, more)
	response, err := c.ask(ctx, q.Broker, request, responseNoOffset)
	if err != nil || response.code == responseNoOffset {
		return 0, false, err
	}
	offset, err = strconv.ParseInt(response.fields["offset"], 10, 64)
	return max(offset, 0), true, err
}

// Bounds returns the offset of a queue's oldest message, and that which its next one will get.
func (c *Client) Bounds(ctx context.Context, q Queue) (first, end int64, err error) {
	if first, _, err = c.askOffset(ctx, q, requestFirstOffset, nil); err == nil {
		end, _, err = c.askOffset(ctx, q, requestEndOffset, nil)
	}
	return first, end, err
}

// AwaitIndex returns once the queues of a broker hold all that it has acknowledged so far. Under load,
// they lag behind its log by seconds.
func (c *Client) AwaitIndex(ctx context.Context, broker string) error {
	const patience, pause = 10 * time.Minute, 50 * time.Millisecond
	goal := int64(math.MaxInt64)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		response, err := c.ask(ctx, broker, &command{code: requestStatistics, fields: fields{}})
		tooYoung := err != nil && strings.Contains(err.Error(), "NoSuchElementException") // 4.9, before its first sample
		if tooYoung && sdk.Sleep(ctx, pause) == nil {
			continue
		}
		if err != nil {
			return err
		}
		var statistics struct {
			Table struct {
				End    int64 `json:"commitLogMaxOffset,string"`
				Behind int64 `json:"dispatchBehindBytes,string"`
			}
		}
		if err := json.Unmarshal(response.body, &statistics); err != nil {
			return fmt.Errorf("the statistics of the broker %s cannot be read: %w", broker, err)
		}
		if goal = min(goal, statistics.Table.End); statistics.Table.End-statistics.Table.Behind >= goal {
			return nil
		}
		if err := sdk.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return fmt.Errorf("the broker %s has not indexed its messages in %v; check its store.log", broker, patience)
}

// GroupOffset returns where a consumer group goes on. For a new group, a broker says either that
// there is none, or 0 if nothing has expired.
func (c *Client) GroupOffset(ctx context.Context, group string, q Queue) (offset int64, found bool, err error) {
	return c.askOffset(ctx, q, requestGroupOffset, fields{"consumerGroup": group, "setZeroIfNotFound": "false"})
}

// CommitOffset sets where a consumer group goes on, and waits for the broker's answer.
func (c *Client) CommitOffset(ctx context.Context, group string, q Queue, offset int64) error {
	request := &command{code: requestCommitOffset, fields: q.fields()}
	request.fields["consumerGroup"], request.fields["commitOffset"] = group, strconv.FormatInt(offset, 10)
	_, err := c.ask(ctx, q.Broker, request)
	return err
}

// OffsetAt returns the offset of the first message from first to end that was stored at or after a
// time. A broker's own search gives the nearest message, or any one of a batch.
func (s Subscription) OffsetAt(ctx context.Context, q Queue, first, end, millis int64) (_ int64, err error) {
	earlier := sort.Search(int(end-first), func(i int) bool {
		var p Pulled
		var m Message
		if err == nil {
			p, err = s.Pull(ctx, q, first+int64(i), 1)
		}
		if err == nil && len(p.Messages) > 0 {
			_, err = m.Decode(p.Messages)
		}
		return m.Stored >= millis
	})
	return first + int64(earlier), err
}
