package format

import (
	"encoding/hex"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"

	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

func decodeAvro(o AvroOptions, of *table.Table, messages ...[]byte) ([]string, error) {
	rows := table.NewRows(of)
	decode, err := NewMessageDecoder(&MessageOptions{Format: Avro, Avro: o}, sdk.Pattern{}, rows)
	for i := 0; i < len(messages) && err == nil; i++ {
		err = decode(messages[i])
	}
	return sdktest.Lines(rows.Batch()), err
}

func encodeAvro(o AvroOptions, b table.Batch) (messages [][]byte, _ error) {
	e, err := newAvroEncoder(o, b.Table)
	if err != nil {
		return nil, err
	}
	e.Load(b)
	for row := range b.Len() {
		message, err := e.Append(nil, row)
		if err != nil {
			return nil, err
		}
		messages = append(messages, message)
	}
	return messages, nil
}

// avroSample has every type but timestamp, whose default layout has no microseconds.
func avroSample(rows int) table.Batch {
	all := sdktest.AllTypes()
	all.Columns[all.Index("c_timestamp")].Type = table.Of(table.TimestampTZ)
	return sdktest.Sample(all, 1, rows)
}

func TestAvroRoundTrip(t *testing.T) {
	b, o := avroSample(500), AvroOptions{NullRows: true}
	messages, err := encodeAvro(o, b)
	if err != nil {
		t.Fatal(err)
	}
	lines, err := decodeAvro(o, b.Table, messages...)
	if err != nil {
		t.Fatal(err)
	}
	sdktest.Equal(t, "rows", lines, sdktest.Lines(b))
}

func TestAvroAgreesWithAnotherLibrary(t *testing.T) {
	const schema = `{"type":"record","name":"order","namespace":"shop","fields":[
		{"name":"id","type":"int"}, {"name":"state","type":{"type":"enum","name":"state","symbols":["NEW","PAID"]}}, {"name":"was","type":["null","state"]},
		{"name":"price","type":[{"type":"bytes","logicalType":"decimal","precision":9,"scale":3},"null"]},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}, {"name":"tags","type":{"type":"map","values":{"type":"array","items":"double"}}}]}`
	theirs, err := avro.MustParse(schema).Encode(map[string]any{
		"id": 7, "state": "PAID", "was": "NEW", "price": big.NewRat(-128, 1000), "at": time.UnixMilli(1_700_000_000_123), "tags": map[string]any{"a": []any{1.5}},
	})
	if err != nil {
		t.Fatal(err)
	}
	o := AvroOptions{Schema: schema}
	rows := table.NewRows(sdktest.Table("t", "tags = map<string, array<double>>, id = int, state = string, was = string, price = decimal(9, 3), at = timestamp"))
	decode, err := newAvroDecoder(o, rows)
	if err != nil || decode(theirs) != nil {
		t.Fatal(err)
	}
	if ours, err := encodeAvro(o, rows.Batch()); err != nil || string(ours[0]) != string(theirs) {
		t.Errorf("%v: %x is not %x", err, ours, theirs)
	}
	o.StripHeader = true
	lines, err := decodeAvro(o, sdktest.Table("t", "price = string, id = bigint, was = string"), append([]byte{0, 0, 0, 0, 9}, theirs...))
	if sdktest.Equal(t, "some columns", lines, []string{"+I -0.128|7|NEW"}); err != nil {
		t.Error(err)
	}
}

func TestAvroRefusesWhatItWouldAlter(t *testing.T) {
	stamps := table.NewRows(sdktest.Table("t", "at = timestamp"))
	stamps.Columns[0].Int(1001)
	stamps.End(table.Insert)
	if _, err := encodeAvro(AvroOptions{}, stamps.Batch()); err == nil || !strings.Contains(err.Error(), "microseconds") {
		t.Error(err)
	}
	for message, phrase := range map[string]string{"028004": "out of range", "020200": "avro_schema", "04": "avro_schema", "02": "avro_schema"} {
		data, _ := hex.DecodeString(message)
		if lines, err := decodeAvro(AvroOptions{}, sdktest.Table("t", "n = tinyint"), data); len(lines) > 0 || err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: %q, %v", message, lines, err)
		}
	}
	const list = `{"type":"record","name":"node","fields":[{"name":"n","type":"int"},{"name":"next","type":["null","node"]}]}`
	if _, err := decodeAvro(AvroOptions{Schema: list}, sdktest.Table("t", "n = int")); err == nil || !strings.Contains(err.Error(), "holds itself") {
		t.Error(err)
	}
}

func FuzzAvro(f *testing.F) {
	b, o := avroSample(5), AvroOptions{NullRows: true}
	messages, _ := encodeAvro(o, b)
	for _, message := range messages {
		f.Add(message)
		f.Add(message[:len(message)/2])
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		if lines, err := decodeAvro(o, b.Table, message); (err == nil) != (len(lines) == 1) {
			t.Errorf("%q, %v", lines, err)
		}
	})
}
