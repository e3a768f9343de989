package parquetfile

import (
	"math/bits"
	"sync"
)

// recycler hands the page buffers of one row group to the next, without clearing them.
type recycler struct{}

// recycled has a pool for each power of two.
var recycled [bits.UintSize]sync.Pool

func (recycler) Allocate(size int) []byte {
	class := bits.Len(uint(size))
	if buffer, ok := recycled[class].Get().(*[]byte); ok && cap(*buffer) >= size {
		return (*buffer)[:size]
	}
	const headroom = 16 // the next group's page is about as large
	return make([]byte, size, min(size+size/headroom, 1<<class-1))
}

func (r recycler) Reallocate(size int, old []byte) []byte {
	buffer := r.Allocate(size)
	copy(buffer, old)
	r.Free(old)
	return buffer
}

func (recycler) Free(buffer []byte) { recycled[bits.Len(uint(cap(buffer)))].Put(&buffer) }
