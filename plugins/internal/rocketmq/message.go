package rocketmq

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// The properties in use.
const (
	PropertyKeys = primitive.PropertyKeys
	PropertyTags = primitive.PropertyTags
)

const (
	afterName, afterValue = 1, 2
	// MaxPropertiesSize is what a message's properties may take, less room for the broker's own.
	MaxPropertiesSize = 1<<15 - 512
)

// Properties are a message's properties as they are stored.
type Properties []byte

// With appends a property. Its value must not hold the bytes 1 or 2.
func (p Properties) With(name string, value []byte) Properties {
	return append(append(append(append(p, name...), afterName), value...), afterValue)
}

// All yields each name and value.
func (p Properties) All(yield func(name, value []byte) bool) {
	for pair := range bytes.SplitSeq(p, []byte{afterValue}) {
		if name, value, found := bytes.Cut(pair, []byte{afterName}); found && !yield(name, value) {
			return
		}
	}
}

// Get returns a property, or nil.
func (p Properties) Get(wanted string) []byte {
	for name, value := range p.All {
		if string(name) == wanted {
			return value
		}
	}
	return nil
}

// Message is a stored message. Its slices point into what was pulled.
type Message struct {
	Offset int64
	// Born is when the producer sent it and Stored when the broker got it, in milliseconds since 1970.
	Born, Stored int64
	Properties   Properties

	flags    uint32
	checksum uint32
	body     []byte
}

var errDamagedMessage = errors.New("the broker sent a damaged message")

// Decode reads the first message of data, and returns the others.
func (m *Message) Decode(data []byte) (rest []byte, err error) {
	const fixedPart, longTopicMagic, bornV6, storedV6, v4, v6 = 48, 0xDAA320AB, 0x10, 0x20, 8, 20
	be := binary.BigEndian
	if len(data) < fixedPart || be.Uint32(data) < fixedPart || int64(be.Uint32(data)) > int64(len(data)) {
		return nil, errDamagedMessage
	}
	m.checksum, m.Offset, m.flags, m.Born = be.Uint32(data[8:]), int64(be.Uint64(data[20:])), be.Uint32(data[36:]), int64(be.Uint64(data[40:]))
	c := cursor{rest: data[fixedPart:be.Uint32(data)]}
	host := func(flag uint32) {
		if m.flags&flag == 0 {
			c.take(v4)
		} else {
			c.take(v6)
		}
	}
	host(bornV6)
	m.Stored = c.number(8)
	host(storedV6)
	c.take(4 + 8) // the times consumed, and a transaction's offset
	if m.body = c.counted(4); be.Uint32(data[4:]) == longTopicMagic {
		c.counted(2)
	} else {
		c.counted(1)
	}
	if m.Properties = c.counted(2); c.short {
		return nil, errDamagedMessage
	}
	return data[be.Uint32(data):], nil
}

// Body returns the body, unpacked if its producer compressed it, and at most limit bytes long.
func (m *Message) Body(limit int) ([]byte, error) {
	const compressed, wrappedBatch, codecShift, codecMask, byLZ4, byZstd = 1, 1 << 6, 8, 7, 1, 2
	switch {
	case m.checksum != 0 && crc32.ChecksumIEEE(m.body)&(1<<31-1) != m.checksum:
		return m.body, errors.New("the body does not match its checksum")
	case m.flags&wrappedBatch != 0:
		return m.body, errors.New("the topic has the type BatchCQ, which Nexus does not read")
	case m.flags&compressed == 0:
		return m.body, nil
	}
	var unpacked io.Reader
	var err error
	switch packed := bytes.NewReader(m.body); m.flags >> codecShift & codecMask {
	case byLZ4:
		unpacked = lz4.NewReader(packed)
	case byZstd:
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(uint64(limit))); err == nil {
			unpacked = decoder
			defer decoder.Close()
		}
	default:
		unpacked, err = zlib.NewReader(packed)
	}
	var body []byte
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(unpacked, int64(limit)+1))
	}
	if err != nil {
		return m.body, fmt.Errorf("the compressed body cannot be unpacked: %w", err)
	}
	if len(body) > limit {
		return m.body, fmt.Errorf("the body unpacks to more than %d MiB", limit>>20)
	}
	return body, nil
}

// Batch is messages for one queue, as a batch send holds them.
type Batch []byte

// With appends a message.
func (b Batch) With(body []byte, properties Properties) Batch {
	const fixedPart = 22
	be := binary.BigEndian
	b = append(be.AppendUint32(b, uint32(fixedPart+len(body)+len(properties))), make([]byte, 12)...) // magic, checksum and flag are the broker's to fill
	return append(be.AppendUint16(append(be.AppendUint32(b, uint32(len(body))), body...), uint16(len(properties))), properties...)
}

// First returns the first message, and the batch of the others.
func (b Batch) First() (body []byte, properties Properties, rest Batch) {
	c := cursor{rest: b}
	c.take(16)
	body, properties = c.counted(4), c.counted(2)
	return body, properties, c.rest
}
