package iceberg

import "nexus/table"

// NeedsOneWorker implements sdk.Spreader. Upserts can spread, because a commit goes by the order of the receipts.
func (s *sink) NeedsOneWorker(*table.Table) string {
	if s.env.Streaming && s.DataMode == dropData {
		return "DROP_DATA must know whether rows are on their way"
	}
	return ""
}

// LocalPaths implements sdk.Local.
func (s *sink) LocalPaths() []string { return s.Catalog.LocalPaths() }
