package localfile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"nexus/sdk"
)

const (
	partSuffix = ".part"
	// dropName lists the files that DROP_DATA will remove, and emptyName is the file for a job without rows.
	dropName  = "drop"
	emptyName = "empty"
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

// staging is the hidden folder of one sink of one job, inside a target.
type staging struct{ path, run string }

func (s *sink) staging(folder string, owner sdk.Owner) staging {
	name := fmt.Sprintf(".nexus-%s-%08x", s.env.Job, crc32.ChecksumIEEE([]byte(owner.Sink)))
	return staging{filepath.Join(folder, name), owner.Run}
}

func (a staging) file(name string) string { return filepath.Join(a.path, a.run+"-"+name) }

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

func listVisible(folder string) (found []oldFile, err error) {
	root := folder + string(filepath.Separator) // so that a link to a folder is followed
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != root && strings.HasPrefix(entry.Name(), ".")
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

// planDrop puts off DROP_DATA until the first commit, so that a job that fails destroys nothing.
func (a staging) planDrop(old []oldFile) error {
	data, err := json.Marshal(old)
	if err == nil {
		err = sdk.MakeDirs(a.path, folderMode)
	}
	if err != nil {
		return err
	}
	return sdk.ReplaceFile(a.file(dropName), data, fileMode)
}

func (a staging) drop() error {
	data, err := os.ReadFile(a.file(dropName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var old []oldFile
	if err == nil {
		err = json.Unmarshal(data, &old)
	}
	if err != nil {
		return err
	}
	target, touched := filepath.Dir(a.path), map[string]bool{}
	for _, f := range old {
		if info, err := os.Lstat(f.Path); err == nil && describeOld(f.Path, info) == f {
			if err := os.Remove(f.Path); err != nil {
				return err
			}
		}
		folder := filepath.Dir(f.Path)
		for len(folder) > len(target) && os.Remove(folder) == nil { // emptied partitions go too
			delete(touched, folder)
			folder = filepath.Dir(folder)
		}
		touched[folder] = true
	}
	if err := syncAll(touched); err != nil {
		return err
	}
	return a.remove(dropName)
}

func (a staging) remove(name string) error {
	if err := os.Remove(a.file(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return sdk.SyncDir(a.path)
}

func syncAll(folders map[string]bool) error {
	for folder := range folders {
		if err := sdk.SyncDir(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func errGone(path string) error {
	return sdk.Stale(fmt.Errorf("rows that were staged in %s are gone", filepath.Dir(path)))
}

func (s *sink) Discard(_ context.Context, leftovers sdk.Leftovers) error {
	staged, err := readReceipts(leftovers.Keep)
	if err != nil {
		return err
	}
	keep := map[string]bool{}
	for _, f := range staged {
		if keep[f.Path] = true; !exists(f.Path) {
			return errGone(f.Path)
		}
	}
	for _, folder := range s.folders() {
		area := s.staging(folder, leftovers.Owner)
		keep[area.file(dropName)], keep[area.file(emptyName)] = !leftovers.Over, !leftovers.Over
		entries, err := os.ReadDir(area.path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			if path := filepath.Join(area.path, entry.Name()); !keep[path] {
				if err := os.Remove(path); err != nil {
					return err
				}
			}
		}
		_ = os.Remove(area.path) // fails, as it should, unless it is empty
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
