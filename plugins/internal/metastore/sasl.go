package metastore

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/apache/thrift/lib/go/thrift"

	"nexus/sdk"
	"nexus/storage/kerberos"
)

// The first byte of each message of Thrift's SASL handshake.
const (
	saslStart    = 1
	saslOK       = 2
	saslComplete = 5

	maxFrame = 100 << 20
)

// saslTransport sends each call as one frame.
type saslTransport struct {
	thrift.TTransport
	session  *kerberos.Session
	received bytes.Reader
	pending  bytes.Buffer
}

func authenticate(ctx context.Context, inner thrift.TTransport, login *kerberos.Login, service string) (thrift.TTransport, error) {
	session, first, err := login.Begin(service)
	if err != nil {
		return nil, err
	}
	t := &saslTransport{TTransport: inner, session: session}
	if err := t.send(ctx, []byte{saslStart}, []byte("GSSAPI")); err != nil {
		return nil, err
	}
	challenge, err := t.exchange(ctx, saslOK, first)
	if err != nil {
		return nil, fmt.Errorf("%w; check that it uses Kerberos as %s (hive.metastore.kerberos.principal)", err, service)
	}
	answer, err := session.Answer(challenge)
	if err == nil {
		_, err = t.exchange(ctx, saslComplete, answer)
	}
	return t, err
}

// exchange sends a message, and expects an answer with the same status.
func (t *saslTransport) exchange(ctx context.Context, status byte, message []byte) ([]byte, error) {
	if err := t.send(ctx, []byte{status}, message); err != nil {
		return nil, err
	}
	var answered [1]byte
	if _, err := io.ReadFull(t.TTransport, answered[:]); err != nil {
		return nil, err
	}
	answer, err := t.receive()
	if err == nil && answered[0] != status {
		return nil, sdk.Permanent(fmt.Errorf("it refused the login: %q", answer))
	}
	return answer, err
}

func (t *saslTransport) send(ctx context.Context, prefix, body []byte) error {
	if _, err := t.TTransport.Write(append(binary.BigEndian.AppendUint32(prefix, uint32(len(body))), body...)); err != nil {
		return err
	}
	return t.TTransport.Flush(ctx)
}

func (t *saslTransport) receive() ([]byte, error) {
	var size uint32
	if err := binary.Read(t.TTransport, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxFrame {
		return nil, fmt.Errorf("it announced a message of %d bytes, which is no SASL frame", size)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(t.TTransport, frame)
	return frame, err
}

func (t *saslTransport) Write(p []byte) (int, error) { return t.pending.Write(p) }

func (t *saslTransport) Flush(ctx context.Context) (err error) {
	defer t.pending.Reset()
	frame := t.pending.Bytes()
	if t.session.Protects() {
		if frame, err = t.session.Wrap(frame); err != nil {
			return err
		}
	}
	return t.send(ctx, nil, frame)
}

func (t *saslTransport) Read(p []byte) (int, error) {
	for t.received.Len() == 0 {
		frame, err := t.receive()
		if err == nil && t.session.Protects() {
			frame, err = t.session.Unwrap(frame)
		}
		if err != nil {
			return 0, err
		}
		t.received.Reset(frame)
	}
	return t.received.Read(p)
}
