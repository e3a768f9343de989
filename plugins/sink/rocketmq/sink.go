// Package rocketmq is the Rocketmq sink.
package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"nexus/plugins/internal/format"
	"nexus/plugins/internal/queue"
	"nexus/plugins/internal/rocketmq"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Rocketmq sink.
var Plugin = sdk.NewSink("Rocketmq", "Sends rows to a RocketMQ topic, exactly once.", open)

// Options are the options of the Rocketmq sink.
type Options struct {
	sdk.Written
	Topic       string                `option:"topic" required:"true" placeholders:"tables" doc:"The topic. It may hold ${database_name} and ${table_name}."`
	Cluster     rocketmq.Options      `inline:"true"`
	Message     format.MessageOptions `inline:"true"`
	Group       string                `option:"producer.group" default:"Nexus-producer-Group" doc:"The producer group."`
	Tag         string                `option:"tag" placeholders:"tables" doc:"The tag of every message."`
	KeyFields   []string              `option:"partition.key.fields" placeholders:"primary_key" doc:"The columns that make a message's key and choose its queue. For a change stream, by default its primary key."`
	ExactlyOnce bool                  `option:"exactly.once" default:"true" doc:"Send at checkpoints, each row once. If false, send at once, and again after a crash."`
	Sync        bool                  `option:"producer.send.sync" doc:"With exactly.once = false, have one send in flight for each writer, in place of one for each queue."`
	MaxSize     int                   `option:"max.message.size" default:"4194304" min:"1" max:"67108864" doc:"The most bytes in a body. A broker's lower limit counts too."`
	Timeout     time.Duration         `option:"send.message.timeout" default:"3000" min:"1" tuning:"true" doc:"How long to wait for the broker's acknowledgement."`
}

// sink is the sink that sends at once. exactSink adds commits to it.
type sink struct {
	Options
	env    sdk.Env
	client *rocketmq.Client
	spool  spool.Spool

	mu       sync.Mutex
	bindings map[*table.Table]*binding
	topics   map[string]*topic
	producer *rocketmq.Producer
}

// binding is how the rows of one table become messages.
type binding struct {
	topic *topic
	tag   []byte
	// keyColumns of a batch make keyTable, whose rows as JSON are the keys. Both are nil without a key.
	keyColumns []int
	keyTable   *table.Table
	// oneQueue keeps the order of a change stream that has no key.
	oneQueue bool
}

func open(o Options, env sdk.Env) (sdk.Sink, error) {
	client, err := rocketmq.NewClient(o.Cluster, env)
	err = errors.Join(err, o.Message.Check(env), rocketmq.CheckName(o.Group, o.At("producer.group")))
	if !strings.Contains(o.Topic, "${") {
		err = errors.Join(err, rocketmq.CheckName(o.Topic, o.At("topic")))
	}
	s := &sink{Options: o, env: env, client: client, spool: spool.New(env), bindings: map[*table.Table]*binding{}, topics: map[string]*topic{}}
	if o.ExactlyOnce {
		return exactSink{s}, err
	}
	return s, err
}

func (s *sink) Target() string { return s.client.Endpoint(s.Topic) }

func (s *sink) boundTopics() []*topic {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.topics), func(a, b *topic) int { return strings.Compare(a.name, b.name) })
}

func (s *sink) Endpoints() (endpoints []string) {
	for _, t := range s.boundTopics() {
		endpoints = append(endpoints, s.client.Endpoint(t.name))
	}
	return endpoints
}

