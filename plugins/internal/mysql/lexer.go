package mysql

import (
	"strings"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	nameToken // in quotes
	stringToken
	signToken
)

type token struct {
	kind tokenKind
	text string
}

// Context is what decides how a session's statement is read.
type Context struct {
	Database                                                  string
	ANSIQuotes, NoEscapes, RealAsFloat, Strict, MariaDB, Fold bool
}

// lexer reads tokens on demand, so that a long statement that is no DDL costs only its first word.
type lexer struct {
	Context
	rest string
	// inCode says that a /*! comment is open, whose inside the server runs.
	inCode bool
	token
}

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || c-'0' < 10 || (c|0x20)-'a' < 26
}

// take returns the current token, and moves on.
func (l *lexer) take() token {
	taken := l.token
	l.skipSpace()
	switch {
	case l.rest == "":
		l.token = token{}
	case l.rest[0] == '`', l.rest[0] == '"' && l.ANSIQuotes:
		l.token = token{nameToken, l.quoted(false)}
	case l.rest[0] == '\'', l.rest[0] == '"':
		l.token = token{stringToken, l.quoted(!l.NoEscapes)}
	case isWordByte(l.rest[0]):
		n := 1
		for n < len(l.rest) && isWordByte(l.rest[n]) {
			n++
		}
		l.token, l.rest = token{wordToken, l.rest[:n]}, l.rest[n:]
	default:
		l.token, l.rest = token{signToken, l.rest[:1]}, l.rest[1:]
	}
	return taken
}

func (l *lexer) skipSpace() {
	for l.rest != "" {
		switch rest := l.rest; {
		case rest[0] <= ' ':
			l.rest = rest[1:]
		case rest[0] == '#', strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' '):
			_, l.rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*!"), strings.HasPrefix(rest, "/*M!") && l.MariaDB:
			_, code, _ := strings.Cut(rest, "!")
			l.rest, l.inCode = strings.TrimLeft(code, "0123456789"), true
		case strings.HasPrefix(rest, "/*"):
			_, l.rest, _ = strings.Cut(rest[2:], "*/")
		case strings.HasPrefix(rest, "*/") && l.inCode:
			l.rest, l.inCode = rest[2:], false
		default:
			return
		}
	}
}

var unescapes = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

func (l *lexer) quoted(escapes bool) string {
	var text strings.Builder
	mark, i := l.rest[0], 1
	for ; i < len(l.rest); i++ {
		c, hasNext := l.rest[i], i+1 < len(l.rest)
		switch {
		case c == '\\' && escapes && hasNext:
			if i++; unescapes[l.rest[i]] != "" {
				text.WriteString(unescapes[l.rest[i]])
				continue
			}
			c = l.rest[i]
		case c == mark && hasNext && l.rest[i+1] == mark:
			i++
		case c == mark:
			l.rest = l.rest[i+1:]
			return text.String()
		}
		text.WriteByte(c)
	}
	l.rest = ""
	return text.String()
}

// at reports whether the current token is one of some keywords or signs.
func (l *lexer) at(words ...string) bool {
	for _, word := range words {
		if (l.kind == wordToken || l.kind == signToken) && strings.EqualFold(l.text, word) {
			return true
		}
	}
	return false
}

// eat takes a phrase of keywords and signs, if all of it comes next.
func (l *lexer) eat(phrase string) bool {
	before := *l
	for word := range strings.SplitSeq(phrase, " ") {
		if !l.at(word) {
			*l = before
			return false
		}
		l.take()
	}
	return true
}

// eatAny takes the first of some phrases that comes next.
func (l *lexer) eatAny(phrases ...string) bool {
	for _, phrase := range phrases {
		if l.eat(phrase) {
			return true
		}
	}
	return false
}

// skip takes a token, or a whole group in brackets.
func (l *lexer) skip() {
	for depth := 0; l.kind != endToken; {
		if l.at("(") {
			depth++
		} else if l.at(")") {
			depth--
		}
		if l.take(); depth <= 0 {
			return
		}
	}
}

// atClauseEnd reports whether an item of a list ends here.
func (l *lexer) atClauseEnd() bool { return l.kind == endToken || l.at(",", ")", ";") }

func (l *lexer) skipClause() {
	for !l.atClauseEnd() {
		l.skip()
	}
}
