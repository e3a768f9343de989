package rocketmq

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

// conn is one connection to a server, on which many requests are in flight at once.
type conn struct {
	address string
	socket  net.Conn
	closed  chan struct{}
	// wake tells send that there is something in unsent.
	wake chan struct{}

	mu      sync.Mutex
	lastID  uint32
	unsent  []byte
	waiting map[uint32]chan *command
	failure error // set before closed is closed
}

func dial(ctx context.Context, address string) (*conn, error) {
	socket, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{address: address, socket: socket, closed: make(chan struct{}), wake: make(chan struct{}, 1), waiting: map[uint32]chan *command{}}
	go c.receive()
	go c.send()
	return c, nil
}

func (c *conn) receive() {
	defer close(c.closed)
	for from := bufio.NewReaderSize(c.socket, 64<<10); ; {
		response, err := readCommand(from)
		if err != nil {
			c.failure = fmt.Errorf("the connection to %s was lost: %w", c.address, err)
			_ = c.socket.Close() // it has already failed
			return
		}
		if response.flags&responseFlag != 0 {
			if answer := c.forget(response.id); answer != nil {
				answer <- response
			}
		}
	}
}

// send writes the requests that have gathered with one call, which spares both ends many wake-ups.
func (c *conn) send() {
	for frames := []byte(nil); ; {
		select {
		case <-c.closed:
			return
		case <-c.wake:
		}
		c.mu.Lock()
		frames, c.unsent = c.unsent, frames[:0]
		c.mu.Unlock()
		if _, err := c.socket.Write(frames); err != nil {
			c.close()
		}
	}
}

func (c *conn) forget(id uint32) chan *command {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[id]
	delete(c.waiting, id)
	return answer
}

func (c *conn) alive() bool {
	select {
	case <-c.closed:
		return false
	default:
		return true
	}
}

func (c *conn) close() {
	_ = c.socket.Close() // the calls that wait will fail
	<-c.closed
}

// call is a request whose response may not have come yet.
type call struct {
	conn     *conn
	id       uint32
	answer   chan *command
	patience time.Duration
}

func (c *conn) start(request *command, patience time.Duration) call {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	started := call{c, c.lastID, make(chan *command, 1), patience}
	request.id, c.waiting[c.lastID] = c.lastID, started.answer
	c.unsent = append(c.unsent, request.encode()...)
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return started
}

func (c call) wait(ctx context.Context) (*command, error) {
	select {
	case response := <-c.answer:
		return response, nil
	default:
	}
	timeout := time.NewTimer(c.patience)
	defer timeout.Stop()
	select {
	case response := <-c.answer:
		return response, nil
	case <-c.conn.closed:
		return nil, c.conn.failure
	case <-ctx.Done():
		c.conn.forget(c.id)
		return nil, context.Cause(ctx)
	case <-timeout.C:
		c.conn.close()
		return nil, fmt.Errorf("%s gave no answer in %v", c.conn.address, c.patience)
	}
}
