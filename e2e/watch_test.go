package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"nexus/internal/tier"
	"nexus/internal/toolcache"
)

// site is the HTTP side of a running job.
type site struct {
	*process
	url string
}

func (w *workspace) serve(args ...string) site {
	p := w.run(append(args, "--http", "0")...).says("page is at")
	return site{p, regexp.MustCompile(`http://127\.0\.0\.1:\d+/`).FindString(p.stderr.String())}
}

func (s site) request(method, path, host string) (code int, body string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, nil)
	tier.Check(s.t, err)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatalf("%v:\n%s", err, &s.stderr)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	tier.Check(s.t, err)
	return response.StatusCode, string(data)
}

// is waits for a phase, and returns the lag.
func (s site) is(phase string, wantCode int, reason string) float64 {
	s.t.Helper()
	var health struct {
		Phase, Reason string
		LagSeconds    *float64
	}
	s.until("the phase "+phase, func() bool {
		code, body := s.request(http.MethodGet, "health", "")
		tier.Check(s.t, json.Unmarshal([]byte(body), &health))
		return code == wantCode && health.Phase == phase && strings.Contains(health.Reason, reason) && health.LagSeconds != nil
	})
	return *health.LagSeconds
}

const hostileName = "<img src=x onerror=\"document.title='owned'\"><script>alert(1)</script>\\\"\n\x1b[2J"

// hostileJob streams the rows of a table with that name, of which the transform rejects every second.
func hostileJob(t *testing.T) *workspace {
	name, _ := json.Marshal(hostileName)
	return jobIn(t, fmt.Sprintf(`env { job.mode = STREAMING, job.name = %s, checkpoint.interval = 100, read_limit.rows_per_second = 100
			error_handler.sink { plugin_name = Jdbc, url = "jdbc:sqlite:dead.db", password = "pa55word", error_table = dead } }
		source { FakeSource { plugin_output = %[1]s, row.num = 1000000, int.template = [0, 1], schema.fields { n = int } } }
		transform { Sql { query = "SELECT 1 / n AS q FROM dual" } }
		sink { LocalFile { path = out, file_format_type = json } }`, name))
}

func TestMetricsAndStatusDescribeTheJobAndChangeNothing(t *testing.T) {
	s := hostileJob(t).serve()
	s.until("metrics of rows", func() bool {
		_, text := s.request(http.MethodGet, "metrics", "")
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(text))
		tier.Check(t, err)
		for _, m := range families["nexus_rejected_rows_total"].GetMetric() {
			if m.GetLabel()[0].GetValue() == "transform Sql" && m.GetLabel()[1].GetValue() == hostileName && m.GetCounter().GetValue() > 0 {
				return families["nexus_checkpoints_total"].GetMetric()[0].GetCounter().GetValue() > 0
			}
		}
		return false
	})
	s.until("the bottleneck and an estimate", func() bool {
		var status struct {
			Name        string
			Bottleneck  struct{ Stage string }
			SecondsLeft float64
		}
		_, text := s.request(http.MethodGet, "status", "")
		if tier.Check(t, json.Unmarshal([]byte(text), &status)); strings.Contains(text, "pa55word") {
			t.Fatal("the status has the password")
		}
		return status.Name == hostileName && status.Bottleneck.Stage == "read_limit" && status.SecondsLeft > 0
	})
	for _, c := range []struct {
		method, path, host string
		want               int
	}{
		{http.MethodGet, "", "localhost:1", http.StatusOK}, {http.MethodGet, "health", "", http.StatusOK}, {http.MethodGet, "nothing", "", http.StatusNotFound},
		{http.MethodPost, "status", "", http.StatusMethodNotAllowed}, {http.MethodGet, "status", "rebound.example", http.StatusForbidden},
	} {
		if code, _ := s.request(c.method, c.path, c.host); code != c.want {
			t.Errorf("%+v: got %d", c, code)
		}
	}
	hostileJob(t).run("--http", strings.Trim(strings.TrimPrefix(s.url, "http:"), "/")).exits(1, "give a free port")
	if s.stop("dead letters went to Jdbc"); strings.Contains(s.stderr.String(), "\x1b") {
		t.Error("an escape sequence reached the log")
	}
}

func TestThePageShowsAHostileNameAsText(t *testing.T) {
	tier.Full(t)
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		tier.Check(t, fmt.Errorf("%w: %w", toolcache.ErrNoInstaller, err))
	}
	s := hostileJob(t).serve()
	s.until("a chart and a checkpoint", func() bool {
		var status struct{ History, RecentCheckpoints, Warnings []json.RawMessage }
		_, text := s.request(http.MethodGet, "status", "")
		return json.Unmarshal([]byte(text), &status) == nil && len(status.History) > 1 && len(status.RecentCheckpoints) > 0 && len(status.Warnings) > 0
	})
	flags := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update " +
		"--disable-sync --virtual-time-budget=500 --enable-logging=stderr --dump-dom")
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	var console output
	browser := exec.CommandContext(t.Context(), chromium, append(flags, "--user-data-dir="+t.TempDir(), s.url)...)
	browser.Stderr = &console
	dom, err := browser.Output()
	if err != nil || strings.Contains(console.String(), "source: "+s.url) { // the page has logged an error
		t.Fatalf("%v:\n%s", err, &console)
	}
	// Attributes' values are text whatever they hold, and may be written with bare angle brackets.
	page := regexp.MustCompile(` title="[^"]*"`).ReplaceAllString(string(dom), "")
	if strings.Contains(page, "<img") || strings.Count(page, "<script") != 1 {
		t.Errorf("the name became markup:\n%s", page)
	}
	for _, part := range []string{
		`<h1 id="name">` + hostileName + "</h1>", `<td class="text">` + hostileName + "</td>", "<title>" + hostileName[:20],
		"<b>FakeSource</b>", "<b>Sql</b>", `class="letters"`, "/s</text>", `<polyline class="written"`, ">Took</th>", "Sql: a dead letter: row ",
	} {
		if !strings.Contains(html.UnescapeString(page), part) {
			t.Errorf("no %q in:\n%s", part, page)
		}
	}
	s.stop()
}

