package format

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"nexus/plugins/internal/scalar"
	"nexus/sdk/sdktest"
	"nexus/table"
)

var (
	csvDialect  = Dialect{Field: ",", Row: "\n", Quote: '"', Style: scalar.Style{SpaceBeforeTime: true}}
	textDialect = Dialect{Field: DefaultTextDelimiter, Row: "\n", Style: scalar.Style{SpaceBeforeTime: true}}
)

// consumeAll gives data to a consumer, step bytes more at a time, and stops at the first error.
func consumeAll(c Consumer, data []byte, step int) error {
	for seen := 0; len(data) > 0; {
		n, err := c.Consume(data[:seen], seen == len(data))
		if err != nil {
			return err
		}
		if data, seen = data[n:], seen-n; n == 0 {
			seen = min(len(data), seen+step)
		}
	}
	return nil
}

func decode(t *table.Table, d *Dialect, data []byte, step int) (table.Batch, error) {
	rows := table.NewRows(t)
	var decoder Consumer = NewJSONDecoder(scalar.Style{}, true, rows)
	if d != nil {
		delimited, err := NewDelimitedDecoder(*d, InOrder(len(t.Columns)), rows)
		if decoder = delimited; err != nil {
			return table.Batch{}, err
		}
	}
	err := consumeAll(decoder, data, step)
	return rows.Batch(), err
}

func encode(b table.Batch, d *Dialect) (data []byte, err error) {
	encoder, end := Encoder(NewJSONEncoder(b.Table, scalar.Style{})), "\n"
	if d != nil {
		if encoder, err = NewDelimitedEncoder(b.Table, *d, Quoting{}); err != nil {
			return nil, err
		}
		end = d.Row
	}
	encoder.Load(b)
	for row := range b.Len() {
		if data, err = encoder.Append(data, row); err != nil {
			return nil, err
		}
		data = append(data, end...)
	}
	return data, nil
}

func scalarTypes() *table.Table {
	all := sdktest.AllTypes()
	return table.New("t", slices.DeleteFunc(all.Columns, func(c table.Column) bool { return c.Type.Nested() })...)
}

func TestEveryValueSurvivesARoundTrip(t *testing.T) {
	odd := Dialect{Field: "||", Row: "<>", Quote: '\'', Null: new(`\N`)}
	for name, c := range map[string]struct {
		table   *table.Table
		dialect *Dialect
	}{"json": {sdktest.AllTypes(), nil}, "csv": {scalarTypes(), &csvDialect}, "odd csv": {scalarTypes(), &odd}} {
		want := sdktest.Sample(c.table, 0, 400).Slice(3, 400)
		data, err := encode(want, c.dialect)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range []int{7, len(data)} {
			got, err := decode(c.table, c.dialect, data, step)
			if err != nil {
				t.Fatal(name, err)
			}
			sdktest.Equal(t, name, sdktest.Lines(got), sdktest.Lines(want))
		}
	}
}

func TestTheWireFormIsSeaTunnels(t *testing.T) {
	wire := sdktest.Table("t", `m = map<string, array<int>>, a = array<string>, r = {x = int, y = array<int>}, s = string, f = float,
		d = double, n = decimal(6, 2), b = bytes, day = date, at = timestamp, z = timestamp_tz, none = int`)
	const line = `{"m":{"k":[1,2],"l":[3]},"a":["p","q"],"r":{"x":1,"y":[2,3]},"s":"a,\"b\"","f":1.0,"d":1.0E10,"n":500.00,"b":"aGk=",` +
		`"day":"2024-01-02","at":"2024-01-02T03:04:00","z":"2024-01-02T03:04:05.12Z","none":null}` + "\n"
	const text = "k\x031\x032\x02l\x033|p\x02q|1\x022\x033|a,\"b\"|1.0|1.0E10|500.00|hi|2024-01-02|2024-01-02 03:04:00|2024-01-02T03:04:05.12Z|\n"
	want, err := decode(wire, nil, []byte(line), 1)
	if err != nil {
		t.Fatal(err)
	}
	for dialect, spelled := range map[*Dialect]string{
		nil: line, &textDialect: strings.ReplaceAll(text, "|", "\x01"), &csvDialect: strings.NewReplacer("|", ",", `a,"b"`, `"a,""b"""`).Replace(text),
	} {
		if got, err := encode(want, dialect); string(got) != spelled {
			t.Errorf(" got %q, %v\nwant %q", got, err, spelled)
		}
		got, err := decode(wire, dialect, []byte(spelled), 1)
		if err != nil {
			t.Fatal(err)
		}
		sdktest.Equal(t, "rows", sdktest.Lines(got), sdktest.Lines(want))
	}
}

