// Package postgres talks to PostgreSQL.
package postgres

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"nexus/plugins/internal/database"
	"nexus/sdk"
)

// Conn is a connection. It implements database.Conn.
type Conn struct {
	endpoint *database.Endpoint
	pg       *pgconn.PgConn
	buffer   []byte
}

// Dial connects. Only the job decides how: no PG variable or file of the machine has a say.
func Dial(ctx context.Context, e *database.Endpoint) (*Conn, error) {
	secure, err := e.TLSConfig()
	if err != nil {
		return nil, err
	}
	config, err := pgconn.ParseConfig("host=localhost sslmode=disable passfile='' target_session_attrs=any")
	if err != nil {
		return nil, sdk.Permanent(err)
	}
	host, portText, _ := net.SplitHostPort(e.Address)
	port, _ := strconv.ParseUint(portText, 10, 16)
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = host, uint16(port), secure, nil
	config.Database, config.User, config.Password, config.ConnectTimeout = e.Database, e.User, string(e.Password), e.ConnectTimeout
	if e.PlainAllowed() {
		config.Fallbacks = []*pgconn.FallbackConfig{{Host: host, Port: config.Port}}
	}
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return e.Watched(conn, func(ctx context.Context) {
			if other, err := pgconn.ConnectConfig(ctx, config); err == nil {
				_ = other.Close(ctx)
			}
		}), nil
	}
	config.RuntimeParams = map[string]string{"application_name": e.Name, "client_encoding": "UTF8", "DateStyle": "ISO", "options": e.Session, "search_path": e.Schema}
	maps.DeleteFunc(config.RuntimeParams, func(_, value string) bool { return value == "" })
	c := &Conn{endpoint: e}
	if c.pg, err = connect(ctx, config); err != nil {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || strings.Contains(err.Error(), "x509: ") {
			return nil, &database.ServerError{Message: err.Error() + "; name the authority's PEM file in sslrootcert"}
		}
		return nil, c.explain(ctx, err)
	}
	if err := c.Exec(ctx, "SET extra_float_digits = 3; SET standard_conforming_strings = on"); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// connect gives the tries with and without TLS one time limit, and one error where the network fails both.
func connect(ctx context.Context, config *pgconn.Config) (*pgconn.PgConn, error) {
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("no answer within %v", config.ConnectTimeout)
	}
	if cause, ok := errors.AsType[*net.OpError](err); ok && cause.Op == "dial" {
		return nil, cause
	}
	return conn, err
}

// Close implements database.Conn.
func (c *Conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx)
}

// Syntax implements database.Conn.
func (c *Conn) Syntax() *database.Syntax { return syntax }

var advice = map[string]string{"28P01": "check username and password", "28000": "check username and pg_hba.conf", "3D000": "check the database in url"}

func (c *Conn) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return cmp.Or(context.Cause(ctx), error(&database.LostError{Address: c.endpoint.Address, Cause: err}))
	}
	refusal := &database.ServerError{Code: e.Code, Message: e.Message}
	switch class := e.Code[:2]; {
	case e.Code == "23505":
		refusal.Failure = database.Duplicate
	case slices.Contains([]string{"22", "23", "54", "P0"}, class): // data, constraints, limits, triggers
		refusal.Failure = database.BadValue
	case slices.Contains([]string{"08", "40", "57"}, class), e.Code == "53300", e.Code == "25P03":
		refusal.Failure = database.Passing
	case advice[e.Code] != "":
		refusal.Message += "; " + advice[e.Code]
	}
	return refusal
}

// Exec implements database.Conn.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	if database.Rehearsed(ctx, sql) {
		return nil
	}
	return c.explain(ctx, c.pg.Exec(ctx, sql).Close())
}

// Texts implements database.Conn.
func (c *Conn) Texts(ctx context.Context, sql string) ([][]string, error) {
	result := c.pg.ExecParams(ctx, sql, nil, nil, nil, nil).Read()
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, value := range row {
			rows[i] = append(rows[i], string(value))
		}
	}
	return rows, c.explain(ctx, result.Err)
}
