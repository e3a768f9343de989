// Package spool makes a sink exactly once when its target has no transactions. A writer's encoded
// rows go to a file in the job's state folder, which is synced at Prepare and published at Commit.
// The sink supplies only a Target, which can tell how far an earlier try got.
//
// Sending at once and dropping the doubles of a replay would be unsound, because a replay need not
// repeat its order.
package spool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"nexus/sdk"
)

// Target is where a spool's frames go.
type Target interface {
	// Floor describes the target before any of the files is sent, such as the ends of its queues. It
	// is saved before Publish.
	Floor(ctx context.Context, files []File) ([]byte, error)
	// Publish sends the files. If repeat is true, an earlier call may have sent any part of them.
	Publish(ctx context.Context, files []File, floor []byte, repeat bool) error
}

// Spool is the files of the sinks of one job.
type Spool struct {
	stateDir string
	// persist is nil where the folder is durable by itself.
	persist func() error
	fence   sdk.Fence
}

// New returns the spool of a job.
func New(env sdk.Env) Spool { return Spool{env.StateDir, env.Persist, env.Fence} }

func (s Spool) dir(owner sdk.Owner) string { return filepath.Join(s.stateDir, "spool-"+owner.Sink) }

// Path returns a place for a file that a sink keeps for as long as its run lasts.
func (s Spool) Path(owner sdk.Owner, name string) (string, error) {
	return filepath.Join(s.dir(owner), owner.Run+keptInfix+name), sdk.MakeDirs(s.dir(owner), 0o700)
}

const keptInfix = "-kept-"

func (s Spool) files(owner sdk.Owner, receipts [][]byte) ([]File, error) {
	files := make([]File, len(receipts))
	for i, receipt := range receipts {
		if err := json.Unmarshal(receipt, &files[i]); err != nil {
			return nil, sdk.Stale(err)
		}
		files[i].path = filepath.Join(s.dir(owner), files[i].Name)
	}
	return files, nil
}

// FloorPath is the file that says that an epoch may be partly sent. Without it, the epoch is sent whole.
func (s Spool) FloorPath(epoch sdk.Epoch) string {
	return filepath.Join(s.dir(epoch.Owner), fmt.Sprintf("%s-%d.floor", epoch.Run, epoch.Number))
}

// Commit implements sdk.Committer. An epoch's floor file is renamed when all of it is published.
func (s Spool) Commit(ctx context.Context, epoch sdk.Epoch, receipts [][]byte, target Target) error {
	floorPath := s.FloorPath(epoch)
	donePath := strings.TrimSuffix(floorPath, ".floor") + ".done"
	files, err := s.files(epoch.Owner, receipts)
	if _, doneErr := os.Stat(donePath); err != nil || doneErr == nil || len(files) == 0 {
		return err
	}
	for _, f := range files {
		if info, err := os.Stat(f.path); err != nil || info.Size() != f.Size {
			return sdk.Stale(fmt.Errorf("the spooled rows in %s are gone or cut short", f.path))
		}
	}
	floor, err := os.ReadFile(floorPath)
	repeat := err == nil
	if errors.Is(err, fs.ErrNotExist) {
		if floor, err = target.Floor(ctx, files); err == nil {
			err = s.fence.ReplaceFile(floorPath, floor, 0o600)
		}
	}
	if err == nil {
		err = s.persisted()
	}
	if err != nil {
		return err
	}
	if err := target.Publish(ctx, files, floor, repeat); err != nil {
		return err
	}
	if err := os.Rename(floorPath, donePath); err != nil {
		return err
	}
	if err := sdk.SyncDir(s.dir(epoch.Owner)); err != nil {
		return err
	}
	err = s.remove(epoch.Owner, func(name string) bool {
		published := slices.ContainsFunc(files, func(f File) bool { return f.Name == name })
		return published || strings.HasSuffix(name, ".done") && name != filepath.Base(donePath)
	})
	return errors.Join(err, s.persisted())
}

func (s Spool) persisted() error {
	if s.persist == nil {
		return nil
	}
	return s.persist()
}

// Discard implements sdk.Committer.
func (s Spool) Discard(leftovers sdk.Leftovers) error {
	keep, err := s.files(leftovers.Owner, leftovers.Keep)
	if err != nil {
		return err
	}
	err = s.remove(leftovers.Owner, func(name string) bool {
		return !slices.ContainsFunc(keep, func(f File) bool { return f.Name == name }) &&
			(leftovers.Over || !strings.HasPrefix(name, leftovers.Run+keptInfix))
	})
	_ = os.Remove(s.dir(leftovers.Owner)) // fails, as it should, unless it is empty
	return err
}

func (s Spool) remove(owner sdk.Owner, unwanted func(name string) bool) error {
	entries, err := os.ReadDir(s.dir(owner))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if replaced := s.fence.Check(); replaced != nil {
		return replaced
	}
	for _, entry := range entries {
		if unwanted(entry.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir(owner), entry.Name())))
		}
	}
	return err
}
