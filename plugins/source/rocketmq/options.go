package rocketmq

import (
	"slices"
	"strings"

	"nexus/plugins/internal/queue"
	"nexus/plugins/internal/rocketmq"
	"nexus/sdk"
	"nexus/table"
)

// Options are the options of the Rocketmq source.
type Options struct {
	Cluster rocketmq.Options `inline:"true"`
	TableOptions
	Tables    []TableOptions `option:"tables_configs" alias:"table_list" summary:"true" doc:"Several tables, each a block of the options from topics to here. What a block leaves out comes from around it."`
	Group     string         `option:"consumer.group" doc:"The consumer group. By default the job has one of its own."`
	Commits   bool           `option:"commit.on.checkpoint" default:"true" doc:"Move the group's offsets on the broker after each checkpoint."`
	PerPull   int            `option:"batch.size" default:"100" min:"1" tuning:"true" doc:"The most messages to ask for in one pull."`
	Discovery int64          `option:"partition.discovery.interval.millis" default:"5000" tuning:"true" doc:"How often a STREAMING job looks for new queues; -1 is only when it starts."`

	_ struct{} `inert:"consumer.poll.timeout.millis" doc:"a slow or empty poll never ends a read"`
}

// TableOptions say where one table's messages are, and how to read them.
type TableOptions struct {
	sdk.Written
	Topics    []string         `option:"topics" doc:"The topics, as a list or separated by commas."`
	Tags      []string         `option:"tags" doc:"Read only messages with one of these tags."`
	Content   queue.Content    `inline:"true"`
	Mode      string           `option:"start.mode" default:"CONSUME_FROM_GROUP_OFFSETS" enum:"CONSUME_FROM_GROUP_OFFSETS,CONSUME_FROM_FIRST_OFFSET,CONSUME_FROM_LAST_OFFSET,CONSUME_FROM_TIMESTAMP,CONSUME_FROM_SPECIFIC_OFFSETS" doc:"Where a job without state starts. A new group starts at the first message."`
	Timestamp int64            `option:"start.mode.timestamp" min:"0" doc:"For CONSUME_FROM_TIMESTAMP, milliseconds since 1970."`
	Offsets   map[string]int64 `option:"start.mode.offsets" min:"0" doc:"For CONSUME_FROM_SPECIFIC_OFFSETS, a block of TOPIC-QUEUE = offset, or TOPIC-BROKER-QUEUE = offset. Other queues start at their first message."`
	SkipBad   bool             `option:"ignore_parse_errors" doc:"Skip and count messages that cannot be read."`
}

const (
	fromGroup     = "CONSUME_FROM_GROUP_OFFSETS"
	fromLast      = "CONSUME_FROM_LAST_OFFSET"
	fromTimestamp = "CONSUME_FROM_TIMESTAMP"
	fromOffsets   = "CONSUME_FROM_SPECIFIC_OFFSETS"
)

// topicTable is one table of the source.
type topicTable struct {
	queue.Table
	options TableOptions
}

var metadata = []table.Column{
	{Name: "Topic", Type: table.Of(table.String)}, {Name: "Broker", Type: table.Of(table.String)},
	{Name: "Queue", Type: table.Of(table.Int)}, {Name: "Offset", Type: table.Of(table.BigInt)},
	{Name: "Key", Type: table.Of(table.String)}, {Name: "Tag", Type: table.Of(table.String)},
	{Name: "EventTime", Type: table.Of(table.BigInt)}, {Name: "StoreTime", Type: table.Of(table.BigInt)},
}

func newTable(o TableOptions, defaultName string, env sdk.Env) (*topicTable, error) {
	var problems sdk.Problems
	if len(o.Topics) == 0 {
		problems = append(problems, o.At("topics").Errorf(`Rocketmq needs the option "topics"`).Suggest("add the topics to read"))
	}
	for _, topic := range o.Topics {
		problems.Add(o.At("topics"), rocketmq.CheckName(topic, o.At("topics")))
	}
	o.Tags = strings.FieldsFunc(strings.Join(o.Tags, "|"), func(r rune) bool { return r == '|' })
	for i, tag := range o.Tags {
		o.Tags[i] = strings.TrimSpace(tag)
	}
	if len(o.Tags) == 0 || slices.Contains(o.Tags, "*") {
		o.Tags = nil
	}
	needs := map[string]string{"start.mode.timestamp": fromTimestamp, "start.mode.offsets": fromOffsets}
	problems = append(problems, queue.CheckStart(o.Written, env, "start.mode", o.Mode, needs)...)
	problems.Add(o.At("start.mode.timestamp"), queue.CheckMillis(o.Timestamp, o.At("start.mode.timestamp")))
	t := &topicTable{queue.Table{Content: o.Content, Topics: o.Topics, SkipBad: o.SkipBad, SkipOption: "ignore_parse_errors = true"}, o}
	problems.Add(o.At("schema"), t.Describe(defaultName, metadata, env))
	return t, problems.Err()
}
