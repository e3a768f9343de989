package postgres

import (
	"slices"
	"strings"
	"testing"

	"nexus/plugins/internal/database"
	"nexus/table"
)

func TestDeclaredTypesAreReadBack(t *testing.T) {
	for name := range strings.SplitSeq("boolean;smallint;int;bigint;float;double;decimal(65,30);string;bytes;date;time;timestamp;timestamp_tz;array<string>;array<int>", ";") {
		want, err := table.ParseType(name)
		if got, _ := describe("c", declare(table.Column{Type: want})); err != nil || !got.Type.Equal(want) {
			t.Errorf("%s came back as %s, %v", name, got.Type, err)
		}
	}
}

func FuzzArraysAreReadAsTheyAreWritten(f *testing.F) {
	f.Add(`a,"b\|NULL||{`)
	f.Fuzz(func(t *testing.T, text string) {
		list := table.ArrayOf(table.Of(table.String))
		parse, _ := newParser(list)
		b, want := table.NewBuilder(list), strings.Split(text, "|")
		_ = parse(table.NewBuilder(list), []byte("{"+text)) // damaged text must not crash it
		for _, element := range want {
			b.Children[0].String(element)
		}
		b.Close()
		err := parse(b, plain(database.Field{Type: list})(nil, new(table.View(list, b.Finish())), 0))
		var got []string
		for elements := table.View(list, b.Finish()).Children[0]; len(got) < elements.Len(); {
			got = append(got, string(elements.Bytes(len(got))))
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
