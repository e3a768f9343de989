package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"nexus/internal/duckdb"
	"nexus/internal/pyiceberg"
)

func (s *sites) icebergScenarios() (scenarios []scenario) {
	for _, data := range s.dataSets(s.rows / 5) {
		scenarios = append(scenarios, s.route(data, s.mySQL, s.iceberg, only(seaTunnelPeer, "ten rows", "orders")), s.route(data, s.iceberg, s.parquet))
	}
	return append(scenarios, scenario{"orders: Iceberg, filter, overwrite Iceberg", s.rows, s.icebergToIceberg})
}

func (b *bench) openLake() (store, error) {
	dir, err := b.newServerFolder()
	return lake(dir), err
}

// lake is a Hadoop catalog in a folder, with the namespace shop.
type lake string

func (l lake) block(table, options string) string {
	return fmt.Sprintf("Iceberg { catalog_name = lake, iceberg.catalog.config { type = hadoop, warehouse = %q }, namespace = shop, table = %s\n%s }", "file://"+l, table, options)
}

func (l lake) flinkCatalog(name string) string {
	return fmt.Sprintf("CREATE CATALOG %s WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'file://%s')", name, l)
}

func (l lake) folder(d dataset) string    { return filepath.Join(string(l), "shop", d.table()) }
func (l lake) source(d dataset) string    { return l.block(d.table(), "") }
func (l lake) sink(d dataset) string      { return l.source(d) }
func (l lake) empty(d dataset) error      { return os.RemoveAll(l.folder(d)) }
func (lake) writers(dataset) []bareClient { return nil }

func (l lake) readers(d dataset) []bareClient {
	return []bareClient{{"DuckDB, from the data files", func() (cost, error) {
		target := filepath.Join(string(l), "copy")
		defer os.RemoveAll(target)
		return duck(fmt.Sprintf("COPY (FROM %s) TO %s (FORMAT parquet, PER_THREAD_OUTPUT true)", d.scan("parquet", filepath.Join(l.folder(d), "data")), duckdb.Quote(target)))
	}}}
}

// digestQuery is that of dataset.digest, for other rows than a folder's.
func digestQuery(d dataset, from string) string {
	return "SELECT count(*) || ' rows, sum ' || sum(hash(" + d.join(func(c column) string { return c.name + "::" + c.duck }) + ")) FROM " + from
}

// digest has PyIceberg read the table.
func (l lake) digest(d dataset) (string, error) {
	results, err := pyiceberg.Run(pyiceberg.Query{Folder: l.folder(d), SQL: digestQuery(d, "t")})
	if err != nil {
		return "", err
	}
	return results[0][0], nil
}

// records is how many rows the data files of a table have, or 0 while its metadata is being written.
func (l lake) records(d dataset) int {
	var metadata struct {
		Snapshots []struct{ Summary map[string]string }
	}
	version, _ := os.ReadFile(filepath.Join(l.folder(d), "metadata", "version-hint.text"))
	content, _ := os.ReadFile(filepath.Join(l.folder(d), "metadata", "v"+strings.TrimSpace(string(version))+".metadata.json"))
	if json.Unmarshal(content, &metadata) != nil || len(metadata.Snapshots) == 0 {
		return 0
	}
	n, _ := strconv.Atoi(metadata.Snapshots[len(metadata.Snapshots)-1].Summary["total-records"])
	return n
}

// load fills a table from the data set's Parquet files.
func (b *bench) load(data dataset, query, sink string) error {
	root, err := data.generate()
	if err == nil {
		_, err = b.commandLine(fmt.Sprintf("source { LocalFile { path = %q, file_format_type = parquet } }\ntransform { Sql { query = %q } }\nsink { %s }",
			filepath.Join(root, "parquet"), query, sink))
	}
	return err
}

// icebergToIceberg is the example of that name, on a local disk. The filter keeps half of the rows.
func (b *bench) icebergToIceberg() ([]contender, error) {
	const columns = "select id, customer_id, quantity * 10 as amount, sku, status, quantity, price, weight, created_at, email, note from dual"
	data, from, to := orders(b.rows), lake(filepath.Join(b.serverFolder(), "lake")), lake(b.output())
	if err := cmp.Or(b.load(data, columns, from.sink(data)), b.load(tenRows(), columns, from.sink(tenRows()))); err != nil {
		return nil, err
	}
	afresh := after(func() error { return b.load(tenRows(), columns, to.sink(data)) })
	check := func() error {
		want, err := duckdb.Query(digestQuery(data, data.scan("parquet", data.folder("parquet"))+" WHERE quantity * 10 > 100"))
		if err != nil {
			return err
		}
		got, err := to.digest(data)
		return sameDigest(got, want.Rows[0][0], err)
	}
	filter := `transform { Sql { query = "select * from dual where amount > 100" } }`
	contenders := b.nexus("nexus run", afresh, always(job(from.source(data), to.block(data.table(), "overwrite = true"))+filter), check)
	if !b.withJVM {
		return contenders, nil
	}
	flink := func(source dataset) (cost, error) {
		command, err := b.flinkCommand("BATCH", from.flinkCatalog("lake"), to.flinkCatalog("target"),
			"INSERT OVERWRITE target.shop."+data.table()+" SELECT * FROM lake.shop."+source.table()+" WHERE amount > 100")
		if err != nil {
			return cost{}, err
		}
		return timeCommand(command)
	}
	return append(contenders, contender{"Flink", afresh(func() (cost, error) {
		start, startErr := flink(tenRows())
		spent, err := flink(data)
		return spent.less(start), cmp.Or(startErr, err)
	}), check}), nil
}
