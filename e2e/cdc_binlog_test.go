package e2e

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

func example(t *testing.T, name string) string {
	text, err := os.ReadFile("../examples/conf/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func createGoods(t *testing.T, server *testserver.MySQL) (mall, report *database) {
	const goods = "(goodsId int(11) NOT NULL DEFAULT '0', goodsName varchar(64), goodsPrice decimal(6,2), goodsStock int(11), goodsViews int(11), PRIMARY KEY (goodsId)) DEFAULT CHARSET=utf8"
	server.Open(t, "").Run(`CREATE DATABASE mall; CREATE DATABASE report; CREATE TABLE mall.goods %s; CREATE TABLE report.goods %[1]s;
			INSERT INTO mall.goods VALUES (1, 'Phone', 6399.00, 1000, 33445), (2, 'Watch', 4299.00, 800, 2235);
			CREATE USER flink IDENTIFIED BY 'flink-password'; GRANT SELECT ON mall.goods TO flink; GRANT ALL ON report.* TO flink;
			GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO flink`, goods)
	return server.Open(t, "mall"), server.Open(t, "report")
}

func TestGoodsAreKeptInStep(t *testing.T) {
	for _, version := range []string{testserver.MariaDB, testserver.MySQL84} {
		server := mySQLServers[version](t)
		mall, report := createGoods(t, server)
		w := jobIn(t, strings.ReplaceAll(example(t, "mysql_cdc_to_mysql.conf"), "localhost:3306", fmt.Sprint("127.0.0.1:", server.Port)))
		w.start("validate", "--connect", "-c", "job.conf").exits(0)
		p := w.run().mirrors(mall, report, "SELECT * FROM goods")
		mall.Run("INSERT INTO goods VALUES (5, 'Charger', 128.00, 2000, 262); UPDATE goods SET goodsStock = 999 WHERE goodsId = 1; DELETE FROM goods WHERE goodsId = 2")
		p.has(report, "SELECT * FROM goods", "1|Phone|6399.00|999|33445", "5|Charger|128.00|2000|262").stop()
	}
}

// changeCounts reads what a LocalFile sink has made of a changelog in canal_json.
func changeCounts(w *workspace, folder string) (counts map[string]int) {
	counts = map[string]int{}
	for _, text := range w.visible(folder) {
		for line := range strings.Lines(text) {
			_, rest, _ := strings.Cut(line, `"data"`)
			data, _, _ := strings.Cut(rest, "]")
			counts[`"data"`+data]++
		}
	}
	return counts
}

// Case 10.
func TestAKillInsideALargeStatementLosesAndRepeatsNothing(t *testing.T) {
	onEachMySQL(t, func(t *testing.T, _ string, from, to *database) {
		rows := tier.Scale(60_000, 500_000)
		from.Run("CREATE TABLE big (id INT PRIMARY KEY, v INT); INSERT INTO big SELECT n, 0 FROM %s", numbers(rows))
		start := binlogEnd(from)
		from.Run("UPDATE big SET v = 1")
		limit := fmt.Sprint("read_limit.rows_per_second = ", rows/10)
		w := jobIn(t, cdcJob(following+", "+limit, from, start, jdbcSink(to), "LocalFile { path = out, file_format_type = canal_json }"))
		w.killOften(3, func(int) []string { return nil })
		if done := to.Text("SELECT COUNT(*) FROM big"); done == fmt.Sprint(rows) {
			t.Fatal("the kills came too late")
		}
		w.rewrite(limit, "parallelism = 3")
		w.run().has(to, "SELECT SUM(v) FROM big", fmt.Sprint(rows)).stop()
		counts := changeCounts(w, "out")
		for id := 1; id <= rows; id++ {
			if n := counts[fmt.Sprintf(`"data":[{"id":%d,"v":1}`, id)]; n != 1 {
				t.Fatalf("the change of row %d is there %d times", id, n)
			}
		}
	})
}

// Case 11.
func TestAQuietTableOutlivesAPurgeOnlyWhileTheJobRuns(t *testing.T) {
	for name, start := range map[string]func(string) (*testserver.MySQL, error){
		"files": mySQLStarter(testserver.MySQL84), "gtids": mySQLStarter(testserver.MySQL84, testserver.WithGTIDs...), "mariadb": mySQLStarter(testserver.MariaDB),
	} {
		t.Run(name, func(t *testing.T) {
			from := testserver.Start(t, start).NewDatabase(t).Run("CREATE TABLE quiet (id INT PRIMARY KEY); CREATE TABLE busy (id INT); INSERT INTO quiet VALUES (1)")
			churn := func() { from.Run("INSERT INTO busy VALUES (1); FLUSH BINARY LOGS") }
			purge := func() (oldest string) {
				tier.Check(t, testserver.Eventually(func() error { // a file in use stays
					files := from.Lines("SHOW BINARY LOGS")
					oldest, _, _ = strings.Cut(files[len(files)-1], "|")
					if from.Run("PURGE BINARY LOGS TO '%s'", oldest); len(from.Lines("SHOW BINARY LOGS")) > 1 {
						return fmt.Errorf("%s is not the only file", oldest)
					}
					return nil
				}))
				return oldest
			}
			w := jobIn(t, cdcJob(following, from, `table-names = ["`+from.Database+`.quiet"]`, "Console {}"))
			p := w.run().says(`{"id":1}`)
			churn()
			churn()
			from.Run("INSERT INTO busy VALUES (2)")
			newest := regexp.MustCompile(`binlog\.\d+`).Find([]byte(binlogEnd(from)))
			p.until("a checkpoint in the newest file", func() bool {
				saved, _ := os.ReadFile(w.checkpointFile())
				return bytes.Contains(saved, newest)
			}).kill()
			purge()
			from.Run("INSERT INTO quiet VALUES (2)")
			sdktest.Equal(t, "changes", w.run().says(`{"id":2}`).stop().printed(), []string{`+I {"id":2}`})
			churn()
			churn()
			oldest := purge()
			w.run().exits(1, "the binlog is needed from binlog.0", "the oldest that the server still has is "+oldest, "--fresh")
		})
	}
}

// Case 12.
func TestAFailoverIsFollowedOnlyWithGTIDs(t *testing.T) {
	for _, c := range []struct {
		name, version, replicate string
		gtids, fromFile          bool
	}{
		{"gtids", testserver.MySQL84, "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root', SOURCE_AUTO_POSITION = 1", true, true},
		{"files", testserver.MySQL84, "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root'", false, false},
		{"mariadb", testserver.MariaDB, "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root', MASTER_USE_GTID = slave_pos", true, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			flags := []string{"--relay-log=relay"}
			if c.gtids {
				flags = append(flags, testserver.WithGTIDs...)
			}
			a, b := testserver.Start(t, mySQLStarter(c.version, flags...)), testserver.Start(t, mySQLStarter(c.version, flags...))
			b.Open(t, "").Run("FLUSH LOCAL BINARY LOGS; FLUSH LOCAL BINARY LOGS; "+c.replicate+"; START REPLICA", a.Port)
			from, options := a.NewDatabase(t).Run("CREATE TABLE t (id INT PRIMARY KEY)"), ""
			if c.fromFile {
				options = binlogEnd(from)
			}
			from.Run("INSERT INTO t SELECT n FROM %s", numbers(50))
			w := jobIn(t, cdcJob(following, from, options, "Console {}"))
			p := w.run().says(`{"id":50}`)
			from.Run("INSERT INTO t SELECT n + 50 FROM %s", numbers(50))
			replica := b.Open(t, from.Database)
			before := p.says(`{"id":100}`).has(replica, "SELECT COUNT(*) FROM t", "100").stop().printed()
			a.Kill()
			replica.Run("STOP REPLICA; INSERT INTO t SELECT n + 100 FROM %s", numbers(100))
			w.rewrite(from.URL, replica.URL)
			if !c.gtids {
				w.run().exits(1, "the server's identity has changed")
				return
			}
			p = w.run()
			p.until("the rest", func() bool { return len(p.printed()) >= 100 }).stop()
			seen := map[string]bool{}
			for _, change := range append(before, p.printed()...) {
				seen[change] = true
			}
			if len(seen) != 200 || len(before)+len(p.printed()) != 200 {
				t.Errorf("%d different rows in %d and %d", len(seen), len(before), len(p.printed()))
			}
			w.rewrite(replica.URL, mySQLServers[c.version](t).URL(""))
			w.run().exits(1, "point url at a server that has it")
		})
	}
}

