package parquetfile

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// runReader reads what appendRuns writes. Damaged data makes it panic; see guard.
type runReader struct {
	data  []byte
	width int
	// left counts the values that remain of the current run: repeats of value, or else packed ones from bit on.
	left   int
	value  uint32
	packed []byte
	bit    int
}

func (r *runReader) nextRun() {
	header, size := binary.Uvarint(r.data)
	if size <= 0 || header>>33 != 0 || r.width > 32 {
		panic(errShortPage)
	}
	r.data, r.left, r.packed = r.data[size:], int(header>>1), nil
	if header&1 == 1 {
		size = min(r.left*r.width, len(r.data))
		r.packed, r.data, r.left, r.bit = r.data[:size:size], r.data[size:], 8*r.left, 0
		return
	}
	var word [4]byte
	size = (r.width + 7) / 8
	copy(word[:], r.data[:size:len(r.data)])
	r.value, r.data = binary.LittleEndian.Uint32(word[:]), r.data[size:]
}

// skipRepeats passes over the next n values if they are all one run of value.
func (r *runReader) skipRepeats(n int, value uint32) bool {
	if r.left == 0 {
		r.nextRun()
	}
	if r.packed != nil || r.value != value || r.left < n {
		return false
	}
	r.left -= n
	return true
}

func (r *runReader) read(out []uint32) {
	for len(out) > 0 {
		if r.left == 0 {
			r.nextRun()
		}
		part := out[:min(r.left, len(out))]
		if out, r.left = out[len(part):], r.left-len(part); r.packed != nil {
			r.unpack(part)
			continue
		}
		for i := range part {
			part[i] = r.value
		}
	}
}

// readBits puts n values of one bit into a bitmap, from its bit at on, and counts the ones.
func (r *runReader) readBits(bitmap []byte, at, n int) int {
	for done := 0; done < n; {
		if r.left == 0 {
			r.nextRun()
		}
		part := min(r.left, n-done)
		switch {
		case r.packed == nil:
			bitutil.SetBitsTo(bitmap, int64(at+done), int64(part), r.value != 0)
		case r.bit+part > 8*len(r.packed):
			panic(errShortPage)
		default:
			bitutil.CopyBitmap(r.packed, r.bit, part, bitmap, at+done)
		}
		done, r.left, r.bit = done+part, r.left-part, r.bit+part
	}
	return bitutil.CountSetBits(bitmap, at, n)
}

func (r *runReader) unpack(out []uint32) {
	packed, bit, mask := r.packed, r.bit, uint64(1)<<r.width-1
	if bit+len(out)*r.width > 8*len(packed) {
		panic(errShortPage)
	}
	width := r.width
	for len(out) >= 4 && width <= 14 && len(packed)-bit>>3 >= 8 { // four values fit a word
		word := binary.LittleEndian.Uint64(packed[bit>>3:]) >> (bit & 7)
		out[0], out[1], out[2], out[3] = uint32(word&mask), uint32(word>>(width&63)&mask), uint32(word>>(2*width&63)&mask), uint32(word>>(3*width&63)&mask)
		out, bit = out[4:], bit+4*width
	}
	for i := range out {
		var word uint64
		if rest := packed[bit>>3:]; len(rest) >= 8 {
			word = binary.LittleEndian.Uint64(rest)
		} else {
			for j, b := range rest {
				word |= uint64(b) << (8 * j)
			}
		}
		out[i], bit = uint32(word>>(bit&7)&mask), bit+width
	}
	r.bit = bit
}
