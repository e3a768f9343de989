package format

import (
	"bytes"
	"errors"
	"fmt"

	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

// The formats of messages.
const (
	JSON     = "json"
	Text     = "text"
	Avro     = "avro"
	Canal    = "canal_json"
	Debezium = "debezium_json"
	Maxwell  = "maxwell_json"
)

// MessageOptions say how a row is spelled in a message.
type MessageOptions struct {
	sdk.Written
	Format    string      `option:"format" default:"json" enum:"json,text,avro,canal_json,debezium_json,maxwell_json" doc:"The format of a message. The last three carry updates and deletes."`
	Delimiter string      `option:"field.delimiter" alias:"field_delimiter" default:"," doc:"Between the fields of a text message."`
	Avro      AvroOptions `inline:"true"`
}

// Changelog reports whether the format carries updates and deletes.
func (o *MessageOptions) Changelog() bool {
	return o.Format != JSON && o.Format != Text && o.Format != Avro
}

// Check reports options that are wrong or have no use.
func (o *MessageOptions) Check(env sdk.Env) error {
	if o.Has("field.delimiter") && o.Format != Text {
		env.Warn(o.At("field.delimiter").Warnf(`"field.delimiter" has no effect on %s messages`, o.Format))
	}
	for _, option := range sdk.Listed[AvroOptions](o.Written) {
		if o.Format != Avro {
			env.Warn(o.At(option).Warnf("%q has no effect on %s messages", option, o.Format))
		}
	}
	if o.Delimiter == "" {
		return o.At("field.delimiter").Errorf("the delimiter is empty").Suggest("write a character")
	}
	return nil
}

func (o *MessageOptions) dialect() Dialect {
	return Dialect{Field: o.Delimiter, Style: scalar.Style{SpaceBeforeTime: true}}
}

// MessageDecoder appends the rows of one message, which may be none. After an error it has appended nothing.
type MessageDecoder func(message []byte) error

// ErrNotARow is a message of a change stream that changes no row, such as one about a schema.
var ErrNotARow = errors.New("the message changes no row")

// WholeMessage is the decoder of a table whose one string column is the message.
func WholeMessage(rows *table.Rows) MessageDecoder {
	decoder, _ := NewDelimitedDecoder(Dialect{Null: new("\xFF")}, InOrder(1), rows) // no text is NULL, and a string always fits
	return func(message []byte) error {
		_, err := decoder.Consume(message, true)
		return err
	}
}

// NewMessageDecoder returns a decoder into rows. Of a change stream it takes only the tables that match.
func NewMessageDecoder(o *MessageOptions, tables sdk.Pattern, rows *table.Rows) (MessageDecoder, error) {
	var decode MessageDecoder
	switch o.Format {
	case JSON:
		decode = plainJSON(rows)
	case Text:
		decoder, err := NewDelimitedDecoder(o.dialect(), InOrder(len(rows.Columns)), rows)
		if err != nil {
			return nil, err
		}
		decode = consumeWhole(decoder, rows)
	case Avro:
		var err error
		if decode, err = newAvroDecoder(o.Avro, rows); err != nil {
			return nil, o.At("avro_schema").Errorf("%v", err)
		}
	default:
		decode = newChangeDecoder(o.Format, tables, rows).decode
	}
	return allOrNone(decode, rows), nil
}

// WholeRecords returns a decoder of messages that are records as a file has them.
func WholeRecords(c Consumer, rows *table.Rows) MessageDecoder {
	return allOrNone(consumeWhole(c, rows), rows)
}

func allOrNone(decode MessageDecoder, rows *table.Rows) MessageDecoder {
	return func(message []byte) error {
		before := rows.Len()
		err := decode(message)
		if err != nil {
			rows.Truncate(before)
		}
		return err
	}
}

// plainJSON refuses a change message, which has none of the columns and would become a row of NULLs.
func plainJSON(rows *table.Rows) MessageDecoder {
	decoder := NewJSONDecoder(scalar.Style{}, true, rows)
	decode := consumeWhole(decoder, rows)
	return func(message []byte) error {
		err := decode(message)
		if err != nil || decoder.object.filled == len(rows.Columns) {
			return err
		}
		if format := changeFormatOf(message, rows.Table); format != "" {
			return fmt.Errorf("the message is a change, not a row; set format = %s", format)
		}
		return nil
	}
}

func consumeWhole(c Consumer, rows *table.Rows) MessageDecoder {
	return func(message []byte) error {
		before, list := rows.Len(), bytes.HasPrefix(bytes.TrimSpace(message), []byte("["))
		for rest := message; len(rest) > 0; {
			n, err := c.Consume(rest, true)
			if err != nil {
				return err
			}
			rest = rest[n:]
		}
		switch json, isJSON := c.(*JSONDecoder); {
		case isJSON && list && !json.EndsList():
			return errIncomplete
		case rows.Len() == before && (!isJSON || !list):
			return errors.New("the message is empty")
		}
		return nil
	}
}

// MessageEncoder spells the rows of one table as messages. It is for one goroutine.
type MessageEncoder struct {
	format   string
	rows     Encoder
	batch    table.Batch
	envelope envelope
}

// NewMessageEncoder returns an encoder of the rows of t.
func NewMessageEncoder(o *MessageOptions, t *table.Table) (_ *MessageEncoder, err error) {
	e := &MessageEncoder{format: o.Format}
	if e.rows, err = o.rowEncoder(t, o.Avro); o.Changelog() {
		e.envelope = newEnvelope(o.Format, t)
	}
	return e, err
}

// NewKeyEncoder returns an encoder of keys, which are the rows of t, in the messages' format. A change
// format has JSON objects.
func NewKeyEncoder(o *MessageOptions, t *table.Table) (Encoder, error) {
	return o.rowEncoder(t, AvroOptions{NullRows: o.Avro.NullRows})
}

func (o *MessageOptions) rowEncoder(t *table.Table, avro AvroOptions) (Encoder, error) {
	switch o.Format {
	case Text:
		return NewDelimitedEncoder(t, o.dialect(), Quoting{})
	case Avro:
		return newAvroEncoder(avro, t)
	}
	return NewJSONEncoder(t, scalar.Style{}), nil
}

// Load makes b the batch that Append reads.
func (e *MessageEncoder) Load(b table.Batch) {
	e.batch = b
	e.rows.Load(b)
}

// Append appends the message that starts at a row, and says how many rows it took: both halves of
// an update make one message.
func (e *MessageEncoder) Append(dst []byte, row int) (_ []byte, rows int, err error) {
	kind := e.batch.Kind(row)
	if e.envelope.format != "" {
		return e.appendChange(dst, row)
	}
	if kind != table.Insert {
		return dst, 1, fmt.Errorf("the row has the kind %s, which %s would make look like an insert; "+
			"set format to canal_json, debezium_json or maxwell_json", kind, e.format)
	}
	dst, err = e.rows.Append(dst, row)
	return dst, 1, err
}
