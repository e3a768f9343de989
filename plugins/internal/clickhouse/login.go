package clickhouse

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
)

// Options say how the source and the sink connect.
type Options struct {
	sdk.Written
	Host     string            `option:"host" alias:"url" required:"true" doc:"host:port, or a JDBC URL. Replicas follow after commas, and the first that answers is used."`
	User     string            `option:"username" alias:"user" tuning:"true" doc:"The user's name; default by default."`
	Password sdk.Secret        `option:"password" doc:"The user's password."`
	Config   map[string]string `option:"clickhouse.config" tuning:"true" credentials:"true" doc:"Parameters of the connection, such as ssl, and settings for the server."`
	Zone     string            `option:"server_time_zone" doc:"The zone of a DateTime column that names none. By default the server's. With it, the source reads wall clocks in place of instants."`
}

// Login is what a job says of a connection.
type Login struct {
	// At is the place of the address in the job.
	At            sdk.Pos
	Address, User string
	Password      sdk.Secret
	Parameters    map[string]string
	Zone          *time.Location
}

// Login reads the options.
func (o *Options) Login() (l Login, err error) {
	l = Login{At: o.At("host"), Address: o.Host, User: o.User, Password: o.Password, Parameters: o.Config}
	if o.Zone != "" {
		if l.Zone, err = scalar.ParseZone(o.Zone); err != nil {
			return l, o.At("server_time_zone").Errorf("%v", err)
		}
	}
	return l, nil
}

// endpoint is where and how to connect. Its Address is the first of hosts.
type endpoint struct {
	database.Endpoint
	hosts  []string
	native bool
	// settings are the parameters that are not the client's own.
	settings map[string]string
}

var addressShape = regexp.MustCompile(`^(?i:jdbc:)?(?i:(?:clickhouse|ch):)?(?:(\w+):)?//([^/?]*)/?([^?]*)\??(.*)$`)

const addressForms = "write HOST:8123 or jdbc:clickhouse://HOST:8123/DATABASE; for the native port, HOST:9000 or tcp://HOST:PORT"

// endpoint never quotes the address, which may hold a password.
func (l Login) endpoint() (*endpoint, error) {
	address := strings.TrimSpace(l.Address)
	if !strings.Contains(address, "//") {
		address = "//" + address
	}
	parts := addressShape.FindStringSubmatch(address)
	if parts == nil || strings.Contains(parts[2]+parts[3], "@") {
		return nil, l.At.Errorf("this is not an address of ClickHouse").Suggest(addressForms + "; a user goes in username")
	}
	parameters := map[string]string{"protocol": parts[1], "database": parts[3]}
	for pair := range strings.FieldsFuncSeq(parts[4], func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		parameters[name] = value
	}
	maps.Copy(parameters, l.Parameters)
	e := &endpoint{settings: map[string]string{}, Endpoint: database.Endpoint{System: System, ConnectTimeout: 30 * time.Second}}
	if err := e.locate(parts[2], parameters); err != nil {
		return nil, l.At.Errorf("%v", err).Suggest(addressForms)
	}
	var problems sdk.Problems
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if err := e.set(name, parameters[name]); err != nil {
			problems = append(problems, l.At.Errorf("the parameter %s: %v", name, err))
		}
	}
	e.User, e.Password = cmp.Or(l.User, e.User, "default"), cmp.Or(l.Password, e.Password)
	return e, problems.Err()
}

