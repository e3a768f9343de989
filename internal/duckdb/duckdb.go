// Package duckdb runs DuckDB, which tests use as an independent reader and writer of files, and
// benchmarks as a peer.
package duckdb

import (
	_ "embed"
	"os"
	"strings"

	"nexus/internal/toolcache"
)

// Version is the pinned release.
const Version = "2.0.1"

//go:embed run.py
var script string

// Result is the rows of the last statement, as text, and what all the statements cost without Python's start.
type Result struct {
	Rows        [][]string `json:"rows"`
	WallSeconds float64    `json:"wall"`
	CPUSeconds  float64    `json:"cpu"`
	Process     *os.ProcessState
}

// Query runs SQL statements in a new process.
func Query(sql string) (Result, error) {
	var result Result
	python, err := toolcache.Python("duckdb", "duckdb=="+Version)
	if err != nil {
		return result, err
	}
	process, err := toolcache.AskPython(python, script, []byte(sql), &result)
	result.Process = process
	return result, err
}

// Quote makes a string literal.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
