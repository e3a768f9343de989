package e2e

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"nexus/internal/testserver"
	"nexus/internal/tier"
)

// proxy is testserver.Proxy for one test.
func proxy(t *testing.T, serverPort int, relay func(client, server net.Conn)) (port int) {
	listener, err := testserver.Proxy(serverPort, relay)
	tier.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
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
