package engine

import (
	"context"
	"sync"

	"nexus/table"
)

// queueBudget is shared by all the writers' queues of a job. A small one keeps batches in the cache.
const queueBudget = 4 << 20

// queued is a batch, or a barrier if prepared is set.
type queued struct {
	batch    table.Batch
	size     int
	prepared chan<- prepared
}

// queue feeds one writer, and is bounded in bytes. A batch larger than the bound passes when the
// queue is empty, and a barrier always passes.
type queue struct {
	mu          sync.Mutex
	changed     sync.Cond
	items       []queued
	size, limit int
}

func newQueue(limit int) *queue {
	q := &queue{limit: limit}
	q.changed.L = &q.mu
	return q
}

func (q *queue) put(ctx context.Context, item queued) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	err := await(ctx, &q.changed, func() bool { return item.size == 0 || q.size == 0 || q.size+item.size <= q.limit })
	if err == nil {
		q.items, q.size = append(q.items, item), q.size+item.size
		q.changed.Broadcast()
	}
	return err
}

func (q *queue) empty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items) == 0
}

func (q *queue) take(ctx context.Context) (queued, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := await(ctx, &q.changed, func() bool { return len(q.items) > 0 }); err != nil {
		return queued{}, err
	}
	item := q.items[0]
	q.items[0] = queued{}
	q.items, q.size = q.items[1:], q.size-item.size
	q.changed.Broadcast()
	return item, nil
}
