package localfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback is a hint, for a file that may have been closed since. The sync reports any error.
func startWriteback(f *os.File, from, length int64) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SyncFileRange(int(fd), from, length, unix.SYNC_FILE_RANGE_WRITE) })
	}
}
