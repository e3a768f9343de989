package parquetfile

import (
	"math/bits"
	"sync"
)

// spareBuffers hands the page buffers of one row group to the next, without clearing them. It has a pool for each power of two.
var spareBuffers [bits.UintSize]sync.Pool

// recycled returns an empty buffer with room for size bytes.
func recycled(size int) []byte {
	class := bits.Len(uint(size))
	if buffer, ok := spareBuffers[class].Get().(*[]byte); ok && cap(*buffer) >= size {
		return (*buffer)[:0]
	}
	const headroom = 16 // the next group's page is about as large
	return make([]byte, 0, min(size+size/headroom, 1<<class-1))
}

func recycle(buffer []byte) { spareBuffers[bits.Len(uint(cap(buffer)))].Put(&buffer) }
