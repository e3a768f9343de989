package queue

import (
	"context"
	"errors"
	"sync"
)

// Dispatcher sends batches to many queues at once. A queue has one batch in flight, and nothing
// follows a failed one, so what a queue has stored is always a first part of what it was given.
type Dispatcher[Q comparable] struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	places  chan struct{}
	sending sync.WaitGroup
	// latest is closed when the last batch given to each queue is done.
	latest map[Q]chan struct{}
}

// NewDispatcher returns a dispatcher that holds at most inFlight batches. It is for one goroutine.
func NewDispatcher[Q comparable](ctx context.Context, inFlight int) *Dispatcher[Q] {
	d := &Dispatcher[Q]{places: make(chan struct{}, inFlight), latest: map[Q]chan struct{}{}}
	d.ctx, d.fail = context.WithCancelCause(ctx)
	return d
}

// Go calls send in the queue's turn, and returns the failure of any earlier send.
func (d *Dispatcher[Q]) Go(q Q, send func(context.Context) error) error {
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
		if err := send(d.ctx); err != nil {
			d.fail(err)
		}
	})
	return nil
}

// Wait returns nil once every batch is acknowledged.
func (d *Dispatcher[Q]) Wait() error {
	d.sending.Wait()
	return context.Cause(d.ctx)
}

// Abandon ends the sends that are not done.
func (d *Dispatcher[Q]) Abandon() {
	d.fail(errors.New("the sends were abandoned"))
	d.sending.Wait()
}
