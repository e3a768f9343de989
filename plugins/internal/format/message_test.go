package format_test

import (
	"errors"
	"strings"
	"testing"

	"nexus/plugins/internal/format"
	"nexus/sdk"
	"nexus/sdk/sdktest"
	"nexus/table"
)

var messageFormats = []string{format.JSON, format.Text, format.Canal, format.Debezium, format.Maxwell}

func messageDecoder(t testing.TB, name string, of *table.Table) (format.MessageDecoder, *table.Rows) {
	rows := table.NewRows(of)
	decode, err := format.NewMessageDecoder(&format.MessageOptions{Format: name, Delimiter: ","}, sdk.Pattern{}, rows)
	if err != nil {
		t.Fatal(err)
	}
	return decode, rows
}

func TestEveryTypeSurvivesAMessage(t *testing.T) {
	for _, name := range []string{format.JSON, format.Canal, format.Debezium, format.Maxwell} {
		b := sdktest.Sample(sdktest.AllTypes(), 1, 600)
		if name != format.JSON {
			for range b.Len() / 4 {
				b.Kinds = append(b.Kinds, table.Insert, table.UpdateBefore, table.UpdateAfter, table.Delete)
			}
		}
		encoder, err := format.NewMessageEncoder(&format.MessageOptions{Format: name}, b.Table)
		if err != nil {
			t.Fatal(err)
		}
		encoder.Load(b)
		decode, rows := messageDecoder(t, name, b.Table)
		for row := 0; row < b.Len(); {
			message, taken, err := encoder.Append(nil, row)
			if err = errors.Join(err, decode(message)); err != nil {
				t.Fatalf("%s: %v: %s", name, err, message)
			}
			row += taken
		}
		sdktest.Equal(t, name, sdktest.Lines(rows.Batch()), sdktest.Lines(b))
	}
}

var product = sdktest.Table("products", `id = int, name = string, price = "decimal(6, 2)", added = timestamp`)

const debeziumSchema = `"schema":{"fields":[{"field":"after","fields":[{"field":"added","name":"io.debezium.time.MicroTimestamp"},
	{"field":"price","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}]}]}`

// messages has, for each, its rows with semicolons between, or "error: " and a phrase.
var messages = []struct{ format, message, want string }{
	{format.JSON, `{"ID":1,"other":[]}`, "+I 1|(null)|(null)|(null)"},
	{format.JSON, `[{"id":1},{"id":2}]`, "+I 1|(null)|(null)|(null);+I 2|(null)|(null)|(null)"},
	{format.JSON, `[{"id":1},{"id":2}`, "error: "},
	{format.JSON, " ", "error: empty"},
	{format.JSON, `{"op":"d","before":{"id":1}}`, "error: debezium_json"},
	{format.Text, `1,a b,2.5,2024-01-02 03:04:05`, "+I 1|a b|2.5|2024-01-02T03:04:05"},
	{format.Canal, `{"data":[{"id":"1","name":"b","price":"2.50"},{"id":"2","name":"c"}],"old":[{"name":null},{"id":"3"}],"type":"UPDATE"}`,
		"-U 1|(null)|2.5|(null);+U 1|b|2.5|(null);-U 3|c|(null)|(null);+U 2|c|(null)|(null)"},
	{format.Canal, `{"data":[{"id":"1"},{"id":"x"}],"type":"INSERT"}`, `error: "x"`},
	{format.Canal, `{"data":[{"id":"1"}],"type":"UPDATE"}`, "error: old values"},
	{format.Canal, `{"data":null,"isDdl":true,"type":"ALTER"}`, "error: changes no row"},
	{format.Canal, `{"data":null,"isDdl":true,"table":"products","type":"TRUNCATE"}`, "error: emptied"},
	{format.Canal, `{"type":"insert","data":{"id":1}}`, "error: maxwell_json"},
	{format.Maxwell, `{"type":"update","data":{"id":1,"name":"b"},"old":{"name":"a"}}`, "-U 1|a|(null)|(null);+U 1|b|(null)|(null)"},
	{format.Maxwell, `{"id":1}`, "error: no operation"},
	{format.Debezium, `{` + debeziumSchema + `,"payload":{"before":null,"after":{"id":1,"price":"/wY=","added":1000000},"op":"r"}}`, "+I 1|(null)|-2.5|1970-01-01T00:00:01"},
	{format.Debezium, `{"before":{"id":1,"added":1704164645000},"after":null,"op":"d"}`, "-D 1|(null)|(null)|2024-01-02T03:04:05"},
	{format.Debezium, `{"after":{"added":1704164645000000},"op":"c"}`, "+I (null)|(null)|(null)|2024-01-02T03:04:05"},
	{format.Debezium, `{"after":{"price":"/wY="},"op":"c"}`, "error: decimal.handling.mode"},
	{format.Debezium, `{"before":null,"after":{"id":1},"op":"u"}`, "error: REPLICA IDENTITY"},
	{format.Debezium, `null`, ""},
}

func TestMessagesOfOtherTools(t *testing.T) {
	for _, c := range messages {
		decode, rows := messageDecoder(t, c.format, product)
		err := decode([]byte(c.message))
		got := strings.Join(sdktest.Lines(rows.Batch()), ";")
		if phrase, fails := strings.CutPrefix(c.want, "error: "); fails && (err == nil || got != "" || !strings.Contains(err.Error(), phrase)) || !fails && (err != nil || got != c.want) {
			t.Errorf("%s gave %q, %v; want %s", c.message, got, err, c.want)
		}
	}
}

func FuzzMessages(f *testing.F) {
	for _, c := range messages {
		f.Add([]byte(c.message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		for _, name := range messageFormats {
			decode, rows := messageDecoder(t, name, product)
			if err := decode(message); err != nil && rows.Len() > 0 {
				t.Fatalf("%s left rows after %v", name, err)
			}
			if count := rows.Len(); len(sdktest.Lines(rows.Batch())) != count {
				t.Fatalf("%s left columns of unequal length", name)
			}
		}
	})
}
