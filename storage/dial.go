package storage

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	dialPatience = 10 * time.Second
	// shunTime outlasts the wait for a second name node.
	shunTime = 5 * time.Minute
)

// dialer makes connections that fail when nothing has moved on them for long. A server that leaves even
// a new one unanswered is shunned for a while, or each retry of each layer would wait as long again.
type dialer struct {
	hung sync.Map // an address to the time.Time at which it was found so
}

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if since, found := d.hung.Load(address); found && time.Since(since.(time.Time)) < shunTime {
		return nil, fmt.Errorf("%s gave no answer in %v", address, patience)
	}
	conn, err := (&net.Dialer{Timeout: dialPatience}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &impatientConn{Conn: conn, shun: func() { d.hung.Store(address, time.Now()) }}, nil
}

type impatientConn struct {
	net.Conn
	shun            func()
	asked, answered atomic.Bool
}

func (c *impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience)) // if it is closed, so the read will say
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.answered.Store(true)
	}
	return n, c.note(err)
}

func (c *impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience))
	c.asked.Store(true)
	n, err := c.Conn.Write(p)
	return n, c.note(err)
}

func (c *impatientConn) note(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) && c.asked.Load() && !c.answered.Load() {
		c.shun()
	}
	return err
}
