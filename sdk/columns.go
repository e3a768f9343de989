package sdk

import (
	"slices"
	"strings"

	"nexus/config"
	"nexus/table"
)

// Columns finds the columns that an option names. at is the option's place, for the errors.
func Columns(t *table.Table, names []string, at Pos) ([]int, error) {
	var problems Problems
	columns := make([]int, len(names))
	seen := make(map[string]bool, len(names))
	for i, name := range names {
		if columns[i] = t.Index(name); columns[i] < 0 {
			problems = append(problems, at.Errorf("table %s has no column %q", t.Name, name).Among(name, t.ColumnNames()))
		} else if seen[name] {
			problems = append(problems, at.Errorf("column %q is listed twice", name).Suggest("list it once"))
		}
		seen[name] = true
	}
	return columns, problems.Err()
}

// Expand replaces the placeholders that lookup knows, and leaves the others.
func Expand(text string, lookup func(name string) (string, bool)) string {
	return config.Expand(text, lookup)
}

// Placeholder returns what ${table_name} and the other table placeholders stand for. An option
// admits them with the tag placeholders:"tables".
func Placeholder(t *table.Table, name string) (string, bool) {
	switch name {
	case "database_name":
		return t.Name.Database, true
	case "schema_name":
		return t.Name.Schema, true
	case "schema_full_name":
		return strings.Trim(t.Name.Database+"."+t.Name.Schema, "."), true
	case "table_name":
		return t.Name.Table, true
	case "table_full_name":
		return t.Name.String(), true
	case "primary_key":
		return strings.Join(t.PrimaryKey.Names(), ","), true
	case "field_names":
		return strings.Join(t.ColumnNames(), ","), true
	case "unique_key":
		return strings.Join(slices.Concat(t.UniqueKeys()...), ","), true
	}
	return "", false
}

// EachTable returns the blocks of a tables_configs option, or else the plugin's own block as the only
// one. What a listed block does not write, it takes from the plugin's. written belongs to that too.
func EachTable[T any](written Written, own T, listed []T) ([]T, error) {
	if !written.Has("tables_configs") {
		return []T{own}, nil
	}
	if len(listed) == 0 {
		return nil, written.At("tables_configs").Errorf("tables_configs is empty").Suggest("add a block for each table")
	}
	blocks := make([]T, len(listed))
	for i, block := range listed {
		blocks[i] = config.Inherit(block, own)
	}
	return blocks, nil
}
