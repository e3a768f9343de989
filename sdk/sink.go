package sdk

import (
	"context"
	"math"
	"time"

	"nexus/table"
)

// Sink writes tables.
//
// Each attempt calls Bind for each table, repeats an unfinished Commit, and calls Migrate for each
// table that is new or changed. Then, for each epoch with rows: Begin, Write, Prepare, Close, Commit.
type Sink interface {
	// Bind accepts or refuses a table, and says how its rows reach the writers. It may read the
	// target, and changes nothing.
	Bind(ctx context.Context, t *table.Table) (Route, error)
	// Begin opens a writer. Writers run concurrently, and beside the previous epoch's Commit.
	Begin(ctx context.Context, id WriterID) (Writer, error)
}

// Route says which writer gets a row. The zero value lets any writer have any batch.
type Route struct {
	// Key lists columns. One writer gets all the rows of a key, in order, and an update that
	// changes the key arrives as a delete and an insert.
	Key []int
	// Single sends all rows with the same Target to one writer, in order. A changelog without a
	// Key is always routed so.
	Single bool
	// Target names where the table goes. Many tables may feed one target.
	Target string
	// Upserts says that the writers apply the rows by Key as they come, and that repeating one does
	// no harm. Such rows are not staged, even by a Committer.
	Upserts bool
}

// Writer lasts for one epoch, and sees one version of each table.
type Writer interface {
	Write(ctx context.Context, b table.Batch) error
	// Prepare makes the rows durable. A Committer returns a receipt from which any process can
	// publish them; other sinks return nil, and are at least once unless their writes are idempotent.
	Prepare(ctx context.Context) (receipt []byte, err error)
	// Close is always called. Without a Prepare before it, the rows are not wanted.
	Close() error
}

// Flusher is a Writer that gathers rows which should not wait for a checkpoint.
type Flusher interface {
	// Flush is called whenever no more rows are waiting for the writer.
	Flush(ctx context.Context) error
}

// Settler is a sink that holds rows back across epochs.
type Settler interface {
	// Settle makes them durable. It is called at every checkpoint, even one without rows, after the
	// writers have prepared and beside those of the next epoch.
	Settle(ctx context.Context, owner Owner) error
}

// Owner names one sink in one run of a job. A run lasts from a first start, through any crashes,
// until the job finishes. Both parts are safe in file names.
type Owner struct {
	Sink string
	// Run is random, so a fresh run is never taken for an old one.
	Run string
}

// WriterID tells a writer from every other of its run.
type WriterID struct {
	Owner
	// Attempt grows with each start of the run, and Number with each writer of the attempt.
	Attempt, Number int
	// Rejecter takes the rows that the writer cannot write.
	Rejecter
}

// Epoch is the rows between two checkpoints. Numbers grow from 1 within a run.
type Epoch struct {
	Owner
	Number int64
}

// Migrator is a sink that prepares its target.
type Migrator interface {
	// Migrate makes the target fit a table. After a crash it is repeated; once saved, never.
	Migrate(ctx context.Context, change Change) error
}

// Change is a table that a sink has not seen in this form.
type Change struct {
	Owner
	// From is nil for a table that is new to the run.
	From, To *table.Table
	// NewTarget says that no table of this run went to the Route's Target before: the one time to
	// apply save modes.
	NewTarget bool
	// Shared says that other tables go to that Target too.
	Shared bool
	// Edited says that the change comes from a new start of the job, not from a running source.
	Edited bool
}

// Committer is a sink whose writers stage their rows. That makes it exactly once.
type Committer interface {
	// Commit publishes receipts, which are in writing order. After a crash it is repeated, and must
	// then change nothing. The run's last epoch is committed even without receipts.
	Commit(ctx context.Context, epoch Epoch, receipts [][]byte) error
	// Discard removes what this sink of this job has staged, in any run, and will never commit. No
	// writer is open, and no commit is unfinished.
	Discard(ctx context.Context, leftovers Leftovers) error
}

// Leftovers says what Discard must leave.
type Leftovers struct {
	Owner
	// Keep are receipts that await a commit. If their rows are gone, return a Stale error.
	Keep [][]byte
	// Over says that the run will not go on.
	Over bool
}

// Paced is a sink with wishes about commits.
type Paced interface {
	Pace() Pace
}

// Pace is when a sink commits.
type Pace struct {
	// Interval is the shortest checkpoint interval that suits the sink. A written one wins, except
	// over Never.
	Interval time.Duration
	// Bytes asks for a checkpoint as soon as an epoch has about that many, to keep what is staged small.
	Bytes int
	// AtEnd holds back the receipts of a BATCH job, and commits them once, when it ends.
	AtEnd bool
}

// Never is the Interval of a sink that must get a whole BATCH job in one epoch.
const Never = time.Duration(math.MaxInt64)

// Finisher is a sink that checks a whole job.
type Finisher interface {
	// Finish gets the rows written per table over the run. An error fails the job before its last
	// commit; for a stream that was stopped, after it.
	Finish(ctx context.Context, rows map[string]int64) error
}

// NewSink makes a plugin from a constructor whose first parameter is the options struct.
func NewSink[O any](name, summary string, open func(O, Env) (Sink, error)) Plugin {
	return newPlugin(SinkRole, name, summary, func(options O, env Env) (Instance, error) {
		sink, err := open(options, env)
		return Instance{Sink: sink, Impl: sink}, err
	})
}

// WriteFunc is a Writer that holds nothing back.
type WriteFunc func(ctx context.Context, b table.Batch) error

// Write calls f.
func (f WriteFunc) Write(ctx context.Context, b table.Batch) error { return f(ctx, b) }

// Prepare has nothing to do.
func (WriteFunc) Prepare(context.Context) ([]byte, error) { return nil, nil }

// Close has nothing to do.
func (WriteFunc) Close() error { return nil }