// Case 13.
func TestXARowsArriveWithTheirCommit(t *testing.T) {
	onEachMySQL(t, func(t *testing.T, _ string, from, _ *database) {
		prepare := func(id string, row int) string {
			return fmt.Sprintf("XA START '%s%s'; INSERT INTO pay VALUES (%d); XA END '%[1]s%[2]s'; XA PREPARE '%[1]s%[2]s'", from.Database, id, row)
		}
		end := func(verb, id string) {
			tier.Check(t, testserver.Eventually(func() error { // the session that prepared it may not have ended yet
				_, err := from.Exec(fmt.Sprintf("XA %s '%s%s'", verb, from.Database, id))
				return err
			}))
		}
		from.Run("CREATE TABLE pay (id INT PRIMARY KEY); INSERT INTO pay VALUES (0)").Run(prepare("early", 5))
		w := jobIn(t, cdcJob(following, from, "", "Console {}"))
		p := w.run().says(`{"id":0}`)
		from.Run(prepare("p", 1)).Run(prepare("q", 2)).Run(prepare("r", 3)).Run("FLUSH BINARY LOGS")
		end("ROLLBACK", "p")
		end("COMMIT", "r")
		from.Run("XA START 'one'; INSERT INTO pay VALUES (4); XA END 'one'; XA COMMIT 'one' ONE PHASE")
		sdktest.Equal(t, "before", p.says(`{"id":4}`).stop().printed(), []string{`+I {"id":0}`, `+I {"id":3}`, `+I {"id":4}`})
		end("COMMIT", "q")
		end("COMMIT", "early")
		sdktest.Equal(t, "after", w.run().says(`{"id":5}`).stop().printed(), []string{`+I {"id":2}`, `+I {"id":5}`})
	})
}

