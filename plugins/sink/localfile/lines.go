package localfile

import (
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// lineEncoder spells rows as the lines of a CSV, text or JSON file, in the file's character set.
type lineEncoder struct {
	// One of these is set.
	rows    format.Encoder
	changes *format.MessageEncoder
	options *Options
	charset *encoding.Encoder
	// mark is the byte order mark that the character set puts before any text, and start what a file begins with.
	mark, start []byte
}

func newLineEncoder(t *table.Table, o *Options) (*lineEncoder, error) {
	e := &lineEncoder{options: o}
	if o.Charset.Encoding != nil {
		e.charset = o.Charset.Encoding.NewEncoder()
		one, _ := e.charset.Bytes([]byte("a")) // every character set has the letter
		two, _ := e.charset.Bytes([]byte("aa"))
		e.mark = one[:2*len(one)-len(two)]
		e.start = bytes.Clone(e.mark)
	}
	if o.holdsChanges() {
		var err error
		e.changes, err = format.NewMessageEncoder(&format.MessageOptions{Format: o.Format}, t)
		return e, err
	}
	if o.Format == jsonFormat {
		e.rows = format.NewJSONEncoder(t, o.Style(false))
		return e, nil
	}
	delimited, err := format.NewDelimitedEncoder(t, o.dialect(), format.Quoting{All: o.QuoteMode == "ALL", Formulas: o.EscapeFormulas})
	if e.rows = delimited; err != nil || !o.Header {
		return e, err
	}
	header, err := delimited.Header()
	if err != nil {
		return nil, err
	}
	e.start, err = e.endLine(append(e.start, header...), len(e.start))
	return e, err
}

func (e *lineEncoder) load(b table.Batch) {
	if e.changes != nil {
		e.changes.Load(b)
	} else {
		e.rows.Load(b)
	}
}

// appendLine also returns how many rows the line has: both halves of an update make one.
func (e *lineEncoder) appendLine(dst []byte, row int) (_ []byte, rows int, err error) {
	from := len(dst)
	if rows = 1; e.changes != nil {
		dst, rows, err = e.changes.Append(dst, row)
	} else {
		dst, err = e.rows.Append(dst, row)
	}
	if err == nil {
		dst, err = e.endLine(dst, from)
	}
	return dst, rows, err
}

// endLine completes the line that starts at from.
func (e *lineEncoder) endLine(dst []byte, from int) ([]byte, error) {
	if dst = append(dst, e.options.RowDelimiter...); e.charset == nil {
		return dst, nil
	}
	encoded, err := e.charset.Bytes(dst[from:])
	if err != nil {
		return dst[:from], fmt.Errorf("%s has a character that %s lacks; choose another encoding", scalar.Quote(dst[from:]), e.options.Charset.Name)
	}
	return append(dst[:from], encoded[len(e.mark):]...), nil
}

// compressor packs each chunk as a stream of its own. Joined, they are one valid file, and an idle
// file needs no compressor in memory.
type compressor interface {
	io.WriteCloser
	Reset(io.Writer)
}

func newCompressor(codec string) (compressor, error) {
	switch codec {
	case "gzip":
		return gzip.NewWriter(nil), nil
	case "zstd":
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(compressedChunk), zstd.WithZeroFrames(true))
	}
	return nil, nil
}

// How much text is gathered for one write.
const (
	plainChunk      = 256 << 10
	compressedChunk = 2 << 20
)

// lineFile is the content of a CSV, text or JSON file.
type lineFile struct {
	encoder    *lineEncoder
	compressor compressor
	out        io.Writer
	pending    []byte
	written    bool
}

func (f *lineFile) write(b table.Batch, rejecter sdk.Rejecter) (err error) {
	chunk := plainChunk
	if f.compressor != nil {
		chunk = compressedChunk
	}
	f.encoder.load(b)
	var rows int
	for row := 0; row < b.Len(); row += rows {
		if f.pending, rows, err = f.encoder.appendLine(f.pending, row); err != nil {
			err = rejecter.Reject(sdk.BadRowOf(b, row, err))
		} else if len(f.pending) >= chunk {
			err = f.writePending()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *lineFile) writePending() (err error) {
	if f.compressor == nil {
		_, err = f.out.Write(f.pending)
	} else if f.compressor.Reset(f.out); len(f.pending) > 0 || !f.written {
		if _, err = f.compressor.Write(f.pending); err == nil {
			err = f.compressor.Close()
		}
	}
	f.pending, f.written = f.pending[:0], true
	return err
}

func (f *lineFile) held() int { return cap(f.pending) }

func (f *lineFile) flush() error {
	defer func() { f.pending = nil }()
	return f.writePending()
}

func (f *lineFile) finish() error { return f.flush() }
