package iceberg

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	ice "github.com/apache/iceberg-go"

	"nexus/plugins/internal/expr"
	"nexus/plugins/internal/format"
	"nexus/plugins/internal/iceberg"
	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// view is the way from the files of one schema to the table that is emitted.
type view struct {
	schema     int
	projection *iceberg.Projection
	filter     iceberg.Filter
	// typed has the projection's columns under the names and types of the schema option.
	typed *table.Table
	// apply is the query, if there is one.
	apply sdk.Apply
	out   *table.Table
}

func (t *sourceTable) parseQuery() error {
	if t.Query == "" {
		return nil
	}
	parsed, fault := query.Parse(t.Query)
	if fault != nil {
		return t.placeFault(fault)
	}
	t.query = parsed
	return nil
}

func (t *sourceTable) placeFault(fault *query.Error) *sdk.Problem {
	line, column := query.Place(t.Query, fault.At)
	return t.At("query").Errorf("in the query at line %d, column %d: %s", line, column, fault.Message).Suggest("%s", fault.Suggestion)
}

// choose returns the fields that the schema option names, and its columns.
func (t *sourceTable) choose(all []ice.NestedField) (fields []ice.NestedField, declared []table.Column, err error) {
	if !t.Schema.HasColumns() {
		return all, nil, nil
	}
	if declared, err = t.Schema.Declared(); err != nil {
		return nil, nil, err
	}
	for _, c := range declared {
		at := iceberg.Names{CaseSensitive: t.source.CaseSensitive}.Find(all, c.Name)
		if at < 0 {
			return nil, nil, t.At("schema").Errorf("table %s has no column %q", t.Name, c.Name).Among(c.Name, iceberg.NamesOf(all))
		}
		fields = append(fields, all[at])
	}
	return fields, declared, nil
}

func (t *sourceTable) newView(ctx context.Context, version *iceberg.Version, schema *ice.Schema) (*view, error) {
	fields, declared, err := t.choose(schema.Fields())
	if err != nil {
		return nil, err
	}
	v := &view{schema: schema.ID}
	if v.projection, err = iceberg.NewProjection(t.Name, fields); err != nil {
		return nil, t.At("table").Errorf("%v", err).Suggest("list the other columns in schema")
	}
	v.projection.Env = t.source.env
	v.typed = v.projection.Table.Project(v.projection.Table.All(), nil)
	for i, c := range declared {
		v.typed.Columns[i].Name, v.typed.Columns[i].Type = c.Name, c.Type
	}
	var key []string
	for i, f := range fields {
		if slices.Contains(schema.IdentifierFieldIDs, f.ID) {
			key = append(key, v.typed.Columns[i].Name)
		}
	}
	if t.Track(schema.IdentifierFieldIDs...); key != nil && len(key) == len(schema.IdentifierFieldIDs) {
		v.typed.PrimaryKey = table.KeyOf("", key...)
	}
	if t.Schema != nil && t.Schema.PrimaryKey != nil {
		if _, err := sdk.Columns(v.typed, t.Schema.PrimaryKey.Columns, t.At("schema")); err != nil {
			return nil, err
		}
		v.typed.PrimaryKey = table.KeyOf("", t.Schema.PrimaryKey.Columns...)
	}
	v.typed.Changelog, v.typed.Comment, v.out = t.Changelog, version.Meta.Properties()["comment"], v.typed
	if t.query == nil {
		return v, nil
	}
	q := &expr.Query{Select: t.query, Env: t.source.env, Place: t.placeFault}
	if _, _, err := q.Bind(ctx, v.typed); err != nil {
		return nil, err
	}
	v.skipUnless(version, q.Needs(v.typed))
	if used := q.Uses(v.typed); len(used) > 0 {
		v.narrow(used)
	}
	tables, apply, err := q.Bind(ctx, v.typed)
	if err == nil {
		v.out, v.apply = tables[0], apply
	}
	return v, err
}

func (v *view) isCast(column int) bool {
	return !v.typed.Columns[column].Type.Equal(v.projection.Table.Columns[column].Type)
}

func (v *view) skipUnless(version *iceberg.Version, needed sdk.Condition) {
	fields := slices.Clone(v.projection.Fields)
	for i := range fields {
		if v.isCast(i) { // its bounds say nothing of the converted values
			fields[i].Type = ice.UnknownType{}
		}
	}
	v.filter = version.NewFilter(needed, fields)
}

func (v *view) narrow(used []int) {
	p := &iceberg.Projection{Table: v.projection.Table.Project(used, nil), Env: v.projection.Env}
	for _, i := range used {
		p.Fields = append(p.Fields, v.projection.Fields[i])
	}
	v.projection, v.typed = p, v.typed.Project(used, nil)
	v.out = v.typed
}

func (v *view) emit(ctx context.Context, b table.Batch, out sdk.Output) error {
	if b.Len() == 0 {
		return nil
	}
	arrays := slices.Clone(b.Rows.Columns())
	for i, c := range v.typed.Columns {
		if !v.isCast(i) {
			continue
		}
		values, row, err := cast(b, i, c.Type)
		if arrays[i] = values; err != nil {
			return sdk.Permanent(fmt.Errorf("%s: column %q: %w; give it a wider type in schema", b.Origin(row), c.Name, err))
		}
	}
	if b.Table, b.Rows = v.typed, table.NewBatch(v.typed, arrays, b.Len()).Rows; v.apply != nil {
		return v.apply(ctx, b, out)
	}
	return out.Emit(b)
}

// cast reads an instant as its wall clock in UTC, as SeaTunnel does, and is otherwise exact.
func cast(b table.Batch, column int, to table.Type) (_ arrow.Array, failedRow int, _ error) {
	if data := b.Rows.Column(column).Data(); to.ID == table.Timestamp && b.Table.Columns[column].Type.ID == table.TimestampTZ {
		return array.MakeFromData(array.NewData(to.Arrow(), data.Len(), data.Buffers(), nil, data.NullN(), data.Offset())), 0, nil
	}
	return format.Cast(b.Vector(column), to)
}
