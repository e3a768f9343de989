package assert

import "nexus/sdk"

// Options are the options of the Assert sink.
type Options struct {
	Rules struct {
		Rules
		TableNames []string `option:"table-names" doc:"Exactly the tables that must have rows."`
		Tables     []struct {
			Rules
			Path string `option:"table_path" required:"true" doc:"The table that these rules are for."`
		} `option:"tables_configs" summary:"true" doc:"Rules for single tables: each block has a table_path and the rules above."`
	} `option:"rules" required:"true" doc:"What must hold."`
}

// Rules are the rules for one table, or for all.
type Rules struct {
	sdk.Written
	Rows    []RowRule    `option:"row_rules" doc:"Bounds on the number of rows, checked when the job ends or is stopped."`
	Fields  []FieldRule  `option:"field_rules" doc:"Rules for the values of columns."`
	Catalog *CatalogRule `option:"catalog_table_rule" doc:"Rules for the table's definition."`
}

// RowRule bounds the number of rows.
type RowRule struct {
	Type  string  `option:"rule_type" required:"true" enum:"MIN_ROW,MAX_ROW" doc:"The bound."`
	Value float64 `option:"rule_value" required:"true" doc:"The number of rows."`
}

// FieldRule is the rules for one column.
type FieldRule struct {
	sdk.Written
	Name   string      `option:"field_name" required:"true" doc:"The column."`
	Type   *sdk.Type   `option:"field_type" doc:"Its type."`
	Values []ValueRule `option:"field_value" doc:"Rules that each of its values must meet."`
}

// ValueRule is one rule for each value. Only NOT_NULL and the lengths refuse a NULL.
type ValueRule struct {
	sdk.Written
	Type   string     `option:"rule_type" enum:"NOT_NULL,NULL,MIN,MAX,MIN_LENGTH,MAX_LENGTH" doc:"The rule."`
	Value  string     `option:"rule_value" doc:"The bound of MIN, MAX or a length."`
	Equals *sdk.Value `option:"equals_to" doc:"The value, written as in FakeSource's rows."`
}

// CatalogRule is the rules for a table's definition.
type CatalogRule struct {
	sdk.Written
	PrimaryKey *struct {
		Name    string   `option:"primary_key_name" doc:"The key's name."`
		Columns []string `option:"primary_key_columns" doc:"Its columns."`
	} `option:"primary_key_rule" doc:"The primary key."`
	Constraints []struct {
		Name    string `option:"constraint_key_name" doc:"The key's name."`
		Type    string `option:"constraint_key_type" required:"true" enum:"INDEX_KEY,KEY,UNIQUE_KEY,FOREIGN_KEY" doc:"Its kind."`
		Columns []struct {
			Name string `option:"constraint_key_column_name" required:"true" doc:"A column."`
			Sort string `option:"constraint_key_sort_type" default:"ASC" enum:"ASC,DESC" doc:"Its order."`
		} `option:"constraint_key_columns" doc:"Its columns."`
	} `option:"constraint_key_rule" doc:"All the other keys."`
	Columns    []ColumnRule `option:"column_rule" doc:"All the columns, in order."`
	Identifier *struct {
		Table string `option:"table" required:"true" doc:"The table's name."`

		_ struct{} `inert:"catalog_name" doc:"a table's name has no catalog"`
	} `option:"table_identifier_rule" doc:"The table's name."`
}

// ColumnRule describes one column. What it does not write is not checked.
type ColumnRule struct {
	sdk.Written
	Name     string     `option:"name" required:"true" doc:"The column's name."`
	Type     sdk.Type   `option:"type" required:"true" doc:"Its type."`
	Length   int64      `option:"column_length" doc:"Its length."`
	Nullable bool       `option:"nullable" doc:"Whether it may hold NULL."`
	Default  *sdk.Value `option:"default_value" doc:"Its default."`
	Comment  string     `option:"comment" doc:"Its description."`

	_ struct{} `refused:"sink_type" doc:"columns have no sink type, so remove it"`
}
