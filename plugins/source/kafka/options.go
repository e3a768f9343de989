package kafka

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"nexus/plugins/internal/kafka"
	"nexus/plugins/internal/queue"
	"nexus/sdk"
	"nexus/table"
)

// Options are the options of the Kafka source.
type Options struct {
	Cluster kafka.Options `inline:"true"`
	TableOptions
	Tables     []TableOptions `option:"tables_configs" alias:"table_list" summary:"true" doc:"Several tables, each a block of the options from topic to here. What a block leaves out comes from around it."`
	Group      string         `option:"consumer.group" doc:"The consumer group. By default the job has one of its own."`
	Commits    bool           `option:"commit_on_checkpoint" default:"true" doc:"Move the group's offsets after each checkpoint."`
	Discovery  int64          `option:"partition-discovery.interval-millis" default:"5000" tuning:"true" doc:"How often a STREAMING job looks for new topics and partitions; -1 is only when it starts."`
	Leaderless bool           `option:"ignore_no_leader_partition" doc:"Leave out a partition that has no leader when it is found. A stream reads it later, from its first message."`

	_ struct{} `inert:"poll.timeout" doc:"a slow or empty poll never ends a read"`
	_ struct{} `inert:"reader_cache_queue_size" doc:"a reader fetches when the job has room"`
}

// TableOptions say where one table's messages are, and how to read them.
type TableOptions struct {
	sdk.Written
	Topic     string           `option:"topic" doc:"The topics, separated by commas, or a pattern."`
	IsPattern bool             `option:"pattern" doc:"topic is a regular expression that whole names match."`
	Content   queue.Content    `inline:"true"`
	Only      *ChangedTable    `option:"debezium_record_table_filter" doc:"In a change format, read only the changes of one table."`
	Mode      string           `option:"start_mode" default:"group_offsets" enum:"group_offsets,earliest,latest,timestamp,specific_offsets" doc:"Where a job without state starts. A new group starts at the first message."`
	Timestamp int64            `option:"start_mode.timestamp" min:"0" doc:"For timestamp, milliseconds since 1970."`
	EndTime   int64            `option:"start_mode.end_timestamp" min:"0" doc:"A BATCH job ends before each partition's first message from this time on."`
	Offsets   map[string]int64 `option:"start_mode.offsets" min:"0" doc:"For specific_offsets, a block of TOPIC-PARTITION = offset. Other partitions start at their first message."`
	OnBad     string           `option:"format_error_handle_way" default:"fail" enum:"fail,skip" doc:"With skip, messages that cannot be read are skipped and counted."`

	_ struct{} `inert:"debezium_record_include_schema" doc:"messages are read with and without their schema"`
}

// ChangedTable names a table in change messages.
type ChangedTable struct {
	Database string `option:"database_name" doc:"Its database. By default any."`
	Table    string `option:"table_name" required:"true" doc:"Its name."`

	_ struct{} `refused:"schema_name" doc:"changes are told apart by database and table only; remove it if no other schema has such a table"`
}

const (
	fromGroup     = "group_offsets"
	fromLatest    = "latest"
	fromTimestamp = "timestamp"
	fromOffsets   = "specific_offsets"
)

// topicTable is one table of the source.
type topicTable struct {
	queue.Table
	options TableOptions
}

var metadata = []table.Column{
	{Name: "Topic", Type: table.Of(table.String)}, {Name: "Partition", Type: table.Of(table.Int)}, {Name: "Offset", Type: table.Of(table.BigInt)},
	{Name: "Key", Type: table.Of(table.String)}, {Name: "EventTime", Type: table.Of(table.BigInt)},
}

func newTable(o TableOptions, defaultName string, env sdk.Env) (*topicTable, error) {
	t := &topicTable{queue.Table{Content: o.Content, SkipBad: o.OnBad == "skip", SkipOption: "format_error_handle_way = skip"}, o}
	needs := map[string]string{"start_mode.timestamp": fromTimestamp, "start_mode.offsets": fromOffsets}
	problems := queue.CheckStart(o.Written, env, "start_mode", o.Mode, needs)
	problems.Add(o.At("topic"), t.findTopics())
	for option, millis := range map[string]int64{"start_mode.timestamp": o.Timestamp, "start_mode.end_timestamp": o.EndTime} {
		problems.Add(o.At(option), queue.CheckMillis(millis, o.At(option)))
	}
	if o.Has("start_mode.end_timestamp") && env.Streaming {
		problems = append(problems, o.At("start_mode.end_timestamp").Errorf("a STREAMING job has no end").Suggest("remove it, or set job.mode = BATCH"))
	}
	if at := o.At("debezium_record_table_filter"); o.Only != nil && (o.Has("table_pattern") || !t.Message.Changelog()) {
		problems = append(problems, at.Errorf("debezium_record_table_filter needs a change format, and no table_pattern").Suggest("remove it"))
	} else if o.Only != nil {
		problems.Add(at, t.Changed.UnmarshalText([]byte(cmp.Or(regexp.QuoteMeta(o.Only.Database), ".*")+`\.`+regexp.QuoteMeta(o.Only.Table))))
	}
	if o.IsPattern && defaultName == "" {
		defaultName = strings.Trim(notInNames.ReplaceAllString(o.Topic, "_"), "_")
	}
	problems.Add(o.At("schema"), t.Describe(defaultName, metadata, env))
	return t, problems.Err()
}

var notInNames = regexp.MustCompile(`[^\w-]+`)

func (t *topicTable) findTopics() error {
	o := &t.options
	if o.Topic == "" {
		return o.At("topic").Errorf(`Kafka needs the option "topic"`).Suggest("add the topics to read")
	}
	if o.IsPattern {
		var pattern sdk.Pattern
		t.Topics, t.Matches = []string{o.Topic}, func(topic string) bool {
			matches, _ := pattern.Match(topic) // a name is too short to take too long
			return matches
		}
		return pattern.UnmarshalText([]byte(o.Topic))
	}
	for name := range strings.SplitSeq(o.Topic, ",") {
		t.Topics = append(t.Topics, strings.TrimSpace(name))
	}
	if i := slices.IndexFunc(t.Topics, func(name string) bool { return kafka.CheckTopic(name, o.At("topic")) != nil }); i >= 0 {
		return o.At("topic").Errorf("%q cannot be the name of a topic", t.Topics[i]).Suggest("for a regular expression, set pattern = true")
	}
	return nil
}
