package expr

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"nexus/plugins/internal/scalar"
	"nexus/table"
)

func init() {
	define("ASCII", 1, 1, func(c *call) *node {
		c.signature(text)
		return c.apply(kernel{result: integer, each: func(out *table.Builder, a []*arg, row int) error {
			if first, size := utf8.DecodeRune(a[0].text(row)); size > 0 {
				out.Int(int64(first))
			} else {
				out.Null()
			}
			return nil
		}})
	})
	define("CHAR_LENGTH,LENGTH", 1, 1, measure(scalar.CountRunes))
	define("OCTET_LENGTH", 1, 1, measure(func(s []byte) int { return len(s) }))
	define("BIT_LENGTH", 1, 1, measure(func(s []byte) int { return 8 * len(s) }))
	define("CHAR,CHR", 1, 1, maker(func(dst []byte, a []*arg, row int) ([]byte, error) {
		n := a[0].int(row)
		if n != int64(rune(n)) || !utf8.ValidRune(rune(n)) {
			return nil, fmt.Errorf("%d is no character", n)
		}
		return utf8.AppendRune(dst, rune(n)), nil
	}, bigint))
	define("||,CONCAT,CONCAT_WS", 1, -1, concat)
	define("UPPER,UCASE", 1, 1, changeCase('a', unicode.ToUpper))
	define("LOWER,LCASE", 1, 1, changeCase('A', unicode.ToLower))
	define("LEFT", 2, 2, cutter(func(s []byte, a []*arg, row int) []byte { return s[:skip(s, a[1].int(row))] }, nil, text, bigint))
	define("RIGHT", 2, 2, cutter(func(s []byte, a []*arg, row int) []byte { return s[skipBack(s, a[1].int(row)):] }, nil, text, bigint))
	define("SUBSTRING,SUBSTR", 2, 3, func(c *call) *node {
		c.spell(0)
		return cutter(substring, cutASCII, text, bigint)(c)
	})
	define("TRIM", 1, 2, trimmer(bytes.Trim))
	define("LTRIM", 1, 2, trimmer(bytes.TrimLeft))
	define("RTRIM", 1, 2, trimmer(bytes.TrimRight))
	define("LPAD,RPAD", 2, 3, pad)
	define("LOCATE,INSTR,POSITION", 2, 3, locate)
	define("INSERT", 4, 4, maker(func(dst []byte, a []*arg, row int) ([]byte, error) {
		s := a[0].text(row)
		from := skip(s, a[1].int(row)-1)
		return append(append(append(dst, s[:from]...), a[3].text(row)...), s[from+skip(s[from:], a[2].int(row)):]...), nil
	}, text, bigint, bigint, text))
	define("REPEAT", 2, 2, maker(func(dst []byte, a []*arg, row int) ([]byte, error) { return repeat(dst, a[0].text(row), a[1].int(row)) }, text, bigint))
	define("SPACE", 1, 1, maker(func(dst []byte, a []*arg, row int) ([]byte, error) { return repeat(dst, []byte(" "), a[0].int(row)) }, bigint))
	define("REPLACE", 2, 3, func(c *call) *node {
		c.spell(0)
		c.otherwise(2, stringConstant(""))
		return maker(replace, text)(c)
	})
	define("TRANSLATE", 3, 3, maker(translate, text))
	define("SOUNDEX", 1, 1, maker(soundex, text))
}

func measure(size func([]byte) int) func(*call) *node {
	return func(c *call) *node {
		each := size
		switch {
		case c.args[0].ID != table.Bytes:
			c.signature(text)
		case c.Text == "LENGTH":
			each = func(s []byte) int { return len(s) }
		case c.Text == "CHAR_LENGTH":
			each = utf8.RuneCount // bytes need not be UTF-8
		}
		return c.apply(kernel{result: bigint, each: func(out *table.Builder, a []*arg, row int) error {
			out.Int(int64(each(a[0].text(row))))
			return nil
		}})
	}
}

// appender appends the string that a function makes of one row.
type appender func(dst []byte, a []*arg, row int) ([]byte, error)

