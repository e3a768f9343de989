package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
	"golang.org/x/sync/errgroup"

	"nexus/internal/testserver"
)

func (s *sites) rocketMQScenarios() (scenarios []scenario) {
	if !s.withJVM {
		return nil
	}
	for _, data := range s.dataSets(s.rows / 10) {
		scenarios = append(scenarios, s.route(data, s.json, s.rocketMQ), s.route(data, s.rocketMQ, s.parquet, decodingOnly))
	}
	return scenarios
}

func decodingOnly(r route) []contender {
	return r.nexus("nexus run, decoding only", asItIs, always(job(r.from.store.source(r.data), countingSink(r.data.rows))), nil)
}

// rocketMQ is one broker with default settings. Its topics have eight queues.
type rocketMQ struct {
	*bench
	*testserver.RocketMQ
	topics
}

func (b *bench) startRocketMQ() (store, error) {
	server, err := startServer(b, testserver.RocketMQOptions{Tuned: true}.Start)
	if err != nil {
		return nil, err
	}
	r := rocketMQ{b, server, topics{}}
	return r, b.warmUp(r)
}

func (r rocketMQ) source(d dataset) string {
	return fmt.Sprintf("Rocketmq { %s topics = %s, start.mode = CONSUME_FROM_FIRST_OFFSET, %s }", r.JobOptions(), r.topic(d), d.schema())
}

func (r rocketMQ) sink(d dataset) string {
	return fmt.Sprintf("Rocketmq { %s topic = %s }", r.JobOptions(), r.topic(d))
}

func (r rocketMQ) empty(d dataset) error {
	_, err := r.Client.Do("create", r.next(d), "8")
	return err
}

func (r rocketMQ) digest(d dataset) (string, error) { return r.messagesIn(r.Client, r.topic(d), d) }

// java times the client's work alone, in a JVM that stays warm. It fails unless every row is counted.
func (r rocketMQ) java(d dataset, command string, args ...string) timed {
	return func() (spent cost, err error) {
		lines, err := r.Client.Do(append([]string{command, r.topic(d)}, args...)...)
		var count int64
		if err == nil {
			_, err = fmt.Sscan(lines[0], &count, &spent.wall, &spent.cpu)
		}
		return spent, counted(count, d, err)
	}
}

func (r rocketMQ) readers(d dataset) []bareClient {
	return []bareClient{{"Java client, pulling only", r.java(d, "time-pull")}}
}

func (r rocketMQ) writers(d dataset) []bareClient {
	return []bareClient{
		{"Java client, asynchronous", r.java(d, "time-send", d.jsonFile())},
		{"Go client, batches of 500 lines", inProcess(1, func(int) error { return r.sendInBatches(d) })},
	}
}

func (r rocketMQ) sendInBatches(d dataset) error {
	const mostMessages, mostBytes, inFlight = 500, 512 << 10, 8
	rlog.SetLogLevel("fatal")
	client, err := producer.NewDefaultProducer(producer.WithNsResolver(primitive.NewPassthroughResolver([]string{"http://" + r.Address})),
		producer.WithInstanceName(rand.Text()), producer.WithCompressMsgBodyOverHowmuch(math.MaxInt))
	if err == nil {
		err = client.Start()
	}
	if err != nil {
		return err
	}
	var sends errgroup.Group
	sends.SetLimit(inFlight)
	var batch []*primitive.Message
	size, left, topic := 0, d.rows, r.topic(d)
	err = eachLine(d.jsonFile(), func(line []byte) error {
		batch, size, left = append(batch, primitive.NewMessage(topic, line)), size+len(line), left-1
		if full := batch; len(batch) == mostMessages || size > mostBytes || left == 0 {
			batch, size = nil, 0
			sends.Go(func() error {
				return testserver.Eventually(func() error { // a busy broker turns a batch away unread
					_, err := client.SendSync(context.Background(), full...)
					return err
				})
			})
		}
		return nil
	})
	return errors.Join(err, sends.Wait(), client.Shutdown())
}
