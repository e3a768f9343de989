package database

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"

	"nexus/sdk"
)

// TLSConfig returns nil if TLS is disabled. A root certificate is always checked against.
func (e *Endpoint) TLSConfig() (*tls.Config, error) {
	if e.TLS == TLSDisabled {
		return nil, nil
	}
	host, _, _ := net.SplitHostPort(e.Address)
	config := &tls.Config{ServerName: host, InsecureSkipVerify: e.TLS != TLSVerifyIdentity, MinVersion: tls.VersionTLS12}
	if e.RootCert != "" {
		pem, err := os.ReadFile(e.RootCert)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, sdk.Permanent(fmt.Errorf("sslrootcert: %w", cmp.Or(err, errors.New("the file has no PEM certificate"))))
		}
	}
	if e.Cert != "" {
		pair, err := tls.LoadX509KeyPair(e.Cert, cmp.Or(e.CertKey, e.Cert))
		if err != nil {
			return nil, sdk.Permanent(fmt.Errorf("sslcert and sslkey: %w", err))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if e.TLS == TLSVerifyCA || e.RootCert != "" && config.InsecureSkipVerify {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			chain := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				chain.Intermediates.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(chain)
			return err
		}
	}
	return config, nil
}

// PlainAllowed reports whether a server without TLS may be used.
func (e *Endpoint) PlainAllowed() bool { return e.TLS == TLSPreferred && e.RootCert == "" }
