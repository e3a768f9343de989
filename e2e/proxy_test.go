package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"nexus/internal/tier"
)

// proxy stands before a test server, and gives each client's connection to relay with one to the server.
func proxy(t *testing.T, serverPort int, relay func(client, server net.Conn)) (port int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	tier.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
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
	return listener.Addr().(*net.TCPAddr).Port
}

// cutAfter is a proxy. The first few times that a client sends a phrase, the server gets it, and the
// client's connection breaks before the answer.
func cutAfter(t *testing.T, serverPort int, phrase string, times int64) (port int, cuts *atomic.Int64) {
	cuts = new(atomic.Int64)
	return proxy(t, serverPort, func(client, server net.Conn) {
		go func() {
			_, _ = io.Copy(client, server)
			_ = server.Close()
		}()
		var err error
		for data := make([]byte, 1<<16); err == nil; {
			var n int
			if n, err = client.Read(data); bytes.HasSuffix(data[:n], []byte(phrase)) && cuts.Add(1) <= times {
				_ = client.Close()
			}
			_, _ = server.Write(data[:n])
		}
		_ = server.(*net.TCPConn).CloseWrite()
	}), cuts
}
