package lookup

import "nexus/sdk"

// LocalPaths implements sdk.Local.
func (l *Lookup) LocalPaths() []string {
	if local, ok := l.table.(sdk.Local); ok {
		return local.LocalPaths()
	}
	return nil
}