// locate takes the protocol and TLS from the parameters, or else from the usual ports.
func (e *endpoint) locate(hosts string, parameters map[string]string) error {
	protocol, secure := strings.ToLower(parameters["protocol"]), strings.ToLower(cmp.Or(parameters["ssl"], parameters["secure"]))
	_, firstPort, _ := net.SplitHostPort(strings.TrimSpace(strings.Split(hosts, ",")[0]))
	if protocol == "" {
		protocol = cmp.Or(map[string]string{"9000": "tcp", "9440": "tcps", "8443": "https", "443": "https"}[firstPort], "http")
	}
	if secure != "" && secure != "true" && secure != "false" {
		return errors.New("ssl must be true or false")
	}
	if secure != "" {
		protocol = strings.TrimSuffix(protocol, "s") + map[string]string{"true": "s"}[secure]
	}
	usualPort, known := map[string]string{"http": "8123", "https": "8443", "tcp": "9000", "tcps": "9440"}[protocol]
	if !known {
		return fmt.Errorf("there is no protocol %q", protocol)
	}
	if e.native, e.TLS = strings.HasPrefix(protocol, "tcp"), database.TLSDisabled; strings.HasSuffix(protocol, "s") {
		e.TLS = database.TLSVerifyIdentity
	}
	for host := range strings.SplitSeq(hosts, ",") {
		name, port, err := net.SplitHostPort(strings.TrimSpace(host))
		if err != nil {
			name, port = strings.Trim(host, "[] "), usualPort
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || name == "" {
			return errors.New("the address has no valid host and port")
		}
		e.hosts = append(e.hosts, net.JoinHostPort(name, port))
	}
	e.Address = e.hosts[0]
	return nil
}

func (e *endpoint) set(name, value string) error {
	texts := map[string]*string{
		"user": &e.User, "username": &e.User, "password": (*string)(&e.Password), "database": &e.Database,
		"sslrootcert": &e.RootCert, "sslcert": &e.Cert, "sslkey": &e.CertKey,
	}
	timeouts := map[string]*time.Duration{"connect_timeout": &e.ConnectTimeout, "connection_timeout": &e.ConnectTimeout, "socket_timeout": &e.SocketTimeout}
	switch {
	case strings.HasPrefix(name, "ssl") && name != "ssl" && e.TLS == database.TLSDisabled && !strings.EqualFold(value, "none"):
		return errors.New("it needs ssl=true")
	case texts[name] != nil:
		*texts[name] = value
	case timeouts[name] != nil:
		n, err := strconv.ParseUint(value, 10, 31)
		if *timeouts[name] = cmp.Or(time.Duration(n)*time.Millisecond, *timeouts[name]); err != nil {
			return errors.New("write a number of milliseconds")
		}
	case name == "sslmode" && strings.EqualFold(value, "none"):
		e.TLS = min(e.TLS, database.TLSRequired)
	case name == "sslmode" && !strings.EqualFold(value, "strict"):
		return errors.New("write strict or none")
	case name == "custom_settings" || name == "custom_http_params":
		for pair := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
			setting, value, _ := strings.Cut(pair, "=")
			e.settings[strings.TrimSpace(setting)] = strings.TrimSpace(value)
		}
	case !slices.Contains([]string{"protocol", "ssl", "secure", "sslmode"}, name):
		e.settings[strings.TrimPrefix(name, "clickhouse_setting_")] = value
	}
	return nil
}

// dial connects to the first host that answers.
func (e *endpoint) dial(ctx context.Context) (conn net.Conn, err error) {
	for _, host := range e.hosts {
		one := e.Endpoint
		one.Address = host
		secure, configErr := one.TLSConfig()
		if configErr != nil {
			return nil, configErr
		}
		if conn, err = dialHost(ctx, &one, secure); err == nil {
			return conn, nil
		}
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, sdk.Permanent(fmt.Errorf("%w; give the server's root certificate in sslrootcert", err))
	}
	return nil, err
}

func dialHost(ctx context.Context, e *database.Endpoint, secure *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, e.ConnectTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", e.Address)
	if err != nil {
		return nil, err
	}
	conn := e.Watched(socket, func(ctx context.Context) { ping(ctx, e, secure) })
	if secure == nil {
		return conn, nil
	}
	encrypted := tls.Client(conn, secure)
	if err := encrypted.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return encrypted, nil
}

// ping waits for any answer. The native port gives one too: that it is not for HTTP.
func ping(ctx context.Context, e *database.Endpoint, secure *tls.Config) {
	conn, err := dialHost(ctx, e, secure)
	if err != nil {
		return
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	if _, err := conn.Write([]byte("GET /ping HTTP/1.0\r\n\r\n")); err == nil {
		_, _ = conn.Read(make([]byte, 1<<10))
	}
}
