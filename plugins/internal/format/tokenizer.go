package format

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"
)

// cell is one field of a record, as a range of its data.
type cell struct {
	from, to int32
	// quoted fields are never NULL, and escaped ones need Tokenizer.text to undo their escapes.
	quoted, escaped bool
}

var (
	errOpenQuote  = errors.New("a quote is never closed")
	errAfterQuote = errors.New(`text follows a closing quote; write a quote inside a field twice, or set escape_char`)
)

// Tokenizer cuts records into fields.
type Tokenizer struct {
	Dialect
	field, row []byte
	data       []byte
	cells      []cell
	scratch    []byte
	marks      separators
}

// NewTokenizer returns a tokenizer of a dialect.
func NewTokenizer(d Dialect) *Tokenizer {
	if d.Escape == d.Quote {
		d.Escape = 0
	}
	return &Tokenizer{Dialect: d, field: []byte(d.Field), row: []byte(d.Row)}
}

func index(data, separator []byte) int {
	switch len(separator) {
	case 0:
		return -1
	case 1:
		return bytes.IndexByte(data, separator[0])
	}
	return bytes.Index(data, separator)
}

// lineEnd returns where the line that holds from ends, and where the next starts: 0 if it is incomplete.
func (t *Tokenizer) lineEnd(from int, atEnd bool) (end, next int) {
	if i := index(t.data[from:], t.row); i >= 0 {
		end, next = from+i, from+i+len(t.row)
	} else if atEnd {
		end, next = len(t.data), len(t.data)
	}
	if end > from && t.data[end-1] == '\r' && t.Row == "\n" {
		end--
	}
	return end, next
}

// Split cuts the record at the start of data, and returns its length as Consumer.Consume does.
func (t *Tokenizer) Split(data []byte, atEnd bool) (n int, err error) {
	t.data, t.cells = data, t.cells[:0]
	end, next := t.lineEnd(0, atEnd)
	if next > 0 && len(t.field) == 1 && t.Escape == 0 && !t.Spaced && (t.Quote == 0 || bytes.IndexByte(data[:end], t.Quote) < 0) {
		t.splitPlain(end)
		return next, nil
	}
	for at := 0; next > 0 || len(data) == 0 && atEnd; at += len(t.field) {
		if t.Spaced && at > 0 && at < end && data[at] == ' ' {
			at++
		}
		t.cells = append(t.cells, cell{from: int32(at)})
		c := &t.cells[len(t.cells)-1]
		if t.Quote != 0 && at < end && data[at] == t.Quote {
			if at = t.quotedCell(c); at < 0 || at == len(data) && !atEnd {
				if atEnd {
					return len(data), &RecordError{int(c.from), errOpenQuote}
				}
				return 0, nil
			}
			if at > end {
				if end, next = t.lineEnd(at, atEnd); next == 0 {
					return 0, nil
				}
			}
		}
		from := at
		if i := index(data[at:end], t.field); i >= 0 {
			at += i
		} else {
			at = end
		}
		if t.Escape != 0 && !c.quoted && bytes.IndexByte(data[from:at], t.Escape) >= 0 {
			c.escaped = true
			if at, end, next = t.escapedCell(from, atEnd); next == 0 {
				return 0, nil
			}
		}
		if !c.quoted {
			c.to = int32(at)
		} else if at > from && len(bytes.Trim(data[from:at], " \t")) > 0 && err == nil {
			err = &RecordError{from, errAfterQuote}
		}
		if at == end {
			return next, err
		}
	}
	return 0, nil
}

// splitPlain cuts a line without quotes.
func (t *Tokenizer) splitPlain(end int) {
	cells, from := t.cells, int32(0)
	if whole := end/markBits*markBits + markBits; whole <= len(t.data) {
		t.marks.fields = slices.Grow(t.marks.fields[:0], whole/markBits)[:whole/markBits]
		markBlocks(t.marks.fields, t.data, t.field[0])
		t.marks.fields[end/markBits] &= 1<<(end%markBits) - 1
	} else {
		t.marks.fields = mark(t.marks.fields, t.data[:end], t.field[0])
	}
	for i, marks := range t.marks.fields {
		for ; marks != 0; marks &= marks - 1 {
			to := int32(i*markBits + bits.TrailingZeros64(marks))
			cells, from = append(cells, cell{from: from, to: to}), to+1
		}
	}
	t.cells = append(cells, cell{from: from, to: int32(end)})
}

// quotedCell reads a cell that starts at a quote, and returns the place after the closing one, or -1.
func (t *Tokenizer) quotedCell(c *cell) (after int) {
	c.from, c.quoted = c.from+1, true
	for at := int(c.from); at <= len(t.data); {
		i := bytes.IndexByte(t.data[at:], t.Quote)
		if i < 0 {
			break
		}
		quote := at + i
		if t.Escape != 0 && bytes.IndexByte(t.data[at:quote], t.Escape) >= 0 {
			c.escaped = true
			if escapes := quote - at - len(bytes.TrimRight(t.data[at:quote], string(t.Escape))); escapes%2 == 1 {
				at = quote + 1
				continue
			}
		}
		if quote+1 == len(t.data) || t.data[quote+1] != t.Quote {
			c.to = int32(quote)
			return quote + 1
		}
		c.escaped, at = true, quote+2
	}
	return -1
}

