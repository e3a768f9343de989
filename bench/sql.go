package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

const filterAndFive = `SELECT id, upper(status) AS a, concat(sku, '-', substring(email, 1, 8)) AS b, price * quantity AS c, year(created_at) AS d, ` +
	`CASE WHEN quantity > 15 THEN 'bulk' WHEN price > 5000 THEN 'dear' ELSE 'plain' END AS e FROM orders WHERE status <> 'returned' AND quantity > 2`

// families has a query for each kind of function. An empty spelling for DuckDB is the same as ours.
var families = []struct{ name, nexus, duck string }{
	{"strings", "lower(sku) a, replace(email, 'example', 'x') b, lpad(status, 12, '*') c, length(note) d FROM orders", ""},
	{"numbers", "round(price, 1) a, abs(quantity - 10) b, mod(id, 7) c, sqrt(weight) d FROM orders", ""},
	{"times", "date_trunc(created_at, 'DAY') a, formatdatetime(created_at, 'yyyy/MM/dd HH:mm') b, week(created_at) c FROM orders",
		"date_trunc('day', created_at) a, strftime(created_at, '%Y/%m/%d %H:%M') b, week(created_at) c FROM orders"},
	{"casts and logic", "cast(id AS varchar) a, try_cast(substring(email, 5, 3) AS int) b, coalesce(nullif(status, 'new'), sku) c, status IN ('new', 'paid') d FROM orders", ""},
	{"patterns", "email LIKE '%12%@%' a, regexp_replace(email, '[0-9]+', '#') b FROM orders", ""},
	{"encodings", "md5(sku) a, to_base64(email) b FROM orders", "md5(sku) a, to_base64(email::BLOB) b FROM orders"},
	{"arrays", "split(email, '@') a, array_max(array(quantity, customer_id)) b FROM orders", "split(email, '@') a, list_max([quantity, customer_id]) b FROM orders"},
	{"JSON", `get_json_object(concat('{"a": {"b": "', sku, '"}}'), '$.a.b') a FROM orders`, `json_extract_string(concat('{"a": {"b": "', sku, '"}}'), '$.a.b') a FROM orders`},
	{"vectors", "inner_product(array(weight, 1.0), array(2.0, weight)) a FROM orders", "array_inner_product(array_value(weight, 1.0), array_value(2.0, weight)) a FROM orders"},
}

// selection is a query that both spell alike.
func selection(name string, data dataset, from form, query string) fileJob {
	return fileJob{name: name, data: data, from: from, transform: sqlTransform(query), query: query}
}

func (b *bench) sqlScenarios() []scenario {
	const main = "SQL: filter and five expressions, "
	jobs := []fileJob{
		selection(main+"from CSV", orders(b.rows), csvForm, filterAndFive),
		selection(main+"from Parquet", orders(b.rows), parquetForm, filterAndFive),
		selection(main+"ten rows", tenRows(), parquetForm, filterAndFive),
		selection("SQL: non-ASCII", foreign(b.lesser()), parquetForm,
			"SELECT upper(street) a, substring(remark, 3, 9) b, length(name) c FROM orders WHERE remark LIKE '%注文%'"),
		selection("SQL: mostly NULLs", sparse(b.lesser()), parquetForm, "SELECT id, coalesce(c1, c8, c15) a, c3 + c10 b, upper(c4) c, c5 * 2 d FROM orders WHERE c7 IS NULL"),
		selection("SQL: 200 columns", wide(b.lesser()/12), parquetForm, "SELECT * FROM orders WHERE c7 > 20000"),
		selection("SQL: 1 MB values", largeValues(b.lesser()/7000), parquetForm, "SELECT id, length(body) a, replace(body, 'and', 'or') b FROM orders"),
	}
	for _, f := range families {
		jobs = append(jobs, fileJob{name: "SQL: " + f.name, data: orders(b.rows), transform: sqlTransform("SELECT " + f.nexus), query: "SELECT " + cmp.Or(f.duck, f.nexus)})
	}
	jobs[1].api = true
	return b.scenariosOf(jobs...)
}

// seaTunnelScenarios are smaller than the paths that they repeat, to save minutes.
func (b *bench) seaTunnelScenarios() []scenario {
	if !b.withJVM {
		return nil
	}
	data := orders(b.rows * 2 / 5)
	plain := fileJob{name: "SeaTunnel: CSV to Parquet", data: data, from: csvForm, alone: true}
	plain.jvm = func(in string) contender { return b.seaTunnelFiles(plain, in) }
	query := selection("SeaTunnel: filter and five expressions", data, csvForm, filterAndFive)
	query.alone, query.jvm = true, func(in string) contender { return b.seaTunnelFiles(query, in) }
	return b.scenariosOf(plain, query)
}

// seaTunnelFiles runs at parallelism 1, because at 2 this version writes some rows twice. It is checked by its ids.
func (b *bench) seaTunnelFiles(j fileJob, in string) contender {
	job := func(in string) string {
		return fmt.Sprintf("env { parallelism = 1, job.mode = BATCH }\n"+
			"source { LocalFile { path = %q, file_format_type = csv, field_delimiter = \",\", skip_header_row_number = 1, %s } }\n"+
			"transform { %s }\nsink { LocalFile { path = %q, tmp_path = %q, %s } }\n",
			in, j.data.schema(), j.transform, b.output(), filepath.Join(b.scratch, "staged"), parquetForm.sink)
	}
	return contender{"SeaTunnel", func() (cost, error) {
		return b.lessStart(in, func(in string) (cost, error) { return b.seaTunnel(job(in)) })
	}, func() error {
		want := fmt.Sprintf("WITH orders AS (FROM %s) SELECT id FROM (%s)", csvForm.scan(j.data, in, false), cmp.Or(j.query, "FROM orders"))
		return same(want, "SELECT id FROM "+parquetForm.scan(j.data, b.output(), false))
	}}
}

// lessStart runs a peer on ten rows of CSV, and then on the folder in.
func (b *bench) lessStart(in string, run func(in string) (cost, error)) (cost, error) {
	few, err := csvForm.folder(tenRows())
	if err != nil {
		return cost{}, err
	}
	start, err := run(few)
	if err = cmp.Or(err, os.RemoveAll(b.output())); err != nil {
		return cost{}, err
	}
	whole, err := run(in)
	return whole.less(start), err
}
