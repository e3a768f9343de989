package icebergcatalog

import (
	"context"
	"io"
	"io/fs"

	iceio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"

	"nexus/storage"
)

// fileIO is a storage as iceberg-go wants it. One table may have files in several places.
type fileIO struct {
	ctx  context.Context
	open opener
}

type opener func(context.Context, storage.Location) (storage.FS, error)

// filesAt gives a table files that outlive their context, as a writer outlives the call that began it.
func filesAt(open opener) table.FSysF {
	return func(ctx context.Context) (iceio.IO, error) { return fileIO{context.WithoutCancel(ctx), open}, nil }
}

func (f fileIO) at(name string) (storage.FS, storage.Location, error) {
	location, err := storage.Parse(name)
	if err != nil {
		return nil, location, err
	}
	system, err := f.open(f.ctx, location)
	return system, location, err
}

// onFile calls a function of package storage on the file at a location.
func onFile[T any](f fileIO, name string, call func(storage.FS, context.Context, string) (T, error)) (none T, _ error) {
	system, location, err := f.at(name)
	if err != nil {
		return none, err
	}
	return call(system, f.ctx, location.Path)
}

func (f fileIO) Open(name string) (iceio.File, error) { return onFile(f, name, storage.FS.Open) }

func (f fileIO) Stat(name string) (fs.FileInfo, error) { return onFile(f, name, storage.FS.Stat) }

func (f fileIO) ReadFile(name string) ([]byte, error) {
	system, location, err := f.at(name)
	if err != nil {
		return nil, err
	}
	return storage.ReadFile(f.ctx, system, location.Path)
}

func (f fileIO) Create(name string) (iceio.FileWriter, error) {
	w, err := onFile(f, name, storage.FS.Create)
	if err != nil {
		return nil, err
	}
	return fileWriter{w}, nil
}

type fileWriter struct{ storage.Writer }

func (w fileWriter) ReadFrom(r io.Reader) (int64, error) { return io.Copy(w.Writer, r) }

func (f fileIO) WriteFile(name string, data []byte) error {
	system, location, err := f.at(name)
	if err != nil {
		return err
	}
	return system.Replace(f.ctx, location.Path, data)
}

func (f fileIO) Remove(name string) error {
	system, location, err := f.at(name)
	if err != nil {
		return err
	}
	return system.Remove(f.ctx, location.Path)
}

func (f fileIO) WalkDir(root string, visit fs.WalkDirFunc) error {
	system, location, err := f.at(root)
	if err != nil {
		return err
	}
	return storage.Walk(f.ctx, system, location.Path, func(path string, entry fs.DirEntry, err error) error {
		return visit(location.With(path), entry, err)
	})
}
