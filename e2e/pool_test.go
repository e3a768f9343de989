package e2e

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"nexus/engine/temporal"
	"nexus/internal/testfiles"
	"nexus/internal/testserver"
	"nexus/plugins"
	"nexus/sdk"
	"nexus/sdk/sdktest"
)

var sharedTemporal = testserver.Shared(testserver.StartTemporal)

// pool is a workspace with worker processes of its own.
type pool struct {
	*workspace
	server *testserver.Temporal
	name   string
	// silence is short only where workers are to be lost.
	silence string
	// workers have joined, and are neither killed nor paused.
	workers map[string]*process
}

func newPool(w *workspace, server *testserver.Temporal, workers int, silence ...string) *pool {
	p := &pool{w, server, newName("pool"), append(silence, "2m")[0], map[string]*process{}}
	for range workers {
		p.add()
	}
	return p
}

func (p *pool) flags(args ...string) []string {
	return append(args, "--temporal", p.server.Address, "--pool", p.name)
}

var joined = regexp.MustCompile(`the worker (\S+) has joined`)

func (p *pool) add(args ...string) (name string) {
	p.t.Helper()
	started := p.start(p.flags(append([]string{"worker", "--silence", p.silence}, args...)...)...).says("has joined")
	name = joined.FindStringSubmatch(started.stderr.String())[1]
	p.workers[name] = started
	p.t.Cleanup(func() {
		if p.t.Failed() {
			p.t.Log(&started.stderr)
		}
	})
	return name
}

// take removes a worker from the list.
func (p *pool) take(name string) *process {
	defer delete(p.workers, name)
	return p.workers[name]
}

func (p *pool) submit(args ...string) *process { return p.run(p.flags(args...)...) }

func (p *pool) detach(args ...string) (id string) {
	return strings.TrimSpace(p.submit(append(args, "--detach")...).exits(0).stdout.String())
}

func (p *pool) jobs(args ...string) *process {
	return p.start(p.flags(append([]string{"jobs"}, args...)...)...)
}

// shows waits until a job's status is as wanted.
func (p *pool) shows(job, what string, holds func(status string) bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(300 * time.Millisecond) {
		asked := p.jobs("status", job)
		<-asked.ended
		status := asked.stdout.String()
		if holds(status) {
			return
		}
		if time.Now().After(deadline) || regexp.MustCompile(`(?m)^state: +failed`).MatchString(status) {
			p.t.Fatalf("waited in vain for %s:\n%s%s", what, status, &asked.stderr)
		}
	}
}

var (
	leaderLine = regexp.MustCompile(`leader: +(\S+)`)
	busyLine   = regexp.MustCompile(`worker: +(\S+) has [1-9]`)
)

// leader waits for one that is alive.
func (p *pool) leader(job string) (name string) {
	p.t.Helper()
	p.shows(job, "a leader", func(status string) bool {
		if found := leaderLine.FindStringSubmatch(status); found != nil && strings.Contains(status, "plan:") {
			name = found[1]
		}
		return p.workers[name] != nil
	})
	return name
}

// spreads waits until every worker, and no other, has splits of a job.
func (p *pool) spreads(job string) {
	p.t.Helper()
	p.shows(job, "splits on every worker", func(status string) bool {
		busy := busyLine.FindAllStringSubmatch(status, -1)
		return len(busy) == len(p.workers) && !slices.ContainsFunc(busy, func(line []string) bool { return p.workers[line[1]] == nil })
	})
}

// manyFiles holds the ids from 1 on.
func manyFiles(count, rows int) files {
	content := files{}
	for file := range count {
		var text strings.Builder
		for _, id := range span(file*rows+1, (file+1)*rows) {
			fmt.Fprintf(&text, "{\"id\":%d}\n", id)
		}
		content[fmt.Sprintf("in/%03d.json", file)] = text.String()
	}
	return content
}

const fromFiles = "source { LocalFile { path = in, file_format_type = json, " + idSchema + " } }\n"

