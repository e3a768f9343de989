package sqljob

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	kafkaNames = map[string]string{
		"scan.startup.timestamp-millis": "start_mode.timestamp", "scan.bounded.timestamp-millis": "start_mode.end_timestamp",
		"csv.field-delimiter": "field_delimiter", "sink.transactional-id-prefix": "transaction_prefix",
	}
	kafkaSource, kafkaSink = mapping{"Kafka", kafkaNames, readKafka}, mapping{"Kafka", kafkaNames, writeKafka}

	kafkaStarts = map[string]string{"earliest-offset": "earliest", "latest-offset": "latest", "group-offsets": "group_offsets", "specific-offsets": "specific_offsets"}
	kafkaOffset = regexp.MustCompile(`^\s*partition:(\d+),\s*offset:(\d+)\s*$`)
)

// reachKafka sets what a source and a sink share, and returns the format.
func (p *properties) reachKafka() string {
	servers := p.need("properties.bootstrap.servers")
	p.set("bootstrap.servers", quote(servers.Text), servers.At)
	p.gather("properties.", "kafka.config", servers.At)
	format := p.take("format", "value.format")
	if format.Text != "" {
		p.set("format", quote(strings.ReplaceAll(strings.TrimSuffix(format.Text, "-x"), "-", "_")), format.At)
	}
	return format.Text
}

func readKafka(p *properties) {
	if p.has("topic-pattern") {
		p.set("pattern", "true", p.at)
	}
	topic := p.need("topic", "topic-pattern")
	p.set("topic", quote(strings.ReplaceAll(topic.Text, ";", ",")), topic.At)
	if group := p.take("properties.group.id"); group.Text != "" {
		p.set("consumer.group", quote(group.Text), group.At)
	}
	if mode := p.take("scan.startup.mode"); mode.Text != "" {
		p.set("start_mode", quote(cmp.Or(kafkaStarts[mode.Text], mode.Text)), mode.At)
	}
	if written := p.take("scan.startup.specific-offsets"); written.Text != "" {
		var offsets []string
		for each := range strings.SplitSeq(written.Text, ";") {
			if parts := kafkaOffset.FindStringSubmatch(each); parts != nil {
				offsets = append(offsets, quote(topic.Text+"-"+parts[1])+" = "+parts[2])
			} else {
				p.refuse(written.At, "%q is not a partition's offset", each).Suggest("write partition:0,offset:42;partition:1,offset:300")
			}
		}
		p.set("start_mode.offsets", "{ "+strings.Join(offsets, ", ")+" }", written.At)
	}
	if interval := p.take("scan.topic-partition-discovery.interval"); interval.Text != "" {
		if d, err := time.ParseDuration(strings.ReplaceAll(duration("interval", interval.Text), " ", "")); err == nil {
			interval.Text = strconv.FormatInt(d.Milliseconds(), 10)
		}
		p.set("partition-discovery.interval-millis", quote(interval.Text), interval.At)
	}
	for _, format := range []string{"json", "debezium-json", "canal-json", "maxwell-json"} {
		if ignore := p.take(format+".ignore-parse-errors", "value."+format+".ignore-parse-errors"); strings.EqualFold(ignore.Text, "true") {
			p.set("format_error_handle_way", "skip", ignore.At)
		}
	}
	switch end := p.take("scan.bounded.mode"); {
	case end.Text == "" || end.Text == "unbounded":
		p.unbounded = true
	case end.Text == "timestamp" && !p.has("scan.bounded.timestamp-millis"):
		p.need("scan.bounded.timestamp-millis")
	case end.Text != "latest-offset" && end.Text != "timestamp":
		p.refuse(end.At, "a read cannot end at %s", end.Text).Suggest("write latest-offset or timestamp")
	}
	p.schema()
	p.reachKafka()
}

func writeKafka(p *properties) {
	keys := p.table.key
	if fields := p.take("key.fields"); fields.Text != "" {
		keys = strings.Split(fields.Text, ";")
	}
	if keys != nil {
		p.set("partition_key_fields", list(keys), p.at)
	}
	keyFormat := "json"
	if p.reachKafka() == "avro" {
		keyFormat = "avro"
	}
	if written := p.take("key.format"); written.Text != "" && written.Text != keyFormat {
		p.refuse(written.At, "a key cannot be %s here", written.Text).Suggest("write %s", keyFormat)
	}
	if guarantee := p.take("sink.delivery-guarantee", "sink.semantic"); guarantee.Text != "" {
		p.set("semantics", quote(strings.NewReplacer("-", "_", "NONE", "NON").Replace(strings.ToUpper(guarantee.Text))), guarantee.At)
	}
}
