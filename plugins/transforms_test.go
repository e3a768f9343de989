package plugins_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"nexus/plugins"
	"nexus/sdk"
	"nexus/sdk/sdktest"
)

const twoTables = `source { FakeSource { tables_configs = [
	{ schema { table = "shop.user_1", fields { id = int, Name = string } }, rows = [
	  { kind = INSERT, fields = [1, "Ann Lee"] }, { kind = UPDATE_BEFORE, fields = [1, "Ann Lee"] }, { kind = UPDATE_AFTER, fields = [1, null] }] },
	{ schema { table = "shop.docs", fields { id = int, Name = string } }, rows = [{ kind = INSERT, fields = [2, """{"a": [1.50, "x"]}"""] }] }
] } }
sink { Collect {} }
`

// describe spells each table as its name and columns, followed by all rows.
func describe(c *sdktest.Collector) string {
	var tables []string
	for name, t := range c.Tables() {
		tables = append(tables, fmt.Sprint(name, t.ColumnNames()))
	}
	slices.Sort(tables)
	return strings.Join(slices.Concat(tables, c.Rows()), "; ")
}

func TestTransforms(t *testing.T) {
	const users, docs = `TableFilter { table_pattern = "user_\\d" }` + "\n", "TableFilter { table_pattern = docs }\n"
	const inserts = users + "FilterRowKind { include_kinds = [INSERT] }\n"
	for _, c := range [][2]string{
		{inserts + "Copy { fields { again = Name } }", "shop.user_1[id Name again]; +I 1|Ann Lee|Ann Lee"},
		{inserts + `Replace { replace_field = Name, pattern = "(?<=A)n", replacement = "$0$0", is_regex = true }`, "shop.user_1[id Name]; +I 1|Annn Lee"},
		{inserts + `Replace { replace_field = Name, pattern = "e", replacement = "$" }`, "shop.user_1[id Name]; +I 1|Ann L$$"},
		{users + `Split { split_field = Name, separator = " ", output_fields = [a, b] }`, "shop.user_1[id Name a b]; +I 1|Ann Lee|Ann|Lee; -U 1|Ann Lee|Ann|Lee; +U 1|(null)|(null)|(null)"},
		{inserts + `RegexExtract { source_field = Name, regex_pattern = "(\\w+) (L)", output_fields = [a, b] }`, "shop.user_1[id Name a b]; +I 1|Ann Lee|Ann|L"},
		{inserts + `RegexExtract { source_field = Name, regex_pattern = "(\\d)", output_fields = [a], default_values = [none] }`, "shop.user_1[id Name a]; +I 1|Ann Lee|none"},
		{docs + `JsonPath { columns = [{ src_field = Name, path = "$.a[0]", dest_field = n, dest_type = double }, { src_field = Name, path = "$.a[1]", dest_field = s }] }
			Filter { exclude_fields = [Name] }`, "shop.docs[id n s]; +I 2|1.5|x"},
		{users + "RowKindExtractor { transform_type = FULL }", "shop.user_1[id Name row_kind]; +I 1|Ann Lee|INSERT; +I 1|Ann Lee|UPDATE_BEFORE; +I 1|(null)|UPDATE_AFTER"},
		{inserts + "FieldRename { convert_case = UPPER, prefix = F_ }", "shop.user_1[F_ID F_NAME]; +I 1|Ann Lee"},
		{inserts + "TableRename { suffix = _old, replacements_with_regex = [{ replace_from = user, replace_to = person }] }", "shop.person_1_old[id Name]; +I 1|Ann Lee"},
		{inserts + "Metadata { metadata_fields { Table = source } }", "shop.user_1[id Name source]; +I 1|Ann Lee|user_1"},
		{`FilterRowKind { include_kinds = [INSERT] }
			Filter { include_fields = [id] }
			TableMerge { database = all, table = ids }`, "all.ids[id]; +I 1; +I 2"},
		{`FilterRowKind { include_kinds = [INSERT] }
			Filter { table_match_regex = "shop.d.*", include_fields = [id] }
			Copy { table_transform = [{ table_path = "shop.user_1", fields { twin = id } }] }`, "shop.docs[id]; shop.user_1[id Name twin]; +I 2; +I 1|Ann Lee|1"},
		{users + "DataValidator { row_error_handle_way = SKIP, field_rules = [{ field_name = Name, rule_type = NOT_NULL }] }", "shop.user_1[id Name]; +I 1|Ann Lee; -D 1|Ann Lee"},
		{inserts + "DataValidator { field_rules = [{ field_name = id, rule_type = RANGE, min_value = 2 }] }", `fails: row 1`},
		{inserts + `JsonPath { columns = [{ src_field = Name, path = "$.a", dest_field = a }] }`, "fails: row 1"},
		{"Split { split_field = nmae, separator = x, output_fields = [a] }", `fails: did you mean "Name"`},
	} {
		t.Run(strings.TrimPrefix(strings.TrimPrefix(c[0], inserts), users), func(t *testing.T) {
			var got sdktest.Collector
			result := sdktest.Run(t, twoTables+"transform {\n"+c[0]+"\n}", append(plugins.All(), got.Plugin())...)
			if phrase, fails := strings.CutPrefix(c[1], "fails: "); fails {
				result.Fails(t, phrase)
			} else if result.Must(t); describe(&got) != c[1] {
				t.Errorf("got  %s\nwant %s", describe(&got), c[1])
			}
		})
	}
}

func TestTransformsConform(t *testing.T) {
	options := map[string]string{
		"Copy":             "fields { again = c_string }",
		"Replace":          `replace_field = c_string, pattern = "[a-e]", replacement = "<$0>", is_regex = true`,
		"Split":            "split_field = c_string, separator = e, output_fields = [a, b]",
		"RegexExtract":     `source_field = c_string, regex_pattern = "(.)(.)", output_fields = [a, b]`,
		"JsonPath":         `columns = [{ src_field = c_string, path = "$.a", dest_field = a, column_error_handle_way = SKIP }]`,
		"FilterRowKind":    "exclude_kinds = [DELETE]",
		"RowKindExtractor": "",
		"FieldRename":      "convert_case = UPPER",
		"TableRename":      "prefix = old_",
		"TableMerge":       "table = merged",
		"TableFilter":      `table_pattern = ".*"`,
		"DataValidator":    "row_error_handle_way = SKIP, field_rules = [{ field_name = c_int, rule_type = NOT_NULL }]",
	}
	for name, text := range options {
		t.Run(name, func(t *testing.T) {
			all := plugins.All()
			p := all[slices.IndexFunc(all, func(p sdk.Plugin) bool { return p.Name == name })]
			sdktest.Transform(t, p, text, sdktest.Sample(sdktest.AllTypes(), 0, 50))
		})
	}
}
