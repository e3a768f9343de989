package localfile

import (
	"cmp"
	"slices"
	"strings"

	"nexus/plugins/internal/files"
	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/sdk"
)

// Options are the options of the LocalFile sink.
type Options struct {
	format.TimeOptions
	Path           string        `option:"path" required:"true" placeholders:"tables" doc:"The folder to write to. It may hold ${database_name}, ${schema_name} and ${table_name}."`
	Format         string        `option:"file_format_type" default:"csv" enum:"csv,text,json,parquet,canal_json,debezium_json,maxwell_json" doc:"The format of the files. The last three hold updates and deletes too, one change to a line."`
	Columns        []string      `option:"sink_columns" doc:"The columns to write, in this order. By default, all."`
	Compression    string        `option:"compress_codec" default:"none" enum:"none,gzip,zstd,snappy,lz4,brotli" doc:"gzip or zstd; for Parquet also snappy, lz4 or brotli."`
	Charset        files.Charset `option:"encoding" default:"UTF-8" doc:"The character set."`
	Delimiter      string        `option:"field_delimiter" doc:"Between fields. By default a comma for CSV, and \\u0001 for text."`
	RowDelimiter   string        `option:"row_delimiter" default:"\n" doc:"After each row."`
	Header         bool          `option:"enable_header_write" doc:"Start each CSV or text file with the column names."`
	QuoteMode      string        `option:"csv_string_quote_mode" default:"MINIMAL" enum:"MINIMAL,ALL,NONE" doc:"Which strings get quotes. With NONE, one that needs them is an error."`
	EscapeFormulas bool          `option:"csv_escape_formulas" doc:"Put an apostrophe before a string that a spreadsheet would run as a formula. For files that people open."`
	Null           *string       `option:"null_format" doc:"The text of NULL, such as \\N. By default, nothing."`
	Int96          bool          `option:"parquet_avro_write_timestamp_as_int96" doc:"Write timestamps as old Hive and Impala expect them."`
	Partitioned    bool          `option:"have_partition" doc:"Whether partition_by counts. By default it does."`
	PartitionBy    []string      `option:"partition_by" doc:"The columns whose values name the subfolders."`
	PartitionPath  string        `option:"partition_dir_expression" placeholders:"[kv]\\d+" doc:"The subfolder of a row. By default ${k0}=${v0}/${k1}=${v1} and so on."`
	KeepPartition  bool          `option:"is_partition_field_write_in_file" doc:"Write the partition columns into the files too."`
	CustomName     bool          `option:"custom_filename" doc:"Whether file_name_expression counts. By default it does."`
	Name           string        `option:"file_name_expression" placeholders:"tables|transactionId|now|uuid" doc:"A file's name before its number, with ${transactionId}, ${now}, ${uuid} or ${table_name}."`
	NameTime       scalar.Layout `option:"filename_time_format" default:"yyyy.MM.dd" doc:"The Java pattern of ${now}, in local time."`
	Extension      string        `option:"filename_extension" doc:"In place of the format's own extension."`
	RowsPerFile    int           `option:"batch_size" default:"1000000" min:"1" tuning:"true" doc:"The most rows in one file."`
	SingleFile     bool          `option:"single_file_mode" doc:"Write one file to a folder, without a number in its name. The BATCH job then starts over after a crash."`
	EmptyFile      bool          `option:"create_empty_file_when_no_data" doc:"Write a file even if a BATCH job has no rows."`
	SchemaMode     string        `option:"schema_save_mode" default:"CREATE_SCHEMA_WHEN_NOT_EXIST" enum:"CREATE_SCHEMA_WHEN_NOT_EXIST,RECREATE_SCHEMA,ERROR_WHEN_SCHEMA_NOT_EXIST,IGNORE" doc:"What to do about the folder. RECREATE_SCHEMA empties it as DROP_DATA does."`
	DataMode       string        `option:"data_save_mode" default:"APPEND_DATA" enum:"APPEND_DATA,DROP_DATA,ERROR_WHEN_DATA_EXISTS" doc:"What to do about files in the folder. DROP_DATA removes them only when the new ones are published."`
	Evolves        bool          `option:"schema_evolution_enabled" default:"true" doc:"Start new files when a table's columns change. If false, that stops the job."`
	Transactional  bool          `option:"is_enable_transaction" default:"true" doc:"Always so: files appear whole, exactly once."`

	_ struct{} `inert:"tmp_path" doc:"files are staged in a hidden folder inside path, so that publishing one is a rename"`
	_ struct{} `inert:"save_mode" doc:"SeaTunnel ignores it too; set data_save_mode"`
	_ struct{} `inert:"merge_update_event" doc:"an update is always one line"`
	_ struct{} `inert:"sheet_*,max_rows_in_memory,xml_*" doc:"it is for a format that this sink does not write"`
	_ struct{} `refused:"parquet_avro_write_fixed_as_int96" doc:"remove it; such columns are written as binary"`
}

