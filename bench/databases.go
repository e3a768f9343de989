package main

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"nexus/internal/duckdb"
	"nexus/internal/testserver"
)

// endpoint is a database, as a job and as a client reach it.
type endpoint struct {
	*sql.DB
	url, driver string
	port        int
	// hash turns eight hexadecimal digits into a number, and ordersTable creates the table.
	hash, ordersTable string
}

func (e endpoint) login() string {
	return fmt.Sprintf("url = %q, driver = %s, user = %s, password = %q", e.url, e.driver, testserver.SQLUser, testserver.SQLPassword)
}

const ordersColumns = `(id BIGINT PRIMARY KEY, customer_id INT, sku VARCHAR(12), status VARCHAR(16), quantity INT, price DECIMAL(12,2),
	weight DOUBLE PRECISION, created_at %s, email VARCHAR(64), note VARCHAR(64))`

func digestQuery(hash, from string) string {
	text := "CONCAT_WS(',', id, customer_id, sku, status, quantity, price, CAST(weight * 1000 AS DECIMAL(9,0)), created_at, email, note)"
	return "SELECT CONCAT(COUNT(*), ' rows, sum ', SUM(" + fmt.Sprintf(hash, "SUBSTR(MD5("+text+"), 1, 8)") + ")) FROM " + from
}

func (e endpoint) digest() (digest string, err error) {
	err = e.QueryRow(digestQuery(e.hash, "orders")).Scan(&digest)
	return digest, err
}

func (e endpoint) run(statements ...string) error {
	for _, statement := range statements {
		if _, err := e.Exec(statement); err != nil {
			return fmt.Errorf("%w in %.200s", err, statement)
		}
	}
	return nil
}

// startMySQL starts 8.0, because Flink CDC cannot read 8.4. It syncs each commit, as by default, and the tables fit into its memory.
func (b *bench) startMySQL() (e endpoint, err error) {
	flags := slices.Concat(testserver.WithGTIDs, []string{
		"--innodb-flush-log-at-trx-commit=1", "--sync-binlog=1", "--innodb-buffer-pool-size=2G", "--innodb-redo-log-capacity=2G", "--secure-file-priv=", "--default-time-zone=+00:00",
	})
	server, err := startServer(b, func(dir string) (*testserver.MySQL, error) {
		return testserver.StartMySQL(dir, testserver.MySQLOptions{Version: testserver.MySQL80, Flags: flags})
	})
	if err != nil {
		return e, err
	}
	e = endpoint{
		url: server.URL("shop") + "?useSSL=false&allowPublicKeyRetrieval=true&rewriteBatchedStatements=true", driver: "com.mysql.cj.jdbc.Driver", port: server.Port,
		hash: "CAST(CONV(%s, 16, 10) AS UNSIGNED)", ordersTable: "CREATE TABLE orders " + fmt.Sprintf(ordersColumns, "DATETIME"),
	}
	if e.DB, err = sql.Open("mysql", server.Source("")); err == nil {
		err = cmp.Or(e.run("CREATE DATABASE shop"), e.Close())
	}
	if err == nil {
		e.DB, err = sql.Open("mysql", server.Source("shop"))
	}
	return e, err
}

func (b *bench) startPostgres() (e endpoint, err error) {
	server, err := startServer(b, testserver.StartPostgres)
	if err != nil {
		return e, err
	}
	e = endpoint{
		url: server.URL("postgres") + "?reWriteBatchedInserts=true", driver: "org.postgresql.Driver",
		hash: "('x' || %s)::bit(32)::bigint", ordersTable: "CREATE TABLE orders " + fmt.Sprintf(ordersColumns, "TIMESTAMP"),
	}
	e.DB, err = sql.Open("pgx", server.Source("postgres"))
	return e, err
}

// shop is a MySQL server with the table orders.
type shop struct {
	*bench
	rows   int
	source endpoint
}

func (b *bench) databaseScenarios() (scenarios []scenario) {
	for _, rows := range []int{b.rows * 2 / 5, 10} {
		s, size := &shop{bench: b, rows: rows}, ""
		if rows == 10 {
			size = ", ten rows"
		}
		scenarios = append(scenarios, scenario{"orders: MySQL to Parquet" + size, rows, s.toParquet},
			scenario{"orders: MySQL to MySQL" + size, rows, func() ([]contender, error) { return s.toDatabase(b.startMySQL) }})
		if rows > 10 {
			scenarios = append(scenarios, scenario{"orders: MySQL to PostgreSQL", rows, func() ([]contender, error) { return s.toDatabase(b.startPostgres) }})
		}
	}
	log := &backlog{shop: shop{bench: b, rows: b.rows * 2 / 5}, changes: b.rows / 5}
	return append(scenarios, scenario{"backlog: read", log.changes, log.readers}, scenario{"backlog: to MySQL", log.changes, log.appliers})
}

