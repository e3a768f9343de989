package spool

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"slices"

	"nexus/sdk"
)

// Reader reads the frames of a file in any order, and from several goroutines.
type Reader struct {
	*os.File
	size int64
}

// Open returns a Reader, which must be closed.
func (f File) Open() (Reader, error) {
	handle, err := os.Open(f.path)
	return Reader{handle, f.Size}, err
}

// AppendFrame appends the frame that starts at a place, which is the Size that the Writer had before it.
func (r Reader) AppendFrame(dst []byte, at int64) ([]byte, error) {
	var header [frameHeader]byte
	_, err := r.ReadAt(header[:], at)
	if size := int(binary.BigEndian.Uint32(header[:])); err == nil && at+frameHeader+int64(size) <= r.size {
		longer := slices.Grow(dst, size)[:len(dst)+size]
		frame := longer[len(dst):]
		if _, err = r.ReadAt(frame, at+frameHeader); err == nil && crc32.Checksum(frame, castagnoli) == binary.BigEndian.Uint32(header[4:]) {
			return longer, nil
		}
	}
	return dst, sdk.Stale(fmt.Errorf("the spooled rows in %s are damaged", r.Name()))
}
