package clickhouse

import (
	"nexus/plugins/internal/clickhouse"
	"nexus/plugins/internal/database"
	"nexus/sdk"
)

// Options are the options of the Clickhouse sink.
type Options struct {
	sdk.Written
	Connection  clickhouse.Options `inline:"true"`
	Database    string             `option:"database" placeholders:"tables" doc:"The target's database. By default the URL's, or else default."`
	Table       string             `option:"table" placeholders:"tables" doc:"The target. By default the source table's name."`
	Key         []string           `option:"primary_key" placeholders:"tables" doc:"The columns by which a row replaces another, and by which a created table is sorted. By default the source's key."`
	Upsert      bool               `option:"support_upsert" doc:"Replace rows by their key although they are no change stream."`
	NullAsEmpty bool               `option:"null_as_empty" doc:"Where a column cannot be NULL, as no array can, write its empty value, and count that. By default such a row is refused."`
	database.SaveModes
	Template string `option:"save_mode_create_template" placeholders:"database|table|table_name|comment|rowtype_(fields|primary_key|unique_key)" doc:"The CREATE TABLE for a missing table, with ${database}, ${table}, ${rowtype_fields}, ${rowtype_primary_key}, ${rowtype_unique_key} and ${comment}."`
	BulkRows int    `option:"bulk_size" min:"1" tuning:"true" doc:"The most rows of one INSERT. By default it has about 48 MB, 16 MB of changes, or what has come since the last checkpoint."`

	_ struct{} `inert:"allow_experimental_lightweight_delete" doc:"a delete is an inserted row that marks its key"`
	_ struct{} `inert:"split_mode,sharding_key" doc:"rows go to the Distributed table, which places them by its own sharding key"`
	_ struct{} `refused:"fields" doc:"choose the columns with a Filter transform"`
}
