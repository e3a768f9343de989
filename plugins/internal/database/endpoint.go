package database

import (
	"cmp"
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

	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// Login are the options that every database plugin has.
type Login struct {
	sdk.Written
	URL        string            `option:"url" alias:"base-url" required:"true" doc:"The JDBC URL, such as jdbc:mysql://localhost:3306/shop."`
	User       string            `option:"username" alias:"user" tuning:"true" doc:"The user's name."`
	Password   sdk.Secret        `option:"password" doc:"The user's password."`
	Driver     string            `option:"driver" tuning:"true" doc:"The JDBC driver's class. It needs no jar, and must suit the URL."`
	Properties map[string]string `option:"properties" tuning:"true" doc:"More parameters for the URL."`
}

// TLSMode says whether a connection is encrypted, and what is checked.
type TLSMode uint8

// The modes, as both MySQL and PostgreSQL have them.
const (
	TLSPreferred TLSMode = iota
	TLSDisabled
	TLSRequired
	TLSVerifyCA
	TLSVerifyIdentity
)

// Endpoint is where and how to connect.
type Endpoint struct {
	System string
	// Address is host:port. Database is the file of SQLite.
	Address, Database, Schema     string
	User                          string
	Password                      sdk.Secret
	TLS                           TLSMode
	RootCert, Cert, CertKey       string
	ConnectTimeout, SocketTimeout time.Duration
	// Zone is the URL's serverTimezone, or nil.
	Zone *time.Location
	// Session is MySQL's sessionVariables or PostgreSQL's options, and Name the connection's name.
	Session, Name string
	NoLocalInfile bool
	// NarrowTinyInt reads MySQL's tinyint(1) as a boolean.
	NarrowTinyInt bool
}

// Endpoint names a table in the same words for every plugin; see sdk.Linked.
func (e *Endpoint) Endpoint(name table.Name) string {
	return fmt.Sprintf("the table %s at %s", name, cmp.Or(e.Address, e.Database))
}

// String names the database for people. It has no secret.
func (e *Endpoint) String() string {
	if e.System == SQLite {
		return "sqlite:" + e.Database
	}
	return e.System + "://" + e.Address + "/" + e.Database
}

var (
	urlShape = regexp.MustCompile(`^(?i:jdbc:)?(\w+):(?://([^/?]*))?([^?]*)\??(.*)$`)
	schemes  = map[string]string{"mysql": MySQL, "mariadb": MySQL, "postgresql": PostgreSQL, "postgres": PostgreSQL, "sqlite": SQLite}
	ports    = map[string]string{MySQL: "3306", PostgreSQL: "5432"}
)

const urlForms = "write jdbc:mysql://HOST:PORT/DATABASE, jdbc:mariadb://..., jdbc:postgresql://... or jdbc:sqlite:FILE"

// Endpoint reads the URL. Its messages never quote the URL, which may hold a password.
func (l *Login) Endpoint(warn func(*sdk.Problem)) (*Endpoint, error) {
	at := l.At("url")
	parts := urlShape.FindStringSubmatch(strings.TrimSpace(l.URL))
	if parts == nil {
		return nil, at.Errorf("url is not a JDBC URL").Suggest(urlForms)
	}
	e := &Endpoint{System: schemes[strings.ToLower(parts[1])], Database: parts[3], ConnectTimeout: 30 * time.Second, Name: "nexus"}
	if e.System == "" {
		return nil, at.Errorf("Nexus has no driver for %s", parts[1]).Suggest(urlForms)
	}
	if err := e.locate(parts[2]); err != nil {
		return nil, at.Errorf("%v", err).Suggest(urlForms)
	}
	for word, system := range schemes {
		if strings.Contains(strings.ToLower(l.Driver), word) && system != e.System {
			return nil, l.At("driver").Errorf("the driver %s does not suit a %s URL", l.Driver, e.System).Suggest("correct one of them, or leave the driver out")
		}
	}
	parameters := map[string]string{}
	for pair := range strings.FieldsFuncSeq(parts[4], func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		if decoded, err := url.PathUnescape(value); err == nil { // a + stays, for GMT+8
			value = decoded
		}
		parameters[strings.TrimPrefix(name, "amp;")] = value
	}
	maps.Copy(parameters, l.Properties)
	var problems sdk.Problems
	var ignored []string
	// In this order, useSSL comes first, and sslMode overrules it.
	for _, name := range slices.SortedFunc(maps.Keys(parameters), func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) }) {
		if err := e.set(strings.ToLower(name), parameters[name]); errors.Is(err, errIgnored) {
			ignored = append(ignored, name)
		} else if err != nil {
			problems = append(problems, at.Errorf("the URL parameter %s: %v", name, err))
		}
	}
	if len(ignored) > 0 {
		warn(at.Warnf("these URL parameters have no effect, and are ignored: %s", strings.Join(ignored, ", ")))
	}
	e.User, e.Password = cmp.Or(l.User, e.User), cmp.Or(l.Password, e.Password)
	return e, problems.Err()
}