func (s *sink) Bind(_ context.Context, t *table.Table) (sdk.Route, error) {
	fill := func(text string) string {
		return sdk.Expand(text, func(name string) (string, bool) { return sdk.Placeholder(t, name) })
	}
	name, b := fill(s.Topic), &binding{tag: []byte(fill(s.Tag))}
	var problems sdk.Problems
	problems.Add(s.At("topic"), rocketmq.CheckName(name, s.At("topic")))
	if strings.ContainsAny(string(b.tag), "\x01\x02|") {
		problems = append(problems, s.At("tag").Errorf("the tag %q holds a bar or a control character", b.tag).Suggest("consumers could not ask for it, so choose another"))
	}
	_, err := format.NewMessageEncoder(&s.Message, t)
	problems.Add(s.At("format"), err)
	b.keyColumns, err = queue.KeyColumns(t, s.KeyFields, s.At("partition.key.fields"))
	if problems.Add(s.At("partition.key.fields"), err); problems.Failed() {
		return sdk.Route{}, problems
	}
	if b.oneQueue = t.Changelog && len(b.keyColumns) == 0; len(b.keyColumns) > 0 {
		b.keyTable = t.Project(b.keyColumns, nil)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.topics[name] == nil {
		s.topics[name] = &topic{sink: s, name: name}
	}
	b.topic, s.bindings[t] = s.topics[name], b
	return sdk.Route{Key: b.keyColumns, Target: name}, nil
}

// Check looks for each topic, or for a broker that would create it.
func (s *sink) Check(ctx context.Context) error {
	var errs []error
	for _, t := range s.boundTopics() {
		route, err := s.client.Route(ctx, t.name)
		if errors.Is(err, rocketmq.ErrNoTopic) {
			_, err = s.client.Creators(ctx, t.name)
		} else if err == nil {
			err = t.probe(ctx, route)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (s *sink) Explain(ctx context.Context, change sdk.Change) (sdk.Explanation, error) {
	e := sdk.Explanation{Guarantee: sdk.ExactlyOnce, Basis: "messages are sent at checkpoints, and a repeated commit finds those that arrived"}
	if !s.ExactlyOnce {
		e = sdk.Explanation{Guarantee: sdk.AtLeastOnce, Basis: "exactly.once is false"}
	}
	name := s.bindings[change.To].topic.name
	_, err := s.client.Route(ctx, name)
	if !errors.Is(err, rocketmq.ErrNoTopic) {
		return e, err
	}
	if change.NewTarget {
		e.Steps = []sdk.Step{{Text: "create the topic " + name}}
	}
	return e, nil
}

// Migrate makes sure of a topic before any row is read.
func (s *sink) Migrate(ctx context.Context, change sdk.Change) error {
	s.mu.Lock()
	b := s.bindings[change.To]
	s.mu.Unlock()
	route, err := s.client.Route(ctx, b.topic.name)
	if errors.Is(err, rocketmq.ErrNoTopic) {
		if route, err = s.client.Create(ctx, b.topic.name, s.Group); err == nil {
			s.env.Log.Info(fmt.Sprintf("created the topic %s, with %d queues", b.topic.name, len(route.Writable)))
		}
	}
	if err != nil {
		return err
	}
	return b.topic.probe(ctx, route)
}

// startedProducer needs a route to have been asked for.
func (s *sink) startedProducer() (_ *rocketmq.Producer, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.producer == nil {
		s.producer, err = s.client.NewProducer(s.Group, s.Timeout)
	}
	return s.producer, err
}

func (s *sink) Close() error {
	if s.producer != nil {
		return errors.Join(s.producer.Close(), s.client.Close())
	}
	return s.client.Close()
}

func (s *sink) Begin(ctx context.Context, id sdk.WriterID) (sdk.Writer, error) {
	inFlight := mostInFlight
	if s.Sync {
		inFlight = 1
	}
	return newWriter(s, id, directOutlet{s.newDispatcher(ctx, inFlight)}), nil
}

// directOutlet sends each batch as soon as it is made.
type directOutlet struct{ *dispatcher }

func (o directOutlet) take(l *lane) error {
	defer func() { l.batch = nil }()
	return o.send(l.queue, l.batch)
}

func (o directOutlet) prepare([]*lane) ([]byte, error) { return nil, o.Wait() }
func (o directOutlet) stamp() []byte                   { return nil }

func (o directOutlet) Close() error {
	o.Abandon()
	return nil
}

// mostInFlight keeps a broker busy. With more, it would turn sends away for waiting too long.
const mostInFlight = 8

type dispatcher struct {
	*queue.Dispatcher[rocketmq.Queue]
	sink *sink
}

func (s *sink) newDispatcher(ctx context.Context, inFlight int) *dispatcher {
	return &dispatcher{queue.NewDispatcher[rocketmq.Queue](ctx, inFlight), s}
}

// send keeps the batch, and returns the failure of any earlier one.
func (d *dispatcher) send(q rocketmq.Queue, batch rocketmq.Batch) error {
	producer, err := d.sink.startedProducer()
	if err != nil {
		return err
	}
	return d.Go(q, func(ctx context.Context) error { return producer.Send(ctx, q, batch) })
}
