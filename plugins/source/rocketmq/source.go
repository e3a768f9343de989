// Package rocketmq is the Rocketmq source.
package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"nexus/plugins/internal/queue"
	"nexus/plugins/internal/rocketmq"
	"nexus/sdk"
	"nexus/table"
)

// Plugin is the Rocketmq source.
var Plugin = sdk.NewSource("Rocketmq", "Reads RocketMQ topics.", open)

type work = queue.Work[rocketmq.Queue]

type source struct {
	Options
	env    sdk.Env
	client *rocketmq.Client
	tables queue.Tables[*topicTable]
	// started says that this attempt has planned before.
	started bool
}

func open(o Options, env sdk.Env) (sdk.Source[work], error) {
	o.Group = cmp.Or(o.Group, queue.DefaultGroup(env))
	client, err := rocketmq.NewClient(o.Cluster, env)
	errs := []error{err, rocketmq.CheckName(o.Group, o.At("consumer.group"))}
	if o.Has("partition.discovery.interval.millis") && o.Discovery > 0 && !env.Streaming {
		env.Warn(o.At("partition.discovery.interval.millis").Warnf(`"partition.discovery.interval.millis" has no effect in a BATCH job`))
	}
	tables, err := queue.NewTables(o.Written, o.TableOptions, o.Tables, env, newTable)
	return &source{Options: o, env: env, client: client, tables: tables}, errors.Join(append(errs, err)...)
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

// queues returns a topic's queues. One that this job's own sink is about to create has none yet.
func (s *source) queues(ctx context.Context, topic string) ([]rocketmq.Queue, error) {
	route, err := s.client.Route(ctx, topic)
	switch missing := errors.Is(err, rocketmq.ErrNoTopic); {
	case missing && s.env.Feeds(s.client.Endpoint(topic)):
		return nil, nil
	case missing:
		return nil, fmt.Errorf("%w; check topics, or create it with mqadmin updateTopic", err)
	case err == nil && len(route.Readable) == 0:
		return nil, fmt.Errorf("no queue of the topic %s may be read; check its perm", topic)
	}
	return route.Readable, err
}

// Check asks each broker for the group's offset, which tests the keys and creates no group.
func (s *source) Check(ctx context.Context) error {
	var errs []error
	for _, t := range s.tables {
		for _, topic := range t.Topics {
			queues, err := s.queues(ctx, topic)
			for _, q := range queues {
				if q.ID == 0 && err == nil {
					_, _, err = s.client.GroupOffset(ctx, s.Group, q)
				}
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (s *source) Acknowledge(ctx context.Context, committed []sdk.Split[work]) error {
	if !s.Commits {
		return nil
	}
	for _, split := range committed {
		if q := split.Work.Queue; !s.client.Knows(q.Broker) { // after a restart, this comes before Plan
			if _, err := s.client.Route(ctx, q.Topic); err != nil {
				return err
			}
		}
		if err := s.client.CommitOffset(ctx, s.Group, split.Work.Queue, split.Work.Next); err != nil {
			return err
		}
	}
	return nil
}
