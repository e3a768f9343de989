package testserver

import (
	"errors"
	"os"
	"sync"
	"testing"

	"nexus/internal/tier"
)

// Server is a running server, or a small cluster.
type Server interface {
	// Close ends its processes.
	Close()
}

// Kind is a kind of server.
type Kind struct {
	Name string
	// Install fetches what every version in use needs.
	Install func() error
	// StartUsual starts one in a folder on its usual ports, and says how to reach it.
	StartUsual func(dir string) (server Server, address string, err error)
}

// Kinds lists the servers that Nexus is tested with.
var Kinds = []Kind{rocketMQKind, kafkaKind, mySQLKind, postgresKind, clickHouseKind, hadoopKind, s3Kind, temporalKind}

// Start starts a server for one test, and ends it with the test.
func Start[S Server](t testing.TB, start func(dir string) (S, error)) S {
	t.Helper()
	tier.Full(t)
	server, err := start(t.TempDir())
	tier.Check(t, err)
	t.Cleanup(server.Close)
	return server
}

var (
	sharedMu      sync.Mutex
	sharedClosers []func()
)

// Shared returns a getter of a server that the tests of a package share. It starts with the first
// test that asks, and ends with CloseShared.
func Shared[S Server](start func(dir string) (S, error)) func(testing.TB) S {
	once := sync.OnceValues(func() (server S, err error) {
		dir, err := os.MkdirTemp("", "nexus-server")
		if err != nil {
			return server, err
		}
		if server, err = start(dir); err != nil {
			return server, errors.Join(err, os.RemoveAll(dir))
		}
		sharedMu.Lock()
		defer sharedMu.Unlock()
		sharedClosers = append(sharedClosers, server.Close, func() { _ = os.RemoveAll(dir) })
		return server, nil
	})
	return func(t testing.TB) S {
		t.Helper()
		tier.Full(t)
		server, err := once()
		tier.Check(t, err)
		return server
	}
}

// CloseShared ends the shared servers. Call it from TestMain.
func CloseShared() {
	for _, closer := range sharedClosers {
		closer()
	}
}
