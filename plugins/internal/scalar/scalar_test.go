package scalar

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"nexus/table"
)

// again parses text as a type and prints the value. The text has spare capacity, as in a file.
func again(typeName, text string, in, out Style) (string, error) {
	t, err := table.ParseType(typeName)
	if err != nil {
		return "", err
	}
	b := table.NewBuilder(t)
	if err := NewParser(t, in)(b, []byte(text + "999999999")[:len(text)]); err != nil {
		return "", err
	}
	return string(NewPrinter(t, out)(nil, new(table.View(t, b.Finish())), 0)), nil
}

func TestValuesAreExactOrRefusedWithTheReason(t *testing.T) {
	for _, c := range [][3]string{
		{"boolean", " YES", "true"}, {"boolean", "False", "false"}, {"boolean", "2", "!write true or false"},
		{"tinyint", "-128", "-128"}, {"tinyint", "128", "!out of range"}, {"int", " +007 ", "7"}, {"int", "1.0e3", "1000"},
		{"int", "1.5", "!decimal places"}, {"int", "1,234", "!without grouping"}, {"int", "-", `!"-" is not an int`},
		{"bigint", "-9223372036854775808", "-9223372036854775808"}, {"bigint", "9223372036854775808", "!out of range"},
		{"float", "0.07", "0.07"}, {"float", "123.456789", "123.45679"}, {"float", "1e39", "!out of range"},
		{"double", "3", "3.0"}, {"double", "-0.0", "-0.0"}, {"double", "1e7", "1.0E7"}, {"double", "0.00012", "1.2E-4"},
		{"double", "-inf", "-Infinity"}, {"double", "12,5", "!decimal point"},
		{"decimal(12, 2)", "5E+2", "500.00"}, {"decimal(10, 2)", "12,5O", `!"12,5O" is not a decimal(10, 2)`},
		{"decimal(4, 2)", "-.5", "-0.50"}, {"decimal(4, 2)", "1.230", "1.23"}, {"decimal(4, 2)", "1.235", "!not rounded"},
		{"decimal(4, 2)", "100", "!out of range"}, {"decimal(2, 2)", "0.99", "0.99"},
		{"decimal(38, 18)", "-12345678901234567890.000000000000000001", "-12345678901234567890.000000000000000001"},
		{"decimal(65, 30)", "1e-30", "0.000000000000000000000000000001"},
		{"date", "2024/1/2", "2024-01-02"}, {"date", "20240229", "2024-02-29"}, {"date", "2 Jan 2024", "2024-01-02"},
		{"date", "January 2, 2024", "2024-01-02"}, {"date", "2024年1月2日", "2024-01-02"}, {"date", "2024-01-02 00:00:00", "2024-01-02"},
		{"date", "2023-02-29", "!no such day"}, {"date", "01/02/2024", "!either way round, so set date_format"},
		{"date", "2024-01-02 03:00:00", "!declare the column as timestamp"}, {"date", "45293", "!date_format"},
		{"time", "1:02 pm", "13:02:00"}, {"time", "12:00:00.120 AM", "00:00:00.12"}, {"time", "24:00:00", "!no such"},
		{"timestamp", "0004-05-06 07:08:09", "0004-05-06T07:08:09"}, {"timestamp", "1969-12-31T23:59:59.999999Z", "1969-12-31T23:59:59.999999"},
		{"timestamp", "2024-01-02", "2024-01-02T00:00:00"}, {"timestamp", "20240102030405", "2024-01-02T03:04:05"},
		{"timestamp", "2024-01-02 03:04:05.123456789", "!microseconds"}, {"timestamp", "2024-01-02T03:04+08:00", "!timestamp_tz"},
		{"timestamp_tz", "2024-01-15 03:00:00.123456+08:00", "2024-01-14T19:00:00.123456Z"}, {"timestamp_tz", "2024-01-15 03:00:00", "!no zone offset"},
	} {
		got, err := again(c[0], c[1], Style{}, Style{})
		if reason, refused := strings.CutPrefix(c[2], "!"); refused && (err == nil || !strings.Contains(err.Error(), reason)) || !refused && got != c[2] {
			t.Errorf("%s %q gave %q, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func TestJavaPatterns(t *testing.T) {
	for pattern, text := range map[string]string{
		"dd.MM.yyyy HH:mm:ss.SSS": "02.03.2024 16:05:06.700", "yyyyMMddHHmmssSSS": "20240302160506700",
		"EEE, d MMMM yy 'at' a h:mm:ss.S": "Sat, 2 March 24 at PM 4:05:06.7", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX": "2024-03-02T16:05:06.700Z",
		"yyyy年M月d日 H 'o''clock' m s S": "2024年3月2日 16 o'clock 5 6 7",
	} {
		style := Style{Timestamp: &Layout{}}
		if err := style.Timestamp.UnmarshalText([]byte(pattern)); err != nil {
			t.Fatal(err)
		}
		read, err := again("timestamp", text, style, Style{})
		if written, _ := again("timestamp", read, Style{}, style); read != "2024-03-02T16:05:06.7" || written != text {
			t.Errorf("%s read %q (%v) and wrote %q", pattern, read, err, written)
		}
	}
	for _, pattern := range []string{"yyyy-mm-dd", "YYYY-MM-DD", "hh:mm", "'open"} {
		if new(Layout).UnmarshalText([]byte(pattern)) == nil {
			t.Errorf("%s was accepted", pattern)
		}
	}
}

func TestAgreesWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	expect := func(typeName, text, want string) {
		if got, err := again(typeName, text, Style{}, Style{}); got != want {
			t.Fatalf("%s %q gave %q, %v; want %q", typeName, text, got, err, want)
		}
	}
	for range 30_000 {
		n := int64(random.Uint64()) >> random.IntN(64)
		expect("bigint", strconv.FormatInt(n, 10), strconv.FormatInt(n, 10))
		scale := random.IntN(19)
		exact := new(big.Rat).SetFrac(big.NewInt(n/10), big.NewInt(powersOfTen[scale]))
		expect("decimal(18, "+strconv.Itoa(scale)+")", exact.FloatString(scale), exact.FloatString(scale))
		expect("decimal(38, 18)", exact.FloatString(scale), exact.FloatString(18))
		expect("decimal(60, 25)", exact.FloatString(scale), exact.FloatString(25))
		for _, text := range []string{exact.FloatString(scale), strconv.FormatFloat(math.Float64frombits(random.Uint64()>>1%(0x7FF<<52)), 'g', -1, 64)} {
			want, _ := strconv.ParseFloat(text, 64)
			printed, _ := again("double", text, Style{}, Style{})
			significant := func(s string) string {
				return strings.Trim(strings.ReplaceAll(strings.FieldsFunc(s, func(r rune) bool { return r|0x20 == 'e' })[0], ".", ""), "-0")
			}
			if got, _ := strconv.ParseFloat(printed, 64); got != want || significant(printed) != significant(strconv.FormatFloat(want, 'e', -1, 64)) {
				t.Fatalf("double %s gave %s", text, printed)
			}
		}
		at := time.UnixMicro(random.Int64N(315_537_897_600_000_000) - 62_135_596_800_000_000).UTC()
		text := at.Format("2006-01-02T15:04:05.999999")
		if micros, err := ParseTime(table.Timestamp, nil, []byte(text)); err != nil || micros != at.UnixMicro() {
			t.Fatalf("%s gave %d, %v", text, micros, err)
		}
		expect("timestamp", text, text)
	}
}

func FuzzScalars(f *testing.F) {
	for _, seed := range []string{"-12.50", "1e3", "2024-01-02 03:04:05.678+01:00", "2 Jan 2024", "1:02 PM", ".1", "1.2.3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, typeName := range []string{"int", "bigint", "decimal(9, 3)", "decimal(50, 20)", "double", "date", "time", "timestamp", "boolean"} {
			first, err := again(typeName, text, Style{}, Style{})
			if err != nil {
				continue
			}
			if second, err := again(typeName, first, Style{}, Style{}); second != first {
				t.Errorf("%s %q gave %q, and that %q, %v", typeName, text, first, second, err)
			}
			if strings.Contains(typeName, "int") || strings.HasPrefix(typeName, "decimal") {
				want, ok := new(big.Rat).SetString(strings.TrimSpace(text))
				if got, _ := new(big.Rat).SetString(first); !ok || got.Cmp(want) != 0 {
					t.Errorf("%s %q became %s", typeName, text, first)
				}
			}
		}
		if layout := new(Layout); layout.UnmarshalText([]byte(text)) == nil {
			_, _ = ParseTime(table.Timestamp, layout, layout.Append(nil, table.Timestamp, 1e15)) // must not panic
		}
	})
}
