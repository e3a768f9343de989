package console

import "nexus/table"

// NeedsOneWorker implements sdk.Spreader.
func (*sink) NeedsOneWorker(*table.Table) string { return "" }
