// Package kafka is the Kafka sink.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/kafka"
	"nexus/plugins/internal/queue"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Kafka sink.
var Plugin = sdk.NewSink("Kafka", "Sends rows to a Kafka topic, exactly once.", open)

// Options are the options of the Kafka sink.
type Options struct {
	sdk.Written
	Topic        string                `option:"topic" required:"true" placeholders:".+" doc:"The topic. It may hold ${database_name} and ${table_name}, or be ${COLUMN} for each row's value there."`
	Cluster      kafka.Options         `inline:"true"`
	Message      format.MessageOptions `inline:"true"`
	KeyFields    []string              `option:"partition_key_fields" placeholders:"primary_key" doc:"The columns that make a message's key and choose its partition. For a change stream, by default its primary key."`
	HeaderFields []string              `option:"kafka_headers_fields" doc:"Columns that go into headers, as text, in place of the value."`
	Partition    int                   `option:"partition" min:"0" doc:"Send every message to this partition."`
	Assign       []string              `option:"assign_partitions" doc:"Words: a message that holds the first goes to partition 0, and so on. Others are spread over the rest."`
	Semantics    string                `option:"semantics" default:"EXACTLY_ONCE" enum:"EXACTLY_ONCE,AT_LEAST_ONCE,NON" doc:"EXACTLY_ONCE sends at checkpoints. The other two send at once, and again after a crash."`

	_ struct{} `inert:"transaction_prefix" doc:"exactly once needs no transactions here"`
}

// sink is the sink that sends at once. exactSink adds commits to it.
type sink struct {
	Options
	env    sdk.Env
	client *kafka.Client
	// fixed says that the job names the partition.
	fixed bool

	mu       sync.Mutex
	bindings map[*table.Table]*binding

	topicsMu sync.Mutex
	topics   map[string]*topic
}

// binding is how the rows of one table become messages.
type binding struct {
	// topic is empty if topicColumn has it.
	topic       string
	topicColumn int
	// The key's columns of a batch make keyTable, which is nil without a key, and the value's make valueTable.
	keyColumns, valueColumns, headerColumns []int
	keyTable, valueTable                    *table.Table
}

func open(o Options, env sdk.Env) (sdk.Sink, error) {
	client, err := kafka.NewClient(o.Cluster, sdk.SinkRole, env)
	errs := []error{err, o.Message.Check(env)}
	if !strings.Contains(o.Topic, "${") {
		errs = append(errs, kafka.CheckTopic(o.Topic, o.At("topic")))
	}
	if o.Has("partition") && len(o.Assign) > 0 {
		errs = append(errs, o.At("assign_partitions").Errorf("partition and assign_partitions both choose the partition").Suggest("remove one"))
	}
	s := &sink{Options: o, env: env, client: client, fixed: o.Has("partition"), bindings: map[*table.Table]*binding{}, topics: map[string]*topic{}}
	if !s.exact() {
		return s, errors.Join(errs...)
	}
	if client.LeaderAck {
		errs = append(errs, o.At("kafka.config").Errorf("with acks = 1 a failover can lose rows").Suggest("remove it, or set semantics = AT_LEAST_ONCE"))
	}
	return &exactSink{sink: s, spool: spool.New(env)}, errors.Join(errs...)
}

func (s *sink) exact() bool { return s.Semantics == "EXACTLY_ONCE" }

func (s *sink) Target() string { return s.client.Endpoint(s.Topic) }

func (s *sink) Close() error { return s.client.Close() }

func (s *sink) bound(t *table.Table) *binding {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bindings[t]
}

