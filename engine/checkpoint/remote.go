package checkpoint

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"

	"nexus/sdk"
	"nexus/storage"
)

const stateName, blobsName = "state", "files"

// state is the one object that says what a job in a bucket has saved.
type state struct {
	Version    int    `json:"version"`
	Checkpoint []byte `json:"checkpoint,omitempty"`
	// Files are those of the job's folder, by their paths in it.
	Files map[string]savedFile `json:"files,omitempty"`

	// unreadable is the object, if it is not a state of this version.
	unreadable []byte
}

func decodeState(data []byte) (s state) {
	if body := afterFirstLine(data); data != nil && (json.Unmarshal(body, &s) != nil || s.Version != 1) {
		return state{unreadable: append([]byte{}, body...)}
	}
	return s
}

func (s state) record(name string) (*Record, error) {
	switch {
	case s.unreadable != nil:
		return nil, fmt.Errorf("%s: %w, or a newer Nexus wrote it", name, ErrDamaged)
	case s.Checkpoint == nil:
		return nil, nil
	}
	return decodeNamed(name, s.Checkpoint)
}

// remote is a Store in a bucket. Plugins work in a local copy of the job's folder, which is saved with
// each record. Every save is one conditional write, so a process that was taken over can save no more.
type remote struct {
	lease  lease
	local  *Dir
	folder storage.Location

	mu     sync.Mutex
	object owned
	saved  state
	// blobs are the objects of large files that exist, needed or not.
	blobs map[string]bool
}

func openRemote(ctx context.Context, root root, job string, forPool bool) (_ *remote, err error) {
	r := &remote{folder: root.Location, blobs: map[string]bool{}}
	r.folder.Path = path.Join(root.Path, job)
	holder := rand.Text()
	r.lease.owned = owned{bucket: root.bucket, path: path.Join(r.folder.Path, "lock"), holder: holder}
	r.object = owned{bucket: root.bucket, path: path.Join(r.folder.Path, stateName), holder: holder}
	if r.lease.forPool = forPool; forPool { // a paused worker of this machine keeps its folder
		r.local, err = openScratch("leader-")
	} else {
		r.local, err = OpenDir(cacheRoot(), fmt.Sprintf("%s-%.8x", job, sha256.Sum256([]byte(r.folder.String()))))
	}
	if err != nil {
		return nil, err
	}
	dead, _ := os.ReadFile(r.holderFile()) // all who held the folder before
	if err = errors.Join(root.bucket.CheckConditionalWrites(ctx, r.folder.Path), sdk.ReplaceFile(r.holderFile(), append(lastOf(dead), holder...), 0o600)); err == nil {
		err = r.lease.take(ctx, string(dead))
	}
	if err == nil {
		if err = r.adopt(); err != nil {
			_ = r.lease.release(func(context.Context) error { return nil })
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot keep the job's state in %s: %w", r.folder, err), r.local.Close(), root.bucket.Close())
	}
	return r, nil
}

// cacheRoot has this machine's copies of the folders in buckets.
func cacheRoot() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	return filepath.Join(cache, fmt.Sprint("nexus-", os.Getuid()))
}

func (r *remote) holderFile() string { return filepath.Join(r.local.path, "holders") }

// lastOf bounds the names that starts in a loop leave behind.
func lastOf(holders []byte) []byte {
	const most = 4096
	return append(holders[max(0, len(holders)-most):], ' ')
}

// adopt shuts the last holder out, and fetches its files.
func (r *remote) adopt() error {
	_, data, err := r.object.read(r.lease.valid)
	if err := errors.Join(err, r.listBlobs()); err != nil {
		return err
	}
	if err := r.write(r.lease.valid, decodeState(data)); err != nil {
		return err
	}
	return r.fetchFiles()
}

func (r *remote) Folder() string { return filepath.Join(r.local.path, "files") }

func (r *remote) While(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	context.AfterFunc(r.lease.valid, func() { cancel(context.Cause(r.lease.valid)) })
	return ctx
}

func (r *remote) write(ctx context.Context, next state) (err error) {
	body := next.unreadable
	if next.Version = 1; body == nil {
		if body, err = json.Marshal(next); err != nil {
			return err
		}
	}
	err = r.object.write(ctx, body)
	if r.saved = next; errors.Is(err, errLeaseLost) {
		r.lease.lose(err)
	}
	if err == nil && next.unreadable == nil {
		r.dropUnusedBlobs(ctx)
	}
	return err
}

// update saves the folder, with the checkpoint that choose returns.
func (r *remote) update(ctx context.Context, choose func() []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	files, err := r.sendFiles(ctx)
	if err == nil {
		err = r.write(ctx, state{Checkpoint: choose(), Files: files})
	}
	if err != nil {
		return cmp.Or(context.Cause(r.lease.valid), fmt.Errorf("cannot save the job's state: %w", err))
	}
	return nil
}

// Load repeats the last save. One that failed can then not take effect later, and the record is sure
// to be the newest, by which staged rows may be discarded.
func (r *remote) Load() (*Record, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := context.Cause(r.lease.valid)
	if err == nil {
		err = r.write(r.lease.valid, r.saved)
	}
	if err != nil {
		return nil, err
	}
	return r.saved.record(r.folder.With(r.object.path))
}

func (r *remote) Save(record *Record) error {
	data, err := Encode(record)
	if err != nil {
		return err
	}
	return r.update(r.lease.valid, func() []byte { return data })
}

func (r *remote) Clear() error { return r.update(r.lease.valid, func() []byte { return nil }) }

// Persist saves the folder between two records.
func (r *remote) Persist() error {
	return r.update(r.lease.valid, func() []byte { return r.saved.Checkpoint })
}

// Close removes all that is left of a job without a record.
func (r *remote) Close() error {
	err := r.lease.release(func(ctx context.Context) error {
		if r.saved.Checkpoint != nil || r.saved.unreadable != nil {
			return nil
		}
		if err := r.write(ctx, state{}); err != nil {
			return err
		}
		return r.object.bucket.Remove(ctx, r.object.path)
	})
	if err == nil {
		err = os.Remove(r.holderFile())
	}
	return sdk.Permanent(errors.Join(err, os.RemoveAll(r.Folder()), r.local.Close(), r.object.bucket.Close()))
}
