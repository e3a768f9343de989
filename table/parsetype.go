package table

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// UnknownTypeError reports a word that names no type.
type UnknownTypeError struct{ Name string }

func (e *UnknownTypeError) Error() string { return fmt.Sprintf("there is no type %q", e.Name) }

// TypeNames lists the words that start a type.
func TypeNames() []string { return slices.Clone(typeNames[:Row]) }

var typeSynonyms = map[string]TypeID{"byte": TinyInt, "short": SmallInt, "long": BigInt, "integer": Int}

// ParseType reads a type such as "map<string, {id = int, tags = array<string>}>", in any letter case.
func ParseType(text string) (Type, error) { return parseType(text, 0) }

func parseType(text string, depth int) (Type, error) {
	p := typeParser{rest: text}
	t := p.parse(depth)
	if p.skipSpace(); p.rest != "" {
		p.fail(errors.New("unexpected text after the type"))
	}
	return t, p.err
}

type typeParser struct {
	rest string
	err  error
}

func (p *typeParser) fail(err error) {
	if p.rest = ""; p.err == nil {
		p.err = err
	}
}

func (p *typeParser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\r\n") }

func (p *typeParser) accept(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

func (p *typeParser) expect(token, form string) {
	if !p.accept(token) {
		p.fail(fmt.Errorf("expected %q, as in %s", token, form))
	}
}

func (p *typeParser) word() (text string, quoted bool) {
	if p.skipSpace(); strings.HasPrefix(p.rest, `"`) {
		literal, err := strconv.QuotedPrefix(p.rest)
		if err != nil {
			p.fail(errors.New("a quote is not closed"))
			return "", false
		}
		p.rest = p.rest[len(literal):]
		text, _ = strconv.Unquote(literal) // QuotedPrefix has checked it
		return text, true
	}
	end := strings.IndexAny(p.rest, " \t\r\n<>(){},=:\"")
	if end < 0 {
		end = len(p.rest)
	}
	text, p.rest = p.rest[:end], p.rest[end:]
	return text, false
}

func (p *typeParser) parse(depth int) Type {
	if depth > MaxTypeDepth {
		p.fail(fmt.Errorf("the type is nested more than %d deep", MaxTypeDepth))
		return Type{}
	}
	if p.accept("{") {
		return p.row(depth)
	}
	word, quoted := p.word()
	if quoted {
		t, err := parseType(word, depth+1)
		if err != nil {
			p.fail(err)
		}
		return t
	}
	id, known := typeSynonyms[strings.ToLower(word)]
	if i := slices.Index(typeNames[:Row], strings.ToLower(word)); i >= 0 {
		id, known = TypeID(i), true
	}
	switch {
	case !known:
		p.fail(&UnknownTypeError{word})
	case id == Decimal:
		return p.decimal()
	case id == Array:
		const form = `"array<int>"`
		p.expect("<", form)
		defer p.expect(">", form)
		return ArrayOf(p.parse(depth + 1))
	case id == Map:
		const form = `"map<string, int>" with its quotes`
		p.expect("<", form)
		key := p.parse(depth + 1)
		if key.Nested() || key.ID == Null {
			p.fail(fmt.Errorf("a map's key cannot be %s", key))
		}
		p.expect(",", form)
		defer p.expect(">", form)
		return MapOf(key, p.parse(depth+1))
	}
	return Of(id)
}

func (p *typeParser) decimal() Type {
	const form = `"decimal(10, 2)" with its quotes`
	number := func() int {
		word, _ := p.word()
		n, err := strconv.Atoi(word)
		if err != nil {
			p.fail(fmt.Errorf("expected a number, as in %s", form))
		}
		return n
	}
	p.expect("(", form)
	t := DecimalOf(number(), 0)
	if p.accept(",") {
		t.Scale = number()
	}
	p.expect(")", form)
	if t.Precision < 1 || t.Precision > MaxPrecision || t.Scale < 0 || t.Scale > t.Precision {
		p.fail(fmt.Errorf("a decimal has 1 to %d digits, and a scale of no more than its digits", MaxPrecision))
	}
	return t
}

func (p *typeParser) row(depth int) Type {
	const form = "{id = int, name = string}"
	t := RowOf()
	seen := map[string]bool{}
	for p.err == nil && !p.accept("}") {
		name, quoted := p.word()
		if name == "" && !quoted || seen[name] {
			p.fail(fmt.Errorf("each field of a row needs a name of its own, as in %s", form))
		}
		if seen[name] = true; !p.accept("=") && !p.accept(":") && !strings.HasPrefix(p.rest, "{") {
			p.expect("=", form)
		}
		t.Fields = append(t.Fields, Field{name, p.parse(depth + 1)})
		p.accept(",")
	}
	if len(t.Fields) == 0 {
		p.fail(fmt.Errorf("a row needs a field, as in %s", form))
	}
	return t
}
