// Package query reads SQL as SeaTunnel and Flink write it: tokens, expressions, types and SELECT.
// It imports only table.
package query

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// TokenKind is the kind of a Token.
type TokenKind uint8

// The kinds. A QuotedName is in backticks or double quotes.
const (
	End TokenKind = iota
	Word
	QuotedName
	StringToken
	NumberToken
	Sign
)

// Token is a piece of SQL. Text has no quotes.
type Token struct {
	Kind TokenKind
	Text string
	// At and To are offsets in the whole text.
	At, To int
}

// Error is a fault at an offset of the text.
type Error struct {
	At                  int
	Message, Suggestion string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(at int, format string, args ...any) *Error {
	return &Error{At: at, Message: fmt.Sprintf(format, args...)}
}

// Suggest says what to do about the error.
func (e *Error) Suggest(format string, args ...any) *Error {
	e.Suggestion = fmt.Sprintf(format, args...)
	return e
}

// Place returns the line and column of an offset, from 1.
func Place(text string, at int) (line, column int) {
	before := text[:min(at, len(text))]
	return 1 + strings.Count(before, "\n"), 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
}

// Parser reads one text. After its first error it sees only the end, so callers check Err once.
type Parser struct {
	Token
	Err *Error
	// Comment, if set, gets each block comment without its marks.
	Comment func(Token)

	source string
	// last is where the token before this one ends.
	last, depth int
}

// NewParser starts at the first token. comment may be nil.
func NewParser(text string, comment func(Token)) *Parser {
	p := &Parser{source: text, Comment: comment}
	p.Take()
	return p
}

// Fail records an error, unless there is one already.
func (p *Parser) Fail(err *Error) {
	if p.Err == nil {
		p.Err = err
	}
	p.Token = Token{At: len(p.source), To: len(p.source)}
}

// Unexpected fails at the current token. It never quotes a string, which may be a password.
func (p *Parser) Unexpected(wanted string) {
	found := fmt.Sprintf("%q", p.Text)
	switch p.Kind {
	case End:
		found = "the end"
	case StringToken:
		found = "a string"
	}
	p.Fail(Errorf(p.At, "expected %s, and found %s", wanted, found))
}

// Since returns the text from an offset to the end of the last token that was taken.
func (p *Parser) Since(at int) string { return p.source[at:max(at, p.last)] }

func isWordRune(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// Take returns the current token, and moves on.
func (p *Parser) Take() Token {
	taken := p.Token
	p.last = taken.To
	at := p.skipSpace(taken.To)
	if p.Err != nil {
		return taken
	}
	rest := p.source[at:]
	first, size := utf8.DecodeRuneInString(rest)
	kind := Sign
	switch {
	case rest == "":
		kind = End
	case first == '\'' || first == '"' || first == '`':
		p.quoted(at)
		return taken
	case isDigit(rest, 0), first == '.' && isDigit(rest, 1) && (taken.To < at || taken.Kind != Word && taken.Kind != QuotedName):
		kind, size = NumberToken, numberSize(rest)
	case strings.HasPrefix(rest, "${") && strings.Contains(rest, "}"): // a variable that is yet to get its value
		kind, size = Word, strings.IndexByte(rest, '}')+1
	case isWordRune(first):
		kind, size = Word, len(rest)-len(strings.TrimLeftFunc(rest, isWordRune))
	case len(rest) > 1 && slices.Contains([]string{"<=", ">=", "<>", "!=", "||", "=="}, rest[:2]):
		size = 2
	}
	p.Token = Token{kind, rest[:size], at, at + size}
	return taken
}

func isDigit(text string, i int) bool { return i < len(text) && text[i]-'0' < 10 }

func numberSize(text string) (n int) {
	digits := func() {
		for isDigit(text, n) {
			n++
		}
	}
	if digits(); strings.HasPrefix(text[n:], ".") {
		n++
		digits()
	}
	if n+1 < len(text) && text[n]|0x20 == 'e' && (isDigit(text, n+1) || (text[n+1] == '-' || text[n+1] == '+') && isDigit(text, n+2)) {
		n += 2
		digits()
	}
	return n
}

func (p *Parser) skipSpace(at int) int {
	for {
		rest := strings.TrimLeftFunc(p.source[at:], func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		switch at = len(p.source) - len(rest); {
		case strings.HasPrefix(rest, "--"):
			line, _, _ := strings.Cut(rest, "\n")
			at += len(line)
		case strings.HasPrefix(rest, "/*"):
			inside, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				p.Fail(Errorf(at, "this comment is not closed").Suggest("end it with */"))
				return len(p.source)
			}
			if p.Comment != nil {
				p.Comment(Token{Text: inside, At: at + 2, To: at + 2 + len(inside)})
			}
			at += len(inside) + 4
		default:
			return at
		}
	}
}

func (p *Parser) quoted(at int) {
	mark, kind := p.source[at:at+1], QuotedName
	if mark == "'" {
		kind = StringToken
	}
	for end := at + 1; ; end++ {
		n := strings.Index(p.source[end:], mark)
		if n < 0 {
			p.Fail(Errorf(at, "this quote is not closed").Suggest("write a %s inside quotes twice", mark))
			return
		}
		if end += n + 1; !strings.HasPrefix(p.source[end:], mark) {
			p.Token = Token{kind, strings.ReplaceAll(p.source[at+1:end-1], mark+mark, mark), at, end}
			return
		}
	}
}

// Is reports whether the current token is one of some keywords or signs.
func (p *Parser) Is(words ...string) bool {
	for _, word := range words {
		if (p.Kind == Word || p.Kind == Sign) && strings.EqualFold(p.Text, word) {
			return true
		}
	}
	return false
}

// Eat takes a phrase of keywords and signs, if all of it comes next.
func (p *Parser) Eat(phrase string) bool {
	before := *p
	for word := range strings.SplitSeq(phrase, " ") {
		if !p.Is(word) {
			*p = before
			return false
		}
		p.Take()
	}
	return true
}

// Expect is Eat for a phrase that must come.
func (p *Parser) Expect(phrase string) {
	if !p.Eat(phrase) {
		p.Unexpected(phrase)
	}
}

// Name takes a name, with or without quotes.
func (p *Parser) Name() Token {
	if p.Kind != Word && p.Kind != QuotedName {
		p.Unexpected("a name")
	}
	return p.Take()
}

// Literal takes a string.
func (p *Parser) Literal() Token {
	if p.Kind != StringToken {
		p.Unexpected("a string in single quotes")
	}
	return p.Take()
}

// Quote spells a name so that it is never taken for a keyword.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
