// Package mysql talks to MySQL and MariaDB: connections, the layout of tables and the statements that
// change it, and rows in both directions.
package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/database"
	"nexus/sdk"
)

// Conn is a connection. It implements database.Conn.
type Conn struct {
	Endpoint *database.Endpoint
	MariaDB  bool
	// Version is 80402 for 8.4.2.
	Version int
	// FoldsNames says that the names of databases and tables have no letter case.
	FoldsNames bool

	client     *client.Conn
	socket     net.Conn
	packets    *Packets
	syntax     *database.Syntax
	ansiQuotes bool
	// utc says that the session shows a TIMESTAMP in UTC.
	utc, loadsFiles bool
	maxPacket       int
	buffer          []byte
	collations      map[string]bool
}

// Dial connects.
func Dial(ctx context.Context, e *database.Endpoint) (*Conn, error) {
	secure, err := e.TLSConfig()
	if err != nil {
		return nil, err
	}
	c := &Conn{Endpoint: e}
	if err = c.handshake(ctx, secure); err != nil && strings.Contains(err.Error(), "does not support TLS") {
		if !e.PlainAllowed() {
			return nil, sdk.Permanent(fmt.Errorf("%s has no TLS, which the URL requires; turn it on there, or write sslMode=DISABLED", e.Address))
		}
		err = c.handshake(ctx, nil)
	} else if _, refused := errors.AsType[*protocol.MyError](err); err != nil && !refused && e.PlainAllowed() && strings.Contains(err.Error(), "tls: ") {
		err = c.handshake(ctx, nil) // an old server may share no cipher with this client
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || err != nil && strings.Contains(err.Error(), "x509: ") {
		return nil, sdk.Permanent(fmt.Errorf("the certificate of %s is not trusted: %w; name its authority's PEM file in sslrootcert", e.Address, err))
	}
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if err := c.prepareSession(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) handshake(ctx context.Context, secure *tls.Config) (err error) {
	e := c.Endpoint
	ctx, cancel := context.WithTimeout(ctx, e.ConnectTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", e.Address)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	watched := e.Watched(socket, func(ctx context.Context) {
		// A whole login, because MySQL blocks a host that often breaks one off.
		if other := (&Conn{Endpoint: e}); other.handshake(ctx, secure) == nil {
			other.Close()
		}
	})
	dialed := func(context.Context, string, string) (net.Conn, error) { return watched, nil }
	c.socket = socket
	c.client, err = client.ConnectWithDialer(ctx, "tcp", e.Address, e.User, string(e.Password), e.Database, dialed, func(conn *client.Conn) error {
		conn.SetTLSConfig(secure)
		conn.SetAttributes(map[string]string{"program_name": e.Name})
		conn.UnsetCapability(protocol.CLIENT_QUERY_ATTRIBUTES)
		conn.UnsetCapability(protocol.CLIENT_DEPRECATE_EOF)
		return errors.Join(conn.SetCapability(protocol.CLIENT_LOCAL_FILES), conn.SetCollation("utf8mb4_general_ci"))
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer within %v", e.ConnectTimeout)
	}
	return err
}

// unwantedModes change how literals are read, or how values and tables are shown.
var unwantedModes = []string{
	"NO_BACKSLASH_ESCAPES", "PAD_CHAR_TO_FULL_LENGTH", "EMPTY_STRING_IS_NULL", "NO_TABLE_OPTIONS", "NO_FIELD_OPTIONS", "NO_KEY_OPTIONS",
	"ANSI", "ORACLE", "DB2", "MAXDB", "MSSQL", "POSTGRESQL", "MYSQL323", "MYSQL40", "",
}

func (c *Conn) prepareSession(ctx context.Context) error {
	if c.Endpoint.Session != "" {
		if err := c.Exec(ctx, "SET "+c.Endpoint.Session); err != nil {
			return fmt.Errorf("sessionVariables: %w", err)
		}
	}
	row, err := c.Row(ctx, "SELECT VERSION(), @@sql_mode, @@max_allowed_packet, @@local_infile, @@lower_case_table_names, "+
		"IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)")
	if err != nil {
		return err
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(row[0], "%d.%d.%d", &major, &minor, &patch) // an odd version counts as an old one
	c.Version, c.MariaDB = major*10000+minor*100+patch, strings.Contains(row[0], "MariaDB")
	modes := slices.DeleteFunc(strings.Split(row[1], ","), func(mode string) bool { return slices.Contains(unwantedModes, mode) })
	c.ansiQuotes = slices.Contains(modes, "ANSI_QUOTES")
	c.maxPacket, _ = strconv.Atoi(row[2])
	c.loadsFiles, c.FoldsNames, c.utc = row[3] == "1" && !c.Endpoint.NoLocalInfile, row[4] != "0", row[5] == "UTC" || row[5] == "+00:00"
	c.packets, c.syntax = &Packets{conn: c}, c.newSyntax()
	// A reader waits for as long as its sinks do, and the server must not hang up on it meanwhile.
	return c.Exec(ctx, "SET NAMES utf8mb4, autocommit = 1, net_write_timeout = 86400, sql_quote_show_create = 1, sql_mode = '"+
		strings.Join(append(modes, "STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO"), ",")+"'")
}

// UseUTC makes the session read and show every TIMESTAMP in UTC.
func (c *Conn) UseUTC(ctx context.Context) error {
	c.utc = true
	return c.Exec(ctx, "SET time_zone = '+00:00'")
}

// AvoidGapLocks lets writers of neighbouring keys work side by side, where the binlog's format allows it.
func (c *Conn) AvoidGapLocks(ctx context.Context) error {
	row, err := c.Row(ctx, "SELECT @@log_bin AND @@binlog_format = 'STATEMENT'")
	if err != nil || row[0] == "1" {
		return err
	}
	return c.Exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
}

// Close implements database.Conn.
func (c *Conn) Close() {
	const comQuit = "\x01\x00\x00\x00\x01" // without it, the server logs an aborted connection
	if c.client != nil {
		_ = c.socket.SetWriteDeadline(time.Now().Add(time.Second))
		_, _ = c.client.Write([]byte(comQuit))
	}
	_ = c.socket.Close()
}

// Syntax implements database.Conn.
func (c *Conn) Syntax() *database.Syntax { return c.syntax }

// Watch breaks the connection when ctx ends, until its result is called.
func (c *Conn) Watch(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.socket.Close() })
}

func (c *Conn) execute(ctx context.Context, sql string) (*protocol.Result, error) {
	defer c.Watch(ctx)()
	result, err := c.client.Execute(sql)
	return result, c.explain(ctx, err)
}

// Exec implements database.Conn.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	if database.Rehearsed(ctx, sql) {
		return nil
	}
	result, err := c.execute(ctx, sql)
	if err == nil {
		result.Close()
	}
	return err
}

// Texts implements database.Conn.
func (c *Conn) Texts(ctx context.Context, sql string) ([][]string, error) {
	result, err := c.execute(ctx, sql)
	if err != nil || result.Resultset == nil {
		return nil, err
	}
	defer result.Close()
	rows := make([][]string, len(result.RowDatas))
	for i, data := range result.RowDatas {
		for range result.Fields {
			text, _, n, err := protocol.LengthEncodedString(data)
			if err != nil {
				return nil, c.explain(ctx, err)
			}
			rows[i], data = append(rows[i], string(text)), data[n:]
		}
	}
	return rows, nil
}

// Row returns the first row of a result that has one.
func (c *Conn) Row(ctx context.Context, sql string) ([]string, error) {
	rows, err := c.Texts(ctx, sql)
	if err == nil && len(rows) == 0 {
		err = &database.ServerError{Message: sql + " returned nothing"}
	}
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// Variables returns the values of some of the server's settings, leaving out those that it does not have.
func (c *Conn) Variables(ctx context.Context, names ...string) (map[string]string, error) {
	rows, err := c.Texts(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('"+strings.Join(names, "','")+"')")
	values := map[string]string{}
	for _, row := range rows {
		values[row[0]] = row[1]
	}
	return values, err
}
