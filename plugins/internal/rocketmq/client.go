// Package rocketmq is what the RocketMQ source and sink share.
//
// Messages are sent with apache/rocketmq-client-go. Routes, offsets and pulls are requested here,
// because that library cannot do them safely: its pull ignores cancellation and blocks at a queue's
// end, it has no call for a queue's bounds, a failed offset query looks like "no offset", it commits
// offsets without waiting for an answer, and it passes LZ4 and zstd bodies on still compressed.
package rocketmq

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"nexus/sdk"
)

const (
	connectTimeout = 3 * time.Second
	requestTimeout = 8 * time.Second
)

// Options say how to reach a cluster.
type Options struct {
	sdk.Written
	NameServers string     `option:"name.srv.addr" required:"true" doc:"The name servers, as host:port, separated by semicolons."`
	ACL         bool       `option:"acl.enabled" doc:"Sign requests with the two keys. By default they are used if they are written."`
	AccessKey   sdk.Secret `option:"access.key" doc:"The account."`
	SecretKey   sdk.Secret `option:"secret.key" doc:"Its password."`
}

// Client talks to one cluster. It connects when it is first used, and is safe for concurrent use.
type Client struct {
	nameServers          []string
	accessKey, secretKey string

	mu      sync.Mutex
	conns   map[string]*conn
	brokers map[string]string // name to address
	// answering is the name server that answered last.
	answering string
}

// NewClient checks the options.
func NewClient(o Options, env sdk.Env) (*Client, error) {
	c := &Client{conns: map[string]*conn{}, brokers: map[string]string{}}
	var problems sdk.Problems
	for _, address := range strings.FieldsFunc(o.NameServers, func(r rune) bool { return r == ';' || r == ',' || r == ' ' }) {
		address = strings.TrimPrefix(address, "http://")
		_, port, _ := net.SplitHostPort(address)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			problems = append(problems, o.At("name.srv.addr").Errorf("%q is not host:port", address).Suggest(`write one such as "localhost:9876"`))
		}
		c.nameServers = append(c.nameServers, address)
	}
	switch signs := o.ACL || !o.Has("acl.enabled") && (o.AccessKey != "" || o.SecretKey != ""); {
	case len(c.nameServers) == 0:
		problems = append(problems, o.At("name.srv.addr").Errorf("name.srv.addr is empty").Suggest(`write one such as "localhost:9876"`))
	case signs && (o.AccessKey == "" || o.SecretKey == ""):
		problems = append(problems, o.At("acl.enabled").Errorf("ACL needs both access.key and secret.key").Suggest("add the missing one"))
	case signs:
		c.accessKey, c.secretKey = string(o.AccessKey), string(o.SecretKey)
	case o.AccessKey != "" || o.SecretKey != "":
		env.Warn(o.At("acl.enabled").Warnf("access.key and secret.key have no effect with acl.enabled = false"))
	}
	return c, problems.Err()
}

// Cluster names the cluster, whatever the order of its name servers.
func (c *Client) Cluster() string {
	return strings.Join(slices.Sorted(slices.Values(c.nameServers)), ";")
}

// Endpoint names a topic of the cluster.
func (c *Client) Endpoint(topic string) string {
	return fmt.Sprintf("topic %s on %s", topic, strings.ReplaceAll(c.Cluster(), "localhost:", "127.0.0.1:"))
}

var legalName = regexp.MustCompile(`^[%|a-zA-Z0-9_-]{1,127}$`)

// CheckName refuses what RocketMQ does not take as the name of a topic or group.
func CheckName(name string, at sdk.Pos) error {
	if legalName.MatchString(name) {
		return nil
	}
	return at.Errorf("%q cannot name a topic or group", name).Suggest("use up to 127 letters, digits, _ and -")
}

// Close closes the connections.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, connection := range c.conns {
		connection.close()
	}
	clear(c.conns)
	return nil
}

func (c *Client) connect(ctx context.Context, address string) (_ *conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	connection := c.conns[address]
	if connection == nil || !connection.alive() {
		if connection, err = dial(ctx, address); err != nil {
			return nil, err
		}
		c.conns[address] = connection
	}
	return connection, nil
}

func (c *Client) start(ctx context.Context, address string, request *command, patience time.Duration) (call, error) {
	connection, err := c.connect(ctx, address)
	if err != nil {
		return call{}, err
	}
	if c.accessKey != "" {
		request.sign(c.accessKey, c.secretKey)
	}
	return connection.start(request, patience), nil
}

func (c *Client) startAtBroker(ctx context.Context, name string, request *command, patience time.Duration) (call, error) {
	c.mu.Lock()
	address := c.brokers[name]
	c.mu.Unlock()
	if address == "" {
		return call{}, fmt.Errorf("the name server does not know the broker %s now; check that it is running", name)
	}
	started, err := c.start(ctx, address, request, patience)
	if err != nil {
		return started, fmt.Errorf("cannot reach the broker %s: %w; check that it is running, and its brokerIP1", name, err)
	}
	return started, nil
}

// ask sends a request to a broker. A response whose code is not OK or one of accepted is an error.
func (c *Client) ask(ctx context.Context, broker string, request *command, accepted ...int) (*command, error) {
	started, err := c.startAtBroker(ctx, broker, request, requestTimeout)
	if err != nil {
		return nil, err
	}
	response, err := started.wait(ctx)
	if err == nil && response.code != responseOK && !slices.Contains(accepted, response.code) {
		err = refusal(broker, response.code, response.remark)
	}
	return response, err
}

var (
	aboutAccess = regexp.MustCompile(`(?i)AclException|authenticat|authoriz|signature|accesskey|no permission`)
	traceOrLink = regexp.MustCompile(`(?s)(\s+See https?:|\s*For more information|,? org\.apache\.[\w.]+\(|\n).*`)
)

// refusal words a broker's error, without its stack trace and its link.
func refusal(broker string, code int, remark string) error {
	err := fmt.Errorf("the broker %s refused (code %d): %s", broker, code, traceOrLink.ReplaceAllString(remark, ""))
	switch {
	case aboutAccess.MatchString(remark), code == responseNoPermission:
		return sdk.Permanent(fmt.Errorf("%w; check acl.enabled, access.key and secret.key, and the permissions of the account and the topic", err))
	case code == responseNoGroup:
		return sdk.Permanent(fmt.Errorf("%w; create it with mqadmin updateSubGroup, or name an existing one in consumer.group", err))
	}
	return err
}

// Knows reports whether a route has told where a broker is.
func (c *Client) Knows(broker string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.brokers[broker] != ""
}
