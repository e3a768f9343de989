package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"nexus/internal/testserver"
	"nexus/sdk/sdktest"
)

type database = testserver.SQL

func mySQLStarter(version string, flags ...string) func(string) (*testserver.MySQL, error) {
	return func(dir string) (*testserver.MySQL, error) {
		return testserver.StartMySQL(dir, testserver.MySQLOptions{Version: version, Flags: flags})
	}
}

// The shared servers are in a zone that is neither UTC nor the job's. MySQL 8.0 and 5.7 have no GTIDs.
var (
	mySQLServers = func() map[string]func(testing.TB) *testserver.MySQL {
		servers := map[string]func(testing.TB) *testserver.MySQL{}
		for _, version := range testserver.MySQLVersions() {
			flags := []string{"--default-time-zone=+08:00"}
			if version != testserver.MySQL80 && version != testserver.MySQL57 {
				flags = append(flags, testserver.WithGTIDs...)
			}
			servers[version] = testserver.Shared(mySQLStarter(version, flags...))
		}
		return servers
	}()
	mySQL = mySQLServers[testserver.MySQL84]
	// stockMySQL has neither GTIDs nor LOAD DATA LOCAL, and has full metadata in its binlog.
	stockMySQL = testserver.Shared(mySQLStarter(testserver.MySQL84, "--binlog-row-metadata=FULL", "--default-time-zone=+08:00"))
	postgres   = testserver.Shared(testserver.StartPostgres)
)

// onEachMySQL runs a test with a source and a target database on every server of this tier.
func onEachMySQL(t *testing.T, test func(t *testing.T, version string, from, to *database)) {
	run := func(name, version string, server func(testing.TB) *testserver.MySQL) {
		t.Run(name, func(t *testing.T) { test(t, version, server(t).NewDatabase(t), server(t).NewDatabase(t)) })
	}
	run("stock", testserver.MySQL84, stockMySQL)
	for _, version := range testserver.MySQLVersions() {
		run(version, version, mySQLServers[version])
	}
}

const following = "job.mode = STREAMING, checkpoint.interval = 100"

// cdcJob captures all of a database, unless the options say otherwise.
func cdcJob(env string, from *database, options string, sinks ...string) string {
	if !strings.Contains(options, "table-names ") && !strings.Contains(options, "table-pattern") {
		options += fmt.Sprintf("\ndatabase-names = [%s]", from.Database)
	}
	return fmt.Sprintf("env { %s }\nsource { MySQL-CDC { %s\n%s } }\nsink {\n%s\n}", env, from.Login(), options, strings.Join(sinks, "\n"))
}

func jdbcSink(to *database, options ...string) string {
	return fmt.Sprintf("Jdbc { %s, generate_sink_sql = true\n%s }", to.Login(), strings.Join(options, "\n"))
}

func jobIn(t *testing.T, text string) *workspace { return newWorkspace(t, files{"job.conf": text}) }

func (w *workspace) rewrite(old, replacement string) {
	w.t.Helper()
	text, err := os.ReadFile(w.path("job.conf"))
	if err != nil || !strings.Contains(string(text), old) {
		w.t.Fatalf("no %q in the job: %v", old, err)
	}
	if err := os.WriteFile(w.path("job.conf"), []byte(strings.Replace(string(text), old, replacement, 1)), 0o644); err != nil {
		w.t.Fatal(err)
	}
}

// has waits until a query gives some rows.
func (p *process) has(db *database, query string, want ...string) *process {
	p.t.Helper()
	var got []string
	var err error
	defer func() {
		if p.t.Failed() {
			p.t.Logf("%s gave %d rows, and error %v", query, len(got), err)
			sdktest.Equal(p.t, "rows", got, want)
		}
	}()
	return p.until(query, func() bool {
		got, err = db.Try(query)
		if err != nil || !slices.Equal(got, want) {
			time.Sleep(20 * time.Millisecond)
			return false
		}
		return true
	})
}

// mirrors waits until the target gives what the source does.
func (p *process) mirrors(from, to *database, queries ...string) *process {
	p.t.Helper()
	for _, query := range queries {
		p.has(to, query, from.Lines(query)...)
	}
	return p
}

// stop waits for the first line of the log, before which a signal would kill the process.
func (p *process) stop(phrases ...string) *process {
	p.t.Helper()
	p.until("a start", func() bool { return p.stderr.String() != "" })
	return p.signal(os.Interrupt).exits(0, phrases...)
}

func (p *process) kill() { p.signal(os.Kill).exits(-1) }

func (p *process) says(phrase string) *process {
	p.t.Helper()
	return p.until(phrase, func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), phrase) })
}

// underWay waits until a job has its plan. On a busy machine, a short one may end before a checkpoint is seen.
func (w *workspace) underWay(p *process) *process {
	w.t.Helper()
	return p.until("a checkpoint", func() bool {
		select {
		case <-p.ended:
			return true
		default:
			return w.epoch() > 0
		}
	})
}

// inSteps is until for a slow test of a quick job, which runs only for a moment between two tests. It is left frozen.
func (p *process) inSteps(what string, holds func() bool) *process {
	p.t.Helper()
	return p.until(what, func() bool {
		p.signal(syscall.SIGCONT)
		time.Sleep(50 * time.Millisecond)
		p.signal(syscall.SIGSTOP)
		return holds()
	})
}

// checkpoints waits for a checkpoint that began after now.
func (w *workspace) checkpoints(p *process, nudge func()) *process {
	w.t.Helper()
	for range 2 {
		before := w.epoch()
		nudge()
		p.until("a checkpoint", func() bool { return w.epoch() > before })
	}
	return p
}

// numbers is a query for the numbers from 1 to n, as n.
func numbers(n int) string {
	digits := "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	sum, from := "1", []string{}
	for unit := 1; unit < n || unit == 1; unit *= 10 {
		sum, from = sum+fmt.Sprintf(" + t%d.d * %[1]d", unit), append(from, fmt.Sprintf("%s t%d", digits, unit))
	}
	return fmt.Sprintf("(SELECT n FROM (SELECT %s n FROM %s) a WHERE n <= %d) numbers", sum, strings.Join(from, ","), n)
}

// binlogEnd returns the options that start a job at the present.
func binlogEnd(db *database) string {
	status, err := db.Try("SHOW MASTER STATUS")
	if err != nil {
		status = db.Lines("SHOW BINARY LOG STATUS")
	}
	parts := strings.Split(status[0], "|")
	return fmt.Sprintf("startup.mode = specific, startup.specific-offset.file = %q, startup.specific-offset.pos = %s", parts[0], parts[1])
}

// printed returns the changes that Console has printed, without their table.
func (p *process) printed() (changes []string) {
	for line := range strings.Lines(p.stdout.String()) {
		if parts := strings.SplitN(strings.TrimSpace(line), " ", 3); len(parts) == 3 && strings.HasPrefix(parts[2], "{") {
			changes = append(changes, parts[0]+" "+parts[2])
		}
	}
	return changes
}
