package format

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Marks have a bit for each byte of some text, so that the varying lengths of fields cost no mispredicted branches.
const markBits = 64

// markWords sets a bit for each byte that is the one sought. data has markBits bytes for each of marks.
func markWords(marks []uint64, data []byte, sought byte) {
	const ones, low7, gather = 0x0101010101010101, 0x7F7F7F7F7F7F7F7F, 0x0002040810204081
	for i := range marks {
		block, found := (*[markBits]byte)(data[i*markBits:]), uint64(0)
		for at := 0; at <= markBits-8; at += 8 {
			word := binary.LittleEndian.Uint64(block[at:]) ^ ones*uint64(sought)
			found |= ^(word&low7 + low7 | word | low7) * gather >> 56 << at
		}
		marks[i] = found
	}
}

// mark returns the marks of a byte in memory's place. At least the last bit is past the end of data.
func mark(memory []uint64, data []byte, sought byte) []uint64 {
	whole := len(data) / markBits
	marks := slices.Grow(memory[:0], whole+1)[:whole+1]
	markBlocks(marks[:whole], data, sought)
	var tail [markBits]byte
	n := copy(tail[:], data[whole*markBits:])
	markWords(marks[whole:], tail[:], sought)
	marks[whole] &= 1<<n - 1
	return marks
}

// separators are the marks of some records, without what is inside quotes.
type separators struct {
	fields, lines, quotes, returns []uint64
	// quoted says that there is a quote among them.
	quoted bool
}

// usual reports whether a dialect is one that separators can take.
func (t *Tokenizer) usual() bool {
	return t.Escape == 0 && t.Row == "\n" && len(t.field) == 1 && !t.Spaced && t.field[0] != '\r' && t.field[0] != '\n' && t.field[0] != t.Quote
}

// find stops at the first quote that neither encloses a whole field nor is doubled inside one.
func (s *separators) find(data []byte, delimiter, quote byte) {
	s.fields, s.lines = mark(s.fields, data, delimiter), mark(s.lines, data, '\n')
	if s.quoted = quote != 0 && bytes.IndexByte(data, quote) >= 0; !s.quoted {
		return
	}
	s.quotes, s.returns = mark(s.quotes, data, quote), mark(s.returns, data, '\r')
	wasInside, mayOpen, justClosed := uint64(0), uint64(1), uint64(0) // carried from one word to the next
	for i, quotes := range s.quotes {
		inside := quotes ^ quotes<<1
		inside ^= inside << 2
		inside ^= inside << 4
		inside ^= inside << 8
		inside ^= inside << 16
		inside ^= inside<<32 ^ wasInside
		beforeLine := s.lines[i] >> 1
		if i+1 < len(s.lines) {
			beforeLine |= s.lines[i+1] << 63
		}
		closing, ends := quotes&^inside, s.fields[i]|s.lines[i]
		stray := quotes&inside&^((ends|closing)<<1|mayOpen) | (closing<<1|justClosed)&^(ends|quotes|s.returns[i]&beforeLine)
		wasInside, mayOpen, justClosed = -(inside >> 63), (ends|closing)>>63, closing>>63
		kept := (stray&-stray - 1) &^ inside
		if s.fields[i], s.lines[i] = s.fields[i]&kept, s.lines[i]&kept; stray != 0 {
			s.fields, s.lines = s.fields[:i+1], s.lines[:i+1]
			return
		}
	}
}

// lastLine returns the place after the last line end, or 0.
func (s *separators) lastLine() int {
	for i, marks := range slices.Backward(s.lines) {
		if marks != 0 {
			return i*markBits + bits.Len64(marks)
		}
	}
	return 0
}

// appendPlaces appends the place of each separator, for as long as the records have width fields.
func (s *separators) appendPlaces(places []int32, width int) []int32 {
	const atOnce = 8
	count, complete, ragged := len(places), len(places), false
	for i, lines := range s.lines {
		marks, base := s.fields[i]|lines, int32(i*markBits)
		for ; lines != 0; lines &= lines - 1 {
			if count+bits.OnesCount64(marks&(lines^(lines-1))) != complete+width {
				ragged = true
				break
			}
			complete += width
		}
		if cap(places) < count+markBits {
			places = slices.Grow(places[:count], count+markBits)
		}
		at := count
		for count += bits.OnesCount64(marks); at < count; at += atOnce { // a few too many, which saves branches
			out := (*[atOnce]int32)(places[at : at+atOnce])
			for j := range out {
				out[j], marks = base+int32(bits.TrailingZeros64(marks)), marks&(marks-1)
			}
		}
		if ragged {
			break
		}
	}
	return places[:complete]
}
