package localfile

import (
	"os"

	"golang.org/x/sys/unix"
)

func startWriteback(f *os.File, from, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), from, length, unix.SYNC_FILE_RANGE_WRITE) // a hint; the sync reports errors
}
