package engine

import (
	"context"
	"sync"
	"time"

	"nexus/sdk"
	"nexus/table"
)

// limiter holds a source to its read_limit.
type limiter struct {
	rows, bytes float64 // a second; 0 is no limit

	mu   sync.Mutex
	next time.Time
}

// newLimiter returns nil for no limit. It follows SeaTunnel, whose limit is for each of the readers that the job asks for.
func newLimiter(s *Settings, source *stage) *limiter {
	if s.RowsLimit == 0 && s.BytesLimit == 0 {
		return nil
	}
	readers := float64(max(source.writtenParallelism, 1))
	return &limiter{rows: float64(s.RowsLimit) * readers, bytes: float64(s.BytesLimit) * readers}
}

func (l *limiter) wait(ctx context.Context, b table.Batch) error {
	var seconds float64
	if l.rows > 0 {
		seconds = float64(b.Len()) / l.rows
	}
	if l.bytes > 0 {
		seconds = max(seconds, float64(b.Size())/l.bytes)
	}
	l.mu.Lock()
	// A little credit makes up for the time spent reading, and a pause earns no burst.
	if earliest := time.Now().Add(-time.Second / limitedBatchesPerSecond); l.next.Before(earliest) {
		l.next = earliest
	}
	l.next = l.next.Add(time.Duration(seconds * float64(time.Second)))
	until := l.next
	l.mu.Unlock()
	return sdk.Sleep(ctx, time.Until(until))
}
