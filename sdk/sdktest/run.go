// Package sdktest tests plugins: Source, Transform and Sink are the suites that every plugin should
// pass, and Run, Feed and Collector help with a plugin's own tests.
package sdktest

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"nexus/config"
	"nexus/engine"
	"nexus/engine/checkpoint"
	"nexus/sdk"
)

// patience is far above what any suite needs. It only turns a hang into a failure.
const patience = 2 * time.Minute

// Job is a job for tests. Running it again resumes it, as the command line would.
type Job struct {
	Text    string
	Plugins []sdk.Plugin
	Store   Store
	Fresh   bool
}

// Result is the outcome of a run.
type Result struct {
	Err      error
	Problems sdk.Problems
	Report   engine.Report
	Stdout   string
	Log      string
}

// Run runs a job text once with some plugins.
func Run(t testing.TB, text string, plugins ...sdk.Plugin) Result {
	t.Helper()
	return (&Job{Text: text, Plugins: plugins, Store: Store{Dir: t.TempDir()}}).Run(t.Context())
}

// Compile checks the job as `nexus validate` does. The job is nil if it has an error.
func (j *Job) Compile(ctx context.Context) (*engine.Job, sdk.Problems) {
	file, problems := config.Parse("job.conf", []byte(j.Text), config.Variables{})
	if file == nil {
		return nil, problems
	}
	job, more := engine.Compile(file, j.Plugins, "test")
	problems = append(append(problems, more...), job.Validate(ctx, false).Problems...).Sorted()
	if problems.Failed() {
		return nil, problems
	}
	return job, problems
}

// Run runs the job until it ends, or stops it cleanly when ctx does.
func (j *Job) Run(ctx context.Context) (result Result) {
	job, problems := j.Compile(ctx)
	if result.Problems = problems; job == nil {
		result.Err = problems
		return result
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var stdout, log bytes.Buffer
	result.Report, result.Err = job.Run(ctx, engine.RunOptions{
		Store: &j.Store, Fresh: j.Fresh, Stdout: &stdout, Log: slog.New(slog.NewTextHandler(&log, nil)),
	})
	result.Stdout, result.Log = stdout.String(), log.String()
	return result
}

// ErrCrash is the error of a Store that has been made to crash.
var ErrCrash = sdk.Permanent(errors.New("the process has crashed"))

// Store keeps a job's state in memory, in its stored form.
type Store struct {
	// Step, if set, is called before and after each change. An error is returned from there.
	Step func() error
	// Dir is the folder for plugins' files. A sink that spools needs one.
	Dir string

	mu   sync.Mutex
	data []byte
}

// CrashAt makes the store fail from the nth step on, as a dead process would; 0 mends it. The result
// reports whether the crash has come.
func (s *Store) CrashAt(n int) (crashed func() bool) {
	steps := 0
	s.Step = func() error {
		if steps++; n > 0 && steps >= n {
			return ErrCrash
		}
		return nil
	}
	return func() bool { return n > 0 && steps >= n }
}

func (s *Store) step() error {
	if s.Step == nil {
		return nil
	}
	return s.Step()
}

func (s *Store) set(data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.step(); err != nil {
		return err
	}
	s.data = data
	return s.step()
}

// Bytes returns the stored form of the state, or nil.
func (s *Store) Bytes() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.data
}

// Folder implements checkpoint.Store.
func (s *Store) Folder() string { return s.Dir }

// Load implements checkpoint.Store.
func (s *Store) Load() (*checkpoint.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.step(); err != nil || s.data == nil {
		return nil, err
	}
	return checkpoint.Decode(s.data)
}

// Save implements checkpoint.Store.
func (s *Store) Save(r *checkpoint.Record) error {
	data, err := checkpoint.Encode(r)
	if err != nil {
		return err
	}
	return s.set(data)
}

// Clear implements checkpoint.Store.
func (s *Store) Clear() error { return s.set(nil) }
