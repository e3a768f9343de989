package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	_ "modernc.org/sqlite" // the client

	"nexus/internal/testserver"
)

func (s *sites) databaseScenarios() (scenarios []scenario) {
	for _, data := range s.dataSets(s.rows / 5) {
		scenarios = append(scenarios,
			s.route(data, s.mySQL, s.parquet, snapshot, seaTunnelPeer), s.route(data, s.mySQL, s.secondMySQL, seaTunnelPeer),
			s.route(data, s.mySQL, s.postgres, only(seaTunnelPeer, "ten rows", "orders")), s.route(data, s.postgres, s.parquet),
			s.route(data, s.parquet, s.sqlite), s.route(data, s.sqlite, s.parquet))
	}
	return scenarios
}

// snapshot reads the table through MySQL-CDC.
func snapshot(r route) []contender {
	return r.nexus("nexus run, MySQL-CDC", r.afresh, always(job(r.mySQLServer().capture(r.data, ""), r.to.store.sink(r.data))), r.check)
}

// database is one as a job and as a client reach it.
type database struct {
	*bench
	*sql.DB
	// login is a job's options, and namespace what comes before the name of a table.
	login, namespace string
	// types spells DuckDB's as the system does.
	types *strings.Replacer
}

func (db *database) source(d dataset) string {
	return fmt.Sprintf("Jdbc { %s, table_path = %s%s }", db.login, db.namespace, d.table())
}

func (db *database) sink(d dataset) string {
	return fmt.Sprintf("Jdbc { %s, generate_sink_sql = true, table = %s }", db.login, d.table())
}

func (db *database) run(statements ...string) error {
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			return fmt.Errorf("%w in %.200s", err, statement)
		}
	}
	return nil
}

func (db *database) columns(d dataset) string {
	return "(" + d.join(func(c column) string { return db.types.Replace(c.name + " " + c.duck) }) + ", PRIMARY KEY (id))"
}

func (db *database) empty(d dataset) error {
	return db.run("DROP TABLE IF EXISTS "+d.table(), "CREATE TABLE "+d.table()+db.columns(d))
}

// each visits the rows of a query as text.
func (db *database) each(query string, visit func([]sql.RawBytes) error) error {
	rows, err := db.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	values, targets := make([]sql.RawBytes, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(targets...); err == nil {
			err = visit(values)
		}
	}
	return cmp.Or(err, rows.Err())
}

func (db *database) digest(d dataset) (string, error) { return db.digestOfTables(d, d.table()) }

// digestOfTables writes NULL as nothing, since no data set has an empty string.
func (db *database) digestOfTables(d dataset, tables ...string) (string, error) {
	return db.dumped(d, "csv", func(path string) error {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		out, fields := csv.NewWriter(file), strings.Split(d.join(func(c column) string { return c.name }), ", ")
		err = out.Write(fields)
		for _, name := range tables {
			err = errors.Join(err, db.each("SELECT * FROM "+name, func(values []sql.RawBytes) error {
				for i, value := range values {
					fields[i] = string(value)
				}
				return out.Write(fields)
			}))
		}
		out.Flush()
		return errors.Join(err, out.Error(), file.Close())
	})
}

// halfOf selects about half of the rows by their key.
func halfOf(d dataset, which int) string {
	middle := fmt.Sprint(d.rows / 2)
	if d.columns[0].duck == "VARCHAR" {
		middle = "'8'"
	}
	return fmt.Sprintf("SELECT * FROM %s WHERE id %s %s", d.table(), []string{"<", ">="}[which], middle)
}

func (db *database) readers(d dataset) []bareClient {
	return []bareClient{{"two SELECTs", inProcess(2, func(which int) error { return db.each(halfOf(d, which), func([]sql.RawBytes) error { return nil }) })}}
}

func serverLogin(url, driver string) string {
	return fmt.Sprintf("url = %q, driver = %s, user = %s, password = %q", url, driver, testserver.SQLUser, testserver.SQLPassword)
}

type mySQL struct {
	database
	url  string
	port int
}

func (s *sites) mySQLServer() *mySQL { return s.mySQL.store.(*mySQL) }

// startMySQL starts 8.0, because Flink CDC cannot read 8.4. It syncs each commit, as by default, and the tables fit into its memory.
func (b *bench) startMySQL() (store, error) {
	flags := slices.Concat(testserver.WithGTIDs, []string{
		"--innodb-flush-log-at-trx-commit=1", "--sync-binlog=1", "--innodb-buffer-pool-size=2G", "--innodb-redo-log-capacity=2G", "--secure-file-priv=", "--default-time-zone=+00:00",
	})
	server, err := startServer(b, func(dir string) (*testserver.MySQL, error) {
		return testserver.StartMySQL(dir, testserver.MySQLOptions{Version: testserver.MySQL80, Flags: flags})
	})
	if err != nil {
		return nil, err
	}
	m := &mySQL{url: server.URL("shop") + "?useSSL=false&allowPublicKeyRetrieval=true&rewriteBatchedStatements=true", port: server.Port}
	m.database = database{bench: b, login: serverLogin(m.url, "com.mysql.cj.jdbc.Driver"), namespace: "shop.",
		types: strings.NewReplacer("body VARCHAR", "body MEDIUMTEXT", "VARCHAR", "VARCHAR(64)", "TIMESTAMP", "DATETIME")}
	if m.DB, err = sql.Open("mysql", server.Source("")); err == nil {
		err = cmp.Or(m.run("CREATE DATABASE shop CHARACTER SET utf8mb4"), m.Close())
	}
	if err == nil {
		m.DB, err = sql.Open("mysql", server.Source("shop"))
	}
	return m, err
}

