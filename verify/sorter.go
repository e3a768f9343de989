package verify

import (
	"bufio"
	"bytes"
	"cmp"
	"container/heap"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
)

// sorter sorts any number of records by their bytes. It keeps runBytes of them in memory, and the rest
// in sorted runs in a temporary file.
type sorter struct {
	runBytes int

	mu sync.Mutex
	// pending holds records, each after its length.
	pending []byte
	file    *os.File
	// ends are where the runs end in the file.
	ends []int64
}

const lengthBytes = 4

// frame appends a record as add takes it.
func frame(dst, record []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(record))), record...)
}

func (s *sorter) add(framed []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending = append(s.pending, framed...); len(s.pending) < s.runBytes {
		return nil
	}
	return s.spill()
}

func (s *sorter) sortPending() (records [][]byte) {
	for rest := s.pending; len(rest) > 0; {
		end := lengthBytes + int(binary.LittleEndian.Uint32(rest))
		records, rest = append(records, rest[lengthBytes:end]), rest[end:]
	}
	slices.SortFunc(records, bytes.Compare)
	return records
}

func (s *sorter) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "nexus-verify-"); err != nil {
			return noRoom(err)
		}
		_ = os.Remove(s.file.Name()) // so that a kill leaves nothing; where that is refused, close removes it
		s.ends = []int64{0}
	}
	out := bufio.NewWriterSize(s.file, 1<<20)
	for _, record := range s.sortPending() {
		_, _ = out.Write(frame(out.AvailableBuffer(), record)) // Flush reports it
	}
	s.ends, s.pending = append(s.ends, s.ends[len(s.ends)-1]+int64(len(s.pending))), s.pending[:0]
	return noRoom(out.Flush())
}

func noRoom(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep the rows that differ: %w; make room, or name another folder in TMPDIR", err)
}

func (s *sorter) close() {
	if s.file != nil {
		_, _ = s.file.Close(), os.Remove(s.file.Name())
	}
}

// each visits the records so far in order. A record lasts for its visit only.
func (s *sorter) each(visit func(record []byte) error) error {
	if s.file == nil {
		for _, record := range s.sortPending() {
			if err := visit(record); err != nil {
				return err
			}
		}
		return nil
	}
	if err := s.spill(); err != nil {
		return err
	}
	var runs runHeap
	for i, end := range s.ends[1:] {
		r := &run{from: bufio.NewReaderSize(io.NewSectionReader(s.file, s.ends[i], end-s.ends[i]), max(s.runBytes/len(s.ends)/4, 4096))}
		if err := r.next(); err == nil {
			heap.Push(&runs, r)
		} else if !errors.Is(err, io.EOF) {
			return err
		}
	}
	for len(runs) > 0 {
		switch err := cmp.Or(visit(runs[0].record), runs[0].next()); {
		case errors.Is(err, io.EOF):
			heap.Pop(&runs)
		case err != nil:
			return err
		default:
			heap.Fix(&runs, 0)
		}
	}
	return nil
}

type run struct {
	from   *bufio.Reader
	length [lengthBytes]byte
	record []byte
}

func (r *run) next() error {
	if _, err := io.ReadFull(r.from, r.length[:]); err != nil {
		return err
	}
	size := int(binary.LittleEndian.Uint32(r.length[:]))
	r.record = slices.Grow(r.record[:0], size)[:size]
	_, err := io.ReadFull(r.from, r.record)
	return err
}

type runHeap []*run

func (h runHeap) Len() int           { return len(h) }
func (h runHeap) Less(i, j int) bool { return bytes.Compare(h[i].record, h[j].record) < 0 }
func (h runHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(r any)        { *h = append(*h, r.(*run)) }

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
