package sdk

import (
	"errors"
	"fmt"

	"nexus/table"
)

// ErrOffline is what Tables returns when Env.Offline is set and the schema is not in the job file.
var ErrOffline = errors.New("the schema is known only after connecting")

// Rejecter takes rows that a plugin cannot handle. The engine decides what follows: an error means
// that the job stops, and nil that the row was counted, perhaps sent on as a dead letter, and that the
// plugin goes on without it.
type Rejecter interface {
	Reject(*BadRow) error
}

// BadRow is a row that cannot be read, transformed or written.
type BadRow struct {
	Table table.Name
	// Origin is the row's place in its source, such as "orders.csv:8812".
	Origin string
	// Cause names the column and the value, and says what to do.
	Cause error
	// Raw is the row as it was read, if it never became columns.
	Raw []byte
	// Skip is set when the plugin's own options say to leave such rows out.
	Skip bool
	// Empty is set with Skip for what holds no row at all, such as a repeated header. It is no dead letter.
	Empty bool
	// Batch and Row are the row, if it has columns. BadRowOf sets them.
	Batch table.Batch
	Row   int
}

func (r *BadRow) Error() string { return fmt.Sprintf("%s: %v", r.Origin, r.Cause) }

func (r *BadRow) Unwrap() error { return r.Cause }

// BadRowOf names one row of a batch.
func BadRowOf(b table.Batch, row int, cause error) *BadRow {
	return &BadRow{Table: b.Table.Name, Origin: b.Origin(row), Cause: cause, Batch: b, Row: row}
}

// PermanentError is an error that another attempt would meet again.
type PermanentError struct{ error }

func (e PermanentError) Unwrap() error { return e.error }

// Permanent marks an error as not worth a retry. Bad rows and Problems need no mark.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return PermanentError{err}
}

// StaleError says that saved state no longer fits the world.
type StaleError struct{ error }

func (e StaleError) Unwrap() error { return e.error }

// Stale marks an error as a reason not to resume. If no checkpoint was taken yet, the job starts
// over by itself; otherwise the user is told how to.
func Stale(err error) error { return StaleError{err} }
