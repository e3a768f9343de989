package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"nexus/internal/duckdb"
	"nexus/internal/testserver"
)

// warehouse is a ClickHouse server. It is the old version, because only that is a whole server with a client.
type warehouse struct {
	*bench
	*testserver.ClickHouse
	data dataset
	root string
}

func (b *bench) clickHouseScenarios() (scenarios []scenario) {
	add := func(name string, rows int, contenders func(*warehouse) ([]contender, error)) {
		scenarios = append(scenarios, scenario{name, rows, func() (_ []contender, err error) {
			w := &warehouse{bench: b, data: orders(rows)}
			if w.root, err = w.data.generate(); err != nil {
				return nil, err
			}
			if w.ClickHouse, err = startServer(b, testserver.StartOldClickHouse); err != nil {
				return nil, err
			}
			return contenders(w)
		}})
	}
	add("orders: Parquet to ClickHouse", b.rows, (*warehouse).writers)
	add("orders: Parquet to ClickHouse, ten rows", 10, (*warehouse).writers)
	add("orders: ClickHouse to Parquet", b.rows, (*warehouse).readers)
	add("lookup: LRU, 10,000 of 100,000 keys", b.rows/5, (*warehouse).recentKeys)
	add("lookup: ALL, csv to parquet", b.rows, (*warehouse).wholeTable)
	return scenarios
}

func (w *warehouse) ask(statements ...string) (lines []string, err error) {
	for _, sql := range statements {
		if lines, err = w.Ask("default", sql); err != nil {
			break
		}
	}
	return lines, err
}

func (w *warehouse) login(address string) string {
	return fmt.Sprintf("url = %q, username = %s, password = %q", address, w.User, w.Password)
}

// client times clickhouse-client, which reads one file or writes another.
func (w *warehouse) client(sql, redirection string) (cost, error) {
	host, port, _ := strings.Cut(w.Native, ":")
	words, err := testserver.OldClickHouseCommand("clickhouse-client", "--host", host, "--port", port, "--user", w.User, "--password", w.Password, "--query", sql)
	if err != nil {
		return cost{}, err
	}
	return timeCommand(exec.Command("sh", append([]string{"-c", `exec "$@" ` + redirection + ` "$0"`, filepath.Join(w.scratch, "orders.native")}, words...)...))
}

// emptied gives a run a new table, so that none pays for the merges of another.
func (w *warehouse) emptied(run func() (cost, error)) func() (cost, error) {
	return func() (cost, error) {
		_, err := w.ask("DROP TABLE IF EXISTS orders", `CREATE TABLE orders (id Int64, customer_id Int32, sku String, status String, quantity Int32, price Decimal(12, 2),
			weight Float64, created_at DateTime('UTC'), email String, note String) ENGINE = MergeTree() ORDER BY id`)
		if err != nil {
			return cost{}, err
		}
		return run()
	}
}

func (w *warehouse) loadJob(address string) string {
	return fmt.Sprintf("source { LocalFile { path = %q, file_format_type = parquet } }\nsink { Clickhouse { %s, table = orders } }", filepath.Join(w.root, "parquet"), w.login(address))
}

func (w *warehouse) load(address string) func() (cost, error) {
	return w.emptied(func() (cost, error) { return w.commandLine(w.loadJob(address)) })
}

func (w *warehouse) writers() ([]contender, error) {
	const sums = "count(*), sum(id), sum(customer_id * quantity), sum(length(sku) + length(status) + length(email)), max(note), %s"
	want, err := duckdb.Query(fmt.Sprintf("SELECT "+sums+" FROM %s", "sum(price * 100)::BIGINT, sum(epoch(created_at))::BIGINT", w.data.scan("parquet", filepath.Join(w.root, "parquet"), false)))
	if err == nil {
		_, err = w.load(w.HTTP)()
	}
	if err == nil {
		_, err = w.client("SELECT * FROM orders ORDER BY id FORMAT Native", ">")
	}
	check := func() error {
		got, err := w.ask(fmt.Sprintf("SELECT "+sums+" FROM orders", "toInt64(sum(price * 100)), sum(toUInt32(created_at))"))
		if err == nil && got[0] != strings.Join(want.Rows[0], "|") {
			return fmt.Errorf("wrote %s, where the input has %s", got, want.Rows)
		}
		return err
	}
	return []contender{
		{"nexus run", w.load(w.HTTP), check},
		{"Nexus, Go API", w.emptied(func() (cost, error) { return w.library(w.loadJob(w.HTTP)) }), check},
		{"nexus run, native port", w.load("tcp://" + w.Native), check},
		{"clickhouse-client, Native data", w.emptied(func() (cost, error) { return w.client("INSERT INTO orders FORMAT Native", "<") }), check},
	}, err
}

