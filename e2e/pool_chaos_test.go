package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"nexus/internal/pyiceberg"
	"nexus/internal/testfiles"
	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

func (p *pool) otherThan(name string) string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.workers)), func(other string) bool { return other == name })[0]
}

func TestAPoolEndsEqualToItsSourcesAfterChaos(t *testing.T) {
	t.Parallel()
	const keys, queues = 60, 6
	from := mySQL(t).NewDatabase(t).Run("CREATE TABLE a (k INT PRIMARY KEY, v INT, u INT, KEY (u)); INSERT INTO a SELECT n, 0, n FROM %s", numbers(keys))
	to := postgres(t).NewDatabase(t).Run("CREATE TABLE latest (id INT PRIMARY KEY, round INT); CREATE TABLE every (id INT, round INT)")
	m := newMQ(t, rocketMQ5(t))
	m.create(queues / 2)
	const env = "job.mode = STREAMING, checkpoint.interval = 300"
	testfiles.Write(t, m.dir, files{
		"job.conf": cdcJob(env, from, "", "Iceberg { "+localLake+"delete_mode = POSITION }"),
		"queue.conf": "env { " + env + " }\n" + m.source("schema { fields { id = int, round = int } }") +
			"sink {\n" + jdbcSink(to, "table = latest, primary_keys = [id]") + "\n" + jdbcSink(to, "table = every") + "\n}",
	})
	p := newPool(m.workspace, testserver.Start(t, testserver.StartTemporal), 3, "4s")
	capture, queue := p.detach(), p.detach("-c", "queue.conf")
	p.shows(capture, "the plan", func(status string) bool { return strings.Contains(status, "MySQL-CDC stays on one worker") })
	changes := &chaosTable{name: "a"}
	stop := keepWriting(t, from, 10*time.Millisecond, func(random *rand.Rand) string { return changes.change(random, keys) })

	rounds := 0
	send := func() {
		rounds++
		for queue := range queues {
			var bodies []string
			for id := queue; id < keys; id += queues {
				bodies = append(bodies, fmt.Sprintf(`{"id":%d,"round":%d}`, id, rounds))
			}
			m.Client.Send(t, m.topic, queue, "", bodies...)
		}
	}
	arrives := func() {
		t.Helper()
		defer func() {
			if t.Failed() {
				t.Log(&p.jobs("status", queue).exits(0).stdout)
			}
		}()
		p.workers[p.otherThan("")].has(to, "SELECT COUNT(*), MIN(round), MAX(round) FROM latest", fmt.Sprint(keys, "|", rounds, "|", rounds)).
			has(to, "SELECT COUNT(*), COUNT(DISTINCT (id, round)) FROM every", fmt.Sprint(keys*rounds, "|", keys*rounds))
	}
	kill := func(name string) {
		p.take(name).kill()
		p.add()
	}
	// pause lets a worker go on only when the others have written newer rows.
	pause := func(name string) {
		paused := p.take(name).signal(syscall.SIGSTOP)
		send()
		arrives()
		p.leader(capture)
		p.workers[name] = paused.signal(syscall.SIGCONT)
	}
	remove := func(name string) {
		p.take(name).stop()
		p.add()
	}
	troubles := []func(){
		func() { kill(p.otherThan(p.leader(queue))) },
		func() { pause(p.leader(queue)) },
		func() { remove(p.leader(capture)) },
		func() { kill(p.leader(capture)) },
		func() {
			p.server.Kill()
			send()
			tier.Check(t, p.server.Start())
		},
		func() { pause(p.leader(capture)) },
	}
	p.spreads(queue)
	for range tier.Scale(1, 4) {
		for _, trouble := range troubles {
			send()
			trouble()
			send()
			arrives()
		}
	}
	stop()
	p.verified(p.workers[p.leader(capture)])
	p.jobs("stop", capture).exits(0)
	p.jobs("stop", queue).exits(0)
	arrives()
	got := p.python(pyiceberg.Query{Folder: "a", SQL: "SELECT * FROM t"})[0]
	sdktest.Equal(t, "the Iceberg table", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(from.Lines("SELECT * FROM a"))))
	if history, err := p.server.Ask("workflow", "show", "--workflow-id", queue, "--output", "json"); err != nil || strings.Count(string(history), `"eventId"`) > 80 {
		t.Errorf("the history has grown with the troubles: %v\n%s", err, history)
	}
}

