package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
)

const (
	packetHeader = 4
	readSize     = 256 << 10
)

// Packets reads a long answer in place. The client library copies each packet twice.
type Packets struct {
	// Keep leaves the payloads as they are, so that they outlast the next read.
	Keep bool

	conn   *Conn
	memory []byte
	// unread is the part of memory that has been filled and not returned.
	unread []byte
}

// Command sends a command, and returns the reader of its answer.
func (c *Conn) Command(ctx context.Context, payload []byte) (*Packets, error) {
	c.client.ResetSequence()
	return c.packets, c.explain(ctx, c.client.WritePacket(append(make([]byte, packetHeader), payload...)))
}

func payloadSize(header []byte) int {
	return int(binary.LittleEndian.Uint32(header)) & protocol.MaxPayloadLen
}

// Ready reports whether Next would not wait.
func (p *Packets) Ready() bool {
	return len(p.unread) >= packetHeader && len(p.unread) >= packetHeader+payloadSize(p.unread)
}

// Next returns the next payload, which is not empty. The packet that ends a list is io.EOF.
func (p *Packets) Next(ctx context.Context) ([]byte, error) {
	payload, err := p.piece()
	if len(payload) == protocol.MaxPayloadLen {
		payload = slices.Clone(payload)
		for more := payload; err == nil && len(more) == protocol.MaxPayloadLen; {
			more, err = p.piece()
			payload = append(payload, more...)
		}
	}
	const longestEOF, errorHeader = 8, 9
	switch {
	case err != nil:
		return nil, p.conn.explain(ctx, err)
	case len(payload) == 0:
		return nil, p.conn.explain(ctx, protocol.ErrMalformPacket)
	case payload[0] == protocol.EOF_HEADER && len(payload) <= longestEOF:
		return nil, io.EOF
	case payload[0] == protocol.ERR_HEADER && len(payload) >= errorHeader:
		return nil, refusal(binary.LittleEndian.Uint16(payload[1:]), string(payload[errorHeader:]))
	}
	return payload, nil
}

func (p *Packets) piece() ([]byte, error) {
	if !p.Ready() {
		if err := p.fill(packetHeader); err != nil {
			return nil, err
		}
		if err := p.fill(packetHeader + payloadSize(p.unread)); err != nil {
			return nil, err
		}
	}
	end := packetHeader + payloadSize(p.unread)
	payload := p.unread[packetHeader:end:end]
	p.unread = p.unread[end:]
	return payload, nil
}

func (p *Packets) fill(size int) error {
	have := len(p.unread)
	if have >= size {
		return nil
	}
	if cap(p.unread) < max(size, readSize/8) {
		if p.Keep || len(p.memory) != max(size, readSize) {
			p.memory = make([]byte, max(size, readSize))
		}
		p.unread = p.memory[:copy(p.memory, p.unread)]
	}
	n, err := io.ReadAtLeast(p.conn.client.Conn.Conn, p.unread[have:cap(p.unread)], size-have)
	if p.unread = p.unread[:have+n]; errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the server closed the connection")
	}
	return err
}
