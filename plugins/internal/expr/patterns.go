package expr

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"nexus/sdk"
	"nexus/table"
)

// Calls that transforms are built of, and that a query cannot name.
const (
	// ReplaceFirst is REGEXP_REPLACE for the first match only.
	ReplaceFirst = "REGEXP REPLACE FIRST"
	// Groups returns an array of the groups of the first match, or NULL.
	Groups = "REGEXP GROUPS"
	// SplitInto is SPLIT into at most some parts, with empty ones kept.
	SplitInto = "SPLIT INTO"
)

func init() {
	define("REGEXP_LIKE", 2, 3, func(c *call) *node {
		return c.matching(2, boolean, func(m *matcher, out *table.Builder, _ []*arg, _ int) error {
			found, err := m.re.MatchRunes(m.runes)
			out.Bool(found)
			return m.explain(err)
		})
	})
	define("REGEXP_REPLACE,"+ReplaceFirst, 3, 4, func(c *call) *node {
		all := c.Text != ReplaceFirst
		c.as(1, text)
		if c.as(2, text); c.err == nil && c.args[1].value != nil && c.args[2].value != nil && !c.args[2].value.null(0) {
			if re, err := sdk.CompileRegexp(string(c.args[1].value.text(0))); err == nil {
				if _, err := parseReplacement(re, string(c.args[2].value.text(0))); err != nil {
					c.refuse(2, "%v", err)
				}
			}
		}
		return c.matching(3, text, func(m *matcher, out *table.Builder, a []*arg, row int) error {
			return m.replace(out, a[2].text(row), all)
		})
	})
	define("REGEXP_SUBSTR", 2, 6, regexpSubstring)
	define(Groups, 2, 2, func(c *call) *node { return c.matching(2, table.ArrayOf(text), groups) })
	define("SPLIT", 2, 2, split)
	define(SplitInto, 3, 3, split)
}

// matcher runs one expression over one batch.
type matcher struct {
	re      *regexp2.Regexp
	pattern string
	// subject is the row's text, and runes its characters.
	subject []byte
	runes   []rune
	buffer  []byte

	template string
	parts    []replacementPart
}

var errSlow = errors.New("the regular expression took too long on this value; simplify it")

func (m *matcher) explain(err error) error {
	if err != nil { // which would quote the whole value
		return errSlow
	}
	return nil
}

func (m *matcher) load(subject []byte) {
	m.subject, m.runes = subject, m.runes[:0]
	for _, r := range string(subject) {
		m.runes = append(m.runes, r)
	}
}

