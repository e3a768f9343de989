package localfile

import (
	"bytes"
	"errors"
	"fmt"

	"nexus/plugins/internal/format"
)

// headSize is how much of a file decides its layout, if that holds a few records.
const headSize = 64 << 10

// layout is how one text file is written.
type layout struct {
	// start is where its rows begin.
	start   int64
	lineEnd []byte
	isJSON  bool
	json    format.JSONFramer
	dialect format.Dialect
	// header has the names of the fields, if the file does. headerLine is that row as it is written.
	header     []string
	headerLine []byte
}

func (l *layout) framer() format.Framer {
	if l.isJSON {
		return l.json
	}
	return format.NewTokenizer(l.dialect)
}

var errShortHead = errors.New("more of the file is needed")

// readLayout looks at the start of a stream, without moving the window.
func (t *fileTable) readLayout(w *window, name string) (*layout, error) {
	for {
		if err := w.fill(); err != nil {
			return nil, fmt.Errorf("%s:1: %w", name, err)
		}
		l, err := t.layoutOf(w.data, w.atEnd, name)
		if !errors.Is(err, errShortHead) {
			return l, err
		}
	}
}

var otherFormats = map[string]string{
	"PAR1": "a Parquet file; check file_format_type", "\x1F\x8B": `gzip data; set compress_codec = "gzip"`,
	"\x28\xB5\x2F\xFD": `zstd data; set compress_codec = "zstd"`,
	"PK\x03\x04":       `a zip archive or a workbook; set archive_compress_codec = "zip", or save the sheet as CSV`,
}

func (t *fileTable) layoutOf(head []byte, atEnd bool, name string) (*layout, error) {
	for magic, what := range otherFormats {
		if bytes.HasPrefix(head, []byte(magic)) && (magic != "PAR1" || len(head) > 4 && head[4] < ' ') {
			return nil, fmt.Errorf("%s is %s", name, what)
		}
	}
	rest := bytes.TrimPrefix(head, []byte("\uFEFF"))
	l := &layout{lineEnd: []byte("\n"), isJSON: t.Format == jsonFormat}
	if l.isJSON {
		if len(bytes.TrimSpace(rest)) == 0 && !atEnd {
			return nil, errShortHead
		}
		l.start, l.json = int64(len(head)-len(rest)), format.NewJSONFramer(rest)
		return l, nil
	}
	l.dialect = t.writtenDialect()
	if l.dialect.Row == "\n" && usesBareReturns(rest, l.dialect.Quote, atEnd) {
		l.dialect.Row = "\r"
	}
	l.lineEnd = []byte(l.dialect.Row[len(l.dialect.Row)-1:])
	var lastSkipped []byte
	for range t.SkipLines {
		line, after, found := bytes.Cut(rest, []byte(l.dialect.Row))
		if !found && !atEnd {
			return nil, errShortHead
		}
		lastSkipped, rest = line, after
	}
	if l.start = int64(len(head) - len(rest)); t.wholeLines() {
		return l, nil
	}
	s := sniffer{fileTable: t, layout: l, name: name, head: head, atEnd: atEnd}
	return l, s.sniff(lastSkipped)
}

// usesBareReturns reports whether the first line end outside quotes is \r alone, as old Macs save it.
func usesBareReturns(head []byte, quote byte, atEnd bool) bool {
	if quote == 0 {
		return bytes.IndexByte(head, '\n') < 0 && bytes.IndexByte(head[:max(len(head)-1, 0)], '\r') >= 0
	}
	quoted := false
	for i, c := range head {
		switch {
		case c == quote:
			quoted = !quoted
		case quoted:
		case c == '\n':
			return false
		case c == '\r':
			return i+1 < len(head) && head[i+1] != '\n' || i+1 == len(head) && atEnd
		}
	}
	return false
}
