// Package metastore is a client of the Hive metastore, with Kerberos, several addresses and locks.
// The calls themselves are those that Thrift generates.
package metastore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	hms "github.com/beltran/gohive/hive_metastore"

	"nexus/sdk"
	"nexus/storage"
	"nexus/storage/kerberos"
)

const dialPatience, callPatience = 20 * time.Second, 2 * time.Minute

// Keys are the properties that a client honours.
var Keys = []string{
	"uri", "hive.metastore.uris", "metastore.thrift.uris", "hive.metastore.sasl.enabled", "metastore.sasl.enabled",
	"hive.metastore.kerberos.principal", "metastore.kerberos.principal",
}

// settings say where and how to connect.
type settings struct {
	addresses []string
	user      string
	// service is the metastore's principal, or empty without Kerberos.
	service string
	login   *kerberos.Login
}

// Client makes one call at a time. After a failure it connects again, to the next address.
type Client struct {
	settings

	mu    sync.Mutex
	at    int
	conn  net.Conn
	calls *hms.ThriftHiveMetastoreClient
}

// Addresses reads a list of thrift:// URIs.
func Addresses(uris string) (addresses []string, _ error) {
	for uri := range strings.SplitSeq(uris, ",") {
		parsed, err := url.Parse(strings.TrimSpace(uri))
		if err != nil || parsed.Scheme != "thrift" || parsed.Hostname() == "" {
			return nil, sdk.Permanent(errors.New("a Hive catalog needs a uri such as thrift://host:9083, or several with commas between them"))
		}
		addresses = append(addresses, net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "9083")))
	}
	return addresses, nil
}

// Dial connects to the first metastore that answers.
func Dial(ctx context.Context, p storage.Properties, login *kerberos.Login) (_ *Client, err error) {
	c := &Client{settings: settings{user: p.User(), login: login}}
	if c.addresses, err = Addresses(p.First("uri", "hive.metastore.uris", "metastore.thrift.uris")); err != nil {
		return nil, err
	}
	sasl, service := p.First("hive.metastore.sasl.enabled", "metastore.sasl.enabled"), p.First("hive.metastore.kerberos.principal", "metastore.kerberos.principal")
	if strings.EqualFold(sasl, "true") || sasl == "" && (service != "" || login.Principal != "") {
		c.service = cmp.Or(service, "hive/_HOST")
		if _, err := login.Client(); err != nil {
			return nil, err
		}
	}
	return c, c.connect(ctx)
}

func (c *Client) connect(ctx context.Context) error {
	var errs []error
	for range c.addresses {
		address := c.addresses[c.at]
		conn, err := (&net.Dialer{Timeout: dialPatience}).DialContext(ctx, "tcp", address)
		if err == nil {
			c.conn = conn
			if err = c.within(ctx, dialPatience, func() error { return c.greet(ctx, address) }); err == nil {
				return nil
			}
		}
		c.drop()
		errs = append(errs, fmt.Errorf("cannot connect to the metastore at %s: %w", address, err))
	}
	return errors.Join(errs...)
}

func (c *Client) greet(ctx context.Context, address string) (err error) {
	var transport thrift.TTransport = thrift.NewStreamTransportRW(struct{ net.Conn }{c.conn})
	if c.service != "" {
		host, _, _ := net.SplitHostPort(address)
		if transport, err = authenticate(ctx, transport, c.login, kerberos.ForHost(c.service, host)); err != nil {
			return err
		}
	}
	protocol := thrift.NewTBinaryProtocolConf(transport, nil)
	c.calls = hms.NewThriftHiveMetastoreClient(thrift.NewTStandardClient(protocol, protocol))
	if c.service == "" {
		if _, err := c.calls.SetUgi(ctx, c.user, []string{}); broken(err) {
			return fmt.Errorf("%w; if it uses Kerberos, give kerberos_principal, kerberos_keytab_path and hive.metastore.kerberos.principal", err)
		}
	}
	// Hive compares columns by position, and so would refuse to drop or move one. Iceberg goes by ids.
	if err := c.calls.SetMetaConf(ctx, "hive.metastore.disallow.incompatible.col.type.changes", "false"); broken(err) {
		return err
	}
	return nil
}

