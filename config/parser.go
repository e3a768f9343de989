package config

import (
	"slices"
	"strings"
)

// pathSeparator nests keys in SeaTunnel's dialect, where a dot is an ordinary character.
const pathSeparator = "->"

type parser struct {
	scanner
	files *fileSet
	path  []string // the keys around the value being read
	scope []string // the keys around the include that brought this file
	depth int
}

func (p *parser) document() (*node, error) {
	p.skipLines()
	if !p.at("{") && !p.at("[") {
		object := newObject(p.pos)
		return object, p.sequence(object.pos, endOfFile, func() error { return p.field(object) })
	}
	root, err := p.value()
	if err != nil {
		return nil, err
	}
	if p.skipLines(); p.peek() != endOfFile {
		return nil, p.unexpected("the end of the file")
	}
	return root, nil
}

// sequence reads elements separated by commas or line ends, up to and including closer.
func (p *parser) sequence(opened Pos, closer rune, element func() error) error {
	if p.depth++; p.depth > MaxNesting {
		return tooDeep(opened)
	}
	defer func() { p.depth-- }()
	p.skipLines()
	for separated := true; ; {
		switch r := p.peek(); {
		case r == closer:
			p.accept(string(closer))
			return nil
		case r == endOfFile:
			return opened.Errorf("this bracket is never closed").Suggest("add the missing %c", closer)
		case r == '}' || r == ']':
			return p.pos.Errorf("this %c closes nothing that is open", r).Suggest("check the brackets above it")
		case !separated:
			return p.unexpected("a comma or a new line")
		}
		if err := element(); err != nil {
			return err
		}
		if separated = p.skipLines(); p.accept(",") {
			separated = true
			p.skipLines()
		}
	}
}

func tooDeep(pos Pos) *Problem {
	return pos.Errorf("blocks and lists are nested more than %d deep", MaxNesting).Suggest("flatten them")
}

func (p *parser) unexpected(wanted string) error {
	r := p.peek()
	switch {
	case r == endOfFile:
		return p.pos.Errorf("expected %s, but the file ends", wanted).Suggest("complete the last line")
	case strings.ContainsRune(reserved, r):
		return p.pos.Errorf("expected %s, not %q", wanted, r).Suggest("text that contains %q needs double quotes", r)
	}
	return p.pos.Errorf("expected %s", wanted).Suggest("write key = value, one to a line")
}

func (p *parser) field(object *node) error {
	if includePattern.MatchString(p.rest) {
		return p.include(object)
	}
	pos := p.pos
	path, err := p.key()
	if err != nil {
		return err
	}
	if p.depth+len(path) > MaxNesting {
		return tooDeep(pos)
	}
	afterKey := p.scanner
	p.skipLines()
	extends := p.accept("+=")
	if !extends && !p.at("{") && !p.accept("=") && !p.accept(":") {
		p.scanner = afterKey
		return p.unexpected(`"=" or "{" after the key`)
	}
	p.skipLines()
	outer := p.path
	p.path = slices.Concat(outer, path)
	value, err := p.value()
	if p.path = outer; err != nil {
		return err
	}
	if extends {
		value = &node{form: concatForm, pos: value.pos, parts: []*node{
			{form: earlierForm, pos: pos}, {form: listForm, pos: value.pos, parts: []*node{value}},
		}}
	}
	for _, key := range slices.Backward(path[1:]) {
		inner := newObject(pos)
		inner.define(key, pos, value)
		value = inner
	}
	object.define(path[0], pos, value)
	return nil
}

// key reads words and quoted strings up to the separator.
func (p *parser) key() ([]string, error) {
	var path []string
	var current strings.Builder
	for empty, gap := true, ""; ; empty, gap = false, p.blanks() {
		if p.at(`"`) {
			text, err := p.literal()
			if err != nil {
				return nil, err
			}
			current.WriteString(gap + text)
			continue
		}
		word := p.unquoted()
		if word == "" && empty {
			return nil, p.unexpected("a key")
		}
		if word == "" {
			return append(path, current.String()), nil
		}
		for i, part := range strings.Split(gap+word, pathSeparator) {
			if i > 0 {
				path = append(path, current.String())
				current.Reset()
			}
			current.WriteString(part)
		}
	}
}

// value reads everything up to the end of the line, a comma or a closing bracket.
func (p *parser) value() (*node, error) {
	whole := &node{form: concatForm, pos: p.pos}
	for gap := ""; ; gap = p.blanks() {
		part, err := p.part()
		if err != nil {
			return nil, err
		}
		if part == nil {
			break
		}
		if gap != "" {
			whole.parts = append(whole.parts, &node{form: spaceForm, pos: part.pos, kind: String, text: gap})
		}
		whole.parts = append(whole.parts, part)
	}
	switch len(whole.parts) {
	case 0:
		return nil, p.unexpected("a value")
	case 1:
		return whole.parts[0], nil
	}
	return whole, nil
}

func (p *parser) part() (*node, error) {
	pos := p.pos
	switch {
	case p.at(`"`):
		return p.template()
	case p.accept("${"):
		return p.reference(pos)
	case p.accept("{"):
		object := newObject(pos)
		return object, p.sequence(pos, '}', func() error { return p.field(object) })
	case p.accept("["):
		list := &node{form: listForm, pos: pos}
		return list, p.sequence(pos, ']', func() error {
			item, err := p.value()
			list.parts = append(list.parts, item)
			return err
		})
	}
	return p.word(), nil
}

func (p *parser) reference(pos Pos) (*node, error) {
	n := &node{form: referenceForm, pos: pos, optional: p.accept("?"), scope: p.scope}
	p.blanks()
	path, err := p.key()
	if err != nil {
		return nil, err
	}
	n.text = strings.Join(path, ".")
	if p.accept(":") {
		fallback := ""
		if p.at(`"`) {
			if fallback, err = p.literal(); err != nil {
				return nil, err
			}
		} else {
			fallback = p.takeUntil(func(r rune) bool { return r == '}' || r == '\n' })
		}
		n.fallback = &fallback
	}
	if !p.accept("}") {
		return nil, pos.Errorf("this ${ is never closed").Suggest("add the missing }")
	}
	return n, nil
}
