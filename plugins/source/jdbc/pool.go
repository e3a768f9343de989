package jdbc

// Portable implements sdk.Portable.
func (*source) Portable(work) bool { return true }

// LocalPaths implements sdk.Local.
func (s *source) LocalPaths() []string { return s.pool.LocalPaths() }
