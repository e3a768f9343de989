package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"nexus/internal/duckdb"
	"nexus/internal/toolcache"
)

// fileJob is a job from files to files, which DuckDB does too and checks.
type fileJob struct {
	name string
	data dataset
	// from and to are Parquet unless they are set.
	from, to form
	// infer leaves the types to be found.
	infer bool
	// times is how often the input is repeated.
	times          int
	env, transform string
	// query does to the table orders what transform does. By default it takes all of it.
	query string
	// result picks from the table written what must equal the query's rows. By default all must.
	result string
	// api also times the Go API, and alone leaves out DuckDB.
	api, alone bool
	// jvm gives a peer that needs Java.
	jvm func(in string) contender
}

func (b *bench) scenariosOf(jobs ...fileJob) (scenarios []scenario) {
	for _, j := range jobs {
		j.from, j.to = cmp.Or(j.from, parquetForm), cmp.Or(j.to, parquetForm)
		name := cmp.Or(j.name, fmt.Sprintf("%s: %s to %s", j.data.name, j.from.name, j.to.name))
		scenarios = append(scenarios, scenario{name, j.data.rows * max(j.times, 1), func() ([]contender, error) {
			_, contenders, err := b.prepare(j)
			return contenders, err
		}})
	}
	return scenarios
}

// prepare also returns the job's text.
func (b *bench) prepare(j fileJob) (job string, _ []contender, _ error) {
	loose, err := j.from.folder(j.data)
	if err = cmp.Or(err, warm(loose)); err == nil {
		loose, err = repeated(loose, j.times)
	}
	if err != nil {
		return "", nil, err
	}
	in, err := j.from.archived(loose)
	if err == nil && j.from.archive == "zip" {
		j.from.extension += ".gz"
		loose, err = csvForm.packed("gzip").folder(j.data)
	}
	if err == nil && j.from.archive != "" {
		err = cmp.Or(warm(in), warm(loose))
	}
	if err != nil {
		return "", nil, err
	}
	job = fmt.Sprintf("env { %s }\n%stransform { %s }\n%s", j.env, j.from.sourceBlock(j.data, in, j.infer), j.transform, j.to.sinkBlock(b.output()))
	query := fmt.Sprintf("WITH orders AS (FROM %s) %s", j.from.scan(j.data, loose, j.infer), cmp.Or(j.query, "FROM orders"))
	check := func(result string) func() error {
		return func() error {
			return same(query, fmt.Sprintf("WITH written AS (FROM %s) %s", j.to.scan(j.data, b.output(), false), cmp.Or(result, "FROM written")))
		}
	}
	contenders := []contender{{"nexus run", func() (cost, error) { return b.commandLine(job) }, check(j.result)}}
	if j.api {
		contenders = append(contenders, contender{"Nexus, Go API", func() (cost, error) { return b.library(job) }, check(j.result)})
	}
	if !j.alone {
		contenders = append(contenders, contender{"DuckDB", func() (cost, error) { return duck(j.to.copyTo(query, b.output())) }, check("")})
	}
	if b.withJVM && j.jvm != nil {
		contenders = append(contenders, j.jvm(in))
	}
	return job, contenders, nil
}

// same compares two queries' rows, whatever their order, in the types of want. The input never changes, so want is run only once.
func same(want, got string) error {
	dir, err := toolcache.Once("data-digest", []string{want}, func(dir string) error {
		described, err := duckdb.Query("DESCRIBE " + want)
		if err != nil {
			return err
		}
		var values []string
		for _, c := range described.Rows {
			values = append(values, fmt.Sprintf(`"%s"::%s`, c[0], c[1]))
		}
		sum, err := digestOf(strings.Join(values, ", "), "("+want+")")
		return cmp.Or(err, os.WriteFile(filepath.Join(dir, "digest"), []byte(strings.Join(values, ", ")+"\n"+sum), 0o644))
	})
	if err != nil {
		return err
	}
	saved, readErr := os.ReadFile(filepath.Join(dir, "digest"))
	values, wanted, _ := strings.Cut(string(saved), "\n")
	written, err := digestOf(values, "("+got+")")
	if err = cmp.Or(readErr, err); err == nil && written != wanted {
		return fmt.Errorf("wrote %s, not %s", written, wanted)
	}
	return err
}

func digestOf(values, from string) (string, error) {
	result, err := duckdb.Query(fmt.Sprintf("SELECT count(*), sum(hash(%s)) FROM %s", values, from))
	if err != nil {
		return "", err
	}
	return strings.Join(result.Rows[0], " rows, sum "), nil
}

func sqlTransform(query string) string { return fmt.Sprintf("Sql { query = %q }", query) }

// warm reads a folder's files, so that the first tool does not wait for the disk alone.
func warm(folder string) error {
	paths, err := filepath.Glob(filepath.Join(folder, "*part-*"))
	for _, path := range paths {
		file, openErr := os.Open(path)
		if openErr != nil {
			return openErr
		}
		_, readErr := io.Copy(io.Discard, file)
		err = cmp.Or(err, readErr, file.Close())
	}
	return err
}