func TestAPoolRunsListsAndRepeatsBatchJobs(t *testing.T) {
	t.Parallel()
	content := manyFiles(12, 500)
	content["job.conf"] = fromFiles + toFiles
	p := newPool(newWorkspace(t, content), sharedTemporal(t), 2)
	p.submit().exits(0, "plan: source LocalFile spreads over the workers, starting with 12 splits", "6000 rows read, 6000 written")
	p.wrote(span(1, 6000))
	sdktest.Equal(t, "hidden files", slices.Sorted(maps.Keys(testfiles.Read(t, p.path("out"), true))), slices.Sorted(maps.Keys(p.visible("out"))))
	left, _ := filepath.Glob(p.path("state/*"))
	sdktest.Equal(t, "state", left, []string{p.path("state/.pool")})
	p.shows("job", "the end", regexp.MustCompile(`state: +finished`).MatchString)
	p.workers[p.otherThan("")].until("the list", func() bool { return strings.Contains(p.jobs("list").exits(0, "job-").stdout.String(), "finished") })
	p.jobs("resume", "job").exits(1, "nothing to resume")
	p.jobs("status", "nothing").exits(1, "has no job")

	p.forget("out")
	p.rewrite("sink {", "transform { Sql { query = \"SELECT id % 2 AS id, COUNT(*) AS n FROM t GROUP BY id % 2\" } }\nsink {")
	p.submit().exits(0, "stays on one worker: an aggregate must see all the rows of each key")
	sdktest.Equal(t, "groups", slices.Sorted(slices.Values(p.lines())), []string{`{"id":0,"n":3000}`, `{"id":1,"n":3000}`})

	p.submit("--cron", "now and then").exits(2, "five fields")
	id := p.detach("--cron", "@every 1s")
	p.submit().exits(1, "already running")
	p.shows(id, "three runs", func(status string) bool { return len(p.lines()) >= 8 && strings.Contains(status, "last run:") })
	p.jobs("stop", id).exits(0)
	p.jobs("status", id).exits(0, "stopped", "@every 1s")
	yearly := p.detach("--cron", "0 0 1 1 *", "--name", "yearly")
	p.jobs("status", yearly).exits(0, "scheduled for")
	p.jobs("stop", yearly).exits(0)

	testfiles.Write(t, p.dir, files{"job.conf": fromFiles + toFiles, "in/007.json": "{\"id\":\"seven\"}\n"})
	p.submit("--name", "bad").exits(1, "007.json:1", "seven")
	p.shows("bad", "the failure", regexp.MustCompile(`error: .*seven`).MatchString)
	for _, each := range p.workers {
		each.stop("leaving the pool")
	}
}

func TestAPoolRefusesWhatAWorkerLacks(t *testing.T) {
	t.Parallel()
	content := manyFiles(2, 5)
	content["job.conf"] = fromFiles + toFiles
	p := newPool(newWorkspace(t, content), sharedTemporal(t), 1)
	p.run("--detach").exits(2, "add --temporal")
	p.submit("--http", "8080").exits(2, "jobs status")
	p.submit("--temporal-namespace", "missing").exits(1, `no namespace "missing"`)
	// Whichever worker is asked first, one differs from it. A busy one may miss the question, and is then left out.
	refused := func(phrase string) {
		t.Helper()
		for range 5 {
			submitted := p.submit("--detach", "--cron", "@yearly", "--name", newName("try"))
			if <-submitted.ended; submitted.command.ProcessState.ExitCode() != 0 {
				submitted.exits(2, "cannot run the job", phrase)
				return
			}
		}
		t.Fatalf("no refusal with %q", phrase)
	}
	elsewhere := *p
	elsewhere.workspace = newWorkspace(t, nil)
	other := elsewhere.add()
	refused("another key")
	elsewhere.take(other).stop()

	elsewhere.env = []string{"NEXUS_STATE_DIR=" + p.path("state")}
	other = elsewhere.add()
	refused("write it in full")
	if runtime.GOOS == "linux" { // where one spelling can name two folders
		p.rewrite("path = in", "path = /proc/self/cwd/in")
		p.rewrite("path = out", "path = /proc/self/cwd/out")
		refused("source LocalFile reads a local path")
		p.rewrite("/proc/self/cwd/in", p.path("in"))
		refused("which it does not share")
	}
	elsewhere.take(other).stop()

	ctx, leave := context.WithCancel(t.Context())
	var log output
	lacking := &temporal.Worker{
		Server: temporal.Server{Address: p.server.Address, Pool: p.name}, StateDir: p.path("state"), Silence: time.Minute, Log: slog.New(slog.NewTextHandler(&log, nil)),
		Plugins: slices.DeleteFunc(plugins.All(), func(p sdk.Plugin) bool { return p.Name == "Console" }),
	}
	left := make(chan error)
	go func() { left <- lacking.Run(ctx) }()
	testfiles.Write(t, p.dir, files{"job.conf": "source { FakeSource { " + idSchema + " } }\nsink { Console {} }"})
	for _, alive := range p.workers {
		alive.until("the worker", func() bool { return joined.MatchString(log.String()) })
	}
	refused(`no sink plugin "Console"`)
	if leave(); <-left != nil || len(p.visible("out")) > 0 {
		t.Error("the worker failed, or a refused job wrote")
	}
}

