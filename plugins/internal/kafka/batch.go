package kafka

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Places in the header of a record batch.
const (
	lengthAt     = 8
	epochAt      = 12
	magicAt      = 16
	checksumAt   = 17
	attributesAt = 21
	lastDeltaAt  = 23
	firstTimeAt  = 27
	lastTimeAt   = 35
	producerAt   = 43
	fencingAt    = 51
	sequenceAt   = 53
	countAt      = 57
	// HeaderSize is the size of a batch without messages.
	HeaderSize = 61
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Header is a header of a message. A nil value is null.
type Header struct{ Name, Value []byte }

// Message is a message to send. A nil key is null.
type Message struct {
	Key, Value []byte
	Headers    []Header
}

func sizedLen(data []byte) int { return kbin.VarintLen(int32(len(data))) + len(data) }

func appendSized(dst, data []byte) []byte {
	if data == nil {
		return kbin.AppendVarint(dst, -1)
	}
	return append(kbin.AppendVarint(dst, int32(len(data))), data...)
}

// fields is the size of a record without its length and its offset.
func (m *Message) fields() int {
	size := 2 + sizedLen(m.Key) + sizedLen(m.Value) + kbin.VarintLen(int32(len(m.Headers)))
	for _, h := range m.Headers {
		size += sizedLen(h.Name) + sizedLen(h.Value)
	}
	return size
}

// Size is the most that the message adds to a batch.
func (m *Message) Size() int { return m.fields() + 2*binary.MaxVarintLen32 }

// Builder gathers the messages of one batch.
type Builder struct {
	data  []byte
	count int32
}

// Size is that of the batch without compression, or 0 while it is empty.
func (b *Builder) Size() int { return len(b.data) }

// Add copies a message.
func (b *Builder) Add(m *Message) {
	if b.count == 0 {
		b.data = append(b.data, make([]byte, HeaderSize)...)
	}
	data := append(kbin.AppendVarint(b.data, int32(m.fields()+kbin.VarintLen(b.count))), 0, 0) // no attributes, and the batch's time
	data = appendSized(appendSized(kbin.AppendVarint(data, b.count), m.Key), m.Value)
	data = kbin.AppendVarint(data, int32(len(m.Headers)))
	for _, h := range m.Headers {
		data = appendSized(appendSized(data, h.Name), h.Value)
	}
	b.data, b.count = data, b.count+1
}

// Finish empties the builder. The batch lasts until the next Add. The compressor may be nil.
func (b *Builder) Finish(compressor kgo.Compressor, scratch *bytes.Buffer) Batch {
	batch, now := b.data, uint64(time.Now().UnixMilli())
	if scratch.Reset(); compressor != nil {
		if packed, codec := compressor.Compress(scratch, batch[HeaderSize:]); codec > 0 && len(packed) < len(batch)-HeaderSize {
			batch = append(batch[:HeaderSize], packed...)
			binary.BigEndian.PutUint16(batch[attributesAt:], uint16(codec))
		}
	}
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-epochAt))
	binary.BigEndian.PutUint32(batch[epochAt:], ^uint32(0))
	batch[magicAt] = 2
	binary.BigEndian.PutUint32(batch[lastDeltaAt:], uint32(b.count-1))
	binary.BigEndian.PutUint64(batch[firstTimeAt:], now)
	binary.BigEndian.PutUint64(batch[lastTimeAt:], now)
	binary.BigEndian.PutUint32(batch[countAt:], uint32(b.count))
	b.data, b.count = b.data[:0], 0
	return batch
}

// Batch is a record batch as brokers store it.
type Batch []byte

// Count is the number of its messages.
func (b Batch) Count() int32 { return int32(binary.BigEndian.Uint32(b[lastDeltaAt:])) + 1 }

// sign says who sends the batch, and the number of its first message among that producer's for its partition.
func (b Batch) sign(by Producer, sequence int32) {
	binary.BigEndian.PutUint64(b[producerAt:], uint64(by.ID))
	binary.BigEndian.PutUint16(b[fencingAt:], uint16(by.Epoch))
	binary.BigEndian.PutUint32(b[sequenceAt:], uint32(sequence))
	binary.BigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], castagnoli))
}
