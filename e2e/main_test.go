// Package e2e tests the nexus binary as a user runs it.
package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"nexus/engine/checkpoint"
	"nexus/internal/testfiles"
	"nexus/internal/testserver"
)

var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "nexus-e2e")
	if err == nil {
		binary = filepath.Join(dir, "nexus")
		install := exec.Command("go", "install", "../cmd/nexus")
		install.Env, install.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+dir), os.Stderr
		err = install.Run()
	}
	code := 1
	if err == nil {
		code = m.Run()
		testserver.CloseShared()
	} else {
		fmt.Println("cannot build nexus:", err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

type files = map[string]string

// workspace is a folder outside the checkout, in which nexus runs and keeps its state.
type workspace struct {
	t   *testing.T
	dir string
	env []string
}

func newWorkspace(t *testing.T, content files) *workspace {
	return &workspace{t: t, dir: testfiles.Write(t, t.TempDir(), content)}
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

// visible returns the files that a reader of a folder would see.
func (w *workspace) visible(folder string) files { return testfiles.Read(w.t, w.path(folder), false) }

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

func (w *workspace) start(args ...string) *process {
	w.t.Helper()
	p := &process{t: w.t, command: exec.CommandContext(w.t.Context(), binary, args...), ended: make(chan struct{})}
	p.command.Dir, p.command.Stdout, p.command.Stderr = w.dir, &p.stdout, &p.stderr
	p.command.Env = append([]string{"NEXUS_STATE_DIR=" + w.path("state"), "TZ=America/New_York"}, w.env...)
	if err := p.command.Start(); err != nil {
		w.t.Fatal(err)
	}
	go func() {
		_ = p.command.Wait() // tests look at the exit code
		close(p.ended)
	}()
	w.t.Cleanup(func() { <-p.ended })
	return p
}

// patience only turns a hang into a failure.
const patience = 3 * time.Minute

// exits waits for the end, and checks the exit code and some phrases of the output.
func (p *process) exits(code int, phrases ...string) *process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("nexus did not end:\n%s", &p.stderr)
	}
	all := p.stdout.String() + p.stderr.String()
	if got := p.command.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("exit code %d, want %d:\n%s", got, code, all[max(0, len(all)-4000):])
	}
	for _, phrase := range phrases {
		if !strings.Contains(all, phrase) {
			p.t.Fatalf("want %q in:\n%s", phrase, all[max(0, len(all)-4000):])
		}
	}
	return p
}

// until waits, while the process runs, for something to hold.
func (p *process) until(what string, holds func() bool) *process {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		select {
		case <-p.ended:
			deadline = time.Time{}
		default:
		}
		if time.Now().After(deadline) && !holds() {
			p.t.Fatalf("waited in vain for %s:\n%s", what, &p.stderr)
		}
	}
	return p
}

func (p *process) signal(s os.Signal) *process {
	p.t.Helper()
	if err := p.command.Process.Signal(s); err != nil {
		p.t.Fatalf("%v:\n%s", err, &p.stderr)
	}
	return p
}

func (w *workspace) run(args ...string) *process {
	w.t.Helper()
	return w.start(append([]string{"run", "-c", "job.conf"}, args...)...)
}

// checkpointFile returns the path of the workspace's one checkpoint, or "".
func (w *workspace) checkpointFile() string {
	found, _ := filepath.Glob(w.path("state/*/checkpoint.json"))
	return append(found, "")[0]
}

func (w *workspace) epoch() int64 {
	data, _ := os.ReadFile(w.checkpointFile())
	record, err := checkpoint.Decode(data)
	if err != nil {
		return 0
	}
	return record.Epoch
}

// killOften kills a job with SIGKILL, each time at a random moment soon after it has made progress.
func (w *workspace) killOften(kills int, args func(kill int) []string) {
	w.t.Helper()
	random := rand.New(rand.NewPCG(9, 10))
	for kill := range kills {
		before := w.epoch()
		p := w.run(args(kill)...).until("a checkpoint", func() bool { return w.epoch() > before })
		time.Sleep(time.Duration(random.IntN(60_000)) * time.Microsecond)
		p.signal(os.Kill).exits(-1)
	}
}