func (f appender) step(*frame) step {
	var buffer []byte
	return func(out *table.Builder, a []*arg, row int) (err error) {
		buffer, err = f(buffer[:0], a, row)
		out.Bytes(buffer)
		return err
	}
}

// maker is a function that makes a string of arguments of some types.
func maker(f appender, types ...table.Type) func(*call) *node {
	return func(c *call) *node {
		c.signature(types...)
		return c.apply(kernel{result: text, start: f.step})
	}
}

// cutter is a function that returns a part of its first argument.
func cutter(cut func(s []byte, a []*arg, row int) []byte, whole wholeStep, types ...table.Type) func(*call) *node {
	return func(c *call) *node {
		c.signature(types...)
		return c.apply(kernel{result: text, whole: whole, each: func(out *table.Builder, a []*arg, row int) error {
			out.Bytes(cut(a[0].text(row), a, row))
			return nil
		}})
	}
}

// skip returns the offset after some characters, or the end.
func skip(s []byte, characters int64) (at int) {
	for characters = max(characters, 0); characters >= 8 && at+8 <= len(s); at += 8 {
		characters -= int64(scalar.CountRunes(s[at : at+8]))
	}
	for ; at < len(s); at++ {
		if characters -= int64(boolInt(utf8.RuneStart(s[at]))); characters < 0 {
			break
		}
	}
	return at
}

// skipBack returns the offset of the last characters, or the start.
func skipBack(s []byte, characters int64) int {
	at := len(s)
	for ; characters > 0 && at > 0; characters-- {
		for at--; at > 0 && !utf8.RuneStart(s[at]); {
			at--
		}
	}
	return at
}

// substring counts from 1, or from the end. A start of 0 is 1, and a start before the first character shortens the length.
func substring(s []byte, a []*arg, row int) []byte {
	start, length := a[1].int(row), int64(1<<40)
	if len(a) > 2 {
		length = max(a[2].int(row), 0)
	}
	if start < 0 {
		start += int64(scalar.CountRunes(s))
		length += min(start, 0)
	} else {
		start--
	}
	s = s[skip(s, start):]
	return s[:skip(s, length)]
}

func concat(c *call) *node {
	first := boolInt(c.Text == "CONCAT_WS")
	for i := range c.args {
		if c.args[i].ID != table.Array || first == 0 || i == 0 {
			c.spell(i)
		} else if c.args[i].Fields[0].Type.ID != table.String {
			c.wrongType(i, "array<string>")
		}
	}
	var whole wholeStep
	if first == 0 {
		whole = joinStrings
	}
	return c.apply(kernel{result: text, seesNull: c.Text != "||", whole: whole, start: appender(func(dst []byte, a []*arg, row int) ([]byte, error) {
		var separator []byte
		parts := 0
		add := func(part []byte) {
			if parts++; parts > 1 {
				dst = append(dst, separator...)
			}
			dst = append(dst, part...)
		}
		for i, value := range a {
			switch {
			case len(dst) > MaxString:
				return nil, errTooLong
			case value.null(row):
			case i < first:
				separator = value.text(row)
			case value.Type.ID == table.String:
				add(value.text(row))
			default:
				for from, to := value.Range(value.At(row)); from < to && len(dst) <= MaxString; from++ {
					if !value.Children[0].IsNull(from) {
						add(value.Children[0].Bytes(from))
					}
				}
			}
		}
		return dst, nil
	}).step})
}

// changeCase takes the first of the ASCII letters that change.
func changeCase(first byte, change func(rune) rune) func(*call) *node {
	// Most alphabets have letters of two bytes, for which a table saves a search.
	alphabets := sync.OnceValue(func() (changed []rune) {
		for r := range rune(0x800) {
			changed = append(changed, change(r))
		}
		return changed
	})
	each := appender(func(dst []byte, a []*arg, row int) ([]byte, error) {
		for s, known := a[0].text(row), alphabets(); len(s) > 0; {
			r, size := utf8.DecodeRune(s)
			if s = s[size:]; int(r) < len(known) {
				dst = utf8.AppendRune(dst, known[r])
			} else {
				dst = utf8.AppendRune(dst, change(r))
			}
		}
		return dst, nil
	})
	return func(c *call) *node {
		c.signature(text)
		return c.apply(kernel{result: text, whole: changeASCIICase(first), start: each.step})
	}
}

