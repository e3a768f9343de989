package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"nexus/internal/testserver"
)

func (s *sites) kafkaScenarios() (scenarios []scenario) {
	if !s.withJVM {
		return nil
	}
	for _, data := range s.dataSets(s.rows / 5) {
		// Each has its default, which only for Nexus is exactly once. With EXACTLY_ONCE, this SeaTunnel's job does not end.
		scenarios = append(scenarios, s.route(data, s.mySQL, s.kafka, only(seaTunnelPeer, "ten rows", "orders")), s.route(data, s.kafka, s.parquet, seaTunnelPeer))
	}
	return scenarios
}

// topics counts those of each table, since a new topic is quicker to have than an emptied one.
type topics map[string]int

func (t topics) topic(d dataset) string { return fmt.Sprint(d.table(), "_", t[d.table()]) }

func (t topics) next(d dataset) string {
	t[d.table()]++
	return t.topic(d)
}

// messagesIn returns the digest of a topic's JSON messages, as a server's Java client reads them.
func (b *bench) messagesIn(client *testserver.JavaClient, topic string, d dataset) (string, error) {
	return b.dumped(d, "json", func(path string) error {
		_, err := client.Do("dump", topic, path)
		return err
	})
}

// warmUp has a broker's JVM compile its code, which the first tool would otherwise pay for.
func (b *bench) warmUp(broker store) error {
	data := ordersInOneFile(b.rows / 25)
	_, err := data.generate()
	for _, c := range broker.writers(data) {
		if err == nil {
			_, err = after(func() error { return broker.empty(data) })(c.run)()
		}
	}
	if err == nil {
		_, err = broker.readers(data)[0].run()
	}
	return err
}

// kafka is one broker with default settings. Its topics have four partitions.
type kafka struct {
	*bench
	*testserver.Kafka
	topics
}

func (b *bench) startKafka() (store, error) {
	server, err := startServer(b, testserver.KafkaOptions{Tuned: true}.Start)
	if err != nil {
		return nil, err
	}
	k := kafka{b, server, topics{}}
	return k, b.warmUp(k)
}

func (k kafka) source(d dataset) string {
	return fmt.Sprintf("Kafka { %s topic = %s, start_mode = earliest, %s }", k.JobOptions(), k.topic(d), d.schema())
}

func (k kafka) sink(d dataset) string {
	return fmt.Sprintf("Kafka { %s topic = %s }", k.JobOptions(), k.topic(d))
}

func (k kafka) empty(d dataset) error {
	_, err := k.Client.Do("create", k.next(d), "4", "1")
	return err
}

func (k kafka) digest(d dataset) (string, error) { return k.messagesIn(k.Client, k.topic(d), d) }

const bareBytes = 8 << 20

func (k kafka) writers(d dataset) []bareClient {
	return []bareClient{{"Go client, lines of a file", inProcess(1, func(int) error {
		const largestBatch = 1 << 20
		client, err := kgo.NewClient(kgo.SeedBrokers(k.Address), kgo.DefaultProduceTopic(k.topic(d)), kgo.DisableClientMetrics(),
			kgo.MaxBufferedBytes(bareBytes), kgo.ProducerBatchMaxBytes(largestBatch), kgo.ProducerBatchCompression(kgo.NoCompression()))
		if err != nil {
			return err
		}
		defer client.Close()
		var sent atomic.Int64
		ctx, count := context.Background(), func(_ *kgo.Record, err error) {
			if err == nil {
				sent.Add(1)
			}
		}
		err = errors.Join(eachLine(d.jsonFile(), func(line []byte) error {
			client.Produce(ctx, kgo.SliceRecord(line), count)
			return nil
		}), client.Flush(ctx))
		return counted(sent.Load(), d, err)
	})}}
}

func (k kafka) readers(d dataset) []bareClient {
	return []bareClient{{"Go client, fetching only", inProcess(1, func(int) error {
		client, err := kgo.NewClient(kgo.SeedBrokers(k.Address), kgo.ConsumeTopics(k.topic(d)), kgo.DisableClientMetrics(), kgo.FetchMaxBytes(bareBytes))
		if err != nil {
			return err
		}
		defer client.Close()
		for fetched := 0; err == nil && fetched < d.rows; {
			fetches := client.PollFetches(context.Background())
			fetched, err = fetched+fetches.NumRecords(), fetches.Err()
		}
		return err
	})}}
}