func TestAJobMovesBetweenAMachineAndAPool(t *testing.T) {
	t.Parallel()
	m := newMQ(t, rocketMQ5(t))
	m.create(2)
	to := postgres(t).NewDatabase(t).Run("CREATE TABLE t (id INT)")
	m.job(streaming + m.source(idSchema) + "sink { " + jdbcSink(to, "table = t") + " }")
	m.env = append(s3(t).Env(), "XDG_CACHE_HOME="+m.path("cache"))
	for _, state := range []string{m.path("shared"), newRemoteState()} {
		p, sent, args := newPool(m.workspace, sharedTemporal(t), 2), 0, []string{"--state-dir", state, "--name", newName("moving")}
		moves := func(running *process) *process {
			to.Run("TRUNCATE t")
			m.sendIDs(everyQueue, "", sent+1, sent+50)
			sent += 50
			return running.has(to, "SELECT COUNT(*), COUNT(DISTINCT id), MAX(id) FROM t", fmt.Sprint("50|50|", sent))
		}
		moves(m.run(args...).says("streaming")).stop()
		following := p.submit(args...).says("resuming from checkpoint")
		id := regexp.MustCompile(`the job (\S+) runs`).FindStringSubmatch(following.stderr.String())[1]
		p.spreads(id)
		m.run(args...).exits(1, "already running")
		moves(following).stop("100 rows read, 100 written", "jobs resume")
		resumed := moves(p.jobs("resume", id))
		p.jobs("stop", id).exits(0, "150 rows read")
		resumed.exits(0)
		moves(m.run(args...)).stop("200 rows read, 200 written")
		checkHistories(t, p, id, to.Password, testserver.RocketMQSecretKey)
		m.topic = newTopicName()
		m.create(2)
		m.job(streaming + m.source(idSchema) + "sink { " + jdbcSink(to, "table = t") + " }")
	}
}

// checkHistories looks for secrets in a job's workflow and in those of its shifts, and replays them.
func checkHistories(t *testing.T, p *pool, job string, secrets ...string) {
	t.Helper()
	listed, err := p.server.Ask("workflow", "list", "--query", fmt.Sprintf("WorkflowId STARTS_WITH '%s/'", job), "--limit", "3")
	ids := append(regexp.MustCompile(job+`/\S+`).FindAllString(string(listed), -1), job)
	if err != nil || len(ids) < 2 {
		t.Fatalf("%v: %s", err, listed)
	}
	for _, id := range ids {
		history, err := p.server.Ask("workflow", "show", "--workflow-id", id, "--output", "json")
		if err != nil {
			t.Fatal(err)
		}
		text := string(history)
		for _, payload := range regexp.MustCompile(`"data": *"([^"]+)"`).FindAllStringSubmatch(text, -1) {
			decoded, _ := base64.StdEncoding.DecodeString(payload[1])
			text += string(decoded)
		}
		if !strings.Contains(text, `"sealed"`) || slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
			t.Errorf("the history of %s has a secret, or was not decoded: %s", id, text)
		}
		replay(t, history)
		if folder := os.Getenv("NEXUS_KEEP_HISTORIES"); folder != "" {
			testfiles.Write(t, folder, files{strings.ReplaceAll(id, "/", "-") + ".json": string(history)})
		}
	}
}

func replay(t *testing.T, text []byte) {
	t.Helper()
	history, err := client.HistoryFromJSON(bytes.NewReader(text), client.HistoryJSONOptions{})
	if err == nil {
		replayer := worker.NewWorkflowReplayer()
		temporal.RegisterWorkflows(replayer)
		err = replayer.ReplayWorkflowHistory(slog.New(slog.DiscardHandler), history)
	}
	if err != nil {
		t.Error(err)
	}
}

// A job that is running when its workers are upgraded has such a history.
func TestRecordedHistoriesReplay(t *testing.T) {
	recorded := testfiles.Read(t, "testdata/histories", false)
	if len(recorded) == 0 {
		t.Fatal("there are none")
	}
	for _, history := range recorded {
		replay(t, []byte(history))
	}
}

func TestTableRangesAndIcebergScansSpreadWithTheirDeadLetters(t *testing.T) {
	t.Parallel()
	from := mySQL(t).NewDatabase(t).Run("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), w INT); INSERT INTO t SELECT n, IF(n %% 1000 = 0, 'x', n), 0 FROM %s", numbers(6000))
	p := newPool(jobIn(t, jdbcJob("", from, "table_path = "+from.Database+".t, split.size = 500", "Iceberg { "+localLake+"iceberg.table.upsert-mode-enabled = true }")), sharedTemporal(t), 2)
	for range 2 {
		p.submit().exits(0, "source Jdbc spreads", "6000 rows read, 6000 written")
	}
	testfiles.Write(t, p.dir, files{"job.conf": `env { error_handler { max_error_records = 5, sink { plugin_name = LocalFile, path = letters, file_format_type = json } } }
		source { Iceberg { ` + localLake + ` table = t } }
		transform { Sql { query = "SELECT CAST(v AS INT) AS id FROM t" } }
		` + toFiles})
	p.submit().exits(1, "max_error_records = 5")
	p.rewrite("= 5", "= 6")
	p.submit("--fresh").exits(0, "source Iceberg spreads", "6 dead letters")
	p.wrote(slices.DeleteFunc(span(1, 6000), func(id int) bool { return id%1000 == 0 }))
	if letters := p.content("letters"); strings.Count(letters, "\n") != 6 {
		t.Error(letters)
	}
}
