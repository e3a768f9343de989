package storage

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

const (
	// maxIdleStreams is how many places in one file can be read onward in turn without a new request.
	maxIdleStreams = 4
	// A request covers leastRequest bytes or more, and each that goes on from another covers growth
	// times as many. So a scan in small reads takes few requests, and a jump wastes little.
	leastRequest, growth = 64 << 10, 8
)

// streams reads a remote file at any offset, through requests that stay open between reads.
type streams struct {
	size int64
	// endless says that a request costs the same whatever its length.
	endless bool
	open    func(from, to int64) (io.ReadCloser, error)

	mu   sync.Mutex
	idle []*stream
	// expected are the spans to be streamed, and pieces the others.
	expected [][2]int64
	pieces   []piece
	tail     piece
}

// stream is an answer whose next byte is at offset, and that ends at end.
type stream struct {
	body               io.ReadCloser
	start, offset, end int64
}

func (s *stream) close() {
	if s.body != nil {
		_ = s.body.Close() // nothing is lost by it
		s.body = nil
	}
}

// ReadAt is called by an io.SectionReader, so p ends within the file.
func (f *streams) ReadAt(p []byte, offset int64) (n int, _ error) {
	if f.fromMemory(p, offset) {
		return len(p), nil
	}
	s := f.take(offset)
	for failures := 0; n < len(p); {
		if s.body == nil {
			length := max(int64(len(p)-n), leastRequest, (s.offset-s.start)*growth)
			if s.end = min(f.size, s.offset+length); f.endless {
				s.end = f.size
			} else if end := f.expectedEnd(s.offset); end > 0 {
				s.end = max(end, s.offset+int64(len(p)-n))
			}
			var err error
			if s.body, err = f.open(s.offset, s.end); err != nil {
				return n, err
			}
		}
		read, err := io.ReadFull(s.body, p[n:n+int(min(int64(len(p)-n), s.end-s.offset))])
		if n, s.offset = n+read, s.offset+int64(read); err != nil || s.offset == s.end {
			s.close()
		}
		// A server may drop a stream that has waited.
		if failures++; err == nil {
			failures = 0
		} else if failures > 2 {
			return n, brokenStream(err)
		}
	}
	f.keep(s)
	return n, nil
}

// brokenStream keeps a lost connection from being taken for the end of the file.
func brokenStream(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the server closed the connection in the middle of a file")
	}
	return fmt.Errorf("the connection broke in the middle of a file: %w", err)
}

func (f *streams) idleAt(offset int64) int {
	return slices.IndexFunc(f.idle, func(s *stream) bool { return s.offset == offset })
}

func (f *streams) take(offset int64) *stream {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := f.idleAt(offset)
	if i < 0 {
		return &stream{start: offset, offset: offset}
	}
	s := f.idle[i]
	f.idle = slices.Delete(f.idle, i, i+1)
	return s
}

func (f *streams) keep(s *stream) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.idle = append(f.idle, s); len(f.idle) > maxIdleStreams+len(f.expected) {
		f.idle[0].close()
		f.idle = slices.Delete(f.idle, 0, 1)
	}
}

func (f *streams) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.idle {
		s.close()
	}
	f.idle, f.pieces = nil, nil
	return nil
}
