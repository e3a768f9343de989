package sdk

import (
	"crypto/rand"
	"encoding/json"
	"io/fs"
	"path/filepath"

	"nexus/table"
)

// Portable is a source whose splits may be read on the other workers of a pool. Each of those opens the
// source anew, calls Tables, calls Plan and drops the answer, and then calls Read.
type Portable[S any] interface {
	// Portable is false for a split that may Alter a table.
	Portable(work S) bool
}

func portableAsJSON[S any](source Portable[S]) func(json.RawMessage) bool {
	return func(raw json.RawMessage) bool {
		work, err := decodeWork[S](raw)
		return err == nil && source.Portable(work)
	}
}

// Spreader is a sink whose writers may run on several workers of a pool at once. Only the worker that
// leads the job migrates, commits and discards; the others open the sink as for a resume, and call Bind and Begin.
// Files that their writers leave in Env.StateDir reach the leader with the receipts.
type Spreader interface {
	// NeedsOneWorker says why a table cannot be written so, or returns "". A Route's Key then orders the
	// rows within each worker only, and receipts come in the order of each split.
	NeedsOneWorker(t *table.Table) (reason string)
}

// Local is a plugin that reads or writes paths of the machine. A pool refuses the job unless its workers share them.
type Local interface {
	// LocalPaths are absolute. It is called right after the constructor.
	LocalPaths() []string
}

// Fence stops a worker that was only paused, and has been replaced. The zero value, which a job outside
// a pool has, stops nothing.
//
// A pause may come at any moment, so check after looking at a target and before acting on what was seen:
// between listing files and removing them, or between loading a version and swapping it.
type Fence struct {
	// Term is the same for all workers of one attempt, and differs for each attempt.
	Term string
	// Holds fails from the start of a later term on.
	Holds func() error
	// Staging is a folder beside Env.StateDir's files that a replacement removes. It may be empty.
	Staging string
}

// Check fails if this worker has been replaced.
func (f Fence) Check() error {
	if f.Holds == nil {
		return nil
	}
	return f.Holds()
}

// ReplaceFile is the function of that name for a file in Env.StateDir. It fails once this worker has been replaced.
func (f Fence) ReplaceFile(path string, data []byte, mode fs.FileMode) error {
	if f.Staging == "" {
		return ReplaceFile(path, data, mode)
	}
	return replaceFrom(filepath.Join(f.Staging, rand.Text()), path, data, mode)
}