// fill loads the data set without the binlog.
func (s *shop) fill(e endpoint) error {
	data := orders(s.rows)
	data.parts = 1
	root, err := data.generate()
	if err != nil {
		return err
	}
	return e.run("DROP TABLE IF EXISTS orders", e.ordersTable, fmt.Sprintf(
		"SET sql_log_bin = 0; LOAD DATA INFILE '%s' INTO TABLE orders FIELDS TERMINATED BY ',' IGNORE 1 LINES; SET sql_log_bin = 1; ANALYZE TABLE orders",
		filepath.Join(root, "csv", "part-0.csv")))
}

func (s *shop) start() (err error) {
	if s.source, err = s.startMySQL(); err != nil {
		return err
	}
	return s.fill(s.source)
}

func (s *shop) matches(digest func() (string, error)) func() error {
	return func() error {
		want, wantErr := s.source.digest()
		got, err := digest()
		if err = cmp.Or(wantErr, err); err == nil && got != want {
			return fmt.Errorf("wrote %s, not %s", got, want)
		}
		return err
	}
}

func (s *shop) capture(options string) string {
	return fmt.Sprintf("source { MySQL-CDC { %s, table-names = [shop.orders]\n%s } }\n", s.source.login(), options)
}

// copiers gives each run a target that reset has emptied. tuned is SeaTunnel's sink.
func (s *shop) copiers(sink, tuned string, reset, check func() error) []contender {
	afresh := func(run func(string) (cost, error), job string) func() (cost, error) {
		return func() (cost, error) {
			if err := reset(); err != nil {
				return cost{}, err
			}
			return run(job)
		}
	}
	job := fmt.Sprintf("source { Jdbc { %s, table_path = shop.orders } }\nsink { %s }", s.source.login(), sink)
	contenders := []contender{
		{"nexus run", afresh(s.commandLine, job), check}, {"Nexus, Go API", afresh(s.library, job), check},
		{"nexus run, MySQL-CDC", afresh(s.commandLine, s.capture("")+"sink { "+sink+" }"), check},
	}
	if !s.withJVM {
		return contenders
	}
	peer := func(where string) func() (cost, error) {
		return afresh(s.seaTunnel, fmt.Sprintf("env { parallelism = 2, job.mode = BATCH }\nsource { Jdbc { %s, table_path = shop.orders, split.size = 100000, %s } }\nsink { %s }",
			s.source.login(), where, tuned))
	}
	if s.rows <= 10 {
		return append(contenders, contender{"SeaTunnel", peer(""), check})
	}
	return append(contenders, contender{"SeaTunnel, less its start", func() (cost, error) {
		start, err := peer(`query = "select * from orders where id < 10"`)()
		if err != nil {
			return start, err
		}
		spent, err := peer("")()
		return spent.less(start), err
	}, check})
}

func (s *shop) toParquet() ([]contender, error) {
	err := s.start()
	sink := fmt.Sprintf("LocalFile { path = %q, file_format_type = parquet, compress_codec = snappy", s.output())
	return s.copiers(sink+" }", sink+fmt.Sprintf(", tmp_path = %q }", filepath.Join(s.scratch, "staged")), func() error { return os.RemoveAll(s.output()) },
		s.matches(func() (string, error) {
			files := "(SELECT * REPLACE (created_at::TIMESTAMP AS created_at) FROM " + orders(0).scan("parquet", s.output(), false) + ")"
			result, err := duckdb.Query("SET TimeZone = 'UTC'; " + digestQuery(duckHash, files))
			if err != nil {
				return "", err
			}
			return result.Rows[0][0], nil
		})), err
}

func (s *shop) toDatabase(start func() (endpoint, error)) ([]contender, error) {
	target, err := start()
	if err = cmp.Or(err, s.start()); err != nil {
		return nil, err
	}
	place := "database = shop, table = orders"
	if target.port == 0 {
		place = "database = postgres, table = public.orders"
	}
	sink := fmt.Sprintf("Jdbc { %s, generate_sink_sql = true, %s", target.login(), place)
	reset := func() error { return target.run("DROP TABLE IF EXISTS orders", target.ordersTable) }
	return s.copiers(sink+" }", sink+", batch_size = 5000 }", reset, s.matches(target.digest)), nil
}