// The worker is paused in mid-transaction, with an old version of a row written and locked.
func TestAPausedWorkerCannotOverwriteNewerRows(t *testing.T) {
	t.Parallel()
	for name, to := range map[string]*database{"mysql": mySQL(t).NewDatabase(t), "postgres": postgres(t).NewDatabase(t)} {
		from := mySQL(t).NewDatabase(t).Run("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0)")
		p := newPool(jobIn(t, cdcJob(following, from, "", jdbcSink(to, "table = t"))), sharedTemporal(t), 2, "4s")
		id := p.detach()
		leader := p.leader(id)
		p.workers[leader].mirrors(from, to, "SELECT * FROM t")
		blocker, err := to.Begin()
		tier.Check(t, err)
		_, err = blocker.Exec("UPDATE t SET v = -1")
		tier.Check(t, err)
		from.Run("UPDATE t SET v = 1")
		waiting := map[string]string{
			"mysql":    "SELECT COUNT(*) > 0 FROM performance_schema.data_locks WHERE lock_status = 'WAITING' AND object_schema = DATABASE()",
			"postgres": "SELECT (COUNT(*) > 0)::int FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()",
		}
		paused := p.take(leader).has(to, waiting[name], "1").signal(syscall.SIGSTOP)
		tier.Check(t, blocker.Rollback())
		from.Run("UPDATE t SET v = 2")
		p.workers[p.leader(id)].has(to, "SELECT v FROM t", "2")
		paused.signal(syscall.SIGCONT).says("no longer leading").stop()
		expect(t, to, "SELECT v FROM t", "2")
		p.jobs("stop", id).exits(0)
	}
}

func TestRowsSpreadIntoEachServerAndBack(t *testing.T) {
	tier.Long(t)
	const rows = 4000
	db, bucket, k, m := clickHouse(t).NewDatabase(t), onS3(t), onKafka(t, 4), newMQ(t, rocketMQ5(t))
	m.create(2)
	folder, warehouse := bucket.folder(t, nil), fmt.Sprintf("iceberg.catalog.config { type = rest, uri = %q, %s }, namespace = %s, table = t", s3(t).REST, s3(t).IcebergProperties(), newName("db"))
	w := newWorkspace(t, manyFiles(8, rows/8))
	w.env = append(s3(t).Env(), "XDG_CACHE_HOME="+w.path("cache"), "NEXUS_STATE_DIR="+newRemoteState())
	p := newPool(w, sharedTemporal(t), 3)
	for _, way := range [][2]string{
		{k.sink(""), k.source(idSchema + "start_mode = earliest")},
		{m.sink(""), m.source(idSchema + "start.mode = CONSUME_FROM_FIRST_OFFSET")},
		{"sink { " + clickHouseBlock(db, "table = t") + " }", "source { " + clickHouseBlock(db, "table_path = "+db.Database+".t") + " }\n"},
		{"sink { " + bucket.block("file_format_type = parquet, path = "+folder) + " }", "source { " + bucket.block("file_format_type = parquet, path = "+folder) + " }\n"},
		{"sink { Iceberg { " + warehouse + " } }", "source { Iceberg { " + warehouse + " } }\n"},
	} {
		for _, job := range []string{fromFiles + way[0], way[1] + toFiles} {
			testfiles.Write(t, p.dir, files{"job.conf": job})
			p.submit().exits(0, "spreads over the workers", fmt.Sprint(rows, " written"))
		}
		p.wrote(span(1, rows))
		p.forget("out")
	}
}