// Case 14.
func TestSessionSettingsAreFollowedOrNamed(t *testing.T) {
	for _, c := range [][2]string{
		{"SET SESSION binlog_row_image = MINIMAL; UPDATE doc SET b = 1", "binlog_row_image = FULL"},
		{"SET SESSION binlog_row_image = NOBLOB; UPDATE doc SET b = 1", "binlog_row_image = FULL"},
		{"SET SESSION binlog_row_value_options = PARTIAL_JSON; UPDATE doc SET j = JSON_SET(j, '$.k', 2)", "binlog_row_value_options"},
		{"SET SESSION binlog_format = STATEMENT; UPDATE doc SET b = 2", "binlog_format = ROW"},
		{"SET sql_log_bin = 0; ALTER TABLE doc ADD c INT; SET sql_log_bin = 1; UPDATE doc SET b = 3", "sql_log_bin"},
	} {
		from, to := mySQL(t).NewDatabase(t), mySQL(t).NewDatabase(t)
		from.Run("CREATE TABLE doc (id INT PRIMARY KEY, a TEXT, b INT, j JSON); CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES doc (id) ON DELETE CASCADE)")
		w := jobIn(t, cdcJob(following, from, "", jdbcSink(to)))
		p := w.run().has(to, "SELECT COUNT(*) FROM doc", "0").says("child has a foreign key with CASCADE")
		from.Run("SET SESSION binlog_transaction_compression = ON; INSERT INTO doc VALUES (1, REPEAT('x', 5000), 0, JSON_OBJECT('k', 1, 'pad', REPEAT('y', 500)))")
		from.Run("SET gtid_next = 'AUTOMATIC:tagged'; INSERT INTO doc VALUES (2, '', 0, NULL)")
		w.checkpoints(p.mirrors(from, to, "SELECT * FROM doc"), func() { from.Run("INSERT INTO child VALUES (1)") })
		from.Run(c[0])
		p.exits(1, c[1])
		w.run().exits(1, c[1])
	}
	from := mySQLServers[testserver.MariaDB](t).NewDatabase(t)
	start := binlogEnd(from)
	from.Run(`SET GLOBAL log_bin_compress = ON, log_bin_compress_min_len = 10; CREATE TABLE doc (id INT PRIMARY KEY, a TEXT UNIQUE);
		INSERT INTO doc VALUES (1, REPEAT('x', 12)); UPDATE doc SET id = 2; SET GLOBAL log_bin_compress = OFF`)
	sdktest.Equal(t, "compressed", jobIn(t, cdcJob("", from, start, "Console {}")).run().exits(0).printed(),
		[]string{`+I {"id":1,"a":"xxxxxxxxxxxx"}`, `-U {"id":1,"a":"xxxxxxxxxxxx"}`, `+U {"id":2,"a":"xxxxxxxxxxxx"}`})
}

