package parquetfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/thrift/lib/go/thrift"

	"nexus/table"
)

const (
	// stepBytes is how much of a large page is unpacked at a time.
	stepBytes = 64 << 10
	// Pages up to these sizes are unpacked whole. A stream of the heavier codecs has megabytes of its own.
	wholeSnappy, wholeOther = 256 << 10, 8 << 20
)

var errShortPage = errors.New("a page has fewer values than it says")

// pages reads the pages of one column chunk. Some writers make them 100 MB large, so they pass through a window.
type pages struct {
	file    io.ReaderAt
	section *io.SectionReader
	input   *bufio.Reader
	headers thrift.TProtocol
	codec   compress.Compression
	header  pageHeader
	// stored is the rest of the page in the file.
	stored io.LimitedReader

	// data is the unread end of buffer. left more bytes of the page follow it, which stream or snappy gives.
	data, buffer []byte
	left         int
	stream       io.Reader
	snappy       snappyStream
	// The body of the page is size bytes, and storedSize in the file at storedAt.
	size, storedSize int
	storedAt         int64
	// farCopies says that the writer's Snappy refers further back than the window keeps.
	farCopies bool
}

func newPages(file io.ReaderAt, span [2]int64, codec compress.Compression) *pages {
	const headerBytes = 4 << 10
	p := &pages{file: file, section: io.NewSectionReader(file, span[0], span[1]-span[0]), codec: codec}
	p.input = bufio.NewReaderSize(p.section, int(min(headerBytes, p.section.Size())))
	p.stored.R, p.headers = p.input, thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: p.input}, nil)
	return p
}

func (p *pages) close() {
	p.closeStream()
	recycle(p.buffer)
	p.buffer, p.data = nil, nil
}

func (p *pages) closeStream() {
	if closer, ok := p.stream.(io.Closer); ok {
		_ = closer.Close() // it only frees memory
	}
	p.stream = nil
}

// next reads a header. Call readStored for the levels of a dataPageV2, and then open.
func (p *pages) next() error {
	p.closeStream()
	if _, err := p.input.Discard(int(p.stored.N)); err != nil {
		return err
	}
	if err := p.header.read(p.headers); err != nil {
		return fmt.Errorf("a page's header: %w", err)
	}
	p.stored.N, p.size = int64(p.header.storedSize), int(p.header.size)
	return nil
}

// readStored fills memory with the next n bytes, which are not compressed.
func (p *pages) readStored(memory []byte, n int) ([]byte, error) {
	if p.size -= n; p.size < 0 || int64(n) > p.stored.N {
		return nil, errShortPage
	}
	memory = append(memory[:0], make([]byte, n)...)
	_, err := io.ReadFull(&p.stored, memory)
	return memory, err
}

// open starts on the page's body.
func (p *pages) open() error {
	_, start, _ := p.section.Outer()
	read, _ := p.section.Seek(0, io.SeekCurrent) // it fails only for a wrong argument
	p.storedAt, p.storedSize = start+read-int64(p.input.Buffered()), int(p.stored.N)
	p.buffer, p.data, p.left = p.buffer[:0], nil, p.size
	if p.size == 0 || p.codec == compress.Codecs.Uncompressed || p.header.raw {
		p.stream = &p.stored
		return nil
	}
	if p.codec == compress.Codecs.Snappy && p.size > wholeSnappy && !p.farCopies {
		p.resize(snappyInput + snappyHistory + stepBytes)
		p.buffer = p.buffer[:snappyInput]
		return p.snappy.start(&p.stored, p.size)
	}
	codec, err := compress.GetCodec(p.codec)
	if streaming, ok := codec.(compress.StreamingCodec); ok && p.size > wholeOther && p.codec != compress.Codecs.Snappy {
		p.stream = streaming.NewReader(&p.stored)
		return nil
	}
	if err != nil {
		return err
	}
	return p.unpackWhole(&p.stored)
}

func (p *pages) unpackWhole(from io.Reader) error {
	stored := recycled(p.storedSize)[:p.storedSize]
	defer recycle(stored)
	codec, err := compress.GetCodec(p.codec)
	if _, readErr := io.ReadFull(from, stored); err != nil || readErr != nil {
		return cmp.Or(err, readErr)
	}
	p.buffer = p.buffer[:0]
	p.resize(p.size)
	if p.data, err = compress.Decode(codec, p.buffer[:p.size], stored); err == nil && len(p.data) != p.size {
		err = fmt.Errorf("a page has %d bytes, and says %d", len(p.data), p.size)
	}
	p.left = 0
	return err
}

// resize gives buffer room for size bytes, and some to spare for moves of a fixed size.
func (p *pages) resize(size int) {
	if size += 2 * table.ShortValue; cap(p.buffer) < size {
		larger := append(recycled(size), p.buffer...)
		recycle(p.buffer)
		p.buffer = larger
	}
}

// need makes data at least n bytes long.
func (p *pages) need(n int) error {
	if n <= len(p.data) {
		return nil
	}
	if n > len(p.data)+p.left {
		return errShortPage
	}
	unread, first, kept := len(p.data), 0, len(p.data)
	if p.stream == nil {
		first, kept = snappyInput, max(unread, min(len(p.buffer)-snappyInput, snappyHistory))
	}
	p.buffer = append(p.buffer[:first], p.buffer[len(p.buffer)-kept:]...)
	from, more := len(p.buffer), min(max(n-unread, stepBytes), p.left)
	p.resize(from + more)
	var err error
	if p.stream != nil {
		p.buffer = p.buffer[:from+more]
		err = p.readStream(p.buffer[from:])
	} else if p.buffer, err = p.snappy.unpack(p.buffer, from+more); errors.Is(err, errFarCopy) {
		p.farCopies = true
		done := p.size - p.left - unread
		if err = p.unpackWhole(io.NewSectionReader(p.file, p.storedAt, int64(p.storedSize))); err == nil {
			p.data = p.data[done:]
		}
		return err
	}
	if p.data, p.left = p.buffer[from-unread:], p.left-(len(p.buffer)-from); p.left < 0 || p.left == 0 && p.stream == nil && !p.snappy.ended() {
		return errDamagedSnappy
	}
	return err
}

// readStream reads past the last byte too, which is where a codec checks its sum.
func (p *pages) readStream(to []byte) error {
	if _, err := io.ReadFull(p.stream, to); err != nil || len(to) < p.left {
		return err
	}
	if n, err := io.CopyN(io.Discard, p.stream, 1); n > 0 || !errors.Is(err, io.EOF) {
		return cmp.Or(err, errors.New("a page has more bytes than it says"))
	}
	return nil
}

// appendNext appends the next n bytes.
func (p *pages) appendNext(dst []byte, n int) ([]byte, error) {
	if n < 0 || n > len(p.data)+p.left {
		return nil, errShortPage
	}
	for n > 0 {
		if err := p.need(1); err != nil {
			return nil, err
		}
		part := min(n, len(p.data))
		dst, p.data, n = append(dst, p.data[:part]...), p.data[part:], n-part
	}
	return dst, nil
}

// unread is how many bytes remain of the page.
func (p *pages) unread() int { return len(p.data) + p.left }
