package storage

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"nexus/sdk"
)

// The user's umask narrows these.
const fileMode, folderMode = 0o666, 0o777

// Disk is the FS of this machine.
type Disk struct{}

// Open implements FS.
func (Disk) Open(_ context.Context, path string) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Create implements FS.
func (Disk) Create(_ context.Context, path string) (Writer, error) {
	if err := sdk.MakeDirs(filepath.Dir(path), folderMode); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return nil, err
	}
	return diskWriter{f}, nil
}

type diskWriter struct{ *os.File }

func (w diskWriter) Close() error {
	return errors.Join(w.Sync(), w.File.Close(), sdk.SyncDir(filepath.Dir(w.Name())))
}

func (w diskWriter) Abort() { _ = w.File.Close() }

// WriteNew implements FS. A link fails if its name is taken, where a rename would not.
func (d Disk) WriteNew(ctx context.Context, path string, data []byte) error {
	return writeBeside(ctx, d, path, data, func(from string) error {
		defer os.Remove(from)
		return os.Link(from, path)
	})
}

// Replace implements FS.
func (d Disk) Replace(ctx context.Context, path string, data []byte) error {
	return writeBeside(ctx, d, path, data, func(from string) error { return os.Rename(from, path) })
}

// writeBeside writes a file under a hidden name, and has publish give it its own.
func writeBeside(ctx context.Context, system FS, path string, data []byte, publish func(from string) error) error {
	hidden := hiddenBeside(path)
	err := WriteFrom(ctx, system, hidden, bytes.NewReader(data))
	if err == nil {
		err = publish(hidden)
	}
	if err != nil {
		_ = system.Remove(ctx, hidden) // tidiness only
		return err
	}
	return system.SyncDir(ctx, filepath.Dir(path))
}

// Stat implements FS.
func (Disk) Stat(_ context.Context, path string) (fs.FileInfo, error) { return os.Stat(path) }

// ReadDir implements FS.
func (Disk) ReadDir(_ context.Context, path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

// MakeDirs implements FS.
func (Disk) MakeDirs(_ context.Context, path string) error { return sdk.MakeDirs(path, folderMode) }

// Rename implements FS.
func (Disk) Rename(_ context.Context, from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (Disk) Remove(_ context.Context, path string) error { return unlessMissing(os.Remove(path)) }

// RemoveEmptyDir implements FS.
func (Disk) RemoveEmptyDir(_ context.Context, path string) bool { return os.Remove(path) == nil }

// SyncDir implements FS.
func (Disk) SyncDir(_ context.Context, path string) error { return unlessMissing(sdk.SyncDir(path)) }

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
