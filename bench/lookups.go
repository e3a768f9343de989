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

func (s *sites) lookupScenarios() []scenario {
	on := func(name string, data dataset, contenders func(lookups) []contender) scenario {
		return scenario{name, data.rows, func() ([]contender, error) {
			l := lookups{s, data}
			if err := l.createCustomers(); err != nil {
				return nil, err
			}
			return contenders(l), nil
		}}
	}
	return []scenario{
		on("lookup: LRU, 10,000 of 100,000 keys", orders(s.rows/5), lookups.recentKeys),
		on("lookup: LRU, 10,000 of 100,000 text keys", textKeys(s.rows/20), lookups.recentKeys),
		on("lookup: ALL, csv to parquet", orders(s.rows), lookups.wholeTable),
	}
}

// lookups joins a data set, on its way from CSV to Parquet, with 100,000 customers.
type lookups struct {
	*sites
	data dataset
}

// customer spells the id of customer n in DuckDB and in MySQL, and its type there and in ClickHouse.
func (l lookups) customer() (id, mySQLType, clickHouseType string) {
	if l.data.columns[1].duck == "VARCHAR" {
		return "concat('customer-', left(md5(concat('c', n)), 12))", "VARCHAR(21)", "String"
	}
	return "n", "INT", "Int32"
}

const customerCount = 100_000

func (l lookups) createCustomers() error {
	_, err := l.data.generate()
	if err = cmp.Or(err, l.use(l.mySQL, l.clickHouse)); err != nil {
		return err
	}
	id, mySQLType, clickHouseType := l.customer()
	mySQL, warehouse := l.mySQLServer(), l.warehouse()
	err = mySQL.run("DROP TABLE IF EXISTS customers", "CREATE TABLE customers (id "+mySQLType+" PRIMARY KEY, name VARCHAR(20), tier VARCHAR(9))",
		fmt.Sprintf(`SET cte_max_recursion_depth = %d; INSERT INTO customers WITH RECURSIVE r (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM r WHERE n + 1 < %[1]d)
			SELECT %s, CONCAT('customer ', n), ELT(n %% 3 + 1, 'gold', 'silver', 'tin') FROM r`, customerCount, id))
	if err == nil {
		err = warehouse.run("DROP TABLE IF EXISTS customers", "CREATE TABLE customers (id "+clickHouseType+", name String, tier String) ENGINE = MergeTree() ORDER BY id")
	}
	if err == nil {
		_, err = l.commandLine("env { parallelism = 1 }\n" + job("Jdbc { "+mySQL.login+", table_path = shop.customers }", "Clickhouse { "+warehouse.login()+", table = customers }"))
	}
	return err
}

func (l lookups) copyJob() string {
	return job(localFiles{l.bench, "csv"}.source(l.data), localFiles{l.bench, "parquet"}.sink(l.data))
}

func (l lookups) joined(name, plugin, options string) []contender {
	return l.nexus(name, asItIs, always(l.copyJob()+fmt.Sprintf("transform { %s { %s, table-name = customers, on { customer_id = id } } }", plugin, options)), func() error {
		id, _, _ := l.customer()
		got, err := duckdb.Query(fmt.Sprintf(`SELECT count(*) FROM %s JOIN range(%d) r(n) ON customer_id = %s
			WHERE name = 'customer ' || n AND tier = ['gold', 'silver', 'tin'][n %% 3 + 1]`, l.data.scan("parquet", l.output()), customerCount, id))
		if err == nil && got.Rows[0][0] != fmt.Sprint(l.data.rows) {
			return fmt.Errorf("%s rows have their customer", got.Rows[0][0])
		}
		return err
	})
}

func (l lookups) wholeTable() []contender {
	return append(l.nexus("nexus run, no lookup", asItIs, always(l.copyJob()), nil), l.joined("nexus run", "ClickhouseLookup", l.warehouse().login()+", lookup.cache-type = ALL")...)
}

func (l lookups) recentKeys() []contender {
	contenders := append(l.joined("nexus run, MySQL", "JdbcLookup", l.mySQLServer().login), l.joined("nexus run, ClickHouse", "ClickhouseLookup", l.warehouse().login())...)
	if !l.withJVM || l.data.name != "orders" {
		return contenders
	}
	return append(contenders, contender{"Flink, MySQL", func() (cost, error) {
		start, startErr := l.flink(1)
		whole, err := l.flink(l.data.rows)
		return whole.less(start), errors.Join(startErr, err)
	}, nil})
}

// flink reads no file and writes none: it makes up the keys, and prints only the rows that have a wrong customer.
func (l lookups) flink(rows int) (cost, error) {
	command, err := l.flinkCommand("STREAMING",
		fmt.Sprintf(`CREATE TABLE orders (customer_id INT, t AS PROCTIME()) WITH ('connector' = 'datagen', 'number-of-rows' = '%d', 'rows-per-second' = '100000000',
			'fields.customer_id.min' = '0', 'fields.customer_id.max' = '99999')`, rows),
		fmt.Sprintf(`CREATE TABLE customers (id INT, name STRING, tier STRING) WITH ('connector' = 'jdbc', 'url' = '%s', 'table-name' = 'customers', 'username' = '%s',
			'password' = '%s', 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '10000', 'lookup.partial-cache.expire-after-write' = '60s')`,
			l.mySQLServer().url, testserver.SQLUser, testserver.SQLPassword),
		"CREATE TABLE wrong (id INT, tier STRING) WITH ('connector' = 'print')",
		`INSERT INTO wrong SELECT o.customer_id, c.tier FROM orders o LEFT JOIN customers FOR SYSTEM_TIME AS OF o.t AS c ON o.customer_id = c.id
			WHERE c.name IS DISTINCT FROM 'customer ' || CAST(o.customer_id AS STRING)`)
	if err != nil {
		return cost{}, err
	}
	printed := filepath.Join(l.scratch, "flink.log")
	spent, err := timeCommand(exec.Command("sh", append([]string{"-c", `exec "$@" > "$0"`, printed}, command.Args...)...))
	if text, _ := os.ReadFile(printed); err == nil && strings.Contains(string(text), "+I[") {
		err = errors.New("some rows have a wrong customer")
	}
	return spent, err
}