func (m *matcher) appendRange(dst []byte, from, length int) []byte {
	if len(m.runes) == len(m.subject) {
		return append(dst, m.subject[from:from+length]...)
	}
	for _, r := range m.runes[from : from+length] {
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// add appends a range as a value, or NULL for a group that took no part.
func (m *matcher) add(out *table.Builder, from, length int, matched bool) {
	if !matched {
		out.Null()
		return
	}
	m.buffer = m.appendRange(m.buffer[:0], from, length)
	out.Bytes(m.buffer)
}

// matching makes a function of a string and a pattern. flags is the place of the optional flags.
func (c *call) matching(flags int, result table.Type, each func(m *matcher, out *table.Builder, a []*arg, row int) error) *node {
	c.spell(0)
	c.as(1, text)
	prefix := ""
	if flags < len(c.args) {
		for _, flag := range c.literal(flags) {
			option, known := map[rune]string{'i': "(?i)", 'c': "(?-i)", 'n': "(?s)", 'm': "(?m)"}[flag]
			if prefix += option; !known {
				c.refuse(flags, "there is no flag %c; choose from i, c, n, m", flag)
			}
		}
		c.args[flags] = stringConstant("")
	}
	var fixed *regexp2.Regexp
	if pattern := c.args[1].value; c.err == nil && pattern != nil {
		var err error
		if fixed, err = sdk.CompileRegexp(prefix + string(pattern.text(0))); err != nil {
			c.refuse(1, "%v", err)
		}
	}
	return c.apply(kernel{result: result, start: func(*frame) step {
		m, gaveUp := &matcher{re: fixed}, false
		return func(out *table.Builder, a []*arg, row int) (err error) {
			if pattern := a[1].text(row); fixed == nil && (m.re == nil || m.pattern != string(pattern)) {
				*m = matcher{pattern: string(pattern)}
				if m.re, err = sdk.CompileRegexp(prefix + m.pattern); err != nil {
					return err
				}
			}
			if gaveUp { // the job stops at that row, and must not wait as long for each of the others
				return errSlow
			}
			m.load(a[0].text(row))
			err = each(m, out, a, row)
			gaveUp = errors.Is(err, errSlow)
			return err
		}
	}})
}

// replacementPart is text, and then a group unless that is -1.
type replacementPart struct {
	text  string
	group int
}

// parseReplacement reads $1, ${name} and backslashes as Java does.
func parseReplacement(re *regexp2.Regexp, template string) (parts []replacementPart, _ error) {
	groups, literal := len(re.GetGroupNumbers()), ""
	for rest := template; rest != ""; {
		group := -1
		switch {
		case rest[0] == '\\' && len(rest) > 1:
			literal, rest = literal+rest[1:2], rest[2:]
			continue
		case rest[0] != '$':
			literal, rest = literal+rest[:1], rest[1:]
			continue
		case strings.HasPrefix(rest, "${"):
			var name string
			name, rest, _ = strings.Cut(rest[2:], "}")
			group = re.GroupNumberFromName(name)
		default:
			for rest = rest[1:]; rest != "" && rest[0]-'0' < 10 && (group < 0 || group*10+int(rest[0]-'0') < groups); rest = rest[1:] {
				group = max(group, 0)*10 + int(rest[0]-'0')
			}
		}
		if group < 0 || group >= groups {
			return nil, errors.New(`the replacement names a group that the pattern does not have; write \$ for a dollar sign`)
		}
		parts, literal = append(parts, replacementPart{literal, group}), ""
	}
	return append(parts, replacementPart{literal, -1}), nil
}

func (m *matcher) replace(out *table.Builder, template []byte, all bool) (err error) {
	if m.parts == nil || m.template != string(template) {
		m.template = string(template)
		if m.parts, err = parseReplacement(m.re, m.template); err != nil {
			return err
		}
	}
	result, done := m.buffer[:0], 0
	err = m.re.FindRunesMatches(m.runes, 0, func(match regexp2.MatchView) bool {
		from, length, _ := match.GroupRange(0)
		result, done = m.appendRange(result, done, from-done), from+length
		for i := 0; i < len(m.parts) && len(result) <= MaxString; i++ {
			result = append(result, m.parts[i].text...)
			if from, length, matched := match.GroupRange(m.parts[i].group); matched {
				result = m.appendRange(result, from, length)
			}
		}
		return all && len(result) <= MaxString
	})
	m.buffer = m.appendRange(result, done, len(m.runes)-done)
	out.Bytes(m.buffer)
	return m.explain(err)
}

func regexpSubstring(c *call) *node {
	c.otherwise(2, intConstant(1))
	c.otherwise(3, intConstant(1))
	c.otherwise(4, stringConstant(""))
	c.otherwise(5, intConstant(0))
	for _, i := range []int{2, 3, 5} {
		c.as(i, bigint)
	}
	return c.matching(4, text, func(m *matcher, out *table.Builder, a []*arg, row int) (err error) {
		start, occurrence, from, length, matched := a[2].int(row)-1, a[3].int(row), 0, 0, false
		if start >= 0 && start <= int64(len(m.runes)) {
			err = m.re.FindRunesMatches(m.runes, int(start), func(match regexp2.MatchView) bool {
				if occurrence--; occurrence <= 0 {
					from, length, matched = match.GroupRange(int(a[5].int(row)))
				}
				return occurrence > 0
			})
		}
		m.add(out, from, length, matched)
		return m.explain(err)
	})
}

func groups(m *matcher, out *table.Builder, _ []*arg, _ int) error {
	found := false
	err := m.re.FindRunesMatches(m.runes, 0, func(match regexp2.MatchView) bool {
		for group := 1; group < match.GroupCount(); group++ {
			from, length, matched := match.GroupRange(group)
			m.add(out.Children[0], from, length, matched)
		}
		found = true
		return false
	})
	if found {
		out.Close()
	} else {
		out.Null()
	}
	return m.explain(err)
}

// split is Java's String.split, except that a delimiter of one character is always itself.
func split(c *call) *node {
	c.spell(0)
	c.as(1, text)
	most := math.MaxInt
	if c.Text == SplitInto {
		most = int(c.args[2].value.int(0))
	}
	finish := func(out *table.Builder, first int, empty bool) {
		parts := out.Children[0]
		for most == math.MaxInt && parts.Len() > first && len(parts.Last()) == 0 {
			parts.Truncate(parts.Len() - 1)
		}
		if empty && most == math.MaxInt {
			out.Null()
		} else {
			out.Close()
		}
	}
	plain := func(delimiter []byte) bool {
		return utf8.RuneCount(delimiter) == 1 || len(delimiter) > 0 && !bytes.ContainsAny(delimiter, `\[](){}.*+?^$|`)
	}
	if fixed := c.args[1].value; c.err == nil && fixed != nil && plain(fixed.text(0)) {
		return c.apply(kernel{result: table.ArrayOf(text), each: func(out *table.Builder, a []*arg, row int) error {
			parts, s := out.Children[0], a[0].text(row)
			first := parts.Len()
			for n := 1; n < most; n++ {
				before, after, found := bytes.Cut(s, a[1].text(row))
				if !found {
					break
				}
				parts.Bytes(before)
				s = after
			}
			parts.Bytes(s)
			finish(out, first, len(a[0].text(row)) == 0)
			return nil
		}})
	}
	return c.matching(math.MaxInt, table.ArrayOf(text), func(m *matcher, out *table.Builder, _ []*arg, _ int) error {
		parts, done := out.Children[0], 0
		first := parts.Len()
		err := m.re.FindRunesMatches(m.runes, 0, func(match regexp2.MatchView) bool {
			if from, length, _ := match.GroupRange(0); from+length > 0 && parts.Len()-first+1 < most {
				m.add(parts, done, from-done, true)
				done = from + length
			}
			return parts.Len()-first+1 < most
		})
		m.add(parts, done, len(m.runes)-done, true)
		finish(out, first, len(m.runes) == 0)
		return m.explain(err)
	})
}
