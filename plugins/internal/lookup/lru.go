package lookup

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"nexus/table"
)

// recentKeys asks for the keys of a batch that it has no fresh answer for, all at once and without a lock.
type recentKeys struct {
	uncached
	hits, misses *atomic.Int64

	mu      sync.Mutex
	entries *simplelru.LRU[string, *entry]
	// rows counts those of the entries. heldRows and heldBytes are those of the answers that they refer to.
	rows, heldRows, heldBytes int
}

type entry struct {
	match
	expires time.Time
}

func newRecentKeys(l *Lookup) *recentKeys {
	r := &recentKeys{uncached: uncached{l}, hits: l.env.Meters.Counter("cache_hits"), misses: l.env.Meters.Counter("cache_misses")}
	r.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ string, e *entry) { r.count(e.match, -1) }) // it fails only for a size below 1
	return r
}

// count adds a match to the sums, or takes it away.
func (r *recentKeys) count(m match, sign int) {
	if r.rows += sign * int(max(m.rows, 1)); m.rows == 0 {
		return
	}
	before := m.in.kept
	if m.in.kept += sign * int(m.rows); before == 0 || m.in.kept == 0 {
		r.heldRows, r.heldBytes = r.heldRows+sign*m.in.rows(), r.heldBytes+sign*m.in.size
	}
}

func (r *recentKeys) find(ctx context.Context, keys table.Batch, matches []match) error {
	vectors, now := table.Keys(keys.Vectors()), time.Now()
	if _, distinct := r.denseRange(vectors); distinct > 2*r.MaxRows {
		// Most keys would miss, so their range is read in any case, and they would only push each other out.
		r.misses.Add(int64(len(matches)))
		return r.uncached.find(ctx, keys, matches)
	}
	var missing []int32
	var key []byte
	hits := 0
	r.mu.Lock()
	for row := range matches {
		if hasNull(vectors, row) {
			continue
		}
		key = vectors.Append(key[:0], row)
		if e, known := r.entries.Get(string(key)); known && now.Before(e.expires) {
			matches[row] = e.match
			hits++
		} else {
			missing = append(missing, int32(row))
		}
	}
	r.mu.Unlock()
	r.hits.Add(int64(hits))
	if r.misses.Add(int64(len(missing))); missing == nil {
		return nil
	}
	found := make([]match, len(missing))
	if err := r.uncached.find(ctx, keys.Take(missing), found); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// A batch may have more keys than the cache can hold, so only its last ones go in.
	room := r.MaxRows
	for i, row := range slices.Backward(missing) {
		if matches[row] = found[i]; room > 0 {
			key = vectors.Append(key[:0], int(row))
			room -= r.remember(key, entry{found[i], now.Add(r.TTL)})
		}
	}
	if r.heldRows > 4*r.rows+queryKeys {
		r.compact()
	}
	for r.heldBytes > r.MaxMB<<20 {
		r.entries.RemoveOldest()
	}
	return nil
}

// remember returns how many rows it has added.
func (r *recentKeys) remember(key []byte, e entry) int {
	if int(e.rows) > r.MaxRows {
		return 0
	}
	if known, ok := r.entries.Peek(string(key)); ok && !known.expires.Before(e.expires) { // another reader has asked since
		return 0
	} else if ok {
		r.count(known.match, -1)
	}
	r.entries.Add(string(key), new(e))
	for r.count(e.match, 1); r.rows > r.MaxRows; {
		r.entries.RemoveOldest()
	}
	return int(max(e.rows, 1))
}

// compact copies the entries' rows into one answer, because a single hot key would keep all of its own alive.
func (r *recentKeys) compact() {
	entries, rows := r.entries.Values(), table.NewRows(r.shape())
	for _, e := range entries {
		for row := range e.rows {
			for i, column := range rows.Columns {
				column.Copy(&e.in.columns[i], int(e.first+row))
			}
			rows.End(table.Insert)
		}
	}
	compacted, first := newAnswer(rows.Batch()), int32(0)
	for _, e := range entries {
		r.count(e.match, -1)
		e.match, first = match{compacted, first, e.rows}, first+e.rows
		r.count(e.match, 1)
	}
}
