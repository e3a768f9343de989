package postgres

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

// From 1970 to 2000, where PostgreSQL counts from.
const (
	epochDays   = 10957
	epochMicros = epochDays * scalar.MicrosPerDay
)

var errInfinite = errors.New("it is infinity, which no other system has; select it as text, or with nullif")

// newParser returns a parser of the binary form, which no setting of the session changes, or else of the text.
func newParser(t table.Type) (_ scalar.Parser, format int16) {
	integer := func(value []byte) (n int64) {
		n = int64(int8(value[0]))
		for _, b := range value[1:] {
			n = n<<8 | int64(b)
		}
		return n
	}
	since2000 := func(offset, infinity int64) scalar.Parser {
		return func(b *table.Builder, value []byte) error {
			n := integer(value)
			if n > infinity-offset || n < -infinity {
				return errInfinite
			}
			b.Int(n + offset)
			return nil
		}
	}
	plainly := func(parse func(b *table.Builder, value []byte)) scalar.Parser {
		return func(b *table.Builder, value []byte) error {
			parse(b, value)
			return nil
		}
	}
	switch t.ID {
	case table.SmallInt, table.Int, table.BigInt, table.Time:
		return plainly(func(b *table.Builder, value []byte) { b.Int(integer(value)) }), 1
	case table.Float:
		return plainly(func(b *table.Builder, value []byte) {
			b.Float(float64(math.Float32frombits(binary.BigEndian.Uint32(value))))
		}), 1
	case table.Double:
		return plainly(func(b *table.Builder, value []byte) { b.Float(math.Float64frombits(binary.BigEndian.Uint64(value))) }), 1
	case table.Bytes:
		return plainly((*table.Builder).Bytes), 1
	case table.Date:
		return since2000(epochDays, math.MaxInt32), 1
	case table.Timestamp, table.TimestampTZ:
		return since2000(epochMicros, math.MaxInt64), 1
	case table.Array:
		return arrayParser(scalar.NewParser(t.Fields[0].Type, scalar.Style{})), 0
	}
	parse := scalar.NewParser(t, scalar.Style{})
	if !t.Equal(unsized) {
		return parse, 0
	}
	return func(b *table.Builder, text []byte) error {
		if err := parse(b, text); err != nil {
			return fmt.Errorf("%w; in a query, cast it to a numeric(p,s) that holds it, or to text", err)
		}
		return nil
	}, 0
}

// arrayParser reads the text of an array that has one dimension.
func arrayParser(parse scalar.Parser) scalar.Parser {
	var element []byte
	return func(b *table.Builder, text []byte) error {
		if len(text) < 2 || text[0] != '{' || text[1] == '{' {
			return errors.New("the array has several dimensions or its own bounds; select it as text")
		}
		for rest := text[1:]; len(rest) > 1; rest = rest[1:] {
			quoted, inside := rest[0] == '"', false
			for element = element[:0]; len(rest) > 1 && (inside || rest[0] != ','); rest = rest[1:] {
				switch rest[0] {
				case '"':
					inside = !inside
					continue
				case '\\':
					rest = rest[1:]
				}
				element = append(element, rest[0])
			}
			if !quoted && string(element) == "NULL" {
				b.Children[0].Null()
			} else if err := parse(b.Children[0], element); err != nil || len(rest) == 0 {
				return errors.Join(err, errors.New("the array cannot be read"))
			}
		}
		b.Close()
		return nil
	}
}

// Select implements database.Conn.
func (c *Conn) Select(ctx context.Context, s database.Selection, to *database.Reader) error {
	sql := s.SQL(syntax, to.Table, "")
	now, err := c.DescribeQuery(ctx, sql) // the binary forms of another type would be misread
	if err != nil {
		return err
	}
	if !slices.EqualFunc(now, to.Table.Columns, func(a, b table.Column) bool { return a.Type.ID == b.Type.ID }) {
		return database.ErrChanged
	}
	parsers, formats := make([]scalar.Parser, len(now)), make([]int16, len(now))
	for i, column := range to.Table.Columns {
		parsers[i], formats[i] = newParser(column.Type)
	}
	result := c.pg.ExecParams(ctx, sql, nil, nil, nil, formats)
	for err == nil && result.NextRow() {
		err = readRow(result.Values(), parsers, to)
	}
	if err != nil {
		_ = c.pg.Conn().Close() // the rest of the result is still on its way
	}
	if _, closeErr := result.Close(); err != nil || closeErr != nil {
		return cmp.Or(err, c.explain(ctx, closeErr))
	}
	return to.Flush()
}

func readRow(values [][]byte, parsers []scalar.Parser, to *database.Reader) error {
	size := 0
	for i, value := range values {
		if size += len(value) + 4; value == nil {
			to.Columns[i].Null()
		} else if err := parsers[i](to.Columns[i], value); err != nil {
			if err := to.Unreadable(i, err); err != nil {
				return err
			}
		}
	}
	return to.EndRow(size)
}
