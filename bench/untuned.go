package main

import "fmt"

// untuned are flat tables unlike orders. Each has about as many bytes as that many orders, and a unique first column, id.
func untuned(rows int) []dataset {
	return []dataset{wide(rows / 12), largeValues(rows / 7000), sparse(rows), foreign(rows), textKeys(rows)}
}

// tenRows shows what a job costs before it has moved anything.
func tenRows() dataset {
	data := orders(10)
	data.name, data.parts = "ten rows", 1
	return data
}

func smallFiles(rows int) dataset {
	data := orders(rows)
	data.name, data.parts = "10,000 files", min(rows, 10_000)
	return data
}

var rowNumber = column{"id", "bigint", "BIGINT", "i"}

// mixed is the nth of a run of columns of the usual types.
func mixed(n int) column {
	random := fmt.Sprintf("hash(i * 1000 + %d)", n)
	c := []column{
		{"", "int", "INTEGER", random + " % 100000"},
		{"", "string", "VARCHAR", "'v' || hex(" + random + " % 4000000000)"},
		{"", "double", "DOUBLE", "(" + random + " % 1000000) / 100"},
		{"", "bigint", "BIGINT", random + " % 1000000000000"},
		{"", "string", "VARCHAR", "['red', 'green', 'blue'][(" + random + " % 3 + 1)::INT]"},
		{"", "decimal(10, 2)", "DECIMAL(10, 2)", "(" + random + " % 100000)::DECIMAL(10, 0) * 0.01"},
		{"", "date", "DATE", "DATE '2020-01-01' + (" + random + " % 2000)::INT"},
	}[n%7]
	c.name = fmt.Sprint("c", n)
	return c
}

func wide(rows int) dataset {
	data := dataset{name: "200 columns", rows: max(rows, 1), parts: 1, columns: []column{rowNumber}}
	for n := 1; n < 200; n++ {
		data.columns = append(data.columns, mixed(n))
	}
	return data
}

// sparse has 40 columns, in which nineteen values of twenty are NULL.
func sparse(rows int) dataset {
	data := dataset{name: "mostly NULLs", rows: rows, parts: 1, columns: []column{rowNumber}}
	for n := 1; n < 40; n++ {
		c := mixed(n)
		c.value = fmt.Sprintf("CASE WHEN hash(-i * 1000 - %d) %% 20 = 0 THEN %s END", n, c.value)
		data.columns = append(data.columns, c)
	}
	return data
}

func largeValues(rows int) dataset {
	return dataset{name: "1 MB values", rows: max(rows, 1), parts: 1, columns: []column{rowNumber,
		{"body", "string", "VARCHAR", "array_to_string(list_transform(range(26316), lambda n: md5(i || '-' || n) || ' and'), ', ')"},
	}}
}

// foreign has text of two, three and four bytes to a character.
func foreign(rows int) dataset {
	words := func(seed, count int, list string) string {
		word := func(n int) string { return fmt.Sprintf("%s[(hash(i * 1000 + %d) %% 8 + 1)::INT]", list, seed+n) }
		text := word(0)
		for n := 1; n < count; n++ {
			text += " || ' ' || " + word(n)
		}
		return text + " || ' ' || i % 9973"
	}
	return dataset{name: "non-ASCII", rows: rows, parts: 1, columns: []column{rowNumber,
		{"name", "string", "VARCHAR", words(0, 3, "['Zoë', 'Müller', 'Łukasz', 'Søren', 'Nguyễn', 'José', 'Çelik', 'Þór']")},
		{"street", "string", "VARCHAR", words(10, 3, "['улица', 'Садовая', 'проспект', 'Мира', 'οδός', 'Αθηνάς', 'شارع', 'רחוב']")},
		{"remark", "string", "VARCHAR", words(20, 7, "['注文', '配送済み', 'ありがとう', '주문', '新品上市', '🙂', '📦', 'สินค้า']")},
	}}
}

func nested(rows int) dataset {
	return dataset{name: "nested", rows: rows, parts: 1, columns: []column{rowNumber,
		{"tags", "array<string>", "VARCHAR[]", "list_transform(range((hash(i, 1) % 4)::INT), lambda n: 'tag' || hash(i, n) % 500)"},
		{"scores", "array<int>", "INTEGER[]", "CASE WHEN i % 9 > 0 THEN [hash(i, 2) % 100, hash(i, 3) % 1000, NULL] END"},
		{"counts", "map<string, bigint>", "MAP(VARCHAR, BIGINT)", "MAP {'seen': hash(i, 4) % 10000, 'k' || i % 50: i}"},
		{"address", "{ city = string, zip = int, place = { lat = double, lon = double } }", "STRUCT(city VARCHAR, zip INTEGER, place STRUCT(lat DOUBLE, lon DOUBLE))",
			"{city: 'City ' || hash(i, 5) % 3000, zip: hash(i, 6) % 99999, place: {lat: hash(i, 7) % 90000 / 1000, lon: hash(i, 8) % 180000 / 1000}}"},
	}}
}

// textKeys are orders whose id is a random UUID, and whose customer is named by text.
func textKeys(rows int) dataset {
	data := orders(rows)
	data.name, data.parts = "text keys", 1
	data.columns[0] = column{"id", "string", "VARCHAR", "md5('id' || i)::UUID"}
	data.columns[1] = column{"customer_id", "string", "VARCHAR", "'customer-' || md5('c' || hash(i, 1) % 100000)[:12]"}
	return data
}
