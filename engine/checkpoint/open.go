package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"nexus/sdk"
	"nexus/storage"
)

// Held is a Store that this process holds until it is closed.
type Held interface {
	Store
	Shared
	io.Closer
	// While returns a context that ends if another process may have taken the job over.
	While(context.Context) context.Context
}

// root is a local folder, or one in a bucket.
type root struct {
	storage.Location
	bucket *storage.Bucket
}

func parseRoot(ctx context.Context, text string) (r root, err error) {
	switch r.Location, err = storage.Parse(text); {
	case err != nil || r.Kind() == storage.HDFS:
		return r, sdk.Permanent(errors.New("state can be kept in a local folder or in s3://bucket/folder; correct --state-dir"))
	case r.Kind() == storage.S3:
		r.bucket, err = storage.OpenBucket(ctx, r.Host, nil)
	}
	return r, err
}

func (r root) system() storage.FS {
	if r.bucket != nil {
		return r.bucket
	}
	return storage.Disk{}
}

// Open takes the state of a job under a folder, which may be s3://bucket/folder.
func Open(ctx context.Context, folder, job string) (Held, error) {
	return open(ctx, folder, job, false)
}

// Seize is Open for the worker that a pool has chosen to lead a job. It takes the state from any that led it before.
func Seize(ctx context.Context, folder, job string) (Held, error) {
	return open(ctx, folder, job, true)
}

func open(ctx context.Context, folder, job string, forPool bool) (held Held, _ error) {
	r, err := parseRoot(ctx, folder)
	if err == nil && r.bucket != nil {
		held, err = openRemote(ctx, r, job, forPool)
	} else if err == nil {
		held, err = openDir(r.Path, job, forPool)
	}
	if err != nil {
		return nil, err
	}
	return held, nil
}

// At lends the storage under a folder, and the folder's path in it.
func At(ctx context.Context, folder string, use func(system storage.FS, path string) error) error {
	r, err := parseRoot(ctx, folder)
	if err != nil {
		return err
	}
	if r.bucket != nil {
		defer r.bucket.Close()
	}
	return use(r.system(), r.Path)
}

// Jobs lists the jobs that have a checkpoint under a folder.
func Jobs(ctx context.Context, folder string) (jobs []string, _ error) {
	r, err := parseRoot(ctx, folder)
	if err != nil {
		return nil, err
	}
	system, name := r.system(), fileName
	if r.bucket != nil {
		defer r.bucket.Close()
		name = stateName
	}
	entries, err := system.ReadDir(ctx, r.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if _, err := system.Stat(ctx, path.Join(r.Path, entry.Name(), name)); err == nil {
			jobs = append(jobs, entry.Name())
		}
	}
	return jobs, err
}

// Peek reads a job's record, or nil, even while the job runs.
func Peek(ctx context.Context, folder, job string) (*Record, error) {
	r, err := parseRoot(ctx, folder)
	if err != nil {
		return nil, err
	}
	if r.bucket == nil {
		return loadFile(filepath.Join(r.Path, job, fileName))
	}
	defer r.bucket.Close()
	name := path.Join(r.Path, job, stateName)
	data, _, err := r.bucket.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return decodeState(data).record(r.With(name))
}

func loadFile(path string) (*Record, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return decodeNamed(path, data)
}

func decodeNamed(name string, data []byte) (*Record, error) {
	record, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return record, nil
}
