package mysqlcdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"nexus/plugins/internal/binlog"
	"nexus/plugins/internal/mysql"
	"nexus/sdk"
	"nexus/table"
)

const (
	// linger is how long changes wait for more to fill their batch.
	linger = 5 * time.Millisecond
	// tick paces what no event starts.
	tick = 50 * time.Millisecond
)

// follower is one reading of the binlog.
type follower struct {
	*source
	work
	out     sdk.Emitter[work]
	stream  *binlog.Stream
	tracked map[table.Name]*tracked
	copier  copier
	xa      xaState

	// transaction is the current one, if it has had an event; touched are the tables that it has changed.
	transaction fmt.Stringer
	touched     []*tracked
	savepoints  map[string]int
	// committed is the end of the last transaction.
	committed binlog.Position
	// filled are the tables with rows that are not emitted, and bytes their size.
	filled []*tracked
	bytes  int
	// unmarked is when the first thing after the last mark happened, or zero.
	unmarked time.Time
	until    *binlog.Position
	warned   bool
}

var errDone = errors.New("the stop position is reached")

func newFollower(s *source, w work, out sdk.Emitter[work]) (*follower, error) {
	f := &follower{source: s, work: w, out: out, tracked: map[table.Name]*tracked{}}
	for _, shown := range s.tables {
		t, err := s.track(shown)
		if f.tracked[shown.Name] = t; err != nil {
			return nil, err
		}
	}
	f.Announce = slices.DeleteFunc(f.Announce, func(t *table.Table) bool { return !s.matches(t.Name) })
	f.Copies = slices.DeleteFunc(f.Copies, func(job *copyJob) bool { return !s.matches(job.Table) })
	f.Joins = slices.DeleteFunc(f.Joins, func(j join) bool { return !s.matches(j.Layout.Name) || j.At.Server != s.server.Identity })
	if f.Partial == nil {
		f.Partial = map[string]*partial{}
	}
	if f.Encodings == nil {
		f.Encodings = map[string]mysql.Encoding{}
	}
	if s.Stop == specific {
		f.until = &binlog.Position{File: s.StopFile, Offset: s.StopOffset}
	}
	return f, nil
}

func (f *follower) run(ctx context.Context) (err error) {
	if err := f.announce(); err != nil {
		return err
	}
	if err := f.findNewcomers(ctx); err != nil {
		return err
	}
	if f.stream, err = f.server.Follow(ctx, f.At, f.serverID); err != nil {
		return err
	}
	defer f.stream.Close()
	f.copier = newCopier(f)
	defer f.copier.close()
	if err = f.loop(ctx); errors.Is(err, errDone) {
		return f.flush(ctx)
	}
	return err
}

func (f *follower) loop(ctx context.Context) error {
	timer := time.NewTimer(tick)
	defer timer.Stop()
	watcher, reached := sdk.WatcherOf(f.out), time.Time{}
	for {
		wait := tick
		if !f.unmarked.IsZero() {
			wait = linger - time.Since(f.unmarked)
		}
		if wait <= 0 {
			if err := f.flush(ctx); err != nil {
				return err
			}
			continue
		}
		timer.Reset(wait)
		if f.settled() {
			watcher.Idle(binlog.Heartbeat)
		}
		var err error
		select {
		case block := <-f.stream.Blocks:
			f.stream.Take(block)
			if block.CaughtUp() {
				reached = time.Now()
			}
			if !reached.IsZero() {
				watcher.Reached(reached)
			}
			err = f.consume(ctx)
			// An event's time is cut to the second, and is that of its statement's start.
			if at := time.Unix(f.stream.Time()+1, 0); f.stream.Time() > 0 && at.After(reached) && err == nil {
				reached = at
				watcher.Reached(reached)
			}
		case <-f.copier.wake:
			err = f.between(ctx)
		case <-timer.C:
			err = f.between(ctx)
		case <-ctx.Done():
		}
		if cause := context.Cause(ctx); cause != nil {
			return cause
		} else if err != nil {
			return err
		}
	}
}

func (f *follower) consume(ctx context.Context) error {
	for {
		e, err := f.stream.Next()
		if err != nil {
			return f.server.Explain(ctx, f.At, err)
		}
		if e == nil {
			return nil
		}
		if err := f.handle(ctx, e); err != nil {
			return err
		}
	}
}

func (f *follower) handle(ctx context.Context, e *binlog.Event) error {
	if f.unmarked.IsZero() {
		f.unmarked = time.Now()
	}
	if e.Kind == binlog.Boundary {
		f.endTransaction()
		return f.between(ctx)
	}
	if f.transaction == nil {
		if err := f.beginTransaction(ctx, e); err != nil {
			return err
		}
	}
	switch {
	case e.Kind == binlog.Ran:
		return f.ran(ctx, e)
	case e.Kind == binlog.Prepared:
		return f.prepared(ctx, e)
	case f.xa.open:
		f.xa.keep(&e.Rows, f.live(e.Rows.Table.Name) != nil)
		return nil
	}
	return f.changed(ctx, e, &e.Rows)
}

// live returns a table that is being followed, or nil.
func (f *follower) live(name table.Name) *tracked {
	if t := f.tracked[name]; t != nil && !t.Gone {
		return t
	}
	return nil
}