func peakMegabytes(p *process) (megabytes int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.command.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &megabytes)
	return megabytes >> 10
}

// Case 15. The long run's transaction also takes its binlog file past 4 GB.
func TestAHugeTransactionTakesLittleMemory(t *testing.T) {
	server := testserver.Start(t, mySQLStarter(testserver.MySQL84))
	from, to, rows := server.NewDatabase(t), postgres(t).NewDatabase(t), tier.Scale(400, 4400)
	from.Run("CREATE TABLE wide (id INT PRIMARY KEY, body LONGBLOB); INSERT INTO wide VALUES (0, '')")
	w := jobIn(t, cdcJob(following+", job.retry.interval.seconds = 0", from, "", jdbcSink(to)))
	p := w.run().has(to, "SELECT id FROM wide", "0")
	stall, err := to.Begin()
	if err == nil {
		_, err = stall.Exec("LOCK TABLE wide")
	}
	tier.Check(t, err)
	from.Run("INSERT INTO wide SELECT n, REPEAT(CHAR(65 + n %% 26), 1 << 20) FROM %s; UPDATE wide SET id = -1 WHERE id = 0", numbers(rows))
	time.Sleep(time.Second)
	from.Run("KILL " + from.Text("SELECT id FROM information_schema.PROCESSLIST WHERE command LIKE 'Binlog Dump%'"))
	tier.Check(t, stall.Rollback())
	p.has(to, "SELECT min(id), count(*) FROM wide", fmt.Sprint("-1|", rows+1))
	if peak := peakMegabytes(p); peak > 256 {
		t.Errorf("it took %d MB", peak)
	}
	from.Run("UPDATE wide SET body = REPEAT('b', 20 << 20) WHERE id = -1") // more than one packet holds
	p.has(to, "SELECT sum(length(body)) / 1048576 FROM wide", fmt.Sprint(rows+20)).stop("trying again")
	jobIn(t, cdcJob("", from, "", "Assert { rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 1 }] } }")).run().exits(0, fmt.Sprint(rows+1, " rows read"))
}

// Case 16.
func TestTablesCanBeAddedAndRemoved(t *testing.T) {
	from := mySQL(t).NewDatabase(t).Run(`CREATE TABLE a (a INT PRIMARY KEY); CREATE TABLE b (b INT PRIMARY KEY); CREATE TABLE c (c INT PRIMARY KEY);
		INSERT INTO a VALUES (1); INSERT INTO b VALUES (1); INSERT INTO c VALUES (1)`)
	w := jobIn(t, cdcJob(following, from, "table-names = [a, b]", "Console {}"))
	w.run().says(`{"a":1}`).says(`{"b":1}`).stop()
	from.Run("INSERT INTO a VALUES (2); INSERT INTO b VALUES (2); ALTER TABLE c ADD x INT; INSERT INTO c VALUES (2, 2)")
	w.rewrite("[a, b]", "[a, c]")
	p := w.run().says(`{"c":2`)
	from.Run("DELETE FROM c WHERE c = 1")
	p.says("-D").stop(".b is no longer among the job's tables")
	sdktest.Equal(t, "changes", p.printed(), []string{`+I {"a":2}`, `+I {"c":1,"x":null}`, `+I {"c":2,"x":2}`, `-D {"c":1,"x":null}`})
}

