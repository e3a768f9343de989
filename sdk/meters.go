package sdk

import (
	"sync"
	"sync/atomic"
	"time"

	"nexus/table"
)

// Meters is where a plugin reports on itself, for the summary, the metrics and the job's page. It
// lasts over the attempts of one process, and is not saved. Its methods are safe for concurrent use,
// and a nil Meters takes every report and keeps none.
type Meters struct {
	counters  sync.Map // name to *atomic.Int64
	estimates sync.Map // table's name to int64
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

// Estimate says about how many rows a source will emit of a table over the whole run, so that its
// progress can be shown. A later estimate replaces an earlier one, and 0 takes it back.
func (m *Meters) Estimate(name table.Name, rows int64) {
	if m != nil {
		m.estimates.Store(name.String(), rows)
	}
}

// Estimates returns them by table.
func (m *Meters) Estimates() map[string]int64 {
	values := map[string]int64{}
	if m != nil {
		for name, rows := range m.estimates.Range {
			values[name.(string)] = rows.(int64)
		}
	}
	return values
}

// Watcher is how the Read of a stream tells of its lag, and lets a health check tell idle from stuck.
type Watcher interface {
	// Reached says that the server has just answered, and that all that happened there before a time
	// has been read: the time of the last event, or the present if there is no more.
	Reached(time.Time)
	// Idle says that the reader now waits for input, and will have an answer within patience even if
	// there is none. That lasts until the next Reached or Emit.
	Idle(patience time.Duration)
}

// WatcherOf returns the Watcher of a Read's Emitter, or else one that does nothing.
func WatcherOf(out Output) Watcher {
	if watched, ok := out.(interface{ Watcher() Watcher }); ok {
		return watched.Watcher()
	}
	return unwatched{}
}

type unwatched struct{}

func (unwatched) Reached(time.Time)  {}
func (unwatched) Idle(time.Duration) {}

// Serial is a sink whose target may take only one writer at a time. The engine then advises no more parallelism.
type Serial interface {
	Serial() bool
}
