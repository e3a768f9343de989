package e2e

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

const hangRows = 20_000

// hangCase is a job that moves the ids below hangRows, from or to a server that can hang.
type hangCase struct {
	// source or sink is a block. The other end is a local file.
	source, sink string
	// endless says that the source reads until it is stopped.
	endless bool
	// hang is called after a checkpoint, unless it is early.
	hang  func() (resume func())
	early bool
	// arrived returns what the sink holds, with a row's id as its first number.
	arrived func() []string
}

var firstNumber, portOf = regexp.MustCompile(`\d+`), regexp.MustCompile(`(?:127\.0\.0\.1|localhost):(\d+)`)

// behindValve puts a valve in place of the server at an address, wherever a block names it.
func behindValve(t *testing.T, block, address string) (string, *testserver.Valve) {
	port := portOf.FindStringSubmatch(address)[1]
	number, _ := strconv.Atoi(port)
	valve, err := testserver.StartValve(number)
	tier.Check(t, err)
	t.Cleanup(valve.Close)
	return strings.ReplaceAll(block, ":"+port, fmt.Sprint(":", valve.Port)), valve
}

func freezer(processes ...*testserver.Process) func() func() {
	return func() func() {
		var thaws []func()
		for _, p := range processes {
			thaws = append(thaws, p.Freeze())
		}
		return func() {
			for _, thaw := range thaws {
				thaw()
			}
		}
	}
}

// survivesHang runs cases that share a way to hang. Each job must end with an error that names its plugin,
// and so must a look at its server. With the server back, the same command must lose and double nothing.
func survivesHang(t *testing.T, cases ...hangCase) {
	var jobs []*workspace
	var running []*process
	var resume func()
	if cases[0].early {
		resume = cases[0].hang()
	}
	for _, c := range cases {
		source, sink := `LocalFile { path = in.csv, file_format_type = csv }`, `LocalFile { path = out, file_format_type = json }`
		w := newWorkspace(t, files{"in.csv": numberedCSV(hangRows), "job.conf": fmt.Sprintf(`env { job.mode = STREAMING, parallelism = 1, job.retry.times = 0
			checkpoint.interval = 500, read_limit.rows_per_second = ${pace:50} }
			source { %s }
			sink { %s }`, cmp.Or(c.source, source), cmp.Or(c.sink, sink))})
		if jobs = append(jobs, w); c.early {
			running = append(running, w.run(fullSpeed...))
		} else {
			running = append(running, w.run().until("a checkpoint", func() bool { return w.epoch() > 1 }))
		}
	}
	if resume == nil {
		resume = cases[0].hang()
	}
	defer resume()
	start := time.Now()
	fails := func(p *process, code int, c hangCase) {
		select {
		case <-p.ended:
		case <-time.After(time.Until(start.Add(4 * patience))):
		}
		plugin, _, _ := strings.Cut(c.source+c.sink, " ")
		_, cause, _ := strings.Cut(p.exits(code, plugin+": ").stdout.String()+p.stderr.String(), plugin+": ")
		t.Logf("%s ended within %v: %s", p.command.Args[1], time.Since(start).Round(time.Second), cause)
	}
	var looks []*process
	for i := range cases {
		if !cases[i].early {
			looks = append(looks, jobs[i].start("validate", "--connect", "-c", "job.conf"))
		}
	}
	for i, look := range looks {
		fails(look, 2, cases[i])
	}
	for i, c := range cases {
		fails(running[i], 1, c)
	}
	resume()
	for i, c := range cases {
		jobs[i].rewrite("job.retry.times = 0", "job.retry.times = 20") // a cluster takes a while to find itself again
		p, arrived := jobs[i].run(fullSpeed...), c.arrived
		if c.endless {
			p.until("all rows", jobs[i].hasLines(hangRows)).stop()
		}
		if p.exits(0); arrived == nil {
			arrived = jobs[i].lines
		}
		var ids []int64
		for _, row := range arrived() {
			id, _ := strconv.ParseInt(firstNumber.FindString(row), 10, 64)
			ids = append(ids, id)
		}
		slices.Sort(ids)
		sdktest.Equal(t, "ids", ids, upTo(hangRows))
	}
}

