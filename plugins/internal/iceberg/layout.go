package iceberg

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
	ice "github.com/apache/iceberg-go"

	"nexus/plugins/internal/parquetfile"
	"nexus/sdk"
	"nexus/table"
)

// The table properties that say how files are written.
const (
	CodecProperty      = "write.parquet.compression-codec"
	FileSizeProperty   = "write.target-file-size-bytes"
	GroupSizeProperty  = "write.parquet.row-group-size-bytes"
	MetricsProperty    = "write.metadata.metrics.default"
	ColumnMetricPrefix = "write.metadata.metrics.column."
)

// Settings say how files are written.
type Settings struct {
	properties            ice.Properties
	codec                 string
	fileBytes, groupBytes int64
}

// NewSettings reads a table's properties, and others that win over them.
func NewSettings(properties ...map[string]string) (s Settings, err error) {
	const usualFileBytes, mostGroupBytes = 512 << 20, 32 << 20
	s.properties = ice.Properties{}
	for _, more := range properties {
		maps.Copy(s.properties, more)
	}
	size := func(name string, usual int64) int64 {
		n, fault := strconv.ParseInt(s.properties.Get(name, fmt.Sprint(usual)), 10, 64)
		if fault != nil || n <= 0 {
			err = fmt.Errorf("%s is %q, and must be a number of bytes", name, s.properties[name])
		}
		return n
	}
	s.fileBytes, s.groupBytes = size(FileSizeProperty, usualFileBytes), min(size(GroupSizeProperty, mostGroupBytes), mostGroupBytes)
	s.codec = strings.NewReplacer("uncompressed", "none", "lz4_raw", "lz4").Replace(strings.ToLower(s.properties.Get(CodecProperty, "zstd")))
	if _, known := parquetfile.Codecs[s.codec]; !known {
		err = fmt.Errorf("%s is %q; %s", CodecProperty, s.codec, sdk.Choose(s.codec, slices.Sorted(maps.Keys(parquetfile.Codecs))))
	}
	return s, err
}

// The lengths of bounds for the metrics modes that have none, and whole ones.
const noMetrics, onlyCounts, fullBounds = -1, 0, math.MaxInt

// boundLength reads a column's metrics mode.
func (s Settings) boundLength(column string) int {
	const usual = 16
	mode := strings.ToLower(s.properties.Get(ColumnMetricPrefix+column, s.properties[MetricsProperty]))
	length, known := map[string]int{"none": noMetrics, "counts": onlyCounts, "full": fullBounds}[mode]
	if _, err := fmt.Sscanf(mode, "truncate(%d)", &length); err != nil && !known {
		return usual
	}
	return length
}

// Layout is what the files with some fields share.
type Layout struct {
	Settings
	fields  []ice.NestedField
	table   *table.Table
	parquet *parquetfile.Layout
	content ice.ManifestEntryContent
}

// NewLayout prepares to write data files.
func NewLayout(name table.Name, fields []ice.NestedField, settings Settings) (_ *Layout, err error) {
	l := &Layout{Settings: settings, fields: fields}
	if l.table, err = writing.tableOf(name, fields); err != nil {
		return nil, err
	}
	nodes := make(schema.FieldList, len(fields))
	for i, field := range fields {
		if nodes[i], err = parquetNode(field, field.Required && partsOf(field.Type) == nil); err != nil {
			return nil, fmt.Errorf("column %q of %s: %w", field.Name, name, err)
		}
	}
	root, err := schema.NewGroupNode("table", parquet.Repetitions.Required, nodes, -1)
	if err != nil {
		return nil, err
	}
	l.parquet, err = parquetfile.NewDeclaredLayout(l.table, schema.NewSchema(root), parquetfile.Codecs[settings.codec])
	return l, err
}

// parquetNode declares a field as the Iceberg specification's appendix on Parquet says.
func parquetNode(field ice.NestedField, required bool) (schema.Node, error) {
	repetition := parquet.Repetitions.Optional
	if required {
		repetition = parquet.Repetitions.Required
	}
	parts := partsOf(field.Type)
	if parts == nil {
		physical, logical, length := parquetType(field.Type)
		if logical == nil {
			return nil, fmt.Errorf("Nexus cannot write Iceberg's %s", field.Type) //nolint:staticcheck // a name
		}
		return schema.NewPrimitiveNodeLogical(field.Name, repetition, logical, physical, length, int32(field.ID))
	}
	_, isMap := field.Type.(*ice.MapType)
	nodes := make(schema.FieldList, len(parts))
	for i, part := range parts {
		var err error
		if nodes[i], err = parquetNode(part, isMap && i == 0); err != nil {
			return nil, err
		}
	}
	entry, logical := "list", schema.NewListLogicalType()
	if isMap {
		entry, logical = "key_value", schema.MapLogicalType{}
	} else if _, isList := field.Type.(*ice.ListType); !isList {
		return schema.NewGroupNode(field.Name, repetition, nodes, int32(field.ID))
	}
	entries, err := schema.NewGroupNode(entry, parquet.Repetitions.Repeated, nodes, -1)
	if err != nil {
		return nil, err
	}
	return schema.NewGroupNodeLogical(field.Name, repetition, schema.FieldList{entries}, logical, int32(field.ID))
}

// The most digits of a decimal that is stored as an integer of each width.
const narrowDigits, wideDigits = 9, 18

func parquetType(t ice.Type) (_ parquet.Type, _ schema.LogicalType, length int) {
	types, plain := parquet.Types, schema.NoLogicalType{}
	switch t := t.(type) {
	case ice.BooleanType:
		return types.Boolean, plain, -1
	case ice.Int32Type:
		return types.Int32, plain, -1
	case ice.Int64Type:
		return types.Int64, plain, -1
	case ice.Float32Type:
		return types.Float, plain, -1
	case ice.Float64Type:
		return types.Double, plain, -1
	case ice.DateType:
		return types.Int32, schema.DateLogicalType{}, -1
	case ice.TimeType:
		return types.Int64, schema.NewTimeLogicalType(false, schema.TimeUnitMicros), -1
	case ice.TimestampType:
		return types.Int64, schema.NewTimestampLogicalType(false, schema.TimeUnitMicros), -1
	case ice.TimestampTzType:
		return types.Int64, schema.NewTimestampLogicalType(true, schema.TimeUnitMicros), -1
	case ice.StringType:
		return types.ByteArray, schema.StringLogicalType{}, -1
	case ice.BinaryType:
		return types.ByteArray, plain, -1
	case ice.UUIDType:
		return types.FixedLenByteArray, schema.UUIDLogicalType{}, len(ice.UUIDLiteral{})
	case ice.FixedType:
		return types.FixedLenByteArray, plain, t.Len()
	case ice.DecimalType:
		logical := schema.NewDecimalLogicalType(int32(t.Precision()), int32(t.Scale()))
		switch {
		case t.Precision() <= narrowDigits:
			return types.Int32, logical, -1
		case t.Precision() <= wideDigits:
			return types.Int64, logical, -1
		}
		return types.FixedLenByteArray, logical, int(pqarrow.DecimalSize(int32(t.Precision())))
	}
	return types.Undefined, nil, -1
}
