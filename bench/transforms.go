package main

import "fmt"

func (b *bench) transformScenarios() []scenario {
	data := orders(b.lesser())
	transform := func(name, blocks, query string) fileJob {
		return fileJob{name: "transform: " + name, data: data, transform: blocks, query: query}
	}
	jsonPath := transform("JsonPath", `JsonPath { columns = [{ src_field = original_data, path = ["$.sku", "$.quantity"], dest_field = [a, b], dest_type = [string, int] }] }
		Filter { include_fields = [a, b] }`, "SELECT both_values[1] a, both_values[2]::INT b FROM (SELECT json_extract_string(original_data, ['$.sku', '$.quantity']) both_values FROM orders)")
	replay := transform("Replay", fmt.Sprintf("Replay { source_table_path = orders, error_stage = SINK, %s }", data.schema()),
		fmt.Sprintf("SELECT unnest(from_json(original_data, '%s')) FROM orders", data.jsonShape()))
	jsonPath.data, replay.data = letters(data), letters(data)
	return b.scenariosOf(
		// These touch no value, so they share a path.
		transform("Copy, Filter, FieldMapper, FieldRename", `Copy { fields { code = sku } }, Filter { exclude_fields = [note] }
			FieldMapper { field_mapper { id = id, code = article, price = price, email = email } }, FieldRename { prefix = o_ }`,
			"SELECT id o_id, sku o_article, price o_price, email o_email FROM orders"),
		transform("TableFilter, TableRename, TableMerge, FilterRowKind",
			`TableFilter { table_pattern = ".*" }, TableRename { prefix = old_ }, TableMerge { table = all }, FilterRowKind { include_kinds = [INSERT] }`, ""),
		transform("Metadata, RowKindExtractor", "TableMerge { table = all }, Metadata { metadata_fields { Table = source } }, RowKindExtractor {}",
			"SELECT *, 'all' AS source, '+I' AS row_kind FROM orders"),
		transform("Replace", `Replace { replace_field = email, pattern = example, replacement = sample }
			Replace { replace_field = sku, pattern = "[0-9]+", replacement = "#", is_regex = true }`,
			"SELECT * REPLACE (replace(email, 'example', 'sample') AS email, regexp_replace(sku, '[0-9]+', '#', 'g') AS sku) FROM orders"),
		transform("Split", `Split { split_field = email, separator = "@", output_fields = [a, b] }`, "SELECT *, split_part(email, '@', 1) a, split_part(email, '@', 2) b FROM orders"),
		transform("RegexExtract", `RegexExtract { source_field = email, regex_pattern = "([a-z]+)([0-9]+)@", output_fields = [a, b] }`,
			"SELECT *, unnest(regexp_extract(email, '([a-z]+)([0-9]+)@', ['a', 'b'])) FROM orders"),
		transform("DataValidator", `DataValidator { field_rules = [{ field_name = quantity, rule_type = RANGE, min_value = 1, max_value = 20 }
			{ field_name = note, rule_type = LENGTH, max_length = 60 }, { field_name = sku, rule_type = REGEX, pattern = "SKU-[0-9A-F]+" }] }`,
			"FROM orders WHERE quantity BETWEEN 1 AND 20 AND length(note) <= 60 AND regexp_full_match(sku, 'SKU-[0-9A-F]+')"),
		jsonPath, replay,
	)
}

// letters are dead letters, one for each row of a data set.
func letters(of dataset) dataset {
	text := func(name, value string) column { return column{name, "string", "VARCHAR", value} }
	row := of.join(func(c column) string { return fmt.Sprintf("'%s': (%s)::%s", c.name, c.value, c.duck) })
	return dataset{name: "letters", rows: of.rows, parts: 1, columns: []column{
		text("error_stage", "'SINK'"), text("source_table_path", "'orders'"), text("row_kind", "'INSERT'"), text("original_data", "to_json({"+row+"})"),
		{"original_bytes", "bytes", "BLOB", "NULL"}, {"truncated", "boolean", "BOOLEAN", "false"}, text("origin", "'orders.csv:' || i"),
	}}
}
