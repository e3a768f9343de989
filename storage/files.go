package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// ScratchSuffix ends the name of a file or folder in a job's state that no later process needs.
const ScratchSuffix = ".scratch"

// ReadFile returns the bytes of a file.
func ReadFile(ctx context.Context, system FS, path string) ([]byte, error) {
	f, err := system.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}

// WriteFrom makes a new file of all that a reader holds.
func WriteFrom(ctx context.Context, system FS, path string, content io.Reader) error {
	w, err := system.Create(ctx, path)
	if err != nil {
		return err
	}
	if _, err := io.Copy(w, content); err != nil {
		w.Abort()
		return err
	}
	return w.Close()
}

// Lstat is Stat that does not follow a link on the disk.
func Lstat(ctx context.Context, system FS, path string) (fs.FileInfo, error) {
	if _, local := system.(Disk); local {
		return os.Lstat(path)
	}
	return system.Stat(ctx, path)
}

// Exists reports whether a file or folder is there.
func Exists(ctx context.Context, system FS, path string) (bool, error) {
	_, err := Lstat(ctx, system, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// RemoveAll removes a folder and all that is in it.
func RemoveAll(ctx context.Context, system FS, folder string) error {
	entries, err := system.ReadDir(ctx, folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if inner := path.Join(folder, entry.Name()); entry.IsDir() {
			err = errors.Join(err, RemoveAll(ctx, system, inner))
		} else {
			err = errors.Join(err, system.Remove(ctx, inner))
		}
	}
	system.RemoveEmptyDir(ctx, folder)
	return err
}

// CheckWritable makes and removes a hidden file in a folder.
func CheckWritable(ctx context.Context, system FS, folder string) error {
	probe := hiddenBeside(path.Join(folder, "probe"))
	if err := WriteFrom(ctx, system, probe, strings.NewReader("probe")); err != nil {
		return err
	}
	return system.Remove(ctx, probe)
}

// hiddenBeside returns a new name in the same folder, which readers of the folder pass over.
func hiddenBeside(name string) string {
	folder, base := filepath.Split(name)
	return folder + "." + base + "-" + rand.Text() + ".tmp"
}

// Walk is filepath.WalkDir on any storage.
func Walk(ctx context.Context, system FS, root string, visit fs.WalkDirFunc) error {
	return fs.WalkDir(standard{ctx, system}, root, visit)
}

// Glob is filepath.Glob on any storage.
func Glob(ctx context.Context, system FS, pattern string) ([]string, error) {
	if _, local := system.(Disk); local {
		return filepath.Glob(pattern)
	}
	matches, err := fs.Glob(standard{ctx, system}, strings.TrimPrefix(pattern, "/"))
	for i := range matches {
		matches[i] = "/" + matches[i]
	}
	return matches, err
}

// standard is an FS as package io/fs wants it.
type standard struct {
	ctx    context.Context
	system FS
}

func (s standard) Open(name string) (fs.File, error)          { return s.system.Open(s.ctx, name) }
func (s standard) Stat(name string) (fs.FileInfo, error)      { return s.system.Stat(s.ctx, name) }
func (s standard) ReadDir(name string) ([]fs.DirEntry, error) { return s.system.ReadDir(s.ctx, name) }

// rooted spells a path as a server wants it.
func rooted(name string) string { return path.Join("/", filepath.ToSlash(name)) }

// sections gives Read and Seek to a remote file.
type sections struct {
	*io.SectionReader
	io.Closer
	Expecter
	info fs.FileInfo
}

func newFile(f *streams, info fs.FileInfo) File {
	return sections{io.NewSectionReader(f, 0, info.Size()), f, f, info}
}

func (s sections) Stat() (fs.FileInfo, error) { return s.info, nil }
