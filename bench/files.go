package main

import (
	"fmt"
	"path/filepath"

	"nexus/internal/duckdb"
)

// conversion is a job from files to files.
type conversion struct {
	data     dataset
	from, to string
	// codec compresses Parquet output, the same for every tool.
	codec string
	// infer leaves the types to be found.
	infer bool
}

func (b *bench) fileScenarios() []scenario {
	large, small := orders(b.rows), orders(10)
	small.parts = 1
	var scenarios []scenario
	for _, c := range []conversion{
		{large, "csv", "parquet", "snappy", false},
		{large, "json", "parquet", "snappy", false},
		{large, "parquet", "json", "", false},
		{large, "parquet", "csv", "", false},
		{large, "csv", "parquet", "none", false},
		{large, "csv", "parquet", "snappy", true},
		{messy(b.rows / 2), "csv", "parquet", "snappy", false},
		{messy(b.rows / 2), "json", "parquet", "snappy", false},
		{messy(b.rows / 2), "parquet", "json", "", false},
		{small, "csv", "parquet", "snappy", false},
	} {
		name := fmt.Sprintf("%s: %s to %s", c.data.name, c.from, c.to)
		switch {
		case c.data.rows == small.rows:
			name += ", ten rows"
		case c.infer:
			name += ", no schema"
		case c.codec == "none":
			name += ", uncompressed"
		}
		scenarios = append(scenarios, scenario{name, c.data.rows, func() ([]contender, error) { return b.contenders(c) }})
	}
	return scenarios
}

func (c conversion) job(in, out string) string {
	source, sink := c.data.schema(), ""
	if c.infer || c.from == "parquet" {
		source = ""
	}
	switch c.to {
	case "parquet":
		sink = "compress_codec = " + c.codec
	case "csv":
		sink = "enable_header_write = true"
	}
	return fmt.Sprintf("source { LocalFile { path = %q, file_format_type = %s, %s } }\n"+
		"sink { LocalFile { path = %q, file_format_type = %s, %s } }\n", in, c.from, source, out, c.to, sink)
}

func (b *bench) contenders(c conversion) ([]contender, error) {
	root, err := c.data.generate()
	if err != nil {
		return nil, err
	}
	in := filepath.Join(root, c.from)
	want, err := c.data.digest(c.from, in)
	if err != nil {
		return nil, err
	}
	check := func() error {
		got, err := c.data.digest(c.to, b.output())
		if err == nil && got != want {
			return fmt.Errorf("wrote %s, where the input has %s", got, want)
		}
		return err
	}
	options := map[string]string{"snappy": ", COMPRESSION snappy", "none": ", COMPRESSION uncompressed"}[c.codec]
	sql := fmt.Sprintf("COPY (FROM %s) TO %s (FORMAT %s, PER_THREAD_OUTPUT true%s)", c.data.scan(c.from, in, c.infer), duckdb.Quote(b.output()), c.to, options)
	contenders := []contender{
		{"nexus run", func() (cost, error) { return b.commandLine(c.job(in, b.output())) }, check},
		{"Nexus, Go API", func() (cost, error) { return b.library(c.job(in, b.output())) }, check},
		{"DuckDB", func() (cost, error) { return duck(sql) }, check},
	}
	if b.withJVM && c.data.name == "orders" && c.from == "csv" && c.codec == "snappy" && !c.infer {
		contenders = append(contenders, b.seaTunnelCSV(c.data, in, "", c.data.rows))
	}
	return contenders, nil
}
