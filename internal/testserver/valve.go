package testserver

import (
	"fmt"
	"math"
	"net"
	"sync"
)

// Proxy listens on a free loopback port, and gives each client's connection to relay with one to the server.
func Proxy(serverPort int, relay func(client, server net.Conn)) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				if server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", serverPort)); err == nil {
					relay(client, server)
				}
			}()
		}
	}()
	return listener, nil
}

// Valve is a proxy that can make a server hang: while it is shut, connections stay open and nothing passes.
type Valve struct {
	Port     int
	listener net.Listener

	mu     sync.Mutex
	opened sync.Cond
	// left is how many more bytes may pass.
	left int
}

// StartValve returns an open valve before a server.
func StartValve(serverPort int) (_ *Valve, err error) {
	v := &Valve{left: math.MaxInt}
	v.opened.L = &v.mu
	v.listener, err = Proxy(serverPort, func(client, server net.Conn) {
		go v.pass(server, client)
		v.pass(client, server)
	})
	if err != nil {
		return nil, err
	}
	v.Port = v.listener.Addr().(*net.TCPAddr).Port
	return v, nil
}

func (v *Valve) pass(to, from net.Conn) {
	defer to.Close()
	var err error
	for data := make([]byte, 1<<16); err == nil; {
		var n int
		n, err = from.Read(data)
		v.mu.Lock()
		for v.left <= 0 {
			v.opened.Wait()
		}
		v.left -= n
		v.mu.Unlock()
		if _, failed := to.Write(data[:n]); failed != nil {
			return
		}
	}
}

func (v *Valve) allow(bytes int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.left = bytes
	v.opened.Broadcast()
}

// ShutAfter lets about so many more bytes pass, and holds back the rest until open is called.
func (v *Valve) ShutAfter(bytes int) (open func()) {
	v.allow(bytes)
	return func() { v.allow(math.MaxInt) }
}

// Shut holds back all bytes until open is called.
func (v *Valve) Shut() (open func()) { return v.ShutAfter(0) }

// Close implements Server.
func (v *Valve) Close() {
	_ = v.listener.Close()
	v.allow(math.MaxInt)
}
