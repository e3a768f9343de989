// Package config reads job files: SeaTunnel's dialect of HOCON and its JSON form, variables, the
// shape of a job, and the decoding of options into structs. Every value and every problem carries
// its position. It imports nothing else from this module.
package config

// Limits on job files. Input past one is refused before it can use much time or memory.
const (
	// MaxFileSize bounds a job file together with its includes, in bytes.
	MaxFileSize = 8 << 20
	// MaxExpandedSize bounds what substitutions may grow a job to, in bytes.
	MaxExpandedSize = 64 << 20
	// MaxNesting bounds objects and lists within each other.
	MaxNesting = 128
	// MaxIncludeDepth bounds files that include files.
	MaxIncludeDepth = 16
	// MaxIncludes bounds the include statements of one job.
	MaxIncludes = 10_000
	// MaxSubstitutionDepth bounds values that are defined by other values.
	MaxSubstitutionDepth = 1000
)
