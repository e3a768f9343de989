package clickhouse

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"nexus/plugins/internal/database"
)

// httpTransport needs no handshake, unlike clickhouse-go's, which servers before 23.6 refuse.
type httpTransport struct {
	*endpoint
	client *http.Transport
}

func newHTTPTransport(e *endpoint) *httpTransport {
	const idleConnections, idleTime, bufferSize = 64, 2 * time.Second, 256 << 10 // a server may close them after 3 seconds
	return &httpTransport{e, &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return e.dial(ctx) },
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: idleTime, WriteBufferSize: bufferSize, DisableCompression: true,
	}}
}

func (h *httpTransport) close() { h.client.CloseIdleConnections() }

// tail keeps the end of a response, where the server puts an error that comes after the status.
type tail struct{ kept []byte }

const tailSize = 32 << 10

func (t *tail) Write(data []byte) (int, error) {
	if t.kept = append(t.kept, data[max(0, len(data)-tailSize):]...); len(t.kept) > 2*tailSize {
		t.kept = append(t.kept[:0], t.kept[len(t.kept)-tailSize:]...)
	}
	return len(data), nil
}

// post hands a response to read, which must take all of it.
func (h *httpTransport) post(ctx context.Context, settings map[string]string, content io.Reader, size int64, read func(io.Reader) error) error {
	parameters := url.Values{}
	for name, value := range settings {
		parameters.Set(name, value)
	}
	if h.Database != "" {
		parameters.Set("database", h.Database)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+h.Address+"/?"+parameters.Encode(), content)
	if err != nil {
		return err
	}
	request.ContentLength = size
	request.SetBasicAuth(h.User, string(h.Password))
	request.Header.Set("User-Agent", "nexus")
	response, err := h.client.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	end := new(tail)
	answer := io.TeeReader(response.Body, end)
	if response.StatusCode == http.StatusOK {
		if err = read(answer); err == nil || errors.Is(err, errStopped) {
			return err
		}
	}
	_, _ = io.CopyN(io.Discard, answer, tailSize) // whatever arrives may explain the failure
	if exception := exceptionIn(end.kept); exception != nil || err != nil {
		return cmp.Or(exception, err)
	}
	err = fmt.Errorf("%s: %.200s", response.Status, strings.TrimSpace(string(end.kept)))
	if response.StatusCode >= http.StatusInternalServerError {
		return err
	}
	return &database.ServerError{Message: fmt.Sprintf("%s answers %v; for a native port, write tcp://%[1]s", h.Address, err)}
}

// noException reads the answer to a statement, whose status may have been sent before it failed.
func noException(answer io.Reader) error {
	end := new(tail)
	_, err := io.Copy(end, answer)
	return cmp.Or(exceptionIn(end.kept), err)
}

func (h *httpTransport) exec(ctx context.Context, sql string, settings map[string]string) error {
	return h.post(ctx, settings, strings.NewReader(sql), int64(len(sql)), noException)
}

func (h *httpTransport) insert(ctx context.Context, sql string, settings map[string]string, b *Block, stored *pieces) error {
	settings["query"] = sql + " FORMAT Native"
	content, size := b.native(stored)
	return h.post(ctx, settings, content, size, noException)
}

func (h *httpTransport) query(ctx context.Context, sql string, each blockReader) error {
	sql += " FORMAT Native"
	return h.post(ctx, nil, strings.NewReader(sql), int64(len(sql)), func(answer io.Reader) error {
		r := bufio.NewReaderSize(answer, 64<<10)
		for {
			columns, err := binary.ReadUvarint(r)
			if err == io.EOF { //nolint:errorlint // only the clean end counts
				return nil
			}
			rows, rowsErr := binary.ReadUvarint(r)
			if err = cmp.Or(err, rowsErr); err == nil {
				err = each(r, columns, rows, false)
			}
			if err != nil {
				return err
			}
		}
	})
}