// The time limits are the defaults, so all cases wait side by side.
func TestAServerThatHangsEndsTheJobWithNothingLost(t *testing.T) {
	tier.Long(t)
	tests := map[string]func(*testing.T){}
	reading := func(t *testing.T, block, address string, endless bool) {
		block, valve := behindValve(t, block, address)
		survivesHang(t, hangCase{source: block, endless: endless, early: true, hang: func() func() { return valve.ShutAfter(hangRows * 5) }})
	}
	writing := func(t *testing.T, block, address string, arrived func() []string) {
		block, valve := behindValve(t, block, address)
		survivesHang(t, hangCase{sink: block, hang: valve.Shut, arrived: arrived})
	}
	const create, fill = "CREATE TABLE t (id INT PRIMARY KEY, note TEXT)", "INSERT INTO t SELECT n - 1, REPEAT('x', 50) FROM %s"
	idsIn := func(db *database) func() []string { return func() []string { return db.Lines("SELECT id FROM t") } }
	for name, open := range map[string]func(*testing.T) *database{
		"mysql":    func(t *testing.T) *database { return mySQL(t).NewDatabase(t) },
		"postgres": func(t *testing.T) *database { return postgres(t).NewDatabase(t) },
	} {
		tests["from "+name] = func(t *testing.T) {
			db := open(t).Run(create).Run(fill, numbers(hangRows))
			reading(t, "Jdbc { "+db.Login()+", table_path = t }", db.URL, false)
		}
		for kind, key := range map[string]string{" by key": "PRIMARY KEY", " without a key": ""} {
			tests["to "+name+kind] = func(t *testing.T) {
				db := open(t).Run("CREATE TABLE t (id INT %s, note TEXT)", key)
				writing(t, jdbcSink(db, "table = t"), db.URL, idsIn(db))
			}
		}
	}
	for _, part := range []string{"copy", "binlog"} {
		tests["from mysql's "+part] = func(t *testing.T) {
			db := testserver.Start(t, mySQLStarter(testserver.MySQL84)).NewDatabase(t).Run(create) // a binlog without the other cases' rows
			start := map[string]string{"binlog": binlogEnd(db)}[part]
			db.Run(fill, numbers(hangRows))
			reading(t, fmt.Sprintf("MySQL-CDC { %s, table-names = [t]\n%s }", db.Login(), start), db.URL, true)
		}
	}
	for name, open := range map[string]func(*testing.T) *database{
		"clickhouse": func(t *testing.T) *database { return clickHouse(t).NewDatabase(t) },
		"clickhouse's native port": func(t *testing.T) *database {
			db := oldClickHouse(t).NewDatabase(t)
			db.URL = "tcp://" + oldClickHouse(t).Native + "/" + db.Database
			return db
		},
	} {
		const create = "CREATE TABLE t (id Int32, note String) ENGINE = MergeTree() ORDER BY id"
		tests["from "+name] = func(t *testing.T) {
			db := open(t).Run(create+";\nINSERT INTO t SELECT number, toString(cityHash64(number)) FROM system.numbers LIMIT %d", hangRows)
			reading(t, clickHouseBlock(db, "table_path = t"), db.URL, false)
		}
		tests["to "+name] = func(t *testing.T) {
			db := open(t)
			writing(t, clickHouseBlock(db, "table = t, primary_key = id, support_upsert = true"), db.URL, func() []string { return db.Lines("SELECT id FROM t FINAL") })
		}
	}
	tests["from s3"] = func(t *testing.T) {
		r := onS3(t)
		reading(t, r.block("file_format_type = csv, schema.fields { id = int, note = string }, path = "+r.folder(t, files{"in.csv": numberedCSV(hangRows)})), s3(t).Endpoint, false)
	}
	tests["to s3"] = func(t *testing.T) {
		r := onS3(t)
		folder := r.folder(t, nil)
		writing(t, r.block("file_format_type = json, path = "+folder), s3(t).Endpoint, func() []string { return r.Must(t, "cat", r.root+folder) })
	}
	toCatalog := func(t *testing.T, c javaCatalog, address string) {
		writing(t, c.block("table = t"), address, func() []string { return c.do("read", "t") })
	}
	tests["to a rest catalog"] = func(t *testing.T) { toCatalog(t, restCatalog(t), s3(t).REST) }
	tests["to a hive catalog"] = func(t *testing.T) { toCatalog(t, hiveCatalog(t), hadoop(t).Metastore.URI) }
	tests["to a jdbc catalog"] = func(t *testing.T) {
		db := postgres(t).NewDatabase(t)
		toCatalog(t, jdbcCatalog(t, db, t.TempDir()), db.URL)
	}

	// These servers tell their clients where to connect, so they are stopped with a signal, and are not shared.
	const fromTheStart = idSchema + "start_mode = earliest"
	tests["kafka"] = func(t *testing.T) {
		cluster := testserver.Start(t, testserver.KafkaOptions{}.Start)
		from, to := kafkaJob{newWorkspace(t, nil), cluster, newTopicName()}, kafkaJob{newWorkspace(t, nil), cluster, newTopicName()}
		from.do("create", "1", "1")
		from.sendIDs(0, 0, hangRows-1)
		survivesHang(t, hangCase{source: inner(from.source(fromTheStart + ", kafka.config { max.partition.fetch.bytes = 1000 }")), endless: true, hang: freezer(cluster.Brokers...)},
			hangCase{sink: inner(to.sink("")), arrived: to.values})
	}
	tests["rocketmq"] = func(t *testing.T) {
		cluster := testserver.Start(t, testserver.RocketMQOptions{}.Start)
		from, to := newMQ(t, cluster), newMQ(t, cluster)
		from.create(1)
		from.sendIDs(everyQueue, "a", 0, hangRows-1)
		survivesHang(t, hangCase{source: inner(from.source(idSchema + "start.mode = CONSUME_FROM_FIRST_OFFSET")), endless: true, hang: freezer(cluster.BrokerProcesses...)},
			hangCase{sink: inner(to.sink("")), arrived: func() []string { return to.bodies(to.topic) }})
	}
	tests["hdfs"] = func(t *testing.T) {
		h := testserver.Start(t, testserver.StartHadoop)
		r := hdfsOf(t, h)
		from, to := r.folder(t, files{"in.csv": numberedCSV(hangRows)}), r.folder(t, nil)
		survivesHang(t, hangCase{source: r.block("file_format_type = csv, file_split_size = 2000, path = " + from), hang: freezer(h.Nodes()...)},
			hangCase{sink: r.block("file_format_type = json, path = " + to), arrived: func() []string { return r.Must(t, "cat", r.root+to) }})
	}
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}

// inner returns the block in "source { ... }" or "sink { ... }".
func inner(section string) string {
	_, block, _ := strings.Cut(strings.TrimSuffix(section, "}\n"), "{ ")
	return block
}
