package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"nexus/internal/testfiles"
	"nexus/internal/testserver"
	"nexus/sdk/sdktest"
)

// Both clusters have two brokers, and ACL on.
var (
	rocketMQ5 = testserver.Shared(testserver.RocketMQOptions{Version: testserver.RocketMQ5, Brokers: 2, ACL: true}.Start)
	rocketMQ4 = testserver.Shared(testserver.RocketMQOptions{Version: testserver.RocketMQ4, Brokers: 2, ACL: true}.Start)
)

// mq is a workspace with a cluster, and a topic name that no other test has.
type mq struct {
	*workspace
	*testserver.RocketMQ
	topic string
}

var topicsNamed atomic.Int64

func newTopicName() string { return fmt.Sprint("topic", topicsNamed.Add(1)) }

func newMQ(t *testing.T, cluster *testserver.RocketMQ) mq {
	return mq{newWorkspace(t, nil), cluster, newTopicName()}
}

// onBothVersions runs a test on RocketMQ 4 and 5, side by side.
func onBothVersions(t *testing.T, test func(*testing.T, mq)) {
	for _, cluster := range []*testserver.RocketMQ{rocketMQ5(t), rocketMQ4(t)} {
		t.Run(cluster.Version, func(t *testing.T) {
			t.Parallel()
			test(t, newMQ(t, cluster))
		})
	}
}

// create makes the topic, with some queues on each broker.
func (m mq) create(queues int) { m.Client.Must(m.t, "create", m.topic, strconv.Itoa(queues)) }

const everyQueue = -1

func (m mq) sendIDs(queue int, tag string, first, last int) {
	var bodies []string
	for _, id := range span(first, last) {
		bodies = append(bodies, fmt.Sprintf(`{"id":%d}`, id))
	}
	m.Client.Send(m.t, m.topic, queue, tag, bodies...)
}

func span(first, last int) (ids []int) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

func (m mq) job(text string) mq {
	testfiles.Write(m.t, m.dir, files{"job.conf": text})
	return m
}

func (m mq) source(options string) string {
	return fmt.Sprintf("source { Rocketmq { %s topics = %s\n %s } }\n", m.JobOptions(), m.topic, options)
}

func (m mq) sink(options string) string {
	return fmt.Sprintf("sink { Rocketmq { %s topic = %s\n %s } }\n", m.JobOptions(), m.topic, options)
}

const (
	idSchema  = "schema { fields { id = int } }\n"
	toFiles   = "sink { LocalFile { path = out, file_format_type = json } }\n"
	streaming = "env { job.mode = STREAMING, checkpoint.interval = 100 }\n"
)

func idsOf(t *testing.T, lines []string) (ids []int) {
	t.Helper()
	for _, line := range lines {
		var row struct{ ID int }
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		ids = append(ids, row.ID)
	}
	slices.Sort(ids)
	return ids
}

func (w *workspace) lines() []string {
	return strings.FieldsFunc(w.content("out"), func(r rune) bool { return r == '\n' })
}

func (w *workspace) wrote(ids []int) {
	w.t.Helper()
	sdktest.Equal(w.t, "ids in the files", idsOf(w.t, w.lines()), ids)
}

func (w *workspace) hasLines(count int) func() bool {
	return func() bool { return len(w.lines()) >= count }
}

func (m mq) bodies(topic string) (bodies []string) {
	for _, message := range m.Client.Read(m.t, topic) {
		bodies = append(bodies, message.Body)
	}
	return bodies
}

func (w *workspace) forget(folders ...string) {
	for _, folder := range folders {
		if err := os.RemoveAll(w.path(folder)); err != nil {
			w.t.Fatal(err)
		}
	}
}

func TestTheRocketMQExamples(t *testing.T) {
	t.Run("as they are", func(t *testing.T) {
		usual := testserver.PortsAreFree(9876, 1) && testserver.PortsAreFree(10909, 4)
		runRocketMQExamples(t, newMQ(t, testserver.Start(t, testserver.RocketMQOptions{UsualPorts: usual}.Start)))
	})
	onBothVersions(t, runRocketMQExamples)
}

func runRocketMQExamples(t *testing.T, m mq) {
	examples := testfiles.Read(t, "../examples/conf", false)
	run := func(name string) *process {
		return m.job(strings.ReplaceAll(examples[name], "name.srv.addr = \"localhost:9876\"\n", m.JobOptions())).run("--name", name)
	}
	run("fake_to_rocketmq.conf").exits(0, "created the topic test_topic", "5 rows read, 5 written")
	run("rocketmq_to_rocketmq.conf").exits(0, "5 rows read, 5 written")
	run("rocketmq_to_rocketmq.conf").exits(0, "0 rows read", "only new ones are read")
	sent := slices.Sorted(slices.Values(m.bodies("test_topic")))
	var row map[string]json.RawMessage
	if err := json.Unmarshal([]byte(sent[0]), &row); err != nil || len(row) != 14 || len(sent) != 5 {
		t.Fatalf("%v: %q", err, sent)
	}
	sdktest.Equal(t, "bodies after the round trip", slices.Sorted(slices.Values(m.bodies("test_topic_sink"))), sent)

	run("rocketmq_stream.conf").until("rows to come back", func() bool { return len(m.bodies("test_topic")) >= 10 }).signal(os.Interrupt).exits(0, "this job loops")
	sdktest.Equal(t, "bodies of the loop", slices.Compact(slices.Sorted(slices.Values(m.bodies("test_topic")))), sent)
}

func TestRocketMQRefusalsSayWhatToDo(t *testing.T) {
	onBothVersions(t, func(t *testing.T, m mq) {
		m.create(1)
		const fake = "source { FakeSource { " + idSchema + " } }\n"
		for _, job := range []string{m.source(idSchema) + toFiles, fake + m.sink(""), fake + m.sink("exactly.once = false")} {
			const wrongKey = "another-secret"
			p := m.job(strings.Replace(job, testserver.RocketMQSecretKey, wrongKey, 1)).run("--fresh").exits(1, "secret.key")
			if log := p.stderr.String(); strings.Contains(log, wrongKey) || strings.Contains(log, "trying again") {
				t.Error(log)
			}
			m.start("validate", "-c", "job.conf", "--connect").exits(2, "secret.key")
			m.job(strings.Replace(job, m.JobOptions(), fmt.Sprintf("name.srv.addr = %q\n", m.Address), 1)).run("--fresh").exits(1, "acl.enabled")
			m.job("env { job.retry.times = 0 }\n"+strings.Replace(job, m.Address, deadAddress(t), 1)).run("--fresh").exits(1, "cannot reach a name server", "name.srv.addr")
			m.job(strings.Replace(job, m.Address, deadAddress(t)+";"+m.Address, 1)).run("--fresh").exits(0)
		}
		m.topic = "missing"
		m.job("env { job.retry.times = 0 }\n"+m.source(idSchema)+toFiles).run("--fresh").exits(1, "topic missing", "mqadmin updateTopic")
		m.job(fake+m.sink("")).start("validate", "-c", "job.conf", "--connect").exits(0)
		if _, err := m.Client.Do("read", m.topic); err == nil {
			t.Error("validation created the topic")
		}
	})
}

func deadAddress(t *testing.T) string {
	port, err := testserver.FreePorts(1)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("localhost:", port)
}
