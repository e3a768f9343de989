package assert_test

import (
	"fmt"
	"testing"

	"nexus/plugins/sink/assert"
	"nexus/plugins/source/fake"
	"nexus/sdk/sdktest"
)

func TestConformance(t *testing.T) {
	sdktest.Sink(t, sdktest.SinkSuite{Plugin: assert.Plugin, NewTarget: func(*testing.T) (string, func(string) []int64) {
		return "rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 240 }, { rule_type = MAX_ROW, rule_value = 240 }] }", nil
	}})
}

func TestEachRulePassesAndFails(t *testing.T) {
	const source = `source { FakeSource {
		schema { table = d.t, primaryKey { name = pk, columnNames = [id] }
			constraintKeys = [{ constraintName = u, constraintType = UNIQUE_KEY, constraintColumns = [{ columnName = s, sortType = DESC }] }]
			columns = [{ name = id, type = bigint, nullable = false, comment = key }, { name = s, type = string, columnLength = 9, defaultValue = x }
				{ name = n, type = "decimal(5, 2)" }, { name = m, type = "map<string, array<float>>" }, { name = none, type = int }] }
		rows = [{ fields = [9007199254740993, "né", 1.25, { a = [0.1], b = [] }, null] }] } }
	`
	field := func(name, rule string) string {
		return fmt.Sprintf("field_rules = [{ field_name = %s, field_value = [{ %s }] }]", name, rule)
	}
	const columns = `catalog_table_rule.column_rule = [{ name = id, type = bigint, nullable = false, comment = key }
		{ name = s, type = string, column_length = %s, default_value = x }, { name = n, type = "decimal(5, 2)" }
		{ name = m, type = "map<string, array<float>>" }, { name = none, type = int }]`
	for _, c := range [][4]string{ // a rule with a gap, what passes there, what fails, and the error
		{field("id", "rule_type = MAX, rule_value = %s"), "9007199254740993", "9007199254740992", `row 1 of table d.t: column "id": 9007199254740993 breaks the rule MAX`},
		{field("n", "rule_type = MIN, rule_value = %s"), "1.249", "1.251", "breaks the rule MIN 1.251"},
		{field("s", "rule_type = MAX_LENGTH, rule_value = %s"), "2", "1", "MAX_LENGTH"},
		{field("s", "rule_type = MIN_LENGTH, rule_value = %s"), "2", "3", "MIN_LENGTH"},
		{field("none", "rule_type = %s"), `"NULL"`, "not_null", "null breaks the rule NOT_NULL"},
		{field("m", "equals_to = %s"), "{ b = [], a = [0.1] }", "{ b = [0.1], a = [] }", "equals_to"},
		{field("%s", "rule_type = NOT_NULL"), "id", "idd", `has no column "idd"; did you mean "id"?`},
		{"field_rules = [{ field_name = id, field_type = %s }]", "bigint", "int", `column "id" is bigint, not int`},
		{"row_rules = [{ rule_type = MIN_ROW, rule_value = %s }]", "1", "2", "got 1 rows, which breaks the rule MIN_ROW 2"},
		{"tables_configs = [{ table_path = d.t, row_rules = [{ rule_type = MAX_ROW, rule_value = %s }] }]", "1", "0", "table d.t got 1 rows"},
		{"tables_configs = [{ table_path = %s }]", "d.t", "d.u", "rules for table d.u, which never came"},
		{"table-names = [%s]", "d.t", "d.t, d.u", "table-names expects"},
		{"catalog_table_rule.primary_key_rule { primary_key_name = pk, primary_key_columns = [%s] }", "id", "s", "the primary key of table d.t"},
		{"catalog_table_rule.table_identifier_rule { table = %s }", "d.t", "t", "the name of table d.t"},
		{`catalog_table_rule.constraint_key_rule = [{ constraint_key_name = u, constraint_key_type = UNIQUE_KEY
			constraint_key_columns = [{ constraint_key_column_name = s, constraint_key_sort_type = %s }] }]`, "DESC", "ASC", "the list of keys"},
		{columns, "9", "8", "the column_length of column 2 of table d.t is 9, not 8"},
	} {
		run := func(value string) sdktest.Result {
			return sdktest.Run(t, source+"sink { Assert { rules { "+fmt.Sprintf(c[0], value)+" } } }", fake.Plugin, assert.Plugin)
		}
		run(c[1]).Must(t)
		run(c[2]).Fails(t, c[3])
	}
}
