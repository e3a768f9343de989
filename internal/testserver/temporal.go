package testserver

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"nexus/internal/toolcache"
)

// TemporalNamespace is there beside "default".
const TemporalNamespace = "other"

func installTemporal() (string, error) { return toolcache.Conda("temporal", "temporalio-cli=1.7.0") }

var temporalKind = Kind{
	Name:    "temporal",
	Install: func() error { _, err := installTemporal(); return err },
	StartUsual: func(dir string) (Server, string, error) {
		t, err := startTemporal(dir, 7233)
		return t, "--temporal 127.0.0.1:7233", err
	},
}

// Temporal is its development server, with its data in a file, so that it can be restarted.
type Temporal struct {
	Process
	Port    int
	Address string
}

// StartTemporal starts one on a free port.
func StartTemporal(dir string) (*Temporal, error) {
	port, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	return startTemporal(dir, port)
}

func startTemporal(dir string, port int) (*Temporal, error) {
	bin, err := installTemporal()
	if err != nil {
		return nil, err
	}
	t := &Temporal{Port: port, Address: fmt.Sprint("127.0.0.1:", port)}
	t.Process = Process{Log: filepath.Join(dir, "temporal.log"), Ready: t.Address[len("127.0.0.1"):], Command: []string{
		filepath.Join(bin, "temporal"), "server", "start-dev", "--ip", "127.0.0.1", "--port", fmt.Sprint(port), "--headless",
		"--db-filename", filepath.Join(dir, "temporal.db"), "--namespace", TemporalNamespace,
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=NORMAL",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false",
	}}
	return t, t.Start()
}

// Ask runs Temporal's own command line against the server.
func (t *Temporal) Ask(args ...string) ([]byte, error) {
	return exec.Command(t.Command[0], append(args, "--address", t.Address)...).Output()
}

// Close implements Server.
func (t *Temporal) Close() { t.Kill() }

// PID is that of the running server.
func (t *Temporal) PID() int { return t.running.Process.Pid }
