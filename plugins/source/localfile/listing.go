package localfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"nexus/plugins/internal/files"
	"nexus/plugins/internal/parquetfile"
)

// file is one input file, with what has been learned of it.
type file struct {
	path string
	version
	// partition holds the values of the key=value folders above it.
	partition map[string]string
	rowGroups []parquetfile.RowGroup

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
func (o *TableOptions) list() (found []*file, partitionKeys []string, err error) {
	roots := []string{o.Path}
	if _, err := os.Stat(o.Path); errors.Is(err, fs.ErrNotExist) {
		roots, _ = filepath.Glob(o.Path) // a path that is no valid glob simply does not exist
		if roots = slices.DeleteFunc(roots, func(path string) bool { return notData.MatchString(filepath.Base(path)) }); len(roots) == 0 {
			return nil, nil, fmt.Errorf("there is no file or folder %s (%w); check path, which starts at the folder where nexus runs",
				o.absolutePath(), fs.ErrNotExist)
		}
	}
	for _, root := range roots {
		if err := o.walk(root, true, &found); err != nil {
			return nil, nil, err
		}
	}
	if o.NewestFirst {
		slices.SortStableFunc(found, func(a, b *file) int { return cmp.Compare(b.Modified, a.Modified) })
	}
	for _, f := range found {
		for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(f.path)), "/") {
			key, value, isPartition := strings.Cut(folder, "=")
			if !isPartition || key == "" || !o.Partitions {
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

func (o *TableOptions) walk(path string, isRoot bool, found *[]*file) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir() && (isRoot || o.Recursive):
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if err == nil && !notData.MatchString(entry.Name()) {
				err = o.walk(filepath.Join(path, entry.Name()), false, found)
			}
		}
		return err
	case info.IsDir():
		return nil
	}
	if wanted, err := o.wants(path, info); !wanted {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a pipe or device, which cannot be read again after a crash; save it to a file first", path)
	}
	if info.Size() > 0 {
		*found = append(*found, &file{path: path, version: versionOf(info), partition: map[string]string{}})
	}
	return nil
}

func (o *TableOptions) wants(path string, info fs.FileInfo) (bool, error) {
	from, _ := localTime(o.ModifiedFrom) // both were checked with the options
	until, _ := localTime(o.ModifiedUntil)
	if !strings.HasSuffix(strings.ToLower(path), strings.ToLower(o.Extension)) ||
		info.ModTime().Before(from) || !until.IsZero() && !info.ModTime().Before(until) {
		return false, nil
	}
	if !strings.Contains(o.Pattern.String(), "/") {
		return o.Pattern.Match(info.Name())
	}
	if matched, err := o.Pattern.Match(filepath.ToSlash(path)); matched || err != nil {
		return matched, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return false, err
	}
	return o.Pattern.Match(filepath.ToSlash(absolute))
}

// unchanged fails if the file is no longer the one that was listed.
func (f *file) unchanged(opened *os.File) error {
	info, err := opened.Stat()
	if err == nil && versionOf(info) != f.version {
		return fmt.Errorf("%s changed while it was being read; run the job when its writer is done", f.path)
	}
	return err
}
