package parquetfile

import (
	"encoding/binary"
	"slices"

	"nexus/table"
)

// A column with few values finds them in a small cache, without encoding or hashing them in full.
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

func shortKey(value []byte) (low, high uint64, slot uint8) {
	n := uint(len(value))
	if n > 15 || cap(value) < 16 {
		return 0, 0, 0
	}
	low = binary.LittleEndian.Uint64(value[:8]) & (1<<(8*n) - 1)
	high = binary.LittleEndian.Uint64(value[8:16])&(1<<(8*(max(n, 8)-8))-1) | uint64(n+1)<<56
	return low, high, uint8((low ^ high*31) * 0x9E3779B97F4A7C15 >> (64 - recentBits))
}

// indexRecent appends the index of each row, and reports false if the dictionary does not pay.
func (c *chunk) indexRecent(v *table.Vector, rows []int32) (pays bool) {
	d, s, start := &c.dictionary, c.file.scratch, len(c.indexes)
	c.indexes = slices.Grow(c.indexes, len(rows))[:start+len(rows)]
	indexes, cache := c.indexes[start:], d.recent
	places, missed := s.places[:0], s.missed[:0]
	for i, row := range rows {
		low, high, slot := shortKey(v.Bytes(int(row)))
		if entry := &cache[slot]; entry.low == low && entry.high == high && high != 0 {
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
		low, high, slot := shortKey(v.Bytes(int(missed[i])))
		indexes[places[i]], cache[slot].low, cache[slot].high, cache[slot].index = index, low, high, index
	}
	return true
}
