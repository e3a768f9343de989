package localfile

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"

	"nexus/sdk"
)

const (
	// The user's umask narrows these.
	fileMode, folderMode = 0o666, 0o777
	// maxHandles is how many files one writer keeps open. The others are opened again to append.
	maxHandles = 32
	// writebackSize is how much is written before the disk is asked to start on it, so that the sync
	// at the end has little left to do.
	writebackSize = 4 << 20
)

func diskError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return sdk.Permanent(fmt.Errorf("%w; make room, and run the same command to go on", err))
	}
	return err
}

// diskFile is a staged file that needs a handle only while it is being written.
type diskFile struct {
	path          string
	handles       *handles
	handle        *os.File
	size, started int64
	// goesTo is where a scratch file is sent. It need not reach this machine's disk.
	goesTo string
}

// handles are the open files of one writer.
type handles struct {
	oldestFirst []*diskFile
	// Starting writeback blocks while the disk is busy, so it has a goroutine, one at a time.
	writeback errgroup.Group
}

func (h *handles) closeAll() error {
	err := h.writeback.Wait()
	for _, f := range h.oldestFirst {
		err = errors.Join(err, f.handle.Close())
	}
	h.oldestFirst = nil
	return err
}

func (f *diskFile) acquire() (err error) {
	if f.handle != nil {
		return nil
	}
	if len(f.handles.oldestFirst) == maxHandles {
		oldest, _ := f.handles.oldestFirst[0].release() // it is open
		if err := oldest.Close(); err != nil {
			return diskError(err)
		}
	}
	flags := os.O_WRONLY | os.O_APPEND
	if f.size == 0 { // a file that vanished halfway must not be made anew
		flags |= os.O_CREATE
	}
	if f.handle, err = os.OpenFile(f.path, flags, fileMode); err != nil {
		return diskError(err)
	}
	f.handles.oldestFirst = append(f.handles.oldestFirst, f)
	return nil
}

// release hands the open file to the caller.
func (f *diskFile) release() (*os.File, error) {
	if err := f.acquire(); err != nil {
		return nil, err
	}
	handle := f.handle
	f.handle, f.handles.oldestFirst = nil, slices.DeleteFunc(f.handles.oldestFirst, func(other *diskFile) bool { return other == f })
	return handle, nil
}

func (f *diskFile) Write(data []byte) (int, error) {
	if err := f.acquire(); err != nil {
		return 0, err
	}
	n, err := f.handle.Write(data)
	if f.size += int64(n); f.size-f.started >= writebackSize && f.goesTo == "" {
		handle, from, length := f.handle, f.started, f.size-f.started
		if f.handles.writeback.TryGo(func() error { startWriteback(handle, from, length); return nil }) {
			f.started = f.size
		}
	}
	return n, diskError(err)
}
