package kafka

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"nexus/plugins/internal/kafka"
	"nexus/plugins/internal/queue"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// lane is one writer's messages for one partition.
type lane struct {
	partition kafka.Partition
	// index is the lane's place among its writer's.
	index int
	batch kafka.Builder
	used  bool
}

// outlet is where a writer's batches go.
type outlet interface {
	// take must not keep the batch.
	take(*lane, kafka.Batch) error
	prepare([]*lane) (receipt []byte, err error)
	io.Closer
}

// destination is a topic with the lanes of one writer.
type destination struct {
	*topic
	lanes []*lane
	// turn is the lane that messages without a key are filling.
	turn int
}

type writer struct {
	outlet
	queue.Lanes[*lane]
	sink     *sink
	id       sdk.WriterID
	encoders map[*table.Table]*encoder
	topics   map[string]*destination
	scratch  bytes.Buffer
	// byKey is the Java client's choice, by murmur2. It looks only at the key of keyed.
	byKey kgo.TopicPartitioner
	keyed kgo.Record
}

func newWriter(s *sink, id sdk.WriterID, out outlet) *writer {
	w := &writer{
		outlet: out, sink: s, id: id, encoders: map[*table.Table]*encoder{}, topics: map[string]*destination{},
		byKey: kgo.StickyKeyPartitioner(nil).ForTopic(""),
	}
	w.Finish, w.Seal = w.flush, out.prepare
	return w
}

func (w *writer) Write(ctx context.Context, b table.Batch) (err error) {
	e := w.encoders[b.Table]
	if e == nil {
		if e, err = w.sink.newEncoder(b.Table, w.sink.bound(b.Table)); err != nil {
			return err
		}
		w.encoders[b.Table] = e
	}
	e.load(b)
	var to *destination
	var failure error // of the cluster, not of a row
	encode := func(row int) (int, error) {
		rows, fault := e.encode(row)
		if fault == nil && (to == nil || e.topic == "") {
			if to = w.topics[string(e.topicName)]; to == nil && kafka.CheckTopic(string(e.topicName), sdk.Pos{}) != nil {
				fault = fmt.Errorf("%s cannot be the name of a topic", scalar.Quote(e.topicName))
			} else if to == nil {
				to, failure = w.destination(ctx, e)
			}
		}
		if fault == nil && failure == nil {
			fault = to.admit(&e.message)
		}
		return rows, fault
	}
	err = queue.EachMessage(b, w.id, encode, func() error {
		if failure != nil {
			return failure
		}
		return w.add(to, &e.message, b.Table)
	})
	if err != nil {
		return err
	}
	return w.EndWrite(w.sink.exact())
}

func (w *writer) destination(ctx context.Context, e *encoder) (*destination, error) {
	t, err := w.sink.topic(ctx, string(e.topicName), e.binding)
	if err != nil {
		return nil, err
	}
	to := &destination{topic: t, turn: rand.IntN(len(t.partitions))}
	for _, p := range t.partitions {
		l := &lane{partition: p, index: len(w.All)}
		w.All, to.lanes = append(w.All, l), append(to.lanes, l)
	}
	w.topics[string(e.topicName)] = to
	return to, nil
}

// admit checks what a broker would refuse.
func (t *topic) admit(m *kafka.Message) error {
	if size := kafka.HeaderSize + m.Size(); size > t.rules.MaxBytes {
		return fmt.Errorf("the message has %d bytes, and the limit is %d; raise max.request.size in kafka.config and the topic's max.message.bytes, "+
			"or leave a column out: %s", size, t.rules.MaxBytes, scalar.Quote(m.Value))
	}
	return nil
}

// choose returns a message's partition, or -1 if any will do.
func (w *writer) choose(m *kafka.Message, of *table.Table, partitions int) int {
	switch words := w.sink.Assign; {
	case w.sink.fixed:
		return w.sink.Partition
	case len(words) > 0:
		if i := slices.IndexFunc(words, func(word string) bool { return bytes.Contains(m.Value, []byte(word)) }); i >= 0 {
			return i
		}
		return len(words) + int(queue.JavaHash(m.Value)&math.MaxInt32)%(partitions-len(words))
	case m.Key != nil:
		w.keyed.Key = m.Key
	case of.Changelog: // one partition keeps the order of changes that have no key
		w.keyed.Key = []byte(of.Name.String())
	default:
		return -1
	}
	return w.byKey.Partition(&w.keyed, partitions)
}

func (w *writer) add(to *destination, m *kafka.Message, of *table.Table) error {
	chosen := w.choose(m, of, len(to.lanes))
	size, limit := m.Size(), min(w.sink.client.BatchBytes, to.rules.MaxBytes)
	if chosen < 0 {
		if filled := to.lanes[to.turn].batch.Size(); filled == 0 || filled+size > limit {
			if err := w.flush(to.lanes[to.turn]); err != nil {
				return err
			}
			to.turn = (to.turn + 1) % len(to.lanes)
		}
		chosen = to.turn
	}
	l := to.lanes[chosen]
	if l.batch.Size()+size > limit {
		if err := w.flush(l); err != nil {
			return err
		}
	}
	before := l.batch.Size()
	l.batch.Add(m)
	w.Held += l.batch.Size() - before
	return nil
}

func (w *writer) flush(l *lane) error {
	if l.batch.Size() == 0 {
		return nil
	}
	w.Held, l.used = w.Held-l.batch.Size(), true
	batch := l.batch.Finish(w.sink.client.Compressor, &w.scratch)
	if len(w.All)*len(batch) > queue.MostHeld { // too many lanes for each to keep its memory
		l.batch = kafka.Builder{}
	}
	return w.take(l, batch)
}
