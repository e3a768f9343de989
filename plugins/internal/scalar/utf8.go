package scalar

import "encoding/binary"

// utf8Steps is an automaton without branches. A state is a multiple of six, and the six bits at that
// place in a byte's entry are the next. State 0 is that of an error, and stays.
var utf8Steps = func() (steps [256]uint64) {
	const _, whole, one, two, three, afterE0, afterED, afterF0, afterF4 = 0, utf8Whole, 12, 18, 24, 30, 36, 42, 48
	for _, s := range [][4]int{ // a state, the first and last byte, and the next state
		{whole, 0, 0x7F, whole}, {whole, 0xC2, 0xDF, one}, {whole, 0xE1, 0xEC, two}, {whole, 0xEE, 0xEF, two}, {whole, 0xF1, 0xF3, three},
		{whole, 0xE0, 0xE0, afterE0}, {whole, 0xED, 0xED, afterED}, {whole, 0xF0, 0xF0, afterF0}, {whole, 0xF4, 0xF4, afterF4},
		{one, 0x80, 0xBF, whole}, {two, 0x80, 0xBF, one}, {three, 0x80, 0xBF, two},
		{afterE0, 0xA0, 0xBF, one}, {afterED, 0x80, 0x9F, one}, {afterF0, 0x90, 0xBF, two}, {afterF4, 0x80, 0x8F, two},
	} {
		for c := s[1]; c <= s[2]; c++ {
			steps[c] |= uint64(s[3]) << s[0]
		}
	}
	return steps
}()

const utf8Whole = 6

// ValidUTF8 is utf8.Valid, at several times its speed on text that is not all ASCII.
func ValidUTF8(text []byte) bool {
	const block = 32
	state, steps := uint64(utf8Whole), &utf8Steps
	for ; len(text) >= block; text = text[block:] {
		all := binary.LittleEndian.Uint64(text) | binary.LittleEndian.Uint64(text[8:]) | binary.LittleEndian.Uint64(text[16:]) | binary.LittleEndian.Uint64(text[24:])
		if all&highBits == 0 && state&63 == utf8Whole {
			continue
		}
		for i := 0; i < block; i += 4 {
			four := (*[4]byte)(text[i : i+4])
			state = steps[four[0]] >> (state & 63)
			state = steps[four[1]] >> (state & 63)
			state = steps[four[2]] >> (state & 63)
			state = steps[four[3]] >> (state & 63)
		}
	}
	for _, c := range text {
		state = steps[c] >> (state & 63)
	}
	return state&63 == utf8Whole
}

// CountRunes is utf8.RuneCount for text that is UTF-8, or a piece of that. It counts the bytes that start a character.
func CountRunes(text []byte) int {
	count := len(text)
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		count -= int(word &^ (word << 1) & highBits >> 7 * everyByte >> 56)
	}
	for _, c := range text {
		count -= int(c &^ (c << 1) >> 7)
	}
	return count
}
