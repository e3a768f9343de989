package iceberg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	ice "github.com/apache/iceberg-go"

	"nexus/plugins/internal/parquetfile"
	"nexus/table"
)

// Fitter brings the batches of one table into a Layout.
type Fitter struct {
	layout  *Layout
	columns []fileColumn
}

// Fault is a value that its column cannot hold.
type Fault struct {
	Row, Field int
	Cause      error
}

// shapes gives some named types the IDs of the fields with those names.
func (n Names) shapes(from table.Type, fields []ice.NestedField) ([]parquetfile.Shape, error) {
	shapes, errs := make([]parquetfile.Shape, len(from.Fields)), []error(nil)
	for i, f := range from.Fields {
		at := i
		if from.ID == table.Row {
			at = n.Find(fields, f.Name)
		}
		if at < 0 || at >= len(fields) {
			errs = append(errs, fmt.Errorf("it has no column %q", f.Name))
			continue
		}
		if slices.ContainsFunc(shapes[:i], func(s parquetfile.Shape) bool { return s.ID == fields[at].ID }) {
			errs = append(errs, fmt.Errorf("two columns would go to %q", fields[at].Name))
		}
		shapes[i].ID = fields[at].ID
		if own, _ := TypeOf(fields[at].Type); own.ID == f.Type.ID {
			var err error
			if shapes[i].Parts, err = n.shapes(f.Type, partsOf(fields[at].Type)); err != nil {
				errs = append(errs, fmt.Errorf("in %s: %w", f.Name, err))
			}
		}
	}
	return shapes, errors.Join(errs...)
}

// NewFitter matches columns by name. It refuses a table with a column that has no place, or too narrow a one.
func (l *Layout) NewFitter(t *table.Table, names Names) (*Fitter, error) {
	shapes, err := names.shapes(t.RowType(), l.fields)
	if err != nil {
		return nil, err
	}
	f := &Fitter{layout: l}
	var errs []error
	for _, field := range l.fields {
		c := fileColumn{place: slices.IndexFunc(shapes, func(s parquetfile.Shape) bool { return s.ID == field.ID })}
		if c.place < 0 {
			c.constant, err = writing.defaultOf(field)
		} else {
			c.convert, err = writing.converter(t.Columns[c.place].Type, shapes[c.place], field)
		}
		if f.columns = append(f.columns, c); err != nil {
			errs = append(errs, fmt.Errorf("column %q: %w", field.Name, err))
		}
	}
	return f, errors.Join(errs...)
}

// FieldsOf returns the positions of the fields that some columns go to.
func (f *Fitter) FieldsOf(columns []int) []int {
	fields := make([]int, len(columns))
	for i, column := range columns {
		fields[i] = slices.IndexFunc(f.columns, func(c fileColumn) bool { return c.place == column })
	}
	return fields
}

// Fit converts a batch. The values that cannot be converted are NULL in it.
func (f *Fitter) Fit(b table.Batch) (_ table.Batch, faults []Fault) {
	arrays := make([]arrow.Array, len(f.columns))
	for i, c := range f.columns {
		if c.constant != nil {
			arrays[i] = Repeat(c.constant, b.Len())
			continue
		}
		arrays[i] = c.convert(b.Rows.Column(c.place), func(row int, cause error) {
			faults = append(faults, Fault{row, i, fmt.Errorf("column %q: %w", f.layout.fields[i].Name, cause)})
		})
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.Row, b.Row) })
	return table.NewBatch(f.layout.table, arrays, b.Len()), faults
}

// fitAll is Fit for rows that come from the table itself.
func (f *Fitter) fitAll(b table.Batch) (table.Batch, error) {
	fitted, faults := f.Fit(b)
	if faults != nil {
		return fitted, fmt.Errorf("%s: %w", b.Origin(faults[0].Row), faults[0].Cause)
	}
	return fitted, nil
}
