package kafka

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"software.sslmate.com/src/go-pkcs12"
)

// security is how a connection is encrypted, and who signs in.
type security struct {
	login              sasl.Mechanism
	encrypted, anyHost bool
	leastVersion       uint16
	trusted, own       store
}

// store is a file in one of Java's forms, which is told from its content, or else PEM text.
type store struct{ path, password, keyPassword, pem string }

var (
	jaasOption = regexp.MustCompile(`(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

func (p *properties) security() (s security) {
	protocol := p.choice("security.protocol", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
	if strings.HasPrefix(protocol, "SASL") {
		s.login = p.login()
	}
	if s.encrypted = strings.HasSuffix(protocol, "SSL"); !s.encrypted {
		return s
	}
	const hostCheck = "ssl.endpoint.identification.algorithm"
	algorithm, written := p.left[hostCheck]
	s.anyHost = written && algorithm == ""
	p.choice(hostCheck, "https")
	p.choice("ssl.protocol", "TLSv1.3", "TLSv1.2", "TLS")
	if versions := p.take("ssl.enabled.protocols"); versions == "TLSv1.3" {
		s.leastVersion = tls.VersionTLS13
	}
	for name, to := range map[string]*store{"ssl.truststore.": &s.trusted, "ssl.keystore.": &s.own} {
		p.choice(name+"type", "JKS", "PKCS12", "PEM")
		to.path, to.password = p.take(name+"location"), p.take(name+"password")
	}
	s.trusted.pem = p.take("ssl.truststore.certificates")
	s.own.pem = strings.TrimSpace(p.take("ssl.keystore.certificate.chain") + "\n" + p.take("ssl.keystore.key"))
	s.own.keyPassword = cmp.Or(p.take("ssl.key.password"), s.own.password)
	return s
}

func (p *properties) login() sasl.Mechanism {
	jaas := map[string]string{}
	for _, option := range jaasOption.FindAllStringSubmatch(p.take("sasl.jaas.config"), -1) {
		jaas[option[1]] = jaasEscape.ReplaceAllString(option[2]+option[3], "$1") + option[4]
	}
	before, user, password := len(p.problems), jaas["username"], jaas["password"]
	mechanism := p.choice("sasl.mechanism", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
	if len(p.problems) == before && (user == "" || password == "") {
		p.refuse(`write it as for Java: ...LoginModule required username="NAME" password="PASSWORD";`, "sasl.jaas.config lacks a username or a password")
	}
	account := scram.Auth{User: user, Pass: password, IsToken: jaas["tokenauth"] == "true"}
	switch mechanism {
	case "SCRAM-SHA-256":
		return account.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return account.AsSha512Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

// options reads the stores.
func (s security) options() (options []kgo.Opt, err error) {
	if s.login != nil {
		options = append(options, kgo.SASL(s.login))
	}
	if !s.encrypted {
		return options, nil
	}
	config := &tls.Config{MinVersion: max(s.leastVersion, tls.VersionTLS12)}
	if s.trusted.path+s.trusted.pem != "" {
		if config.RootCAs, err = s.trusted.authorities(); err != nil {
			return nil, fmt.Errorf("cannot read the trust store %s: %w; check ssl.truststore.* in kafka.config", s.trusted.path, err)
		}
	}
	if s.own.path+s.own.pem != "" {
		identity, err := s.own.identity()
		if err != nil {
			return nil, fmt.Errorf("cannot read the key store %s: %w; check ssl.keystore.* in kafka.config", s.own.path, err)
		}
		config.Certificates = []tls.Certificate{identity}
	}
	if s.anyHost { // as in Java, the chain is checked all the same
		config.InsecureSkipVerify, config.VerifyConnection = true, func(state tls.ConnectionState) error {
			check := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: poolOf(state.PeerCertificates[1:])}
			if _, err := state.PeerCertificates[0].Verify(check); err != nil {
				return &tls.CertificateVerificationError{Err: err}
			}
			return nil
		}
	}
	return append(options, kgo.DialTLSConfig(config)), nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}

func (s store) read() (data []byte, isPEM, isJKS bool, err error) {
	if data = []byte(s.pem); s.path != "" {
		data, err = os.ReadFile(s.path)
	}
	return data, bytes.Contains(data, []byte("-----BEGIN")), bytes.HasPrefix(data, []byte("\xFE\xED\xFE\xED")), err
}

func (s store) authorities() (*x509.CertPool, error) {
	data, isPEM, isJKS, err := s.read()
	pool := x509.NewCertPool()
	switch {
	case err != nil:
	case isPEM:
		if !pool.AppendCertsFromPEM(data) {
			err = errors.New("it holds no certificate")
		}
	case isJKS:
		entries := keystore.New()
		err = entries.Load(bytes.NewReader(data), []byte(s.password))
		for _, alias := range entries.Aliases() {
			if entry, notTrusted := entries.GetTrustedCertificateEntry(alias); notTrusted == nil {
				certificate, parseErr := x509.ParseCertificate(entry.Certificate.Content)
				if parseErr != nil {
					return nil, parseErr
				}
				pool.AddCert(certificate)
			}
		}
	default:
		certificates, err := pkcs12.DecodeTrustStore(data, s.password)
		return poolOf(certificates), err
	}
	return pool, err
}

func (s store) identity() (identity tls.Certificate, _ error) {
	data, isPEM, isJKS, err := s.read()
	switch {
	case err != nil:
		return identity, err
	case isPEM:
		return tls.X509KeyPair(data, data)
	case isJKS:
		return s.identityInJKS(data)
	}
	key, leaf, issuers, err := pkcs12.DecodeChain(data, s.password)
	if err != nil {
		return identity, err
	}
	identity = tls.Certificate{PrivateKey: key, Certificate: [][]byte{leaf.Raw}}
	for _, issuer := range issuers {
		identity.Certificate = append(identity.Certificate, issuer.Raw)
	}
	return identity, nil
}

func (s store) identityInJKS(data []byte) (identity tls.Certificate, _ error) {
	entries := keystore.New(keystore.WithOrderedAliases())
	if err := entries.Load(bytes.NewReader(data), []byte(s.password)); err != nil {
		return identity, err
	}
	for _, alias := range entries.Aliases() {
		if !entries.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := entries.GetPrivateKeyEntry(alias, []byte(s.keyPassword))
		if err == nil {
			identity.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		}
		for _, c := range entry.CertificateChain {
			identity.Certificate = append(identity.Certificate, c.Content)
		}
		return identity, err
	}
	return identity, errors.New("it holds no private key")
}
