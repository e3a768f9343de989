package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

// machine is a workspace whose state is in a bucket, and that shares no disk with another.
type machine struct {
	*workspace
	state string
}

func newMachine(t *testing.T, state string, content files) machine {
	m := machine{newWorkspace(t, content), state}
	m.env = append(s3(t).Env(), "XDG_CACHE_HOME="+m.path("cache"), "NEXUS_STATE_DIR="+state)
	return m
}

func newRemoteState() string { return newName("s3://" + testserver.S3Bucket + "/state") }

func (m machine) run(args ...string) *process {
	return m.workspace.run(append(args, "--name", "moving")...)
}

// epoch asks `nexus state list`.
func (m machine) epoch() (epoch int) {
	_, row, _ := strings.Cut(m.start("state", "list").exits(0).stdout.String(), "\n")
	_, _ = fmt.Sscan(row, new(string), &epoch)
	return epoch
}

func (m machine) advances(p *process) *process {
	before := m.epoch()
	return p.until("a checkpoint", func() bool { return m.epoch() > before })
}

func streamOfIDs(rows int, sink string) files {
	return files{"job.conf": fmt.Sprintf(`env { job.mode = STREAMING, parallelism = 1, checkpoint.interval = 100, read_limit.rows_per_second = ${pace:2000} }
		source { LocalFile { path = ${input}, file_format_type = csv } }
		sink { %s }`, sink), "in.csv": numberedCSV(rows)}
}

func TestSpooledRowsSurviveTheLossOfTheMachine(t *testing.T) {
	t.Parallel()
	kills, state := tier.Scale(3, 20), newRemoteState()
	rows, to := kills*50_000, postgres(t).NewDatabase(t).Run("CREATE TABLE t (id INT, note TEXT)")
	job := streamOfIDs(rows, jdbcSink(to, "table = t, is_exactly_once = true"))
	first, second := newMachine(t, state, job), newMachine(t, state, job)
	input := []string{"-i", "input=" + first.path("in.csv")}
	for kill := range kills {
		p := first.advances(first.run(input...))
		if kill == 0 {
			second.run(input...).exits(1, "already running")
		}
		time.Sleep(rand.N(100 * time.Millisecond))
		p.kill()
	}
	tier.Check(t, os.RemoveAll(first.path("cache")))
	second.run(append(input, fullSpeed...)...).exits(0, "resuming from checkpoint")
	expect(t, to, "SELECT COUNT(*), COUNT(DISTINCT id) FROM t", fmt.Sprint(rows, "|", rows))
	sdktest.Equal(t, "what is left", s3(t).Client.Must(t, "list", state), nil)
}

func TestAFrozenProcessIsTakenOverAndSavesNoMore(t *testing.T) {
	t.Parallel()
	const rows = 200_000
	r, state := onS3(t), newRemoteState()
	folder := r.folder(t, nil)
	job := streamOfIDs(rows, r.block("file_format_type = json, path = "+folder))
	first, second := newMachine(t, state, job), newMachine(t, state, job)
	input := []string{"-i", "input=" + first.path("in.csv")}
	frozen := first.advances(first.run(input...)).signal(syscall.SIGSTOP)
	successor := second.run(input...).says("resuming from checkpoint")
	frozen.signal(syscall.SIGCONT).exits(1, "lost its hold")
	second.advances(successor).signal(os.Interrupt).exits(0)
	second.run(append(input, fullSpeed...)...).exits(0)
	sdktest.Equal(t, "ids", r.ids(t, folder), upTo(rows))
}

func TestStateOnS3SurvivesLostRepliesAndNeedsConditionalWrites(t *testing.T) {
	const rows = 5000
	to := newSQLite(t).Run("CREATE TABLE t (id INT, note TEXT)")
	m := newMachine(t, newRemoteState(), streamOfIDs(rows, jdbcSink(to, "table = t")))
	m.rewrite("job.mode", "job.retry.interval.seconds = 0, job.mode")
	var saves atomic.Int64
	var careless atomic.Bool
	m.env = append(m.env, "AWS_ENDPOINT_URL="+beforeS3(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		status := 0
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/state") {
			status = map[int64]int{5: http.StatusInternalServerError, 9: http.StatusBadRequest}[saves.Add(1)] // the client repeats only the first
		}
		if careless.Load() && r.Method == http.MethodPut {
			status = http.StatusOK
		}
		if status != 0 {
			w.WriteHeader(status)
			w = httptest.NewRecorder()
		}
		server.ServeHTTP(w, r)
	}))
	p := m.run("-i", "input=in.csv", "-i", "pace=20").says("trying again").says("resuming")
	p.stop("cannot save the job's state")
	m.run(append(fullSpeed, "-i", "input=in.csv")...).exits(0)
	expect(t, to, "SELECT COUNT(*), COUNT(DISTINCT id) FROM t", fmt.Sprint(rows, "|", rows))
	careless.Store(true)
	m.run("-i", "input=in.csv").exits(1, "ignores If-None-Match")
}
