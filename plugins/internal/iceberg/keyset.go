package iceberg

import (
	"bytes"
	"runtime"

	"github.com/zeebo/xxh3"

	"nexus/table"
)

// keySet numbers distinct keys. It holds no pointers, so that millions cost the collector nothing.
type keySet struct {
	keys []byte
	ends []int
	// slots is an open hash table. Each has half of a key's hash, and its number plus one.
	slots   []uint64
	scratch []byte
}

const numberBits = 32

func (s *keySet) count() int { return len(s.ends) }

func (s *keySet) size() int { return cap(s.keys) + 8*cap(s.ends) + 8*len(s.slots) }

func (s *keySet) key(number int) []byte {
	if number == 0 {
		return s.keys[:s.ends[0]]
	}
	return s.keys[s.ends[number-1]:s.ends[number]]
}

// slot returns where a key is, or where it would go.
func (s *keySet) slot(key []byte, hash uint64) *uint64 {
	mask := uint64(len(s.slots) - 1)
	for at := hash; ; at++ {
		slot := &s.slots[at&mask]
		if *slot == 0 || *slot>>numberBits == hash && bytes.Equal(s.key(int(uint32(*slot))-1), key) {
			return slot
		}
	}
}

func hashOf(key []byte) uint64 { return xxh3.Hash(key) >> numberBits }

// find returns a key's number, or -1.
func (s *keySet) find(key []byte) int {
	if s.slots == nil {
		return -1
	}
	return int(uint32(*s.slot(key, hashOf(key)))) - 1
}

// warmRows is how many keys warm takes, and coldSlots the size from which a set needs it.
const warmRows, coldSlots = 256, 1 << 15

// warm brings into the processor's cache what the keys from a row on will need, if the row starts a
// run. Its loads do not wait for each other, as those of find and add do.
func (s *keySet) warm(keys table.Keys, row int) {
	if row%warmRows != 0 || len(s.slots) < coldSlots {
		return
	}
	var memory [warmRows]uint64
	var scratch [64]byte
	hashes, mask := memory[:min(warmRows, keys[0].Len()-row)], uint64(len(s.slots)-1)
	for i := range hashes {
		hashes[i] = hashOf(keys.Append(scratch[:0], row+i))
	}
	var sum uint64
	for _, hash := range hashes {
		sum += s.slots[hash&mask]
	}
	numbers := memory[:0]
	for _, hash := range hashes {
		at := hash
		for s.slots[at&mask] != 0 && s.slots[at&mask]>>numberBits != hash {
			at++
		}
		if slot := s.slots[at&mask]; slot != 0 {
			numbers = append(numbers, uint64(uint32(slot))-1)
		}
	}
	for _, number := range numbers {
		sum += uint64(s.keys[s.ends[number]-1])
	}
	runtime.KeepAlive(sum)
}

// add returns the number of a row's key, which is the earlier count if the key is new.
func (s *keySet) add(keys table.Keys, row int) int {
	if 2*s.count() >= len(s.slots) {
		s.grow()
	}
	s.warm(keys, row)
	s.scratch = keys.Append(s.scratch[:0], row)
	hash := hashOf(s.scratch)
	slot := s.slot(s.scratch, hash)
	if *slot == 0 {
		s.keys = append(s.keys, s.scratch...)
		s.ends = append(s.ends, len(s.keys))
		*slot = hash<<numberBits | uint64(s.count())
	}
	return int(uint32(*slot)) - 1
}

func (s *keySet) grow() {
	const firstSlots = 64
	old := s.slots
	s.slots = make([]uint64, max(2*len(old), firstSlots))
	mask := uint64(len(s.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		at := slot >> numberBits
		for s.slots[at&mask] != 0 {
			at++
		}
		s.slots[at&mask] = slot
	}
}

// probe calls found for each of a file's first rows whose key is in the set.
func (v *Version) probe(f *File, key *Projection, rows int64, set *keySet, found func(position int64, number int)) error {
	var scratch []byte
	return v.Read(f, key, Span{To: rows}, func(r Rows) error {
		keys := r.Keys(key.Table.All())
		for row := range int(min(int64(r.Len()), rows-r.First)) {
			set.warm(keys, row)
			scratch = keys.Append(scratch[:0], row)
			if number := set.find(scratch); number >= 0 {
				found(r.First+int64(row), number)
			}
		}
		return nil
	})
}

func (v *Version) keyProjection(ids []int) (*Projection, error) {
	fields, err := v.fields(ids)
	if err != nil {
		return nil, err
	}
	return NewProjection(v.Name, fields)
}