func rank(parameter string) int {
	return slices.Index([]string{"requiressl", "verifyservercertificate", "trustservercertificate", "sslmode"}, strings.ToLower(parameter))
}

func (e *Endpoint) locate(host string) (err error) {
	switch {
	case e.System == SQLite:
		if e.Database = strings.TrimPrefix(host+e.Database, "file:"); e.Database == "" || strings.Contains(e.Database, ":memory:") {
			return errors.New("url names no SQLite file")
		}
		return nil
	case strings.ContainsAny(host+e.Database, "@"):
		return errors.New("url has a user before its host; move that to username and password")
	case strings.ContainsAny(host, ",("):
		return errors.New("url names several hosts; name one, such as a proxy or a name that follows failovers")
	}
	name, port, splitErr := net.SplitHostPort(host)
	if splitErr != nil {
		name, port = strings.Trim(host, "[]"), ports[e.System]
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || name == "" {
		return errors.New("url has no valid host and port")
	}
	e.Address = net.JoinHostPort(name, port)
	e.Database, err = url.PathUnescape(strings.Trim(e.Database, "/"))
	return err
}

var errIgnored = errors.New("ignored")

// alwaysSo are the parameters, with their values, that ask for what Nexus does anyway.
var alwaysSo = regexp.MustCompile(`^((useunicode|rewritebatched(statements|inserts)|allowpublickeyretrieval|autoreconnect|tcpkeepalive|` +
	`allowloadlocalinfile|allowlocalinfile|preserveinstants)=true|(tinyint1isbit|yearisdatetype|allowmultiqueries)=false|characterencoding=utf-?8(mb4)?|` +
	`zerodatetimebehavior=convert_?to_?null|stringtype=unspecified|loggerlevel=off|(servertimezone|connectiontimezone)=server)$`)

var tlsModes = map[string]TLSMode{
	"disabled": TLSDisabled, "disable": TLSDisabled, "preferred": TLSPreferred, "prefer": TLSPreferred, "allow": TLSPreferred,
	"required": TLSRequired, "require": TLSRequired, "trust": TLSRequired,
	"verifyca": TLSVerifyCA, "verifyidentity": TLSVerifyIdentity, "verifyfull": TLSVerifyIdentity,
}

func (e *Endpoint) set(name, value string) (err error) {
	if alwaysSo.MatchString(name + "=" + strings.ToLower(value)) {
		return nil
	}
	if e.System == SQLite {
		return errIgnored
	}
	texts := map[string]*string{
		"user": &e.User, "password": (*string)(&e.Password), "sslrootcert": &e.RootCert, "sslca": &e.RootCert, "serversslcert": &e.RootCert,
		"sslcert": &e.Cert, "sslkey": &e.CertKey,
	}
	if e.System == MySQL {
		texts["sessionvariables"] = &e.Session
	} else {
		texts["options"], texts["currentschema"], texts["applicationname"] = &e.Session, &e.Schema, &e.Name
	}
	if text := texts[name]; text != nil {
		*text = value
		return nil
	}
	switch name {
	case "connecttimeout", "logintimeout":
		timeout, err := e.timeout(value)
		e.ConnectTimeout = cmp.Or(timeout, e.ConnectTimeout)
		return err
	case "sockettimeout":
		e.SocketTimeout, err = e.timeout(value)
	case "servertimezone", "connectiontimezone":
		e.Zone, err = scalar.ParseZone(value)
	case "allowloadlocalinfile", "allowlocalinfile":
		e.NoLocalInfile = true
	case "trustcertificatekeystoreurl", "clientcertificatekeystoreurl", "truststore", "keystore":
		return errors.New("Java's key stores cannot be read; give PEM files in sslrootcert, sslcert and sslkey") //nolint:staticcheck // a proper noun
	default:
		return e.setTLS(name, value)
	}
	return err
}

func (e *Endpoint) setTLS(name, value string) error {
	on := value == "" || strings.EqualFold(value, "true")
	switch name {
	case "sslmode":
		mode, ok := tlsModes[sdk.Fold(value)]
		if e.TLS = mode; !ok {
			return errors.New("write disable, prefer, require, verify-ca or verify-full")
		}
	case "usessl", "ssl":
		if e.TLS = TLSDisabled; on && e.System == PostgreSQL {
			e.TLS = TLSVerifyIdentity
		} else if on {
			e.TLS = TLSRequired
		}
	case "requiressl":
		if on {
			e.TLS = max(e.TLS, TLSRequired)
		}
	case "verifyservercertificate", "trustservercertificate":
		if on == (name == "verifyservercertificate") && e.TLS != TLSDisabled {
			e.TLS = max(e.TLS, TLSVerifyCA)
		}
	default:
		return errIgnored
	}
	return nil
}

// timeout reads MySQL's milliseconds or PostgreSQL's seconds.
func (e *Endpoint) timeout(value string) (time.Duration, error) {
	n, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return 0, errors.New("write a whole number")
	}
	if e.System == PostgreSQL {
		return time.Duration(n) * time.Second, nil
	}
	return time.Duration(n) * time.Millisecond, nil
}
