// Package kerberos logs in from a keytab or a ticket cache, and speaks SASL's GSSAPI mechanism,
// without cgo.
package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"nexus/sdk"
)

// Options are SeaTunnel's options for Kerberos.
type Options struct {
	Config    string `option:"krb5_path" tuning:"true" doc:"The krb5.conf file. By default $KRB5_CONFIG, or else /etc/krb5.conf."`
	Principal string `option:"kerberos_principal" doc:"Whom to log in as, such as etl@EXAMPLE.COM."`
	Keytab    string `option:"kerberos_keytab_path" tuning:"true" doc:"The principal's keytab. Without it, the ticket that kinit left is used."`
}

// Check reports options that do not fit together.
func (o Options) Check(written sdk.Written) error {
	if o.Keytab != "" && o.Principal == "" {
		return written.At("kerberos_keytab_path").Errorf("a keytab needs kerberos_principal").Suggest("add one that klist -k lists for it")
	}
	return nil
}

// Login logs in when it is first needed, and renews its ticket until it is closed.
type Login struct {
	Options

	mu     sync.Mutex
	client *client.Client
}

// Client returns the session.
func (l *Login) Client() (*client.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client != nil {
		return l.client, nil
	}
	session, err := l.newClient()
	if err != nil {
		return nil, sdk.Permanent(fmt.Errorf("cannot log in to Kerberos: %w", err))
	}
	if err := session.Login(); err != nil {
		who := session.Credentials.CName().PrincipalNameString() + "@" + session.Credentials.Realm()
		advice := "check kerberos_principal, that the keytab is current, and this machine's clock"
		if l.Keytab == "" {
			advice = "run kinit again"
		}
		return nil, explain(fmt.Errorf("cannot log in to Kerberos as %s: %w", who, err), advice)
	}
	l.client = session
	return session, nil
}

// explain tells a KDC that is away from one that refuses. The library keeps only the text of a cause.
func explain(err error, advice string) error {
	if strings.Contains(err.Error(), "Networking_Error") {
		return fmt.Errorf("%w; check the kdc in krb5.conf", err)
	}
	return sdk.Permanent(fmt.Errorf("%w; %s", err, advice))
}

// Close ends the session.
func (l *Login) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client != nil {
		l.client.Destroy()
		l.client = nil
	}
}

func (l *Login) newClient() (_ *client.Client, err error) {
	defer func() {
		if recover() != nil { // the library reads past the end of a short file
			err = errors.New("the keytab, ticket cache or krb5.conf is damaged")
		}
	}()
	settings, err := config.Load(cmp.Or(l.Config, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf"))
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, fmt.Errorf("%w; check krb5_path", err)
	}
	name, realm, _ := strings.Cut(l.Principal, "@")
	if host, err := os.Hostname(); err == nil {
		name = ForHost(name, host)
	}
	realm = cmp.Or(realm, settings.LibDefaults.DefaultRealm)
	if l.Keytab == "" {
		return fromTicketCache(name, realm, settings)
	}
	data, err := os.ReadFile(l.Keytab)
	if err != nil {
		return nil, fmt.Errorf("%w; check kerberos_keytab_path", err)
	}
	keys := keytab.New()
	if keys.Unmarshal(data) != nil { // whose error would show the keys
		return nil, fmt.Errorf("%s is not a keytab; check kerberos_keytab_path", l.Keytab)
	}
	var held []string
	for _, entry := range keys.Entries {
		held = append(held, entry.Principal.String())
	}
	if slices.Sort(held); !slices.Contains(held, name+"@"+realm) {
		return nil, fmt.Errorf("%s has no key for %s@%s; set kerberos_principal to one of %q", l.Keytab, name, realm, slices.Compact(held))
	}
	return client.NewWithKeytab(name, realm, keys, settings, client.DisablePAFXFAST(true)), nil
}

func fromTicketCache(name, realm string, settings *config.Config) (*client.Client, error) {
	path := strings.TrimPrefix(cmp.Or(os.Getenv("KRB5CCNAME"), fmt.Sprint("/tmp/krb5cc_", os.Getuid())), "FILE:")
	cache, err := credentials.LoadCCache(path)
	if err != nil {
		return nil, fmt.Errorf("there is no ticket (%w); give kerberos_principal and kerberos_keytab_path, or run kinit with KRB5CCNAME set to a file", err)
	}
	if owner := cache.GetClientPrincipalName().PrincipalNameString() + "@" + cache.GetClientRealm(); name != "" && owner != name+"@"+realm {
		return nil, fmt.Errorf("the ticket in %s is for %s, not %s@%s; run kinit, or give kerberos_keytab_path", path, owner, name, realm)
	}
	return client.NewFromCCache(cache, settings, client.DisablePAFXFAST(true))
}

// ForHost fills in the _HOST of a principal, as Hadoop does.
func ForHost(principal, host string) string {
	return strings.Replace(principal, "/_HOST", "/"+strings.ToLower(host), 1)
}
