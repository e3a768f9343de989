package format

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"nexus/plugins/internal/scalar"
)

// JSONPath picks values out of JSON text.
type JSONPath struct {
	steps []pathStep
	// Many says that the path can match any number of values.
	Many bool
}

// pathStep chooses members: by name, from an index up to another, or all. deep looks at every level.
type pathStep struct {
	name             string
	from, to         int
	named, all, deep bool
}

var pathSyntax = regexp.MustCompile(`^(\.\.?)?(?:(\*|\[\s*\*\s*\])|\[\s*(-?\d+)\s*\]|\[\s*(-?\d*)\s*(:)\s*(-?\d*)\s*\]|\[\s*('[^']*'|"[^"]*")\s*\]|([^.\[\]()]+))`)

// ParseJSONPath reads a path such as $.items[0]['unit price'], $.items[*].id, $.items[1:] or $..id.
func ParseJSONPath(text string) (*JSONPath, error) {
	rest, rooted := strings.CutPrefix(strings.TrimSpace(text), "$")
	if !rooted {
		rest = "." + rest
	}
	p := &JSONPath{}
	for rest != "" {
		m := pathSyntax.FindStringSubmatch(rest)
		if m == nil || m[8] != "" && m[1] == "" {
			return nil, fmt.Errorf("the JSON path cannot be read from %q on; it takes .name, ['name'], [0], [-1], [1:3], [*] and ..name, but no filter or function", rest)
		}
		step := pathStep{all: m[2] != "", deep: m[1] == ".."}
		step.from, _ = strconv.Atoi(m[3] + m[4])
		switch step.to, _ = strconv.Atoi(m[6]); {
		case m[3] == "-1", m[5] != "" && m[6] == "":
			step.to = math.MaxInt
		case m[3] != "":
			step.to = step.from + 1
		case m[7] != "":
			step.named, step.name = true, m[7][1:len(m[7])-1]
		case m[8] != "":
			step.named, step.name = true, m[8]
		}
		if step.deep && slices.ContainsFunc(p.steps, func(earlier pathStep) bool { return earlier.deep }) {
			return nil, errors.New("a JSON path may have .. only once")
		}
		p.steps, p.Many, rest = append(p.steps, step), p.Many || step.all || step.deep || m[5] != "", rest[len(m[0]):]
	}
	return p, nil
}

// JSONFinder applies paths. It is for one goroutine.
type JSONFinder struct {
	jsonScanner
	found [][]byte
}

// Find returns the text of each match, until the next call. It checks the syntax of the whole document.
func (f *JSONFinder) Find(path *JSONPath, document []byte) ([][]byte, error) {
	f.data, f.at, f.found = document, 0, f.found[:0]
	err := f.walk(path.steps, 0)
	if err == nil && f.peek() != 0 {
		err = errors.New("there is more after the JSON value")
	}
	return f.found, err
}

func (f *JSONFinder) walk(steps []pathStep, depth int) error {
	opener := f.peek()
	if len(steps) == 0 || opener != '{' && opener != '[' || depth >= MaxJSONDepth {
		raw, err := f.skip(depth)
		if len(steps) == 0 {
			f.found = append(f.found, raw)
		}
		return err
	}
	step := &steps[0]
	from, to, err := f.bounds(step, opener, depth)
	f.at++
	for i := 0; err == nil; i++ {
		var more bool
		if more, err = f.more(opener+2, i == 0); !more { // in ASCII, each closer is two past its opener
			break
		}
		chosen := step.all || opener == '[' && i >= from && i < to
		if opener == '{' {
			if !step.all && !step.deep {
				f.passOthers(step.name)
			}
			var key []byte
			if key, err = f.key(); err != nil {
				break
			}
			chosen = chosen || step.named && step.name == string(key)
		}
		err = f.member(steps, chosen, depth+1)
	}
	return err
}

// passOthers is the quick way past members with another name and a plain string or number, up to the last comma.
func (f *JSONFinder) passOthers(name string) {
	for rest := f.data[f.at:]; len(rest) > 0 && rest[0] == '"'; f.at = len(f.data) - len(rest) {
		n := 1 + indexSpecial(rest[1:])
		if n+2 >= len(rest) || rest[n] != '"' || rest[n+1] != ':' || string(rest[1:n]) == name {
			return
		}
		value := rest[n+2:]
		if value[0] == '"' {
			if n = 2 + indexSpecial(value[1:]); n > len(value) || value[n-1] != '"' {
				return
			}
		} else if n = scalar.CountDigits(value); n == 0 || n > 1 && value[0] == '0' {
			return
		} else if n+1 < len(value) && value[n] == '.' && value[n+1]-'0' <= 9 {
			n += 1 + scalar.CountDigits(value[n+1:])
		}
		if n == len(value) || value[n] != ',' {
			return
		}
		rest = value[n+1:]
	}
}

func (f *JSONFinder) member(steps []pathStep, chosen bool, depth int) (err error) {
	const mostMatches = 1 << 20
	start := f.at
	if len(f.found) > mostMatches {
		return fmt.Errorf("the path matches more than %d values", mostMatches)
	}
	if chosen {
		err = f.walk(steps[1:], depth)
	}
	switch {
	case err == nil && steps[0].deep:
		f.at = start
		return f.walk(steps, depth)
	case !chosen:
		_, err = f.skip(depth)
	}
	return err
}

// bounds counts the elements of a list if an index is from its end.
func (f *JSONFinder) bounds(step *pathStep, opener byte, depth int) (from, to int, err error) {
	if opener != '[' || step.from >= 0 && step.to >= 0 {
		return step.from, step.to, nil
	}
	start, length := f.at, 0
	f.at++
	for ; err == nil; length++ {
		var more bool
		if more, err = f.more(']', length == 0); !more {
			break
		}
		_, err = f.skip(depth + 1)
	}
	f.at = start
	place := func(index int) int {
		if index < 0 {
			return index + length
		}
		return index
	}
	return place(step.from), place(step.to), err
}

// AppendPlain appends a value that Find returned: a string without its quotes, and anything else without spaces.
func (f *JSONFinder) AppendPlain(dst, value []byte) []byte {
	if value[0] == '"' {
		f.data, f.at = value, 0
		text, _ := f.text() // Find has checked it
		return append(dst, text...)
	}
	for i, quoted := 0, false; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			dst = append(dst, c, value[i+1])
			i++
		case quoted || c > ' ':
			dst, quoted = append(dst, c), quoted != (c == '"')
		}
	}
	return dst
}
