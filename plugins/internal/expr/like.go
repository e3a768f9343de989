package expr

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"nexus/table"
)

func init() { define("LIKE", 2, 3, like) }

// like takes a backslash before % or _ as an escape, unless another is named.
func like(c *call) *node {
	c.spell(0)
	c.as(1, text)
	escape := `\`
	if len(c.args) > 2 {
		if escape = c.literal(2); utf8.RuneCountInString(escape) != 1 {
			c.refuse(2, "ESCAPE takes one character")
		}
	}
	named := len(c.args) > 2
	return c.apply(kernel{result: boolean, start: func(*frame) step {
		var written string
		var pattern likePattern
		return func(out *table.Builder, a []*arg, row int) error {
			if now := a[1].text(row); pattern == nil || !a[1].Constant && written != string(now) {
				written, pattern = string(now), parseLike(string(now), escape, named)
			}
			out.Bool(pattern.matches(a[0].text(row)))
			return nil
		}
	}})
}

// likePattern is the pieces between percent signs. In a piece, anyCharacter stands for an underscore.
type likePattern [][]byte

const anyCharacter = 0xFF

func parseLike(text, escape string, named bool) likePattern {
	pattern := likePattern{nil}
	for text != "" {
		piece := &pattern[len(pattern)-1]
		switch rest, escaped := strings.CutPrefix(text, escape); {
		case escaped && rest != "" && (named || strings.IndexByte(`%_`, rest[0]) >= 0):
			text, *piece = rest, append(*piece, rest[0])
		case text[0] == '%':
			pattern = append(pattern, nil)
		case text[0] == '_':
			*piece = append(*piece, anyCharacter)
		default:
			*piece = append(*piece, text[0])
		}
		text = text[1:]
	}
	return pattern
}

// prefixLength returns how much of s a piece matches from its start, or -1.
func prefixLength(s, piece []byte) (at int) {
	for _, c := range piece {
		switch {
		case at == len(s):
			return -1
		case c == anyCharacter:
			at += skip(s[at:], 1)
		case c != s[at]:
			return -1
		default:
			at++
		}
	}
	return at
}

func (p likePattern) matches(s []byte) bool {
	n := prefixLength(s, p[0])
	if n < 0 || len(p) == 1 {
		return n == len(s)
	}
	s = s[n:]
	for _, piece := range p[1 : len(p)-1] {
		if bytes.IndexByte(piece, anyCharacter) < 0 {
			var found bool
			if _, s, found = bytes.Cut(s, piece); !found {
				return false
			}
			continue
		}
		for n = prefixLength(s, piece); n < 0; n = prefixLength(s, piece) {
			if len(s) == 0 {
				return false
			}
			s = s[skip(s, 1):]
		}
		s = s[n:]
	}
	last := p[len(p)-1]
	s = s[skipBack(s, int64(utf8.RuneCount(last))):]
	return prefixLength(s, last) == len(s)
}
