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

// cutAfter stands before a test server. The first few times that a client sends a phrase, the
// server gets it, and the client's connection breaks before the answer.
func cutAfter(t *testing.T, serverPort int, phrase string, times int64) (port int, cuts *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	tier.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	cuts = new(atomic.Int64)
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", serverPort))
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(client, server)
			_ = server.Close()
		}()
		for data := make([]byte, 1<<16); err == nil; {
			var n int
			if n, err = client.Read(data); bytes.HasSuffix(data[:n], []byte(phrase)) && cuts.Add(1) <= times {
				_ = client.Close()
			}
			_, _ = server.Write(data[:n])
		}
		_ = server.(*net.TCPConn).CloseWrite()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, cuts
}
