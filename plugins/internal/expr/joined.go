package expr

import (
	"slices"
	"strings"

	"nexus/query"
	"nexus/table"
)

// A lookup before the query has done each of its JOINs, and has added the columns as alias.name.

// joinOf returns the JOIN that a column comes from, and the column's own name.
func joinOf(joins []query.Join, column string) (_ *query.Join, name string) {
	for i, j := range joins {
		if name, ok := strings.CutPrefix(column, j.Alias+"."); ok {
			return &joins[i], name
		}
	}
	return nil, column
}

func checkJoins(s *query.Select, in *table.Table) (faults []*query.Error) {
	for _, j := range s.Joins {
		if !slices.ContainsFunc(in.Columns, func(c table.Column) bool { return strings.HasPrefix(c.Name, j.Alias+".") }) {
			faults = append(faults, query.Errorf(j.At, "JOIN works only in a job that is written in SQL").Suggest("put a ClickhouseLookup or a JdbcLookup before this query"))
		}
	}
	return faults
}

// joined finds a column that a path starts with, by alias.name or by a name that only one table has.
func (s *scope) joined(e *query.Expr) (column int, rest []string, _ error) {
	if len(e.Names) > 1 {
		if column = findColumn(s.table, e.Names[0]+"."+e.Names[1]); column >= 0 && (s.joins != nil || findColumn(s.table, e.Names[0]) < 0) {
			return column, e.Names[2:], nil
		}
	}
	column = -1
	for _, j := range s.joins {
		if len(e.Names) > 1 && strings.EqualFold(j.Alias, e.Names[0]) {
			return -1, nil, query.Errorf(e.At, "table %s declares no column %q", j.Table.Text, e.Names[1]).Suggest("add it to the CREATE TABLE")
		}
		if found := findColumn(s.table, j.Alias+"."+e.Names[0]); found >= 0 && (column >= 0 || findColumn(s.table, e.Names[0]) >= 0) {
			return -1, nil, query.Errorf(e.At, "two tables have a column %q", e.Names[0]).Suggest("put its table before it, as in %s.%s", j.Alias, e.Names[0])
		} else if found >= 0 {
			column = found
		}
	}
	return column, e.Names[1:], nil
}

// star lists the columns that a star stands for.
func (s *scope) star(item query.Item, before []output) (outputs []output) {
	own := !slices.ContainsFunc(s.joins, func(j query.Join) bool { return strings.EqualFold(j.Alias, item.Name) })
	for i, c := range s.table.Columns {
		j, name := joinOf(s.joins, c.Name)
		if j == nil && own && (!s.windowed || !strings.HasPrefix(name, query.ComputedKey)) || j != nil && !strings.HasPrefix(name, query.ComputedKey) && (item.Name == "" || strings.EqualFold(j.Alias, item.Name)) {
			if j != nil && slices.ContainsFunc(slices.Concat(before, outputs), func(o output) bool { return o.name == name }) {
				name = j.Alias + "_" + name
			}
			outputs = append(outputs, output{s.input(i), name, item.At, c.Clock})
		}
	}
	return outputs
}

// passRetractions adds the deletes of a batch to the rows that a filter keeps. A condition that may have
// changed since a row's insert cannot tell whether the row has gone to the sink.
func passRetractions(b table.Batch, kept []int32, failures []error) []int32 {
	for row, kind := range b.Kinds {
		if (kind == table.Delete || kind == table.UpdateBefore) && (failures == nil || failures[row] == nil) {
			kept = append(kept, int32(row))
		}
	}
	slices.Sort(kept)
	return slices.Compact(kept)
}
