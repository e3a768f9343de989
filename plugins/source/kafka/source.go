// Package kafka is the Kafka source.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"nexus/plugins/internal/kafka"
	"nexus/plugins/internal/queue"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Kafka source.
var Plugin = sdk.NewSource("Kafka", "Reads the committed messages of Kafka topics.", open)

type work = queue.Work[kafka.Partition]

type source struct {
	Options
	env    sdk.Env
	client *kafka.Client
	tables queue.Tables[*topicTable]
	// started says that this attempt has planned before.
	started bool
	reading atomic.Int64
}

func open(o Options, env sdk.Env) (sdk.Source[work], error) {
	o.Group = cmp.Or(o.Group, queue.DefaultGroup(env))
	if o.Has("partition-discovery.interval-millis") && o.Discovery > 0 && !env.Streaming {
		env.Warn(o.At("partition-discovery.interval-millis").Warnf(`"partition-discovery.interval-millis" has no effect in a BATCH job`))
	}
	client, clientErr := kafka.NewClient(o.Cluster, sdk.SourceRole, env)
	tables, err := queue.NewTables(o.Written, o.TableOptions, o.Tables, env, newTable)
	return &source{Options: o, env: env, client: client, tables: tables}, errors.Join(clientErr, err)
}

func (s *source) Target() string { return s.client.Cluster() }

func (s *source) Close() error { return s.client.Close() }

func (s *source) Endpoints() (endpoints []string) {
	for _, t := range s.tables {
		for _, topic := range t.Topics {
			endpoints = append(endpoints, s.client.Endpoint(topic))
		}
	}
	return endpoints
}

func (s *source) Tables(context.Context, []*table.Table) ([]*table.Table, error) {
	return s.tables.Described(), nil
}

// topics describes the topics of one of a table's names, or of its pattern. One that this job's own
// sink is about to create is left out.
func (s *source) topics(ctx context.Context, t *topicTable, written string) ([]*kafka.Topic, error) {
	if t.options.IsPattern {
		topics, err := s.client.Topics(ctx, "")
		topics = slices.DeleteFunc(topics, func(topic *kafka.Topic) bool { return !t.Reads(topic.Name) })
		switch none := err == nil && len(topics) == 0 && !s.started; {
		case none && s.env.Streaming:
			s.env.Log.Warn(fmt.Sprintf("no topic matches %s yet", written))
		case none:
			err = sdk.Permanent(fmt.Errorf("no topic at %s matches %s; the pattern must match a whole name", s.client.Cluster(), written))
		}
		return topics, err
	}
	topics, err := s.client.Topics(ctx, written)
	switch missing := errors.Is(err, kafka.ErrNoTopic); {
	case missing && s.env.Feeds(s.client.Endpoint(written)):
		return nil, nil
	case missing:
		return nil, fmt.Errorf("%w; check topic, or create it with kafka-topics.sh", err)
	}
	return topics, err
}

// Check looks at each topic and at the group, which creates neither.
func (s *source) Check(ctx context.Context) error {
	var errs []error
	for _, t := range s.tables {
		for _, written := range t.Topics {
			topics, err := s.topics(ctx, t, written)
			errs = append(errs, err)
			for _, topic := range topics {
				if !topic.MayRead() {
					errs = append(errs, fmt.Errorf("the account may not read the topic %s; grant it with kafka-acls.sh", topic.Name))
				}
			}
		}
	}
	if err := errors.Join(errs...); err != nil || !s.Commits {
		return err
	}
	_, err := s.client.GroupOffsets(ctx, s.Group, nil)
	return err
}

func (s *source) Acknowledge(ctx context.Context, committed []sdk.Split[work]) error {
	next := map[kafka.Partition]int64{}
	for _, split := range committed {
		w := split.Work
		if t, found := s.tables.Named(w.Table); !found || !t.Reads(w.Queue.Topic) {
			continue
		}
		if other, found := next[w.Queue]; !found || w.Next < other {
			next[w.Queue] = w.Next
		}
	}
	if !s.Commits || len(next) == 0 {
		return nil
	}
	return s.client.CommitOffsets(ctx, s.Group, next)
}
