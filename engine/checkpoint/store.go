package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"nexus/sdk"
)

// Store keeps the latest record of one job. Each call is atomic and durable.
type Store interface {
	// Load returns nil if there is no record.
	Load() (*Record, error)
	Save(*Record) error
	Clear() error
	// Folder is where plugins may keep files that belong to the state.
	Folder() string
}

// ErrLocked says that another process runs the job.
var ErrLocked = errors.New("this job is already running")

// Dir is a Store in a local folder, which one process holds at a time.
type Dir struct {
	path string
	lock *flock.Flock
}

// OpenDir takes the folder of a job under root. Close gives it back, as does the end of the process.
func OpenDir(root, job string) (*Dir, error) {
	d := &Dir{path: filepath.Join(root, job)}
	for {
		if err := sdk.MakeDirs(d.path, 0o700); err != nil {
			return nil, unwritable(err)
		}
		d.lock = flock.New(filepath.Join(d.path, "lock"))
		locked, err := d.lock.TryLock()
		if errors.Is(err, fs.ErrNotExist) {
			continue // a finishing copy removed the folder
		}
		if err != nil {
			return nil, unwritable(err)
		}
		if !locked {
			return nil, fmt.Errorf("%w (it holds %s); stop it first, or give this one another --name", ErrLocked, d.lock.Path())
		}
		held, err := d.lock.Stat()
		if err != nil {
			return nil, errors.Join(unwritable(err), d.lock.Unlock())
		}
		if current, err := os.Stat(d.lock.Path()); err == nil && os.SameFile(held, current) {
			return d, nil
		}
		if err := d.lock.Unlock(); err != nil { // a finishing copy removed the file that we locked
			return nil, err
		}
	}
}

func unwritable(err error) error {
	return sdk.Permanent(fmt.Errorf("cannot keep the job's state: %w; make room or allow writing there, "+
		"or choose another folder with --state-dir or NEXUS_STATE_DIR", err))
}

// Folder implements Store.
func (d *Dir) Folder() string { return d.path }

// While implements Held. A folder's lock cannot be lost.
func (d *Dir) While(ctx context.Context) context.Context { return ctx }

const fileName = "checkpoint.json"

func (d *Dir) file() string { return filepath.Join(d.path, fileName) }

// Load implements Store.
func (d *Dir) Load() (*Record, error) { return loadFile(d.file()) }

// Save implements Store.
func (d *Dir) Save(r *Record) error {
	data, err := Encode(r)
	if err != nil {
		return err
	}
	if err := sdk.ReplaceFile(d.file(), data, 0o600); err != nil {
		return unwritable(err)
	}
	return nil
}

// Clear implements Store.
func (d *Dir) Clear() error {
	if err := os.Remove(d.file()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unwritable(err)
	}
	return sdk.SyncDir(d.path)
}

// Close unlocks the folder, and removes it if it holds no record.
func (d *Dir) Close() error {
	if _, err := os.Stat(d.file()); errors.Is(err, fs.ErrNotExist) {
		_ = os.Remove(d.lock.Path()) // tidiness only
		_ = os.Remove(d.path)
	}
	return d.lock.Unlock()
}
