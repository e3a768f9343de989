package sdk

import (
	"errors"
	"strings"

	"nexus/config"
	"nexus/table"
)

// Schema is SeaTunnel's `schema` option.
type Schema struct {
	Written
	Table       string             `option:"table" doc:"The table's name: table, database.table or database.schema.table."`
	SchemaFirst bool               `option:"schema_first" doc:"Read a two-part name as schema.table."`
	Comment     string             `option:"comment" doc:"A description of the table."`
	Fields      *Type              `option:"fields" doc:"Column names and their types, in order."`
	Columns     []SchemaColumn     `option:"columns" doc:"The columns, with more detail than fields."`
	PrimaryKey  *SchemaKey         `option:"primaryKey" doc:"The primary key."`
	Constraints []SchemaConstraint `option:"constraintKeys" doc:"Other keys and indexes."`

	_ struct{} `refused:"metadata_table_id,schema_url" doc:"write the columns in fields"`
}

// SchemaColumn is one of a schema's `columns`.
type SchemaColumn struct {
	Written
	Name     string `option:"name" required:"true" doc:"The column's name."`
	Type     Type   `option:"type" required:"true" doc:"The column's type."`
	Nullable bool   `option:"nullable" default:"true" doc:"Whether it may hold NULL."`
	Length   int64  `option:"columnLength" min:"0" doc:"The length that a created target gives it."`
	Default  *Value `option:"defaultValue" doc:"The default that a created target gives it."`
	Comment  string `option:"comment" doc:"A description of the column."`

	_ struct{} `inert:"columnScale" doc:"a decimal's scale is part of its type, and times have microseconds"`
}

// SchemaKey is a schema's `primaryKey`.
type SchemaKey struct {
	Written
	Name    string   `option:"name" doc:"The key's name."`
	Columns []string `option:"columnNames" required:"true" doc:"The key's columns."`
}

// SchemaConstraint is one of a schema's `constraintKeys`.
type SchemaConstraint struct {
	Written
	Name    string `option:"constraintName" doc:"The key's name."`
	Type    string `option:"constraintType" default:"INDEX_KEY" enum:"INDEX_KEY,KEY,UNIQUE_KEY,FOREIGN_KEY" doc:"The kind of key."`
	Columns []struct {
		Name string `option:"columnName" required:"true" doc:"A column of the key."`
		Sort string `option:"sortType" default:"ASC" enum:"ASC,DESC" doc:"Its order."`
	} `option:"constraintColumns" required:"true" doc:"The key's columns."`
}

// Type is an option that holds a type: a string such as "array<int>", or a block of fields for a row.
type Type struct{ table.Type }

// UnmarshalConfig reads the type, and reports each wrong part at its own place.
func (t *Type) UnmarshalConfig(v *Value) error {
	var problems Problems
	t.Type = typeOf(v, 0, &problems)
	return problems.Err()
}

func typeOf(v *Value, depth int, problems *Problems) table.Type {
	if v.Kind == config.Object && len(v.Fields) > 0 && depth < table.MaxTypeDepth {
		row := table.RowOf()
		for _, f := range v.Fields {
			row.Fields = append(row.Fields, table.Field{Name: f.Key, Type: typeOf(f.Value, depth+1, problems)})
		}
		return row
	}
	if v.Kind >= config.List {
		*problems = append(*problems, v.Pos.Errorf("this is not a type").
			Suggest(`write one such as int or "array<int>", or a block of fields at most %d deep`, table.MaxTypeDepth))
		return table.Type{}
	}
	t, err := table.ParseType(v.Text)
	if unknown, ok := errors.AsType[*table.UnknownTypeError](err); ok {
		problem := v.Pos.Errorf("%v", err).Suggest("choose from %s", strings.Join(table.TypeNames(), ", "))
		if near, ok := config.Nearest(unknown.Name, table.TypeNames()); ok {
			problem.Suggest("did you mean %q?", near)
		}
		*problems = append(*problems, problem)
	} else if err != nil {
		*problems = append(*problems, v.Pos.Errorf("%q is not a type", v.Text).Suggest("%v", err))
	}
	return t
}

// HasColumns reports whether the schema is there and lists columns.
func (s *Schema) HasColumns() bool { return s != nil && (s.Fields != nil || len(s.Columns) > 0) }

// TableName returns the schema's table name, or else fallback.
func (s *Schema) TableName(fallback string) table.Name {
	if s == nil || s.Table == "" {
		return table.Name{Table: fallback}
	}
	name := table.ParseName(s.Table)
	if s.SchemaFirst && name.Schema == "" {
		name.Database, name.Schema = "", name.Database
	}
	return name
}

// Declared returns the columns that the schema lists.
func (s *Schema) Declared() ([]table.Column, error) {
	if s.Fields != nil && len(s.Columns) > 0 {
		return nil, s.At("columns").Errorf("the schema has both fields and columns").Suggest("keep one")
	}
	var columns []table.Column
	if s.Fields != nil {
		if s.Fields.ID != table.Row {
			return nil, s.At("fields").Errorf("fields must be a block").Suggest("write fields { id = bigint }")
		}
		for _, f := range s.Fields.Fields {
			columns = append(columns, table.Column{Name: f.Name, Type: f.Type})
		}
	}
	seen := map[string]bool{}
	for _, c := range s.Columns {
		if seen[c.Name] {
			return nil, c.At("name").Errorf("column %q is listed twice", c.Name).Suggest("list it once")
		}
		seen[c.Name] = true
		columns = append(columns, table.Column{
			Name: c.Name, Type: c.Type.Type, NotNull: !c.Nullable, Length: c.Length, Default: DefaultText(c.Default), Comment: c.Comment,
		})
	}
	if columns == nil {
		return nil, s.At("fields").Errorf("the schema has no columns").Suggest("add fields { id = bigint }")
	}
	return columns, nil
}

// DefaultText spells a written default value as table.Column holds it.
func DefaultText(v *Value) *string {
	switch {
	case v == nil:
		return nil
	case v.Scalar():
		return &v.Text
	}
	return new(string(v.AppendJSON(nil)))
}

// Build makes a table from columns, with the schema's name and keys. The schema may be nil.
func (s *Schema) Build(fallbackName string, columns []table.Column) (*table.Table, error) {
	t := &table.Table{Definition: table.Definition{Name: s.TableName(fallbackName), Columns: columns}}
	if s == nil {
		return t, nil
	}
	t.Comment = s.Comment
	var problems Problems
	check := func(key table.Key, at Pos) table.Key {
		_, err := Columns(t, key.Names(), at)
		problems.Add(at, err)
		return key
	}
	if s.PrimaryKey != nil {
		key := table.Key{Name: s.PrimaryKey.Name}
		for _, name := range s.PrimaryKey.Columns {
			key.Columns = append(key.Columns, table.KeyColumn{Name: name})
		}
		t.PrimaryKey = check(key, s.PrimaryKey.At("columnNames"))
	}
	for _, c := range s.Constraints {
		key := table.Key{Name: c.Name, Type: c.Type}
		for _, column := range c.Columns {
			key.Columns = append(key.Columns, table.KeyColumn{Name: column.Name, Descending: column.Sort == "DESC"})
		}
		t.Constraints = append(t.Constraints, check(key, c.At("constraintColumns")))
	}
	return t, problems.Err()
}

// BuildDeclared is Build with the columns that the schema lists.
func (s *Schema) BuildDeclared(fallbackName string) (*table.Table, error) {
	columns, err := s.Declared()
	if err != nil {
		return nil, err
	}
	return s.Build(fallbackName, columns)
}
