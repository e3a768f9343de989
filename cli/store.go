package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"nexus/engine/checkpoint"
)

func openStore(_ context.Context, root, job string) (*checkpoint.Dir, error) {
	return checkpoint.OpenDir(root, job)
}

// savedJobs lists the ids of the jobs that have a checkpoint.
func savedJobs(_ context.Context, root string) (ids []string, _ error) {
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(root, entry.Name(), "checkpoint.json")); err == nil {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// peekRecord reads a checkpoint without the job's lock.
func peekRecord(_ context.Context, root, job string) (*checkpoint.Record, error) {
	path := filepath.Join(root, job, "checkpoint.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	record, err := checkpoint.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return record, nil
}
