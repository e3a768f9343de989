package assert

import (
	"cmp"
	"fmt"

	"nexus/sdk"
	"nexus/table"
)

func (r *CatalogRule) check(t *table.Table) error {
	var problems sdk.Problems
	compare := func(at sdk.Pos, what, actual, expected string) {
		if actual != expected {
			problems = append(problems, at.Errorf("%s of table %s is %s, not %s", what, t.Name, actual, expected).Suggest("correct the rule or the schema"))
		}
	}
	quote := func(text string) string { return fmt.Sprintf("%q", text) }
	if r.Identifier != nil {
		compare(r.At("table_identifier_rule"), "the name", quote(t.Name.String()), quote(r.Identifier.Table))
	}
	if key := r.PrimaryKey; key != nil {
		at := r.At("primary_key_rule")
		compare(at, "the primary key's name", quote(t.PrimaryKey.Name), quote(cmp.Or(key.Name, t.PrimaryKey.Name)))
		if key.Columns != nil {
			compare(at, "the primary key", fmt.Sprintf("%q", t.PrimaryKey.Names()), fmt.Sprintf("%q", key.Columns))
		}
	}
	if r.Constraints != nil {
		var expected []table.Key
		for _, c := range r.Constraints {
			key := table.Key{Name: c.Name, Type: c.Type}
			for _, column := range c.Columns {
				key.Columns = append(key.Columns, table.KeyColumn{Name: column.Name, Descending: column.Sort == "DESC"})
			}
			expected = append(expected, key)
		}
		compare(r.At("constraint_key_rule"), "the list of keys", fmt.Sprintf("%+v", t.Constraints), fmt.Sprintf("%+v", expected))
	}
	if r.Columns != nil {
		compare(r.At("column_rule"), "the number of columns", fmt.Sprint(len(t.Columns)), fmt.Sprint(len(r.Columns)))
	}
	for i, rule := range r.Columns[:min(len(r.Columns), len(t.Columns))] {
		c := t.Columns[i]
		text := func(value *string) string { return quote(*cmp.Or(value, new(""))) }
		for _, property := range [][3]string{
			{"name", quote(c.Name), quote(rule.Name)},
			{"type", c.Type.String(), rule.Type.String()},
			{"column_length", fmt.Sprint(c.Length), fmt.Sprint(rule.Length)},
			{"nullable", fmt.Sprint(!c.NotNull), fmt.Sprint(rule.Nullable)},
			{"default_value", text(c.Default), text(sdk.DefaultText(rule.Default))},
			{"comment", quote(c.Comment), quote(rule.Comment)},
		} {
			if option := property[0]; rule.Has(option) {
				compare(rule.At(option), fmt.Sprintf("the %s of column %d", option, i+1), property[1], property[2])
			}
		}
	}
	return problems.Err()
}
