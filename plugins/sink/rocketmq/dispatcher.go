package rocketmq

import (
	"context"
	"errors"
	"sync"

	"nexus/plugins/internal/rocketmq"
)

// mostInFlight keeps a broker busy. With more, it would turn sends away for waiting too long.
const mostInFlight = 8

// dispatcher sends batches to many queues at once. A queue has one batch in flight, and nothing
// follows a failed one, so what a queue has stored is always a first part of what it was given.
type dispatcher struct {
	sink    *sink
	ctx     context.Context
	fail    context.CancelCauseFunc
	places  chan struct{}
	sending sync.WaitGroup
	// latest is closed when the last batch given to each queue is done.
	latest map[rocketmq.Queue]chan struct{}
}

func (s *sink) newDispatcher(ctx context.Context, inFlight int) *dispatcher {
	d := &dispatcher{sink: s, places: make(chan struct{}, inFlight), latest: map[rocketmq.Queue]chan struct{}{}}
	d.ctx, d.fail = context.WithCancelCause(ctx)
	return d
}

// send keeps the batch, and returns the failure of any earlier one.
func (d *dispatcher) send(q rocketmq.Queue, batch rocketmq.Batch) error {
	producer, err := d.sink.startedProducer()
	if err != nil {
		return err
	}
	select {
	case d.places <- struct{}{}:
	case <-d.ctx.Done():
		return context.Cause(d.ctx)
	}
	previous, done := d.latest[q], make(chan struct{})
	d.latest[q] = done
	d.sending.Go(func() {
		defer func() { <-d.places }()
		defer close(done)
		if previous != nil {
			<-previous
		}
		if d.ctx.Err() != nil {
			return
		}
		if err := producer.Send(d.ctx, q, batch); err != nil {
			d.fail(err)
		}
	})
	return nil
}

// wait returns nil once every batch is acknowledged.
func (d *dispatcher) wait() error {
	d.sending.Wait()
	return context.Cause(d.ctx)
}

func (d *dispatcher) abandon() {
	d.fail(errors.New("the sends were abandoned"))
	d.sending.Wait()
}
