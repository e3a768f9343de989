package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"nexus/config"
	"nexus/sdk"
	"nexus/table"
)

// Pool is the workers that can take a job's splits, this one included. It knows who is there and who has
// fallen silent. What they read and stage passes through the job's state, and never through the Pool.
type Pool interface {
	// Workers names them. Some may be gone.
	Workers(context.Context) ([]string, error)
	// Work has a worker call Hand.Work, and passes on what that tells and returns. The error is ErrAbsent if the
	// shift is sure not to begin. After any other, its fate is unknown.
	Work(ctx context.Context, worker string, shift Shift, recall <-chan struct{}, tell func(ShiftState)) (ShiftState, error)
}

// ErrAbsent says that a worker did not take a shift.
var ErrAbsent = errors.New("it does not answer")

// errPool marks a failure of the pool, which says nothing about the job and so uses up none of its retries.
var errPool = errors.New("the job goes back to its last checkpoint")

// A job that makes its workers crash must not go through a whole pool for ever. So it fails when it has lost
// MostLosses in a row, each within LossesCountWithin of a start and before a checkpoint.
const (
	MostLosses        = 10
	LossesCountWithin = 5 * time.Minute
)

// ErrKeepsLosing is that failure.
var ErrKeepsLosing = fmt.Errorf("%d workers in a row were lost before a checkpoint; look in their logs for a crash or a lack of memory, or raise their --silence", MostLosses)

// Shift names some splits that one worker reads until they end or it is recalled.
type Shift struct {
	Term   string `json:"term"`
	Number int    `json:"number"`
	// Brief counts the descriptions of the job in this term.
	Brief int `json:"brief"`
	// Greeting says that there are no splits: the worker only opens the job.
	Greeting bool `json:"greeting,omitempty"`
}

// The messages of a term. A report is a Cut; the leader removes it once it is part of a checkpoint.
func briefName(number int) string       { return fmt.Sprint("brief-", number) }
func (s Shift) orderName() string       { return fmt.Sprint("order-", s.Number) }
func (s Shift) reportName(n int) string { return fmt.Sprintf("report-%d-%d", s.Number, n) }

// abandonName tells recalled workers that their rows are not wanted.
const abandonName = "abandon"

// ShiftState is how far a shift has got.
type ShiftState struct {
	Reports int   `json:"reports,omitempty"`
	Rows    int64 `json:"rows,omitempty"`
	// Waiting counts the splits that no reader has begun.
	Waiting int      `json:"waiting,omitempty"`
	Lag     *float64 `json:"lagSeconds,omitempty"`
	Stuck   string   `json:"stuck,omitempty"`
	// Leaving says that the worker takes no more shifts.
	Leaving bool     `json:"leaving,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
}

// Failure is an error on its way to another process.
type Failure struct {
	Text      string `json:"text"`
	Permanent bool   `json:"permanent,omitempty"`
	Stale     bool   `json:"stale,omitempty"`
	// InJobFile says that the job file is wrong.
	InJobFile bool `json:"inJobFile,omitempty"`
}

// NewFailure describes an error, which must hold no secret. It returns nil for nil.
func NewFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	_, stale := errors.AsType[sdk.StaleError](err)
	_, problem := errors.AsType[*config.Problem](err)
	earlier, relayed := errors.AsType[*Failure](err)
	return &Failure{err.Error(), !worthRetrying(err), stale, problem || relayed && earlier.InJobFile}
}

func (f *Failure) Error() string { return f.Text }

// marked is the error as the engine tells its kinds apart.
func (f *Failure) marked() (err error) {
	if err = f; f.Stale {
		err = sdk.Stale(err)
	}
	if f.Permanent {
		err = sdk.Permanent(err)
	}
	return err
}

// WorkerStatus is one worker's part in a job on a pool.
type WorkerStatus struct {
	Name   string `json:"name"`
	Splits int    `json:"splits"`
	// Rows were read since the job last started. Unreported are those of them that no table counts yet.
	Rows       int64    `json:"rows"`
	Unreported int64    `json:"unreported,omitempty"`
	Lag        *float64 `json:"lagSeconds,omitempty"`
	Stuck      string   `json:"stuck,omitempty"`
}

// whyOneWorker says why all of a source must be read by the worker that leads the job, or returns "".
func (p *pipeline) whyOneWorker(source *stage, ordered bool) string {
	aggregated := false
	for _, f := range source.flows {
		f.eachKeeper(func(*step, *table.Table) { aggregated = true })
	}
	switch settings := &source.job.Settings; {
	case source.Portable == nil:
		return "it is read in one place, in order"
	case aggregated:
		return "an aggregate must see all the rows of each key"
	case ordered && slices.ContainsFunc(source.flows, (*flow).needsOrder):
		return "its later rows replace earlier ones with the same key"
	case settings.RowsLimit > 0 || settings.BytesLimit > 0:
		return "read_limit is kept in one place"
	}
	for _, in := range slices.Concat(p.inputs(), p.letterInputs()) {
		if in.source != source && !in.sink.letters {
			continue
		}
		spreader, spreads := in.sink.Impl.(sdk.Spreader)
		if !spreads {
			return in.sink.name + " cannot write from several workers"
		}
		if in.route.Single {
			return fmt.Sprintf("one writer of %s must see all the rows of %s", in.sink.name, in.table.Name)
		}
		if reason := spreader.NeedsOneWorker(in.table); reason != "" {
			return fmt.Sprintf("%s: %s", in.sink.name, reason)
		}
	}
	return ""
}

// LocalPath is a path of the machine that a block of the job uses.
type LocalPath struct {
	Plugin  string `json:"plugin"`
	Path    string `json:"path"`
	Written bool   `json:"written,omitempty"`
}
