package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"nexus/internal/testserver"
)

func (b *bench) verifyScenarios() []scenario {
	s := &shop{bench: b, rows: b.rows * 2 / 5}
	scenarios := []scenario{
		{"verify: MySQL to MySQL", s.rows, func() ([]contender, error) { return s.verifyDatabase(b.startMySQL) }},
		{"verify: MySQL to PostgreSQL", s.rows, func() ([]contender, error) { return s.verifyDatabase(b.startPostgres) }},
	}
	for _, from := range []struct {
		name  string
		rows  int
		start func() (source string, err error)
	}{
		{"MySQL", s.rows, func() (string, error) {
			err := s.start()
			return s.capture(""), err
		}},
		{"CSV", b.rows, func() (string, error) {
			root, err := orders(b.rows).generate()
			return fmt.Sprintf("source { LocalFile { path = %q, file_format_type = csv, %s } }\n", filepath.Join(root, "csv"), orders(b.rows).schema()), err
		}},
	} {
		scenarios = append(scenarios,
			scenario{"verify: " + from.name + " to Iceberg", from.rows, func() ([]contender, error) { return b.verifyIceberg(from.start) }},
			scenario{"verify: " + from.name + " to ClickHouse", from.rows, func() ([]contender, error) { return b.verifyClickHouse(from.start) }})
	}
	return scenarios
}

// copyAndVerify has each copy, into a target that reset has emptied, followed by its proof.
func (b *bench) copyAndVerify(job string, reset func() error) []contender {
	return []contender{
		{name: "nexus run", run: func() (cost, error) {
			if err := reset(); err != nil {
				return cost{}, err
			}
			return b.commandLine(job)
		}},
		{name: "nexus verify", run: func() (cost, error) { return b.verify(job, "no differences") }},
	}
}

// verify times a comparison that must end in a verdict.
func (b *bench) verify(job, verdict string) (cost, error) {
	path, err := b.writeJob(job)
	if err != nil {
		return cost{}, err
	}
	command, start := exec.Command(b.binary, "verify", "-c", path), time.Now()
	output, err := command.CombinedOutput()
	if !bytes.Contains(output, []byte("\n"+verdict+", in")) {
		return cost{}, errors.Join(fmt.Errorf("want %s in:\n%s", verdict, output), err)
	}
	process := command.ProcessState
	return costOf(process, time.Since(start)), nil
}

// unequal verifies a target against a source of which a transform has changed some prices.
func (s *shop) unequal(name, job, which, verdict string) contender {
	job += fmt.Sprintf(`
		transform { Sql { query = """select id, customer_id, sku, status, quantity, case when %s then price + 1 else price end as price,
			weight, created_at, email, note from dual""" } }`, which)
	return contender{name: "nexus verify, " + name, run: func() (cost, error) { return s.verify(job, verdict) }}
}

func (s *shop) verifyDatabase(start func() (endpoint, error)) ([]contender, error) {
	target, err := start()
	if err = cmp.Or(err, s.start()); err != nil {
		return nil, err
	}
	job := s.capture("") + fmt.Sprintf("sink { Jdbc { %s, table = orders } }", target.login())
	return append(s.copyAndVerify(job, func() error { return target.run("DROP TABLE IF EXISTS orders", target.ordersTable) }),
		s.unequal("one value differs", job, "id = 7", "1 difference"), s.unequal("all rows differ", job, "true", fmt.Sprint(s.rows, " differences"))), nil
}

func (b *bench) verifyIceberg(start func() (string, error)) ([]contender, error) {
	source, err := start()
	warehouse := filepath.Join(b.serverFolder(), "warehouse")
	sink := fmt.Sprintf("sink { Iceberg { iceberg.catalog.config { type = hadoop, warehouse = %q }, table = orders } }", warehouse)
	return b.copyAndVerify(source+sink, func() error { return os.RemoveAll(warehouse) }), err
}

func (b *bench) verifyClickHouse(start func() (string, error)) ([]contender, error) {
	server, err := startServer(b, testserver.StartOldClickHouse)
	if err != nil {
		return nil, err
	}
	source, err := start()
	w := &warehouse{bench: b, ClickHouse: server}
	return b.copyAndVerify(source+"sink { Clickhouse { "+w.login(w.HTTP)+", table = orders } }", func() error {
		_, err := w.ask("DROP TABLE IF EXISTS orders")
		return err
	}), err
}
