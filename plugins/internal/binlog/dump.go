package binlog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/sdk"
)

// FirstOffset is where the first event of a file starts.
const FirstOffset = 4

const (
	heartbeat = 200 * time.Millisecond
	// silence is how long a server that owes heartbeats may say nothing. It sends none while it
	// looks for a GTID in a large file.
	silence = 2 * time.Minute
)

// Block is the events that arrived together.
type Block struct {
	events [][]byte
	err    error
}

// Follow streams the binlog from a position, and waits at its end. Close the stream.
func (s *Server) Follow(ctx context.Context, from Position, serverID uint32) (*Stream, error) {
	endpoint := *s.Endpoint
	if endpoint.SocketTimeout == 0 {
		endpoint.SocketTimeout = silence
	}
	conn, err := mysql.Dial(ctx, &endpoint)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	blocks := make(chan Block, 1)
	stream := &Stream{Blocks: blocks, server: s, at: from, tables: map[uint64]*TableMap{}}
	stream.Close = func() {
		cancel()
		for range blocks { // waits for the receiver to end
		}
		stream.payload.close()
	}
	conn.Watch(ctx)
	packets, err := stream.request(ctx, conn, serverID)
	if err != nil {
		cancel()
		return nil, err
	}
	go receive(ctx, packets, blocks)
	return stream, nil
}

// request asks for the binlog. With the server id 0, the server ends it at the present.
func (s *Stream) request(ctx context.Context, conn *mysql.Conn, serverID uint32) (_ *mysql.Packets, err error) {
	const understandsGTIDs, throughGTIDs = 4, 4
	// A UUID of its own keeps MySQL from ending another reader that has the same server id.
	setup := fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @master_heartbeat_period = %d, "+
		"@source_heartbeat_period = %[1]d, @slave_uuid = '%s', @replica_uuid = '%[2]s', @mariadb_slave_capability = %d", heartbeat, uuid.New(), understandsGTIDs)
	from := s.at
	s.at.Server = s.server.Identity
	if from.GTIDs != nil && s.server.HasGTIDs {
		if s.gtids, err = parseGTIDs(*from.GTIDs, conn.MariaDB); err != nil {
			return nil, sdk.Permanent(err)
		}
	}
	le := binary.LittleEndian
	var command []byte
	switch {
	case s.gtids == nil, conn.MariaDB && *from.GTIDs == "":
		if s.skipTo = from; from.Offset > math.MaxUint32 {
			from.Offset = FirstOffset
		}
		command = append(le.AppendUint32(le.AppendUint16(le.AppendUint32([]byte{protocol.COM_BINLOG_DUMP}, uint32(from.Offset)), 0), serverID), from.File...)
	case conn.MariaDB:
		setup += ", @slave_connect_state = '" + s.gtids.String() + "'"
		command = le.AppendUint32(le.AppendUint16(le.AppendUint32([]byte{protocol.COM_BINLOG_DUMP}, FirstOffset), 0), serverID)
		s.at.File, s.at.Offset = "", 0
	default:
		set := s.gtids.all.Encode()
		command = le.AppendUint32(le.AppendUint32(le.AppendUint16([]byte{protocol.COM_BINLOG_DUMP_GTID}, throughGTIDs), serverID), 0)
		command = append(le.AppendUint32(le.AppendUint64(command, FirstOffset), uint32(len(set))), set...)
		s.at.File, s.at.Offset = "", 0
	}
	if err := conn.Exec(ctx, setup); err != nil {
		return nil, err
	}
	return conn.Command(ctx, command)
}

func receive(ctx context.Context, packets *mysql.Packets, blocks chan<- Block) {
	defer close(blocks)
	packets.Keep = true
	for size := 0; ; {
		block := Block{events: make([][]byte, 0, size+size/4)}
		for more := true; more; more = block.err == nil && packets.Ready() {
			var payload []byte
			if payload, block.err = packets.Next(ctx); block.err == nil {
				block.events = append(block.events, payload[1:])
			}
		}
		select {
		case blocks <- block:
		case <-ctx.Done():
			return
		}
		if size = len(block.events); block.err != nil {
			return
		}
	}
}

// Scan visits the events from a position to the present, or until visit returns false.
func (s *Server) Scan(ctx context.Context, from Position, visit func(*Stream, *Event) (more bool, err error)) error {
	stream, err := s.Follow(ctx, from, 0)
	if err != nil {
		return err
	}
	defer stream.Close()
	for block := range stream.Blocks {
		for stream.Take(block); ; {
			event, err := stream.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return s.Explain(ctx, from, err)
			}
			if event == nil {
				break
			}
			if more, err := visit(stream, event); err != nil || !more {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

// Explain words the error that ended a stream which had got to a position.
func (s *Server) Explain(ctx context.Context, at Position, err error) error {
	const sameServerID = 4052
	switch {
	case errors.Is(err, io.EOF):
		return &database.LostError{Address: s.Endpoint.Address, Cause: errors.New("the server ended the binlog stream")}
	case mysql.IsCode(err, sameServerID):
		return sdk.Permanent(fmt.Errorf("%w; give each job a server-id of its own, or leave the option out", err))
	case !mysql.IsCode(err, protocol.ER_MASTER_FATAL_ERROR_READING_BINLOG):
		return err
	}
	if at.Server == s.Identity && at.File != "" {
		if checked := s.checkFile(ctx, at); checked != nil {
			return checked
		}
	}
	return ForeignError{fmt.Errorf("the server cannot send its binlog from %s: %w", at, err)}
}