// escapedCell finds the end of an unquoted field in which a delimiter or a line end may be escaped.
func (t *Tokenizer) escapedCell(at int, atEnd bool) (to, end, next int) {
	for ; at < len(t.data); at++ {
		rest := t.data[at:]
		if rest[0] == t.Escape {
			at++
		} else if len(t.field) > 0 && bytes.HasPrefix(rest, t.field) || len(t.row) > 0 && bytes.HasPrefix(rest, t.row) ||
			t.Row == "\n" && bytes.HasPrefix(rest, []byte("\r\n")) {
			break
		}
	}
	at = min(at, len(t.data))
	end, next = t.lineEnd(at, atEnd)
	return at, end, next
}

// text returns a cell's value. It is valid until the next call.
func (t *Tokenizer) text(c *cell) []byte {
	if c.escaped {
		return t.unescape(c)
	}
	return t.data[c.from:c.to]
}

func (t *Tokenizer) unescape(c *cell) []byte {
	raw, text := t.data[c.from:c.to], t.scratch[:0]
	for i := 0; i < len(raw); i++ {
		b := raw[i]
		switch {
		case i+1 == len(raw):
		case b == t.Escape && t.Escape != 0:
			i++
			if b = unescaped[raw[i]]; b == 0 {
				b = raw[i]
			}
		case b == t.Quote && c.quoted:
			i++
		}
		text = append(text, b)
	}
	t.scratch = text
	return text
}

var unescaped = [256]byte{'n': '\n', 'r': '\r', 't': '\t', 'b': '\b', 'f': '\f'}

// isNull reports whether a cell is NULL in a column of any type.
func (t *Tokenizer) isNull(c *cell) bool {
	if t.Null == nil {
		return c.from == c.to && !c.quoted
	}
	return !c.quoted && string(t.data[c.from:c.to]) == *t.Null
}

// Fields returns the fields of the last record.
func (t *Tokenizer) Fields() []string {
	fields := make([]string, len(t.cells))
	var record string
	if len(t.cells) > 0 {
		record = string(t.data[:t.cells[len(t.cells)-1].to])
	}
	for i := range t.cells {
		if c := &t.cells[i]; c.escaped || int(c.to) > len(record) || c.from > c.to {
			fields[i] = string(t.text(c))
		} else {
			fields[i] = record[c.from:c.to]
		}
	}
	return fields
}

// Blank reports whether the last record has nothing but delimiters and spaces.
func (t *Tokenizer) Blank() bool {
	for i := range t.cells {
		if c := &t.cells[i]; c.quoted || c.from < c.to && (t.data[c.from] > ' ' || len(bytes.Trim(t.data[c.from:c.to], " \t")) > 0) {
			return false
		}
	}
	return true
}

// Anywhere implements Framer.
func (t *Tokenizer) Anywhere() bool { return t.Quote == 0 && t.Escape == 0 && len(t.row) == 1 }

// LastBoundary implements Framer.
func (t *Tokenizer) LastBoundary(data []byte) (at int) {
	if t.usual() && t.Quote != 0 && bytes.IndexByte(data, t.Quote) >= 0 {
		t.marks.find(data, t.field[0], t.Quote)
		at = t.marks.lastLine()
	}
	if t.Escape == 0 && len(t.row) == 1 && len(t.field) <= 1 && !t.Spaced || t.Anywhere() {
		return at + t.lastLineEnd(data[at:])
	}
	for n := 1; n > 0; at += n {
		n, _ = t.Split(data[at:], false) // a bad record is reported by its reader
	}
	return at
}

// lastLineEnd is LastBoundary for the usual dialects. It looks only at quotes, and what is before them.
func (t *Tokenizer) lastLineEnd(data []byte) int {
	nextQuote := func(from int) int {
		if i := bytes.IndexByte(data[from:], t.Quote); i >= 0 && t.Quote != 0 {
			return from + i
		}
		return len(data)
	}
	unquotedLine, closed := 0, -1 // the end of the last unquoted stretch that has a line end, and the last closing quote
	for at := 0; at < len(data); {
		quote := nextQuote(at)
		if quote > at && bytes.IndexByte(data[at:quote], t.row[0]) >= 0 {
			unquotedLine = quote
		}
		if at = quote + 1; at < len(data) && (quote == closed+1 || data[quote-1] == t.row[0] || len(t.field) == 1 && data[quote-1] == t.field[0]) {
			closed = nextQuote(at)
			at = closed + 1
		}
	}
	return bytes.LastIndexByte(data[:unquotedLine], t.row[0]) + 1
}
