package format

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/avro"

	"nexus/table"
)

// AvroOptions give the layout of Avro messages, which do not carry their schema.
type AvroOptions struct {
	Schema      string `option:"avro_schema" doc:"The Avro schema of the messages, as JSON. By default it follows from the columns, and each but a row may be null."`
	NullRows    bool   `option:"avro_row_nullable" doc:"Without avro_schema, a row column may be null too."`
	StripHeader bool   `option:"strip_schema_registry_header" doc:"In a source, pass over the five bytes that a schema registry's client puts first."`
}

// avroType is a schema without references.
type avroType struct {
	kind, logical string
	// parts are a record's fields, a union's branches, or the one type of an array's or a map's values.
	parts []*avroType
	// names are a record's fields, or an enum's symbols.
	names                  []string
	size, precision, scale int
}

func (a *avroType) String() string { return strings.TrimSpace(a.kind + " " + a.logical) }

// avroTimes gives the column type of each logical type of time, and its unit in nanoseconds.
var avroTimes = map[string]struct {
	id   table.TypeID
	unit int64
}{
	"date": {table.Date, 1e3}, "time-millis": {table.Time, 1e6}, "time-micros": {table.Time, 1e3},
	"timestamp-millis": {table.TimestampTZ, 1e6}, "timestamp-micros": {table.TimestampTZ, 1e3}, "timestamp-nanos": {table.TimestampTZ, 1},
	"local-timestamp-millis": {table.Timestamp, 1e6}, "local-timestamp-micros": {table.Timestamp, 1e3}, "local-timestamp-nanos": {table.Timestamp, 1},
}

// unitFor returns the unit of a time that suits a column, or 0. An instant and a wall clock meet in UTC.
func (a *avroType) unitFor(id table.TypeID) int64 {
	isStamp := func(id table.TypeID) bool { return id == table.Timestamp || id == table.TimestampTZ }
	if t := avroTimes[a.logical]; t.id == id || isStamp(t.id) && isStamp(id) {
		return t.unit
	}
	return 0
}

var avroScalars = map[table.TypeID]avroType{
	table.Null: {kind: "null"}, table.Boolean: {kind: "boolean"}, table.TinyInt: {kind: "int"}, table.SmallInt: {kind: "int"}, table.Int: {kind: "int"},
	table.BigInt: {kind: "long"}, table.Float: {kind: "float"}, table.Double: {kind: "double"}, table.String: {kind: "string"}, table.Bytes: {kind: "bytes"},
	table.Decimal: {kind: "bytes", logical: "decimal"}, table.Date: {kind: "int", logical: "date"}, table.Time: {kind: "long", logical: "time-micros"},
	table.Timestamp: {kind: "long", logical: "local-timestamp-millis"}, table.TimestampTZ: {kind: "long", logical: "timestamp-micros"},
	table.Array: {kind: "array"}, table.Map: {kind: "map"}, table.Row: {kind: "record"},
}

// derived is the schema that SeaTunnel gives a type.
func (o AvroOptions) derived(t table.Type, outermost bool) *avroType {
	a := avroScalars[t.ID]
	a.precision, a.scale = t.Precision, t.Scale
	for i, f := range t.Fields {
		if t.ID != table.Map || i == 1 {
			a.names, a.parts = append(a.names, f.Name), append(a.parts, o.derived(f.Type, false))
		}
	}
	if outermost || t.ID == table.Null || t.ID == table.Row && !o.NullRows {
		return &a
	}
	return &avroType{kind: "union", parts: []*avroType{{kind: "null"}, &a}}
}

// record returns the schema of a table's messages.
func (o AvroOptions) record(t *table.Table) (*avroType, error) {
	if o.Schema == "" {
		return o.derived(t.RowType(), true), nil
	}
	schema, err := avro.Parse(o.Schema)
	if err != nil {
		return nil, fmt.Errorf("avro_schema is not an Avro schema: %w", err)
	}
	root := schema.Root()
	if root.Type != "record" {
		return nil, errors.New("avro_schema must be a record")
	}
	return avroNames{}.resolve(root, "")
}

// avroNames are the named types that are complete.
type avroNames map[string]*avroType

func (named avroNames) resolve(n *avro.SchemaNode, namespace string) (*avroType, error) {
	a := &avroType{kind: n.Type, logical: n.LogicalType, names: n.Symbols, size: n.Size, precision: n.Precision, scale: n.Scale}
	name := n.Name
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		namespace, name = name[:dot], name[dot+1:]
	} else if n.Namespace != "" {
		namespace = n.Namespace
	}
	var parts []*avro.SchemaNode
	switch n.Type {
	case "null", "boolean", "int", "long", "float", "double", "string", "bytes", "enum", "fixed":
	case "array":
		parts = append(parts, n.Items)
	case "map":
		parts = append(parts, n.Values)
	case "union":
		for i := range n.Branches {
			parts = append(parts, &n.Branches[i])
		}
	case "record":
		for i, f := range n.Fields {
			a.names, parts = append(a.names, f.Name), append(parts, &n.Fields[i].Type)
		}
	default:
		for _, full := range []string{namespace + "." + n.Type, n.Type, "." + n.Type} {
			if named[full] != nil {
				return named[full], nil
			}
		}
		return nil, fmt.Errorf("the Avro type %s holds itself, which no column can", n.Type)
	}
	for _, part := range parts {
		resolved, err := named.resolve(part, namespace)
		if err != nil {
			return nil, err
		}
		a.parts = append(a.parts, resolved)
	}
	if name != "" {
		named[namespace+"."+name] = a
	}
	return a, nil
}
