package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"nexus/plugins/internal/format"
	"nexus/sdk"
	"nexus/table"
)

// Message is a message as a Feed gives it.
type Message struct {
	Body []byte
	// Fault says why there is no body.
	Fault error
	// Millis is its time.
	Millis int64
}

// Feed is one queue's messages, in order.
type Feed interface {
	// Next goes past at most one message, and reports whether it is one for the table.
	Next(ctx context.Context, m *Message) (found bool, err error)
	// Position returns the offset at which a new Feed would go on, and whether the queue had no more when it last answered.
	Position() (next int64, caughtUp bool)
	// Patience is the longest that Next waits once it has caught up.
	Patience() time.Duration
	// Origin names the last message.
	Origin() string
	// Note says that the last message made some rows, and returns how many bytes it keeps about them.
	Note(rows int) int
	// Meta returns what was noted since its last call. more says that as much again is about to come.
	Meta(more bool) table.Meta
}

// mostUnmarked is how many messages may be passed over, as with tags, before that is worth saving.
const mostUnmarked = 1 << 16

type reader struct {
	*Table
	feed     Feed
	decode   format.MessageDecoder
	rows     *table.Rows
	bytes    int
	tolerant bool
}

// Read turns the messages of one split into batches.
func Read[Q Queue](ctx context.Context, env sdk.Env, t *Table, w Work[Q], feed Feed, out sdk.Emitter[Work[Q]]) (err error) {
	r := reader{Table: t, feed: feed, rows: table.NewRows(t.Table), tolerant: env.Tolerant}
	if r.decode, err = t.newDecoder(r.rows); err != nil {
		return err
	}
	if env.Streaming { // so that the group's offset moves to the start even if nothing comes
		if err := out.Mark(w); err != nil {
			return err
		}
	}
	batchBytes, watcher, m := env.BytesPerBatch(t.Table), sdk.WatcherOf(out), new(Message)
	for next, caughtUp := feed.Position(); env.Streaming || next < w.End; {
		if env.Streaming && caughtUp {
			watcher.Idle(feed.Patience())
		}
		found, err := feed.Next(ctx, m)
		if err == nil && found {
			err = r.add(m, out)
		}
		if err != nil {
			return err
		}
		if next, caughtUp = feed.Position(); env.Streaming && caughtUp {
			watcher.Reached(time.Now())
		} else if env.Streaming && found && r.rows.Len() <= 2 {
			watcher.Reached(time.UnixMilli(m.Millis))
		}
		if next == w.Next || !caughtUp && r.rows.Len() < env.BatchRows && r.bytes < batchBytes && next-w.Next < mostUnmarked {
			continue
		}
		if err := r.emit(out, !caughtUp); err != nil {
			return err
		}
		w.Next = next
		if err := out.Mark(w); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) add(m *Message, out sdk.Rejecter) error {
	before, err := r.rows.Len(), m.Fault
	if err == nil {
		err = r.decode(m.Body)
	}
	if err != nil {
		empty := errors.Is(err, format.ErrNotARow)
		skip := r.SkipBad || empty
		if !skip && !r.tolerant {
			err = fmt.Errorf("%w; %s skips such messages", err, r.SkipOption)
		}
		return out.Reject(&sdk.BadRow{Table: r.rows.Table.Name, Origin: r.feed.Origin(), Cause: err, Raw: m.Body, Skip: skip, Empty: empty})
	}
	if rows := r.rows.Len() - before; rows > 0 {
		r.bytes += len(m.Body) + r.feed.Note(rows)
	}
	return nil
}

// emit passes the rows on. If more are waiting, it makes room for as many again.
func (r *reader) emit(out sdk.Output, more bool) error {
	const headroom = 1.06
	b := r.rows.Batch()
	if b.Meta, r.bytes = r.feed.Meta(more), 0; more {
		r.rows.ReserveLike(b, headroom)
	}
	return out.Emit(b)
}
