package iceberg

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	ice "github.com/apache/iceberg-go"
)

func FuzzPartitionKeys(f *testing.F) {
	for _, seed := range []string{"id", "bucket(id, 4), DAYS(at)", "truncate(0, id)", "identity(identity(at))", "bucket(4,", "id, id", "))((", "hours()"} {
		f.Add(seed)
	}
	schema := ice.NewSchema(0, ice.NestedField{ID: 1, Name: "id", Type: ice.Int64Type{}}, ice.NestedField{ID: 2, Name: "at", Type: ice.TimestampType{}})
	f.Fuzz(func(t *testing.T, list string) {
		keys := SplitList(list)
		if spec, err := (Names{}).NewSpec(keys, schema); err == nil && spec.NumFields() != len(keys) {
			t.Errorf("%q gave %s", list, spec)
		}
	})
}

func FuzzShortenedBoundsStillHoldTheValue(f *testing.F) {
	for _, seed := range []string{"", "abc", "a\U0010FFFFz", "\U0010FFFF\U0010FFFFz", "a\uD7FFz", "\xff\xff\xff", "a\xffz", "é新🚚"} {
		f.Add(seed, uint8(1))
	}
	f.Fuzz(func(t *testing.T, text string, length uint8) {
		check := func(value []byte, shorten func(least, most []byte, length int) (_, _ []byte)) {
			least, most := shorten(value, value, 1+int(length))
			if bytes.Compare(least, value) > 0 || most != nil && bytes.Compare(most, value) < 0 {
				t.Errorf("%q is not between %q and %q", value, least, most)
			}
		}
		check([]byte(text), shortenBytes)
		check([]byte(strings.ToValidUTF8(text, "?")), func(least, most []byte, length int) (_, _ []byte) {
			if least, most = shortenText(least, most, length); !utf8.Valid(least) || !utf8.Valid(most) {
				t.Errorf("%q and %q are not text", least, most)
			}
			return least, most
		})
	})
}
