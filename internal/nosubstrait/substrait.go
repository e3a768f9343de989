// Package substrait takes the place of the module that holds Substrait's function definitions. iceberg-go
// parses them all whenever a process starts, for a row filter that Nexus does not use.
package substrait

import "embed"

//go:embed extensions
var extensions embed.FS

// GetSubstraitExtensionsFS returns a folder without definitions.
func GetSubstraitExtensionsFS() embed.FS { return extensions }
