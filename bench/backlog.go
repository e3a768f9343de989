package main

import (
	"cmp"
	"fmt"
)

// backlog is changes to orders that wait in the binlog: half updates, three tenths inserts and a
// fifth deletes, one to a statement and a hundred to a transaction. The rows -1 and -2 open and close it.
type backlog struct {
	shop
	changes int
	file    string
	offset  int64
}

func (l *backlog) write() error {
	if err := l.start(); err != nil {
		return err
	}
	// Each change takes another row, by a step that shares no factor with their number.
	procedure := fmt.Sprintf(`CREATE PROCEDURE churn() BEGIN DECLARE i, k BIGINT DEFAULT 0;
		INSERT INTO orders (id) VALUES (-1);
		WHILE i < %d DO
			IF i %% 100 = 0 THEN START TRANSACTION; END IF;
			SET k = i * 1299709 %% %d;
			IF i %% 10 < 5 THEN UPDATE orders SET status = 'changed', quantity = quantity + 1 WHERE id = k;
			ELSEIF i %% 10 < 8 THEN INSERT INTO orders VALUES (%[2]d + i, k %% 100000, CONCAT('SKU-', LEFT(MD5(i), 8)), 'new', i %% 20, k / 100, k / 1000,
				'2025-01-01' + INTERVAL k SECOND, CONCAT('user', k, '@example.com'), LEFT(SHA2(i, 256), 53));
			ELSE DELETE FROM orders WHERE id = k; END IF;
			SET i = i + 1;
		END WHILE;
		COMMIT; INSERT INTO orders (id) VALUES (-2); END`, l.changes, l.rows)
	var ignored string
	if err := l.source.run(procedure); err != nil {
		return err
	}
	if err := l.source.QueryRow("SHOW MASTER STATUS").Scan(&l.file, &l.offset, &ignored, &ignored, &ignored); err != nil {
		return err
	}
	return l.source.run("CALL churn()")
}

func (l *backlog) job(sink string) string {
	return l.capture(fmt.Sprintf("startup.mode = specific, startup.specific-offset.file = %q, startup.specific-offset.pos = %d", l.file, l.offset)) + "sink { " + sink + " }"
}

func (l *backlog) readers() ([]contender, error) {
	err := l.write()
	job := l.job(fmt.Sprintf("Assert { rules.row_rules = [{ rule_type = MIN_ROW, rule_value = %d }, { rule_type = MAX_ROW, rule_value = %[1]d }] }", l.changes*3/2+2))
	contenders := []contender{
		{name: "nexus run", run: func() (cost, error) { return l.commandLine(job) }},
		{name: "Nexus, Go API", run: func() (cost, error) { return l.library(job) }},
	}
	if l.withJVM {
		contenders = append(contenders, contender{name: "Flink CDC, less its start", run: l.flinkRead})
	}
	return contenders, err
}

func (l *backlog) appliers() ([]contender, error) {
	target, err := l.startMySQL()
	if err = cmp.Or(err, l.write()); err != nil {
		return nil, err
	}
	afresh := func(run func() (cost, error)) func() (cost, error) {
		return func() (cost, error) {
			if err := l.fill(target); err != nil {
				return cost{}, err
			}
			return run()
		}
	}
	job, check := l.job(fmt.Sprintf("Jdbc { %s, table = orders }", target.login())), l.matches(target.digest)
	contenders := []contender{
		{"nexus run", afresh(func() (cost, error) { return l.commandLine(job) }), check},
		{"Nexus, Go API", afresh(func() (cost, error) { return l.library(job) }), check},
	}
	if l.withJVM {
		contenders = append(contenders, contender{"Flink CDC, less its start", afresh(func() (cost, error) { return l.flinkApply(target) }), check})
	}
	return contenders, nil
}
