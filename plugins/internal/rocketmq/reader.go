package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"nexus/sdk"
)

// Endless is the end of a Reader that waits for new messages.
const Endless = math.MaxInt64

// Reader reads one queue in order. A broker gives only 32 messages a pull by default, but offsets
// have no gaps, so the pulls for the ranges ahead are already under way.
type Reader struct {
	Subscription
	Queue Queue
	// Next is the offset to read, and End the one to stop before.
	Next, End int64
	// PerPull is the most messages to ask for at once.
	PerPull int

	known   int64 // where the queue is known to reach
	ahead   []pull
	stride  int // the messages that a pull gives
	window  int // the pulls to have under way
	fetches int
	unread  []byte
	after   int64 // Next, once unread is used up
}

// CaughtUp reports whether Read would have to wait for a new message, or has reached End.
func (r *Reader) CaughtUp() bool { return r.Next >= r.End || len(r.unread) == 0 && r.Next >= r.known }

// Read decodes the next message into m. It may also only move Next, or do nothing for a while.
func (r *Reader) Read(ctx context.Context, m *Message) (found bool, err error) {
	if len(r.unread) == 0 {
		if err := r.fetch(ctx); err != nil {
			return false, err
		}
	}
	if len(r.unread) > 0 {
		if r.unread, err = m.Decode(r.unread); err != nil {
			return false, fmt.Errorf("%s, near offset %d: %w", r.Queue, r.Next, err)
		}
		if m.Offset > r.Next && r.Tags == nil {
			return false, sdk.Permanent(&ExpiredError{r.Queue, r.Next, m.Offset})
		}
		found = m.Offset >= r.Next && m.Offset < r.End
		r.Next = max(r.Next, min(m.Offset+1, r.End))
	}
	if len(r.unread) == 0 {
		r.Next = max(r.Next, min(r.after, r.End))
	}
	return found, nil
}

func (r *Reader) fetch(ctx context.Context) error {
	const mostAhead, bytesAhead, probeEvery = 16, 512 << 10, 1024
	r.stride, r.fetches = cmp.Or(r.stride, r.PerPull), r.fetches+1
	limit, from := min(r.known, r.End), r.Next
	if len(r.ahead) > 0 {
		from = r.ahead[len(r.ahead)-1].offset + int64(r.ahead[len(r.ahead)-1].count)
	}
	refill := len(r.ahead) <= r.window/2 && r.Tags == nil // several at a time, so that they travel together
	for ; refill && len(r.ahead) < r.window && from < limit; from += int64(r.stride) {
		started, err := r.start(ctx, r.Queue, from, r.stride, false)
		if err != nil {
			return err
		}
		r.ahead = append(r.ahead, started)
	}
	var current pull
	if len(r.ahead) > 0 && r.ahead[0].offset <= r.Next {
		current, r.ahead = r.ahead[0], r.ahead[1:]
	} else {
		count := r.PerPull
		if len(r.ahead) > 0 { // an answer was short
			count = int(min(int64(count), r.ahead[0].offset-r.Next))
		}
		var err error
		if current, err = r.start(ctx, r.Queue, r.Next, count, r.Next >= r.known && r.End == Endless); err != nil {
			return err
		}
	}
	pulled, err := current.result(ctx)
	if err != nil {
		return err
	}
	r.unread, r.after, r.known = pulled.Messages, pulled.Next, max(r.known, pulled.End)
	switch got := int(pulled.Next - current.offset); {
	case got == 0 && r.Next < min(r.known, r.End), got == 0 && r.End != Endless: // the broker is still indexing
		return sdk.Sleep(ctx, 20*time.Millisecond)
	case got > 0 && got < current.count && pulled.Next < pulled.End:
		r.stride = got
	case got == r.stride && r.fetches%probeEvery == 0: // small messages or a warm cache may allow more again
		r.stride = min(2*r.stride, r.PerPull)
	}
	r.window = min(bytesAhead/max(len(pulled.Messages), 1), mostAhead)
	return nil
}
