package binlog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/mysql"
)

// Kind is the kind of an Event.
type Kind uint8

// The kinds.
const (
	// Boundary says that the stream is between transactions, at a new Position.
	Boundary Kind = iota + 1
	// Changed is rows of one table.
	Changed
	// Ran is a statement other than BEGIN and COMMIT.
	Ran
	// Prepared ends the first phase of an XA transaction.
	Prepared
)

// Event is something in the binlog that a reader acts on. It lasts until the next one.
type Event struct {
	Kind Kind
	// Time is in seconds since 1970, and Offset is where the event ends in its file.
	Time, Offset int64
	Rows         Rows
	Query        Query
	// OnePhase says that a Prepared transaction is committed too.
	OnePhase bool
}

// Stream turns the server's events into those of this package, and tracks the position.
type Stream struct {
	// Blocks delivers the server's events. Hand each to Take, then call Next until it returns nil.
	Blocks <-chan Block
	Close  func()

	server *Server
	block  Block
	event  Event
	tables map[uint64]*TableMap
	// at is the last boundary, and offset the end of the last event.
	at, skipTo Position
	offset     int64
	gtids      *gtidSet
	current    gtid
	// origin is the id of the server that wrote the last event.
	origin uint32
	// open says that a transaction has started, begun that it lasts until a COMMIT, and ending that it is over.
	open, begun, ending, sawTransaction bool
	preparing, checksummed              bool
	payload                             payload
}

// Take starts on the next block.
func (s *Stream) Take(b Block) { s.block = b }

// Position returns the last boundary.
func (s *Stream) Position() Position {
	at := s.at
	if at.GTIDs = nil; s.gtids != nil {
		at.GTIDs = new(s.gtids.String())
	}
	return at
}

// Place is Position without the GTIDs, and costs nothing.
func (s *Stream) Place() Position { return Position{File: s.at.File, Offset: s.at.Offset} }

// Inside reports whether a transaction has started since the last boundary.
func (s *Stream) Inside() bool { return s.open }

// Preparing reports whether the current transaction is the first phase of an XA transaction.
func (s *Stream) Preparing() bool { return s.preparing }

// Transaction names the current transaction by its GTID. It is empty without GTIDs.
func (s *Stream) Transaction() fmt.Stringer { return s.current }

// The types of events.
const (
	queryEvent, rotateEvent, formatEvent, xidEvent, loadQueryEvent, tableMapEvent = 2, 4, 15, 16, 18, 19
	writeV1, deleteV1, incidentEvent, heartbeatEvent, writeV2, deleteV2           = 23, 25, 26, 27, 30, 32
	gtidEvent, anonymousEvent, previousGTIDsEvent, prepareEvent                   = 33, 34, 35, 38
	partialUpdateEvent, payloadEvent, taggedGTIDEvent                             = 39, 40, 42
	mariaGTIDEvent, compressedQueryEvent, compressedWriteV1, compressedDeleteV2   = 162, 165, 166, 171

	headerSize = 19
)

// Next returns the next event, or nil when the block is used up.
func (s *Stream) Next() (_ *Event, err error) {
	defer mysql.Recover(&err)
	for e := &s.event; ; {
		var raw []byte
		switch e.Kind = 0; {
		case s.ending:
			s.end()
			e.Kind = Boundary
		case s.payload.open():
			if raw, err = s.payload.next(); raw != nil {
				err = s.decode(raw[4], raw[headerSize:])
			}
		case len(s.block.events) == 0:
			return nil, s.block.err
		default:
			raw, s.block.events = s.block.events[0], s.block.events[1:]
			err = s.unwrap(raw)
		}
		if err != nil {
			return nil, err
		}
		if e.Kind != 0 && (s.skipTo.File != s.at.File || s.offset >= s.skipTo.Offset && (s.offset > s.skipTo.Offset || e.Kind == Boundary)) {
			return e, nil
		}
	}
}

func (s *Stream) end() {
	if s.open && s.gtids != nil {
		s.gtids.add(s.current)
	}
	if mostKept := 4096; len(s.tables) > mostKept { // a server gives a table a new id whenever it opens it again
		clear(s.tables)
	}
	s.payload.close()
	s.at.Offset, s.current = s.offset, gtid{}
	s.sawTransaction = s.sawTransaction || s.open
	s.open, s.begun, s.ending = false, false, false
}

