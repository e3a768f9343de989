package sqljob

import (
	"cmp"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"

	"nexus/config"
	"nexus/query"
)

// mapping is how one of Flink's or ChunJun's connectors becomes a plugin.
type mapping struct {
	plugin string
	// renames gives the plugin's name for an option. One that is not listed keeps its own, so the plugin reports it.
	renames map[string]string
	// complete sets the options that take more than a new name.
	complete func(*properties)
}

var (
	jdbcNames = map[string]string{
		"scan.partition.column": "partition_column", "scan.partition.num": "partition_num", "scan.partition.lower-bound": "partition_lower_bound",
		"scan.partition.upper-bound": "partition_upper_bound", "scan.fetch-size": "fetch_size", "sink.max-retries": "max_retries",
		"sink.buffer-flush.max-rows": "batch_size", "sink.buffer-flush.interval": "batch_interval_ms", "connection.max-retry-timeout": "connect_timeout_ms",
	}
	cdcNames = map[string]string{
		"scan.startup.specific-offset.file": "startup.specific-offset.file", "scan.startup.specific-offset.pos": "startup.specific-offset.pos",
		"scan.startup.specific-offset.gtid-set": "startup.specific-offset.gtid-set", "scan.startup.timestamp-millis": "startup.timestamp",
		"scan.incremental.snapshot.chunk.size": "snapshot.split.size", "scan.snapshot.fetch.size": "snapshot.fetch.size", "connect.timeout": "connect.timeout.ms",
	}
	fileNames = map[string]string{
		"format": "file_format_type", "csv.field-delimiter": "field_delimiter", "csv.quote-character": "quote_char", "csv.escape-character": "escape_char",
		"csv.null-literal": "null_format", "parquet.compression": "compress_codec",
	}
	rocketNames = map[string]string{
		"nameServerAddress": "name.srv.addr", "nameserver.address": "name.srv.addr", "consumerGroup": "consumer.group", "producerGroup": "producer.group",
		"accessKey": "access.key", "secretKey": "secret.key",
	}
	jdbcSource, jdbcSink = mapping{"Jdbc", jdbcNames, readTable}, mapping{"Jdbc", jdbcNames, writeTable}
	console              = mapping{plugin: "Console"}

	// mappings is by role, and then by connector without ChunJun's -x.
	mappings = map[string]map[string]mapping{
		"source": {
			"jdbc": jdbcSource, "mysql": jdbcSource, "postgresql": jdbcSource,
			"mysql-cdc": {"MySQL-CDC", cdcNames, capture}, "binlog": {"MySQL-CDC", cdcNames, capture},
			"filesystem": {"LocalFile", fileNames, readFiles}, "file": {"LocalFile", fileNames, readFiles},
			"datagen": {"FakeSource", nil, generate}, "stream": {"FakeSource", nil, generate}, "rocketmq": {"Rocketmq", rocketNames, consume},
			"clickhouse": clickHouseSource, "kafka": kafkaSource, "iceberg": icebergSource,
		},
		"lookup": {"clickhouse": clickHouseLookup, "jdbc": jdbcLookup, "mysql": jdbcLookup, "postgresql": jdbcLookup},
		"sink": {
			"jdbc": jdbcSink, "mysql": jdbcSink, "postgresql": jdbcSink,
			"filesystem": {"LocalFile", fileNames, writeFiles}, "file": {"LocalFile", fileNames, writeFiles},
			"print": console, "stream": console, "rocketmq": {"Rocketmq", rocketNames, produce},
			"clickhouse": clickHouseSink, "kafka": kafkaSink, "iceberg": icebergSink,
			"blackhole": {"Console", nil, func(p *properties) { p.set("log.print.data", "false", p.at) }},
		},
	}
	// withoutEffect are options that tune Flink, or that ask for what happens anyway.
	withoutEffect = regexp.MustCompile(`^(print-identifier|standard-error|scan\.auto-commit|scan\.query-timeout|scan\.incremental\.snapshot\.(enabled|chunk\.key-column)|` +
		`scan\.newly-added-table\.enabled|heartbeat\.interval|sink\.all-replace|sink\.rolling-policy\..*|sink\.partition-commit\..*|auto-compaction|debezium\..*|lookup\..*)$`)
)

