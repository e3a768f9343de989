package sdk

import (
	"context"

	"nexus/table"
)

// Explainer is a sink that tells `nexus validate --connect` what a first start would do.
type Explainer interface {
	// Explain gets the Change that Migrate would get, for a table that Bind has accepted. It may read
	// the target, and changes nothing.
	Explain(ctx context.Context, change Change) (Explanation, error)
}

// Explanation is what a sink does with one table.
type Explanation struct {
	Guarantee Guarantee `json:"guarantee"`
	// Basis says in a few words what the guarantee rests on, such as "rows are upserted by id".
	Basis string `json:"basis,omitempty"`
	Steps []Step `json:"steps,omitempty"`
}

// Guarantee says how often a row reaches its target, through any crashes.
type Guarantee string

// The guarantees.
const (
	ExactlyOnce Guarantee = "exactly once"
	AtLeastOnce Guarantee = "at least once"
)

// Step is something that a sink does to its target besides writing rows.
type Step struct {
	// Text is the statement, or else a few words such as "delete the files in /data/out".
	Text string `json:"text"`
	// Destructive says that what the target holds may be lost.
	Destructive bool `json:"destructive,omitempty"`
}

// Verifiable is a sink whose targets `nexus verify` can read back.
type Verifiable interface {
	// Stored describes the target of a table that Bind has accepted. It changes nothing. An error that
	// wraps errors.ErrUnsupported leaves the table out of the comparison.
	Stored(ctx context.Context, t *table.Table) (Stored, error)
}

// Stored is a target as it is now.
type Stored struct {
	// Key lists the columns by which a later row replaces an earlier one. Without it, rows only add up.
	Key []int
	// Unique lists columns that tell rows apart where there is no Key. It only serves to name them.
	Unique []int
	// Read emits the rows that a query of the target would see, or none if the target does not exist. A
	// batch has the bound table's columns in their order, under any names and in the target's own types.
	// Read may be called again, and emit from several goroutines.
	Read func(ctx context.Context, emit func(table.Batch) error) error
	// Convert is for a sink that changes values on their way, as by a time zone: it does the same to a
	// batch of the bound table. It may be nil, since types that spell a value alike need none.
	Convert func(table.Batch) (table.Batch, error)
}

// Scanner is a source that can read one table as it is now, apart from any run and without disturbing
// one. `nexus preview` and `nexus verify` read other sources as a new BATCH job would.
type Scanner interface {
	// Present is called in place of Tables.
	Present(ctx context.Context) ([]*table.Table, error)
	// Scan emits the rows of one of those tables, from any number of goroutines. A Pruner emits what Prune returned.
	Scan(ctx context.Context, t *table.Table, emit func(table.Batch) error) error
}
