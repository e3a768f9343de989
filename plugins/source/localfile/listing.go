package localfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"nexus/plugins/internal/files"
	"nexus/plugins/internal/parquetfile"
	"nexus/storage"
)

// file is one input file, with what has been learned of it.
type file struct {
	*opener
	path string
	version
	// partition holds the values of the key=value folders above it.
	partition map[string]string
	rowGroups []parquetfile.RowGroup

	markOnce   sync.Once
	utf8       bool
	mu         sync.Mutex
	layout     *layout
	boundaries map[int64]int64
}

// version tells whether a file has changed.
type version struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func versionOf(info fs.FileInfo) version { return version{info.Size(), info.ModTime().UnixNano()} }

// notData matches what tools and editors leave beside data files.
var notData = regexp.MustCompile(`^(\.|~\$|_(SUCCESS|temporary|metadata|common_metadata)$|_(started|committed)_|__MACOSX$|Thumbs\.db$)`)

// list finds a table's files, in reading order, and the partition keys in their paths.
func (t *fileTable) list() (found []*file, partitionKeys []string, err error) {
	roots := []string{t.Path}
	if _, err := t.system.Stat(t.ctx, t.Path); errors.Is(err, fs.ErrNotExist) {
		if roots, err = storage.Glob(t.ctx, t.system, t.Path); err != nil && !errors.Is(err, path.ErrBadPattern) && !errors.Is(err, filepath.ErrBadPattern) {
			return nil, nil, err
		}
		if roots = slices.DeleteFunc(roots, func(path string) bool { return notData.MatchString(filepath.Base(path)) }); len(roots) == 0 {
			advice := "check path"
			if !t.where.Remote() {
				advice += ", which starts at the folder where nexus runs"
			}
			return nil, nil, fmt.Errorf("there is no file or folder %s (%w); %s", t.where.Name(t.Path), fs.ErrNotExist, advice)
		}
	}
	for _, root := range roots {
		if err := t.walk(root, nil, &found); err != nil {
			return nil, nil, err
		}
	}
	if t.NewestFirst {
		slices.SortStableFunc(found, func(a, b *file) int { return cmp.Compare(b.Modified, a.Modified) })
	}
	for _, f := range found {
		for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(f.path)), "/") {
			key, value, isPartition := strings.Cut(folder, "=")
			if !isPartition || key == "" || !t.Partitions {
				continue
			}
			if key = files.Unescape(key); !slices.Contains(partitionKeys, key) {
				partitionKeys = append(partitionKeys, key)
			}
			if value != files.NullPartition {
				f.partition[key] = files.Unescape(value)
			}
		}
	}
	return found, partitionKeys, nil
}

// walk has no entry for a root.
func (t *fileTable) walk(path string, entry fs.DirEntry, found *[]*file) (err error) {
	var info fs.FileInfo
	if entry != nil && entry.Type()&fs.ModeSymlink == 0 {
		info, err = entry.Info()
	} else {
		info, err = t.system.Stat(t.ctx, path)
	}
	switch {
	case err != nil:
		return err
	case info.IsDir() && (entry == nil || t.Recursive):
		entries, err := t.system.ReadDir(t.ctx, path)
		for _, entry := range entries {
			if err == nil && !notData.MatchString(entry.Name()) {
				err = t.walk(filepath.Join(path, entry.Name()), entry, found)
			}
		}
		return err
	case info.IsDir():
		return nil
	}
	if wanted, err := t.wants(path, info); !wanted {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a pipe or device, which cannot be read again after a crash; save it to a file first", path)
	}
	if info.Size() > 0 {
		*found = append(*found, &file{opener: t.opener, path: path, version: versionOf(info), partition: map[string]string{}})
	}
	return nil
}

func (t *fileTable) wants(path string, info fs.FileInfo) (bool, error) {
	from, _ := localTime(t.ModifiedFrom) // both were checked with the options
	until, _ := localTime(t.ModifiedUntil)
	if !strings.HasSuffix(strings.ToLower(path), strings.ToLower(t.Extension)) ||
		info.ModTime().Before(from) || !until.IsZero() && !info.ModTime().Before(until) {
		return false, nil
	}
	if !strings.Contains(t.Pattern.String(), "/") {
		return t.Pattern.Match(info.Name())
	}
	if matched, err := t.Pattern.Match(filepath.ToSlash(path)); matched || err != nil {
		return matched, err
	}
	return t.Pattern.Match(filepath.ToSlash(t.where.Name(path)))
}

// unchanged fails if the file is no longer the one that was listed.
func (f *file) unchanged(opened storage.File) error {
	info, err := opened.Stat()
	if err == nil && versionOf(info) != f.version {
		return fmt.Errorf("%s changed while it was being read; run the job when its writer is done", f.path)
	}
	return err
}
