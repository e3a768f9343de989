package spool

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"nexus/sdk"
)

// ReadKept reads the JSON of a file that lasts as long as the run.
func ReadKept[T any](s Spool, owner sdk.Owner, name string, into *T) (found bool, err error) {
	path, err := s.Path(owner, name)
	if err != nil {
		return false, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	return err == nil, err
}

// WriteKept replaces such a file.
func WriteKept[T any](s Spool, owner sdk.Owner, name string, value T) error {
	path, pathErr := s.Path(owner, name)
	data, err := json.Marshal(value)
	if err := errors.Join(pathErr, err); err != nil {
		return err
	}
	return s.fence.ReplaceFile(path, data, 0o600)
}
