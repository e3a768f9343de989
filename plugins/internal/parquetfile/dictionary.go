package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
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

func hashNumber(n uint64) uint64 {
	const golden = 0x9E3779B97F4A7C15
	high, low := bits.Mul64(n, golden)
	return (high ^ low) * golden >> 32
}

func hash(value []byte) uint64 {
	switch len(value) {
	case 4:
		return hashNumber(uint64(binary.LittleEndian.Uint32(value)))
	case 8:
		return hashNumber(binary.LittleEndian.Uint64(value))
	}
	return xxh3.Hash(value)
}

// findNumbers sets the entry numbers of values, up to the first that has none, and returns how many it set.
func findNumbers[T uint32 | uint64](slots []uint16, entries, values []T, indexes []uint16) int {
	mask := uint64(len(slots) - 1)
	indexes = indexes[:len(values)]
	for i, value := range values {
		for at := hashNumber(uint64(value)); ; at++ {
			slot := slots[at&mask]
			if slot == 0 {
				return i
			}
			if indexes[i] = slot - 1; entries[slot-1] == value {
				break
			}
		}
	}
	return len(values)
}

// slot returns where a value is in the table, or where it would go.
func (d *dictionary) slot(value []byte) *uint16 {
	mask := uint64(len(d.slots) - 1)
	for at := hash(value); ; at++ {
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
	indexes = slices.Grow(indexes, count)
	for i := 0; i < count; i++ {
		size, found := width, 0
		switch rest := indexes[len(indexes):cap(indexes)]; width {
		case 4:
			found = findNumbers(d.slots, arrow.GetData[uint32](d.plain), arrow.GetData[uint32](plain), rest)
		case 8:
			found = findNumbers(d.slots, arrow.GetData[uint64](d.plain), arrow.GetData[uint64](plain), rest)
		}
		if indexes, plain, i = indexes[:len(indexes)+found], plain[found*width:], i+found; i == count {
			break
		}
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