// within limits work on the connection by a time and a context.
func (c *Client) within(ctx context.Context, limit time.Duration, work func() error) error {
	conn := c.conn
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(limit)) // if it is closed, so the work will say
	if err := work(); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

// broken tells a failed connection from an answer of the server.
func broken(err error) bool {
	answer, ok := errors.AsType[thrift.TException](err)
	return err != nil && (!ok || answer.TExceptionType() != thrift.TExceptionTypeCompiled && answer.TExceptionType() != thrift.TExceptionTypeApplication)
}

func (c *Client) drop() {
	if c.conn != nil {
		_ = c.conn.Close() // it has failed already
	}
	c.conn, c.at = nil, (c.at+1)%len(c.addresses)
}

// Close ends the connection.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop()
	return nil
}

// Calls are the metastore's methods.
type Calls = *hms.ThriftHiveMetastoreClient

// Call is some work on one connection.
type Call func(Calls) error

// Once makes a call that must not be repeated. If the connection breaks, its outcome is unknown.
func (c *Client) Once(ctx context.Context, call Call) error { return c.try(ctx, 1, call) }

// Ask makes a call, and repeats it on a new connection if the old one is broken.
func (c *Client) Ask(ctx context.Context, call Call) error { return c.try(ctx, 2, call) }

func (c *Client) try(ctx context.Context, times int, call Call) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range times {
		if c.conn == nil {
			if err := c.connect(ctx); err != nil {
				return err
			}
		}
		if err = c.within(ctx, callPatience, func() error { return call(c.calls) }); !broken(err) {
			return explain(err)
		}
		err = fmt.Errorf("the connection to the metastore at %s broke: %w", c.addresses[c.at], err)
		c.drop()
	}
	return err
}

// refusal is an exception of the server, worded by its message alone.
type refusal struct {
	error
	message string
}

func (r refusal) Error() string { return "the metastore says: " + r.message }
func (r refusal) Unwrap() error { return r.error }

func explain(err error) error {
	exception, ok := errors.AsType[interface {
		error
		GetMessage() string
	}](err)
	if !ok {
		return err
	}
	message, _, _ := strings.Cut(exception.GetMessage(), "\n")
	if err = (refusal{err, message}); strings.Contains(message, "Permission denied") || strings.Contains(message, "AccessControlException") {
		return sdk.Permanent(fmt.Errorf("%w; have that permission granted", err))
	}
	return err
}

// Table returns a table, or nil if there is none.
func (c *Client) Table(ctx context.Context, database, name string) (t *hms.Table, err error) {
	err = c.Ask(ctx, func(calls Calls) error {
		request := hms.NewGetTableRequest()
		request.DbName, request.TblName = database, name
		found, err := calls.GetTableReq(ctx, request) // since Hive 2.3, and the only way since 4.0.1
		if unknown, ok := errors.AsType[thrift.TApplicationException](err); ok && unknown.TypeId() == thrift.UNKNOWN_METHOD {
			t, err = calls.GetTable(ctx, database, name)
		} else if err == nil {
			t = found.Table
		}
		return err
	})
	return t, unlessMissing(err)
}

// Database returns a database, or nil if there is none.
func (c *Client) Database(ctx context.Context, name string) (d *hms.Database, err error) {
	err = c.Ask(ctx, func(calls Calls) (err error) {
		d, err = calls.GetDatabase(ctx, name)
		return err
	})
	return d, unlessMissing(err)
}

func unlessMissing(err error) error {
	if _, missing := errors.AsType[*hms.NoSuchObjectException](err); missing {
		return nil
	}
	return err
}

// User is who owns what the client creates.
func (c *Client) User() string {
	if c.service != "" {
		if session, err := c.login.Client(); err == nil {
			return session.Credentials.CName().NameString[0]
		}
	}
	return c.user
}