func TestDecodingGivesRowsOrTheCause(t *testing.T) {
	pair := sdktest.Table("t", "order_id = int, note = string")
	escaped := csvDialect
	escaped.Escape = '\\'
	for _, c := range []struct {
		dialect    *Dialect
		data, want string
	}{
		{&csvDialect, "1,\"\"\r\n\r\n 2 ,\n3,5\" disk,,", `+I 1|;+I 2|(null);+I 3|5" disk`},
		{&escaped, "1,a\\,b\\\nc\n2,\"q\\\"\\\\\"\n", "+I 1|a,b\nc;+I 2|q\"\\"},
		{&csvDialect, "1,a,b\n", `the row has 3 fields separated by ",", where 2 are expected: "1,a,b"`},
		{&csvDialect, "1,\"a\"b\n", "text follows a closing quote"},
		{&csvDialect, "1,\"a\n2,b\n", "a quote is never closed"},
		{&csvDialect, "1,caf\xE9\n", `column "note": "caf\xe9": the text is not UTF-8; set encoding`},
		{nil, `[{"note":{"a":[1]},"x":[{}],"order_id":"7"}, {} ]`, `+I 7|{"a":[1]};+I (null)|(null)`},
		{nil, `{"Order ID":1,"note":2.50} {"order_id":2,"ORDER_ID":3,"note":"a","note":"\ud83d\ude9a"}`, "+I 1|2.50;+I 2|🚚"},
		{nil, `{"order_id":1.5}`, `column "order_id": "1.5" is not an int`},
		{nil, `{"order_id":007}`, "this is not valid JSON"},
		{nil, `{"note":"\ud83d"}`, "half of a surrogate pair"},
		{nil, `{"order_id":1,"note":"a`, "the JSON ends too soon"},
		{nil, `{"x":` + strings.Repeat("[", 600) + "\n", "nested more than 512 deep"},
		{nil, `[1, 2]`, "expected an object"},
	} {
		for _, step := range []int{1, 1000} {
			b, err := decode(pair, c.dialect, []byte(c.data), step)
			if got := strings.Join(sdktest.Lines(b), ";"); err == nil && got != c.want || err != nil && (!strings.Contains(err.Error(), c.want) || got != "") {
				t.Errorf("%.60q gave %q, %v; want %q", c.data, got, err, c.want)
			}
		}
	}
}

func TestTextRefusesAValueThatWouldSplitItsRow(t *testing.T) {
	for _, line := range []string{`{"s":"a\u0001b"}`, `{"s":"a\nb"}`, `{"l":["a\u0002b"]}`} {
		b, _ := decode(sdktest.Table("t", "s = string, l = array<string>"), nil, []byte(line), 100)
		if data, err := encode(b, &textDialect); err == nil {
			t.Errorf("%s gave %q", line, data)
		}
	}
}

