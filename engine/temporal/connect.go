// Package temporal runs jobs on a pool of workers that Temporal keeps together.
//
// A job is a workflow with one long activity, its leader, which is an ordinary engine run. Temporal chooses the
// worker for it, and another when that one falls silent; such retries add nothing to the history. The leader hands out
// splits in shifts, each a workflow with one activity on a worker's own task queue. Heartbeats say only how many
// reports a shift has posted: splits, marks and receipts pass through the job's state.
package temporal

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
)

// Server says how to reach a pool.
type Server struct {
	Address, Namespace string
	// Pool is the task queue that its workers share.
	Pool string
	// TLS is implied by the files, which are PEM, and by an API key.
	TLS           bool
	CA, Cert, Key string
	APIKey        string
}

func (s Server) tlsConfig() (*tls.Config, error) {
	if !s.TLS && s.CA+s.Cert+s.Key+s.APIKey == "" {
		return nil, nil
	}
	config := &tls.Config{}
	if s.CA != "" {
		authorities, err := os.ReadFile(s.CA)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--temporal-ca: %w", cmp.Or(err, errors.New("the file has no certificate in PEM")))
		}
	}
	if s.Cert+s.Key != "" {
		pair, err := tls.LoadX509KeyPair(s.Cert, s.Key)
		if err != nil {
			return nil, fmt.Errorf("--temporal-cert and --temporal-key go together, and name PEM files: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (s Server) dial(ctx context.Context, identity string, log *slog.Logger) (client.Client, error) {
	secure, err := s.tlsConfig()
	if err != nil {
		return nil, err
	}
	options := client.Options{
		HostPort: s.Address, Namespace: s.Namespace, Identity: identity, Logger: &rareWarnings{log: log},
		ConnectionOptions: client.ConnectionOptions{TLS: secure}, WorkerHeartbeatInterval: -1, DisableWorkerEnvironmentInfo: true,
	}
	if s.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(s.APIKey)
	}
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal at %s: %w; check --temporal, its TLS flags and TEMPORAL_API_KEY", s.Address, err)
	}
	return c, nil
}

func (s Server) explain(err error) error {
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		return fmt.Errorf("there is no namespace %q at %s; create it, or correct --temporal-namespace", s.Namespace, s.Address)
	} else if err != nil {
		return fmt.Errorf("a call to Temporal at %s failed: %w", s.Address, err)
	}
	return nil
}

// rareWarnings is the SDK's log. Its errors repeat what a job reports, and in an outage it warns all the time.
type rareWarnings struct {
	log  *slog.Logger
	mu   sync.Mutex
	last time.Time
}

func (*rareWarnings) Debug(string, ...any) {}
func (*rareWarnings) Info(string, ...any)  {}
func (*rareWarnings) Error(string, ...any) {}

func (r *rareWarnings) Warn(message string, details ...any) {
	const every = 30 * time.Second
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, detail := range details {
		if err, failed := detail.(error); failed && time.Since(r.last) > every {
			r.last = time.Now()
			r.log.Warn(fmt.Sprintf("Temporal: %s %v", message, err))
		}
	}
}
