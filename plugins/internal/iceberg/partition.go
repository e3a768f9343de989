package iceberg

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"

	"nexus/plugins/internal/scalar"
	"nexus/sdk"
	"nexus/table"
)

var partitionKey = regexp.MustCompile(`^(\w+)\s*\((.*)\)$`)

// SplitList splits at the commas that are not in brackets.
func SplitList(list string) (items []string) {
	depth := 0
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool {
		switch r {
		case '(':
			depth++
		case ')':
			depth--
		}
		return r == ',' && depth == 0
	}) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// parseKey reads a column's name, or a transform such as days(at) or bucket(id, 16).
func parseKey(key string) (column string, _ ice.Transform, suffix string, _ error) {
	match := partitionKey.FindStringSubmatch(key)
	if match == nil {
		return key, ice.IdentityTransform{}, "", nil
	}
	name, arguments := strings.TrimSuffix(strings.ToLower(match[1]), "s"), SplitList(match[2])
	switch {
	case slices.Contains([]string{"year", "month", "day", "hour"}, name) && len(arguments) == 1:
		transform, err := ice.ParseTransform(name)
		return arguments[0], transform, "_" + name, err
	case name == "identity" && len(arguments) == 1:
		return parseKey(arguments[0])
	case (name == "bucket" || name == "truncate") && len(arguments) == 2:
		if _, err := strconv.Atoi(arguments[0]); err == nil { // Spark puts the number first
			slices.Reverse(arguments)
		}
		if n, err := strconv.ParseInt(arguments[1], 10, 32); err == nil && n > 0 {
			transform, err := ice.ParseTransform(fmt.Sprintf("%s[%d]", name, n))
			return arguments[0], transform, "_" + strings.TrimSuffix(name, "ate"), err
		}
	}
	return "", nil, "", fmt.Errorf("%q is no partition key; write a column c, or years(c), months(c), days(c), hours(c), bucket(c, 16) or truncate(c, 4)", key)
}

// NewSpec reads partition keys.
func (n Names) NewSpec(keys []string, schema *ice.Schema) (ice.PartitionSpec, error) {
	fields, options := schema.Fields(), []ice.PartitionOption{ice.WithSpecID(0)}
	for _, key := range keys {
		column, transform, suffix, err := parseKey(key)
		if n.Find(fields, key) >= 0 { // a column's name may have brackets
			column, transform, suffix = key, ice.IdentityTransform{}, ""
		} else if err != nil {
			return ice.PartitionSpec{}, err
		}
		at := n.Find(fields, column)
		if at < 0 {
			return ice.PartitionSpec{}, fmt.Errorf("there is no column %q; %s", column, sdk.Choose(column, NamesOf(fields)))
		}
		if partsOf(fields[at].Type) != nil || !transform.CanTransform(fields[at].Type) {
			return ice.PartitionSpec{}, fmt.Errorf("%s cannot partition a table, since %q is a %s", key, fields[at].Name, fields[at].Type)
		}
		options = append(options, ice.AddPartitionFieldBySourceID(fields[at].ID, fields[at].Name+suffix, transform, schema, nil))
	}
	spec, err := ice.NewPartitionSpecOpts(options...)
	if err != nil {
		return spec, err
	}
	return spec, checkWritable(spec, schema)
}

var notInAvroNames = regexp.MustCompile(`^\d|\W`)

// forAvro respells the names of a spec's fields, which iceberg-go uses as they are. Readers go by their IDs.
func forAvro(spec ice.PartitionSpec) ice.PartitionSpec {
	var fields []ice.PartitionField
	for _, f := range spec.Fields() {
		name := notInAvroNames.ReplaceAllStringFunc(f.Name, func(character string) string {
			if r := []rune(character)[0]; r < '0' || r > '9' {
				return fmt.Sprintf("_x%X", r)
			}
			return "_" + character
		})
		fields = append(fields, ice.PartitionField{SourceIDs: f.SourceIDs, FieldID: f.FieldID, Name: name, Transform: f.Transform})
	}
	return ice.NewPartitionSpecID(spec.ID(), fields...)
}

