package localfile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"nexus/sdk"
	"nexus/storage"
)

const (
	partSuffix = ".part"
	// dropName lists the files that DROP_DATA will remove, and emptyName is the file for a job without rows.
	dropName  = "drop"
	emptyName = "empty"
	// movesName holds the names that the last commit to S3 chose.
	movesName = "moves"
)

// stagedFile is one entry of a receipt.
type stagedFile struct {
	Path      string `json:"path"`
	Folder    string `json:"folder"`
	Partition string `json:"partition,omitempty"`
	Name      string `json:"name,omitempty"`
}

func readReceipts(receipts [][]byte) (all []stagedFile, err error) {
	for _, receipt := range receipts {
		var staged []stagedFile
		if err := json.Unmarshal(receipt, &staged); err != nil {
			return nil, sdk.Stale(err)
		}
		all = append(all, staged...)
	}
	return all, nil
}

// volume is the sink's file system, for the length of one call.
type volume struct {
	ctx    context.Context
	system storage.FS
	atOnce int
}

func (s *sink) connect(ctx context.Context) (v volume, err error) {
	v.ctx, v.atOnce = ctx, s.where.AtOnce()
	v.system, err = s.where.Connect(ctx)
	return v, err
}

func each[T any](v volume, items []T, do func(T) error) error {
	group, ctx := errgroup.WithContext(v.ctx)
	group.SetLimit(v.atOnce)
	for _, item := range items {
		if ctx.Err() == nil {
			group.Go(func() error { return do(item) })
		}
	}
	return cmp.Or(group.Wait(), v.ctx.Err())
}

// staging is the hidden folder of one sink of one job, inside a target.
type staging struct {
	volume
	path, run string
}

func (s *sink) staging(v volume, folder string, owner sdk.Owner) staging {
	return staging{v, filepath.Join(folder, s.stagingName(owner)), owner.Run}
}

func (s *sink) stagingName(owner sdk.Owner) string {
	return fmt.Sprintf(".nexus-%s-%08x", s.env.Job, crc32.ChecksumIEEE([]byte(owner.Sink)))
}

// scratch is the local folder for files that are on their way to a server.
func (s *sink) scratch(owner sdk.Owner) string {
	return filepath.Join(s.env.StateDir, s.stagingName(owner)+storage.ScratchSuffix)
}

func (a staging) file(name string) string { return filepath.Join(a.path, a.run+"-"+name) }

func (a staging) save(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return a.system.Replace(a.ctx, a.file(name), data)
}

// load leaves the value alone if nothing is saved.
func (a staging) load(name string, value any) error {
	data, err := storage.ReadFile(a.ctx, a.system, a.file(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// contents returns the paths in some staging folders, and those of the folders that exist.
func (v volume) contents(areas map[string]bool) (map[string]bool, error) {
	present := map[string]bool{}
	for area := range areas {
		entries, err := v.system.ReadDir(v.ctx, area)
		if present[area] = err == nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			present[filepath.Join(area, entry.Name())] = true
		}
	}
	return present, nil
}

// oldFile is a file that was in a target before the run. Its size and time keep a newer file of the
// same name from being dropped.
type oldFile struct {
	Path     string `json:"path"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
}

func describeOld(path string, info fs.FileInfo) oldFile {
	return oldFile{path, info.Size(), info.ModTime().UnixNano()}
}

func (v volume) listVisible(folder string) (found []oldFile, err error) {
	err = storage.Walk(v.ctx, v.system, folder, func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != folder && strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case err != nil, hidden, entry.IsDir():
			return err
		}
		info, err := entry.Info()
		if err == nil {
			found = append(found, describeOld(path, info))
		}
		return err
	})
	return found, err
}

// drop carries out DROP_DATA, once.
func (a staging) drop() error {
	var old []oldFile
	if err := a.load(dropName, &old); err != nil || old == nil {
		return err
	}
	if err := each(a.volume, old, func(f oldFile) error {
		info, err := storage.Lstat(a.ctx, a.system, f.Path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && describeOld(f.Path, info) != f {
			return nil
		} else if err != nil {
			return err
		}
		return a.system.Remove(a.ctx, f.Path)
	}); err != nil {
		return err
	}
	target, touched := filepath.Dir(a.path), map[string]bool{}
	for i, f := range old {
		folder := filepath.Dir(f.Path)
		if i > 0 && folder == filepath.Dir(old[i-1].Path) {
			continue
		}
		for len(folder) > len(target) && a.system.RemoveEmptyDir(a.ctx, folder) { // emptied partitions go too
			delete(touched, folder)
			folder = filepath.Dir(folder)
		}
		touched[folder] = true
	}
	if err := a.syncAll(touched); err != nil {
		return err
	}
	return cmp.Or(a.system.Remove(a.ctx, a.file(dropName)), a.system.SyncDir(a.ctx, a.path))
}

func (v volume) syncAll(folders map[string]bool) error {
	for folder := range folders {
		if err := v.system.SyncDir(v.ctx, folder); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) errGone(path string) error {
	return sdk.Stale(fmt.Errorf("rows that were staged in %s are gone", s.where.Name(filepath.Dir(path))))
}

func areasOf(staged []stagedFile) map[string]bool {
	areas := map[string]bool{}
	for _, f := range staged {
		areas[filepath.Dir(f.Path)] = true
	}
	return areas
}

func (s *sink) Discard(ctx context.Context, leftovers sdk.Leftovers) error {
	staged, err := readReceipts(leftovers.Keep)
	if err != nil {
		return err
	}
	v, err := s.connect(ctx)
	if err != nil {
		return err
	}
	areas, keep := areasOf(staged), map[string]bool{}
	for _, folder := range s.folders() {
		area := s.staging(v, folder, leftovers.Owner)
		areas[area.path], keep[area.file(dropName)], keep[area.file(emptyName)] = true, !leftovers.Over, !leftovers.Over
	}
	present, err := v.contents(areas)
	if err := cmp.Or(err, s.env.Fence.Check()); err != nil {
		return err
	}
	for _, f := range staged {
		if keep[f.Path] = true; !present[f.Path] {
			return s.errGone(f.Path)
		}
	}
	unwanted := slices.DeleteFunc(slices.Collect(maps.Keys(present)), func(path string) bool { return keep[path] || areas[path] })
	if err := each(v, unwanted, func(path string) error { return v.system.Remove(ctx, path) }); err != nil {
		return err
	}
	for area := range areas {
		v.system.RemoveEmptyDir(ctx, area)
	}
	if s.where.Remote() {
		return os.RemoveAll(s.scratch(leftovers.Owner))
	}
	return nil
}
