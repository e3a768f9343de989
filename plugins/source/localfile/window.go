package localfile

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"nexus/plugins/internal/format"
)

// windowSize is small enough for what was read to be still in the cache when it is decoded.
const windowSize = 256 << 10

var (
	windowBuffers = sync.Pool{New: func() any { return new([windowSize]byte) }}

	errRecordSize = fmt.Errorf("a record is longer than %d MiB; look for a quote that is never closed, and check row_delimiter",
		format.MaxRecordSize>>20)
)

// window is the unread part of a stream that is in memory. It grows to hold one record.
type window struct {
	from   io.Reader
	pooled *[windowSize]byte
	buffer []byte
	data   []byte
	// offset is the place of data in the stream.
	offset int64
	atEnd  bool
}

func newWindow(from io.Reader, offset int64) *window {
	pooled := windowBuffers.Get().(*[windowSize]byte)
	return &window{from: from, pooled: pooled, buffer: pooled[:], offset: offset}
}

func (w *window) close() { windowBuffers.Put(w.pooled) }

func (w *window) advance(n int) { w.data, w.offset = w.data[n:], w.offset+int64(n) }

// fill reads more. Call it only before atEnd.
func (w *window) fill() error {
	const slack = 16 // for the record's delimiter
	if len(w.data) > format.MaxRecordSize {
		return errRecordSize
	}
	if len(w.data) > len(w.buffer)/2 {
		w.buffer = make([]byte, min(2*len(w.buffer), format.MaxRecordSize+slack))
	}
	n := copy(w.buffer, w.data)
	for n < len(w.buffer) && !w.atEnd {
		read, err := w.from.Read(w.buffer[n:])
		if n, w.atEnd = n+read, errors.Is(err, io.EOF); err != nil && !w.atEnd {
			return fmt.Errorf("the file is damaged or cut short: %w", err)
		}
	}
	w.data = w.buffer[:n]
	return nil
}
