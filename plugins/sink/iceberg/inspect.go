package iceberg

import (
	"context"
	"fmt"
	"strings"

	ice "github.com/apache/iceberg-go"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

// Check loads each target, so that a catalog that cannot be reached is an error, and not only a first start's.
func (s *sink) Check(ctx context.Context) error {
	for _, t := range s.fedTargets() {
		if _, err := t.Load(ctx); err != nil && !iceberg.IsMissing(err) {
			return err
		}
	}
	return nil
}

func (s *sink) Explain(ctx context.Context, change sdk.Change) (sdk.Explanation, error) {
	m := migration{s, change, s.bindingOf(change.To)}
	e := sdk.Explanation{Guarantee: sdk.ExactlyOnce, Basis: "each commit is noted in the table"}
	if m.upserts && m.key != nil {
		e.Basis += ", and rows are upserted by " + strings.Join(m.To.Project(m.key, nil).ColumnNames(), ", ")
	}
	step := func(destructive bool, format string, args ...any) {
		e.Steps = append(e.Steps, sdk.Step{Text: fmt.Sprintf(format, args...), Destructive: destructive})
	}
	v, err := m.existing(ctx)
	if err != nil {
		return e, err
	}
	if v != nil && m.drops() {
		step(true, "drop table %s", v.Name)
	}
	if v == nil || s.SchemaMode == recreate {
		schema, _, _, err := m.design()
		if err == nil && m.NewTarget {
			step(false, "create table %s %s", m.target.Name, describe(schema, m.partitions))
		}
		return e, err
	}
	evolution, err := m.review(v)
	if err != nil {
		return e, err
	}
	for _, alteration := range evolution.steps {
		step(alteration.Destructive, "table %s: %s", v.Name, alteration.Text)
	}
	switch {
	case !m.NewTarget || v.Head(s.Branch) == nil:
	case s.DataMode == dropData || s.Overwrite && v.Meta.PartitionSpec().IsUnpartitioned():
		step(true, "replace all rows of %s", v.Name)
	case s.Overwrite:
		step(true, "replace the partitions of %s that get rows", v.Name)
	}
	if m.NewTarget && s.ExpireAfter > 0 {
		step(true, "expire the snapshots of %s that are older than %v", v.Name, s.ExpireAfter)
	}
	return e, nil
}

func describe(schema *ice.Schema, partitions []string) string {
	var columns []string
	for _, f := range schema.Fields() {
		if columns = append(columns, fmt.Sprint(f.Name, " ", f.Type)); f.Required {
			columns[len(columns)-1] += " identifier"
		}
	}
	text := "(" + strings.Join(columns, ", ") + ")"
	if partitions != nil {
		text += " partitioned by " + strings.Join(partitions, ", ")
	}
	return text
}

func (s *sink) Stored(_ context.Context, t *table.Table) (sdk.Stored, error) {
	b := s.bindingOf(t)
	stored := sdk.Stored{Read: func(ctx context.Context, emit func(table.Batch) error) error { return s.readBack(ctx, b, emit) }}
	if b.upserts {
		stored.Key = b.key
	}
	return stored, nil
}

func (s *sink) readBack(ctx context.Context, b *binding, emit func(table.Batch) error) error {
	v, err := b.target.Load(ctx)
	if iceberg.IsMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	all, fields := v.Meta.CurrentSchema().Fields(), []ice.NestedField(nil)
	for _, c := range b.table.Columns {
		at := s.names().Find(all, c.Name)
		if at < 0 {
			return fmt.Errorf("table %s has no column %q", v.Name, c.Name)
		}
		fields = append(fields, all[at])
	}
	p, err := iceberg.NewProjection(v.Name, fields)
	if err != nil {
		return err
	}
	return v.ScanAll(v.Head(s.Branch), p, emit)
}
