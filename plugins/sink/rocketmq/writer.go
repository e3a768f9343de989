package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/queue"
	"nexus/plugins/internal/rocketmq"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

const (
	batchBytes = 256 << 10
	// storedOverhead is about what a broker adds to each message of a batch, which counts against its limit.
	storedOverhead = 256
	// stampProperty holds a writer's mark, a colon, and the message's number among that writer's for its queue.
	stampProperty = "NEXUS"
)

// lane is one writer's messages for one queue.
type lane struct {
	queue rocketmq.Queue
	// index is the lane's place among its writer's.
	index int
	batch rocketmq.Batch
	// weight is the size of batch as the broker counts it, and sent the messages so far.
	weight int
	sent   int64
}

// outlet is where a writer's batches go.
type outlet interface {
	// take empties a lane's batch.
	take(*lane) error
	prepare([]*lane) (receipt []byte, err error)
	// stamp is nil for an outlet that sends at once.
	stamp() []byte
	io.Closer
}

type writer struct {
	outlet
	queue.Lanes[*lane]
	sink    *sink
	id      sdk.WriterID
	tables  map[*table.Table]*tableWriter
	byQueue map[rocketmq.Queue]*lane

	body, key, number []byte
	properties        rocketmq.Properties
}

// tableWriter is a binding with the encoders and the lanes of one writer.
type tableWriter struct {
	*binding
	bodies    *format.MessageEncoder
	keys      *format.JSONEncoder
	lanes     []*lane
	sizeLimit int
	turn      int
}

func newWriter(s *sink, id sdk.WriterID, out outlet) *writer {
	w := &writer{outlet: out, sink: s, id: id, tables: map[*table.Table]*tableWriter{}, byQueue: map[rocketmq.Queue]*lane{}}
	w.Finish, w.Seal = w.flush, out.prepare
	return w
}

func (w *writer) tableWriter(ctx context.Context, of *table.Table) (*tableWriter, error) {
	if t := w.tables[of]; t != nil {
		return t, nil
	}
	w.sink.mu.Lock()
	t := &tableWriter{binding: w.sink.bindings[of], turn: rand.IntN(1 << 16)}
	w.sink.mu.Unlock()
	to, err := t.topic.destination(ctx, w.id.Owner, t.keyTable != nil || t.oneQueue)
	if err != nil {
		return nil, err
	}
	queues := to.available
	if t.oneQueue {
		queues = to.keyed[queueOf([]byte(of.Name.String()), len(to.keyed)):][:1]
	} else if t.keyTable != nil {
		queues, t.keys = to.keyed, format.NewJSONEncoder(t.keyTable, scalar.Style{})
	}
	for _, q := range queues {
		if w.byQueue[q] == nil {
			w.byQueue[q] = &lane{queue: q, index: len(w.All)}
			w.All = append(w.All, w.byQueue[q])
		}
		t.lanes = append(t.lanes, w.byQueue[q])
	}
	w.tables[of], t.sizeLimit = t, to.sizeLimit
	t.bodies, err = format.NewMessageEncoder(&w.sink.Message, of)
	return t, err
}

// queueOf picks as Java's SelectMessageQueueByHash does, from String.hashCode.
func queueOf(key []byte, queues int) int {
	place := int(queue.JavaHash(key)) % queues
	return max(place, -place)
}

func (w *writer) Write(ctx context.Context, b table.Batch) error {
	t, err := w.tableWriter(ctx, b.Table)
	if err != nil {
		return err
	}
	if t.bodies.Load(b); t.keys != nil {
		t.keys.Load(b.Project(t.keyTable, t.keyColumns))
	}
	err = queue.EachMessage(b, w.id, func(row int) (int, error) { return w.encode(t, row) }, func() error { return w.add(t) })
	if err != nil {
		return err
	}
	return w.EndWrite(w.stamp() != nil)
}

// encode leaves the message of a row in body and key, and checks all that a broker would refuse.
func (w *writer) encode(t *tableWriter, row int) (rows int, err error) {
	if w.body, rows, err = t.bodies.Append(w.body[:0], row); err == nil && t.keys != nil {
		w.key, err = t.keys.Append(w.key[:0], row)
	}
	switch {
	case err != nil:
	case len(w.body) > t.sizeLimit:
		err = fmt.Errorf("the message has %d bytes, and the limit is %d; raise max.message.size and the broker's maxMessageSize, "+
			"or leave a column out: %s", len(w.body), t.sizeLimit, scalar.Quote(w.body))
	case len(w.body) == 0:
		err = errEmpty
	case t.keys != nil && len(w.key)+len(t.tag) > rocketmq.MaxPropertiesSize:
		err = fmt.Errorf("the key has %d bytes, more than a message can hold; choose other partition.key.fields", len(w.key))
	}
	return rows, err
}

var errEmpty = errors.New("the message would be empty, which RocketMQ does not take; use format = json")

func (w *writer) add(t *tableWriter) error {
	w.properties = w.properties[:0]
	if t.turn++; t.keys != nil {
		t.turn, w.properties = queueOf(w.key, len(t.lanes)), w.properties.With(rocketmq.PropertyKeys, w.key)
	}
	l := t.lanes[t.turn%len(t.lanes)]
	if len(t.tag) > 0 {
		w.properties = w.properties.With(rocketmq.PropertyTags, t.tag)
	}
	if stamp := w.stamp(); stamp != nil {
		w.number = strconv.AppendInt(append(append(w.number[:0], stamp...), ':'), l.sent, 10)
		w.properties = w.properties.With(stampProperty, w.number)
	}
	weight := len(w.body) + len(w.properties) + storedOverhead
	if l.weight+weight > min(batchBytes, t.sizeLimit) {
		if err := w.flush(l); err != nil {
			return err
		}
	}
	l.batch, l.weight, l.sent, w.Held = l.batch.With(w.body, w.properties), l.weight+weight, l.sent+1, w.Held+weight
	return nil
}

func (w *writer) flush(l *lane) error {
	if l.weight == 0 {
		return nil
	}
	w.Held, l.weight = w.Held-l.weight, 0
	return w.take(l)
}
