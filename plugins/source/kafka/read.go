package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/kafka"
	"nexus/plugins/internal/queue"
	"nexus/sdk"
	"nexus/table"
)

// origins is the Meta of a batch: the message of each row.
type origins struct {
	partition kafka.Partition
	messages  []origin
	// keys are copied, so that a batch does not keep what was fetched alive.
	keys []byte
}

// origin has from = -1 without a key.
type origin struct {
	offset, millis int64
	from, to       int32
}

func describe(p kafka.Partition, offset int64) string { return fmt.Sprintf("%s, offset %d", p, offset) }

func (o *origins) Origin(row int) string { return describe(o.partition, o.messages[row].offset) }

func (o *origins) AppendMetadata(to *table.Builder, key string, row int) {
	switch m := o.messages[row]; {
	case key == "Topic":
		to.String(o.partition.Topic)
	case key == "Partition":
		to.Int(int64(o.partition.Number))
	case key == "Offset":
		to.Int(m.offset)
	case key == "EventTime" && m.millis >= 0:
		to.Int(m.millis)
	case key == "Key" && m.from >= 0:
		to.Bytes(bytes.ToValidUTF8(o.keys[m.from:m.to], []byte("\uFFFD")))
	default:
		to.Null()
	}
}

// feed is the queue.Feed of one partition.
type feed struct {
	*source
	partition kafka.Partition
	next, end int64
	// fetched loses its records as they are read.
	fetched kafka.Fetched
	last    kgo.Record
	origins *origins
	// changes says that tombstones follow deletes, and are not worth counting.
	changes bool
}

func (s *source) Read(ctx context.Context, w work, out sdk.Emitter[work]) error {
	s.reading.Add(1)
	defer s.reading.Add(-1)
	t, _ := s.tables.Named(w.Table)
	f := &feed{
		source: s, partition: w.Queue, next: w.Next, end: w.End, origins: &origins{partition: w.Queue},
		fetched: kafka.Fetched{End: math.MaxInt64}, changes: t.Message.Changelog(),
	}
	if s.env.Streaming {
		f.end = math.MaxInt64
	}
	return queue.Read(ctx, s.env, t.Common(), w, f, out)
}

func (f *feed) Next(ctx context.Context, m *queue.Message) (found bool, err error) {
	if len(f.fetched.Records) == 0 {
		if err := f.fetch(ctx); err != nil {
			return false, err
		}
	}
	if records := f.fetched.Records; len(records) > 0 {
		f.last, f.fetched.Records = *records[0], records[1:]
		f.next, found = f.last.Offset+1, f.last.Offset < f.end && (f.last.Value != nil || !f.changes)
		*m = queue.Message{Body: f.last.Value, Millis: f.last.Timestamp.UnixMilli()}
		if f.last.Value == nil {
			m.Fault = format.ErrNotARow
		}
	}
	if len(f.fetched.Records) == 0 {
		f.next, f.fetched.Records = max(f.next, f.fetched.Next), nil
	}
	f.next = min(f.next, f.end)
	return found, nil
}

func (f *feed) fetch(ctx context.Context) (err error) {
	const allReaders, leastBytes = 16 << 20, 16 << 10
	if f.last = (kgo.Record{}); f.env.Streaming && f.next >= f.fetched.End && !f.client.Await(ctx, f.partition, f.next) {
		return nil
	}
	share := max(leastBytes, allReaders/int(f.reading.Load()))
	f.fetched, err = f.client.Fetch(ctx, f.partition, f.next, min(f.client.FetchBytes, share))
	switch {
	case errors.Is(err, kafka.ErrNoTopic):
		return fmt.Errorf("%w any more; to go on without it, take it out of topic", err)
	case !errors.Is(err, kafka.ErrOutOfRange):
		return err
	}
	first, err := f.client.Offsets(ctx, []kafka.Partition{f.partition}, kafka.First)
	switch {
	case err != nil:
		return err
	case f.next < first[f.partition]:
		return expired(f.partition, f.next, first[f.partition])
	}
	return fmt.Errorf("%s ends before offset %d, so it has lost messages that the job has read; run with --fresh and another start_mode", f.partition, f.next)
}

func (f *feed) Position() (int64, bool) {
	return f.next, f.next >= f.end || f.env.Streaming && f.next >= f.fetched.End
}

func (f *feed) Patience() time.Duration { return 2 * kafka.LongPoll }

func (f *feed) Origin() string { return describe(f.partition, f.last.Offset) }

func (f *feed) Note(rows int) int {
	o, noted := f.origins, origin{offset: f.last.Offset, millis: f.last.Timestamp.UnixMilli(), from: -1}
	if f.last.Key != nil {
		noted.from, noted.to, o.keys = int32(len(o.keys)), int32(len(o.keys)+len(f.last.Key)), append(o.keys, f.last.Key...)
	}
	for range rows {
		o.messages = append(o.messages, noted)
	}
	return len(f.last.Key)
}

func (f *feed) Meta(more bool) table.Meta {
	last := f.origins
	if f.origins = (&origins{partition: f.partition}); more {
		f.origins.messages, f.origins.keys = make([]origin, 0, cap(last.messages)), make([]byte, 0, cap(last.keys))
	}
	return last
}
