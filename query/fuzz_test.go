package query_test

import (
	"testing"

	"nexus/query"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"select *, a.b[0] as `x``y` from t where not a between 1 and 2e3 -- note",
		"select case a when 'it''s' then try_cast(b as decimal(9, 2)) else -1 end from (select * from dual) s",
		"select extract(year from t at time zone 'UTC') + interval '1' day from t lateral view outer explode(a) as b",
		"select ((((", "select 'open", "/*",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := query.Parse(text)
		if err == nil && (parsed == nil || len(parsed.Items) == 0) {
			t.Fatal("neither a query nor an error")
		}
		if err != nil && (err.At < 0 || err.At > len(text) || err.Message == "") {
			t.Fatalf("%+v is not in the text", *err)
		}
	})
}
