package main

import (
	"fmt"
	"path/filepath"

	"nexus/internal/testserver"
)

// broker is one RocketMQ broker with default settings, and the JSON lines that are sent to it.
type broker struct {
	*testserver.RocketMQ
	bench  *bench
	data   dataset
	file   string
	topics int
}

func (b *bench) rocketMQScenarios() (scenarios []scenario) {
	if !b.withJVM {
		return nil
	}
	for _, rows := range []int{b.rows / 5, 10} {
		r := &broker{bench: b, data: orders(rows)}
		r.data.parts = 1
		size := ""
		if rows == 10 {
			size = ", ten rows"
		}
		scenarios = append(scenarios, scenario{"orders: json to RocketMQ" + size, rows, r.senders}, scenario{"orders: RocketMQ to rows" + size, rows, r.readers})
	}
	return scenarios
}

func (r *broker) start() error {
	root, err := r.data.generate()
	if r.file = filepath.Join(root, "json", "part-0.json"); err != nil {
		return err
	}
	r.RocketMQ, err = startServer(r.bench, testserver.RocketMQOptions{Tuned: true}.Start)
	return err
}

func (r *broker) topic() string { return fmt.Sprint("orders", r.topics) }

// onNewTopic gives each run a topic of eight queues.
func (r *broker) onNewTopic(run func() (cost, error)) func() (cost, error) {
	return func() (cost, error) {
		r.topics++
		if _, err := r.Client.Do("create", r.topic(), "8"); err != nil {
			return cost{}, err
		}
		return run()
	}
}

// java times the client's work alone, in a JVM that stays warm. It fails unless every row is counted.
func (r *broker) java(command ...string) (spent cost, err error) {
	lines, err := r.Client.Do(command...)
	var count int
	if err == nil {
		_, err = fmt.Sscan(lines[0], &count, &spent.wall, &spent.cpu)
	}
	if err == nil && count != r.data.rows {
		err = fmt.Errorf("%s counted %d messages", command[0], count)
	}
	return spent, err
}

func (r *broker) pull() (cost, error) { return r.java("time-pull", r.topic()) }

func (r *broker) sendJob(options string) string {
	return fmt.Sprintf("source { LocalFile { path = %q, file_format_type = json, %s } }\nsink { Rocketmq { %s topic = %s\n%s } }",
		r.file, r.data.schema(), r.JobOptions(), r.topic(), options)
}

func (r *broker) senders() ([]contender, error) {
	check := func() error {
		_, err := r.pull()
		return err
	}
	return []contender{
		{"nexus run", r.onNewTopic(func() (cost, error) { return r.bench.commandLine(r.sendJob("")) }), check},
		{"Nexus, Go API", r.onNewTopic(func() (cost, error) { return r.bench.library(r.sendJob("")) }), check},
		{"nexus run, at least once", r.onNewTopic(func() (cost, error) { return r.bench.commandLine(r.sendJob("exactly.once = false")) }), check},
		{"Java client, asynchronous", r.onNewTopic(func() (cost, error) { return r.java("time-send", r.topic(), r.file) }), check},
	}, r.start()
}

func (r *broker) readers() ([]contender, error) {
	err := r.start()
	if err == nil {
		_, err = r.onNewTopic(func() (cost, error) { return r.bench.commandLine(r.sendJob("")) })()
	}
	if err != nil {
		return nil, err
	}
	job := fmt.Sprintf("source { Rocketmq { %s topics = %s, start.mode = CONSUME_FROM_FIRST_OFFSET, %s } }\n"+
		"sink { Assert { rules.row_rules = [{ rule_type = MIN_ROW, rule_value = %d }, { rule_type = MAX_ROW, rule_value = %[4]d }] } }",
		r.JobOptions(), r.topic(), r.data.schema(), r.data.rows)
	return []contender{ // each counts its rows as it runs
		{name: "nexus run", run: func() (cost, error) { return r.bench.commandLine(job) }},
		{name: "Nexus, Go API", run: func() (cost, error) { return r.bench.library(job) }},
		{name: "Java client, pulling only", run: r.pull},
	}, nil
}
