package iceberg

// Portable implements sdk.Portable. A follower takes the snapshots in order, and their schema changes too.
func (*source) Portable(w work) bool { return w.Follow == nil }

// LocalPaths implements sdk.Local.
func (s *source) LocalPaths() []string { return s.Catalog.LocalPaths() }
