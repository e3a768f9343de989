package format

import (
	"bytes"
	"errors"

	"nexus/plugins/internal/scalar"
)

// jsonRecords finds the objects in JSON text: one to a line, spread over lines, or inside lists.
type jsonRecords struct {
	jsonScanner
	// listClosed says that the last thing seen was the end of a list.
	listClosed bool
}

// EndsList reports whether the text so far ends with "]". A file that starts a list and does not was cut short.
func (r *jsonRecords) EndsList() bool { return r.listClosed }

// consume implements Consumer around read, which reads one object. undo takes back what read kept.
func (r *jsonRecords) consume(data []byte, atEnd bool, read func() error, undo func()) (int, error) {
	r.data, r.at = data, 0
	for c := r.peek(); c == ',' || c == '[' || c == ']'; c = r.peek() {
		r.at, r.listClosed = r.at+1, c == ']'
	}
	start := r.at
	if start == len(data) {
		return start, nil
	}
	r.listClosed = false
	var err error
	if data[start] != '{' {
		err = r.unexpected(`an object in { }`)
	} else if err = read(); err == nil && scalar.ValidUTF8(data[start:r.at]) {
		return r.at, nil
	} else if err == nil {
		err, r.at = errNotUTF8, start
	}
	undo()
	failure := &RecordError{min(r.at, len(data)), err}
	r.at = start
	_, syntax := r.skip(0)
	switch {
	case syntax == nil:
		return r.at, failure
	case errors.Is(syntax, errIncomplete) && !atEnd:
		return start, nil
	}
	lineEnd := bytes.IndexByte(data[start:], '\n')
	if lineEnd < 0 && !atEnd {
		return start, nil
	}
	if errors.Is(err, errIncomplete) || lineEnd >= 0 && failure.At == start+lineEnd+1 && data[failure.At] == '{' {
		failure = &RecordError{start, errIncomplete} // the line was cut short, so the next is not to blame
	}
	if lineEnd < 0 {
		return len(data), failure
	}
	return start + lineEnd + 1, failure
}

// JSONFramer is the Framer of a JSON file.
type JSONFramer struct {
	// List says that the file is one list, and lines that its objects are on lines of their own.
	List, lines bool
}

// NewJSONFramer looks at the start of a file.
func NewJSONFramer(head []byte) JSONFramer {
	s := jsonScanner{data: head}
	f := JSONFramer{List: s.peek() == '['}
	f.lines = !f.List && lastLineBoundary(head) > 0
	return f
}

// Anywhere implements Framer.
func (f JSONFramer) Anywhere() bool { return f.lines }

// LastBoundary implements Framer.
func (f JSONFramer) LastBoundary(data []byte) (boundary int) {
	if f.lines {
		return lastLineBoundary(data)
	}
	depth, inString := 0, false
	for i := 0; i < len(data); i++ {
		if inString {
			if i += indexSpecial(data[i:]); i == len(data) {
				break
			}
		}
		switch data[i] {
		case '"':
			inString = !inString
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			if depth = max(depth-1, 0); depth == 0 {
				boundary = i + 1
			}
		}
	}
	return boundary
}

// lastLineBoundary finds "}", a line end, and "{". A string cannot hold a line end, and inside a
// value a comma would come between, so this is always between two records.
func lastLineBoundary(data []byte) int {
	for end := len(data); ; {
		newline := bytes.LastIndexByte(data[:end], '\n')
		if newline < 0 {
			return 0
		}
		before, after := bytes.TrimRight(data[:newline], " \t\r\n"), bytes.TrimLeft(data[newline:], " \t\r\n")
		if bytes.HasSuffix(before, []byte("}")) && bytes.HasPrefix(after, []byte("{")) {
			return len(before)
		}
		end = len(before)
	}
}
