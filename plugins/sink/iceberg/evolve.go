package iceberg

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

// orphansProperty lists the IDs of the columns that the table kept when its source dropped them. A
// new column of the same name must not take over their values.
const orphansProperty = "nexus.dropped-columns"

// evolution works out the schema that a table needs after a change.
type evolution struct {
	sdk.Change
	names   iceberg.Names
	before  *ice.Schema
	specs   []ice.PartitionSpec
	ids     iceberg.IDs
	orphans []string

	fields []ice.NestedField
	// fed has the ID of the field that each column of To goes to.
	fed []int
	// Existing rows need a value for the fields in fills, and for those in casts, that of another field.
	fills map[int]*table.Vector
	casts map[int]int
	steps []sdk.Step
	// schema is nil if the table fits as it is.
	schema *ice.Schema
}

func (s *sink) evolve(meta icetable.Metadata, change sdk.Change, key []int) (*evolution, error) {
	e := &evolution{
		Change: change, names: s.names(), before: meta.CurrentSchema(), specs: meta.PartitionSpecs(), ids: iceberg.IDs(meta.LastColumnID()),
		orphans: iceberg.SplitList(meta.Properties()[orphansProperty]), fed: make([]int, len(change.To.Columns)),
		fills: map[int]*table.Vector{}, casts: map[int]int{},
	}
	if e.fields = e.before.Fields(); !s.Evolve && (s.Has(evolveOption) || change.From == nil && !change.Shared) {
		return e, nil
	}
	if change.From != nil && !change.Shared {
		e.followColumns()
	}
	for i := range change.To.Columns {
		if err := e.fit(i); err != nil {
			return nil, err
		}
	}
	e.makeWay()
	identifiers := e.identifiers(key)
	if e.relax(identifiers); e.follows() {
		rank := func(f ice.NestedField) uint { return uint(slices.Index(e.fed, f.ID)) } // the others come last
		slices.SortStableFunc(e.fields, func(a, b ice.NestedField) int { return cmp.Compare(rank(a), rank(b)) })
	}
	if schema := ice.NewSchemaWithIdentifiers(0, identifiers, e.fields...); !schema.Equals(e.before) {
		e.schema = schema
	}
	return e, nil
}

// follows says that the table mirrors one source table, which has just changed.
func (e *evolution) follows() bool { return e.From != nil && !e.Edited && !e.Shared }

func (e *evolution) note(destructive bool, format string, args ...any) {
	e.steps = append(e.steps, sdk.Step{Text: fmt.Sprintf(format, args...), Destructive: destructive})
}

func (e *evolution) field(id int) *ice.NestedField {
	return &e.fields[slices.IndexFunc(e.fields, func(f ice.NestedField) bool { return f.ID == id })]
}

func (e *evolution) partitions(id int) bool {
	return slices.ContainsFunc(e.specs, func(spec ice.PartitionSpec) bool { return len(spec.FieldsBySourceID(id)) > 0 })
}

// followColumns renames the fields of columns that stay, and drops or orphans the others.
func (e *evolution) followColumns() {
	before := e.before.Fields()
	for _, old := range e.From.Columns {
		at := e.names.Find(before, old.Name)
		if at < 0 {
			continue
		}
		id := before[at].ID
		switch i := slices.IndexFunc(e.To.Columns, func(c table.Column) bool { return c.Identity() == old.Identity() }); {
		case i >= 0 && (e.follows() || e.names.Find(before, e.To.Columns[i].Name) < 0):
			if e.fed[i] = id; e.To.Columns[i].Name != old.Name {
				e.note(false, "rename column %s to %s", old.Name, e.To.Columns[i].Name)
				e.field(id).Name = e.To.Columns[i].Name
			}
		case !e.follows():
		case e.To.Prunes && !e.partitions(id):
			e.note(true, "drop column %s", old.Name)
			e.fields = slices.DeleteFunc(e.fields, func(f ice.NestedField) bool { return f.ID == id })
		default:
			e.orphans = append(e.orphans, strconv.Itoa(id))
		}
	}
}

// fit finds, adds, widens or replaces the field of one column.
func (e *evolution) fit(i int) (err error) {
	c := e.To.Columns[i]
	if e.fed[i] == 0 {
		free := slices.DeleteFunc(slices.Clone(e.fields), func(f ice.NestedField) bool {
			return slices.Contains(e.fed, f.ID) || e.follows() && slices.Contains(e.orphans, strconv.Itoa(f.ID))
		})
		at := e.names.Find(free, c.Name)
		if at < 0 {
			return e.add(i)
		}
		e.fed[i] = free[at].ID
	}
	f := e.field(e.fed[i])
	if wider := e.names.Widen(f.Type, c.Type, &e.ids); wider != nil {
		if !wider.Equals(f.Type) {
			e.note(false, "widen column %s to %s", f.Name, wider)
		}
		f.Type = wider
		return nil
	}
	if !e.follows() || e.partitions(f.ID) {
		return fmt.Errorf("column %q: a %s does not fit a %s", f.Name, c.Type, f.Type)
	}
	id := e.ids.Next()
	e.casts[id], e.fed[i], f.ID, f.InitialDefault, f.WriteDefault = f.ID, id, id, nil, nil
	f.Type, err = iceberg.NewType(c.Type, &e.ids)
	e.note(false, "rewrite column %s as %s", f.Name, f.Type)
	return err
}

