package parquetfile

import (
	"encoding/binary"
	"errors"
	"io"
)

// One buffer holds snappyInput bytes of compressed input and then the output, so that a literal and a
// copy are the same move. Google's encoder refers at most snappyHistory back.
const snappyInput, snappyHistory = 32 << 10, 64 << 10

var (
	errFarCopy       = errors.New("a copy starts before the window")
	errDamagedSnappy = errors.New("a page's Snappy data is damaged")
)

// snappyStream unpacks one Snappy block piece by piece. Libraries take a block only whole.
type snappyStream struct {
	from *io.LimitedReader
	// The unread input is buffer[at:end], and starts with the last literal bytes of a literal.
	at, end, literal int
}

func (s *snappyStream) start(from *io.LimitedReader, size int) error {
	*s = snappyStream{from: from}
	said, err := binary.ReadUvarint(s)
	if err == nil && said != uint64(size) {
		return errDamagedSnappy
	}
	return err
}

func (s *snappyStream) ended() bool { return s.literal == 0 && s.at == s.end && s.from.N == 0 }

// ReadByte is for the size at the start of the block.
func (s *snappyStream) ReadByte() (byte, error) {
	var one [1]byte
	_, err := io.ReadFull(s.from, one[:])
	return one[0], err
}

// snappyTag describes the first byte of an element: the length that it makes, the bits of a copy's offset
// that it holds, and a mask for those in the next two bytes. Moves of 16 bytes do if the offset is at least least.
type snappyTag struct{ length, offset, mask, least int }

const move, longestElement, longLiteral = 16, 64, 60

var snappyTags = func() (tags [256]snappyTag) {
	for i := range tags {
		t := &tags[i]
		switch t.length = i>>2 + 1; {
		case i&3 == 1:
			t.length, t.offset, t.mask, t.least = 4+i>>2&7, i>>5<<8, 0xFF, 4+i>>2&7
		case i&3 == 2:
			t.mask, t.least = 0xFFFF, min(t.length, move)
		case i&3 == 3 || t.length > longLiteral:
			t.least = 1
		}
	}
	return tags
}()

// unpackShort takes the usual elements until it meets another, or nears an end. It has no branch on their kind.
func unpackShort(buffer []byte, at, end, out, goal int) (int, int) {
	for end -= longestElement + 1; at < end && out < goal; {
		word := int(binary.LittleEndian.Uint32(buffer[at : at+4]))
		tag := snappyTags[byte(word)]
		offset := word>>8&tag.mask | tag.offset
		copied := out - offset
		if (offset-tag.least)|(copied-snappyInput) < 0 {
			break
		}
		kind := word & 3
		isLiteral := (kind - 1) >> 63
		from := copied ^ (copied^(at+1))&isLiteral
		*(*[move]byte)(buffer[out : out+move]) = [move]byte(buffer[from : from+move])
		for done := move; done < tag.length; done += move {
			*(*[move]byte)(buffer[out+done : out+done+move]) = [move]byte(buffer[from+done : from+done+move])
		}
		at, out = at+1+kind+(word&0xFF>>2+1)&isLiteral, out+tag.length
	}
	return at, out
}

// unpack extends buffer to goal bytes, or up to 63 more.
func (s *snappyStream) unpack(buffer []byte, goal int) ([]byte, error) {
	const longestHead = 5
	out := len(buffer)
	for buffer = buffer[:cap(buffer)]; out < goal; {
		if s.literal > 0 {
			part := buffer[out : out+min(s.literal, goal-out)]
			held := copy(part, buffer[s.at:s.end])
			if _, err := io.ReadFull(s.from, part[held:]); err != nil {
				return buffer[:out], err
			}
			s.at, s.literal, out = s.at+held, s.literal-len(part), out+len(part)
			continue
		}
		if s.end-s.at < longestHead && s.from.N > 0 {
			held := copy(buffer, buffer[s.at:s.end])
			n, err := io.ReadFull(s.from, buffer[held:min(snappyInput, int64(held)+s.from.N)])
			if s.at, s.end = 0, held+n; err != nil {
				return buffer[:out], err
			}
		}
		if s.at, out = unpackShort(buffer, s.at, s.end, out, goal); out >= goal || s.end-s.at < longestHead && s.from.N > 0 {
			continue
		}
		length, err := s.unpackOne(buffer, out)
		if out += length; err != nil {
			return buffer[:out], err
		}
	}
	return buffer[:out], nil
}

// unpackOne takes any copy, or the head of a literal. It returns how many bytes it made.
func (s *snappyStream) unpackOne(buffer []byte, out int) (int, error) {
	first := buffer[s.at]
	tag, kind := snappyTags[first], first&3
	following := [...]int{max(int(first>>2)-longLiteral+1, 0), 1, 2, 4}[kind]
	number := int(uint64(binary.LittleEndian.Uint32(buffer[s.at+1:])) & (1<<(8*following) - 1))
	if s.at += 1 + following; s.at > s.end {
		return 0, errDamagedSnappy
	}
	length, offset := tag.length, number|tag.offset
	switch {
	case kind == 0 && following > 0:
		s.literal = number + 1
	case kind == 0:
		s.literal = length
	case offset == 0:
		return 0, errDamagedSnappy
	case offset > out-snappyInput:
		return 0, errFarCopy
	default:
		for done := 0; done < length; { // a copy may repeat its own start
			done += copy(buffer[out+done:out+length], buffer[out-offset:out+done])
		}
		return length, nil
	}
	return 0, nil
}
