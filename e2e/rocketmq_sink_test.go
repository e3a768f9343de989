package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"nexus/internal/testfiles"
	"nexus/internal/tier"
	"nexus/plugins/sink/rocketmq"
	"nexus/sdk/sdktest"
)

func TestRocketMQSinkConforms(t *testing.T) {
	m := newMQ(t, rocketMQ5(t))
	for _, exact := range []bool{true, false} {
		t.Run(fmt.Sprint("exactly once ", exact), func(t *testing.T) {
			sdktest.Sink(t, sdktest.SinkSuite{
				Plugin: rocketmq.Plugin, ExactlyOnce: exact,
				Leaks: []goleak.Option{goleak.IgnoreAnyFunction("github.com/apache/rocketmq-client-go/v2/primitive.WithRecover")},
				NewTarget: func(t *testing.T) (string, func(string) []int64) {
					m.topic = newTopicName()
					m.create(1)
					return fmt.Sprintf("%s exactly.once = %t, topic = %s", m.JobOptions(), exact, m.topic), func(string) (ids []int64) {
						for _, id := range idsOf(t, m.bodies(m.topic)) {
							ids = append(ids, int64(id))
						}
						return ids
					}
				},
			})
		})
	}
}

func TestKeysAndQueuesAreThoseOfTheJavaClient(t *testing.T) {
	onBothVersions(t, func(t *testing.T, m mq) {
		m.create(3)
		m.job(`source { FakeSource { row.num = 300, string.template = [Jack, "新品 😀", "a \"b\" c"], schema { table = people, fields { age = int, id = int, name = string } } } }` +
			"\n" + m.sink(`partition.key.fields = [name, age], tag = "${table_name}"`)).run().exits(0)
		messages := m.Client.Read(t, m.topic)
		for _, message := range messages {
			var row struct{ Name, Age json.RawMessage }
			err := json.Unmarshal([]byte(message.Body), &row)
			if err != nil || !message.HashedQueue || message.Tag != "people" || message.Key != fmt.Sprintf(`{"name":%s,"age":%s}`, row.Name, row.Age) {
				t.Fatalf("%v: %+v", err, message)
			}
		}
		if len(messages) != 300 {
			t.Errorf("%d messages arrived", len(messages))
		}
	})
}

func TestChangesSurviveATopic(t *testing.T) {
	const changes = `source { FakeSource { schema { fields { id = int, name = string }, primaryKey { columnNames = [id] } }, rows = [
		{ kind = INSERT, fields = [1, a] }, { kind = UPDATE_BEFORE, fields = [1, a] }, { kind = UPDATE_AFTER, fields = [1, null] }, { kind = DELETE, fields = [1, null] } ] } }
	`
	m := newMQ(t, rocketMQ5(t))
	m.job(changes+m.sink("")).run().exits(1, "canal_json")
	for _, format := range []string{"canal_json", "debezium_json", "maxwell_json"} {
		m.topic = newTopicName()
		m.job(changes + m.sink("format = "+format)).run("--fresh").exits(0)
		schema := "schema { fields { id = int, name = string } }\n"
		m.job(m.source(schema)+toFiles).run("--fresh").exits(1, "set format = "+format)
		got := m.job(m.source(schema+"format = "+format) + "sink { Console {} }").run("--fresh").exits(0).stdout.String()
		if got != `+I default {"id":1,"name":"a"}
-U default {"id":1,"name":"a"}
+U default {"id":1,"name":null}
-D default {"id":1,"name":null}
` {
			t.Errorf("%s gave:\n%s", format, got)
		}
	}
}

func TestAnOversizedRowIsNamed(t *testing.T) {
	onBothVersions(t, func(t *testing.T, m mq) {
		m.create(1)
		testfiles.Write(t, m.dir, files{"in.csv": "id,note\n1,a\n2," + strings.Repeat("x", 5<<20) + "\n"})
		const csv = "source { LocalFile { path = in.csv, file_format_type = csv } }\n"
		m.job(csv+m.sink("max.message.size = 9000000")).run().exits(1, "in.csv:3", "the limit is 4194304")
		sdktest.Equal(t, "bodies", m.bodies(m.topic), nil)
		testfiles.Write(t, m.dir, files{"in.csv": "id,note\n1,a\n2," + strings.Repeat("x", 4<<20-18) + "\n"})
		m.run("--fresh").exits(0)
		sdktest.Equal(t, "ids", idsOf(t, m.bodies(m.topic)), span(1, 2))
	})
}