func (e *evolution) add(i int) (err error) {
	c := e.To.Columns[i]
	f := ice.NestedField{ID: e.ids.Next(), Name: c.Name, Doc: c.Comment}
	if f.Type, err = iceberg.NewType(c.Type, &e.ids); err != nil {
		return err
	}
	e.fields, e.fed[i] = append(e.fields, f), f.ID
	e.note(false, "add column %s %s", f.Name, f.Type)
	if c.Default != nil && e.From != nil && !e.Edited && !c.Type.Nested() {
		if e.fills[f.ID], err = iceberg.ParseValue(c.Type, *c.Default); err != nil {
			return fmt.Errorf("column %q: %w", c.Name, err)
		}
	}
	return nil
}

// makeWay renames the fields that no column feeds, where one needs their name.
func (e *evolution) makeWay() {
	for i, f := range e.fields {
		taken := slices.ContainsFunc(e.fed, func(id int) bool {
			return e.field(id).Name == f.Name || !e.names.CaseSensitive && strings.EqualFold(e.field(id).Name, f.Name)
		})
		if taken && e.follows() && !slices.Contains(e.fed, f.ID) {
			e.fields[i].Name = fmt.Sprintf("%s_dropped_%d", f.Name, f.ID)
			e.note(false, "rename column %s to %s", f.Name, e.fields[i].Name)
		}
	}
}

// identifiers follows a change of the key. Fields that are not required cannot be identifiers.
func (e *evolution) identifiers(key []int) (ids []int) {
	if !e.follows() || len(e.before.IdentifierFieldIDs) == 0 {
		return e.before.IdentifierFieldIDs
	}
	for _, i := range key {
		if ids = append(ids, e.fed[i]); !e.field(e.fed[i]).Required {
			return nil
		}
	}
	return slices.Sorted(slices.Values(ids))
}

// relax makes the fields optional that a change leaves without a value.
func (e *evolution) relax(identifiers []int) {
	for i, f := range e.fields {
		column := slices.Index(e.fed, f.ID)
		if f.Required && e.From != nil && !slices.Contains(identifiers, f.ID) && (column < 0 || !e.To.Columns[column].NotNull) {
			e.fields[i].Required = false
			e.note(false, "let column %s be NULL", f.Name)
		}
	}
}

func (e *evolution) rewrites() bool { return len(e.fills)+len(e.casts) > 0 }

// reshaper returns a function from batches of the old schema to batches with the new one's names.
func (e *evolution) reshaper() func(table.Batch) (table.Batch, error) {
	before, shape := e.before.Fields(), new(table.Table)
	var sources []int
	var ids []int
	for _, f := range e.fields {
		from := slices.IndexFunc(before, func(old ice.NestedField) bool { return old.ID == cmp.Or(e.casts[f.ID], f.ID) })
		var own table.Type
		switch {
		case e.fills[f.ID] != nil:
			own = e.fills[f.ID].Type
		case from < 0:
			continue
		case e.casts[f.ID] != 0:
			own, _ = iceberg.TypeOf(f.Type)
		default:
			own, _ = iceberg.TypeOf(before[from].Type) // reading the table reports a type that Nexus lacks
		}
		shape.Columns, sources, ids = append(shape.Columns, table.Column{Name: f.Name, Type: own}), append(sources, from), append(ids, f.ID)
	}
	return func(b table.Batch) (table.Batch, error) {
		arrays := make([]arrow.Array, len(ids))
		for i, id := range ids {
			switch {
			case e.fills[id] != nil:
				arrays[i] = iceberg.Repeat(e.fills[id], b.Len())
			case e.casts[id] != 0:
				values, row, err := format.Cast(b.Vector(sources[i]), shape.Columns[i].Type)
				if arrays[i] = values; err != nil {
					return b, sdk.Permanent(fmt.Errorf("%s: column %q: %w; copy the table again, with --fresh and RECREATE_SCHEMA", b.Origin(row), shape.Columns[i].Name, err))
				}
			default:
				arrays[i] = b.Rows.Column(sources[i])
			}
		}
		return table.NewBatch(shape, arrays, b.Len()), nil
	}
}
