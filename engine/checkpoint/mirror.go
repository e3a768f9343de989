package checkpoint

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"nexus/storage"
)

// A file up to maxInline bytes is kept in the state itself.
const maxInline, blobsAtOnce = 32 << 10, 8

// savedFile is a file of the job's folder. A large one is in a blob, which is never rewritten.
type savedFile struct {
	Data []byte `json:"data,omitempty"`
	Blob string `json:"blob,omitempty"`

	// local is the file that it was made from.
	local fs.FileInfo
}

func sameVersion(a, b fs.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (r *remote) blobPath(name string) string { return path.Join(r.folder.Path, blobsName, name) }

// lastingFiles lists those of a folder that a later process needs.
func lastingFiles(folder string) (map[string]fs.FileInfo, error) {
	found := map[string]fs.FileInfo{}
	return found, fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		scratch := strings.HasSuffix(name, storage.ScratchSuffix) || strings.HasSuffix(name, ".next")
		switch {
		case err == nil && scratch && entry.IsDir():
			return fs.SkipDir
		case err == nil && !scratch && !entry.IsDir():
			found[name], err = entry.Info()
		}
		return err
	})
}

// sendFiles describes the folder as it was at one moment, though plugins may be renaming and removing
// files. Of one that grows, it has a beginning, as after a crash.
func (r *remote) sendFiles(ctx context.Context) (map[string]savedFile, error) {
	const tries = 100
	known := maps.Clone(r.saved.Files)
	for range tries {
		before, err := lastingFiles(r.Folder())
		if err == nil {
			known, err = r.sendChanged(ctx, before, known)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if after, again := lastingFiles(r.Folder()); err == nil && again == nil && maps.EqualFunc(before, after, os.SameFile) {
			return known, nil
		}
	}
	return nil, fmt.Errorf("the files in %s keep changing, so they cannot be saved to S3; keep this job's state in a local folder", r.Folder())
}

func (r *remote) sendChanged(ctx context.Context, present map[string]fs.FileInfo, known map[string]savedFile) (map[string]savedFile, error) {
	files := map[string]savedFile{}
	var group errgroup.Group
	group.SetLimit(blobsAtOnce)
	var unread error
	for name, info := range present {
		f, local := savedFile{local: info}, filepath.Join(r.Folder(), name)
		switch {
		case info.Size() <= maxInline: // a file's time is too coarse to show a quick rewrite
			var err error
			f.Data, err = os.ReadFile(local)
			unread = errors.Join(unread, err)
		case sameVersion(known[name].local, info):
			f = known[name]
		default:
			f.Blob = rand.Text()
			r.blobs[f.Blob] = true
			group.Go(func() error { return upload(ctx, r.object.bucket, r.blobPath(f.Blob), local) })
		}
		files[name] = f
	}
	if err := group.Wait(); err != nil || unread != nil {
		return known, errors.Join(err, unread)
	}
	return files, nil
}

// fetchFiles makes the folder what the state says.
func (r *remote) fetchFiles() error {
	if err := errors.Join(os.RemoveAll(r.Folder()), os.Mkdir(r.Folder(), 0o700)); err != nil {
		return err
	}
	for name, f := range r.saved.Files {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("%w: it names the file %q", ErrDamaged, name)
		}
		local := filepath.Join(r.Folder(), name)
		err := errors.Join(os.MkdirAll(filepath.Dir(local), 0o700), os.WriteFile(local, f.Data, 0o600))
		if err == nil && f.Blob != "" {
			if err = download(r.lease.valid, r.object.bucket, r.blobPath(f.Blob), local); errors.Is(err, fs.ErrNotExist) {
				err = os.Remove(local) // its plugin reports the loss, and --fresh can still start over
			} else if err == nil {
				f.local, err = os.Stat(local)
			}
		}
		if r.saved.Files[name] = f; err != nil {
			return err
		}
	}
	return nil
}

func (r *remote) listBlobs() error {
	entries, err := r.object.bucket.ReadDir(r.lease.valid, r.blobPath(""))
	for _, entry := range entries {
		r.blobs[entry.Name()] = true
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// dropUnusedBlobs leaves what it cannot remove to the next save.
func (r *remote) dropUnusedBlobs(ctx context.Context) {
	unused := maps.Clone(r.blobs)
	for _, f := range r.saved.Files {
		delete(unused, f.Blob)
	}
	for blob := range unused {
		if r.object.bucket.Remove(ctx, r.blobPath(blob)) == nil {
			delete(r.blobs, blob)
		}
	}
}
