package localfile

import "nexus/table"

// NeedsOneWorker implements sdk.Spreader.
func (*sink) NeedsOneWorker(*table.Table) string { return "" }

// LocalPaths implements sdk.Local.
func (s *sink) LocalPaths() []string {
	if s.where.Remote() {
		return nil
	}
	return []string{s.Path}
}
