package sdk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// SyncDir makes the names in a folder survive a power cut.
func SyncDir(path string) error {
	if runtime.GOOS == "windows" { // which has no such call, and journals names itself
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// MakeDirs is os.MkdirAll whose new folders survive a power cut.
func MakeDirs(path string, mode fs.FileMode) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return os.MkdirAll(path, mode)
	}
	if err := MakeDirs(parent, mode); err != nil {
		return err
	}
	if err := os.MkdirAll(path, mode); err != nil {
		return err
	}
	return SyncDir(parent)
}

// ReplaceFile writes a file atomically and durably. One process at a time may write a path.
func ReplaceFile(path string, data []byte, mode fs.FileMode) error {
	return replaceFrom(path+".next", path, data, mode)
}

func replaceFrom(next, path string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(next))
	}
	if err := os.Rename(next, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}
