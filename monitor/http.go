package monitor

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"nexus/engine"
)

//go:embed page
var embedded embed.FS

// Listen opens an address such as 8080, :8080 or 0.0.0.0:8080. Without a host, it is on loopback.
func Listen(address string) (net.Listener, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	return net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
}

// Serve answers on a listener until the server is closed. No request changes anything.
func (m *Monitor) Serve(listener net.Listener) *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	page, _ := fs.Sub(embedded, "page") // the name is valid
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(page))
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, m.View()) })
	routes.HandleFunc("GET /health", m.health)

	local := isLoopback(listener.Addr().String())
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if local && !isLoopback(r.Host) { // a web site could point its own name at loopback, and read the job
			http.Error(w, "this job answers only as localhost; give --http a host to serve others", http.StatusForbidden)
			return
		}
		routes.ServeHTTP(w, r)
	})
	go func() { _ = server.Serve(listener) }() // it ends when it is closed
	return server
}

func isLoopback(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func (m *Monitor) health(w http.ResponseWriter, _ *http.Request) {
	s, code := m.job.Status(m.stuckAfter), http.StatusOK
	if s.Phase == engine.Stuck {
		code = http.StatusServiceUnavailable
	}
	reply(w, code, struct {
		Phase  engine.Phase `json:"phase"`
		Reason string       `json:"reason,omitempty"`
		Lag    *float64     `json:"lagSeconds,omitempty"`
	}{s.Phase, s.Reason, s.Lag})
}

func reply[T any](w http.ResponseWriter, code int, body T) {
	data, err := json.Marshal(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	fmt.Fprintf(w, "%s\n", data)
}
