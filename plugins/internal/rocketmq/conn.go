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
	writing sync.Mutex

	mu      sync.Mutex
	lastID  uint32
	waiting map[uint32]chan *command
	failure error // set before closed is closed
}

func dial(ctx context.Context, address string) (*conn, error) {
	socket, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &conn{address: address, socket: socket, closed: make(chan struct{}), waiting: map[uint32]chan *command{}}
	go c.receive()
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
	_ = c.socket.Close() // nothing is waiting to be written
	<-c.closed
}

// call is a request whose response may not have come yet.
type call struct {
	conn     *conn
	id       uint32
	answer   chan *command
	patience time.Duration
}

func (c *conn) start(request *command, patience time.Duration) (call, error) {
	c.mu.Lock()
	c.lastID++
	started := call{c, c.lastID, make(chan *command, 1), patience}
	request.id, c.waiting[c.lastID] = c.lastID, started.answer
	c.mu.Unlock()
	frame := request.encode()
	c.writing.Lock()
	defer c.writing.Unlock()
	err := c.socket.SetWriteDeadline(time.Now().Add(requestTimeout))
	if err == nil {
		_, err = c.socket.Write(frame)
	}
	if err != nil {
		c.close()
		return started, fmt.Errorf("the connection to %s was lost: %w", c.address, err)
	}
	return started, nil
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
