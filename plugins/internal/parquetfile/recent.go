package parquetfile

import (
	"encoding/binary"
	"slices"

	"nexus/table"
)

// A column with few strings finds them in a small cache, without encoding or hashing them in full.
const (
	recentBits = 8
	// The cache is worth its memory after this many rows with at most this many values.
	recentAfterRows, recentMostValues = 4096, 64
	recentBytes                       = 24 << recentBits
)

// recent holds dictionary indexes by the bytes and the length of values of up to 15 bytes.
type recent [1 << recentBits]struct {
	low, high uint64
	index     uint16
}

// keyMasks has the bits of the bytes of a value of each length.
var keyMasks = func() (masks [16][2]uint64) {
	for n := range uint(len(masks)) {
		masks[n] = [2]uint64{1<<(8*n) - 1, 1<<(8*(max(n, 8)-8)) - 1}
	}
	return masks
}()

func shortKey(value []byte) (low, high uint64) {
	if n := uint(len(value)); n < 16 && cap(value) >= 16 {
		return binary.LittleEndian.Uint64(value[:8]) & keyMasks[n][0], binary.LittleEndian.Uint64(value[8:16])&keyMasks[n][1] | uint64(n+1)<<56
	}
	return 0, 0
}

func recentSlot(low, high uint64) uint8 {
	return uint8((low ^ high*31) * 0x9E3779B97F4A7C15 >> (64 - recentBits))
}

// indexRecent appends the index of each row, and reports false if the dictionary does not pay.
func (c *chunk) indexRecent(v *table.Vector, rows []int32) (pays bool) {
	d, s, start := &c.dictionary, c.file.scratch, len(c.indexes)
	c.indexes = slices.Grow(c.indexes, len(rows))[:start+len(rows)]
	indexes, cache := c.indexes[start:], d.recent
	places, missed := s.places[:0], s.missed[:0]
	data, offsets := v.Strings()
	for i, row := range rows {
		low, high := shortKey(data[offsets[row]:offsets[row+1]])
		if entry := &cache[recentSlot(low, high)]; entry.low == low && entry.high == high && high != 0 {
			indexes[i] = entry.index
		} else {
			places, missed = append(places, int32(i)), append(missed, row)
		}
	}
	s.places, s.missed, d.seen = places, missed, d.seen+len(rows)-len(missed)
	s.plain = c.appendPlain(s.plain[:0], v, missed)
	if s.found, pays = d.index(s.found[:0], s.plain, len(missed), c.width()); !pays {
		return false
	}
	for i, index := range s.found {
		low, high := shortKey(v.Bytes(int(missed[i])))
		slot := recentSlot(low, high)
		indexes[places[i]], cache[slot].low, cache[slot].high, cache[slot].index = index, low, high, index
	}
	return true
}
