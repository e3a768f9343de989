package clickhouse

import "nexus/table"

// NeedsOneWorker implements sdk.Spreader.
func (s *sink) NeedsOneWorker(t *table.Table) string {
	if b := s.bindingOf(t); b != nil && b.upserts {
		return "the versions of a key must come from one counter"
	}
	return ""
}
