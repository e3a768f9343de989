package sdk

import (
	"sync"
	"sync/atomic"
)

// Meters is where a plugin reports on itself, for the summary, the metrics and the job's page. It
// lasts over the attempts of one process, and is not saved. Its methods are safe for concurrent use,
// and a nil Meters takes every report and keeps none.
type Meters struct {
	counters sync.Map // name to *atomic.Int64
}

// Counter returns the counter of that name, to keep and Add to. Write names in snake_case. Two that
// end in _hits and _misses, such as cache_hits and cache_misses, are also shown as a hit rate.
func (m *Meters) Counter(name string) *atomic.Int64 {
	if m == nil {
		return new(atomic.Int64)
	}
	counter, _ := m.counters.LoadOrStore(name, new(atomic.Int64))
	return counter.(*atomic.Int64)
}

// Counters returns the value of each counter.
func (m *Meters) Counters() map[string]int64 {
	values := map[string]int64{}
	if m != nil {
		for name, counter := range m.counters.Range {
			values[name.(string)] = counter.(*atomic.Int64).Load()
		}
	}
	return values
}
