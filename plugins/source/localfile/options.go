package localfile

import (
	"cmp"
	"fmt"
	"time"

	"nexus/plugins/internal/files"
	"nexus/plugins/internal/format"
	"nexus/sdk"
)

// Options are the options of the LocalFile source.
type Options struct {
	TableOptions
	Tables []TableOptions `option:"tables_configs" alias:"table_list" summary:"true" doc:"Several tables, each a block of the options above. What a block leaves out comes from around it."`
}

// TableOptions say where one table's files are, and how they are written.
type TableOptions struct {
	format.TimeOptions
	Path          string        `option:"path" doc:"A file, a folder, or a glob such as data/*.csv."`
	Format        string        `option:"file_format_type" enum:"csv,text,json,parquet" doc:"The format of the files."`
	Schema        *sdk.Schema   `option:"schema" summary:"true" doc:"The columns. Without them, CSV takes its header, JSON and Parquet their own, and text has one column, content."`
	ReadColumns   []string      `option:"read_columns" doc:"The columns to read, in this order."`
	Pattern       sdk.Pattern   `option:"file_filter_pattern" doc:"Read only files whose name matches, or whose whole path does if the pattern has a slash."`
	Extension     string        `option:"filename_extension" doc:"Read only files whose name ends so."`
	ModifiedFrom  string        `option:"file_filter_modified_start" doc:"Read only files changed at or after this local time, as yyyy-MM-dd HH:mm:ss."`
	ModifiedUntil string        `option:"file_filter_modified_end" doc:"Read only files changed before this local time."`
	Recursive     bool          `option:"recursive_file_scan" default:"true" doc:"Look into subfolders."`
	NewestFirst   bool          `option:"sort_files_by_modification_time" doc:"Read the newest file first, not in name order."`
	Partitions    bool          `option:"parse_partition_from_path" default:"true" doc:"Add a string column for each key=value folder."`
	Charset       files.Charset `option:"encoding" default:"UTF-8" doc:"The character set. A byte order mark wins over it."`
	Compression   string        `option:"compress_codec" enum:"none,gzip,gz,zstd,snappy,lz4,brotli" doc:"gzip or zstd. By default a name that ends in .gz or .zst decides. Parquet knows its own."`
	Archive       string        `option:"archive_compress_codec" default:"none" enum:"none,gz,zip,tar,tar_gz" doc:"Read the files inside archives."`
	Delimiter     string        `option:"field_delimiter" alias:"delimiter" doc:"Between fields. By default \\u0001 for text; for CSV a comma, semicolon, tab or bar, as the file has it."`
	RowDelimiter  string        `option:"row_delimiter" doc:"Between rows. By default any line end."`
	Quote         string        `option:"quote_char" default:"\"" doc:"Encloses a CSV field."`
	Escape        string        `option:"escape_char" doc:"Makes the next character of a CSV field ordinary."`
	Null          *string       `option:"null_format" doc:"The text of NULL, such as \\N. By default, an empty field without quotes."`
	Header        bool          `option:"csv_use_header_line" doc:"Whether the first row names the columns. By default it does if there is no schema, or if it has the schema's names."`
	SkipLines     int           `option:"skip_header_row_number" min:"0" max:"100000" doc:"Lines to skip at the top of each CSV or text file."`
	KeepEmptyRows bool          `option:"keep_empty_rows" doc:"In a file with a header, read a row of nothing but delimiters as NULLs. By default it is skipped and counted."`
	Split         bool          `option:"enable_file_split" default:"true" tuning:"true" doc:"Let several readers share a large file."`
	SplitSize     int64         `option:"file_split_size" min:"1" tuning:"true" doc:"The bytes of one reader's share. By default 4 to 32 MiB."`
	Discovery     string        `option:"discovery_mode" enum:"once" doc:"Files are listed once, when the job starts."`
	SyncMode      string        `option:"sync_mode" enum:"full" doc:"Every file is read."`
	AfterReading  string        `option:"post_sync_action" enum:"none" doc:"Files stay where they are."`

	_ struct{} `inert:"partition_dir_expression,is_partition_field_write_in_file,file_name_expression,filename_time_format,is_enable_transaction" doc:"it is an option of the sink"`
	_ struct{} `inert:"sheet_name,excel_engine,xml_*,binary_*" doc:"it is for a format that Nexus does not read"`
	_ struct{} `refused:"scan_interval,start_mode,target_path,target_hadoop_conf,update_*,compare_mode,backup_path,retention_*,metalake_type" doc:"Nexus reads each file once per run, so remove it"`
}

