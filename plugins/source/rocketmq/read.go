package rocketmq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"nexus/plugins/internal/format"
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

// queueReader turns the messages of one queue into batches.
type queueReader struct {
	*topicTable
	decode   format.MessageDecoder
	rows     *table.Rows
	origins  *origins
	bytes    int
	tolerant bool
}

func (s *source) Read(ctx context.Context, w work, out sdk.Emitter[work]) (err error) {
	t := s.byName[w.Table]
	r := queueReader{topicTable: t, rows: table.NewRows(t.table), origins: &origins{queue: w.Queue}, tolerant: s.env.Tolerant}
	if r.decode, err = t.newDecoder(r.rows); err != nil {
		return err
	}
	queue := rocketmq.Reader{
		Subscription: rocketmq.Subscription{Client: s.client, Group: s.Group, Tags: t.Tags}, Queue: w.Queue, Next: w.Next, End: w.End, PerPull: s.PerPull,
	}
	if s.env.Streaming {
		queue.End = rocketmq.Endless
		if err := out.Mark(w); err != nil { // so that the group's offset moves to the start even if nothing comes
			return err
		}
	}
	batchBytes, watcher := s.env.BytesPerBatch(t.table), sdk.WatcherOf(out)
	for m := new(rocketmq.Message); queue.Next < queue.End; {
		if s.env.Streaming && queue.CaughtUp() {
			watcher.Idle(rocketmq.LongPoll)
		}
		found, err := queue.Read(ctx, m)
		if err == nil && found {
			err = r.add(m, out)
		}
		if err != nil {
			return explainExpiry(err)
		}
		more := !queue.CaughtUp()
		if s.env.Streaming && !more {
			watcher.Reached(time.Now())
		} else if s.env.Streaming && found && len(r.origins.messages) <= 1 {
			watcher.Reached(time.UnixMilli(m.Stored))
		}
		if queue.Next == w.Next || more && r.rows.Len() < s.env.BatchRows && r.bytes < batchBytes && queue.Next-w.Next < mostUnmarked {
			continue
		}
		if err := r.emit(out, more); err != nil {
			return err
		}
		w.Next = queue.Next
		if err := out.Mark(w); err != nil {
			return err
		}
	}
	return nil
}

// mostUnmarked is how many messages may be passed over, as with tags, before that is worth saving.
const mostUnmarked = 1 << 16

func (r *queueReader) add(m *rocketmq.Message, out sdk.Rejecter) error {
	if r.Tags != nil && !slices.Contains(r.Tags, string(m.Properties.Get(rocketmq.PropertyTags))) {
		return nil
	}
	body, err := m.Body(format.MaxRecordSize)
	if err == nil {
		err = r.decode(body)
	}
	if err != nil {
		empty := errors.Is(err, format.ErrNotARow)
		skip := r.SkipBad || empty
		if !skip && !r.tolerant {
			err = fmt.Errorf("%w; ignore_parse_errors = true skips such messages", err)
		}
		return out.Reject(&sdk.BadRow{Table: r.table.Name, Origin: describe(r.origins.queue, m.Offset), Cause: err, Raw: body, Skip: skip, Empty: empty})
	}
	o := r.origins
	if len(o.messages) == r.rows.Len() {
		return nil
	}
	from := int32(len(o.properties))
	for o.properties = append(o.properties, m.Properties...); len(o.messages) < r.rows.Len(); {
		o.messages = append(o.messages, origin{m.Offset, m.Born, m.Stored, from, int32(len(o.properties))})
	}
	r.bytes += len(body) + len(m.Properties)
	return nil
}

// emit passes the rows on. If more are waiting, it makes room for as many again.
func (r *queueReader) emit(out sdk.Output, more bool) error {
	const headroom = 1.06
	b, last := r.rows.Batch(), r.origins
	b.Meta, r.origins, r.bytes = last, &origins{queue: last.queue}, 0
	if more {
		r.rows.ReserveLike(b, headroom)
		r.origins.messages, r.origins.properties = make([]origin, 0, cap(last.messages)), make([]byte, 0, cap(last.properties))
	}
	return out.Emit(b)
}
