package lookup

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"nexus/plugins/internal/database"
	"nexus/sdk"
	"nexus/table"
)

type cache interface {
	// find sets the match of each key.
	find(ctx context.Context, keys table.Batch, matches []match) error
	close()
}

func (l *Lookup) newCache() cache {
	switch l.Cache {
	case "ALL":
		return &wholeTable{Lookup: l, stop: func() {}}
	case "LRU":
		return newRecentKeys(l)
	}
	return uncached{l}
}

// uncached asks for the keys of every batch.
type uncached struct{ *Lookup }

func (uncached) close() {}

// One query has at most so many keys, and so many bytes of them. Spelled out, they stay within ClickHouse's limits.
const queryKeys, queryBytes = 4096, 48 << 10

// denseRange returns the range of many integer keys that fill much of it, or else nil. A server scans
// several rows in the time that it takes to look one up.
func (u uncached) denseRange(keys table.Keys) (_ *Range, distinct int) {
	const leastKeys, mostGap = 1024, 4
	if !u.byRange.Load() || keys[0].Len() < leastKeys {
		return nil, 0
	}
	values := make([]int64, 0, keys[0].Len())
	for row := range keys[0].Len() {
		if !keys[0].IsNull(row) {
			values = append(values, keys[0].Int(row))
		}
	}
	if len(values) < leastKeys {
		return nil, 0
	}
	r := &Range{slices.Min(values), slices.Max(values)}
	if uint64(r.Most-r.Least) >= mostGap*uint64(len(values)) {
		return nil, 0
	}
	seen := make([]bool, r.Most-r.Least+1)
	for _, value := range values {
		if !seen[value-r.Least] {
			seen[value-r.Least], distinct = true, distinct+1
		}
	}
	if distinct < leastKeys || len(seen) > mostGap*distinct {
		return nil, 0
	}
	return r, distinct
}

func (u uncached) find(ctx context.Context, keys table.Batch, matches []match) error {
	vectors := table.Keys(keys.Vectors())
	if r, _ := u.denseRange(vectors); r != nil {
		if answered, err := u.ask(ctx, Wanted{Range: r}); err == nil {
			answered.find(vectors, matches)
			return nil
		} else if ctx.Err() != nil || database.Passes(err) {
			return err
		}
		u.byRange.Store(false) // the cause may be a row that nobody has asked for
	}
	// places gives each row's key among the distinct ones, or -1.
	places, seen := make([]int, keys.Len()), make(map[string]int, keys.Len())
	var distinct []int32
	var key []byte
	starts, size := []int{0}, 0
	for row := range places {
		if places[row] = -1; hasNull(vectors, row) {
			continue
		}
		key = vectors.Append(key[:0], row)
		place, known := seen[string(key)]
		if !known {
			place = len(distinct)
			if first := starts[len(starts)-1]; place > first && (size+len(key) > queryBytes || (place-first)*len(vectors) >= queryKeys) {
				starts, size = append(starts, place), 0
			}
			seen[string(key)], distinct, size = place, append(distinct, int32(row)), size+len(key)
		}
		places[row] = place
	}
	found := make([]match, len(distinct))
	queries, ctx := errgroup.WithContext(ctx)
	for i, from := range starts {
		if to := append(starts, len(distinct))[i+1]; from < to {
			queries.Go(func() error {
				asked := keys.Take(distinct[from:to])
				answered, err := u.ask(ctx, Wanted{Keys: asked})
				if err == nil {
					answered.find(asked.Vectors(), found[from:to])
				}
				return err
			})
		}
	}
	err := queries.Wait()
	for row, place := range places {
		if place >= 0 {
			matches[row] = found[place]
		}
	}
	return err
}

// wholeTable loads the table before the first row, and again in the background.
type wholeTable struct {
	*Lookup
	first     sync.Mutex
	loaded    atomic.Pointer[index]
	reloading sync.WaitGroup
	stop      func()
}

func (w *wholeTable) close() {
	w.stop()
	w.reloading.Wait()
}

func (w *wholeTable) find(ctx context.Context, keys table.Batch, matches []match) error {
	if err := w.start(ctx); err != nil {
		return err
	}
	w.loaded.Load().find(keys.Vectors(), matches)
	return nil
}

func (w *wholeTable) start(ctx context.Context) error {
	w.first.Lock()
	defer w.first.Unlock()
	if w.loaded.Load() != nil {
		return nil
	}
	loaded, err := w.ask(ctx, Wanted{})
	if err != nil {
		return err
	}
	w.loaded.Store(loaded)
	ctx, w.stop = context.WithCancel(context.WithoutCancel(ctx)) // it outlasts the reader that came first
	w.reloading.Go(func() {
		for sdk.Sleep(ctx, w.Period) == nil {
			w.reload(ctx)
		}
	})
	return nil
}

func (w *wholeTable) reload(ctx context.Context) {
	if loaded, err := w.ask(ctx, Wanted{}); err == nil {
		w.loaded.Store(loaded)
		w.env.Meters.Counter("reloads").Add(1)
	} else if ctx.Err() == nil {
		w.env.Meters.Counter("failed_reloads").Add(1)
		w.env.Log.Warn(fmt.Sprintf("%v; the copy from before stays in use", err))
	}
}
