package icebergcatalog

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	hms "github.com/beltran/gohive/hive_metastore"
)

// newHiveTable names only classes that every Hive has, unless the table asks for Iceberg's own.
func newHiveTable(v *version, owner string) *hms.Table {
	entry := hms.NewTable()
	entry.DbName, entry.TableName, entry.Owner, entry.TableType = v.id[0], v.id[1], owner, "EXTERNAL_TABLE"
	entry.CreateTime, entry.Parameters = int32(time.Now().Unix()), map[string]string{"EXTERNAL": "TRUE", "table_type": "ICEBERG"}
	entry.Sd = &hms.StorageDescriptor{
		InputFormat: "org.apache.hadoop.mapred.FileInputFormat", OutputFormat: "org.apache.hadoop.mapred.FileOutputFormat",
		SerdeInfo: &hms.SerDeInfo{SerializationLib: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"},
	}
	if v.metadata.Properties().GetBool("engine.hive.enabled", false) {
		const class = "org.apache.iceberg.mr.hive.HiveIceberg"
		entry.Sd.InputFormat, entry.Sd.OutputFormat, entry.Sd.SerdeInfo.SerializationLib = class+"InputFormat", class+"OutputFormat", class+"SerDe"
		entry.Parameters["storage_handler"] = class + "StorageHandler"
	}
	return entry
}

// describe updates what the metastore shows of a table.
func describe(entry *hms.Table, v *version, location string) {
	const longestParameter = 4000 // in older metastores
	parameters := entry.Parameters
	// Iceberg's Java library leaves these copies, which would go stale.
	for _, key := range []string{"current-schema", "current-snapshot-id", "current-snapshot-summary", "current-snapshot-timestamp-ms", "default-partition-spec"} {
		delete(parameters, key)
	}
	if v.old != nil {
		for key := range v.old.Properties() {
			delete(parameters, key)
		}
		parameters["previous_"+locationKey] = v.oldLocation()
	}
	for key, value := range v.metadata.Properties() {
		if len(value) <= longestParameter {
			parameters[key] = value
		}
	}
	parameters[locationKey], parameters["table_type"], parameters["EXTERNAL"] = location, "ICEBERG", "TRUE"
	parameters["uuid"], parameters["snapshot-count"] = v.metadata.TableUUID().String(), strconv.Itoa(len(v.metadata.Snapshots()))
	if snapshot := v.metadata.CurrentSnapshot(); snapshot != nil && snapshot.Summary != nil {
		for statistic, key := range map[string]string{"numFiles": "total-data-files", "numRows": "total-records", "totalSize": "total-files-size"} {
			if value := snapshot.Summary.Properties[key]; value != "" {
				parameters[statistic] = value
			}
		}
	}
	entry.Sd.Location, entry.Sd.Cols = v.metadata.Location(), nil
	for _, field := range v.metadata.CurrentSchema().Fields() {
		entry.Sd.Cols = append(entry.Sd.Cols, &hms.FieldSchema{Name: field.Name, Type: hiveType(field.Type), Comment: shortComment(field.Doc)})
	}
}

// shortComment is cut to the metastore's column. The table's own schema keeps all of it.
func shortComment(text string) string {
	const longest = 255
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

func hiveType(t iceberg.Type) string {
	switch t := t.(type) {
	case iceberg.BooleanType, iceberg.Int32Type, iceberg.Float32Type, iceberg.Float64Type, iceberg.DateType:
		return t.String()
	case iceberg.Int64Type:
		return "bigint"
	case iceberg.TimestampType, iceberg.TimestampTzType, iceberg.TimestampNsType, iceberg.TimestampTzNsType:
		return "timestamp"
	case iceberg.BinaryType, iceberg.FixedType:
		return "binary"
	case iceberg.DecimalType:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision(), t.Scale())
	case *iceberg.ListType:
		return "array<" + hiveType(t.Element) + ">"
	case *iceberg.MapType:
		return "map<" + hiveType(t.KeyType) + "," + hiveType(t.ValueType) + ">"
	case *iceberg.StructType:
		var fields []string
		for _, field := range t.Fields() {
			fields = append(fields, field.Name+":"+hiveType(field.Type))
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	return "string"
}
