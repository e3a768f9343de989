package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"nexus/internal/testserver"
)

func (s *sites) clickHouseScenarios() (scenarios []scenario) {
	for _, data := range append([]dataset{tenRows(), orders(s.rows)}, s.untuned()...) {
		native := only(onTheNativePort, "orders")
		scenarios = append(scenarios, s.route(data, s.parquet, s.clickHouse, native), s.route(data, s.clickHouse, s.parquet, native))
	}
	return scenarios
}

func onTheNativePort(r route) []contender {
	w := r.warehouse()
	return r.nexus("nexus run, native port", r.afresh, always(strings.Replace(r.job(), `"`+w.HTTP, `"tcp://`+w.Native, 1)), r.check)
}

// warehouse is a ClickHouse server. It is the old version, because only that is a whole server with a client.
type warehouse struct {
	*bench
	*testserver.ClickHouse
	// digests are by the server's own hash of some rows, which is much quicker to have.
	digests map[string]string
}

func (s *sites) warehouse() warehouse { return s.clickHouse.store.(warehouse) }

func (b *bench) startClickHouse() (store, error) {
	server, err := startServer(b, testserver.StartOldClickHouse)
	return warehouse{b, server, map[string]string{}}, err
}

func (w warehouse) run(statements ...string) error {
	for _, sql := range statements {
		if _, err := w.Ask("default", sql); err != nil {
			return err
		}
	}
	return nil
}

func (w warehouse) login() string {
	return fmt.Sprintf("url = %q, username = %s, password = %q", w.HTTP, w.User, w.Password)
}

func (w warehouse) source(d dataset) string {
	return fmt.Sprintf("Clickhouse { %s, table_path = %s, server_time_zone = UTC }", w.login(), d.table())
}

func (w warehouse) sink(d dataset) string {
	return fmt.Sprintf("Clickhouse { %s, table = %s }", w.login(), d.table())
}

var clickHouseTypes = strings.NewReplacer("BIGINT", "Int64", "INTEGER", "Int32", "VARCHAR", "String", "DECIMAL", "Decimal", "DOUBLE", "Float64", "TIMESTAMP", "DateTime('UTC')", "DATE", "Date")

func nullable(c column) bool { return strings.HasPrefix(c.value, "CASE") }

// empty makes a new table, so that no run pays for the merges of another.
func (w warehouse) empty(d dataset) error {
	return w.run("DROP TABLE IF EXISTS "+d.table(), "CREATE TABLE "+d.table()+" ("+d.join(func(c column) string {
		if nullable(c) {
			return c.name + " Nullable(" + clickHouseTypes.Replace(c.duck) + ")"
		}
		return c.name + " " + clickHouseTypes.Replace(c.duck)
	})+") ENGINE = MergeTree() ORDER BY id")
}

// client times clickhouse-client, which reads a file or writes one.
func (w warehouse) client(sql, redirection, path string) (cost, error) {
	host, port, _ := strings.Cut(w.Native, ":")
	words, err := testserver.OldClickHouseCommand("clickhouse-client", "--host", host, "--port", port, "--user", w.User, "--password", w.Password, "--query", sql)
	if err != nil {
		return cost{}, err
	}
	return timeCommand(exec.Command("sh", append([]string{"-c", `exec "$@" ` + redirection + ` "$0"`, path}, words...)...))
}

func (w warehouse) digest(d dataset) (string, error) {
	hash, err := w.Ask("default", "SELECT count(), sum(cityHash64("+d.join(func(c column) string {
		if nullable(c) || strings.HasPrefix(c.duck, "DECIMAL") {
			return "ifNull(toString(" + c.name + "), '')"
		}
		return c.name
	})+")) FROM "+d.table())
	if err != nil {
		return "", err
	}
	if w.digests[hash[0]] == "" {
		w.digests[hash[0]], err = w.dumped(d, "json", func(path string) error {
			_, err := w.client("SELECT "+d.join(func(c column) string { return c.name })+" FROM "+d.table()+" FORMAT JSONEachRow", ">", path)
			return err
		})
	}
	return w.digests[hash[0]], err
}

func (w warehouse) readers(d dataset) []bareClient {
	return []bareClient{{"clickhouse-client, to a Native file", func() (cost, error) {
		return w.client("SELECT * FROM "+d.table()+" FORMAT Native", ">", filepath.Join(filepath.Dir(w.Log), "read.native"))
	}}}
}

// load leaves no merge to run beside the readers.
func (w warehouse) load(d dataset) error {
	if _, err := w.commandLine(job(localFiles{w.bench, "parquet"}.source(d), w.sink(d))); err != nil {
		return err
	}
	return w.run("OPTIMIZE TABLE " + d.table() + " FINAL")
}

func (w warehouse) writers(d dataset) []bareClient {
	native := filepath.Join(filepath.Dir(w.Log), d.table()+".native")
	export := after(func() error {
		if _, err := os.Stat(native); err == nil {
			return nil
		}
		_, err := w.commandLine(job(localFiles{w.bench, "parquet"}.source(d), w.sink(d)))
		if err == nil {
			_, err = w.client("SELECT * FROM "+d.table()+" ORDER BY id FORMAT Native", ">", native)
		}
		err = cmp.Or(err, w.empty(d))
		syscall.Sync()
		return err
	})
	return []bareClient{{"clickhouse-client, Native data", export(func() (cost, error) { return w.client("INSERT INTO "+d.table()+" FORMAT Native", "<", native) })}}
}
