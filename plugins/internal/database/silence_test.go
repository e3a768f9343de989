package database

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestSilenceEndsAConnectionOnlyIfTheServerHangs(t *testing.T) {
	answers, hangs := func(context.Context) {}, func(ctx context.Context) { <-ctx.Done() }
	for _, c := range []struct {
		name          string
		socketTimeout time.Duration
		knock         func(context.Context)
		replyAfter    time.Duration
		want          string
	}{
		{"a long query", 0, answers, time.Hour, "1h0m0s: <nil>"},
		{"a hung server", 0, hangs, time.Hour, "1m30s: it was silent for 1m0s, and did not answer"},
		{"a reply during the knock", 0, hangs, 70 * time.Second, "1m10s: <nil>"},
		{"a socket timeout", 10 * time.Second, answers, time.Hour, "10s: it was silent for 10s"},
	} {
		for _, poll := range []time.Duration{24 * time.Hour, 7 * time.Second} {
			synctest.Test(t, func(t *testing.T) {
				client, server := net.Pipe()
				conn := (&Endpoint{ConnectTimeout: 30 * time.Second, SocketTimeout: c.socketTimeout}).Watched(client, c.knock)
				time.Sleep(time.Hour) // an idle connection is left alone
				defer time.AfterFunc(c.replyAfter, func() { _, _ = server.Write([]byte{1}) }).Stop()
				start, err := time.Now(), os.ErrDeadlineExceeded
				for errors.Is(err, os.ErrDeadlineExceeded) {
					_ = conn.SetReadDeadline(time.Now().Add(poll))
					_, err = conn.Read(make([]byte, 1))
				}
				if got := fmt.Sprint(time.Since(start), ": ", err); !strings.HasPrefix(got, c.want) {
					t.Errorf("%s, polled every %v: %s", c.name, poll, got)
				}
				if time.Sleep(time.Hour); err == nil && conn.SetDeadline(time.Time{}) != nil {
					t.Errorf("%s: the connection was closed afterwards", c.name)
				}
			})
		}
	}
}
