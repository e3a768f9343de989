package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"nexus/internal/testserver"
)

// kafkaShop is one Kafka broker with default settings. Its topics have four partitions, and JSON messages.
type kafkaShop struct {
	shop
	*testserver.Kafka
}

func (b *bench) kafkaScenarios() []scenario {
	if !b.withJVM {
		return nil
	}
	k := &kafkaShop{shop: shop{bench: b, rows: b.rows * 2 / 5}}
	return []scenario{{"orders: Kafka to Parquet", k.rows, k.readers}, {"orders: MySQL to Kafka", k.rows, k.senders}}
}

func (k *kafkaShop) startBroker() (err error) {
	k.Kafka, err = startServer(k.bench, testserver.KafkaOptions{Tuned: true}.Start)
	return err
}

// empty makes a topic anew.
func (k *kafkaShop) empty(topic string) error {
	_, _ = k.Client.Do("delete", topic) // it may not exist
	return testserver.Eventually(func() error {
		_, err := k.Client.Do("create", topic, "4", "1")
		return err
	})
}

// load fills a topic, and returns the digest of its rows.
func (k *kafkaShop) load(topic string, data dataset) (string, error) {
	root, err := data.generate()
	if err = cmp.Or(err, k.empty(topic)); err == nil {
		_, err = k.commandLine(fmt.Sprintf("source { LocalFile { path = %q, file_format_type = json, %s } }\n"+
			"sink { Kafka { %s topic = %s, partition_key_fields = [id] } }", filepath.Join(root, "json"), data.schema(), k.JobOptions(), topic))
	}
	if err != nil {
		return "", err
	}
	return data.digest("json", filepath.Join(root, "json"))
}

func (k *kafkaShop) readers() ([]contender, error) {
	data := orders(k.rows)
	data.parts = 1
	if err := k.startBroker(); err != nil {
		return nil, err
	}
	want, err := k.load("orders", data)
	_, fewErr := k.load("few", orders(100))
	job := func(topic, more string) string {
		return fmt.Sprintf("source { Kafka { %s topic = %s, start_mode = earliest, %s } }\n"+
			"sink { LocalFile { path = %q, file_format_type = parquet, compress_codec = snappy\n%s } }", k.JobOptions(), topic, data.schema(), k.output(), more)
	}
	check := func() error {
		got, err := data.digest("parquet", k.output())
		if err == nil && got != want {
			return fmt.Errorf("wrote %s, not %s", got, want)
		}
		return err
	}
	peer := func(topic string) (cost, error) {
		if err := os.RemoveAll(k.output()); err != nil {
			return cost{}, err
		}
		return k.seaTunnel("env { parallelism = 2, job.mode = BATCH }\n" + job(topic, fmt.Sprintf("tmp_path = %q", filepath.Join(k.scratch, "staged"))))
	}
	return []contender{
		{"nexus run", func() (cost, error) { return k.commandLine(job("orders", "")) }, check},
		{"Nexus, Go API", func() (cost, error) { return k.library(job("orders", "")) }, check},
		{"SeaTunnel, less its start", func() (cost, error) {
			start, startErr := peer("few")
			spent, err := peer("orders")
			return spent.less(start), cmp.Or(startErr, err)
		}, check},
	}, cmp.Or(err, fewErr)
}

func (k *kafkaShop) senders() ([]contender, error) {
	if err := cmp.Or(k.startBroker(), k.start()); err != nil {
		return nil, err
	}
	// Each has its default, which only for Nexus is exactly once. With EXACTLY_ONCE, this SeaTunnel's job does not end.
	sink := fmt.Sprintf("Kafka { %s topic = orders }", k.JobOptions())
	return k.copiers(sink, sink, func() error { return k.empty("orders") }, func() error {
		count, err := k.Client.Do("count", "orders")
		if err == nil && count[0] != fmt.Sprint(k.rows) {
			return fmt.Errorf("sent %s messages", count[0])
		}
		return err
	}), nil
}
