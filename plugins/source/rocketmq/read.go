package rocketmq

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/queue"
	"nexus/plugins/internal/rocketmq"
	"nexus/sdk"
	"nexus/table"
)

// origins is the Meta of a batch: the message of each row.
type origins struct {
	queue    rocketmq.Queue
	messages []origin
	// properties are copied, so that a batch does not keep what was pulled alive.
	properties rocketmq.Properties
}

type origin struct {
	offset, born, stored int64
	from, to             int32
}

func (o *origins) Origin(row int) string { return describe(o.queue, o.messages[row].offset) }

func describe(q rocketmq.Queue, offset int64) string { return fmt.Sprintf("%s, offset %d", q, offset) }

func (o *origins) AppendMetadata(to *table.Builder, key string, row int) {
	switch m := o.messages[row]; key {
	case "Topic":
		to.String(o.queue.Topic)
	case "Broker":
		to.String(o.queue.Broker)
	case "Queue":
		to.Int(int64(o.queue.ID))
	case "Offset":
		to.Int(m.offset)
	case "EventTime":
		to.Int(m.born)
	case "StoreTime":
		to.Int(m.stored)
	default:
		property := rocketmq.PropertyKeys
		if key == "Tag" {
			property = rocketmq.PropertyTags
		}
		if value := o.properties[m.from:m.to].Get(property); value != nil {
			to.Bytes(bytes.ToValidUTF8(value, []byte("\uFFFD")))
		} else {
			to.Null()
		}
	}
}

// feed is the queue.Feed of one queue.
type feed struct {
	reader  rocketmq.Reader
	last    rocketmq.Message
	origins *origins
}

func (s *source) Read(ctx context.Context, w work, out sdk.Emitter[work]) error {
	t, _ := s.tables.Named(w.Table)
	f := &feed{origins: &origins{queue: w.Queue}, reader: rocketmq.Reader{
		Subscription: rocketmq.Subscription{Client: s.client, Group: s.Group, Tags: t.options.Tags}, Queue: w.Queue, Next: w.Next, End: w.End, PerPull: s.PerPull,
	}}
	if s.env.Streaming {
		f.reader.End = rocketmq.Endless
	}
	return queue.Read(ctx, s.env, t.Common(), w, f, out)
}

func (f *feed) Next(ctx context.Context, m *queue.Message) (bool, error) {
	if found, err := f.reader.Read(ctx, &f.last); err != nil || !found {
		return false, explainExpiry(err)
	}
	if tags := f.reader.Tags; tags != nil && !slices.Contains(tags, string(f.last.Properties.Get(rocketmq.PropertyTags))) {
		return false, nil
	}
	m.Body, m.Fault = f.last.Body(format.MaxRecordSize)
	m.Millis = f.last.Stored
	return true, nil
}

func (f *feed) Position() (int64, bool) { return f.reader.Next, f.reader.CaughtUp() }

func (f *feed) Patience() time.Duration { return rocketmq.LongPoll }

func (f *feed) Origin() string { return describe(f.reader.Queue, f.last.Offset) }

func (f *feed) Note(rows int) int {
	o, m := f.origins, &f.last
	from := int32(len(o.properties))
	o.properties = append(o.properties, m.Properties...)
	for range rows {
		o.messages = append(o.messages, origin{m.Offset, m.Born, m.Stored, from, int32(len(o.properties))})
	}
	return len(m.Properties)
}

func (f *feed) Meta(more bool) table.Meta {
	last := f.origins
	if f.origins = (&origins{queue: last.queue}); more {
		f.origins.messages, f.origins.properties = make([]origin, 0, cap(last.messages)), make([]byte, 0, cap(last.properties))
	}
	return last
}
