package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"nexus/internal/duckdb"
	"nexus/internal/pyiceberg"
)

const duckHash = "('0x' || %s)::BIGINT"

func (b *bench) icebergScenarios() []scenario {
	s, few := &shop{bench: b, rows: b.rows * 2 / 5}, &shop{bench: b, rows: 10}
	log := &backlog{shop: *s, changes: b.rows / 5}
	return []scenario{
		{"orders: MySQL to Iceberg", s.rows, s.toIceberg}, {"orders: MySQL to Iceberg, ten rows", few.rows, few.toIceberg},
		{"backlog: to Iceberg", log.changes, log.toIceberg}, {"orders: Iceberg, filter, overwrite Iceberg", b.rows, b.icebergToIceberg},
	}
}

// lake is a Hadoop catalog in a folder, with the namespace shop.
type lake string

func (l lake) block(table, options string) string {
	return fmt.Sprintf("Iceberg { catalog_name = lake, iceberg.catalog.config { type = hadoop, warehouse = %q }, namespace = shop, table = %s\n%s }", "file://"+l, table, options)
}

func (l lake) flinkCatalog(name string) string {
	return fmt.Sprintf("CREATE CATALOG %s WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = 'file://%s')", name, l)
}

func (l lake) orders() string { return filepath.Join(string(l), "shop", "orders") }

// digest has PyIceberg read the table orders.
func (l lake) digest() (string, error) {
	results, err := pyiceberg.Run(pyiceberg.Query{Folder: l.orders(), SQL: digestQuery(duckHash, "(SELECT * REPLACE (created_at::TIMESTAMP AS created_at) FROM t)")})
	if err != nil {
		return "", err
	}
	return results[0][0], nil
}

// records is how many rows the data files of orders have, or 0 while its metadata is being written.
func (l lake) records() int {
	var metadata struct {
		Snapshots []struct{ Summary map[string]string }
	}
	version, _ := os.ReadFile(filepath.Join(l.orders(), "metadata", "version-hint.text"))
	content, _ := os.ReadFile(filepath.Join(l.orders(), "metadata", "v"+strings.TrimSpace(string(version))+".metadata.json"))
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

func (s *shop) toIceberg() ([]contender, error) {
	target, err := lake(s.output()), s.start()
	sink := target.block("orders", "")
	return s.copiers(sink, sink, func() error { return os.RemoveAll(s.output()) }, s.matches(target.digest)), err
}

func (l *backlog) toIceberg() ([]contender, error) {
	target := lake(l.output())
	sink, check := target.block("orders", "iceberg.table.primary-keys = id"), l.matches(target.digest)
	afresh := func(run func(string) (cost, error), job string) func() (cost, error) {
		return func() (cost, error) {
			if err := l.load(orders(l.rows), "select * from dual", sink); err != nil {
				return cost{}, err
			}
			return run(job)
		}
	}
	if err := l.write(); err != nil {
		return nil, err
	}
	job := l.job(sink)
	streaming := "env { job.mode = STREAMING, checkpoint.interval = 2000 }\n" + strings.Replace(job, "startup.mode", "stop.mode = latest, startup.mode", 1)
	contenders := []contender{
		{"nexus run", afresh(l.commandLine, job), check}, {"Nexus, Go API", afresh(l.library, job), check},
		{"nexus run, STREAMING", afresh(l.commandLine, streaming), check},
	}
	if !l.withJVM {
		return contenders, nil
	}
	committed := func(log string, id int) bool {
		const writingTenths, ends = 8, 2
		return printed(log, id) && (id == -1 || target.records() >= l.rows+l.changes*writingTenths/10+ends)
	}
	flink := func(string) (cost, error) {
		return l.flink(committed, func() error { return nil }, target.flinkCatalog("lake"), createEnds,
			"EXECUTE STATEMENT SET BEGIN "+printEnds+"; INSERT INTO lake.shop.orders /*+ OPTIONS('upsert-enabled' = 'true') */ SELECT * FROM orders; END")
	}
	return append(contenders, contender{"Flink CDC, less its start", afresh(flink, ""), func() error {
		path, err := l.writeJob(job) // PyIceberg reads no equality deletes
		if err == nil {
			_, err = timeCommand(exec.Command(l.binary, "iceberg", "compact", "-c", path))
		}
		return cmp.Or(err, check())
	}}), nil
}

// icebergToIceberg is the example of that name, on a local disk. The filter keeps half of the rows.
func (b *bench) icebergToIceberg() ([]contender, error) {
	const columns = "select id, customer_id, quantity * 10 as amount, sku, status, quantity, price, weight, created_at, email, note from dual"
	from, to := lake(filepath.Join(b.serverFolder(), "lake")), lake(b.output())
	if err := cmp.Or(b.load(orders(b.rows), columns, from.block("orders", "")), b.load(orders(10), columns, from.block("few", ""))); err != nil {
		return nil, err
	}
	afresh := func(run func(string) (cost, error), job string) func() (cost, error) {
		return func() (cost, error) {
			if err := b.load(orders(10), columns, to.block("orders", "")); err != nil {
				return cost{}, err
			}
			return run(job)
		}
	}
	check := func() error {
		want, wantErr := duckdb.Query(digestQuery(duckHash, fmt.Sprintf("read_parquet(%s) WHERE amount > 100", duckdb.Quote(from.orders()+"/data/*.parquet"))))
		got, err := to.digest()
		if err = cmp.Or(wantErr, err); err == nil && got != want.Rows[0][0] {
			return fmt.Errorf("wrote %s, not %s", got, want.Rows[0][0])
		}
		return err
	}
	job := fmt.Sprintf("source { %s }\ntransform { Sql { query = \"select * from orders where amount > 100\" } }\nsink { %s }",
		from.block("orders", ""), to.block("orders", "overwrite = true"))
	contenders := []contender{{"nexus run", afresh(b.commandLine, job), check}, {"Nexus, Go API", afresh(b.library, job), check}}
	if !b.withJVM {
		return contenders, nil
	}
	flink := func(table string) (cost, error) {
		command, err := b.flinkCommand("BATCH", from.flinkCatalog("lake"), to.flinkCatalog("target"),
			"INSERT OVERWRITE target.shop.orders SELECT * FROM lake.shop."+table+" WHERE amount > 100")
		if err != nil {
			return cost{}, err
		}
		return timeCommand(command)
	}
	return append(contenders, contender{"Flink, less its start", func() (cost, error) {
		start, err := afresh(flink, "few")()
		if err != nil {
			return start, err
		}
		spent, err := flink("orders")
		return spent.less(start), err
	}, check}), nil
}
