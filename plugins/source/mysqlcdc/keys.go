package mysqlcdc

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/mysql"
	"nexus/table"
)

// divide parts changes into those up to a key and those after it. An update across it becomes a delete and an insert.
func (c *copier) divide(ctx context.Context, t *tracked, b table.Batch, bound database.Bound) (upTo, after table.Batch, err error) {
	order := database.NewOrder(c.server.Syntax(), t.stored)
	columns := database.KeyIndexes(t.stored, order.Key.ColumnNames())
	var beyond []bool
	if slices.ContainsFunc(order.Key.Columns, func(c table.Column) bool { return !c.Type.Integer() }) {
		if beyond, err = c.askBeyond(ctx, t, order, b, bound); err != nil {
			return b, b, err
		}
	} else {
		beyond = integersBeyond(b.Keys(columns), bound)
	}
	if slices.Contains(beyond, true) && slices.Contains(beyond, false) {
		b = b.SplitKeyChanges(columns)
	}
	return take(b, func(row int) bool { return !beyond[row] }), take(b, func(row int) bool { return beyond[row] }), nil
}

func integersBeyond(keys table.Keys, bound database.Bound) []bool {
	limits := make([]int64, len(bound))
	for i, literal := range bound {
		limits[i], _ = strconv.ParseInt(literal, 10, 64)
	}
	beyond := make([]bool, keys[0].Len())
	for row := range beyond {
		order := 0
		for i := 0; i < len(keys) && order == 0; i++ {
			order = cmp.Compare(keys[i].Int(row), limits[i])
		}
		beyond[row] = order > 0
	}
	return beyond
}

// askBeyond has the server compare the keys, because only it knows its collations.
func (c *copier) askBeyond(ctx context.Context, t *tracked, order *database.Order, b table.Batch, bound database.Bound) ([]bool, error) {
	const queryBytes = 128 << 10
	spell := func(key database.Bound) string {
		parts := make([]string, len(key))
		for i, literal := range key {
			parts[i] = c.typed(&t.Layout.Columns[t.Layout.Find(order.Key.Columns[i].Name)], literal)
		}
		return "(" + strings.Join(parts, ",") + ")"
	}
	limit, beyond := spell(bound), make([]bool, 0, b.Len())
	for row := 0; row < b.Len(); {
		query := []byte("SELECT CONCAT(''")
		for ; row < b.Len() && len(query) < queryBytes; row++ {
			key, err := order.BoundAt(b, row)
			if err != nil {
				return nil, err
			}
			query = append(query, ","+spell(key)+">"+limit...)
		}
		answer, err := c.server.Row(ctx, string(query)+") AS beyond")
		if err != nil {
			return nil, err
		}
		for _, digit := range answer[0] {
			beyond = append(beyond, digit == '1')
		}
	}
	if len(beyond) != b.Len() {
		return nil, mysql.ErrMalformed
	}
	return beyond, nil
}

// typed makes a literal compare as it would with its column.
func (c *copier) typed(column *mysql.Column, literal string) string {
	quote := c.server.Syntax().Quote
	switch column.Type {
	case "char", "varchar":
		if literal = "CONVERT(" + literal + " USING " + quote(column.Charset) + ")"; column.Collation != "" {
			literal += " COLLATE " + quote(column.Collation)
		}
	case "time":
		return "CAST(" + literal + " AS TIME(6))"
	case "datetime", "timestamp":
		return "CAST(" + literal + " AS DATETIME(6))"
	}
	return literal
}
