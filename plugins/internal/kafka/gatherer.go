package kafka

import (
	"context"
	"sync"
)

// gatherer makes one request of all the calls that wait for a broker, which answers a connection's
// requests one at a time.
type gatherer[T any] struct {
	// serve answers some calls, and returns the others.
	serve   func(broker int32, calls []*call[T]) []*call[T]
	serving sync.WaitGroup

	mu sync.Mutex
	// queued has an entry for each broker that is being served.
	queued map[int32][]*call[T]
}

type call[T any] struct {
	topic     *Topic
	partition int32
	wish      T
	answer    chan error
}

// do waits for the answer of the partition's leader.
func (g *gatherer[T]) do(ctx context.Context, topic *Topic, partition int32, wish T) error {
	c, broker := &call[T]{topic, partition, wish, make(chan error, 1)}, topic.leaders[partition]
	g.mu.Lock()
	if g.queued == nil {
		g.queued = map[int32][]*call[T]{}
	}
	if _, served := g.queued[broker]; !served {
		g.serving.Go(func() { g.run(broker) })
	}
	g.queued[broker] = append(g.queued[broker], c)
	g.mu.Unlock()
	select {
	case err := <-c.answer:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (g *gatherer[T]) run(broker int32) {
	var calls []*call[T]
	for {
		g.mu.Lock()
		if calls, g.queued[broker] = append(calls, g.queued[broker]...), nil; len(calls) == 0 {
			delete(g.queued, broker)
			g.mu.Unlock()
			return
		}
		g.mu.Unlock()
		calls = g.serve(broker, calls)
	}
}

// byTopic groups calls as a request lists them.
func byTopic[T any](calls []*call[T]) map[string][]*call[T] {
	groups := map[string][]*call[T]{}
	for _, c := range calls {
		groups[c.topic.Name] = append(groups[c.topic.Name], c)
	}
	return groups
}