// checkWritable finds the specs that iceberg-go cannot encode, such as one with decimals of two sizes.
func checkWritable(spec ice.PartitionSpec, schema *ice.Schema) error {
	if spec.NumFields() == 0 {
		return nil
	}
	if _, err := ice.NewManifestWriter(2, io.Discard, forAvro(spec), schema, 0); err != nil {
		return fmt.Errorf("Nexus cannot write manifests for this partitioning: %w", err) //nolint:staticcheck // a name
	}
	return nil
}

// NamesOf lists the names of some fields.
func NamesOf(fields []ice.NestedField) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// partitionField is how one value of a partition comes from a row.
type partitionField struct {
	ice.PartitionField
	// path is a column, and then fields inside it.
	path   []int
	source ice.Type
	// unit is a number of microseconds within which the value stays the same, or 0.
	unit int64
}

func pathTo(fields []ice.NestedField, id int) ([]int, ice.Type) {
	for i, f := range fields {
		if f.ID == id {
			return []int{i}, f.Type
		}
		if row, ok := f.Type.(*ice.StructType); ok {
			if path, t := pathTo(row.FieldList, id); path != nil {
				return append([]int{i}, path...), t
			}
		}
	}
	return nil, nil
}

// Destination is a table's schema and partitions, as rows are written to it.
type Destination struct {
	*Layout
	Version *Version
	spec    int
	by      []partitionField
}

// NewDestination prepares to write in the current schema and spec.
func (v *Version) NewDestination(settings Settings) (*Destination, error) {
	fields, spec := v.Meta.CurrentSchema().Fields(), v.Meta.PartitionSpec()
	layout, err := NewLayout(v.Name, fields, settings)
	if err = cmp.Or(err, checkWritable(spec, v.Meta.CurrentSchema())); err != nil {
		return nil, err
	}
	d := &Destination{Layout: layout, Version: v, spec: spec.ID()}
	for _, p := range spec.Fields() {
		field := partitionField{PartitionField: p}
		field.path, field.source = pathTo(fields, p.SourceID())
		switch p.Transform.(type) {
		case ice.VoidTransform:
			continue
		case ice.UnknownTransform:
			field.path = nil
		case ice.HourTransform:
			field.unit = time.Hour.Microseconds()
		case ice.DayTransform, ice.MonthTransform, ice.YearTransform:
			field.unit = scalar.MicrosPerDay
		}
		if field.path == nil {
			return nil, fmt.Errorf("table %s is partitioned by %s, which Nexus cannot work out", v.Name, &p)
		}
		d.by = append(d.by, field)
	}
	return d, nil
}

// partitioner finds the partitions of one batch's rows.
type partitioner struct {
	*Destination
	sources []*table.Vector
}

func (d *Destination) partitioner(b table.Batch) partitioner {
	p := partitioner{Destination: d}
	for _, field := range d.by {
		v := b.Vector(field.path[0])
		for _, i := range field.path[1:] {
			v = &v.Children[i]
		}
		p.sources = append(p.sources, v)
	}
	return p
}

func (p partitioner) value(i, row int) ice.Optional[ice.Literal] {
	if p.sources[i].IsNull(row) {
		return ice.Optional[ice.Literal]{}
	}
	return p.by[i].Transform.Apply(ice.Optional[ice.Literal]{Val: literalOf(p.by[i].source, p.sources[i], row), Valid: true})
}

// appendHint appends bytes that are equal only for rows of the same partition. It is quicker than partition.
func (p partitioner) appendHint(dst []byte, row int) []byte {
	for i, v := range p.sources {
		field := &p.by[i]
		_, identity := field.Transform.(ice.IdentityTransform)
		switch {
		case identity, v.IsNull(row), field.unit > 0 && v.Type.ID == table.Date:
			dst = v.AppendKey(dst, row)
		case field.unit > 0:
			days, clock := scalar.SplitTimestamp(v.Int(row))
			dst = append(binary.AppendVarint(append(dst, 1), days), byte(clock/field.unit))
		default:
			value := binaryOf(p.value(i, row).Val)
			dst = append(binary.AppendUvarint(dst, uint64(len(value)+1)), value...)
		}
	}
	return dst
}

func (p partitioner) partition(row int) Partition {
	values := map[int]any{}
	for i, field := range p.by {
		if values[field.FieldID] = nil; p.value(i, row).Valid {
			values[field.FieldID] = p.value(i, row).Val.Any()
		}
	}
	return newPartition(p.spec, values)
}