func (w *warehouse) readers() ([]contender, error) {
	want, err := w.data.digest("parquet", filepath.Join(w.root, "parquet"))
	if err == nil {
		_, err = w.load(w.HTTP)()
	}
	if err == nil {
		_, err = w.ask("OPTIMIZE TABLE orders FINAL")
	}
	read := func(address string) func() (cost, error) {
		return func() (cost, error) {
			return w.commandLine(fmt.Sprintf("source { Clickhouse { %s, table_path = orders, server_time_zone = UTC } }\n"+
				"sink { LocalFile { path = %q, file_format_type = parquet, compress_codec = snappy } }", w.login(address), w.output()))
		}
	}
	check := func() error {
		got, err := w.data.digest("parquet", w.output())
		if err == nil && got != want {
			return fmt.Errorf("wrote %s, where the table has %s", got, want)
		}
		return err
	}
	return []contender{
		{"nexus run", read(w.HTTP), check}, {"nexus run, native port", read("tcp://" + w.Native), check},
		{"clickhouse-client, to a Native file", func() (cost, error) { return w.client("SELECT * FROM orders FORMAT Native", ">") }, nil},
	}, err
}

func (w *warehouse) createCustomers() error {
	_, err := w.ask(`CREATE TABLE customers ENGINE = MergeTree() ORDER BY id AS SELECT toInt32(number) AS id, concat('customer ', toString(number)) AS name,
		['gold', 'silver', 'tin'][number % 3 + 1] AS tier FROM system.numbers LIMIT 100000`)
	return err
}

// joined is the job from CSV to Parquet with a lookup, or without one if the plugin is empty.
func (w *warehouse) joined(name, plugin, options string) contender {
	job := conversion{w.data, "csv", "parquet", "snappy", false}.job(filepath.Join(w.root, "csv"), w.output())
	if plugin == "" {
		return contender{name, func() (cost, error) { return w.commandLine(job) }, nil}
	}
	job += fmt.Sprintf("transform { %s { %s, table-name = customers, on { customer_id = id } } }", plugin, options)
	return contender{name, func() (cost, error) { return w.commandLine(job) }, func() error {
		got, err := duckdb.Query("SELECT count(*) FROM " + w.data.scan("parquet", w.output(), false) +
			" WHERE name = 'customer ' || customer_id AND tier = ['gold', 'silver', 'tin'][customer_id % 3 + 1]")
		if err == nil && got.Rows[0][0] != fmt.Sprint(w.data.rows) {
			return fmt.Errorf("%s rows have their customer", got.Rows[0][0])
		}
		return err
	}}
}

func (w *warehouse) wholeTable() ([]contender, error) {
	return []contender{w.joined("nexus run, no lookup", "", ""), w.joined("nexus run", "ClickhouseLookup", w.login(w.HTTP)+", lookup.cache-type = ALL")}, w.createCustomers()
}

func (w *warehouse) recentKeys() ([]contender, error) {
	mySQL, err := w.startMySQL()
	if err == nil {
		err = mySQL.run("CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(20), tier VARCHAR(9))", `SET cte_max_recursion_depth = 100000; INSERT INTO customers
			WITH RECURSIVE r (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n < 99999) SELECT n, CONCAT('customer ', n), ELT(n % 3 + 1, 'gold', 'silver', 'tin') FROM r`)
	}
	contenders := []contender{w.joined("nexus run, ClickHouse", "ClickhouseLookup", w.login(w.HTTP)), w.joined("nexus run, MySQL", "JdbcLookup", mySQL.login())}
	if w.withJVM {
		contenders = append(contenders, contender{"Flink, MySQL", func() (cost, error) {
			start, startErr := w.flinkLookup(mySQL, 1)
			whole, err := w.flinkLookup(mySQL, w.data.rows)
			return whole.less(start), errors.Join(startErr, err)
		}, nil})
	}
	return contenders, cmp.Or(err, w.createCustomers())
}

// flinkLookup reads no file and writes none: it makes up the keys, and prints only the rows that have a wrong customer.
func (w *warehouse) flinkLookup(mySQL endpoint, rows int) (cost, error) {
	command, err := w.flinkCommand("STREAMING",
		fmt.Sprintf(`CREATE TABLE orders (customer_id INT, t AS PROCTIME()) WITH ('connector' = 'datagen', 'number-of-rows' = '%d', 'rows-per-second' = '100000000',
			'fields.customer_id.min' = '0', 'fields.customer_id.max' = '99999')`, rows),
		fmt.Sprintf(`CREATE TABLE customers (id INT, name STRING, tier STRING) WITH ('connector' = 'jdbc', 'url' = '%s', 'table-name' = 'customers', 'username' = '%s',
			'password' = '%s', 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '10000', 'lookup.partial-cache.expire-after-write' = '60s')`,
			mySQL.url, testserver.SQLUser, testserver.SQLPassword),
		"CREATE TABLE wrong (id INT, tier STRING) WITH ('connector' = 'print')",
		`INSERT INTO wrong SELECT o.customer_id, c.tier FROM orders o LEFT JOIN customers FOR SYSTEM_TIME AS OF o.t AS c ON o.customer_id = c.id
			WHERE c.name IS DISTINCT FROM 'customer ' || CAST(o.customer_id AS STRING)`)
	if err != nil {
		return cost{}, err
	}
	printed := filepath.Join(w.scratch, "flink.log")
	spent, err := timeCommand(exec.Command("sh", append([]string{"-c", `exec "$@" > "$0"`, printed}, command.Args...)...))
	if text, _ := os.ReadFile(printed); err == nil && strings.Contains(string(text), "+I[") {
		err = errors.New("some rows have a wrong customer")
	}
	return spent, err
}
