package sdk

import (
	"context"
	"math"
	"time"

	"nexus/table"
)

// Keeper is a transform that remembers rows, as an aggregate does. The engine saves what it remembers.
//
// Its Apply hands rows to the ListenerOf its output. At a checkpoint each Listener gives up notes on what it
// has heard. They are saved, and only then does the Memory absorb them and give results. So a target
// never sees a result that a resumed job would not give again.
type Keeper interface {
	// Keep returns nil if the transform remembers nothing of a table that it has bound.
	Keep(in *table.Table) *Keeping
}

// Keeping is how one version of a table is remembered. Inputs with one name share a Memory.
type Keeping struct {
	// Shape is the same for two Keepings exactly when each can use the other's Memory. It holds no secret.
	Shape string
	New   func() Memory
	// Show takes the results of a Memory, and emits them as the tables that Bind has announced.
	Show Apply
	// Idle is how long a split may give no row before it no longer holds time back.
	Idle time.Duration
}

// Memory is the state of a Keeper. Only its listeners are used concurrently, each by one goroutine.
type Memory interface {
	Listen() Listener
	// Advance is called at each checkpoint, after the listeners' Notes and while no row moves. It returns a
	// note on the passing of time, or nil if that changes nothing.
	Advance(Moment) []byte
	// Absorb takes the notes of one checkpoint, or a Snapshot, and emits what follows from them. emit is nil
	// where that has been done before.
	Absorb(ctx context.Context, notes [][]byte, emit func(table.Batch) error) error
	// Snapshot returns notes that stand for all that has been absorbed.
	Snapshot() [][]byte
}

// Listener gathers what one reader adds to a Memory.
type Listener interface {
	Hear(b table.Batch, bad Rejecter) error
	// Notes returns what it has heard since the last call, or nil.
	Notes() []byte
	// Join hears the notes of another listener.
	Join(notes []byte) error
	// Latest is the greatest event time that it has heard, in microseconds, or else Dawn.
	Latest() int64
}

// Dawn is before every event time, and Dusk after.
const (
	Dawn = math.MinInt64
	Dusk = math.MaxInt64
)

// Moment is how far the input of a Memory has got.
type Moment struct {
	// Slowest is the least Latest of the splits that are not idle: Dusk if all are, and Dawn while a split
	// is read whose rows are in no order.
	Slowest int64
	// Apart says that the rows of a Whole split are yet to be heard of.
	Apart bool
	// Ended says that no more rows will come.
	Ended bool
}

// Chronological is a source whose splits give rows about in the order of their time, as Endless ones are
// taken to. While any other split is read, no window on event time closes.
type Chronological interface{ Chronological() }

// ListenerOf returns the Listener of the output that a Keeper's Apply gets.
func ListenerOf(out Output) Listener { return out.(interface{ Listener() Listener }).Listener() }

// Keep returns how any transform remembers a table, or nil.
func Keep(t Transform, in *table.Table) *Keeping {
	if keeper, ok := t.(Keeper); ok {
		return keeper.Keep(in)
	}
	return nil
}
