package jdbc

import "nexus/plugins/internal/database"

// Serial implements sdk.Serial: SQLite has one writer at a time.
func (s *sink) Serial() bool { return s.pool.System == database.SQLite }
