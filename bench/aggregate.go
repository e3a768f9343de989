package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"nexus/internal/duckdb"
)

const byCustomer = "SELECT customer_id, COUNT(*) AS orders, SUM(price) AS spent, MAX(quantity) AS most FROM orders GROUP BY customer_id"

func (b *bench) aggregateScenarios() (scenarios []scenario) {
	small := orders(10)
	small.parts = 1
	add := func(name string, data dataset, mode, query string) {
		scenarios = append(scenarios, scenario{"GROUP BY: " + name, data.rows, func() ([]contender, error) { return b.aggregators(data, mode, query) }})
	}
	add("100,000 keys, batch", orders(b.rows), "BATCH", byCustomer)
	add("100,000 keys, streaming", orders(b.rows), "STREAMING", byCustomer)
	add("ten rows", small, "BATCH", byCustomer)
	add("text keys and distinct values", orders(b.rows), "BATCH", "SELECT status, substring(sku, 1, 6) AS p, COUNT(DISTINCT quantity) AS d, MIN(email) AS e FROM orders GROUP BY ALL")
	return scenarios
}

// aggregators read CSV. Nexus writes its results, in STREAMING every change of them, and Flink drops them.
func (b *bench) aggregators(data dataset, mode, query string) ([]contender, error) {
	root, err := data.generate()
	if err != nil {
		return nil, err
	}
	in := filepath.Join(root, "csv")
	asked := fmt.Sprintf("WITH orders AS (FROM %s) %s", data.scan("csv", in, false), query)
	const digest = "SELECT count(*), sum(hash(t::VARCHAR)) FROM (%s) t"
	want, err := duckdb.Query(fmt.Sprintf(digest, asked))
	written, kinds := "FROM "+data.scan("parquet", b.output(), false), ""
	if mode == "STREAMING" { // a group's last row has its greatest count
		written = "SELECT * EXCLUDE (row_kind) " + written + " QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY orders DESC) = 1"
		kinds = "RowKindExtractor {}"
	}
	check := func() error {
		got, err := duckdb.Query(fmt.Sprintf(digest, written))
		if err == nil && fmt.Sprint(got.Rows) != fmt.Sprint(want.Rows) {
			return fmt.Errorf("wrote %s, where DuckDB has %s", got.Rows, want.Rows)
		}
		return err
	}
	job := fmt.Sprintf("env { job.mode = %s, checkpoint.interval = 2s }\n%stransform { Sql { query = %q }\n%s }", mode,
		conversion{data, "csv", "parquet", "snappy", false}.job(in, b.output()), strings.Replace(query, "BY ALL", "BY status, p", 1), kinds)
	contenders := []contender{
		{"nexus run", func() (cost, error) { return b.commandLine(job) }, check},
		{"Nexus, Go API", func() (cost, error) { return b.library(job) }, check},
		{"DuckDB", func() (cost, error) {
			return duck(fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet)", asked, duckdb.Quote(b.output())))
		}, nil},
	}
	if b.withJVM && query == byCustomer && data.parts > 1 {
		contenders = append(contenders, contender{"Flink", func() (cost, error) {
			tiny := orders(10)
			tiny.parts = 1
			few, generateErr := tiny.generate()
			start, startErr := b.flinkAggregate(mode, filepath.Join(few, "csv"))
			whole, err := b.flinkAggregate(mode, in)
			return whole.less(start), errors.Join(generateErr, startErr, err)
		}, nil})
	}
	return contenders, err
}

// flinkAggregate has mini-batches and two phases, its fast settings for a stream. It cannot skip a header, so that line is a group of NULLs.
func (b *bench) flinkAggregate(mode, folder string) (cost, error) {
	command, err := b.flinkCommand(mode,
		fmt.Sprintf(`CREATE TABLE orders (id BIGINT, customer_id INT, sku STRING, status STRING, quantity INT, price DECIMAL(12,2), weight DOUBLE, created_at STRING,
			email STRING, note STRING) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv', 'csv.ignore-parse-errors' = 'true')`, folder),
		"CREATE TABLE nowhere (a INT, b BIGINT, c DECIMAL(38,2), d INT) WITH ('connector' = 'blackhole')", "INSERT INTO nowhere "+byCustomer)
	if err != nil {
		return cost{}, err
	}
	if mode == "STREAMING" {
		command.Args = append([]string{command.Args[0], "-Dtable.exec.mini-batch.enabled=true", "-Dtable.exec.mini-batch.allow-latency=2s", "-Dtable.exec.mini-batch.size=500000"}, command.Args[1:]...)
	}
	return timeCommand(command)
}
