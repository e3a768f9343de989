// Package storage reads and writes files on the local disk, S3 and HDFS through one interface, for
// the file plugins, Iceberg tables and saved state. It imports only sdk.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"nexus/sdk"
	"nexus/storage/kerberos"
)

// FS is the local disk, one bucket or one HDFS cluster. It is safe for concurrent use. Its errors
// match fs.ErrNotExist, fs.ErrExist and fs.ErrPermission where those apply.
type FS interface {
	Open(ctx context.Context, path string) (File, error)
	// Create makes a new file, and the folders above it.
	Create(ctx context.Context, path string) (Writer, error)
	// WriteNew makes a file appear whole, or fails with fs.ErrExist. Of several callers, one wins.
	WriteNew(ctx context.Context, path string, data []byte) error
	// Replace makes a file appear whole, over any other.
	Replace(ctx context.Context, path string, data []byte) error
	Stat(ctx context.Context, path string) (fs.FileInfo, error)
	// ReadDir lists a folder in name order.
	ReadDir(ctx context.Context, path string) ([]fs.DirEntry, error)
	MakeDirs(ctx context.Context, path string) error
	// Rename replaces any file at the new path. On S3 it is a copy and then a removal.
	Rename(ctx context.Context, from, to string) error
	// Remove removes a file, if it is there.
	Remove(ctx context.Context, path string) error
	// RemoveEmptyDir reports whether it removed a folder.
	RemoveEmptyDir(ctx context.Context, path string) bool
	// SyncDir makes renames and removals in a folder survive a power cut.
	SyncDir(ctx context.Context, path string) error
}

// File is an open file. ReadAt is safe for concurrent use.
type File interface {
	fs.File
	io.Seeker
	io.ReaderAt
}

// Writer fills a new file, which is durable once Close has returned nil.
type Writer interface {
	io.WriteCloser
	// Abort ends the writer in place of Close. Part of the file may remain.
	Abort()
}

// Location is a place such as s3a://bucket/key, hdfs://cluster/path or /local/path. As in Hadoop,
// its path is plain text, with no escapes.
type Location struct{ Scheme, Host, Path string }

// The kinds of storage.
const (
	Local = "file"
	S3    = "s3"
	HDFS  = "hdfs"
)

var kindOfScheme = map[string]string{"": Local, "file": Local, "s3": S3, "s3a": S3, "s3n": S3, "hdfs": HDFS}

// Schemes lists the schemes that a location can have.
func Schemes() []string { return []string{"", "file", "s3", "s3a", "s3n", "hdfs"} }

// Parse splits a location, and refuses a kind of storage that is not supported.
func Parse(text string) (l Location, err error) {
	scheme, rest, found := strings.Cut(text, ":/")
	if !found || len(scheme) < 2 || strings.Contains(scheme, "/") { // C:/ is a drive
		return Location{Path: text}, nil
	}
	l = Location{Scheme: strings.ToLower(scheme), Path: "/" + rest}
	if afterSlashes, hasHost := strings.CutPrefix(rest, "/"); hasHost {
		l.Host, rest, _ = strings.Cut(afterSlashes, "/")
		l.Path = "/" + rest
	}
	switch {
	case l.Kind() == "":
		err = fmt.Errorf("%s:// is not supported; files can be on the local disk, s3:// or hdfs://", l.Scheme)
	case strings.Contains(l.Host, "@"):
		err = fmt.Errorf("a %s:// location cannot hold a user or a key; give them as options", l.Scheme)
	case l.Kind() == S3 && l.Host == "":
		err = fmt.Errorf("%q names no bucket; write %s://bucket/folder", text, l.Scheme)
	case l.Kind() == Local && l.Host != "" && l.Host != "localhost":
		err = fmt.Errorf("%q names the host %q; a local path has three slashes, as in file:///data", text, l.Host)
	}
	return l, sdk.Permanent(err)
}

// Kind is Local, S3 or HDFS.
func (l Location) Kind() string { return kindOfScheme[l.Scheme] }

// With returns the text of another path on the same storage.
func (l Location) With(path string) string {
	if l.Scheme == "" {
		return path
	}
	return l.Scheme + "://" + l.Host + path
}

func (l Location) String() string { return l.With(l.Path) }

// Storage connects to each bucket and cluster when it is first asked for.
type Storage struct {
	Properties Properties
	// Login is used for clusters that need Kerberos.
	Login *kerberos.Login

	mu        sync.Mutex
	connected map[Location]FS
}

// New returns a storage that has not connected anywhere.
func New(properties Properties, login kerberos.Options) *Storage {
	return &Storage{Properties: properties, Login: &kerberos.Login{Options: login}, connected: map[Location]FS{}}
}

// At returns the file system that holds a location.
func (s *Storage) At(ctx context.Context, l Location) (_ FS, err error) {
	if l.Kind() == Local {
		return Disk{}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	root := Location{Scheme: l.Kind(), Host: l.Host}
	found := s.connected[root]
	switch {
	case found != nil:
		return found, nil
	case l.Kind() == S3:
		found, err = OpenBucket(ctx, l.Host, s.Properties)
	default:
		found, err = openCluster(l.Host, s.Properties, s.Login)
	}
	if err != nil {
		return nil, err
	}
	s.connected[root] = found
	return found, nil
}

// Close ends the connections and the login.
func (s *Storage) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, system := range s.connected {
		err = errors.Join(err, system.(io.Closer).Close())
	}
	clear(s.connected)
	s.Login.Close()
	return err
}
