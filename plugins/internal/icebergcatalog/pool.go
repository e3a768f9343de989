package icebergcatalog

import (
	"strings"

	"nexus/sdk"
	"nexus/storage"
)

// LocalPaths are for sdk.Local: a warehouse on the disk, and a catalog in SQLite.
func (o *Options) LocalPaths() (paths []string) {
	location, err := storage.Parse(o.warehouse())
	if o.warehouse() != "" && err == nil && location.Kind() == storage.Local && (o.kind() != restKind || strings.HasPrefix(o.warehouse(), "file:")) {
		paths = append(paths, location.Path)
	}
	if o.kind() != jdbcKind {
		return paths
	}
	if pool, err := o.pool(sdk.Env{Warn: func(*sdk.Problem) {}}); err == nil { // Check has reported any error
		paths = append(paths, pool.LocalPaths()...)
	}
	return paths
}