func TestStartupAndStopModes(t *testing.T) {
	onEachMySQL(t, func(t *testing.T, version string, from, _ *database) {
		const later = 2_000_000_000 // a session's own clock, in seconds, ahead of everything else in the binlog
		from.Run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
		afterOne := binlogEnd(from)
		var gtids string
		if version == testserver.MariaDB {
			gtids = from.Text("SELECT @@gtid_binlog_pos")
		} else {
			gtids = from.Text("SELECT @@gtid_executed")
		}
		from.Run("SET timestamp = %d; INSERT INTO t VALUES (2)", later)
		afterTwo := strings.ReplaceAll(binlogEnd(from), "startup", "stop")
		from.Run("SET timestamp = %d; INSERT INTO t VALUES (3)", later+10)
		cases := map[string]string{
			"": "123", "startup.mode = latest": "", "startup.mode = snapshot-only": "123", "startup.mode = earliest": "123", afterOne: "23",
			afterOne + ", " + afterTwo: "2", fmt.Sprintf("startup.mode = timestamp, startup.timestamp = %d000", later+1): "3",
			fmt.Sprintf("startup.mode = earliest, stop.mode = timestamp, stop.timestamp = %d000", later+1): "12",
		}
		if gtids != "" {
			cases[fmt.Sprintf("startup.mode = specific, startup.specific-offset.gtid-set = %q", gtids)] = "23"
		}
		for options, want := range cases {
			got := strings.NewReplacer(`+I {"id":`, "", "}", "").Replace(strings.Join(jobIn(t, cdcJob("", from, options, "Console {}")).run().exits(0).printed(), ""))
			if got != want {
				t.Errorf("%s gave %q, want %q", options, got, want)
			}
		}
		jobIn(t, cdcJob(following, from, "stop.mode = latest", "Console {}")).run().exits(0, "3 rows read")
		jobIn(t, cdcJob("", from, "startup.mode = specific, startup.specific-offset.file = binlog.999999, startup.specific-offset.pos = 4", "Console {}")).
			run().exits(2, "does not reach binlog.999999")
	})
}

func TestValidateListsEveryMissingGrantAndSetting(t *testing.T) {
	server := testserver.Start(t, mySQLStarter(testserver.MariaDB, "--binlog-format=MIXED", "--binlog-row-image=MINIMAL"))
	from := server.NewDatabase(t).Run("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE seen (id INT PRIMARY KEY); CREATE USER poor IDENTIFIED BY 'poor-password'; GRANT SELECT ON seen TO poor")
	from.User, from.Password = "poor", "poor-password"
	p := jobIn(t, cdcJob("", from, "table-names = [t]", "Console {}")).start("validate", "--connect", "-c", "job.conf").exits(2,
		"SET GLOBAL binlog_format = 'ROW'", "SET GLOBAL binlog_row_image = 'FULL'", "GRANT REPLICATION CLIENT ON *.* TO 'poor'@'%';",
		"GRANT REPLICATION SLAVE ON *.* TO 'poor'@'%';", "GRANT SELECT ON `"+from.Database+"`.`t` TO 'poor'@'%';")
	if strings.Contains(p.stdout.String()+p.stderr.String(), "poor-password") {
		t.Error("the password is shown")
	}
	jobIn(t, fmt.Sprintf("source { Jdbc { %s, table_path = seen } }\nsink { %s }", from.Login(), jdbcSink(from))).
		start("validate", "--connect", "-c", "job.conf").exits(2, "GRANT SELECT, INSERT ON", "GRANT SELECT, DELETE ON")
	from.Password = "wrong-password"
	jobIn(t, cdcJob("", from, "", "Console {}")).run().exits(1, "check username and password")
}
