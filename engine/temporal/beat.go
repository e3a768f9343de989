package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"nexus/engine/checkpoint"
)

const beatEvery = 500 * time.Millisecond

// pulse is the heartbeat of a long activity. The SDK's own gives up after one slow call; this one goes on for
// as long as Temporal would wait for it.
type pulse struct {
	// held ends, with checkpoint.ErrReplaced, when Temporal has or may have given the activity up.
	held context.Context
	// cancelled is closed when the activity is asked to end.
	cancelled chan struct{}
	// answered is closed when Temporal has taken a first beat.
	answered chan struct{}
	// now asks for a beat at once.
	now     chan struct{}
	lose    context.CancelCauseFunc
	beating sync.WaitGroup
}

func startPulse[D any](ctx context.Context, w *Worker, details func() D) *pulse {
	info := activity.GetInfo(ctx)
	p := &pulse{cancelled: make(chan struct{}), answered: make(chan struct{}), now: make(chan struct{}, 1)}
	p.held, p.lose = context.WithCancelCause(ctx)
	cancel := sync.OnceFunc(func() { close(p.cancelled) })
	answer := sync.OnceFunc(func() { close(p.answered) })
	p.beatNow()
	p.beating.Go(func() {
		for heard := time.Now(); p.held.Err() == nil; {
			select {
			case <-time.After(beatEvery):
			case <-p.now:
			case <-p.held.Done():
				return
			}
			sent := time.Now()
			call, end := context.WithDeadline(p.held, heard.Add(info.HeartbeatTimeout))
			err := w.client.RecordActivityHeartbeat(call, info.TaskToken, details())
			_, forgotten := errors.AsType[*serviceerror.NotFound](err)
			switch end(); {
			case temporal.IsCanceledError(err):
				cancel()
				fallthrough
			case err == nil:
				heard = sent
				answer()
			case forgotten:
				p.lose(checkpoint.ErrReplaced)
			case time.Since(heard) >= info.HeartbeatTimeout:
				p.lose(fmt.Errorf("Temporal has not heard from this worker for %v, so it must assume that %w", info.HeartbeatTimeout, checkpoint.ErrReplaced)) //nolint:staticcheck // a proper noun
			}
		}
	})
	return p
}

// confirm fails for a task that has long been given to another, as one has that a paused worker finds when it wakes.
func (p *pulse) confirm() error {
	select {
	case <-p.answered:
	case <-p.held.Done():
	}
	return context.Cause(p.held)
}

func (p *pulse) beatNow() {
	select {
	case p.now <- struct{}{}:
	default:
	}
}

func (p *pulse) stop() {
	p.lose(nil)
	p.beating.Wait()
}

// ending returns a channel that is closed once the activity is cancelled or its worker is leaving.
func (p *pulse) ending(leaving <-chan struct{}) <-chan struct{} {
	either := make(chan struct{})
	p.beating.Go(func() {
		select {
		case <-p.cancelled:
		case <-leaving:
		case <-p.held.Done():
			return
		}
		close(either)
	})
	return either
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
