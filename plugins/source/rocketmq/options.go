package rocketmq

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"nexus/plugins/internal/format"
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
	Topics    []string              `option:"topics" doc:"The topics, as a list or separated by commas."`
	Tags      []string              `option:"tags" doc:"Read only messages with one of these tags."`
	Schema    *sdk.Schema           `option:"schema" summary:"true" doc:"The columns. Without them, a message is one string column, content."`
	Message   format.MessageOptions `inline:"true"`
	Changed   sdk.Pattern           `option:"table_pattern" doc:"In a change format, read only the changes whose database.table matches."`
	Mode      string                `option:"start.mode" default:"CONSUME_FROM_GROUP_OFFSETS" enum:"CONSUME_FROM_GROUP_OFFSETS,CONSUME_FROM_FIRST_OFFSET,CONSUME_FROM_LAST_OFFSET,CONSUME_FROM_TIMESTAMP,CONSUME_FROM_SPECIFIC_OFFSETS" doc:"Where a job without state starts. A new group starts at the first message."`
	Timestamp int64                 `option:"start.mode.timestamp" min:"0" doc:"For CONSUME_FROM_TIMESTAMP, milliseconds since 1970."`
	Offsets   map[string]int64      `option:"start.mode.offsets" min:"0" doc:"For CONSUME_FROM_SPECIFIC_OFFSETS, a block of TOPIC-QUEUE = offset, or TOPIC-BROKER-QUEUE = offset. Other queues start at their first message."`
	SkipBad   bool                  `option:"ignore_parse_errors" doc:"Skip and count messages that cannot be read."`
}

const (
	fromGroup     = "CONSUME_FROM_GROUP_OFFSETS"
	fromLast      = "CONSUME_FROM_LAST_OFFSET"
	fromTimestamp = "CONSUME_FROM_TIMESTAMP"
	fromOffsets   = "CONSUME_FROM_SPECIFIC_OFFSETS"
)

// topicTable is one table of the source.
type topicTable struct {
	TableOptions
	table *table.Table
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
	o.Topics = slices.Compact(slices.Sorted(slices.Values(o.Topics)))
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
	for option, mode := range map[string]string{"start.mode.timestamp": fromTimestamp, "start.mode.offsets": fromOffsets} {
		if o.Mode == mode && !o.Has(option) {
			problems = append(problems, o.At("start.mode").Errorf("%s needs %s", mode, option).Suggest("add it"))
		} else if o.Mode != mode && o.Has(option) {
			env.Warn(o.At(option).Warnf("%q has no effect without start.mode = %s", option, mode))
		}
	}
	if firstLikely := time.Date(1973, 1, 1, 0, 0, 0, 0, time.UTC); o.Timestamp > 1e9 && o.Timestamp < firstLikely.UnixMilli() {
		problems = append(problems, o.At("start.mode.timestamp").Errorf("%d looks like seconds", o.Timestamp).Suggest("write milliseconds"))
	}
	if o.Has("table_pattern") && !o.Message.Changelog() {
		env.Warn(o.At("table_pattern").Warnf(`"table_pattern" has no effect on %s messages`, o.Message.Format))
	}
	problems.Add(o.At("format"), o.Message.Check(env))
	t := &topicTable{TableOptions: o}
	if problems.Add(o.At("schema"), t.describe(cmp.Or(defaultName, strings.Join(o.Topics, "_")))); problems.Failed() {
		return nil, problems
	}
	return t, nil
}

func (t *topicTable) describe(defaultName string) (err error) {
	switch {
	case t.Schema.HasColumns():
		t.table, err = t.Schema.BuildDeclared(defaultName)
	case t.Message.Changelog():
		err = t.At("format").Errorf("%s needs a schema", t.Message.Format).Suggest("add the columns of the changed table")
	default:
		t.table, err = t.Schema.Build(defaultName, []table.Column{{Name: "content", Type: table.Of(table.String)}})
	}
	if err != nil {
		return err
	}
	t.table.Changelog, t.table.Metadata = t.Message.Changelog(), metadata
	_, err = t.newDecoder(table.NewRows(t.table))
	return err
}

func (t *topicTable) newDecoder(rows *table.Rows) (format.MessageDecoder, error) {
	if !t.Schema.HasColumns() {
		return format.WholeMessage(rows), nil
	}
	return format.NewMessageDecoder(&t.Message, t.Changed, rows)
}
