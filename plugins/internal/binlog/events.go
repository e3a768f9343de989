package binlog

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/serialization"
	"github.com/klauspost/compress/zstd"

	"nexus/plugins/internal/mysql"
)

// Query is a statement, with what its session had set.
type Query struct {
	Text, database, status []byte
}

func (q *Query) decode(kind byte, body []byte) (err error) {
	const fixedPart, loadPart = 13, 13
	rest := body[fixedPart:]
	if kind == loadQueryEvent {
		rest = rest[loadPart:]
	}
	statusSize, nameSize := int(binary.LittleEndian.Uint16(body[11:])), int(body[8])
	q.status, q.database, q.Text = rest[:statusSize], rest[statusSize:][:nameSize], rest[statusSize+nameSize+1:]
	if kind == compressedQueryEvent {
		q.Text, err = protocol.DecompressMariadbData(q.Text)
	}
	return err
}

// session reads the first status variables, which servers write in a fixed order.
func (q *Query) session() (sqlMode uint64, clientCollation uint16) {
	const flags, mode, autoIncrement, charset, catalog = 0, 1, 3, 4, 6
	for rest := q.status; len(rest) > 1; {
		switch value := rest[1:]; {
		case (rest[0] == flags || rest[0] == autoIncrement) && len(value) >= 4:
			rest = value[4:]
		case rest[0] == mode && len(value) >= 8:
			sqlMode, rest = binary.LittleEndian.Uint64(value), value[8:]
		case rest[0] == catalog && len(value) > int(value[0]):
			rest = value[1+value[0]:]
		case rest[0] == charset && len(value) >= 2:
			return sqlMode, binary.LittleEndian.Uint16(value)
		default:
			return sqlMode, 0
		}
	}
	return sqlMode, 0
}

// Parse reads a statement as its session did.
func (s *Server) Parse(ctx context.Context, q *Query) (*mysql.Statement, error) {
	const realAsFloat, ansiQuotes, noEscapes, strict = 1, 1 << 2, 1 << 20, 3 << 21
	mode, collation := q.session()
	text := string(q.Text)
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) && collation != 0 {
		encoding, err := s.Encoding(ctx, uint64(collation))
		if err != nil {
			return nil, err
		}
		if convert := s.converter(ctx, encoding.Charset); convert != nil {
			converted, err := convert(nil, q.Text)
			if text = string(converted); err != nil {
				return nil, err
			}
		}
	}
	return mysql.Parse(text, mysql.Context{
		Database: string(q.database), MariaDB: s.MariaDB, Fold: s.FoldsNames,
		ANSIQuotes: mode&ansiQuotes != 0, NoEscapes: mode&noEscapes != 0, RealAsFloat: mode&realAsFloat != 0, Strict: mode&strict != 0,
	}), nil
}

// decodeTagged reads the first fields of a GTID with a tag.
func decodeTagged(body []byte) (gtid, error) {
	source, number, tag := &serialization.FieldIntFixed{Length: 16}, &serialization.FieldIntVar{}, &serialization.FieldString{}
	message := serialization.Message{Format: serialization.Format{Fields: []serialization.Field{
		{Name: "flags", Type: &serialization.FieldIntFixed{Length: 1}}, {Name: "source", Type: source}, {Name: "number", Type: number}, {Name: "tag", Type: tag},
	}}}
	if err := serialization.Unmarshal(body, &message); err != nil {
		return gtid{}, fmt.Errorf("%w: %w", mysql.ErrMalformed, err)
	}
	return gtid{source: [16]byte(source.Value), number: number.Value, tag: tag.Value}, nil
}

// payload unpacks a compressed transaction one event at a time.
type payload struct {
	events  io.Reader
	decoder *zstd.Decoder
}

func (p *payload) open() bool { return p.events != nil }

func (p *payload) start(body []byte) (err error) {
	const compressionField, zstdCompression = 2, 0
	compressed := true
	for body[0] != 0 {
		value, rest := mysql.CutCounted(body[1:])
		compressed, body = compressed && (body[0] != compressionField || value[0] == zstdCompression), rest
	}
	if p.events = bytes.NewReader(body[1:]); !compressed {
		return nil
	}
	if p.decoder == nil {
		if p.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
			return err
		}
	}
	err = p.decoder.Reset(p.events)
	p.events = p.decoder
	return err
}

// next returns nil at the end.
func (p *payload) next() ([]byte, error) {
	const largestEvent = 1 << 30
	var header [headerSize]byte
	_, err := io.ReadFull(p.events, header[:])
	if errors.Is(err, io.EOF) {
		p.close()
		return nil, nil
	}
	size := binary.LittleEndian.Uint32(header[9:])
	if err == nil && size >= headerSize && size <= largestEvent {
		raw := make([]byte, size)
		if _, err = io.ReadFull(p.events, raw[copy(raw, header[:]):]); err == nil {
			return raw, nil
		}
	}
	return nil, errors.Join(mysql.ErrMalformed, err)
}

func (p *payload) close() { p.events = nil }
