package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"nexus/plugins/internal/scalar"
)

// MaxJSONDepth bounds the nesting of a JSON value.
const MaxJSONDepth = 512

var (
	errIncomplete = errors.New("the JSON ends too soon")
	errTooDeep    = fmt.Errorf("the JSON is nested more than %d deep", MaxJSONDepth)
	errSurrogate  = errors.New(`a \u escape is half of a surrogate pair, which UTF-8 cannot hold`)
)

// jsonScanner reads the tokens of JSON text without allocating.
type jsonScanner struct {
	data    []byte
	at      int
	scratch []byte
}

// peek skips white space, and returns the next byte, or 0 at the end.
func (s *jsonScanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; !isSpace[c] {
			return c
		}
	}
	return 0
}

var isSpace = [256]bool{' ': true, '\n': true, '\r': true, '\t': true}

func (s *jsonScanner) unexpected(wanted string) error {
	if s.at >= len(s.data) {
		return errIncomplete
	}
	const shown = 24
	found, _, _ := bytes.Cut(s.data[s.at:min(s.at+shown, len(s.data))], []byte("\n"))
	return fmt.Errorf("this is not valid JSON: expected %s at %s", wanted, scalar.Quote(found))
}

func (s *jsonScanner) expect(c byte) error {
	if s.peek() != c {
		return s.unexpected(strconv.Quote(string(c)))
	}
	s.at++
	return nil
}

// more moves to the next element of a list or object, and reports whether there is one.
func (s *jsonScanner) more(closer byte, first bool) (bool, error) {
	switch c := s.peek(); {
	case c == closer:
		s.at++
		return false, nil
	case first:
		return true, nil
	case c == ',':
		s.at++
		return true, nil
	}
	return false, s.unexpected(fmt.Sprintf(`"," or "%c"`, closer))
}

// indexSpecial returns the place of the first quote, backslash or control character, or len(text).
// It looks at eight bytes at a time.
func indexSpecial(text []byte) int {
	specials := func(eight []byte) uint64 {
		const ones, highs = 0x0101010101010101, 0x8080808080808080
		word := binary.LittleEndian.Uint64(eight)
		return ((word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) &^ word & highs
	}
	i := 0
	for ; i+8 <= len(text); i += 8 {
		if found := specials(text[i:]); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	if i+8 <= cap(text) { // what is past the end can hide nothing before it
		return min(i+bits.TrailingZeros64(specials(text[i:i+8]))/8, len(text))
	}
	for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// text reads the string that starts here. The result is valid until the next call.
func (s *jsonScanner) text() ([]byte, error) {
	rest := s.data[s.at+1:]
	n := indexSpecial(rest)
	if n < len(rest) && rest[n] == '"' {
		s.at += n + 2
		return rest[:n], nil
	}
	s.at++
	for s.scratch = s.scratch[:0]; ; n = indexSpecial(s.data[s.at:]) {
		s.scratch = append(s.scratch, s.data[s.at:s.at+n]...)
		switch s.at += n; {
		case s.at == len(s.data) || s.data[s.at] < ' ':
			return nil, s.unexpected("a closing quote, or an escape in place of the control character")
		case s.data[s.at] == '"':
			s.at++
			return s.scratch, nil
		}
		if err := s.escape(); err != nil {
			return nil, err
		}
	}
}

func (s *jsonScanner) escape() error {
	if s.at+1 == len(s.data) {
		return errIncomplete
	}
	switch c := s.data[s.at+1]; {
	case c == '"' || c == '\\' || c == '/':
		s.scratch, s.at = append(s.scratch, c), s.at+2
		return nil
	case unescaped[c] != 0:
		s.scratch, s.at = append(s.scratch, unescaped[c]), s.at+2
		return nil
	}
	r, err := s.codeUnit()
	if err == nil && utf16.IsSurrogate(r) {
		var low rune
		if low, err = s.codeUnit(); !errors.Is(err, errIncomplete) {
			if r, err = utf16.DecodeRune(r, low), nil; r == utf8.RuneError {
				err = errSurrogate
			}
		}
	}
	s.scratch = utf8.AppendRune(s.scratch, r)
	return err
}

func (s *jsonScanner) codeUnit() (rune, error) {
	const length = len(`\u0000`)
	rest := s.data[s.at:]
	if len(rest) < length && string(rest[:min(2, len(rest))]) == `\u`[:min(2, len(rest))] {
		return 0, errIncomplete
	}
	if bytes.HasPrefix(rest, []byte(`\u`)) {
		if unit, err := strconv.ParseUint(string(rest[2:length]), 16, 16); err == nil {
			s.at += length
			return rune(unit), nil
		}
	}
	return 0, s.unexpected("a known escape")
}

func (s *jsonScanner) key() ([]byte, error) {
	if s.peek() != '"' {
		return nil, s.unexpected("a key in double quotes")
	}
	key, err := s.text()
	if err != nil {
		return nil, err
	}
	return key, s.expect(':')
}

var endsWord = [256]bool{',': true, '}': true, ']': true, ' ': true, '\n': true, '\r': true, '\t': true}

// word reads a number or a keyword. NaN and Infinity count, because Python writes them.
func (s *jsonScanner) word() ([]byte, error) {
	rest := s.data[s.at:]
	n := scalar.CountDigits(rest)
	plain := n == 1 || n > 1 && rest[0] != '0'
	if plain && n < len(rest) && rest[n] == '.' {
		decimals := scalar.CountDigits(rest[n+1:])
		n, plain = n+1+decimals, decimals > 0
	}
	for ; n < len(rest) && !endsWord[rest[n]]; n++ {
		plain = false
	}
	if n == len(rest) { // a record is an object, so something must follow
		return nil, errIncomplete
	}
	if plain || validWord(rest[:n]) {
		s.at += n
		return rest[:n], nil
	}
	return nil, s.unexpected("a value")
}

func validWord(word []byte) bool {
	switch string(word) {
	case "true", "false", "null", "NaN", "Infinity", "-Infinity":
		return true
	}
	n, ok := scalar.SplitNumber(word)
	return ok && word[0] != '+' && len(n.Whole) > 0 && (n.Whole[0] != '0' || len(n.Whole) == 1) &&
		(len(n.Fraction) > 0 || bytes.IndexByte(word, '.') < 0)
}

// skip passes one value, checking its syntax, and returns its text.
func (s *jsonScanner) skip(depth int) (raw []byte, err error) {
	c := s.peek()
	start := s.at
	switch {
	case c == '"':
		_, err = s.text()
	case c != '{' && c != '[':
		_, err = s.word()
	case depth >= MaxJSONDepth:
		err = errTooDeep
	default:
		s.at++
		for first := true; err == nil; first = false {
			var more bool
			if more, err = s.more(c+2, first); !more { // in ASCII each closing bracket is two after its opener
				break
			}
			if c == '{' {
				_, err = s.key()
			}
			if err == nil {
				_, err = s.skip(depth + 1)
			}
		}
	}
	return s.data[start:s.at], err
}