func TestInferenceNeverDamagesAValue(t *testing.T) {
	for _, c := range [][3]string{ // values, the type in CSV, the type in JSON
		{"1 -20 0", "bigint", "bigint"}, {"1 007", "string", ""}, {"1 +1", "string", ""},
		{"1 9223372036854775808", "string", "decimal(38, 0)"}, {"12.50 -3.25", "decimal(18, 2)", "decimal(18, 2)"},
		{"1.5 2.25 7 1e-05", "double", "double"}, {"1.10 1.9", "string", "decimal(18, 2)"},
		{"0.1 0.30000000000000004", "double", "double"}, {"0.5 9007199254740993", "decimal(18, 1)", "decimal(18, 1)"},
		{"1 2310009E13", "string", "double"}, {"1e-999 1", "string", "string"}, {"true false", "boolean", "boolean"}, {"true 1", "string", "string"},
		{"2024-01-02 2024/1/3", "date", ""}, {"01/02/2024", "string", ""}, {"2024-01-02T03:04:05.5", "timestamp", ""},
		{"2024-01-02T03:04:05+08:00", "string", ""}, {"2024-01-02T03:04:05.123456789", "string", ""}, {"23:59:59", "time", ""}, {"1234-56-78", "string", ""},
		{`"007" "2024-01-02"`, "", "string"}, {"null", "", "string"}, {`[] [1.5] null`, "", "array<decimal(18, 1)>"},
		{`{"a":1} {"b":{"c":true},"a":2}`, "", "{a = bigint, b = {c = boolean}}"}, {`{"a":1} [1]`, "", "string"},
	} {
		for i, want := range c[1:] {
			var all Evidence
			for value := range strings.FieldsSeq(c[0]) {
				var one Evidence
				consumer, record := Consumer(NewDelimitedInferrer(csvDialect, []string{"v"}, &one)), value
				if i == 1 {
					consumer, record = NewJSONInferrer(&one), `{"v":`+value+"}"
				}
				if err := consumeAll(consumer, []byte(record), 1); err != nil && want != "" {
					t.Fatal(err)
				}
				all.Merge(&one)
			}
			if columns, _ := all.Columns(i == 1); want != "" && columns[0].Type.String() != want {
				t.Errorf("%s in format %d is %s, want %s", c[0], i, columns[0].Type, want)
			}
		}
	}
}

func FuzzCSV(f *testing.F) {
	f.Add([]byte("a,\"b\n\"\"c\",\n,d\"e\n\"f\"g," + strings.Repeat("x,", 70)))
	f.Fuzz(func(t *testing.T, data []byte) {
		escaped := Dialect{Field: "ab", Row: "\n", Quote: '"', Escape: '\\'}
		for _, dialect := range []Dialect{csvDialect, escaped} {
			tokens, last := NewTokenizer(dialect), 0
			for n := 1; n > 0; last += n {
				n, _ = tokens.Split(data[last:], false)
			}
			if got := tokens.LastBoundary(data); got != last {
				t.Errorf("the framer cuts at %d, and the tokenizer at %d", got, last)
			}
			_, _ = decode(sdktest.AllTypes(), &dialect, data, 5) // must not panic
		}
		if bytes.ContainsRune(data, '\r') { // encoding/csv changes those inside quotes
			return
		}
		reader, tokens := csv.NewReader(bytes.NewReader(data)), NewTokenizer(csvDialect)
		for reader.FieldsPerRecord = -1; ; {
			want, err := reader.Read()
			if err != nil {
				return
			}
			data = bytes.TrimLeft(data, "\n")
			n, err := tokens.Split(data, true)
			if data = data[n:]; err != nil || !slices.Equal(tokens.Fields(), want) {
				t.Fatalf("got %q, %v; want %q", tokens.Fields(), err, want)
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	sample, _ := encode(sdktest.Sample(sdktest.AllTypes(), 0, 2), nil)
	f.Add(sample)
	f.Add([]byte(`{"s":"a\u00e9\n","n":[-1.5e3,{"x":null}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decode(sdktest.AllTypes(), nil, data, 3) // must not panic
		var evidence Evidence
		err := consumeAll(NewJSONInferrer(&evidence), data, 3)
		var object map[string]json.RawMessage
		valid := json.Unmarshal(data, &object) == nil && object != nil && utf8.Valid(data)
		if err != nil {
			if valid && !errors.Is(err, errSurrogate) && !errors.Is(err, errTooDeep) {
				t.Errorf("valid JSON was refused: %v", err)
			}
			return
		}
		columns, _ := evidence.Columns(true)
		if len(columns) == 0 {
			return
		}
		b, err := decode(table.New("t", columns...), nil, data, len(data))
		if err != nil {
			t.Fatalf("the inferred types %v do not fit: %v", columns, err)
		}
		encoded, _ := encode(b, nil)
		for reader := json.NewDecoder(bytes.NewReader(encoded)); ; {
			var again map[string]json.RawMessage
			if err := reader.Decode(&again); errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				t.Fatalf("wrote %s: %v", encoded, err)
			}
			for key, raw := range object {
				var before, after string
				if valid && raw[0] == '"' && json.Unmarshal(raw, &before) == nil && (json.Unmarshal(again[key], &after) != nil || before != after) {
					t.Errorf("%s became %s", raw, again[key])
				}
			}
		}
	})
}
