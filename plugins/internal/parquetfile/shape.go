package parquetfile

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// Shape is a column, or a part of one, with the number by which a table format knows it.
type Shape struct {
	Name string
	// ID is not positive if the file gives none.
	ID int
	// Parts match the Fields of its type.
	Parts []Shape
}

// Shapes describes the file's columns.
func (r *Reader) Shapes() []Shape { return shapesOf(r.arrow.Manifest.Fields) }

func shapesOf(fields []pqarrow.SchemaField) []Shape {
	shapes := make([]Shape, len(fields))
	for i, f := range fields {
		text, _ := f.Field.Metadata.GetValue("PARQUET:field_id")
		id, _ := strconv.Atoi(text)
		parts := f.Children
		if f.Field.Type.ID() == arrow.MAP {
			parts = parts[0].Children
		}
		shapes[i] = Shape{f.Field.Name, id, shapesOf(parts)}
	}
	return shapes
}