// properties is a WITH on its way into a block.
type properties struct {
	*converter
	*block
	table *declaration
	left  []property
}

// take removes the first of some keys that is there, and returns its value, placed at its key.
func (p *properties) take(keys ...string) query.Token {
	i := slices.IndexFunc(p.left, func(each property) bool { return slices.Contains(keys, each.key.Text) })
	if i < 0 {
		return query.Token{At: p.at}
	}
	taken := p.left[i]
	p.left = slices.Delete(p.left, i, i+1)
	return query.Token{Kind: query.StringToken, Text: taken.value.Text, At: taken.key.At}
}

func (p *properties) need(keys ...string) query.Token {
	value := p.take(keys...)
	if value.Text == "" {
		p.refuse(p.at, "table %s needs '%s'", p.table.name.Text, keys[0]).Suggest("add it to the WITH")
	}
	return value
}

func (p *properties) has(key string) bool {
	return slices.ContainsFunc(p.left, func(each property) bool { return each.key.Text == key })
}

// gather makes one block of the options that have a prefix.
func (p *properties) gather(prefix, option string, at int) {
	var fields []string
	for _, each := range slices.Clone(p.left) {
		if name, ok := strings.CutPrefix(each.key.Text, prefix); ok {
			fields = append(fields, quote(name)+" = "+quote(p.take(each.key.Text).Text))
		}
	}
	if fields != nil {
		p.set(option, "{ "+strings.Join(fields, ", ")+" }", at)
	}
}

// connector makes the block of a table. With a 'type', its options are the plugin's own, as in SeaTunnel.
func (c *converter) connector(d *declaration, role string, usedAt int) *block {
	if d.view != nil {
		c.refuse(usedAt, "%s is a view, and cannot be written to", d.name.Text)
		return nil
	}
	p := &properties{converter: c, block: &block{at: d.name.At}, table: d, left: slices.Clone(d.with)}
	name, stated := p.need("connector"), p.take("type")
	m, known := mappings[role][strings.TrimSuffix(strings.ToLower(name.Text), "-x")]
	switch {
	case name.Text == "":
		return nil
	case role == "lookup" && !known:
		c.refuse(usedAt, "table %s has the connector %s, and rows are looked up only in a database", d.name.Text, name.Text).Suggest("join a clickhouse or a jdbc table")
		return nil
	case role == "lookup":
	case stated.Text != "" && !strings.EqualFold(stated.Text, role):
		c.refuse(usedAt, "table %s has 'type' = '%s', and is used as a %s", d.name.Text, stated.Text, role)
		return nil
	case stated.Text != "":
		m = mapping{plugin: name.Text}
		if c.unbounded = c.unbounded || role == "source" && slices.Contains([]string{"mysql-cdc", "rocketmq", "kafka"}, strings.ToLower(name.Text)); role == "source" {
			p.pickColumns()
		}
	case !known:
		choices := slices.Sorted(maps.Keys(mappings[role]))
		c.refuse(name.At, "there is no %s connector %q", role, name.Text).Suggest("for a plugin by its own name, add 'type' = '%s'; otherwise %s", role, config.Choose(name.Text, choices))
		return nil
	}
	if p.plugin = m.plugin; m.complete != nil {
		m.complete(p)
	}
	for _, each := range p.left {
		name, value := each.key.Text, quote(duration(each.key.Text, each.value.Text))
		if text := strings.TrimSpace(each.value.Text); isHOCON(text) {
			value = text
		}
		switch {
		case stated.Text == "" && withoutEffect.MatchString(name) && (role != "lookup" || !strings.HasPrefix(name, "lookup.")):
			c.warn(each.key.At, "the option %q has no effect", name)
		case name == "scan.parallelism" || name == "sink.parallelism":
			p.set("parallelism", value, each.key.At)
		default:
			p.set(cmp.Or(m.renames[name], name), value, each.key.At)
		}
	}
	return p.block
}

// isHOCON reports whether a value is one whole list or block, and so cannot reach out of its option.
func isHOCON(text string) bool {
	if !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "}") && !strings.HasSuffix(text, "]") {
		return false
	}
	v, _ := config.ParseValue("", []byte("v = "+text), config.Variables{Env: func(string) (string, bool) { return "x", true }})
	return v != nil && len(v.Fields) == 1
}

