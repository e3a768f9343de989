package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"nexus/internal/testfiles"
	"nexus/internal/testserver"
	"nexus/internal/tier"
)

// The development server has no TLS, so a proxy before it asks for a certificate and a key.
func TestAPoolIsReachedWithTLSAndAnAPIKey(t *testing.T) {
	t.Parallel()
	const apiKey = "not-a-real-api-key"
	server := *sharedTemporal(t)
	plain := new(http.Protocols)
	plain.SetUnencryptedHTTP2(true)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: server.Address})
	forward.Transport, forward.FlushInterval, forward.ErrorLog = &http.Transport{Protocols: plain}, 0, log.New(io.Discard, "", 0)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+apiKey {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(trailersOnly{w}, r)
	}))
	front.EnableHTTP2, front.TLS, front.Config.ErrorLog = true, &tls.Config{ClientAuth: tls.RequireAnyClientCert}, forward.ErrorLog
	front.StartTLS()
	t.Cleanup(front.Close)
	key, err := x509.MarshalPKCS8PrivateKey(front.TLS.Certificates[0].PrivateKey)
	tier.Check(t, err)

	content := manyFiles(1, 5)
	content["job.conf"] = fromFiles + toFiles
	server.Address = front.Listener.Addr().String()
	p := newPool(newWorkspace(t, content), &server, 0)
	testfiles.Write(t, p.dir, files{
		"cert.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})),
		"key.pem":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	secure := []string{"--temporal-ca", "cert.pem", "--temporal-cert", "cert.pem", "--temporal-key", "key.pem", "--temporal-namespace", testserver.TemporalNamespace}
	p.submit(secure...).exits(1, "cannot reach Temporal", "TEMPORAL_API_KEY")
	p.env = []string{"TEMPORAL_API_KEY=" + apiKey, "NEXUS_POOL_KEY=" + strings.Repeat("k", 32)}
	p.submit().exits(1, "certificate")
	name := p.add(secure...)
	said := p.submit(secure...).exits(0, "5 written").stderr.String() + p.take(name).stop().stderr.String()
	if p.wrote(span(1, 5)); strings.Contains(said, apiKey) {
		t.Error(said)
	}
}

// trailersOnly keeps an error of gRPC, which has no body, in one frame.
type trailersOnly struct{ http.ResponseWriter }

func (trailersOnly) Flush() {}
