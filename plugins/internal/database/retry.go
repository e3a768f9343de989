package database

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"nexus/sdk"
)

// Patience repeats work while a server is away.
type Patience struct {
	// Limit is how long failures may follow each other.
	Limit time.Duration
	Log   *slog.Logger
}

// Try calls work until it ends in anything but a passing failure. An error that another attempt
// would meet again is marked as permanent.
func (p Patience) Try(ctx context.Context, work func() error) error {
	const firstWait, longestWait = 5 * time.Millisecond, 2 * time.Second
	var since time.Time
	for wait, warned := firstWait, false; ; wait = min(2*wait, longestWait) {
		err := work()
		switch {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case !Passes(err):
			return Settled(err)
		case since.IsZero():
			since = time.Now()
		}
		if time.Since(since) >= p.Limit {
			return err
		}
		if wait >= longestWait/4 && !warned { // an idle connection or a deadlock is not worth a word
			p.Log.Warn(fmt.Sprintf("%v; trying again for up to %v", err, p.Limit))
			warned = true
		}
		if err := sdk.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// Settled marks a server's lasting refusal as permanent.
func Settled(err error) error {
	if Failed(err, Rejected, BadValue, Duplicate) {
		return sdk.Permanent(err)
	}
	return err
}
