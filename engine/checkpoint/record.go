// Package checkpoint is the saved state of a job: its format, and the store that keeps it.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"nexus/sdk"
	"nexus/table"
)

// Version is the format that this build writes. Every earlier one must stay readable.
const Version = 1

// Split is a split with its work as JSON.
type Split = sdk.Split[json.RawMessage]

// Record is all the state of one run. Saving it is what decides a commit. It holds no secret.
type Record struct {
	// Job is the job's name or file, for people.
	Job     string    `json:"job"`
	Run     string    `json:"run"`
	Attempt int       `json:"attempt"`
	Epoch   int64     `json:"epoch"`
	Saved   time.Time `json:"saved"`
	// Final says that this epoch is the last: only its commit remains.
	Final bool `json:"final,omitempty"`
	// Altering says that a source has changed a table, and the sinks may not have followed yet.
	Altering bool               `json:"altering,omitempty"`
	Sources  map[string]*Source `json:"sources"`
	Sinks    map[string]*Sink   `json:"sinks"`
	// Memories are those of the aggregates.
	Memories map[string]Memory `json:"memories,omitempty"`
}

// RowsRead adds up the rows of all the sources.
func (r *Record) RowsRead() (total int64) {
	for _, source := range r.Sources {
		for _, rows := range source.Rows {
			total += rows.Moved
		}
	}
	return total
}

// Source is the state of one source.
type Source struct {
	Target  string          `json:"target,omitempty"`
	Tables  []*table.Table  `json:"tables"`
	Planned bool            `json:"planned,omitempty"`
	Memo    json.RawMessage `json:"memo,omitempty"`
	Open    []Split         `json:"open,omitempty"`
	// Ended waits for the next plan, and Unacknowledged for the source's Acknowledge.
	Ended          []Split         `json:"ended,omitempty"`
	Unacknowledged []Split         `json:"unacknowledged,omitempty"`
	Rows           map[string]Rows `json:"rows,omitempty"`
}

// Sink is the state of one sink.
type Sink struct {
	Target string `json:"target,omitempty"`
	// Inputs are the tables that the target has been made to fit.
	Inputs map[string]Input `json:"inputs,omitempty"`
	// Receipts are staged and not yet published. Due says that their commit is decided.
	Receipts [][]byte        `json:"receipts,omitempty"`
	Due      bool            `json:"due,omitempty"`
	Rows     map[string]Rows `json:"rows,omitempty"`
}

// Input is a table as it reaches a sink.
type Input struct {
	Target string       `json:"target,omitempty"`
	Table  *table.Table `json:"table"`
}

// Rows counts the rows of one table.
type Rows struct {
	Moved   int64 `json:"moved"`
	Skipped int64 `json:"skipped,omitempty"`
	// Bad are those of the skipped rows that an error handler took from the plugin, and
	// BadInTransform those that it took from the transforms after a source.
	Bad            int64 `json:"bad,omitempty"`
	BadInTransform int64 `json:"badInTransform,omitempty"`
	// These are the sdk.Counter values of the same names.
	NulledDates    int64 `json:"nulledDates,omitempty"`
	SkippedChanges int64 `json:"skippedChanges,omitempty"`
}

// Plus adds two counts.
func (r Rows) Plus(other Rows) Rows {
	return Rows{
		r.Moved + other.Moved, r.Skipped + other.Skipped, r.Bad + other.Bad, r.BadInTransform + other.BadInTransform,
		r.NulledDates + other.NulledDates, r.SkippedChanges + other.SkippedChanges,
	}
}

// ErrDamaged marks state that cannot be read.
var ErrDamaged = errors.New("the saved state is damaged")

type envelope struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"crc32"`
	Record   json.RawMessage `json:"record"`
}

// Encode wraps a record with its format version and checksum.
func Encode(r *Record) ([]byte, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"version":%d,"crc32":%d,"record":%s}`+"\n", Version, crc32.ChecksumIEEE(body), body), nil
}

// Decode is the reverse of Encode.
func Decode(data []byte) (*Record, error) {
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil || e.Version < 1 {
		return nil, fmt.Errorf("%w: it is not a checkpoint", ErrDamaged)
	}
	if e.Version > Version {
		return nil, fmt.Errorf("the saved state has format %d, and this Nexus reads up to %d; run the newer Nexus that wrote it",
			e.Version, Version)
	}
	if crc32.ChecksumIEEE(e.Record) != e.Checksum {
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
	}
	var r Record
	if err := json.Unmarshal(e.Record, &r); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return &r, nil
}
