package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
	chgo "github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// nativeTransport sends statements and inserts through clickhouse-go. That hands results out only row by
// row, so they are read through ch-go, its protocol layer.
type nativeTransport struct {
	*endpoint
	writers driver.Conn
	readers chan *ch.Client
	// revision is that of the readers' protocol, or 0 for the newest.
	revision atomic.Int32
}

// ch-go leaves the client's description out of a query below the revision 54420, where servers expect it
// from 54032 on. So with an old server it must speak the revision before that.
const undescribedRevision = 54031

func newNativeTransport(e *endpoint) (*nativeTransport, error) {
	const connections, noLimit = 64, 365 * 24 * time.Hour
	writers, err := chgo.Open(&chgo.Options{
		Addr: e.hosts[:1], Auth: chgo.Auth{Database: e.Database, Username: e.User, Password: string(e.Password)},
		DialContext: func(ctx context.Context, _ string) (net.Conn, error) { return e.dial(ctx) },
		DialTimeout: e.ConnectTimeout * time.Duration(len(e.hosts)), ReadTimeout: noLimit, MaxOpenConns: connections, MaxIdleConns: connections,
		MaxCompressionBuffer: 1 << 20,
	})
	return &nativeTransport{endpoint: e, writers: writers, readers: make(chan *ch.Client, connections)}, err
}

func (n *nativeTransport) close() {
	for _ = n.writers.Close(); len(n.readers) > 0; { // nothing is in flight
		_ = (<-n.readers).Close()
	}
}

func nativeError(err error) error {
	if e, ok := errors.AsType[*chgo.Exception](err); ok {
		return refusal(fmt.Sprint(e.Code), e.Message)
	}
	if e, ok := errors.AsType[*ch.Exception](err); ok {
		return refusal(fmt.Sprint(int(e.Code)), e.Message)
	}
	return err
}

func withSettings(ctx context.Context, settings map[string]string) context.Context {
	typed := chgo.Settings{}
	for name, value := range settings {
		typed[name] = value
		if n, err := strconv.Atoi(value); err == nil { // an old server takes only numbers
			typed[name] = n
		}
	}
	return chgo.Context(ctx, chgo.WithSettings(typed))
}

func (n *nativeTransport) exec(ctx context.Context, sql string, settings map[string]string) error {
	return nativeError(n.writers.Exec(withSettings(ctx, settings), sql))
}

// encoded hands a column that is already in the Native format to the driver.
type encoded struct {
	BlockColumn
	of     *Block
	stored *pieces
}

func (c encoded) Type() proto.ColumnType      { return proto.ColumnType(c.BlockColumn.Type) }
func (c encoded) Rows() int                   { return c.of.Rows }
func (c encoded) WriteColumn(w *proto.Writer) { w.ChainBuffer(c.EncodeColumn) }

func (c encoded) EncodeColumn(b *proto.Buffer) {
	var err error
	if b.Buf, err = c.of.appendColumn(b.Buf, &c.BlockColumn); err != nil {
		c.stored.failure.Store(&err)
		panic(err) // an encoder has no other way to fail; the driver recovers, and closes the connection
	}
}

func (n *nativeTransport) insert(ctx context.Context, sql string, settings map[string]string, b *Block, stored *pieces) error {
	input := make(proto.Input, len(b.Columns))
	for i, c := range b.Columns {
		input[i] = proto.InputColumn{Name: c.Name, Data: encoded{c, b, stored}}
	}
	return nativeError(n.writers.(driver.InputInserter).InsertInput(withSettings(ctx, settings), sql, input))
}

// DecodeResult implements proto.Result.
func (each blockReader) DecodeResult(r *proto.Reader, version int, b proto.Block) error {
	return each(r, uint64(b.Columns), uint64(b.Rows), proto.FeatureCustomSerialization.In(version))
}

func (n *nativeTransport) reader(ctx context.Context) (*ch.Client, error) {
	for {
		select {
		case idle := <-n.readers:
			if idle.Ping(ctx) == nil {
				return idle, nil
			}
			_ = idle.Close() // it is broken anyway
			continue
		default:
		}
		conn, err := n.dial(ctx)
		if err != nil {
			return nil, err
		}
		revision := int(n.revision.Load())
		client, err := ch.Connect(ctx, conn, ch.Options{
			Database: n.Database, User: n.User, Password: string(n.Password), ClientName: "nexus",
			ProtocolVersion: revision, HandshakeTimeout: n.ConnectTimeout,
		})
		if err == nil && (revision != 0 || proto.FeatureClientWriteInfo.In(client.ServerInfo().Revision)) {
			return client, nil
		}
		if _ = conn.Close(); err != nil {
			return nil, err
		}
		n.revision.Store(undescribedRevision)
	}
}

func (n *nativeTransport) query(ctx context.Context, sql string, each blockReader) error {
	client, err := n.reader(ctx)
	if err != nil {
		return nativeError(err)
	}
	err = client.Do(ctx, ch.Query{Body: sql, Result: each, OnResult: func(context.Context, proto.Block) error { return nil }})
	if err == nil {
		select {
		case n.readers <- client:
			return nil
		default:
		}
	}
	_ = client.Close() // the query's error says more
	return nativeError(err)
}
