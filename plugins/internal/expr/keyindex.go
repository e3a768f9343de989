package expr

import (
	bytesorder "encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
)

// keyIndex numbers distinct keys from 0. Unlike a map it looks a whole batch up in passes, so that the
// cache misses of many rows overlap.
type keyIndex struct {
	// slots is an open hash table of numbers plus one.
	slots []int32
	// prints and names are by number. free are the numbers that no key has.
	prints []keyPrint
	names  []string
	free   []int32
	bytes  int
	// missed is memory for guess.
	missed []int32
}

// keyPrint is a short key itself, with its length, or else a long one's hash. No key has the zero value.
type keyPrint [2]uint64

// A key is short below shortKey bytes.
const shortKey, longKey = 16, 1 << 63

func printOf(key []byte) keyPrint {
	n := uint(len(key))
	if n >= shortKey {
		return keyPrint{xxh3.Hash(key), longKey}
	}
	if cap(key) < shortKey {
		key = append(make([]byte, 0, shortKey), key...)
	}
	return keyPrint{bytesorder.LittleEndian.Uint64(key[:8]) & (1<<(8*n) - 1), bytesorder.LittleEndian.Uint64(key[8:16])&(1<<(8*(max(n, 8)-8))-1) | uint64(n+1)<<56}
}

// hash has 32 bits.
func (p keyPrint) hash() int {
	const golden = 0x9E3779B97F4A7C15
	mixed := (p[0]*golden ^ p[1]) * golden
	return int((mixed ^ mixed>>32) * golden >> 32)
}

func (x *keyIndex) home(p keyPrint) int { return p.hash() & (len(x.slots) - 1) }

func (x *keyIndex) count() int { return len(x.names) - len(x.free) }

func (x *keyIndex) holds(number int32, p keyPrint, key []byte) bool {
	return x.prints[number] == p && (p[1] != longKey || x.names[number] == string(key))
}

// guess sets, for each key, its number if that is in one of its first slots, or else -1. Key i is keys[ends[i]:ends[i+1]].
func (x *keyIndex) guess(prints []keyPrint, keys []byte, ends []int64, numbers []int32) {
	if x.count() == 0 {
		for i := range numbers {
			numbers[i] = -1
		}
		return
	}
	slots, known, missed, long := x.slots, x.prints, resized(x.missed, len(prints)), uint64(0)
	for i, p := range prints {
		numbers[i], missed[i], long = slots[x.home(p)]-1, int32(i), long|p[1]
	}
	const probes = 3
	for probe := 1; ; probe++ {
		count := 0
		for _, i := range missed {
			found, p := known[max(numbers[i], 0)], prints[i]
			missed[count] = i
			count += boolInt((found[0]^p[0])|(found[1]^p[1])|uint64(numbers[i]>>31) != 0)
		}
		if missed = missed[:count]; probe == probes {
			break
		}
		for _, i := range missed {
			numbers[i] = slots[(x.home(prints[i])+probe)&(len(slots)-1)] - 1
		}
	}
	for _, i := range missed {
		numbers[i] = -1
	}
	if x.missed = missed; long&longKey != 0 {
		x.confirm(prints, keys, ends, numbers)
	}
}

// confirm compares long keys with those that have their hash. The first pass mostly fetches them.
func (x *keyIndex) confirm(prints []keyPrint, keys []byte, ends []int64, numbers []int32) {
	for i, number := range numbers {
		if number >= 0 && prints[i][1] == longKey && x.names[number][shortKey-1] != keys[ends[i]+shortKey-1] {
			numbers[i] = -1
		}
	}
	for i, number := range numbers {
		if number >= 0 && prints[i][1] == longKey && x.names[number] != string(keys[ends[i]:ends[i+1]]) {
			numbers[i] = -1
		}
	}
}

// find returns a key's number, which is new if the key is.
func (x *keyIndex) find(p keyPrint, key []byte) (number int32, added bool) {
	const slotsPerKey = 3
	if slotsPerKey*x.count() >= len(x.slots) {
		x.grow()
	}
	at := x.home(p)
	for ; x.slots[at] != 0; at = (at + 1) & (len(x.slots) - 1) {
		if x.holds(x.slots[at]-1, p, key) {
			return x.slots[at] - 1, false
		}
	}
	if last := len(x.free) - 1; last >= 0 {
		number, x.free = x.free[last], x.free[:last]
	} else {
		number, x.prints, x.names = int32(len(x.names)), append(x.prints, p), append(x.names, "")
	}
	x.slots[at], x.prints[number], x.names[number], x.bytes = number+1, p, string(key), x.bytes+len(key)
	return number, true
}

func (x *keyIndex) grow() {
	x.slots = make([]int32, max(2*len(x.slots), 16))
	x.each(x.place)
}

func (x *keyIndex) place(number int32) {
	at := x.home(x.prints[number])
	for x.slots[at] != 0 {
		at = (at + 1) & (len(x.slots) - 1)
	}
	x.slots[at] = number + 1
}

// forget places the keys that follow a key's slot anew, since their search would end at the gap.
func (x *keyIndex) forget(number int32) {
	mask, at := len(x.slots)-1, x.home(x.prints[number])
	for x.slots[at] != number+1 {
		at = (at + 1) & mask
	}
	for x.slots[at], at = 0, (at+1)&mask; x.slots[at] != 0; at = (at + 1) & mask {
		moved := x.slots[at] - 1
		x.slots[at] = 0
		x.place(moved)
	}
	x.bytes -= len(x.names[number])
	x.prints[number], x.names[number], x.free = keyPrint{}, "", append(x.free, number)
}

// each visits the keys in the order of their numbers.
func (x *keyIndex) each(visit func(number int32)) {
	for number := range x.prints {
		if x.prints[number] != (keyPrint{}) {
			visit(int32(number))
		}
	}
}

// resized returns a slice of n values, in the memory of an old one if that has room.
func resized[T int32 | int64 | keyPrint](old []T, n int) []T { return slices.Grow(old[:0], n)[:n] }
