package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// Watched breaks a TCP connection whose server hangs. With a SocketTimeout, that is any silence of that length.
//
// Without one, silence proves nothing, because a query may work for hours. So after twice the ConnectTimeout,
// knock opens another connection, and the server hangs if that gets no answer either. A refusal is an answer.
func (e *Endpoint) Watched(conn net.Conn, knock func(context.Context)) net.Conn {
	c := &watchedConn{Conn: conn, limit: cmp.Or(e.SocketTimeout, 2*e.ConnectTimeout)}
	c.timer = time.AfterFunc(c.limit, c.expire)
	c.timer.Stop()
	c.hangs = func() error {
		if e.SocketTimeout > 0 {
			return fmt.Errorf("it was silent for %v, which is the socket timeout", c.limit)
		}
		deadline := time.Now().Add(e.ConnectTimeout)
		ctx, cancel := context.WithDeadline(context.Background(), deadline)
		defer cancel()
		if knock(ctx); time.Now().Before(deadline) {
			return nil
		}
		return fmt.Errorf("it was silent for %v, and did not answer a new connection within %v", c.limit, e.ConnectTimeout)
	}
	return c
}

// watchedConn sets no deadlines, which belong to its user.
type watchedConn struct {
	net.Conn
	limit time.Duration
	hangs func() error

	mu    sync.Mutex
	timer *time.Timer
	// waiting counts the calls under way, and moves those that have ended. timing says that a silence has begun.
	waiting, moves int
	timing         bool
	broken         error
}

func (c *watchedConn) Read(p []byte) (int, error) {
	c.begin()
	return c.end(c.Conn.Read(p))
}

func (c *watchedConn) Write(p []byte) (int, error) {
	c.begin()
	return c.end(c.Conn.Write(p))
}

// SyscallConn lets a driver see that an idle connection was closed.
func (c *watchedConn) SyscallConn() (syscall.RawConn, error) {
	return c.Conn.(syscall.Conn).SyscallConn()
}

func (c *watchedConn) begin() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting++; !c.timing {
		c.restart()
	}
}

func (c *watchedConn) end(n int, err error) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A driver that polls with short deadlines is still in the same silence.
	if c.waiting--; n > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		c.moves++
		c.restart()
	}
	if err != nil {
		err = cmp.Or(c.broken, err)
	}
	return n, err
}

func (c *watchedConn) restart() {
	if c.timing = c.waiting > 0; c.timing {
		c.timer.Reset(c.limit)
	} else {
		c.timer.Stop()
	}
}

func (c *watchedConn) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	var hung error
	before := c.moves
	if c.waiting > 0 {
		c.mu.Unlock()
		hung = c.hangs()
		c.mu.Lock()
	}
	if hung == nil || c.moves != before {
		c.restart()
		return
	}
	c.broken = hung
	_ = c.Close() // the calls that wait say why
}
