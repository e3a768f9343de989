package scalar

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"nexus/table"
)

func TestValidUTF8AgreesWithTheStandardLibrary(t *testing.T) {
	edges := []byte{0, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2, 0xDF, 0xE0, 0xE1, 0xEC, 0xED, 0xEE, 0xEF, 0xF0, 0xF1, 0xF3, 0xF4, 0xF5, 0xFF}
	for n, count := 0, len(edges); n < count*count*count*count; n++ {
		text := []byte(strings.Repeat("a", 70)[:32+n%39])
		copy(text[28+n%5:], []byte{edges[n%count], edges[n/count%count], edges[n/count/count%count], edges[n/count/count/count]})
		if ValidUTF8(text) != utf8.Valid(text) {
			t.Fatalf("%x", text)
		}
	}
}

func TestLongNumbersBecomeTheNearestDouble(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 9))
	for range 200_000 {
		// Half of these lie next to the middle between two doubles.
		digits := strconv.FormatInt((1<<53+random.Int64N(1<<53))<<random.IntN(6)+random.Int64N(2), 10)
		point := random.IntN(len(digits) + 1)
		text := "-"[:random.IntN(2)] + strings.TrimSuffix(digits[:point]+"."+digits[point:], ".")
		want, _ := strconv.ParseFloat(text, 64)
		if got, ok := plainDouble([]byte(text)); !ok || got != want {
			t.Fatalf("%s gave %v, %v", text, got, ok)
		}
	}
}

func TestPlainTimesAreThoseOfTheCalendar(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 9))
	for range 100_000 {
		text := []byte("2024-02-29 23:50:59.012345"[:19+random.IntN(8)])
		for range random.IntN(3) {
			text[random.IntN(len(text))] = "0123456789/:-.a\xb0"[random.IntN(16)]
		}
		want, err := time.Parse(time.DateTime, string(text))
		if got, ok := plainTime(table.Timestamp, text); ok != (err == nil) || ok && got != want.UnixMicro() {
			t.Fatalf("%s gave %d, %v; want %v, %v", text, got, ok, want, err)
		}
	}
}