func (s *sink) boundTopics() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.bindings {
		if b.topic != "" {
			names = append(names, b.topic)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *sink) Endpoints() (endpoints []string) {
	for _, name := range s.boundTopics() {
		endpoints = append(endpoints, s.client.Endpoint(name))
	}
	return endpoints
}

func (s *sink) Bind(_ context.Context, t *table.Table) (sdk.Route, error) {
	b := &binding{valueTable: t}
	var problems sdk.Problems
	var err error
	problems.Add(s.At("topic"), s.bindTopic(t, b))
	b.keyColumns, err = queue.KeyColumns(t, s.KeyFields, s.At("partition_key_fields"))
	problems.Add(s.At("partition_key_fields"), err)
	b.headerColumns, err = sdk.Columns(t, s.HeaderFields, s.At("kafka_headers_fields"))
	problems.Add(s.At("kafka_headers_fields"), err)
	if b.valueColumns = slices.DeleteFunc(t.All(), func(c int) bool { return slices.Contains(b.headerColumns, c) }); len(b.valueColumns) == 0 {
		problems = append(problems, s.At("kafka_headers_fields").Errorf("no column is left for the value").Suggest("list fewer"))
	}
	if t.Changelog && len(s.Assign) > 0 {
		problems = append(problems, s.At("assign_partitions").Errorf("the changes of one row would lose their order").Suggest("remove assign_partitions"))
	}
	if problems.Failed() {
		return sdk.Route{}, problems
	}
	if len(b.headerColumns) > 0 {
		b.valueTable = t.Project(b.valueColumns, nil)
	}
	if len(b.keyColumns) > 0 {
		b.keyTable = t.Project(b.keyColumns, nil)
	}
	_, err = s.newEncoder(t, b)
	if problems.Add(s.At("format"), err); problems.Failed() {
		return sdk.Route{}, problems
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bindings[t] = b
	route := sdk.Route{Key: b.keyColumns, Target: b.topic, Single: s.fixed}
	if b.topic == "" && b.keyTable != nil && !slices.Contains(route.Key, b.topicColumn) { // a row that moves must leave its old topic
		route.Key = append(slices.Clone(route.Key), b.topicColumn)
	}
	return route, nil
}

var columnPlaceholder = regexp.MustCompile(`^\$\{([^}]+)\}$`)

func (s *sink) bindTopic(t *table.Table, b *binding) error {
	name, at := sdk.Expand(s.Topic, func(name string) (string, bool) { return sdk.Placeholder(t, name) }), s.At("topic")
	if column := columnPlaceholder.FindStringSubmatch(name); column != nil {
		if b.topicColumn = t.Index(column[1]); b.topicColumn < 0 {
			return at.Errorf("%s is no variable, and no column of table %s", name, t.Name).Among(column[1], t.ColumnNames())
		}
		return nil
	}
	if strings.Contains(name, "${") {
		return at.Errorf("%s holds a variable that is not defined", name).Suggest("pass it with -i; a column must be the whole topic")
	}
	b.topic = name
	return kafka.CheckTopic(name, at)
}

// Check looks at each topic that exists.
func (s *sink) Check(ctx context.Context) error {
	var errs []error
	for _, name := range s.boundTopics() {
		topics, err := s.client.Topics(ctx, name)
		if err == nil {
			err = s.probe(topics[0])
		}
		if !errors.Is(err, kafka.ErrNoTopic) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (s *sink) Explain(ctx context.Context, change sdk.Change) (sdk.Explanation, error) {
	e := sdk.Explanation{Guarantee: sdk.ExactlyOnce, Basis: "messages are numbered and sent at checkpoints, and a repeated commit finds those that arrived"}
	if !s.exact() {
		e = sdk.Explanation{Guarantee: sdk.AtLeastOnce, Basis: "semantics is " + s.Semantics}
	}
	name := s.bound(change.To).topic
	_, err := s.client.Topics(ctx, name)
	switch missing := errors.Is(err, kafka.ErrNoTopic); {
	case name == "":
		e.Steps = []sdk.Step{{Text: "have the brokers create the topics that rows name"}}
	case missing && change.NewTarget:
		e.Steps, err = []sdk.Step{{Text: fmt.Sprintf("have the brokers create the topic %s, if auto.create.topics.enable is on", name)}}, nil
	case missing:
		err = nil
	}
	return e, err
}

// Migrate makes sure of a topic before any row is read.
func (s *sink) Migrate(ctx context.Context, change sdk.Change) error {
	b := s.bound(change.To)
	if b.topic == "" {
		return nil
	}
	_, err := s.topic(ctx, b.topic, b)
	return err
}

func (s *sink) Begin(ctx context.Context, id sdk.WriterID) (sdk.Writer, error) {
	return newWriter(s, id, directOutlet{queue.NewDispatcher[kafka.Partition](ctx, mostInFlight), s.client}), nil
}

// mostInFlight is how many batches may wait for brokers.
const mostInFlight = 32

// directOutlet sends each batch at once.
type directOutlet struct {
	*queue.Dispatcher[kafka.Partition]
	client *kafka.Client
}

func (o directOutlet) take(l *lane, batch kafka.Batch) error {
	batch = slices.Clone(batch)
	return o.Go(l.partition, func(ctx context.Context) error { return o.client.Send(ctx, l.partition, batch, kafka.Anonymous, -1) })
}

func (o directOutlet) prepare([]*lane) ([]byte, error) { return nil, o.Wait() }

func (o directOutlet) Close() error {
	o.Abandon()
	return nil
}
