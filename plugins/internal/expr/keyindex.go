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
}

// keyPrint is a short key itself, with its length, or else a long one's hash. No key has the zero value.
type keyPrint [2]uint64

const longKey = 1 << 63

func printOf(key []byte) keyPrint {
	var short [16]byte
	if len(key) >= len(short) {
		return keyPrint{xxh3.Hash(key), longKey}
	}
	short[15] = byte(copy(short[:], key)) + 1
	return keyPrint{bytesorder.LittleEndian.Uint64(short[:]), bytesorder.LittleEndian.Uint64(short[8:])}
}

func (x *keyIndex) home(p keyPrint) int {
	const golden = 0x9E3779B97F4A7C15
	mixed := (p[0]*golden ^ p[1]) * golden
	return int((mixed^mixed>>32)*golden>>32) & (len(x.slots) - 1)
}

func (x *keyIndex) count() int { return len(x.names) - len(x.free) }

func (x *keyIndex) holds(number int32, p keyPrint, key []byte) bool {
	return x.prints[number] == p && (p[1] != longKey || x.names[number] == string(key))
}

// guess sets, for each key, the number in its first slot, or -1. Most guesses are right.
func (x *keyIndex) guess(prints []keyPrint, numbers []int32) {
	if x.slots == nil {
		x.grow()
	}
	for i, p := range prints {
		numbers[i] = x.slots[x.home(p)] - 1
	}
	for i, number := range numbers {
		if number >= 0 && x.prints[number] != prints[i] {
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