func (s *Stream) unwrap(raw []byte) error {
	const checksumSize = 4
	le, kind := binary.LittleEndian, raw[4]
	if kind == formatEvent {
		s.checksummed = raw[len(raw)-checksumSize-1] == 1
	}
	if end := len(raw) - checksumSize; s.checksummed {
		// A file's first event is changed after its checksum is made.
		if kind != formatEvent && crc32.ChecksumIEEE(raw[:end]) != le.Uint32(raw[end:]) {
			return fmt.Errorf("the binlog event after %s has a wrong checksum", s.at)
		}
		raw = raw[:end]
	}
	// An offset has 32 bits, and a file with a huge transaction is longer than that.
	if low := le.Uint32(raw[13:]); low != 0 && (kind != formatEvent || s.offset == FirstOffset) {
		if step := int64(low - uint32(s.offset)); kind != heartbeatEvent || step < 1<<31 {
			s.offset += step
		}
	}
	s.origin = le.Uint32(raw[5:])
	if s.event.Offset = s.offset; kind != heartbeatEvent && le.Uint32(raw) != 0 {
		s.event.Time = int64(le.Uint32(raw))
	}
	return s.decode(kind, raw[headerSize:])
}

func (s *Stream) decode(kind byte, body []byte) (err error) {
	e := &s.event
	switch {
	case kind == tableMapEvent:
		s.mapTable(body)
	case kind >= writeV1 && kind <= deleteV1, kind >= writeV2 && kind <= deleteV2, kind == partialUpdateEvent,
		kind >= compressedWriteV1 && kind <= compressedDeleteV2:
		return s.decodeRows(kind, body)
	case kind == gtidEvent, kind == anonymousEvent, kind == taggedGTIDEvent, kind == mariaGTIDEvent:
		return s.begin(kind, body)
	case kind == queryEvent, kind == loadQueryEvent, kind == compressedQueryEvent:
		return s.decodeQuery(kind, body)
	case kind == xidEvent:
		s.ending = true
	case kind == prepareEvent:
		e.Kind, e.OnePhase, s.ending = Prepared, body[0] != 0, true
	case kind == payloadEvent:
		return s.payload.start(body)
	case kind == incidentEvent:
		return ForeignError{fmt.Errorf("the server says that its binlog lacks some changes after %s", s.at)}
	case kind == rotateEvent:
		if file := string(body[8:]); file != s.at.File || s.offset == 0 {
			// A server that crashed may have left the last transaction of a file unfinished.
			s.at.File, s.offset, s.open, s.ending = file, int64(binary.LittleEndian.Uint64(body)), false, true
			clear(s.tables)
		}
	case kind == previousGTIDsEvent && s.gtids == nil && s.server.HasGTIDs:
		s.gtids, s.ending = &gtidSet{}, true
		s.gtids.all, err = protocol.DecodeMysqlGTIDSet(body)
	case !s.open && s.offset != s.at.Offset:
		s.ending = true
	}
	return err
}

func (s *Stream) begin(kind byte, body []byte) (err error) {
	le := binary.LittleEndian
	s.open, s.begun, s.preparing, s.current = true, false, false, gtid{}
	switch kind {
	case gtidEvent:
		s.current = gtid{source: [16]byte(body[1:]), number: int64(le.Uint64(body[17:]))}
	case taggedGTIDEvent:
		s.current, err = decodeTagged(body)
	case mariaGTIDEvent:
		const standalone, preparedXA = 1, 64
		s.current = gtid{number: int64(le.Uint64(body)), domain: le.Uint32(body[8:]), server: s.origin}
		s.begun, s.preparing = body[12]&standalone == 0, body[12]&preparedXA != 0
	default:
		s.gtids = nil
	}
	return err
}

func (s *Stream) decodeQuery(kind byte, body []byte) error {
	q := &s.event.Query
	if err := q.decode(kind, body); err != nil {
		return err
	}
	switch s.open = true; {
	case string(q.Text) == "BEGIN":
		s.begun = true
	case string(q.Text) == "COMMIT":
		s.ending = true
	case bytes.HasPrefix(q.Text, []byte("XA START")):
		s.begun, s.preparing = true, true
	default:
		s.event.Kind, s.ending = Ran, !s.begun || string(q.Text) == "ROLLBACK"
	}
	return nil
}
