package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"
)

// backlog is changes to orders that wait in the binlog: half updates, three tenths inserts and a
// fifth deletes, one to a statement. The rows -1 and -2 open and close it.
type backlog struct {
	*sites
	name                    string
	data                    dataset
	changes, perTransaction int

	file   string
	offset int64
	// want is the digest of the table after the changes.
	want string
}

// backlogScenarios has each backlog read while it is the end of the binlog.
func (s *sites) backlogScenarios() []scenario {
	of := func(name string, changes, perTransaction int) *backlog {
		data := ordersInOneFile(2*changes + 1) // so that no other path has this table
		return &backlog{sites: s, name: name, data: data, changes: changes, perTransaction: perTransaction}
	}
	single, short, long := of("single-row transactions", s.rows/50, 1), of("short backlog", s.rows/25, 100), of("backlog", s.rows/10, 100)
	return []scenario{
		single.scenario("read", single.readers), single.scenario("to MySQL", single.toMySQL), single.scenario("to Iceberg", single.toIceberg),
		short.scenario("to MySQL", short.toMySQL), long.scenario("read", long.readers), long.scenario("to Iceberg", long.toIceberg),
	}
}

func (l *backlog) scenario(name string, contenders func() ([]contender, error)) scenario {
	return scenario{l.name + ": " + name, l.changes, func() ([]contender, error) {
		if l.file == "" {
			if err := l.write(); err != nil {
				return nil, err
			}
		}
		return contenders()
	}}
}

// Change i takes the row k, by a step that shares no factor with the number of rows.
const changedRow = "i * 1299709 %% %d"

const insertedRow = `%d + i, k %% 100000, CONCAT('SKU-', LEFT(MD5(i), 8)), 'new', i %% 20, k / 100, k / 1000,
	'2025-01-01' + INTERVAL k SECOND, CONCAT('user', k, '@example.com'), LEFT(SHA2(i, 256), 53)`

func (l *backlog) write() error {
	if err := (route{l.sites, l.data, l.mySQL, l.mySQL}).open(); err != nil {
		return err
	}
	source, ignored := l.mySQLServer(), ""
	delete(l.mySQL.holds, l.data.table())
	err := source.run("DROP PROCEDURE IF EXISTS churn", fmt.Sprintf(`CREATE PROCEDURE churn() BEGIN DECLARE i, k BIGINT DEFAULT 0;
		INSERT INTO %s (id) VALUES (-1);
		WHILE i < %d DO
			IF i %% %d = 0 THEN START TRANSACTION; END IF;
			SET k = %s;
			IF i %% 10 < 5 THEN UPDATE %[1]s SET status = 'changed', quantity = quantity + 1 WHERE id = k;
			ELSEIF i %% 10 < 8 THEN INSERT INTO %[1]s VALUES (%[5]s);
			ELSE DELETE FROM %[1]s WHERE id = k; END IF;
			SET i = i + 1;
		END WHILE;
		COMMIT; INSERT INTO %[1]s (id) VALUES (-2); END`, l.data.table(), l.changes, l.perTransaction, fmt.Sprintf(changedRow, l.data.rows), fmt.Sprintf(insertedRow, l.data.rows)))
	if err == nil {
		err = source.QueryRow("SHOW MASTER STATUS").Scan(&l.file, &l.offset, &ignored, &ignored, &ignored)
	}
	const syncs = "SET GLOBAL sync_binlog = %d, GLOBAL innodb_flush_log_at_trx_commit = %[1]d"
	if err == nil {
		err = source.run(fmt.Sprintf(syncs, 0), "CALL churn()", fmt.Sprintf(syncs, 1))
	}
	if err == nil {
		l.want, err = source.digest(l.data)
	}
	return err
}

func (l *backlog) job(options, sink string) string {
	return job(l.mySQLServer().capture(l.data, fmt.Sprintf("%s\nstartup.mode = specific, startup.specific-offset.file = %q, startup.specific-offset.pos = %d", options, l.file, l.offset)), sink)
}

func (l *backlog) checker(target store) func() error {
	return func() error {
		got, err := target.digest(l.data)
		return sameDigest(got, l.want, err)
	}
}

// countingSink fails a job unless it gets so many rows.
func countingSink(rows int) string {
	return fmt.Sprintf("Assert { rules.row_rules = [{ rule_type = MIN_ROW, rule_value = %d }, { rule_type = MAX_ROW, rule_value = %[1]d }] }", rows)
}

