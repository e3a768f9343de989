package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	ice "github.com/apache/iceberg-go"

	"nexus/plugins/internal/parquetfile"
	"nexus/sdk"
	"nexus/table"
)

// Projection is the columns that are read, whatever a file calls them and whichever it lacks.
type Projection struct {
	Fields []ice.NestedField
	// Table has a column for each field.
	Table *table.Table
	// Env says how large batches are.
	Env sdk.Env
}

// NewProjection reads some fields under their own names.
func NewProjection(name table.Name, fields []ice.NestedField) (*Projection, error) {
	const batchRows, batchBytes = 8192, 512 << 10
	t, err := reading.tableOf(name, fields)
	return &Projection{fields, t, sdk.Env{BatchRows: batchRows, BatchBytes: batchBytes}}, err
}

// Span is a part of a file: the row groups that start from row From and before row To, without the rows before Row.
type Span struct{ From, To, Row int64 }

// Whole is the span of all rows.
var Whole = Span{To: math.MaxInt64}

// Rows is consecutive rows of a file, deleted ones included.
type Rows struct {
	table.Batch
	// First is the position of the first.
	First int64
}

// End is the position after the last row.
func (r Rows) End() int64 { return r.First + int64(r.Len()) }

type origin struct {
	path  string
	first int64
}

func (o origin) Origin(row int) string {
	return fmt.Sprintf("%s, row %d", o.path, o.first+int64(row)+1)
}

// fileColumn is how a field is read from one file.
type fileColumn struct {
	// place is among the columns that are read. constant is set instead if the file lacks the field.
	place    int
	convert  converter
	constant *table.Vector
}

// fileReader reads one projection of one file.
type fileReader struct {
	*Projection
	file      *File
	parquet   *parquetfile.Reader
	columns   []fileColumn
	present   []int
	batchRows int
}

// Read calls each with the rows of a span, in order.
func (v *Version) Read(f *File, p *Projection, span Span, each func(Rows) error) error {
	const firstBatchRows = 8 // until it is known how large rows are
	if err := f.Readable(); err != nil {
		return err
	}
	opened, err := v.io.Open(f.Path)
	if err != nil {
		return fmt.Errorf("cannot open a file of table %s: %w", v.Name, err)
	}
	defer opened.Close()
	r := &fileReader{Projection: p, file: f, batchRows: min(firstBatchRows, p.Env.BatchRows)}
	if r.parquet, err = parquetfile.NewReader(opened); err == nil {
		err = r.match(v)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	var first int64
	for i, group := range r.parquet.RowGroups() {
		if first >= span.From && first < span.To && first+group.Rows > span.Row {
			if err := r.readGroup(v.ctx, i, first, span.Row, each); err != nil {
				return err
			}
		}
		first += group.Rows
	}
	if first != f.Rows {
		return sdk.Permanent(fmt.Errorf("%s has %d rows, and its manifest says %d", f.Path, first, f.Rows))
	}
	return nil
}

// mapNames gives IDs to the columns of a file that has none.
func mapNames(shapes []parquetfile.Shape, mapping []ice.MappedField) {
	for i, shape := range shapes {
		at := slices.IndexFunc(mapping, func(m ice.MappedField) bool { return slices.Contains(m.Names, shape.Name) })
		if at < 0 && len(shapes) == 1 && len(mapping) == 1 && slices.Contains(mapping[0].Names, "element") { // writers disagree on its name
			at = 0
		}
		if at >= 0 {
			shapes[i].ID = mapping[at].ID()
			mapNames(shape.Parts, mapping[at].Fields)
		}
	}
}

func (r *fileReader) match(v *Version) error {
	shapes := r.parquet.Shapes()
	if !slices.ContainsFunc(shapes, func(s parquetfile.Shape) bool { return s.ID > 0 }) {
		mapping := v.Meta.NameMapping()
		if mapping == nil {
			return sdk.Permanent(errors.New("its columns have no field IDs; set the table's property schema.name-mapping.default"))
		}
		mapNames(shapes, mapping)
	}
	for _, field := range r.Fields {
		var err error
		c := fileColumn{place: len(r.present)}
		if at := slices.IndexFunc(shapes, func(s parquetfile.Shape) bool { return s.ID == field.ID }); at < 0 {
			c.constant, err = v.missing(r.file, field)
		} else {
			var stored table.Type
			if stored, err = r.parquet.Type(at); err == nil {
				c.convert, err = reading.converter(stored, shapes[at], field)
			}
			r.present = append(r.present, at)
		}
		if err != nil {
			return sdk.Permanent(fmt.Errorf("column %q: %w", field.Name, err))
		}
		r.columns = append(r.columns, c)
	}
	return nil
}

// missing returns the value of a field that a file lacks: its partition's, or else its default.
func (v *Version) missing(f *File, field ice.NestedField) (*table.Vector, error) {
	if spec := v.Meta.PartitionSpecByID(f.Spec); spec != nil {
		for _, p := range spec.FieldsBySourceID(field.ID) {
			if p.Transform.Equals(ice.IdentityTransform{}) {
				return reading.vectorOf(field.Type, binaryOf(f.values[p.FieldID]))
			}
		}
	}
	field.Required = false
	return reading.defaultOf(field)
}

func (r *fileReader) readGroup(ctx context.Context, index int, first, wanted int64, each func(Rows) error) error {
	group, err := r.parquet.Group(ctx, index, r.present)
	if err != nil {
		return fmt.Errorf("%s: %w", r.file.Path, err)
	}
	defer group.Close()
	for ctx.Err() == nil {
		at := origin{r.file.Path, first}
		arrays, n, err := group.Next(r.batchRows)
		if err != nil {
			return fmt.Errorf("%s or soon after: %w", at.Origin(0), err)
		}
		if n == 0 {
			return nil
		}
		b, err := r.batch(arrays, n, at)
		if err != nil {
			return err
		}
		r.batchRows = r.Env.RowsAfter(b)
		if skipped := max(wanted-first, 0); skipped < int64(n) {
			if err := each(Rows{b.Slice(int(skipped), n), first + skipped}); err != nil {
				return err
			}
		}
		first += int64(n)
	}
	return context.Cause(ctx)
}

func (r *fileReader) batch(stored []arrow.Array, rows int, at origin) (_ table.Batch, err error) {
	arrays := make([]arrow.Array, len(r.columns))
	for i, c := range r.columns {
		if c.constant != nil {
			arrays[i] = Repeat(c.constant, rows)
			continue
		}
		arrays[i] = c.convert(stored[c.place], func(row int, cause error) {
			err = cmp.Or(err, sdk.Permanent(fmt.Errorf("%s: column %q: %w", at.Origin(row), r.Fields[i].Name, cause)))
		})
	}
	b := table.NewBatch(r.Table, arrays, rows)
	b.Meta = at
	return b, err
}
