package verify

import (
	"encoding/binary"
	"strings"
	"sync"
	"sync/atomic"

	"nexus/plugins/values"
	"nexus/table"
)

// hashed is the hashes of a batch.
type hashed struct {
	// keys and rows have one for each row, and cells a run of as many for each column.
	keys, rows, cells []uint64
}

var spareHashes = sync.Pool{New: func() any { return new(hashed) }}

func resized(hashes []uint64, n int) []uint64 {
	if cap(hashes) < n {
		return make([]uint64, n)
	}
	return hashes[:n]
}

func (h *hashed) column(i int) []uint64 { return h.cells[i*len(h.rows):][:len(h.rows)] }

func (h *hashed) fill(f *Feed, b table.Batch) {
	t, n := f.target, b.Len()
	h.keys, h.rows, h.cells = resized(h.keys, n), resized(h.rows, n), resized(h.cells, n*len(f.places))
	for row := range n {
		h.keys[row], h.rows[row] = uint64(t.number), uint64(t.number)
	}
	fold := func(into, column []uint64) {
		for row, cell := range column {
			into[row] = chain(into[row], cell)
		}
	}
	for i, place := range f.places {
		hashColumn(b.Vector(place), t.common[i], h.column(i))
		fold(h.rows, h.column(i))
	}
	for _, i := range t.key {
		fold(h.keys, h.column(i))
	}
	if t.key == nil {
		copy(h.keys, h.rows)
	}
}

func (c *comparison) bucket(key uint64) *atomic.Uint64 { return &c.buckets[key>>(64-bucketBits)] }

func retracts(kind table.Kind) bool { return kind == table.Delete || kind == table.UpdateBefore }

func (c *comparison) take(f *Feed, from side, order uint64, b table.Batch) error {
	h := spareHashes.Get().(*hashed)
	defer spareHashes.Put(h)
	if h.fill(f, b); c.looks > 0 {
		return c.keep(f, from, order, b, h)
	}
	t := f.target
	var balance uint64
	for row, key := range h.keys {
		weight := mix(h.rows[row] + nullHash)
		if retraction := retracts(b.Kind(row)); retraction && t.replaces {
			weight = mix(weight) // only the order tells what remains, so the bucket must not balance
		} else if retraction || from == targetSide {
			weight = -weight
		}
		balance += weight
		c.bucket(key).Add(weight)
	}
	t.balance.Add(balance)
	t.rows[from].Add(int64(b.Len()))
	return nil
}

// A record has these parts, so that the rows of a key sort together, by look and side, in their order.
// After them come the hash of each column, and the key for people.
const (
	targetAt  = 0
	keyAt     = targetAt + 4
	lookAt    = keyAt + 8
	sideAt    = lookAt + 1
	orderAt   = sideAt + 1
	kindAt    = orderAt + 8 + 4
	columnsAt = kindAt + 1
)

// keep records the rows that are in the buckets to look at.
func (c *comparison) keep(f *Feed, from side, order uint64, b table.Batch, h *hashed) error {
	var framed, record []byte
	var label func([]byte, int) []byte
	for row, key := range h.keys {
		if c.bucket(key).Load() == 0 {
			continue
		}
		if label == nil {
			label = f.labeller(b)
		}
		record = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(record[:0], f.target.number), key)
		record = binary.BigEndian.AppendUint64(append(record, byte(c.looks-1), byte(from)), order)
		record = append(binary.BigEndian.AppendUint32(record, uint32(row)), byte(b.Kind(row)))
		for i := range f.places {
			record = binary.BigEndian.AppendUint64(record, h.column(i)[row])
		}
		record = label(record, row)
		framed = frame(framed, record)
	}
	return c.sorter.add(framed)
}

// labeller returns a printer of keys, as in id=1, or of the start of rows that have none.
func (f *Feed) labeller(b table.Batch) func(dst []byte, row int) []byte {
	t, named, longest := f.target, f.target.key, 4096
	if named == nil {
		named, longest = b.Table.All()[:len(t.columns)], 200
	}
	vectors, printers := make([]*table.Vector, len(named)), make([]values.Printer, len(named))
	for i, column := range named {
		vectors[i] = b.Vector(f.places[column])
		printers[i] = values.Display(vectors[i].Type)
	}
	return func(dst []byte, row int) []byte {
		start := len(dst)
		for i, column := range named {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			if dst = printers[i](append(append(dst, t.columns[column]...), '='), vectors[i], row); len(dst)-start > longest {
				return append(dst[:start], strings.ToValidUTF8(string(dst[start:start+longest]), "")+"..."...)
			}
		}
		return dst
	}
}
