package cli

import "slices"

// starter is what `nexus init` writes for one plugin. The comments come from the options themselves.
type starter struct {
	// lines are options. Those after a # are only offered.
	lines []string
	// streams says that a source has no end, and changes that it has updates and deletes.
	streams, changes bool
	// forChanges replace a sink's lines of the same options if the source has changes.
	forChanges []string
}

func login(url, role string) []string {
	return []string{`url = "` + url + `"`, `username = "nexus"`, `password = ${` + role + `_PASSWORD:}`}
}

const starterSchema = `schema { table = orders, fields { id = bigint, name = string, price = "decimal(10, 2)" } }`

func clickHouseLogin(role string) []string {
	return []string{`host = "localhost:8123"`, `username = "default"`, `password = ${` + role + `_PASSWORD:}`}
}

const (
	hdfsPlace      = `fs.defaultFS = "hdfs://localhost:8020"`
	icebergCatalog = `iceberg.catalog.config { type = hadoop, warehouse = "warehouse" }`
)

func s3Place() []string {
	return []string{`bucket = "s3a://lake"`, `#fs.s3a.endpoint = "http://localhost:9000"`, `#access_key = ${S3_ACCESS_KEY}`, `#secret_key = ${S3_SECRET_KEY}`}
}

func fileSource(place ...string) starter {
	return starter{lines: append(place, `file_format_type = csv`, `#`+starterSchema, `#file_filter_pattern = ".*\\.csv"`)}
}

func fileSink(place ...string) starter {
	return starter{
		lines:      append(place, `file_format_type = parquet`, `#partition_by = [day]`, `#compress_codec = zstd`, `#data_save_mode = DROP_DATA`),
		forChanges: []string{`file_format_type = debezium_json`},
	}
}

// starters are known by a topic's title.
var starters = map[string]starter{
	"Clickhouse source": {lines: append(clickHouseLogin("SOURCE"), `table_path = "shop.orders"`, `#filter_query = "id > 100"`, `#sql = "select id, name from shop.orders"`)},
	"Iceberg source":    {lines: []string{icebergCatalog, `namespace = shop`, `table = orders`, `#query = "select id, name from orders where id > 100"`}},
	"FakeSource source": {lines: []string{`row.num = 10`, `realistic = true`, starterSchema}},
	"Jdbc source": {lines: append(login("jdbc:mysql://localhost:3306/shop", "SOURCE"),
		`table_path = "shop.orders"`, `#use_regex = true`, `#query = "select id, name from orders"`, `#where_condition = "where id > 100"`)},
	"LocalFile source": fileSource(`path = "in"`),
	"S3File source":    fileSource(append(s3Place(), `path = "/in"`)...),
	"HdfsFile source":  fileSource(hdfsPlace, `path = "/in"`),
	"MySQL-CDC source": {streams: true, changes: true, lines: append(login("jdbc:mysql://localhost:3306/shop", "SOURCE"),
		`table-names = ["shop.orders"]`, `#table-pattern = "shop\\..*"`, `#startup.mode = latest`, `#schema-changes.destructive = true`)},
	"Kafka source": {streams: true, lines: []string{
		`bootstrap.servers = "localhost:9092"`, `topic = orders`, `format = json`, starterSchema, `#start_mode = earliest`}},
	"Rocketmq source": {streams: true, lines: []string{
		`name.srv.addr = "localhost:9876"`, `topics = [orders]`, `format = json`, starterSchema, `#start.mode = CONSUME_FROM_FIRST_OFFSET`}},

	"Assert sink":     {lines: []string{`rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 1 }] }`}},
	"Clickhouse sink": {lines: append(clickHouseLogin("SINK"), `database = report`, `table = "${table_name}"`, `#primary_key = id`, `#data_save_mode = DROP_DATA`)},
	"Iceberg sink": {lines: []string{
		icebergCatalog, `namespace = report`, `table = "${table_name}"`, `#iceberg.table.primary-keys = id`, `#iceberg.table.partition-keys = "days(created_at)"`, `#data_save_mode = DROP_DATA`}},
	"Console sink": {lines: []string{`#log.print.data = false`}},
	"Jdbc sink": {lines: slices.Concat(login("jdbc:postgresql://localhost:5432/report", "SINK"),
		[]string{`table = "${table_name}"`, `#primary_keys = [id]`, `#schema_save_mode = RECREATE_SCHEMA`, `#data_save_mode = DROP_DATA`})},
	"LocalFile sink": fileSink(`path = "out/${table_name}"`),
	"S3File sink":    fileSink(append(s3Place(), `path = "/out/${table_name}"`)...),
	"HdfsFile sink":  fileSink(hdfsPlace, `path = "/out/${table_name}"`),
	"Kafka sink": {
		lines:      []string{`bootstrap.servers = "localhost:9092"`, `topic = "${table_name}_out"`, `format = json`, `#partition_key_fields = [id]`},
		forChanges: []string{`format = debezium_json`},
	},
	"Rocketmq sink": {
		lines:      []string{`name.srv.addr = "localhost:9876"`, `topic = "${table_name}_out"`, `format = json`, `#partition.key.fields = [id]`},
		forChanges: []string{`format = debezium_json`},
	},
}