func trimmer(trim func([]byte, string) []byte) func(*call) *node {
	return cutter(func(s []byte, a []*arg, row int) []byte {
		if len(a) == 1 || len(a[1].text(row)) == 0 {
			return trim(s, " ")
		}
		return trim(s, string(a[1].text(row)))
	}, nil, text)
}

func repeat(dst, s []byte, times int64) ([]byte, error) {
	if len(s) == 0 || times <= 0 {
		return dst, nil
	}
	if times > int64(MaxString/len(s)) {
		return nil, errTooLong
	}
	for dst = slices.Grow(dst, int(times)*len(s)); times > 0; times-- {
		dst = append(dst, s...)
	}
	return dst, nil
}

func pad(c *call) *node {
	c.spell(0)
	c.otherwise(2, stringConstant(" "))
	left := c.Text == "LPAD"
	return maker(func(dst []byte, a []*arg, row int) ([]byte, error) {
		s, length, filler := a[0].text(row), max(a[1].int(row), 0), a[2].text(row)
		if s = s[:skip(s, length)]; len(filler) == 0 {
			filler = []byte(" ")
		}
		missing, each := length-int64(scalar.CountRunes(s)), int64(utf8.RuneCount(filler))
		if !left {
			dst = append(dst, s...)
		}
		dst, err := repeat(dst, filler, missing/each)
		if dst = append(dst, filler[:skip(filler, missing%each)]...); left {
			dst = append(dst, s...)
		}
		return dst, err
	}, text, bigint, text)(c)
}

func locate(c *call) *node {
	c.otherwise(2, intConstant(1))
	c.signature(text, text, bigint)
	whole := boolInt(c.Text != "INSTR")
	return c.apply(kernel{result: integer, each: func(out *table.Builder, a []*arg, row int) error {
		s, sought, start := a[whole].text(row), a[1-whole].text(row), a[2].int(row)
		from := skip(s, start-1)
		at := bytes.Index(s[from:], sought)
		if start < 0 {
			from, at = 0, bytes.LastIndex(s[:min(len(s), skipBack(s, -start)+len(sought))], sought)
		}
		if at < 0 {
			out.Int(0)
		} else {
			out.Int(int64(utf8.RuneCount(s[:from+at]) + 1))
		}
		return nil
	}})
}

func replace(dst []byte, a []*arg, row int) ([]byte, error) {
	s, old, replacement := a[0].text(row), a[1].text(row), a[2].text(row)
	for len(old) > 0 {
		before, after, found := bytes.Cut(s, old)
		if !found {
			break
		}
		if dst, s = append(append(dst, before...), replacement...), after; len(dst) > MaxString {
			return nil, errTooLong
		}
	}
	return append(dst, s...), nil
}

func translate(dst []byte, a []*arg, row int) ([]byte, error) {
	old, replacements := a[1].text(row), a[2].text(row)
	for _, r := range string(a[0].text(row)) {
		if at := bytes.IndexRune(old, r); at < 0 {
			dst = utf8.AppendRune(dst, r)
		} else {
			rest := replacements[skip(replacements, int64(utf8.RuneCount(old[:at]))):]
			dst = append(dst, rest[:skip(rest, 1)]...)
		}
	}
	return dst, nil
}

func soundex(dst []byte, a []*arg, row int) ([]byte, error) {
	const codes, length = "01230120022455012623010202", 4
	var last byte
	for _, c := range a[0].text(row) {
		letter := (c | 0x20) - 'a'
		switch {
		case letter >= 26:
			continue
		case len(dst) == 0:
			dst = append(dst, c)
		case strings.IndexByte("hw", c|0x20) >= 0:
			continue
		case codes[letter] != '0' && codes[letter] != last && len(dst) < length:
			dst = append(dst, codes[letter])
		}
		last = codes[letter]
	}
	return append(dst, "0000"[len(dst):]...), nil
}
