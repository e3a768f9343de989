package iceberg

import (
	"slices"

	ice "github.com/apache/iceberg-go"

	"nexus/sdk"
)

// valueRange is what is known of a column's values in a file or a manifest. The zero value is nothing.
type valueRange struct {
	least, most      []byte
	noNull, onlyNull bool
}

// Filter tells from metadata which files have no row that meets a condition. The zero value rules out none.
type Filter struct {
	test  sdk.Test
	parts []Filter
	field int
	value []byte
	order func(a, b []byte) int
	// bySpec has, for each partition spec, the test as it applies to the partition fields made from the column.
	bySpec map[int][]Filter
	// position is that of a partition field in its spec.
	position int
}

// NewFilter translates a condition on some fields, and has their bounds tracked.
func (v *Version) NewFilter(c sdk.Condition, fields []ice.NestedField) Filter {
	return v.newFilter(c, fields, v.Meta.PartitionSpecs())
}

func (v *Version) newFilter(c sdk.Condition, fields []ice.NestedField, specs []ice.PartitionSpec) Filter {
	f := Filter{test: c.Test}
	if c.Test == sdk.AllOf || c.Test == sdk.AnyOf {
		for _, part := range c.Parts {
			f.parts = append(f.parts, v.newFilter(part, fields, specs))
		}
		return f
	}
	field := fields[c.Column]
	if f.field, f.order, f.bySpec = field.ID, orderOf(field.Type), map[int][]Filter{}; f.order == nil {
		return Filter{}
	}
	v.Track(field.ID)
	var literal ice.Literal
	if c.Value != nil {
		literal = literalOf(field.Type, c.Value, 0)
		f.value = binaryOf(literal)
	}
	for _, spec := range specs {
		for position, p := range spec.Fields() {
			if p.SourceID() != field.ID {
				continue
			}
			if projected, ok := project(c.Test, literal, p.Transform); ok {
				projected.field, projected.position, projected.order = p.FieldID, position, orderOf(p.Transform.ResultType(field.Type))
				f.bySpec[spec.ID()] = append(f.bySpec[spec.ID()], projected)
			}
		}
	}
	return f
}

// project returns a test that a partition meets if any of its rows meets the given one.
func project(test sdk.Test, literal ice.Literal, transform ice.Transform) (_ Filter, ok bool) {
	switch transform.(type) {
	case ice.VoidTransform, ice.UnknownTransform:
		return Filter{}, false
	case ice.IdentityTransform:
		return Filter{test: test, value: binaryOf(literal)}, true
	}
	if literal == nil {
		return Filter{test: test}, true
	}
	result := transform.Apply(ice.Optional[ice.Literal]{Val: literal, Valid: true})
	switch test {
	case sdk.Less:
		test = sdk.AtMost
	case sdk.Greater:
		test = sdk.AtLeast
	}
	value := binaryOf(result.Val)
	_, truncates := transform.(ice.TruncateTransform)
	if truncates && result.Valid && orderOf(literal.Type())(value, binaryOf(literal)) > 0 { // it overflowed
		return Filter{}, false
	}
	return Filter{test: test, value: value}, result.Valid && (test == sdk.Equal || transform.PreservesOrder())
}

func (f *Filter) allows(leaf func(*Filter) bool) bool {
	if f.test != sdk.AllOf && f.test != sdk.AnyOf {
		return leaf(f)
	}
	decisive := f.test == sdk.AnyOf
	for i := range f.parts {
		if f.parts[i].allows(leaf) == decisive {
			return decisive
		}
	}
	return !decisive
}

func (f *Filter) allowsRange(r valueRange) bool {
	switch {
	case f.test == sdk.IsNull:
		return !r.noNull
	case r.onlyNull:
		return false
	case f.test == sdk.NotNull:
		return true
	}
	below := func(limit int) bool { return r.least == nil || f.order(r.least, f.value) < limit }
	above := func(limit int) bool { return r.most == nil || f.order(r.most, f.value) > limit }
	switch f.test {
	case sdk.Less:
		return below(0)
	case sdk.AtMost:
		return below(1)
	case sdk.AtLeast:
		return above(-1)
	case sdk.Greater:
		return above(0)
	}
	return below(1) && above(-1)
}

// Allows reports whether a data file may have a row that meets the condition.
func (f *Filter) Allows(file *File) bool {
	return f.allows(func(leaf *Filter) bool {
		return leaf.allowsRange(file.ranges[leaf.field]) && !slices.ContainsFunc(leaf.bySpec[file.Spec], func(p Filter) bool {
			held, known := file.values[p.field]
			value := binaryOf(held)
			return known && !p.allowsRange(valueRange{value, value, value != nil, value == nil})
		})
	})
}

// AllowsManifest reports whether any file of a manifest may.
func (f *Filter) AllowsManifest(m ice.ManifestFile) bool {
	summaries := m.Partitions()
	return f.allows(func(leaf *Filter) bool {
		return !slices.ContainsFunc(leaf.bySpec[int(m.PartitionSpecID())], func(p Filter) bool {
			if p.position >= len(summaries) {
				return false
			}
			s := summaries[p.position]
			r := valueRange{noNull: !s.ContainsNull}
			if s.LowerBound != nil && s.UpperBound != nil {
				r.least, r.most = *s.LowerBound, *s.UpperBound
			}
			return !p.allowsRange(r)
		})
	})
}
