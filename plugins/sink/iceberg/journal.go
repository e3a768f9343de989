package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

// journal lists the files that one writer or compaction creates, so that they can be removed after a
// crash. It is deleted before any try to commit them, so a file that a snapshot may have is in none.
type journal struct {
	name, folder string

	mu   sync.Mutex
	file *os.File
}

type entry struct {
	Table table.Name `json:"table"`
	Path  string     `json:"path"`
}

// folder has the sink's journals and scratch files.
func (s *sink) folder(owner sdk.Owner) string {
	return filepath.Join(s.env.StateDir, "iceberg-"+owner.Sink)
}

func (s *sink) newJournal(owner sdk.Owner, name string) (*journal, error) {
	j := &journal{name: owner.Run + "-" + name + journalSuffix, folder: s.folder(owner)}
	return j, os.MkdirAll(j.folder, 0o700)
}

const journalSuffix = ".files"

func (j *journal) add(name table.Name, path string) (err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.file == nil {
		if j.file, err = os.OpenFile(filepath.Join(j.folder, j.name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
			return err
		}
	}
	return json.NewEncoder(j.file).Encode(entry{name, path})
}

func (j *journal) close() error {
	file := j.file
	if j.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// forget deletes journals for good.
func forget(folder string, names ...string) error {
	for _, name := range names {
		if err := os.Remove(filepath.Join(folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := sdk.SyncDir(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// sweep deletes the files of all journals but some.
func (s *sink) sweep(ctx context.Context, folder string, keep []string) error {
	listed, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var names []string
	paths := map[table.Name][]string{}
	for _, f := range listed {
		if slices.Contains(keep, f.Name()) {
			continue
		}
		if names = append(names, f.Name()); filepath.Ext(f.Name()) != journalSuffix {
			continue
		}
		content, err := os.ReadFile(filepath.Join(folder, f.Name()))
		if err != nil {
			return err
		}
		for line := range bytes.Lines(content) {
			var e entry
			if json.Unmarshal(line, &e) == nil { // a crash may have cut the last line short
				paths[e.Table] = append(paths[e.Table], e.Path)
			}
		}
	}
	if err := s.env.Fence.Check(); err != nil {
		return err
	}
	for name, stray := range paths {
		if err := s.removeStray(ctx, s.targetOf(name), stray); err != nil && !iceberg.IsMissing(err) {
			return err
		}
	}
	if err := forget(folder, names...); err != nil || len(keep) > 0 {
		return err
	}
	return os.RemoveAll(folder)
}

// removeStray spares the table's own files, which a journal has if the state was restored from a backup.
func (s *sink) removeStray(ctx context.Context, t *target, stray []string) error {
	v, err := t.Load(ctx)
	if err != nil {
		return err
	}
	live, err := v.Live(v.Head(s.Branch))
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, f := range live {
		used[f.Path] = true
	}
	v.Remove(slices.DeleteFunc(stray, func(path string) bool { return used[path] })...)
	return nil
}
