package rocketmq

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/goccy/go-json" // 5.x answers every pull with a JSON header, and encoding/json would take a seventh of the time
)

// The request and response codes in use.
const (
	requestSend         = 10
	requestPull         = 11
	requestGroupOffset  = 14
	requestCommitOffset = 15
	requestConfig       = 26
	requestStatistics   = 28
	requestEndOffset    = 30
	requestFirstOffset  = 31
	requestRoute        = 105

	responseOK            = 0
	responseIllegal       = 13
	responseNoPermission  = 16
	responseNoTopic       = 17
	responseNothingNew    = 19
	responseNothingMatch  = 20
	responseOffsetInvalid = 21
	responseNoOffset      = 22
	responseNoGroup       = 26
)

const (
	binaryHeader = 1
	languageGo   = 9
	// protocolVersion is that of 4.5.2, which the Go client also announces.
	protocolVersion = 317
	responseFlag    = 1
	// maxFrameSize leaves room for the largest record and its properties.
	maxFrameSize = 80 << 20
)

var errNotRocketMQ = errors.New("the answer is not RocketMQ's protocol; check the port")

type fields map[string]string

// command is a request or a response of RocketMQ's remoting protocol.
type command struct {
	code   int
	id     uint32
	flags  uint32
	remark string
	fields fields
	body   []byte
}

// sign adds the ACL signature: an HMAC of the values in key order, then the body.
func (c *command) sign(accessKey, secretKey string) {
	c.fields["AccessKey"] = accessKey
	mac := hmac.New(sha1.New, []byte(secretKey))
	for _, key := range slices.Sorted(maps.Keys(c.fields)) {
		mac.Write([]byte(c.fields[key]))
	}
	mac.Write(c.body)
	c.fields["Signature"] = base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (c *command) encode() []byte {
	const usualSize = 512
	be := binary.BigEndian
	frame := append(be.AppendUint16(make([]byte, 8, usualSize), uint16(c.code)), languageGo)
	frame = be.AppendUint32(be.AppendUint32(be.AppendUint16(frame, protocolVersion), c.id), c.flags)
	frame = append(be.AppendUint32(frame, uint32(len(c.remark))), c.remark...)
	frame = be.AppendUint32(frame, 0)
	start := len(frame)
	for key, value := range c.fields {
		frame = append(be.AppendUint16(frame, uint16(len(key))), key...)
		frame = append(be.AppendUint32(frame, uint32(len(value))), value...)
	}
	be.PutUint32(frame[start-4:], uint32(len(frame)-start))
	be.PutUint32(frame[4:], binaryHeader<<24|uint32(len(frame)-8))
	frame = append(frame, c.body...)
	be.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

// cursor reads big-endian numbers and byte runs. Past its end it gives zeros, and is short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) number(size int) (n int64) {
	for _, b := range c.take(size) {
		n = n<<8 | int64(b)
	}
	return n
}

// counted reads a length of some size, and that many bytes.
func (c *cursor) counted(size int) []byte { return c.take(int(c.number(size))) }

// readCommand takes both forms of header. Servers answer in JSON at times, whatever they were asked in.
func readCommand(from *bufio.Reader) (*command, error) {
	var length [4]byte
	if _, err := io.ReadFull(from, length[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size > maxFrameSize {
		return nil, errNotRocketMQ
	}
	frame := cursor{rest: make([]byte, size)}
	if _, err := io.ReadFull(from, frame.rest); err != nil {
		return nil, err
	}
	if frame.number(1) != binaryHeader {
		var h struct {
			Code         int
			Opaque, Flag int32
			Remark       string
			ExtFields    fields
		}
		if json.Unmarshal(frame.counted(3), &h) != nil {
			return nil, errNotRocketMQ
		}
		return &command{h.Code, uint32(h.Opaque), uint32(h.Flag), h.Remark, h.ExtFields, frame.rest}, nil
	}
	header := cursor{rest: frame.counted(3)}
	c := &command{code: int(header.number(2)), body: frame.rest, fields: fields{}}
	header.take(3) // the language and version
	c.id, c.flags, c.remark = uint32(header.number(4)), uint32(header.number(4)), string(header.counted(4))
	pairs := cursor{rest: header.counted(4)}
	for len(pairs.rest) > 0 {
		key := string(pairs.counted(2))
		c.fields[key] = string(pairs.counted(4))
	}
	if header.short || pairs.short {
		return nil, errNotRocketMQ
	}
	return c, nil
}