func (f *follower) beginTransaction(ctx context.Context, e *binlog.Event) error {
	if f.Stop == timestamp && e.Time*1000 > f.StopTime && f.settled() {
		return errDone
	}
	if len(f.Partial) > 0 { // rows to drop must be the first in their decoder
		if err := f.flush(ctx); err != nil {
			return err
		}
	}
	f.transaction, f.xa.open = f.stream.Transaction(), f.stream.Preparing()
	return nil
}

func (f *follower) endTransaction() {
	if f.transaction == nil {
		return
	}
	if len(f.Partial) > 0 {
		delete(f.Partial, f.transaction.String())
	}
	for _, t := range f.touched {
		t.inTransaction = 0
	}
	f.transaction, f.touched, f.savepoints, f.committed = nil, f.touched[:0], nil, f.stream.Place()
	f.xa.abandon()
}

// done returns what has been done of the current transaction.
func (f *follower) done() *partial {
	id := f.transaction.String()
	if f.Partial[id] == nil {
		f.Partial[id] = &partial{}
	}
	return f.Partial[id]
}

func (f *follower) changed(ctx context.Context, e *binlog.Event, rows *binlog.Rows) error {
	t := f.live(rows.Table.Name)
	if t == nil {
		return nil
	}
	if t.inTransaction == 0 {
		if f.touched = append(f.touched, t); len(f.Partial) > 0 {
			t.repeated = f.done().Rows[t.shown.Name.String()]
		}
	}
	before := t.decoder.Rows.Len()
	if err := t.decoder.Decode(ctx, rows); err != nil {
		return fmt.Errorf("at %s:%d: %w", f.stream.Place().File, e.Offset, err)
	}
	if len(t.spans) == 0 {
		f.filled = append(f.filled, t)
	}
	now := t.decoder.Rows.Len()
	t.spans = append(t.spans, span{now, f.stream.Place().File, e.Offset, e.Time, f.transaction})
	t.inTransaction += now - before
	if f.bytes += rows.Size(); f.bytes < f.env.BatchBytes && now < f.env.BatchRows {
		return nil
	}
	return f.flush(ctx)
}

// flush emits the rows that have been decoded, and marks.
func (f *follower) flush(ctx context.Context) error {
	if err := f.emitFilled(ctx); err != nil {
		return err
	}
	return f.out.Mark(f.rest())
}

func (f *follower) emitFilled(ctx context.Context) error {
	now := time.Now()
	for _, t := range f.filled {
		b := t.decoder.Rows.Batch()
		if f.bytes < 2*f.env.BatchBytes { // one huge row says nothing of the next
			t.decoder.Rows.ReserveLike(b, 1.1)
		}
		b.Meta, t.spans, t.lastChange = origins{b.Table.Name, t.spans, now}, make([]span, 0, len(t.spans)), now
		dropped := min(t.repeated, b.Len())
		t.repeated -= dropped
		f.out.Count(b.Table.Name, sdk.NulledDates, t.decoder.NulledDates)
		t.decoder.NulledDates = 0
		copied, err := f.copier.sift(ctx, t, b.Slice(dropped, b.Len()))
		if err == nil && f.Startup != snapshotOnly {
			err = f.emit(t, copied, f.out.Emit)
		}
		if err != nil {
			return err
		}
	}
	f.filled, f.bytes = f.filled[:0], 0
	return nil
}

func (f *follower) emit(t *tracked, b table.Batch, emit func(table.Batch) error) error {
	if b.Len() == 0 {
		return nil
	}
	shown, err := t.show(b)
	if err != nil {
		return err
	}
	return emit(shown)
}

// rest returns the work that follows what has been emitted. No decoder may hold rows.
func (f *follower) rest() work {
	if f.unmarked = (time.Time{}); f.stream == nil {
		return f.work
	}
	if at := f.stream.Position(); at.File != "" {
		f.At = at
	}
	for _, t := range f.touched {
		done, name := f.done(), t.shown.Name.String()
		if done.Rows == nil {
			done.Rows = map[string]int{}
		}
		done.Rows[name] = max(done.Rows[name], t.inTransaction)
	}
	return f.work
}

// settled reports whether only the binlog is left to read.
func (f *follower) settled() bool { return len(f.Copies)+len(f.Joins) == 0 }

// between does what can be done only between two transactions.
func (f *follower) between(ctx context.Context) error {
	if f.stream.Inside() || f.stream.Place().File == "" {
		return nil
	}
	if err := f.admit(ctx); err != nil {
		return err
	}
	if err := f.copier.advance(ctx); err != nil {
		return err
	}
	if !f.settled() {
		return nil
	}
	if f.Startup == snapshotOnly {
		return errDone
	}
	timeIsUp := f.Stop == timestamp && time.Now().UnixMilli() > f.StopTime+1000
	if f.until == nil && (f.Stop == latest || f.Stop != timestamp && !f.env.Streaming || timeIsUp) {
		head, err := binlog.Head(ctx, f.server.Conn)
		if f.until = &head; err != nil {
			return err
		}
	}
	if f.until != nil && f.stream.Place().Reached(*f.until) {
		return errDone
	}
	return nil
}
