package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"nexus/sdk"
)

// Client reaches one cluster. It connects when it is first used, and is safe for concurrent use.
type Client struct {
	Settings
	servers []string
	env     sdk.Env
	// answered says that the cluster exists, and so is worth waiting for. away says that the log has told of waiting.
	answered, away atomic.Bool

	life  context.Context
	end   context.CancelFunc
	sends gatherer[send]
	waits gatherer[wait]

	mu sync.Mutex
	// waiting has the long polls, which would hold up other fetches on their connection.
	working, waiting *kgo.Client
	topics           map[string]*Topic
}

// NewClient checks the options, and connects nowhere.
func NewClient(o Options, role sdk.Role, env sdk.Env) (*Client, error) {
	settings, err := o.settings(role, env)
	c := &Client{Settings: settings, env: env, topics: map[string]*Topic{}}
	for _, server := range o.Servers {
		if _, address, found := strings.Cut(server, "://"); found { // Java passes over a listener's name
			server = address
		}
		if _, _, splitErr := net.SplitHostPort(server); splitErr != nil {
			err = errors.Join(err, o.At("bootstrap.servers").Errorf("%q is not the address of a broker", server).Suggest("write host:port, such as localhost:9092"))
		}
		c.servers = append(c.servers, server)
	}
	if slices.Sort(c.servers); len(c.servers) == 0 {
		err = errors.Join(err, o.At("bootstrap.servers").Errorf("bootstrap.servers is empty").Suggest("write host:port, such as localhost:9092"))
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.sends.serve, c.waits.serve = c.produce, c.poll
	c.answered.Store(env.Resumed)
	return c, err
}

// Cluster names the cluster.
func (c *Client) Cluster() string { return strings.Join(c.servers, ",") }

// Endpoint names a topic for people.
func (c *Client) Endpoint(topic string) string {
	return fmt.Sprintf("the Kafka topic %s at %s", topic, c.Cluster())
}

// Close ends what is in flight.
func (c *Client) Close() error {
	c.end()
	c.sends.serving.Wait()
	c.waits.serving.Wait()
	for _, connections := range []*kgo.Client{c.working, c.waiting} {
		if connections != nil {
			connections.Close()
		}
	}
	return nil
}

func (c *Client) connect() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting != nil {
		return nil
	}
	options, err := c.security.options()
	if err != nil {
		return sdk.Permanent(err)
	}
	options = append(options, kgo.SeedBrokers(c.servers...), kgo.ClientID(c.clientID), kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(min(max(c.timeout, time.Second), 15*time.Minute)), kgo.RequestRetries(len(c.servers)),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }))
	if c.LeaderAck {
		options = append(options, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	}
	if c.working, err = kgo.NewClient(options...); err == nil {
		c.waiting, err = kgo.NewClient(options...)
	}
	return sdk.Permanent(err)
}

// persist repeats try while brokers are away or leaders move. Before each repeat it forgets the leaders.
func (c *Client) persist(ctx context.Context, try func() error) error {
	if err := c.connect(); err != nil {
		return err
	}
	var since time.Time
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := try()
		if err == nil {
			c.away.Store(false)
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if since.IsZero() {
			since = time.Now()
		}
		if !passing(err) || !c.answered.Load() || time.Since(since) > c.patience {
			return c.explain(err)
		}
		if pause == time.Second && !c.away.Swap(true) {
			c.env.Log.Warn(fmt.Sprintf("waiting up to %v for Kafka at %s: %v", c.patience, c.Cluster(), err))
		}
		c.mu.Lock()
		clear(c.topics)
		c.mu.Unlock()
		if err := sdk.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// passing reports whether an error may go away by itself. One that is not Kafka's is the network's.
func passing(err error) bool {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Retriable
	}
	_, permanent := errors.AsType[sdk.PermanentError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !permanent && !untrusted && !errors.Is(err, ErrNoTopic)
}

func (c *Client) explain(err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, refused := errors.AsType[*kerr.Error](err)
	isOneOf := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch {
	case isOneOf(kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return sdk.Permanent(fmt.Errorf("cannot sign in at %s: %w; check security.protocol, sasl.mechanism and sasl.jaas.config in kafka.config", c.Cluster(), err))
	case isOneOf(kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return sdk.Permanent(fmt.Errorf("%w; grant it with kafka-acls.sh", err))
	case untrusted:
		return sdk.Permanent(fmt.Errorf("cannot trust Kafka at %s: %w; set ssl.truststore.location in kafka.config", c.Cluster(), err))
	case refused, !passing(err):
		return err
	case isOneOf(io.EOF, io.ErrUnexpectedEOF):
		return fmt.Errorf("the broker at %s hung up: %w; check security.protocol in kafka.config", c.Cluster(), err)
	}
	return fmt.Errorf("cannot reach Kafka at %s: %w; check bootstrap.servers, and security.protocol in kafka.config", c.Cluster(), err)
}
