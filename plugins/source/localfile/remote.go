package localfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"nexus/plugins/internal/files"
	"nexus/sdk"
	"nexus/storage"
)

// The sources for files that are not on this machine.
var (
	S3Plugin   = sdk.NewSource("S3File", "Reads CSV, text, JSON and Parquet files from S3.", openRemote[files.S3Options])
	HDFSPlugin = sdk.NewSource("HdfsFile", "Reads CSV, text, JSON and Parquet files from HDFS.", openRemote[files.HDFSOptions])
)

type remoteOptions[P files.Placer] struct {
	Own    remoteTable[P]   `inline:"true"`
	Tables []remoteTable[P] `option:"tables_configs" alias:"table_list" summary:"true" doc:"Several tables, each a block of the options above. What a block leaves out comes from around it."`
}

type remoteTable[P files.Placer] struct {
	Where P `inline:"true"`
	TableOptions
}

func openRemote[P files.Placer](o remoteOptions[P], env sdk.Env) (sdk.Source[work], error) {
	blocks, err := sdk.EachTable(o.Own.Written, o.Own, o.Tables)
	if err != nil {
		return nil, err
	}
	var tables []*fileTable
	for _, block := range blocks {
		place, err := block.Where.Place(block.Written, env)
		if err != nil {
			return nil, err
		}
		tables = append(tables, &fileTable{TableOptions: &block.TableOptions, env: env, where: place})
	}
	return newSource(tables, env)
}

// opener opens the files of a table.
type opener struct {
	ctx    context.Context
	system storage.FS
	// trouble is the first failure of a server. After it nothing more is read, so that no decoder can
	// pass over it or take it for damage. Another attempt may well succeed.
	trouble atomic.Pointer[error]
	// kept has files by their path, and keptBytes the size of all that it has ever had.
	kept      sync.Map
	keptBytes atomic.Int64
}

// keepOpen saves the requests of opening a small remote file again: they have fetched all of it with its footer.
func (o *opener) keepOpen(path string, f storage.File) {
	const smallBytes, mostBytes = 128 << 10, 24 << 20
	watched, remote := f.(watchedFile)
	if info, err := f.Stat(); remote && err == nil && info.Size() <= smallBytes && o.keptBytes.Add(info.Size()) <= mostBytes {
		o.kept.Store(path, watched)
	} else {
		_ = f.Close() // it was only read
	}
}

func (o *opener) open(path string) (storage.File, error) {
	if kept, ok := o.kept.LoadAndDelete(path); ok {
		return kept.(watchedFile), o.note(nil)
	}
	f, err := o.system.Open(o.ctx, path)
	if _, local := o.system.(storage.Disk); local {
		return f, err
	}
	return watchedFile{f, o}, o.note(err)
}

func (o *opener) note(err error) error {
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist) {
		o.trouble.CompareAndSwap(nil, &err)
	}
	if trouble := o.trouble.Load(); trouble != nil {
		return *trouble
	}
	return err
}

// judge returns the error of a read. What is wrong with a file stays wrong.
func (o *opener) judge(err error) error {
	if trouble := o.trouble.Load(); trouble != nil {
		return *trouble
	}
	return sdk.Permanent(err)
}

type watchedFile struct {
	storage.File
	*opener
}

func (f watchedFile) Expect(spans [][2]int64) { f.File.(storage.Expecter).Expect(spans) }

func (f watchedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	return n, f.note(err)
}

func (f watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	return n, f.note(err)
}