func (m *mySQL) capture(d dataset, options string) string {
	return fmt.Sprintf("MySQL-CDC { %s, table-names = [shop.%s]\n%s }", m.login, d.table(), options)
}

// loadData loads both halves at once, each with a statement that is spelled around the LOAD DATA.
func (m *mySQL) loadData(d dataset, around string) timed {
	return inProcess(2, func(which int) error {
		path, err := d.half(which)
		if err != nil {
			return err
		}
		return m.run(fmt.Sprintf(around, fmt.Sprintf("LOAD DATA INFILE '%s' INTO TABLE %s CHARACTER SET utf8mb4", path, d.table())))
	})
}

func (m *mySQL) load(d dataset) error {
	_, err := m.loadData(d, "SET sql_log_bin = 0; %s; SET sql_log_bin = 1")()
	return cmp.Or(err, m.run("SET sql_log_bin = 0; ANALYZE TABLE "+d.table()+"; SET sql_log_bin = 1"))
}

// withHalves makes the files before the clock starts.
func withHalves(d dataset, run timed) timed {
	return after(func() error {
		_, err := d.half(0)
		return err
	})(run)
}

func (m *mySQL) writers(d dataset) []bareClient {
	return []bareClient{{"two LOAD DATAs", withHalves(d, m.loadData(d, "%s"))}}
}

type postgres struct {
	database
	address string
}

func (b *bench) startPostgres() (store, error) {
	server, err := startServer(b, testserver.StartPostgres)
	if err != nil {
		return nil, err
	}
	p := &postgres{address: server.Source("postgres"), database: database{
		bench: b, login: serverLogin(server.URL("postgres")+"?reWriteBatchedInserts=true", "org.postgresql.Driver"), namespace: "postgres.public.",
		types: strings.NewReplacer("VARCHAR", "TEXT", "DOUBLE", "DOUBLE PRECISION"),
	}}
	p.DB, err = sql.Open("pgx", p.address)
	return p, err
}

func (p *postgres) onTwoConnections(work func(ctx context.Context, conn *pgconn.PgConn, which int) error) timed {
	return inProcess(2, func(which int) error {
		ctx := context.Background()
		conn, err := pgconn.Connect(ctx, strings.Split(p.address, "&default_query_exec_mode")[0])
		if err != nil {
			return err
		}
		return errors.Join(work(ctx, conn, which), conn.Close(ctx))
	})
}

func (p *postgres) readers(d dataset) []bareClient {
	return []bareClient{{"two COPYs", p.onTwoConnections(func(ctx context.Context, conn *pgconn.PgConn, which int) error {
		_, err := conn.CopyTo(ctx, io.Discard, "COPY ("+halfOf(d, which)+") TO STDOUT (FORMAT binary)")
		return err
	})}}
}

func (p *postgres) writers(d dataset) []bareClient {
	return []bareClient{{"two COPYs", withHalves(d, p.onTwoConnections(func(ctx context.Context, conn *pgconn.PgConn, which int) error {
		path, _ := d.half(which) // it has been made
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = conn.CopyFrom(ctx, file, "COPY "+d.table()+" FROM STDIN")
		return err
	}))}}
}

type sqlite struct{ database }

func (b *bench) openSQLite() (store, error) {
	dir, err := b.newServerFolder()
	path := filepath.Join(dir, "shop.db")
	s := &sqlite{database{bench: b, login: fmt.Sprintf("url = %q", "jdbc:sqlite:"+path), types: strings.NewReplacer("id BIGINT", "id INTEGER", "VARCHAR", "TEXT")}}
	if err == nil {
		s.DB, err = sql.Open("sqlite", path)
	}
	return s, err
}

func (s *sqlite) writers(d dataset) []bareClient {
	return []bareClient{{"one prepared INSERT", withHalves(d, inProcess(1, func(int) error {
		transaction, err := s.Begin()
		if err != nil {
			return err
		}
		insert, err := transaction.Prepare("INSERT INTO " + d.table() + " VALUES (" + d.join(func(column) string { return "?" }) + ")")
		if err != nil {
			return errors.Join(err, transaction.Rollback())
		}
		defer insert.Close()
		values := make([]any, len(d.columns))
		for which := 0; which < 2 && err == nil; which++ {
			path, _ := d.half(which) // it has been made
			err = eachLine(path, func(line []byte) error {
				for i, value := range bytes.Split(line, []byte("\t")) {
					if values[i] = string(value); string(value) == `\N` {
						values[i] = nil
					}
				}
				_, err := insert.Exec(values...)
				return err
			})
		}
		return errors.Join(err, transaction.Commit())
	}))}}
}
