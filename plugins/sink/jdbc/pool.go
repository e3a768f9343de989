package jdbc

import "nexus/table"

// NeedsOneWorker implements sdk.Spreader. Rows that may be held back have a Single route.
func (*sink) NeedsOneWorker(*table.Table) string { return "" }

// LocalPaths implements sdk.Local.
func (s *sink) LocalPaths() []string { return s.pool.LocalPaths() }