const (
	csvFormat     = "csv"
	textFormat    = "text"
	jsonFormat    = "json"
	parquetFormat = "parquet"
)

// formatsOf lists the options that only some formats use.
var formatsOf = map[string][]string{
	"field_delimiter": {csvFormat, textFormat}, "null_format": {csvFormat, textFormat},
	"skip_header_row_number": {csvFormat, textFormat}, "row_delimiter": {csvFormat, textFormat},
	"keep_empty_rows": {csvFormat, textFormat}, "csv_use_header_line": {csvFormat, textFormat},
	"quote_char": {csvFormat}, "escape_char": {csvFormat},
	"encoding": {csvFormat, textFormat, jsonFormat}, "date_format": {csvFormat, textFormat, jsonFormat},
	"time_format": {csvFormat, textFormat, jsonFormat}, "datetime_format": {csvFormat, textFormat, jsonFormat},
}

func (o *TableOptions) check(where *files.Place, env sdk.Env) error {
	var problems sdk.Problems
	wrong := func(option, message, advice string) {
		problems = append(problems, o.At(option).Errorf("%s", message).Suggest("%s", advice))
	}
	var err error
	if !o.Has("path") {
		wrong("path", `the source needs the option "path"`, "add the file or folder to read")
	} else if o.Path, err = where.Path(o.Path); err != nil {
		problems.Add(o.At("path"), err)
	}
	if o.Format == "" {
		wrong("file_format_type", `the source needs the option "file_format_type"`, "choose from csv, text, json, parquet")
	}
	files.WarnOfOtherFormats(o.Written, o.Format, formatsOf, env)
	for option, text := range map[string]string{"quote_char": o.Quote, "escape_char": o.Escape} {
		if len(text) > 1 {
			wrong(option, option+" must be one ASCII character", `write one such as "'"`)
		}
	}
	if o.Has("field_delimiter") && o.Delimiter == "" || o.Has("row_delimiter") && o.RowDelimiter == "" {
		wrong("field_delimiter", "a delimiter cannot be empty", "remove it, or write a character")
	}
	for option, text := range map[string]string{"file_filter_modified_start": o.ModifiedFrom, "file_filter_modified_end": o.ModifiedUntil} {
		if _, err := localTime(text); err != nil {
			wrong(option, fmt.Sprintf("%q is not a time", text), `write one such as "2024-01-31 23:00:00"`)
		}
	}
	if o.Date != nil && (!o.Date.Has('M') || !o.Date.Has('y') && !o.Date.Has('u')) {
		wrong("date_format", "date_format has no year or no month", "write a pattern such as dd.MM.yyyy")
	}
	if o.Format == parquetFormat && o.Archive != "none" {
		wrong("archive_compress_codec", "Parquet files cannot be read inside an archive", "unpack it first")
	}
	if o.Format != parquetFormat && (o.Compression == "snappy" || o.Compression == "lz4" || o.Compression == "brotli") {
		wrong("compress_codec", o.Compression+" is read only inside Parquet files", "choose from none, gzip, zstd")
	}
	if o.Format == csvFormat && !o.Schema.HasColumns() && o.SkipLines > 0 && !o.Has("csv_use_header_line") {
		wrong("skip_header_row_number", "it is unclear whether a header follows the skipped lines",
			"if one does, add csv_use_header_line = true; if the skipped line is the header, remove this option")
	}
	return problems.Err()
}

func localTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	return time.ParseInLocation(time.DateTime, text, time.Local)
}

// wholeLines reports whether each line is one value, as SeaTunnel reads text without a schema.
func (o *TableOptions) wholeLines() bool {
	return o.Format != jsonFormat && o.Format != parquetFormat && !o.Schema.HasColumns() && !o.Header &&
		(o.Format == textFormat || o.Has("csv_use_header_line"))
}

// writtenDialect returns what the options say. For CSV, an empty Field is for the file to decide.
func (o *TableOptions) writtenDialect() format.Dialect {
	d := format.Dialect{Field: o.Delimiter, Row: o.RowDelimiter, Null: o.Null, Style: o.Style(true)}
	if d.Row == "" || d.Row == "\r\n" {
		d.Row = "\n"
	}
	switch {
	case o.wholeLines():
		d.Field, d.Null = "", cmp.Or(o.Null, &d.Row) // no line holds its own end, so none is NULL
	case o.Format == textFormat:
		d.Field = cmp.Or(d.Field, format.DefaultTextDelimiter)
	default:
		d.Quote, d.Escape = (o.Quote + "\x00")[0], (o.Escape + "\x00")[0]
	}
	return d
}
