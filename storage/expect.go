package storage

import (
	"cmp"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// Up to heldBytes of the expected spans are fetched at once, in pieces of about pieceBytes.
	heldBytes, pieceBytes, piecesAtOnce = 16 << 20, 8 << 20, 4
	// tailBytes is fetched for a read near the end, where Parquet has its footer.
	tailBytes = 256 << 10
)

// Expecter is a remote File that reads better when it is told what will be read.
type Expecter interface {
	// Expect gets the start and end of each span that will next be read from front to back, in turns.
	Expect(spans [][2]int64)
}

// piece is a part of a file that is in memory.
type piece struct {
	from int64
	data []byte
}

// Expect fetches the short spans, neighbours together. Each of the others will take one request.
func (f *streams) Expect(spans [][2]int64) {
	var short, long [][2]int64
	room := int64(heldBytes)
	for _, s := range slices.SortedFunc(slices.Values(spans), func(a, b [2]int64) int { return cmp.Compare(a[1]-a[0], b[1]-b[0]) }) {
		switch s[1] = min(s[1], f.size); {
		case s[0] < 0 || s[0] >= s[1], f.inTail(s[0]):
		case s[1]-s[0] <= room:
			short, room = append(short, s), room-(s[1]-s[0])
		default:
			long = append(long, s)
		}
	}
	f.mu.Lock()
	f.pieces, f.expected = nil, long
	f.mu.Unlock()
	var joined [][2]int64
	for _, s := range slices.SortedFunc(slices.Values(short), func(a, b [2]int64) int { return cmp.Compare(a[0], b[0]) }) {
		if last := len(joined) - 1; last >= 0 && s[0] <= joined[last][1] && s[1]-joined[last][0] <= pieceBytes {
			joined[last][1] = max(joined[last][1], s[1])
		} else {
			joined = append(joined, s)
		}
	}
	var fetches errgroup.Group
	fetches.SetLimit(piecesAtOnce)
	for _, s := range joined {
		fetches.Go(func() error {
			fetched, err := f.fetch(s[0], s[1])
			f.mu.Lock()
			defer f.mu.Unlock()
			f.pieces = append(f.pieces, fetched)
			return err
		})
	}
	_ = fetches.Wait() // a read of what is missing tries again, and reports
}

func (f *streams) inTail(offset int64) bool { return offset >= f.size-tailBytes }

func (f *streams) fetch(from, to int64) (piece, error) {
	body, err := f.open(from, to)
	if err != nil {
		return piece{}, err
	}
	defer body.Close()
	data := make([]byte, to-from)
	if _, err := io.ReadFull(body, data); err != nil {
		return piece{}, brokenStream(err)
	}
	return piece{from, data}, nil
}

// fromMemory fills p if a piece holds all of it.
func (f *streams) fromMemory(p []byte, offset int64) bool {
	holds := func(held piece) bool {
		return offset >= held.from && offset+int64(len(p)) <= held.from+int64(len(held.data)) && copy(p, held.data[offset-held.from:]) == len(p)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if slices.ContainsFunc(f.pieces, holds) {
		return true
	}
	if f.tail.data == nil && f.inTail(offset) && f.idleAt(offset) < 0 {
		f.tail, _ = f.fetch(max(f.size-tailBytes, 0), f.size) // a stream tries again, and reports
	}
	return holds(f.tail)
}

// expectedEnd returns the end of the long span that an offset is in, or 0.
func (f *streams) expectedEnd(offset int64) (end int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.expected {
		if s[0] <= offset && offset < s[1] {
			end = max(end, s[1])
		}
	}
	return end
}