// pickColumns has a source with a schema of its own give just the declared columns.
func (p *properties) pickColumns() {
	for _, c := range p.table.stored() {
		p.values = append(p.values, query.Quote(c.name.Text))
	}
}

// schema declares the columns to a source that has none of its own.
func (p *properties) schema() {
	var fields []string
	for _, c := range p.table.stored() {
		fields = append(fields, key(c.name.Text)+" = "+quote(query.Sized(c.Type).String()))
	}
	if fields == nil {
		return
	}
	text := "{ table = " + quote(p.table.name.Text) + ", fields { " + strings.Join(fields, ", ") + " }"
	if p.table.key != nil {
		text += ", primaryKey { columnNames = " + list(p.table.key) + " }"
	}
	p.set("schema", text+" }", p.at)
}

func (p *properties) tablePath() query.Token {
	path := p.need("table-name")
	if schema := p.take("schema"); schema.Text != "" {
		path.Text = schema.Text + "." + path.Text
	}
	return path
}

func readTable(p *properties) {
	path := p.tablePath()
	p.set("table_path", quote(path.Text), path.At)
	p.pickColumns()
}

func writeTable(p *properties) {
	path := p.tablePath()
	if p.set("table", quote(path.Text), path.At); p.table.key != nil {
		p.set("primary_keys", list(p.table.key), p.at)
	}
}

var startupModes = map[string]string{"earliest-offset": "earliest", "latest-offset": "latest", "specific-offset": "specific", "snapshot": "snapshot-only"}

func capture(p *properties) {
	url, mode := p.take("url"), p.take("scan.startup.mode")
	host, port, database := p.take("hostname", "host"), p.take("port"), p.take("database-name")
	if url.Text == "" {
		if url = host; host.Text == "" {
			p.need("hostname")
		}
		url.Text = "jdbc:mysql://" + net.JoinHostPort(host.Text, cmp.Or(port.Text, "3306")) + "/"
	}
	p.set("url", quote(url.Text), url.At)
	p.gather("jdbc.properties.", "properties", url.At)
	name := p.need("table-name", "table")
	path := strings.TrimPrefix(database.Text+"."+name.Text, ".")
	if strings.ContainsAny(database.Text+name.Text, `*+?[|(\`) { // Flink's names are patterns
		p.set("table-pattern", quote("(?:"+cmp.Or(database.Text, ".*")+`)\.(?:`+name.Text+")"), name.At)
	} else if p.set("table-names", list([]string{path}), name.At); p.table.key != nil && strings.Contains(path, ".") {
		p.set("table-names-config", "[{ table = "+quote(path)+", primaryKeys = "+list(p.table.key)+" }]", p.at)
	}
	if mode.Text != "" {
		p.set("startup.mode", quote(cmp.Or(startupModes[mode.Text], mode.Text)), mode.At)
	}
	p.unbounded = p.unbounded || mode.Text != "snapshot"
	p.pickColumns()
}

func readFiles(p *properties) { p.schema() }

func writeFiles(p *properties) {
	if p.table.partitionBy != nil {
		p.set("partition_by", list(p.table.partitionBy), p.at)
	}
	p.changeFormat("file_format_type")
}

// changeFormat respells a format such as debezium-json.
func (p *properties) changeFormat(option string) {
	if format := p.take("format"); format.Text != "" {
		p.set(option, quote(strings.ReplaceAll(format.Text, "-", "_")), format.At)
	}
}

func consume(p *properties) {
	topic := p.need("topic", "topics")
	p.set("topics", quote(topic.Text), topic.At)
	if tag := p.take("tag"); tag.Text != "" {
		p.set("tags", quote(tag.Text), tag.At)
	}
	p.unbounded = true
	p.schema()
	p.signIn()
}

func produce(p *properties) {
	if p.table.key != nil {
		p.set("partition.key.fields", list(p.table.key), p.at)
	}
	p.signIn()
}

func (p *properties) signIn() {
	if (p.has("accessKey") || p.has("access.key")) && !p.has("acl.enabled") {
		p.set("acl.enabled", "true", p.at)
	}
	p.changeFormat("format")
}