const numbered = `source { FakeSource { row.num = %d, auto.increment.enabled = true, int { min = 0, max = 999 }
	schema { fields { id = bigint, key = int, note = string }, primaryKey { columnNames = [id] } } } }
`

func (m mq) restartBroker(end func(), broker int, pause time.Duration) {
	end()
	time.Sleep(pause)
	if err := m.BrokerProcesses[broker].Start(); err != nil {
		m.t.Fatal(err)
	}
	if err := m.AwaitBrokers(); err != nil {
		m.t.Fatal(err)
	}
}

// finish runs the job again if it gave up while a broker was away.
func (m mq) finish(p *process) {
	if <-p.ended; p.command.ProcessState.ExitCode() != 0 {
		p.exits(1, "Rocketmq: ")
		m.run().exits(0)
	}
}

func TestABrokerOutageLosesNothing(t *testing.T) {
	const rows = 100_000
	onBothVersions(t, func(t *testing.T, m mq) {
		var jobs []mq
		var running []*process
		for _, options := range []string{"", "exactly.once = false", "exactly.once = false, producer.send.sync = true"} {
			m := newMQ(t, m.RocketMQ)
			m.create(2)
			m.job("env { checkpoint.interval = 100, read_limit.rows_per_second = 15000 }\n" + fmt.Sprintf(numbered, rows) + m.sink(options))
			jobs = append(jobs, m)
		}
		for _, m := range jobs {
			running = append(running, m.underWay(m.run()))
		}
		m.restartBroker(m.BrokerProcesses[0].Kill, 0, time.Duration(tier.Scale(1, 20))*time.Second)
		for i, m := range jobs {
			m.finish(running[i])
			ids := idsOf(t, m.bodies(m.topic))
			if i > 0 {
				ids = slices.Compact(ids)
			}
			sdktest.Equal(t, fmt.Sprint("ids of job ", i), ids, span(1, rows))
		}
	})
}

func TestTopicToTopicSurvivesKillsAndABrokerRestart(t *testing.T) {
	kills, rows := tier.Scale(4, 20), tier.Scale(200_000, 1_000_000)
	onBothVersions(t, func(t *testing.T, in mq) {
		out := in
		out.topic = newTopicName()
		in.job("env { parallelism = 1 }\n" + fmt.Sprintf(numbered, rows) + in.sink("partition.key.fields = [key]")).run().exits(0)
		out.create(3)
		in.job("env { job.mode = STREAMING, parallelism = ${cores:2}, checkpoint.interval = 100, read_limit.rows_per_second = ${pace:4000} }\n" +
			in.source("consumer.group = movers, schema { fields { id = bigint, key = int, note = string } }") + out.sink("partition.key.fields = [key]"))
		cores := func(kill int) []string { return []string{"-i", fmt.Sprint("cores=", 1+kill%3)} }
		in.killOften(kills/2, cores)
		before := in.epoch()
		p := in.run("-i", "pace=300").until("a checkpoint", func() bool { return in.epoch() > before })
		in.restartBroker(in.BrokerProcesses[1].Stop, 1, 0)
		_ = p.command.Process.Kill() // it may have given up
		<-p.ended
		in.killOften(kills/2, cores)
		in.run(fullSpeed...).until("the last message", func() bool {
			time.Sleep(200 * time.Millisecond)
			return in.Client.Must(t, "lag", in.topic, "movers")[0] == "0"
		}).signal(os.Interrupt).exits(0)
		in.holdsEachIDOnceInKeyOrder(rows)
		out.holdsEachIDOnceInKeyOrder(rows)
	})
}

func (m mq) holdsEachIDOnceInKeyOrder(rows int) {
	m.t.Helper()
	lastOfKey, seen := map[int]int{}, map[int]bool{}
	for _, message := range m.Client.Read(m.t, m.topic) {
		var row struct{ ID, Key int }
		if err := json.Unmarshal([]byte(message.Body), &row); err != nil || !message.HashedQueue || row.ID <= lastOfKey[row.Key] || seen[row.ID] {
			m.t.Fatalf("%+v follows id %d; seen before: %t", message, lastOfKey[row.Key], seen[row.ID])
		}
		lastOfKey[row.Key], seen[row.ID] = row.ID, true
	}
	if len(seen) != rows {
		m.t.Errorf("%d of %d messages arrived", len(seen), rows)
	}
}
