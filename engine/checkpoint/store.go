package checkpoint

import (
	"cmp"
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
	// fence has a Staging if a worker of a pool holds the folder.
	fence sdk.Fence
}

// OpenDir takes the folder of a job under root. Close gives it back, as does the end of the process.
func OpenDir(root, job string) (*Dir, error) { return openDir(root, job, false) }

func openDir(root, job string, forPool bool) (*Dir, error) {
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
		if !locked && forPool && d.heldForPool() {
			if err := os.Remove(d.lock.Path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, unwritable(err)
			}
			continue
		}
		if !locked {
			return nil, fmt.Errorf("%w (it holds %s); stop it first, or give this one another --name", ErrLocked, d.lock.Path())
		}
		held, err := d.lock.Stat()
		if err != nil {
			return nil, errors.Join(unwritable(err), d.lock.Unlock())
		}
		if current, err := os.Stat(d.lock.Path()); err == nil && os.SameFile(held, current) {
			if err := d.shutOutOthers(forPool); err != nil {
				return nil, errors.Join(unwritable(err), d.lock.Unlock())
			}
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
func (d *Dir) Load() (*Record, error) {
	record, err := loadFile(d.file())
	return record, cmp.Or(sdk.Permanent(d.holds()), err)
}

// Save implements Store.
func (d *Dir) Save(r *Record) error {
	data, err := Encode(r)
	if err != nil {
		return err
	}
	return d.explain(d.fence.ReplaceFile(d.file(), data, 0o600))
}

// Clear implements Store.
func (d *Dir) Clear() error {
	remove := os.Remove
	if d.fence.Staging != "" {
		remove = func(path string) error { return os.Rename(path, filepath.Join(d.fence.Staging, fileName)) }
	}
	if err := remove(d.file()); err != nil && (!errors.Is(err, fs.ErrNotExist) || d.holds() != nil) {
		return d.explain(err)
	}
	return sdk.SyncDir(d.path)
}

// Close unlocks the folder, and removes it if it holds no record.
func (d *Dir) Close() error {
	if d.holds() != nil {
		return d.lock.Unlock()
	}
	_, _ = os.RemoveAll(d.fence.Staging), os.Remove(d.holders()) // tidiness only
	if _, err := os.Stat(d.file()); errors.Is(err, fs.ErrNotExist) {
		_, _ = os.Remove(d.lock.Path()), os.Remove(d.path)
	}
	return d.lock.Unlock()
}