func (l *backlog) readers() ([]contender, error) {
	contenders := l.nexus("nexus run", asItIs, always(l.job("", countingSink(l.changes*3/2+2))), nil)
	if l.withJVM {
		contenders = append(contenders, contender{name: "Flink CDC", run: l.flinkRead})
	}
	return contenders, nil
}

func (l *backlog) toMySQL() ([]contender, error) {
	if err := l.use(l.secondMySQL); err != nil {
		return nil, err
	}
	target := l.secondMySQL.store.(*mySQL)
	afresh, check := after(func() error { return cmp.Or(target.empty(l.data), target.load(l.data)) }), l.checker(target)
	contenders := l.nexus("nexus run", afresh, always(l.job("", target.sink(l.data))), check)
	if l.withJVM && l.perTransaction > 1 { // it sends the same statements whatever the transactions were
		contenders = append(contenders, contender{"Flink CDC", afresh(func() (cost, error) { return l.flinkApply(target) }), check})
	}
	return append(contenders, contender{"one bulk replace and delete", afresh(func() (cost, error) { return l.applyInBulk(target) }), check}), nil
}

// applyInBulk times two statements that take the net changes from tables of the target.
func (l *backlog) applyInBulk(target *mySQL) (cost, error) {
	name := l.data.table()
	err := target.run("DROP TABLE IF EXISTS steps, written, gone",
		fmt.Sprintf("CREATE TABLE steps SELECT id AS i, %s AS k FROM %s WHERE id < %d", strings.Replace(fmt.Sprintf(changedRow, l.data.rows), "i", "id", 1), name, l.changes),
		"CREATE TABLE gone (id BIGINT PRIMARY KEY) SELECT k AS id FROM steps WHERE i % 10 >= 8", "CREATE TABLE written LIKE "+name,
		"INSERT INTO written SELECT t.* FROM "+name+" t JOIN steps ON id = k WHERE i % 10 < 5 ORDER BY id", "UPDATE written SET status = 'changed', quantity = quantity + 1",
		"INSERT INTO written SELECT "+fmt.Sprintf(insertedRow, l.data.rows)+" FROM steps WHERE i % 10 BETWEEN 5 AND 7", "INSERT INTO written (id) VALUES (-1), (-2)")
	if err != nil {
		return cost{}, err
	}
	return inProcess(1, func(int) error {
		return target.run("REPLACE INTO "+name+" SELECT * FROM written", "DELETE t FROM gone STRAIGHT_JOIN "+name+" t ON t.id = gone.id")
	})()
}

func (l *backlog) toIceberg() ([]contender, error) {
	target := lake(l.output())
	sink, check := target.block(l.data.table(), "iceberg.table.primary-keys = id"), l.checker(target)
	afresh := after(func() error { return l.load(l.data, "select * from dual", sink) })
	contenders := l.nexus("nexus run", afresh, always(l.job("", sink)), check)
	if l.perTransaction > 1 {
		streaming := "env { job.mode = STREAMING, checkpoint.interval = 2000 }\n" + l.job("stop.mode = latest", sink)
		contenders = append(contenders, l.nexus("nexus run, STREAMING", afresh, always(streaming), check)...)
	}
	if !l.withJVM || l.perTransaction == 1 {
		return contenders, nil
	}
	committed := func(log string, id int) bool {
		const writingTenths, ends = 8, 2
		return printed(log, id) && (id == -1 || target.records(l.data) >= l.data.rows+l.changes*writingTenths/10+ends)
	}
	flink := func() (cost, error) {
		return l.flink(committed, func() error { return nil }, target.flinkCatalog("lake"), createEnds,
			"EXECUTE STATEMENT SET BEGIN "+printEnds+"; INSERT INTO lake.shop."+l.data.table()+" /*+ OPTIONS('upsert-enabled' = 'true') */ SELECT * FROM orders; END")
	}
	return append(contenders, contender{"Flink CDC", afresh(flink), func() error {
		path, err := l.writeJob(l.job("", sink)) // PyIceberg reads no equality deletes
		if err == nil {
			_, err = timeCommand(exec.Command(l.binary, "iceberg", "compact", "-c", path))
		}
		return cmp.Or(err, check())
	}}), nil
}
