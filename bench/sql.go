package main

import (
	"fmt"
	"path/filepath"
	"strconv"

	"nexus/internal/duckdb"
)

// selection is a query of the orders, as Nexus and DuckDB spell it.
type selection struct{ name, nexus, duck string }

var filterAndFive = selection{
	"filter and five expressions",
	`id, upper(status) AS a, concat(sku, '-', substring(email, 1, 8)) AS b, price * quantity AS c, year(created_at) AS d, ` +
		`CASE WHEN quantity > 15 THEN 'bulk' WHEN price > 5000 THEN 'dear' ELSE 'plain' END AS e FROM orders WHERE status <> 'returned' AND quantity > 2`,
	"",
}

// families has a query for each kind of function. An empty spelling for DuckDB is the same as ours.
var families = []selection{
	{"strings", "lower(sku) a, replace(email, 'example', 'x') b, lpad(status, 12, '*') c, length(note) d FROM orders", ""},
	{"numbers", "round(price, 1) a, abs(quantity - 10) b, mod(id, 7) c, sqrt(weight) d FROM orders", ""},
	{"times", "date_trunc(created_at, 'DAY') a, formatdatetime(created_at, 'yyyy/MM/dd HH:mm') b, week(created_at) c FROM orders",
		"date_trunc('day', created_at) a, strftime(created_at, '%Y/%m/%d %H:%M') b, week(created_at) c FROM orders"},
	{"casts and logic", "cast(id AS varchar) a, try_cast(substring(email, 5, 3) AS int) b, coalesce(nullif(status, 'new'), sku) c, status IN ('new', 'paid') d FROM orders", ""},
	{"patterns", "email LIKE '%12%@%' a, regexp_replace(email, '[0-9]+', '#') b FROM orders", ""},
	{"encodings", "md5(sku) a, to_base64(email) b FROM orders", "md5(sku) a, to_base64(email::BLOB) b FROM orders"},
	{"arrays", "split(email, '@') a, array_max(array(quantity, customer_id)) b FROM orders", "split(email, '@') a, list_max([quantity, customer_id]) b FROM orders"},
	{"JSON", `get_json_object(concat('{"a": {"b": "', sku, '"}}'), '$.a.b') a FROM orders`, `json_extract_string(concat('{"a": {"b": "', sku, '"}}'), '$.a.b') a FROM orders`},
	{"vectors", "l1_distance(array(weight, 1.0), array(2.0, weight)) a FROM orders", "abs(weight - 2) + abs(1 - weight) a FROM orders"},
}

func (b *bench) sqlScenarios() (scenarios []scenario) {
	add := func(s selection, from string, data dataset, suffix string) {
		name := fmt.Sprintf("SQL: %s, from %s%s", s.name, from, suffix)
		scenarios = append(scenarios, scenario{name, data.rows, func() ([]contender, error) { return b.selectors(s, from, data) }})
	}
	small := orders(10)
	small.parts = 1
	add(filterAndFive, "csv", orders(b.rows), "")
	add(filterAndFive, "parquet", orders(b.rows), "")
	add(filterAndFive, "parquet", small, ", ten rows")
	for _, s := range families {
		add(s, "parquet", orders(b.rows), "")
	}
	return scenarios
}

func (b *bench) selectors(s selection, from string, data dataset) ([]contender, error) {
	root, err := data.generate()
	if err != nil {
		return nil, err
	}
	if s.duck == "" {
		s.duck = s.nexus
	}
	in := filepath.Join(root, from)
	query := fmt.Sprintf("WITH orders AS (FROM %s) SELECT %s", data.scan(from, in, false), s.duck)
	const digest = "SELECT count(*), sum(hash(t::VARCHAR)) FROM (%s) t"
	want, err := duckdb.Query(fmt.Sprintf(digest, query))
	if err != nil {
		return nil, err
	}
	check := func() error {
		got, err := duckdb.Query(fmt.Sprintf(digest, "FROM "+data.scan("parquet", b.output(), false)))
		if err == nil && fmt.Sprint(got.Rows) != fmt.Sprint(want.Rows) {
			return fmt.Errorf("wrote %s, where DuckDB has %s", got.Rows, want.Rows)
		}
		return err
	}
	transform := fmt.Sprintf("transform { Sql { query = %q } }\n", "SELECT "+s.nexus)
	job := conversion{data, from, "parquet", "snappy", false}.job(in, b.output()) + transform
	copyOut := fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet, PER_THREAD_OUTPUT true)", query, duckdb.Quote(b.output()))
	contenders := []contender{{"nexus run", func() (cost, error) { return b.commandLine(job) }, check}}
	if s.name == filterAndFive.name {
		contenders = append(contenders, contender{"Nexus, Go API", func() (cost, error) { return b.library(job) }, check})
	}
	contenders = append(contenders, contender{"DuckDB", func() (cost, error) { return duck(copyOut) }, nil})
	if b.withJVM && from == "csv" {
		rows, err := strconv.Atoi(want.Rows[0][0])
		return append(contenders, b.seaTunnelCSV(data, in, transform, rows)), err
	}
	return contenders, nil
}
