package config

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	endOfFile = -1
	// reserved characters end an unquoted string.
	reserved = "$\"{}[]:=,+#`^?!@*&\\"
)

var (
	numberPattern   = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d+)?`)
	variablePattern = regexp.MustCompile(`\$\{(\??)([\pL_][\pL\pN_.\-]*)(?::([^{}]*))?\}`)
)

// scanner reads the tokens of one file. Its errors never quote the file, which may hold passwords.
type scanner struct {
	rest string
	pos  Pos
}

func (s *scanner) peek() rune {
	if s.rest == "" {
		return endOfFile
	}
	r, _ := utf8.DecodeRuneInString(s.rest)
	return r
}

func (s *scanner) at(prefix string) bool { return strings.HasPrefix(s.rest, prefix) }

func (s *scanner) take(n int) string {
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	for _, r := range taken {
		if r == '\n' {
			s.pos.Line, s.pos.Column = s.pos.Line+1, 1
		} else {
			s.pos.Column++
		}
	}
	return taken
}

func (s *scanner) accept(prefix string) bool {
	found := s.at(prefix)
	if found {
		s.take(len(prefix))
	}
	return found
}

func (s *scanner) takeUntil(stop func(rune) bool) string {
	if n := strings.IndexFunc(s.rest, stop); n >= 0 {
		return s.take(n)
	}
	return s.take(len(s.rest))
}

func isBlank(r rune) bool {
	return r != '\n' && (unicode.IsSpace(r) || r == '\uFEFF' || r >= 0x1C && r <= 0x1F)
}

func (s *scanner) blanks() string { return s.takeUntil(func(r rune) bool { return !isBlank(r) }) }

func (s *scanner) atComment() bool { return s.at("#") || s.at("//") }

// skipLines passes blanks, comments and line ends, and reports whether it passed a line end.
func (s *scanner) skipLines() (newline bool) {
	for {
		s.blanks()
		switch {
		case s.atComment():
			s.takeUntil(func(r rune) bool { return r == '\n' })
		case s.accept("\n"):
			newline = true
		default:
			return newline
		}
	}
}

func (s *scanner) unquoted() string {
	for i, r := range s.rest {
		if r == '\n' || isBlank(r) || strings.ContainsRune(reserved, r) || strings.HasPrefix(s.rest[i:], "//") {
			return s.take(i)
		}
	}
	return s.take(len(s.rest))
}

// word reads an unquoted scalar, or returns nil if there is none here.
func (s *scanner) word() *node {
	n := &node{pos: s.pos, kind: String}
	number := s.take(len(numberPattern.FindString(s.rest))) // apart, because an exponent may hold a +
	n.text = number + s.unquoted()
	switch n.text {
	case "":
		return nil
	case number:
		n.kind = Number
	case "true", "false":
		n.kind = Bool
	case "null":
		n.kind = Null
	}
	return n
}

// quoted reads a string in one or three quotes, and returns its text with the escapes undecoded.
func (s *scanner) quoted() (raw string, triple bool, err error) {
	start := s.pos
	if s.accept(`"""`) {
		n := strings.Index(s.rest, `"""`)
		if n < 0 {
			return "", false, start.Errorf("this string never ends").Suggest(`close it with """`)
		}
		for strings.HasPrefix(s.rest[n+1:], `"""`) {
			n++
		}
		return s.take(n + 3)[:n], true, nil
	}
	s.take(1)
	for i := 0; i < len(s.rest) && s.rest[i] != '\n'; i++ {
		switch s.rest[i] {
		case '\\':
			i++
		case '"':
			return s.take(i + 1)[:i], false, nil
		}
	}
	return "", false, start.Errorf("this string does not end on its line").
		Suggest(`close it with ", or use """ for several lines`)
}

func unescape(raw string, triple bool, pos Pos) (string, error) {
	if triple || !strings.Contains(raw, `\`) {
		return raw, nil
	}
	var text string
	if json.Unmarshal([]byte(`"`+strings.ReplaceAll(raw, "\t", `\t`)+`"`), &text) != nil {
		return "", pos.Errorf("this string has an unknown escape").
			Suggest(`write a backslash as \\, or put the string in """`)
	}
	return text, nil
}

// literal reads a quoted string in which ${name} means nothing.
func (s *scanner) literal() (string, error) {
	pos := s.pos
	raw, triple, err := s.quoted()
	if err != nil {
		return "", err
	}
	return unescape(raw, triple, pos)
}

// template reads a quoted string with its variables. They are found before escapes are decoded, so
// that \u0024{name} stays text.
func (s *scanner) template() (*node, error) {
	pos := s.pos
	raw, triple, err := s.quoted()
	if err != nil {
		return nil, err
	}
	whole := &node{form: concatForm, pos: pos}
	decode := func(from, to int) string {
		text, decodeErr := unescape(raw[from:to], triple, pos)
		if decodeErr != nil {
			err = decodeErr
		}
		return text
	}
	done := 0
	for _, m := range variablePattern.FindAllStringSubmatchIndex(raw, -1) {
		variable := &node{form: variableForm, pos: pos, text: raw[m[4]:m[5]], optional: m[3] > m[2], source: decode(m[0], m[1])}
		if m[6] >= 0 {
			variable.fallback = new(decode(m[6], m[7]))
		}
		whole.parts = append(whole.parts, &node{pos: pos, kind: String, text: decode(done, m[0])}, variable)
		done = m[1]
	}
	last := &node{pos: pos, kind: String, text: decode(done, len(raw))}
	if done == 0 {
		return last, err
	}
	whole.parts = append(whole.parts, last)
	return whole, err
}
