package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"
)

const (
	maxDictionaryBytes   = 1 << 20
	maxDictionaryEntries = math.MaxUint16 - 1
	// From this many entries on, a dictionary must find about as many repeats as entries.
	trialEntries = 1024
)

// dictionary numbers the distinct values of a chunk.
type dictionary struct {
	// plain holds the entries as a dictionary page does, and ends says where each stops.
	plain []byte
	ends  []uint32
	// slots is an open hash table of entry numbers plus one.
	slots []uint16
	seen  int
	full  bool
	// recent is nil until the column has shown that it has few values.
	recent *recent
}

func (d *dictionary) count() int { return max(len(d.ends)-1, 0) }

func (d *dictionary) held() int {
	bytes := cap(d.plain) + 4*cap(d.ends) + 2*cap(d.slots)
	if d.recent != nil {
		bytes += recentBytes
	}
	return bytes
}

func (d *dictionary) value(i uint16) []byte { return d.plain[d.ends[i]:d.ends[i+1]] }

// slot returns where a value is in the table, or where it would go.
func (d *dictionary) slot(value []byte) *uint16 {
	mask := uint64(len(d.slots) - 1)
	for at := xxh3.Hash(value); ; at++ {
		if slot := &d.slots[at&mask]; *slot == 0 || bytes.Equal(d.value(*slot-1), value) {
			return slot
		}
	}
}

// index appends the entry numbers of count plain values: of a fixed width, or else each after its
// length. It reports false as soon as the dictionary is too large or does not pay.
func (d *dictionary) index(indexes []uint16, plain []byte, count, width int) (_ []uint16, pays bool) {
	const firstSlots, slotsPerEntry = 16, 4
	if d.slots == nil {
		d.slots, d.ends = make([]uint16, firstSlots), []uint32{0}
	}
	for i := range count {
		size := width
		if width == 0 {
			size = 4 + int(binary.LittleEndian.Uint32(plain))
		}
		value := plain[:size]
		plain = plain[size:]
		slot := d.slot(value)
		if *slot != 0 {
			indexes = append(indexes, *slot-1)
			continue
		}
		entries := d.count()
		if entries >= trialEntries && 2*entries > d.seen+i+trialEntries/2 || entries == maxDictionaryEntries || len(d.plain)+size > maxDictionaryBytes {
			return indexes, false
		}
		d.plain = append(d.plain, value...)
		d.ends, indexes, *slot = append(d.ends, uint32(len(d.plain))), append(indexes, uint16(entries)), uint16(entries+1)
		if slotsPerEntry*entries > len(d.slots) {
			d.slots = make([]uint16, slotsPerEntry*len(d.slots))
			for entry := range uint16(entries + 1) {
				*d.slot(d.value(entry)) = entry + 1
			}
		}
	}
	d.seen += count
	return indexes, true
}
