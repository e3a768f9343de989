package database

import (
	"context"
	"fmt"
	"strings"

	"nexus/table"
)

// Bound is a key as SQL literals. Nil is no bound.
type Bound []string

// Order is a table in the order of a key. Only the server compares keys, so collations hold.
type Order struct {
	Syntax *Syntax
	Table  table.Name
	// Key is a table of just the key's columns.
	Key *table.Table
}

// NewOrder returns the order of a table by its RowKey, or nil if it cannot be read in ranges of that.
func NewOrder(syntax *Syntax, t *table.Table) *Order {
	key := t.Project(KeyIndexes(t, RowKey(&t.Definition).Names()), nil)
	for _, c := range key.Columns {
		if _, ok := syntax.Sortable(c, ""); !ok {
			return nil
		}
	}
	if len(key.Columns) == 0 {
		return nil
	}
	return &Order{syntax, t.Name, key}
}

// BoundAt returns the key of one row of a batch that has the key's columns.
func (o *Order) BoundAt(b table.Batch, row int) (Bound, error) {
	bound := make(Bound, len(o.Key.Columns))
	for i, c := range o.Key.Columns {
		v := b.Vector(b.Table.Index(c.Name))
		if v.IsNull(row) {
			return nil, &ServerError{Message: fmt.Sprintf("the key column %s of %s has NULL or an invalid date; correct that row", c.Name, o.Table)}
		}
		bound[i], _ = o.Syntax.Sortable(c, string(o.Syntax.Literal(Field{Type: c.Type, To: c})(nil, v, row)))
	}
	return bound, nil
}

// Range selects the rows after one key, up to and including another, in order.
func (o *Order) Range(after, upTo Bound) Selection {
	s := Selection{From: o.Table, OrderBy: o.Key.ColumnNames()}
	if after != nil {
		s.Where = append(s.Where, o.compare(after, ">", ">"))
	}
	if upTo != nil {
		s.Where = append(s.Where, o.compare(upTo, "<", "<="))
	}
	return s
}

// compare spells a comparison of keys. MySQL scans no index range for the short form with brackets,
// and PostgreSQL none for the long one.
func (o *Order) compare(bound Bound, strictly, last string) string {
	names := o.Key.ColumnNames()
	if o.Syntax.System != MySQL {
		return "(" + o.Syntax.List(names) + ")" + last + "(" + strings.Join(bound, ",") + ")"
	}
	n := len(names) - 1
	condition := o.Syntax.Quote(names[n]) + last + bound[n]
	for i := n - 1; i >= 0; i-- {
		condition = fmt.Sprintf("%[1]s%[2]s%[3]s OR (%[1]s=%[3]s AND (%[4]s))", o.Syntax.Quote(names[i]), strictly, bound[i], condition)
	}
	return condition
}

// Step returns the key that lies some rows after another, or nil if the table ends before it.
func (o *Order) Step(ctx context.Context, conn Conn, after Bound, rows int64) (bound Bound, err error) {
	s := o.Range(after, nil)
	s.Limit = fmt.Sprintf("1 OFFSET %d", rows-1)
	err = conn.Select(ctx, s, &Reader{Rows: table.NewRows(o.Key), Full: func(b table.Batch) (err error) {
		bound, err = o.BoundAt(b, 0)
		return err
	}})
	return bound, err
}
