// Package testserver runs real servers for tests, benchmarks and trials. It installs pinned versions
// into the tool cache, starts them on loopback ports, and stops them. A kind of server is a file here
// and an entry in Kinds.
package testserver

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// startPatience allows for a busy machine.
const startPatience = 2 * time.Minute

// Process is one server process. It can be started again after a stop, with the same data and ports.
type Process struct {
	// Command is the program and its arguments, and Log the file for its output.
	Command []string
	Log     string
	// Env is added to this process's own variables.
	Env []string
	// Ready is a phrase that the log shows when the server can be used.
	Ready string

	running *exec.Cmd
	exited  chan struct{}
}

// Launch starts the process. Await waits for it, so that several can start side by side.
func (p *Process) Launch() error {
	log, err := os.Create(p.Log)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(p.Command[0], p.Command[1:]...)
	command.Stdout, command.Stderr, command.SysProcAttr = log, log, tiedToParent()
	command.Env = append(os.Environ(), p.Env...)
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.running, p.exited = command, exited
	go func() {
		_ = command.Wait() // a server ends only by a signal or a failure, which Await reports
		close(exited)
	}()
	return nil
}

// Await waits until the server is ready.
func (p *Process) Await() error {
	var log []byte
	err := Eventually(func() error {
		if log, _ = os.ReadFile(p.Log); strings.Contains(string(log), p.Ready) {
			return nil
		}
		select {
		case <-p.exited:
			return errGaveUp
		default:
			return errors.New("it is not ready")
		}
	})
	if err != nil {
		return fmt.Errorf("%s did not start: %w\n%s", p.Log, err, log[max(0, len(log)-3000):])
	}
	return nil
}

// Run runs a command that ends by itself.
func (p *Process) Run() error {
	if err := p.Launch(); err != nil {
		return err
	}
	if <-p.exited; !p.running.ProcessState.Success() {
		log, _ := os.ReadFile(p.Log)
		return fmt.Errorf("%s failed:\n%s", p.Log, log[max(0, len(log)-3000):])
	}
	return nil
}

// Start is Launch and Await.
func (p *Process) Start() error {
	if err := p.Launch(); err != nil {
		return err
	}
	return p.Await()
}

// Stop lets the server shut down cleanly.
func (p *Process) Stop() { p.end(syscall.SIGTERM) }

// Kill ends the server as a crash would.
func (p *Process) Kill() { p.end(os.Kill) }

// Freeze makes the server hang, with its connections open, until thaw is called.
func (p *Process) Freeze() (thaw func()) {
	process := p.running.Process
	_ = process.Signal(syscall.SIGSTOP) // it may have ended already
	return func() { _ = process.Signal(syscall.SIGCONT) }
}

func (p *Process) end(signal os.Signal) {
	if p.running != nil {
		_ = p.running.Process.Signal(signal) // it may have ended already
		<-p.exited
		p.running = nil
	}
}

var errGaveUp = errors.New("it exited")

// Eventually repeats try until it succeeds, or returns its last error after a long while.
func Eventually(try func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), startPatience)
	defer cancel()
	for {
		err := try()
		if err == nil || errors.Is(err, errGaveUp) || ctx.Err() != nil {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// FreePorts returns the first of count neighbouring loopback ports that nothing listens on. They are
// below the range that the system gives to outgoing connections, so a restart finds them free.
func FreePorts(count int) (int, error) {
	const lowest, highest, tries = 12_000, 32_000, 200
	for range tries {
		first := lowest + rand.IntN(highest-lowest)
		if PortsAreFree(first, count) {
			return first, nil
		}
	}
	return 0, errors.New("there are no free ports")
}

// PortsAreFree reports whether count ports from first on can be listened on.
func PortsAreFree(first, count int) bool {
	for port := first; port < first+count; port++ {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil || listener.Close() != nil {
			return false
		}
	}
	return true
}