func TestLogsForProgramsAndForFiles(t *testing.T) {
	p := hostileJob(t).run("--log-format", "json", "--progress", "1s").says("a dead letter").says(`"rowsPerSecond"`).stop()
	var last struct {
		Level, Msg string
		Job        struct {
			Rejected int
			Tables   []struct{ Table string }
		}
	}
	for line := range strings.Lines(p.stderr.String()) {
		if err := json.Unmarshal([]byte(line), &last); err != nil || last.Msg == "" {
			t.Fatalf("%v in %q", err, line)
		}
	}
	if last.Job.Rejected == 0 || last.Job.Tables[0].Table != hostileName {
		t.Errorf("the summary is %+v", last)
	}
	jobIn(t, "source { Nothing {} }").run("--log-format", "json").exits(2, `"level":"ERROR","msg":"job.conf:1:`)
	hostileJob(t).run("--progress", "1s").says(" left").stop("rows read (", "\nbottleneck: ")
}

// muffled stands before a test server. While the result is set, what the server sends is dropped, and no connection is closed.
func muffled(t *testing.T, serverPort int) (port int, dropping *atomic.Bool) {
	dropping = new(atomic.Bool)
	return proxy(t, serverPort, func(client, server net.Conn) {
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		data, broken := make([]byte, 1<<16), false
		for n, err := server.Read(data); err == nil; n, err = server.Read(data) {
			if broken = broken || dropping.Load(); !broken {
				_, _ = client.Write(data[:n])
			}
		}
	}), dropping
}

// Case 44.
func TestAJobThatMovesNothingCatchesUpOrSaysWhy(t *testing.T) {
	const rows = "SELECT id FROM t ORDER BY id"
	tables := func(t *testing.T) (from, to *database) {
		return mySQL(t).NewDatabase(t).Run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)"), mySQL(t).NewDatabase(t)
	}
	t.Run("two jobs have one server-id", func(t *testing.T) {
		from, to := tables(t)
		other := mySQL(t).NewDatabase(t)
		first := jobIn(t, cdcJob(following, from, "server-id = 7001", jdbcSink(to))).run().mirrors(from, to, rows)
		second := jobIn(t, cdcJob(following, from, "server-id = 7001", jdbcSink(other))).run().mirrors(from, other, rows)
		from.Run("INSERT INTO t VALUES (2)")
		first.mirrors(from, to, rows).stop()
		second.mirrors(from, other, rows).stop()
	})
	t.Run("the sink takes no writes", func(t *testing.T) {
		from, to := tables(t)
		s := jobIn(t, cdcJob(following, from, "", jdbcSink(to))).serve("--stuck-after", "1s")
		s.mirrors(from, to, rows)
		s.is("idle", http.StatusOK, "")
		session, err := to.Conn(t.Context())
		tier.Check(t, err)
		_, err = session.ExecContext(t.Context(), "LOCK TABLES t READ")
		tier.Check(t, err)
		from.Run("INSERT INTO t VALUES (2)")
		if lag := s.is("stuck", http.StatusServiceUnavailable, "sink Jdbc"); lag < 1 {
			t.Errorf("the lag is %v", lag)
		}
		s.says("warning: the job is stuck: sink Jdbc")
		tier.Check(t, session.Close())
		s.mirrors(from, to, rows).until("no lag", func() bool { return s.is("idle", http.StatusOK, "") < 1 })
		s.stop()
	})
	t.Run("the sink refuses writes for good", func(t *testing.T) {
		from, to := tables(t)
		p := jobIn(t, cdcJob(following+", job.retry.interval.seconds = 0", from, "", jdbcSink(to))).run().mirrors(from, to, rows)
		to.Run("CREATE TRIGGER full BEFORE INSERT ON t FOR EACH ROW SIGNAL SQLSTATE 'HY000' SET MESSAGE_TEXT = 'out of memory'")
		from.Run("INSERT INTO t VALUES (2)")
		p.exits(1, "out of memory")
	})
	t.Run("the binlog's packets are dropped", func(t *testing.T) {
		from, to := tables(t)
		port, dropping := muffled(t, mySQL(t).Port)
		from.URL = fmt.Sprintf("jdbc:mysql://127.0.0.1:%d/%s?useSSL=false&socketTimeout=6000", port, from.Database)
		s := jobIn(t, cdcJob(following+", job.retry.interval.seconds = 0, job.retry.times = 20", from, "", jdbcSink(to))).serve("--stuck-after", "1s")
		s.mirrors(from, to, rows)
		s.is("idle", http.StatusOK, "")
		dropping.Store(true)
		from.Run("INSERT INTO t VALUES (2)")
		if lag := s.is("stuck", http.StatusServiceUnavailable, "source MySQL-CDC"); lag < 1 {
			t.Errorf("the lag is %v", lag)
		}
		dropping.Store(false)
		s.mirrors(from, to, rows).until("no lag", func() bool { return s.is("idle", http.StatusOK, "") < 1 })
		s.stop("trying again")
	})
}
