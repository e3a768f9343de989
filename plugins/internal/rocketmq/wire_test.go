package rocketmq

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"maps"
	"strings"
	"testing"

	"github.com/klauspost/compress/zlib"
)

func FuzzCommandsSurviveTheWire(f *testing.F) {
	f.Add(uint16(requestPull), uint32(7), "größe", "topic", "orders", []byte("body"))
	f.Fuzz(func(t *testing.T, code uint16, id uint32, remark, key, value string, body []byte) {
		want := &command{code: int(code), id: id, remark: remark, fields: fields{key[:min(len(key), 1000)]: value}, body: body}
		frame := want.encode()
		got, err := readCommand(bufio.NewReader(bytes.NewReader(frame)))
		if err != nil || got.code != want.code || got.id != id || got.remark != remark || !maps.Equal(got.fields, want.fields) || !bytes.Equal(got.body, body) {
			t.Fatalf("%+v became %+v, %v", want, got, err)
		}
		if _, err := readCommand(bufio.NewReader(bytes.NewReader(frame[:int(id)%len(frame)]))); err == nil {
			t.Fatal("a frame that was cut short was taken")
		}
	})
}

func TestOtherAnswers(t *testing.T) {
	const header = `{"code":19,"extFields":{"maxOffset":"3"},"flag":1,"opaque":5,"remark":"none"}`
	frame := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(header)+8)), uint32(len(header)))
	got, err := readCommand(bufio.NewReader(strings.NewReader(string(frame) + header + "body")))
	if err != nil || got.code != responseNothingNew || got.id != 5 || got.fields["maxOffset"] != "3" || string(got.body) != "body" {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := readCommand(bufio.NewReader(strings.NewReader("HTTP/1.1 400 Bad Request\r\n"))); err == nil || !strings.Contains(err.Error(), "check the port") {
		t.Errorf("got %v", err)
	}
}

func FuzzHeaders(f *testing.F) {
	f.Add(byte(0), []byte(`{"code":19,"extFields":{"maxOffset":"3"},"flag":1,"opaque":5}`))
	f.Add(byte(binaryHeader), (&command{fields: fields{"offset": "1"}}).encode()[8:])
	f.Fuzz(func(t *testing.T, form byte, header []byte) {
		frame := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(header)+8)), uint32(form)<<24|uint32(len(header)))
		got, err := readCommand(bufio.NewReader(strings.NewReader(string(frame) + string(header) + "body")))
		if err == nil && string(got.body) != "body" {
			t.Fatalf("the body is %q", got.body)
		}
	})
}

func FuzzStoredMessages(f *testing.F) {
	const size, bodyLength = 95, 87
	seed := make([]byte, size)
	seed[3], seed[bodyLength] = size, 4
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		var m Message
		rest, err := m.Decode(data)
		if err != nil {
			return
		}
		if body, err := m.Body(1 << 16); len(rest) >= len(data) || err == nil && len(body) > max(1<<16, len(data)) {
			t.Fatalf("%d bytes are left, and the body has %d", len(rest), len(body))
		}
	})
}

func TestABodyIsUnpackedOnlyUpToTheLimit(t *testing.T) {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	if _, err := w.Write(make([]byte, 2<<20)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	m := Message{flags: 1, body: packed.Bytes()}
	if _, err := m.Body(1 << 20); err == nil || !strings.Contains(err.Error(), "more than 1 MiB") {
		t.Errorf("got %v", err)
	}
}