const (
	csvFormat     = "csv"
	textFormat    = "text"
	jsonFormat    = "json"
	parquetFormat = "parquet"
)

var (
	rowFormats    = []string{csvFormat, textFormat, jsonFormat}
	changeFormats = []string{format.Canal, format.Debezium, format.Maxwell}
	lineFormats   = slices.Concat(rowFormats, changeFormats)
	// formatsOf lists the options that only some formats use.
	formatsOf = map[string][]string{
		"field_delimiter": {csvFormat, textFormat}, "null_format": {csvFormat, textFormat}, "enable_header_write": {csvFormat, textFormat},
		"csv_string_quote_mode": {csvFormat}, "csv_escape_formulas": {csvFormat, textFormat},
		"row_delimiter": lineFormats, "encoding": lineFormats, "date_format": rowFormats, "time_format": rowFormats,
		"datetime_format": rowFormats, "parquet_avro_write_timestamp_as_int96": {parquetFormat},
	}
	compressedExtension = map[string]string{"gzip": ".gz", "zstd": ".zst"}
)

// check also drops the options that others switch off.
func (o *Options) check(where *files.Place, env sdk.Env) error {
	var problems sdk.Problems
	wrong := func(option, message, advice string) {
		problems = append(problems, o.At(option).Errorf("%s", message).Suggest("%s", advice))
	}
	unused := func(why string, options ...string) {
		for _, option := range options {
			if o.Has(option) {
				env.Warn(o.At(option).Warnf("%q has no effect %s", option, why))
			}
		}
	}
	files.WarnOfOtherFormats(o.Written, o.Format, formatsOf, env)
	var err error
	o.Path, err = where.Path(o.Path)
	problems.Add(o.At("path"), err)
	if o.Has("have_partition") && !o.Partitioned {
		unused("with have_partition = false", "partition_by")
		o.PartitionBy = nil
	}
	if len(o.PartitionBy) == 0 {
		unused("without partitions", "partition_dir_expression", "is_partition_field_write_in_file")
		if o.Partitioned {
			wrong("have_partition", "have_partition needs partition_by", "list the columns to partition by")
		}
	}
	if o.Has("custom_filename") && !o.CustomName {
		unused("with custom_filename = false", "file_name_expression")
		o.Name = ""
	}
	if !strings.Contains(o.Name, "${now") {
		unused("without ${now} in file_name_expression", "filename_time_format")
	}
	if !o.Transactional {
		unused("when false: files always appear whole, exactly once", "is_enable_transaction")
	}
	if o.SingleFile {
		unused("with single_file_mode", "batch_size")
	}
	if env.Streaming {
		unused("in a STREAMING job", "create_empty_file_when_no_data")
		if o.EmptyFile = false; o.SingleFile {
			wrong("single_file_mode", "a STREAMING job publishes new files at each checkpoint", "remove single_file_mode")
		}
	}
	if _, forText := compressedExtension[o.Compression]; !forText && o.Compression != "none" && o.Format != parquetFormat {
		wrong("compress_codec", o.Compression+" is only for Parquet files", "choose from none, gzip, zstd")
	}
	if d := o.dialect(); slices.Contains(lineFormats, o.Format) && (d.Row == "" || o.Has("field_delimiter") && o.Delimiter == "" || d.Row == d.Field) {
		wrong("row_delimiter", "the delimiters must be different, and not empty", "correct field_delimiter or row_delimiter")
	}
	if strings.ContainsAny(o.Name+o.Extension, `/\`) {
		wrong("file_name_expression", "a file's name cannot hold a slash", "put folders in path")
	}
	return problems.Err()
}

func (o *Options) holdsChanges() bool { return slices.Contains(changeFormats, o.Format) }

func (o *Options) dialect() format.Dialect {
	d := format.Dialect{Field: cmp.Or(o.Delimiter, format.DefaultTextDelimiter), Row: o.RowDelimiter, Null: o.Null, Style: o.Style(true)}
	if o.Format == csvFormat {
		if d.Field = cmp.Or(o.Delimiter, ","); o.QuoteMode != "NONE" {
			d.Quote = '"'
		}
	}
	return d
}

func (o *Options) extension() string {
	switch {
	case o.Extension != "":
		return "." + strings.TrimPrefix(o.Extension, ".")
	case o.Format == parquetFormat:
		return ".parquet"
	case o.Format == textFormat:
		return ".txt" + compressedExtension[o.Compression]
	}
	return "." + o.Format + compressedExtension[o.Compression]
}
