package localfile

import (
	"path/filepath"
	"strings"
)

// Portable implements sdk.Portable.
func (*source) Portable(work) bool { return true }

// LocalPaths implements sdk.Local.
func (s *source) LocalPaths() (paths []string) {
	for _, t := range s.tables {
		path := t.Path
		if pattern := strings.IndexAny(path, "*?[{"); pattern >= 0 {
			path = filepath.Dir(path[:pattern+1])
		}
		if !t.where.Remote() {
			paths = append(paths, t.where.Name(path))
		}
	}
	return paths
}
