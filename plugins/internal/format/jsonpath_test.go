package format

import (
	"bytes"
	"encoding/json"
	"testing"
)

const shop = `{"id": 1, "items": [{"id": 2, "unit price": 0.10}, {"id": 3}, {"a\u0062": null}]}`

func TestJSONPaths(t *testing.T) {
	for text, want := range map[string]string{
		"$.id": "1", "$.items[0]['unit price']": "0.10", "$.items[*].id": "2 3", "$.items[1:2]": `{"id": 3}`, "$..id": "1 2 3", "$.items[-1].ab": "null", "$.none": "",
	} {
		path, err := ParseJSONPath(text)
		if err != nil {
			t.Fatal(err)
		}
		found, err := new(JSONFinder).Find(path, []byte(shop))
		if got := string(bytes.Join(found, []byte(" "))); err != nil || got != want {
			t.Errorf("%s gave %s, want %s; %v", text, got, want, err)
		}
	}
}

func FuzzJSONPath(f *testing.F) {
	f.Add("$..items[-2:]['id'].*", shop)
	f.Fuzz(func(t *testing.T, text, document string) {
		path, err := ParseJSONPath(text)
		if err != nil {
			return
		}
		found, err := new(JSONFinder).Find(path, []byte(document))
		for _, value := range found {
			if err == nil && json.Valid([]byte(document)) && !json.Valid(value) {
				t.Fatalf("found %q", value)
			}
		}
	})
}
