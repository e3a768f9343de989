package jdbc

import (
	"nexus/plugins/internal/jdbc"
	"nexus/sdk"
)

// Options are the options of the Jdbc source.
type Options struct {
	Connection jdbc.Options `inline:"true"`
	TableOptions
	Tables    []TableOptions `option:"table_list" summary:"true" doc:"Several tables, each a block of the options from table_path to here."`
	Where     string         `option:"where_condition" doc:"A filter for every table and query, such as \"where id > 100\"."`
	SplitRows int64          `option:"split.size" min:"1" tuning:"true" doc:"About how many rows of a table one reader takes at a time. By default each reader gets four shares."`
	Parallel  bool           `option:"enable_concurrent_read" default:"true" tuning:"true" doc:"Read a table in several splits."`
	Narrow    bool           `option:"int_type_narrowing" doc:"Read MySQL's tinyint(1) as a boolean. A value other than 0 or 1 is then an error."`
	BlobText  bool           `option:"handle_blob_as_string" doc:"Read binary columns as strings. They must then be UTF-8."`

	_ struct{} `inert:"fetch_size" doc:"results are streamed"`
	_ struct{} `inert:"split.*" doc:"tables are cut by their whole key, without sampling"`
	_ struct{} `inert:"decimal_type_narrowing" doc:"it is for Oracle"`
	_ struct{} `refused:"use_kerberos,kerberos_principal,kerberos_keytab_path,krb5_path" doc:"log in with username and password"`
}

// TableOptions say what one table is.
type TableOptions struct {
	sdk.Written
	Path       string `option:"table_path" doc:"The table: database.table in MySQL, database.schema.table in PostgreSQL, or just its name."`
	Regex      bool   `option:"use_regex" doc:"Read every table whose path matches table_path as a pattern."`
	Query      string `option:"query" doc:"A SELECT to read in place of the whole table."`
	Column     string `option:"partition_column" doc:"A column by whose values the rows are dealt to the readers. A table is cut by its key without it."`
	Lower      string `option:"partition_lower_bound" doc:"Read only the rows in which that column is at least this."`
	Upper      string `option:"partition_upper_bound" doc:"And at most this."`
	Partitions int    `option:"partition_num" min:"1" max:"10000" tuning:"true" doc:"The number of splits. By default, the parallelism."`

	_ struct{} `inert:"use_select_count,skip_analyze" doc:"a table's size is estimated from the catalog"`
}
