package iceberg

import (
	"maps"
	"slices"
	"strings"
	"time"

	"nexus/plugins/internal/iceberg"
	"nexus/plugins/internal/icebergcatalog"
	"nexus/sdk"
)

// Options are the options of the Iceberg sink.
type Options struct {
	sdk.Written
	Catalog       icebergcatalog.Options `inline:"true"`
	Namespace     string                 `option:"namespace" default:"default" placeholders:"tables" doc:"The target's namespace, or database."`
	Table         string                 `option:"table" placeholders:"tables" doc:"The target. By default the source table's name."`
	Branch        string                 `option:"iceberg.table.commit-branch" default:"main" doc:"The branch to write to. A new one starts from main."`
	CaseSensitive bool                   `option:"case_sensitive" doc:"Match columns by their exact names."`

	Keys       []string `option:"iceberg.table.primary-keys" placeholders:"tables" doc:"The columns that identify a row. By default the source's key, or else the table's identifier fields."`
	Upsert     bool     `option:"iceberg.table.upsert-mode-enabled" doc:"A row replaces those with its key. A change stream is always written so."`
	Deletes    string   `option:"delete_mode" default:"AUTO" enum:"AUTO,POSITION,EQUALITY" tuning:"true" doc:"How a stream deletes replaced rows. AUTO writes positions unless finding them is costly."`
	Overwrite  bool     `option:"overwrite" doc:"When a BATCH job ends, its rows replace the partitions that they fall into, or all of an unpartitioned table."`
	SchemaMode string   `option:"schema_save_mode" default:"CREATE_SCHEMA_WHEN_NOT_EXIST" enum:"CREATE_SCHEMA_WHEN_NOT_EXIST,RECREATE_SCHEMA,ERROR_WHEN_SCHEMA_NOT_EXIST,IGNORE" doc:"What a first start does about the table."`
	DataMode   string   `option:"data_save_mode" default:"APPEND_DATA" enum:"APPEND_DATA,DROP_DATA,ERROR_WHEN_DATA_EXISTS,CUSTOM_PROCESSING" doc:"What a first start does about its rows. DROP_DATA is part of the first commit. CUSTOM_PROCESSING is refused."`
	Evolve     bool     `option:"iceberg.table.schema-evolution-enabled" doc:"Alter the table to fit the rows. If it is not written, only changes that come after the first start are followed."`

	PartitionKeys    []string          `option:"iceberg.table.partition-keys" placeholders:"tables" doc:"For a created table: columns, or years(c), months(c), days(c), hours(c), bucket(c, n) and truncate(c, n)."`
	CreateProperties map[string]string `option:"iceberg.table.auto-create-props" doc:"The properties of a created table."`
	WriteProperties  map[string]string `option:"iceberg.table.write-props" doc:"The codec, file size, row group size and metrics modes, in place of the table's."`

	Compact     bool          `option:"compaction.enabled" default:"true" tuning:"true" doc:"A stream merges the small files and deletes that Nexus wrote, in the background."`
	ExpireAfter time.Duration `option:"expire_snapshots_after" min:"1" tuning:"true" doc:"Expire snapshots that are older than this, such as 7d, and delete their files. By default all history is kept."`

	_ struct{} `refused:"custom_sql" doc:"use overwrite = true to replace partitions, or DROP_DATA to replace the table"`
}

const (
	createMissing, recreate               = "CREATE_SCHEMA_WHEN_NOT_EXIST", "RECREATE_SCHEMA"
	dropData, needEmpty, customProcessing = "DROP_DATA", "ERROR_WHEN_DATA_EXISTS", "CUSTOM_PROCESSING"

	keysOption, upsertOption   = "iceberg.table.primary-keys", "iceberg.table.upsert-mode-enabled"
	partitionsOption           = "iceberg.table.partition-keys"
	evolveOption               = "iceberg.table.schema-evolution-enabled"
	createOption, writesOption = "iceberg.table.auto-create-props", "iceberg.table.write-props"
	formatProperty             = "write.format.default"
)

func (o *Options) check(env sdk.Env) error {
	var problems sdk.Problems
	problems.Add(o.At("iceberg.catalog.config"), o.Catalog.Check(env))
	if o.Overwrite && env.Streaming {
		problems = append(problems, o.At("overwrite").Errorf("a STREAMING job has no end at which to overwrite").
			Suggest("set job.mode = BATCH, or replace rows by key with %s = true", upsertOption))
	}
	if o.DataMode == customProcessing {
		problems = append(problems, o.At("data_save_mode").Errorf("Iceberg runs no custom_sql").
			Suggest("use overwrite = true to replace partitions, or DROP_DATA to replace the table"))
	}
	for option, properties := range map[string]map[string]string{createOption: o.CreateProperties, writesOption: o.WriteProperties} {
		_, err := iceberg.NewSettings(properties)
		problems.Add(o.At(option), err)
		if format, set := properties[formatProperty]; set && !strings.EqualFold(format, "parquet") {
			problems = append(problems, o.At(option).Errorf("%s is %s, and Nexus writes only Parquet", formatProperty, format).Suggest("remove it"))
		}
	}
	honoured := []string{formatProperty, iceberg.CodecProperty, iceberg.FileSizeProperty, iceberg.GroupSizeProperty, iceberg.MetricsProperty}
	for _, name := range slices.Sorted(maps.Keys(o.WriteProperties)) {
		if !slices.Contains(honoured, name) && !strings.HasPrefix(name, iceberg.ColumnMetricPrefix) {
			env.Warn(o.At(writesOption).Warnf("%q has no effect on the files that Nexus writes", name).Suggest("to give it to a created table, move it to %s", createOption))
		}
	}
	if !env.Streaming && o.Deletes == string(iceberg.ByEquality) {
		env.Warn(o.At("delete_mode").Warnf(`"delete_mode" has no effect: a BATCH job deletes by position`))
	}
	return problems.Err()
}

func (o *Options) creates() bool { return o.SchemaMode == createMissing || o.SchemaMode == recreate }

func (o *Options) names() iceberg.Names { return iceberg.Names{CaseSensitive: o.CaseSensitive} }
