package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"nexus/internal/testserver"
	"nexus/internal/toolcache"
)

// flinkMain runs its arguments as statements, on a cluster of one that stays on the loopback address.
const flinkMain = `
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

public class Statements {
    public static void main(String[] statements) throws Exception {
        Configuration settings = new Configuration();
        for (String key : new String[] {"rest.bind-address", "rest.address", "jobmanager.bind-host", "jobmanager.rpc.address", "taskmanager.bind-host", "taskmanager.host"}) {
            settings.setString(key, "127.0.0.1");
        }
        settings.setString("parallelism.default", "2");
        settings.setString("pipeline.object-reuse", "true");
        settings.setString("execution.runtime-mode", System.getProperty("mode"));
        settings.setString("execution.checkpointing.interval", "2s");
        settings.setString("table.exec.sink.upsert-materialize", "NONE");
        System.getProperties().forEach((key, value) -> {
            if (key.toString().startsWith("table.")) {
                settings.setString(key.toString(), value.toString());
            }
        });
        TableEnvironment tables = TableEnvironment.create(settings);
        for (String statement : statements) {
            tables.executeSql(statement).await();
        }
    }
}`

func installFlink() (string, error) {
	artifacts := []string{"org.apache.flink:flink-sql-connector-mysql-cdc:3.5.0", "org.apache.flink:flink-connector-jdbc:3.3.0-1.20", mySQLDriver,
		"org.apache.iceberg:iceberg-flink-runtime-1.20:1.10.1", "org.apache.hadoop:hadoop-client-api:3.4.1", "org.apache.hadoop:hadoop-client-runtime:3.4.1"}
	for name := range strings.FieldsSeq("clients streaming-java table-api-java-bridge table-planner-loader table-runtime connector-base connector-files csv connector-files") {
		artifacts = append(artifacts, "org.apache.flink:flink-"+name+":1.20.3")
	}
	return toolcache.Jars("flink", true, artifacts...)
}

const flinkColumns = `(id BIGINT, customer_id INT, sku STRING, status STRING, quantity INT, price DECIMAL(12,2), weight DOUBLE,
	created_at TIMESTAMP(0), email STRING, note STRING, PRIMARY KEY (id) NOT ENFORCED)`

// flinkCommand runs statements in the mode BATCH or STREAMING.
func (b *bench) flinkCommand(mode string, statements ...string) (*exec.Cmd, error) {
	jars, err := installFlink()
	main := filepath.Join(b.scratch, "Statements.java")
	args := []string{"-Xmx4g", "-XX:+UseParallelGC", "-Duser.timezone=UTC", "-Djava.io.tmpdir=" + b.scratch, "-Dmode=" + mode, "-cp", filepath.Join(jars, "*")}
	for _, module := range []string{"java.lang", "java.util", "java.nio", "java.time", "java.util.concurrent.atomic"} {
		args = append(args, "--add-opens", "java.base/"+module+"=ALL-UNNAMED")
	}
	return exec.Command("java", append(append(args, main), statements...)...), errors.Join(err, os.WriteFile(main, []byte(flinkMain), 0o644))
}

// flink times a job, which never ends, from the backlog's first row until its last. Its CPU time includes its start.
func (l *backlog) flink(reached func(log string, id int) bool, finish func() error, statements ...string) (cost, error) {
	source := fmt.Sprintf(`CREATE TABLE orders %s WITH ('connector' = 'mysql-cdc', 'hostname' = '127.0.0.1', 'port' = '%d', 'username' = '%s', 'password' = '%s',
		'database-name' = 'shop', 'table-name' = '%s', 'server-id' = '5400-5408', 'server-time-zone' = 'UTC', 'scan.startup.mode' = 'specific-offset',
		'scan.startup.specific-offset.file' = '%s', 'scan.startup.specific-offset.pos' = '%d')`,
		flinkColumns, l.mySQLServer().port, testserver.SQLUser, testserver.SQLPassword, l.data.table(), l.file, l.offset)
	command, err := l.flinkCommand("STREAMING", append([]string{source}, statements...)...)
	logPath := filepath.Join(l.scratch, "flink.log")
	log, logErr := os.Create(logPath)
	if err := errors.Join(err, logErr); err != nil {
		return cost{}, err
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	launched := time.Now()
	if err := command.Start(); err != nil {
		return cost{}, err
	}
	var times [2]time.Time
	for i, patience := range []time.Duration{3 * time.Minute, 20 * time.Minute} {
		for deadline := time.Now().Add(patience); err == nil && times[i].IsZero(); time.Sleep(20 * time.Millisecond) {
			if text, _ := os.ReadFile(logPath); reached(string(text), -1-i) {
				times[i] = time.Now()
			} else if time.Now().After(deadline) || strings.Contains(string(text), `Exception in thread "main"`) {
				err = fmt.Errorf("the job did not get there:\n%s", text[max(0, len(text)-4000):])
			}
		}
	}
	if err == nil {
		err = finish()
	}
	_, _ = command.Process.Kill(), command.Wait() // which then says that it was killed
	spent := costOf(command.ProcessState, times[1].Sub(times[0]))
	spent.start = times[0].Sub(launched)
	return spent, err
}

// These print the rows that open and close the backlog.
const createEnds, printEnds = "CREATE TABLE ends " + flinkColumns + " WITH ('connector' = 'print')", "INSERT INTO ends SELECT * FROM orders WHERE id < 0"

func printed(log string, id int) bool { return strings.Contains(log, fmt.Sprintf("+I[%d,", id)) }

func (l *backlog) flinkRead() (cost, error) {
	return l.flink(printed, func() error { return nil }, createEnds, printEnds)
}

func (l *backlog) flinkApply(target *mySQL) (cost, error) {
	has := func(_ string, id int) bool {
		return target.QueryRow(fmt.Sprint("SELECT id FROM ", l.data.table(), " WHERE id = ", id)).Scan(&id) == nil
	}
	otherWriter := func() error { return testserver.Eventually(l.checker(target)) }
	return l.flink(has, otherWriter, fmt.Sprintf(`CREATE TABLE target %s WITH ('connector' = 'jdbc', 'url' = '%s', 'table-name' = '%s',
		'username' = '%s', 'password' = '%s', 'sink.buffer-flush.max-rows' = '5000')`, flinkColumns, target.url, l.data.table(), testserver.SQLUser, testserver.SQLPassword),
		"INSERT INTO target SELECT * FROM orders")
}
