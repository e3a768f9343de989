package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"go.temporal.io/sdk/activity"

	"nexus/engine"
	"nexus/engine/checkpoint"
	"nexus/storage"
)

// These stand for the run of state that cannot be read, and for whichever there is.
const damagedRun, anyRun = "damaged", "any"

func (w *Worker) stateDirOf(s submission) string { return cmp.Or(s.StateDir, w.StateDir) }

func (w *Worker) refusal(err error) *engine.Failure {
	if err == nil {
		return nil
	}
	return &engine.Failure{Text: fmt.Sprintf("the worker %s cannot run the job: %v", w.name, err), Permanent: true, InJobFile: true}
}

// compile makes sure that the job means here what it meant to its submitter.
func (w *Worker) compile(ctx context.Context, s submission) (*engine.Job, error) {
	file, err := unseal(s.Sealed, w.key)
	if err != nil {
		return nil, err
	}
	job, problems := engine.Compile(file, w.Plugins, s.Name)
	validation := job.Validate(ctx, false)
	if problems = append(problems, validation.Problems...); problems.Failed() {
		return nil, fmt.Errorf("%w\nrun the same build of nexus, with the same plugins, on every worker", problems.Err())
	}
	if job.ID != s.ID || len(validation.Paths) != len(s.Paths) {
		return nil, errors.New("it reads the job otherwise than the submitter; run the same build of nexus on both")
	}
	for i, local := range validation.Paths {
		if local != s.Paths[i] {
			return nil, fmt.Errorf("a path of %s is %s there, and not %s; write it in full", local.Plugin, local.Path, s.Paths[i].Path)
		}
		if _, err := os.Stat(local.Path); err != nil && !local.Written {
			return nil, fmt.Errorf("%s reads a local path: %w; %s", local.Plugin, err, shareAdvice)
		}
	}
	return job, nil
}

const shareAdvice = "mount it on every worker, or use S3 or HDFS"

// fit is compile, for a worker that also sees the storage which the first one marked.
func (w *Worker) fit(ctx context.Context, c charter) (*engine.Job, error) {
	job, err := w.compile(ctx, c.submission)
	if err != nil {
		return nil, err
	}
	for folder, plugin := range c.Marked {
		if _, err := os.Stat(filepath.Join(folder, c.Token)); err != nil {
			return nil, fmt.Errorf("%s writes under %s, which it does not share with the worker %s; %s", plugin, folder, c.Marker, shareAdvice)
		}
	}
	return job, w.seesState(ctx, c)
}

func (w *Worker) seesState(ctx context.Context, c charter) error {
	return checkpoint.At(ctx, w.stateDirOf(c.submission), func(system storage.FS, root string) error {
		_, err := system.Stat(ctx, path.Join(root, c.Token))
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("it does not share the state folder %s with the worker %s; give all workers one --state-dir, on shared storage or in S3",
				w.stateDirOf(c.submission), c.Marker)
		}
		return err
	})
}

func (w *Worker) inspect(ctx context.Context, c charter) (*engine.Failure, error) {
	_, err := w.fit(ctx, c)
	return w.refusal(err), nil
}

// survey marks the storage that the job writes to, and lists the other workers.
func (w *Worker) survey(ctx context.Context, s submission) (survey, error) {
	workers, err := w.workers(ctx)
	if err != nil {
		return survey{}, err
	}
	c := charter{submission: s, Token: ".nexus-pool-" + activity.GetInfo(ctx).WorkflowExecution.RunID, Marked: map[string]string{}, Marker: w.name, Silence: w.Silence}
	if _, err = w.compile(ctx, s); err == nil {
		c.Replaces, err = w.lookAtState(ctx, s)
	}
	if err == nil {
		err = checkpoint.At(ctx, w.stateDirOf(s), func(system storage.FS, root string) error { return system.Replace(ctx, path.Join(root, c.Token), nil) })
	}
	for _, local := range s.Paths {
		if local.Written && err == nil {
			folder := nearestFolder(local.Path)
			if c.Marked[folder], err = local.Plugin, os.WriteFile(filepath.Join(folder, c.Token), nil, 0o644); err != nil {
				err = fmt.Errorf("%s cannot write to %s: %w", local.Plugin, local.Path, err)
			}
		}
	}
	return survey{c, workers[1:], w.refusal(err)}, nil
}

func nearestFolder(path string) string {
	for {
		if info, err := os.Stat(path); err == nil && info.IsDir() || filepath.Dir(path) == path {
			return path
		}
		path = filepath.Dir(path)
	}
}

// lookAtState returns the run that --fresh drops. Naming it keeps a later leader from dropping the new one.
func (w *Worker) lookAtState(ctx context.Context, s submission) (replaces string, _ error) {
	if !s.Fresh && s.Resumes == "" {
		return "", nil
	}
	saved, err := savedRun(checkpoint.Peek(ctx, w.stateDirOf(s), s.ID))
	switch {
	case err != nil || s.Fresh:
		return saved, err
	case s.Resumes == anyRun && saved == "":
		return "", fmt.Errorf("the job no longer has state in %s, so it was finished or reset elsewhere; `nexus run` starts a new run", w.stateDirOf(s))
	case s.Resumes != anyRun && saved != s.Resumes:
		return "", fmt.Errorf("the job has state where it was submitted, and %s lacks that; move the folder %s there, or run with --fresh to start over",
			w.stateDirOf(s), s.ID)
	}
	return "", nil
}

func savedRun(record *checkpoint.Record, err error) (string, error) {
	switch {
	case errors.Is(err, checkpoint.ErrDamaged):
		return damagedRun, nil
	case record == nil:
		return "", err
	}
	return record.Run, err
}

// tidy forgets a finished run, which its leader must not do: if its answer were lost, the next would start a new one.
func (w *Worker) tidy(ctx context.Context, t tidying) error {
	const mostTidyTries = 20
	c := t.Charter
	if err := ctx.Err(); err != nil { // a paused worker has found it on waking
		return err
	}
	if t.Finished || t.Leaderless {
		if err := w.seesState(ctx, c); err != nil && activity.GetInfo(ctx).Attempt < mostTidyTries { // an earlier try may have ended unheard
			return err
		}
		if err := w.settle(ctx, t); err != nil && !errors.Is(err, checkpoint.ErrLocked) { // a run outside the pool does the same
			return err
		}
	}
	for folder := range c.Marked {
		_ = os.Remove(filepath.Join(folder, c.Token)) // tidiness only
	}
	return checkpoint.At(ctx, w.stateDirOf(c.submission), func(system storage.FS, root string) error { return system.Remove(ctx, path.Join(root, c.Token)) })
}

func (w *Worker) settle(ctx context.Context, t tidying) (err error) {
	store, err := checkpoint.Seize(ctx, w.stateDirOf(t.Charter.submission), t.Charter.ID)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if t.Leaderless {
		term, err := store.BeginTerm(ctx)
		if err != nil {
			return err
		}
		return term.End(ctx, true, false)
	}
	record, err := store.Load()
	if record == nil || record.Run != t.Run {
		return err
	}
	return store.Clear()
}
