package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
)

// restFactor is how many times as long as it has worked upkeep rests, so that the stream comes first.
const restFactor = 2

// upkeep compacts and expires the tables that a stream has committed to, one at a time.
type upkeep struct {
	mu sync.Mutex
	// waiting has the table at hand first. It may be there a second time.
	waiting []*target
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// lookAfter follows a commit.
func (s *sink) lookAfter(ctx context.Context, t *target, owner sdk.Owner) {
	switch {
	case s.env.Streaming && (s.Compact || s.ExpireAfter > 0):
		s.schedule(t, owner)
	case s.ExpireAfter > 0:
		s.warnOf(ctx, s.expire(ctx, t))
	}
}

func (s *sink) warnOf(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !iceberg.IsMissing(err) {
		s.env.Log.Warn(fmt.Sprintf("%v; the job goes on", err))
	}
}

func (s *sink) schedule(t *target, owner sdk.Owner) {
	u := &s.upkeep
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.waiting) > 0 {
		if !slices.Contains(u.waiting[1:], t) {
			u.waiting = append(u.waiting, t)
		}
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	u.waiting, u.cancel = []*target{t}, cancel
	u.running.Go(func() {
		defer cancel()
		for ; t != nil; t = u.next() {
			start := time.Now()
			s.warnOf(ctx, cmp.Or(s.compact(ctx, t, owner), s.expire(ctx, t)))
			if sdk.Sleep(ctx, restFactor*time.Since(start)) != nil {
				return
			}
		}
	})
}

func (u *upkeep) next() *target {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.waiting = u.waiting[1:]; len(u.waiting) == 0 {
		return nil
	}
	return u.waiting[0]
}

// stop ends the work, and returns the tables that it had not finished. No commit runs beside it.
func (u *upkeep) stop() (unfinished []*target) {
	if u.cancel != nil {
		u.cancel()
	}
	u.running.Wait()
	unfinished, u.waiting = u.waiting, nil
	return unfinished
}

func (s *sink) compact(ctx context.Context, t *target, owner sdk.Owner) error {
	if !s.Compact {
		return nil
	}
	j, err := s.newJournal(owner, "compaction")
	if err != nil {
		return err
	}
	defer func() { _ = j.close() }() // it only lists files to remove
	c := &iceberg.Compaction{
		Table: t.Table, Branch: s.Branch, Overrides: s.WriteProperties, Creating: j.add,
		Publishing: func() error {
			if err := cmp.Or(j.close(), forget(j.folder, j.name)); err != nil || s.env.Persist == nil {
				return err
			}
			return s.env.Persist()
		},
	}
	err = c.Run(ctx)
	s.env.Meters.Counter("files_compacted").Add(int64(c.Removed))
	return err
}

func (s *sink) expire(ctx context.Context, t *target) error {
	if s.ExpireAfter == 0 {
		return nil
	}
	// Expiry reads every manifest, so a stream lets some snapshots gather.
	const slack = 10
	if s.env.Streaming && time.Since(t.expired) < s.ExpireAfter/slack {
		return nil
	}
	t.expired = time.Now()
	expired, err := t.Expire(ctx, t.expired.Add(-s.ExpireAfter), 1)
	s.env.Meters.Counter("snapshots_expired").Add(int64(expired))
	return err
}
