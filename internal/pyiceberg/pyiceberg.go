// Package pyiceberg reads Iceberg tables with PyIceberg, which tests and benchmarks use as an independent reader.
package pyiceberg

import (
	_ "embed"
	"encoding/json"

	"nexus/internal/duckdb"
	"nexus/internal/toolcache"
)

//go:embed run.py
var script string

func python() (string, error) {
	return toolcache.Python("pyiceberg", "pyiceberg==0.12.0", "pyiceberg-core==0.11.0", "pyarrow==26.0.1", "duckdb=="+duckdb.Version)
}

// Install fetches PyIceberg.
func Install() error {
	_, err := python()
	return err
}

// Query has PyIceberg scan a table of a local Hadoop catalog, and DuckDB run SQL on the result.
type Query struct {
	// Folder is the table's.
	Folder string `json:"folder"`
	// Filter is a condition that PyIceberg applies, and by which it skips files.
	Filter string `json:"filter,omitempty"`
	// SQL calls the result t.
	SQL string `json:"sql"`
}

// Run returns the rows of each query, as their values between bars.
func Run(queries ...Query) (results [][]string, _ error) {
	program, err := python()
	if err != nil {
		return nil, err
	}
	input, err := json.Marshal(queries)
	if err != nil {
		return nil, err
	}
	_, err = toolcache.AskPython(program, script, input, &results)
	return results, err
}
