package jdbc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
	"nexus/sdk"
	"nexus/table"
)

// readBack reads a target, and brings both sides into one spelling where the server has its own.
type readBack struct {
	sink      *sink
	use       jdbc.Use
	selection database.Selection
	// columns are the target's, as they are read.
	columns *table.Table
	// expected has the steps for each column of the source, and found those for the target's.
	expected, found []fit
}

func (s *sink) Stored(ctx context.Context, t *table.Table) (sdk.Stored, error) {
	b := s.bindingOf(t)
	if b.custom != nil {
		return sdk.Stored{}, fmt.Errorf("its query is more than a plain INSERT: %w", errors.ErrUnsupported)
	}
	stored := sdk.Stored{Read: func(context.Context, func(table.Batch) error) error { return nil }}
	if b.upserts {
		stored.Key = b.key()
	}
	actual, err := s.describe(ctx, b.want.Name, false)
	if actual == nil {
		return stored, err
	}
	p, err := s.newPlan(b, actual)
	if err != nil {
		return stored, err
	}
	r := s.newReadBack(p)
	if unique := database.KeyIndexes(r.columns, database.RowKey(&actual.Definition).Names()); !slices.Contains(unique, -1) {
		stored.Unique = unique
	}
	stored.Read = r.read
	stored.Convert = func(b table.Batch) (table.Batch, error) { return respelled(b, r.expected), nil }
	return stored, nil
}

func (s *sink) newReadBack(p *plan) *readBack {
	r := &readBack{sink: s, use: jdbc.Use{Database: p.use.Database, UTC: p.use.UTC}, selection: database.Selection{From: p.actual.Name}, columns: table.New("")}
	r.columns.Name = p.actual.Name
	for i, field := range p.fields {
		from, to := p.source.Columns[i], field.To
		expected, found := fit{result: from.Type}, fit{result: to.Type}
		if isTime(to.Type.ID) && (isTime(from.Type.ID) || from.Type.ID == table.String) && !p.actual.Traits[p.actual.Find(to.Name)].Loose {
			s.convertTo(&expected, to)
		}
		if respell := s.ownSpelling(from, to); respell != nil {
			expected.convert(from.Type, respell)
			found.convert(to.Type, respell)
		}
		if to.Type.ID == table.TimestampTZ && (field.Type.ID == table.Timestamp || field.Type.ID == table.Date) && s.pool.System != database.SQLite {
			to.Type = table.Of(table.Timestamp) // the server took a wall clock in the session's zone, and gives it back so
		}
		r.expected, r.found, r.columns.Columns = append(r.expected, expected), append(r.found, found), append(r.columns.Columns, to)
	}
	r.columns.PrimaryKey = p.actual.PrimaryKey
	if slices.Contains(database.KeyIndexes(r.columns, r.columns.PrimaryKey.Names()), -1) {
		r.columns.PrimaryKey = table.Key{}
	}
	return r
}

func (r *readBack) read(ctx context.Context, emit func(table.Batch) error) error {
	env := r.sink.env
	reader := &database.Reader{Rows: table.NewRows(r.columns), MostRows: env.BatchRows, MostBytes: env.BytesPerBatch(r.columns)}
	reader.Full = func(b table.Batch) error { return emit(respelled(b, r.found)) }
	return r.sink.pool.With(ctx, r.use, func(conn database.Conn) error { return conn.Select(ctx, r.query(conn.Syntax()), reader) })
}

// query has the server turn into wall clocks the instants that are to be read so.
func (r *readBack) query(syntax *database.Syntax) database.Selection {
	wallClock := map[string]string{database.MySQL: "DATETIME(6)", database.PostgreSQL: "timestamp"}[syntax.System]
	list, casts := make([]string, len(r.found)), false
	for i, c := range r.columns.Columns {
		if list[i] = syntax.Quote(c.Name); c.Type.ID != r.found[i].result.ID {
			list[i], casts = fmt.Sprintf("CAST(%s AS %s) AS %[1]s", list[i], wallClock), true
		}
	}
	if !casts {
		return r.selection
	}
	return database.Selection{Query: "SELECT " + strings.Join(list, ",") + " FROM " + syntax.Path(r.selection.From)}
}

// respelled runs the steps of each column. A column with a value that they refuse stays as it is.
func respelled(b table.Batch, fits []fit) table.Batch {
	if !slices.ContainsFunc(fits, func(f fit) bool { return len(f.steps) > 0 }) {
		return b
	}
	arrays, columns := slices.Clone(b.Rows.Columns()), slices.Clone(b.Table.Columns)
	for i, f := range fits {
		for _, step := range f.steps {
			values, err := step.run(new(table.View(columns[i].Type, arrays[i])))
			if err != nil {
				break
			}
			arrays[i], columns[i].Type = values, step.result
		}
	}
	return table.NewBatch(table.New("", columns...), arrays, b.Len())
}

// ownSpelling returns a step that hides what a column does to the text that it is given, or nil.
func (s *sink) ownSpelling(from, to table.Column) func(*table.Vector) (arrow.Array, error) {
	if from.Type.ID != table.String || to.Type.ID != table.String || from.Native == to.Native || s.pool.System == database.SQLite {
		return nil
	}
	switch declared, _, _ := strings.Cut(to.Native.Type, "("); {
	case declared == "char", declared == "character":
		return mapText(func(text []byte) []byte { return bytes.TrimRight(text, " ") })
	case declared == "uuid":
		return mapText(bytes.ToLower)
	case declared == "jsonb", declared == "json" && s.pool.System == database.MySQL:
		return mapText(plainJSON)
	}
	return nil
}

func mapText(change func([]byte) []byte) func(*table.Vector) (arrow.Array, error) {
	return func(v *table.Vector) (arrow.Array, error) {
		return mapValues(v, v.Type, func(b *table.Builder, row int) { b.Bytes(change(v.Bytes(row))) }), nil
	}
}

// plainJSON spells a document without spaces, with sorted keys, and with each fraction at its shortest.
func plainJSON(text []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var document any
	if decoder.Decode(&document) != nil {
		return text
	}
	plain, _ := json.Marshal(plainNumbers(document)) // what was decoded can be encoded
	return plain
}

func plainNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		if float, err := value.Float64(); err == nil && strings.ContainsAny(string(value), ".eE") {
			return float
		}
	case []any:
		for i, item := range value {
			value[i] = plainNumbers(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = plainNumbers(item)
		}
	}
	return value
}
