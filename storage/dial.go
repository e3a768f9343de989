package storage

import (
	"context"
	"net"
	"time"
)

const dialPatience = 10 * time.Second

// dialImpatiently makes a connection that fails when nothing has moved on it for long.
func dialImpatiently(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: dialPatience}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience)) // if it is closed, so the read will say
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience))
	return c.Conn.Write(p)
}
