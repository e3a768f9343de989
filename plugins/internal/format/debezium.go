package format

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// debeziumTypes reads Debezium's own spellings: dates and times as counts, and decimals as base64.
// Their unit and scale are in the schema that a message may carry.
type debeziumTypes struct {
	scanner *jsonScanner
	schema  []byte
	byName  map[string]debeziumField
}

type debeziumField struct {
	Field, Name string
	Parameters  struct{ Scale string }
	Fields      []debeziumField
}

// debeziumNanos gives the nanoseconds in the unit of each type of time.
var debeziumNanos = map[string]int64{
	"io.debezium.time.Time": 1e6, "io.debezium.time.MicroTime": 1e3, "io.debezium.time.NanoTime": 1,
	"io.debezium.time.Timestamp": 1e6, "io.debezium.time.MicroTimestamp": 1e3, "io.debezium.time.NanoTimestamp": 1,
	"org.apache.kafka.connect.data.Time": 1e6, "org.apache.kafka.connect.data.Timestamp": 1e6,
}

func newDebeziumTypes(object *objectReader, t *table.Table) *debeziumTypes {
	d := &debeziumTypes{scanner: object.scanner}
	for i, c := range t.Columns {
		usual, name := object.fields[i].read, sdk.Fold(c.Name)
		object.fields[i].read = func(b *table.Builder) error {
			switch next := d.scanner.peek(); {
			case c.Type.ID == table.Decimal && next == '"':
				return d.decimal(b, d.byName[name])
			case c.Type.ID >= table.Date && !c.Type.Nested() && (next == '-' || next-'0' <= 9):
				return d.count(b, d.byName[name])
			}
			return usual(b)
		}
	}
	return d
}

func (d *debeziumTypes) learn(schema []byte) error {
	if bytes.Equal(schema, d.schema) {
		return nil
	}
	var envelope debeziumField
	if schema != nil {
		if err := json.Unmarshal(schema, &envelope); err != nil {
			return fmt.Errorf("the message's schema cannot be read: %w", err)
		}
	}
	d.schema, d.byName = bytes.Clone(schema), map[string]debeziumField{}
	if i := slices.IndexFunc(envelope.Fields, func(f debeziumField) bool { return f.Field == "after" }); i >= 0 {
		for _, f := range envelope.Fields[i].Fields {
			d.byName[sdk.Fold(f.Field)] = f
		}
	}
	return nil
}

func (d *debeziumTypes) decimal(b *table.Builder, f debeziumField) error {
	text, err := d.scanner.text()
	if err != nil {
		return err
	}
	parse := scalar.NewParser(b.Type, scalar.Style{})
	if f.Name != "org.apache.kafka.connect.data.Decimal" {
		if _, isNumber := scalar.SplitNumber(text); !isNumber {
			return mismatch(b.Type, text, "base64 has no scale without the message's schema; turn schemas on, or set decimal.handling.mode = string")
		}
		return parse(b, text)
	}
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	scale, scaleErr := strconv.Atoi(f.Parameters.Scale)
	if err != nil || scaleErr != nil || len(raw) == 0 || len(raw) > table.MaxPrecision {
		return mismatch(b.Type, text, "it is not a Kafka Connect decimal")
	}
	digits := new(big.Int).SetBytes(raw)
	if int8(raw[0]) < 0 {
		digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return parse(b, fmt.Appendf(nil, "%de%d", digits, -scale))
}

func (d *debeziumTypes) count(b *table.Builder, f debeziumField) error {
	// Without a schema the unit is taken from the size. Milliseconds up to the year 2128 would be
	// microseconds only in early 1970, and microseconds from 1978 on would be milliseconds after 9999.
	const surelyMillis, lastMillis, lastDay = 5e12, 253402300799999, 2932896
	text, err := d.scanner.word()
	if err != nil {
		return err
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	nanos, size := debeziumNanos[f.Name], max(n, -n)
	switch {
	case err != nil, size < 0, b.Type.ID == table.Date && size > lastDay:
		return mismatch(b.Type, text, "")
	case b.Type.ID == table.Date:
		b.Int(n)
		return nil
	case nanos != 0:
	case b.Type.ID == table.Time, size > lastMillis && size <= lastMillis*1000+999:
		nanos = 1e3
	case size < surelyMillis:
		nanos = 1e6
	case size > lastMillis:
		nanos = 1
	default:
		return mismatch(b.Type, text, "it could count milliseconds or microseconds; turn schemas on in the messages")
	}
	micros := n / 1000
	if nanos > 1 {
		micros = n * (nanos / 1000)
	}
	if nanos == 1 && n%1000 != 0 || nanos == 1e6 && size > lastMillis || b.Type.ID == table.Time && (micros < 0 || micros >= scalar.MicrosPerDay) {
		return mismatch(b.Type, text, "it is out of range, or finer than a microsecond")
	}
	b.Int(micros)
	return nil
}
