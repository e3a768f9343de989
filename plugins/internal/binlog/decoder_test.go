package binlog

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"nexus/plugins/internal/mysql"
	"nexus/plugins/internal/scalar"
	"nexus/table"
)

func unhex(text string) []byte {
	data, _ := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	return data
}

// storeDecimal follows the format's description: groups of nine digits that start at the point.
func storeDecimal(whole, fraction string, negative bool) (stored []byte) {
	group := func(digits string) {
		var n uint32
		_, _ = fmt.Sscanf(digits, "%d", &n)
		stored = append(stored, binary.BigEndian.AppendUint32(nil, n)[4-[]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}[len(digits)]:]...)
	}
	group(whole[:len(whole)%9])
	for rest := whole[len(whole)%9:] + fraction; rest != ""; rest = rest[min(9, len(rest)):] {
		group(rest[:min(9, len(rest))])
	}
	for i := 0; negative && i < len(stored); i++ {
		stored[i] ^= 0xFF
	}
	stored[0] ^= 0x80
	return stored
}

func TestDecimalsOfEverySizeAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(n int) (text string) {
		for range n {
			text += string(rune('1' + random.IntN(9)))
		}
		return text
	}
	for range 2000 {
		scale := random.IntN(31)
		whole, fraction, negative := digits(1+random.IntN(65-scale)), digits(scale), random.IntN(2) == 0
		b := table.NewBuilder(table.DecimalOf(len(whole)+scale, scale))
		rest, err := decimalDecoder(b)(append(storeDecimal(whole, fraction, negative), 7))
		got := string(scalar.NewPrinter(b.Type, scalar.Style{})(nil, new(table.View(b.Type, b.Finish())), 0))
		if want := strings.TrimSuffix(map[bool]string{true: "-"}[negative]+whole+"."+fraction, "."); err != nil || len(rest) != 1 || got != want {
			t.Fatalf("got %s (%v), want %s", got, err, want)
		}
	}
}

const storedObject = "00 0200 1d00 1200 0100 1300 0100 05 feff 02 1400 61 62 0100 0900 0c 0700 01 78"

func TestJSONIsPrintedWithTheServersSpacing(t *testing.T) {
	if text, err := appendJSON(nil, unhex(storedObject)); string(text) != `{"a": -2, "b": ["x"]}` {
		t.Errorf("got %s, %v", text, err)
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(unhex(storedObject))
	f.Add(unhex("02 0100 0700 02 0000")) // an array that holds itself
	f.Fuzz(func(t *testing.T, stored []byte) {
		var err error
		defer mysql.Recover(&err)
		if text, err := appendJSON(nil, stored); err == nil && !json.Valid(text) && !strings.ContainsAny(string(text), "NI.") { // NaN, Inf, a damaged decimal
			t.Errorf("%x gave %s", stored, text)
		}
	})
}

func event(kind byte, end uint32, body string) []byte {
	header := append([]byte{1, 0, 0, 0, kind}, make([]byte, 8)...)
	return append(append(binary.LittleEndian.AppendUint32(header, end), 0, 0), unhex(body)...)
}

const (
	mapOfIntAndText = "010000000000 0000 016400 017400 02 030f 02 2400 02"
	oneInsert       = "010000000000 0000 0200 02 ff 00 07000000 02 6869"
)

// read returns the rows of some events, and where the stream is then.
func read(t *testing.T, events ...[]byte) (rows table.Batch, at Position, err error) {
	server := &Server{Conn: &mysql.Conn{}}
	layout := mysql.Parse("CREATE TABLE d.t (id INT, s VARCHAR(9))", mysql.Context{}).Layout.Within(mysql.Encoding{Charset: "utf8mb4"})
	decoder := server.NewDecoder(layout, &table.Table{Definition: layout.Definition(false)})
	stream := &Stream{server: server, tables: map[uint64]*TableMap{}, block: Block{events: events}}
	for {
		e, err := stream.Next()
		if e != nil && e.Kind == Changed {
			err = decoder.Decode(t.Context(), &e.Rows)
		}
		if err != nil {
			return rows, at, err
		}
		if e == nil {
			return decoder.Rows.Batch(), stream.Position(), nil
		}
	}
}

func TestAPositionGoesOnPastFourGigabytes(t *testing.T) {
	rows, at, err := read(t, event(rotateEvent, 0, "04000000 00000000 62"), event(anonymousEvent, 3<<30, ""),
		event(tableMapEvent, 3<<30+50, mapOfIntAndText), event(writeV2, 20, oneInsert), event(xidEvent, 50, ""))
	if err != nil || at.String() != fmt.Sprint("b:", 1<<32+50) || rows.Vector(0).Int(0) != 7 || string(rows.Vector(1).Bytes(0)) != "hi" {
		t.Errorf("got %v at %s, %v", rows.Rows, at, err)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add(event(tableMapEvent, 10, mapOfIntAndText), event(writeV2, 20, oneInsert))
	f.Add(event(gtidEvent, 10, strings.Repeat("01", 42)), event(payloadEvent, 20, "02 01 ff 00"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		if rows, _, err := read(t, first, second); err == nil && rows.Vector(0).Len() != rows.Vector(1).Len() {
			t.Error("the columns differ in length")
		}
	})
}
