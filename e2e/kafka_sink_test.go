package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/plugins/sink/kafka"
	"nexus/sdk/sdktest"
)

func TestKafkaSinkConforms(t *testing.T) {
	kafkaCluster(t) // before the suite counts goroutines
	for _, semantics := range []string{"EXACTLY_ONCE", "AT_LEAST_ONCE"} {
		t.Run(semantics, func(t *testing.T) {
			sdktest.Sink(t, sdktest.SinkSuite{Plugin: kafka.Plugin, ExactlyOnce: semantics == "EXACTLY_ONCE", NewTarget: func(t *testing.T) (string, func(string) []int64) {
				k := onKafka(t, 2)
				return fmt.Sprintf("%s semantics = %s, topic = %s", k.JobOptions(), semantics, k.topic), func(string) (ids []int64) {
					for _, id := range idsOf(t, k.values()) {
						ids = append(ids, int64(id))
					}
					return ids
				}
			}})
		})
	}
}

func TestKeysGoToThePartitionsOfTheJavaClient(t *testing.T) {
	k := onKafka(t, 7)
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		k.job(countedIDs(500) + k.sink("partition_key_fields = [s, id], kafka.config { compression.type = "+codec+" }")).run().exits(0)
	}
	messages := k.Read(t, k.topic)
	for _, m := range messages {
		if m.Partition != m.Hashed || !strings.HasPrefix(m.Key, `{"s":"`) {
			t.Fatalf("%+v", m)
		}
	}
	if len(messages) != 2500 || len(mustCollect(t, k.source(idSchema))) != 2500 {
		t.Errorf("%d messages", len(messages))
	}
}

func TestKafkaTopicsPartitionsAndHeadersFromRows(t *testing.T) {
	k, created := onKafka(t, 4), onKafka(t, 0)
	send := func(options string) []string {
		before := len(k.Read(t, k.topic))
		k.job(fmt.Sprintf(`source { FakeSource { schema { fields { id = int, s = string, to = string } }
			rows = [{ kind = INSERT, fields = [1, shoe, %s] }, { kind = INSERT, fields = [2, null, %s] }] } }`+"\n", k.topic, created.topic) + k.sink(options)).run().exits(0)
		var seen []string
		for _, m := range k.Read(t, k.topic) {
			seen = append(seen, strings.NewReplacer(k.topic, "A", created.topic, "B").Replace(fmt.Sprint(m.Partition, " ", m.Key, " ", m.Value, " ", m.Headers)))
		}
		if len(seen) == before {
			t.Fatal("nothing was sent")
		}
		return seen
	}
	for options, want := range map[string][]string{
		`partition = 2, kafka_headers_fields = [s, to]`:                              {`2  {"id":1} s=shoe to=A`, `2  {"id":2} s=null to=B`},
		`assign_partitions = [hat, shoe, sock], format = text`:                       {`1  1,shoe,A `, `3  2,,B `},
		`topic = "${to}", partition = 0, partition_key_fields = [id], format = text`: {`0 1 1,shoe,A `},
	} {
		if seen := send(options); slices.ContainsFunc(want, func(line string) bool { return !slices.Contains(seen, line) }) {
			t.Errorf("%s: %q", options, seen)
		}
	}
	sdktest.Equal(t, "the created topic", created.values(), []string{"2,," + created.topic})
	missing := onKafka(t, 0)
	missing.job(countedIDs(1)+missing.sink("")).start("validate", "--connect", "-c", "job.conf").exits(0, "exactly once", "create the topic")
	missing.job("env { job.retry.times = 0 }\n"+missing.source("")+toFiles).run().exits(1, "there is no topic", "kafka-topics.sh")
}

func TestDecimalsCrossKafkaExactly(t *testing.T) {
	const schema = `schema { fields { a = "decimal(12, 2)", b = "decimal(38, 18)", c = "decimal(65, 30)" } }` + "\n"
	const a, b, c = "500.00", "-12345678901234567890.000000000000000001", "0.000000000000000000000000000001"
	for _, format := range []string{"json", "text", "avro", "debezium_json"} {
		k := onKafka(t, 1)
		k.job(fmt.Sprintf("source { FakeSource { %s rows = [{ kind = INSERT, fields = [%q, %q, %q] }] } }\n", schema, a, b, c) + k.sink("format = "+format)).run().exits(0)
		k.job(k.source(schema+"format = "+format) + "transform { FilterRowKind { include_kinds = [INSERT] } }\n" + toFiles).run().exits(0)
		want := []string{`{"a":` + a + `,"b":` + b + `,"c":` + c + "}"}
		if sdktest.Equal(t, format, k.lines(), want); format == "json" {
			sdktest.Equal(t, "the message", k.values(), want)
		}
	}
}

func TestWhatKafkaWouldRefuseIsFoundBeforeTheCommit(t *testing.T) {
	k := onKafka(t, 1, "max.message.bytes=2000")
	rows := fmt.Sprintf(`source { FakeSource { schema { fields { id = int, s = string } }
		rows = [{ kind = INSERT, fields = [1, %s] }, { kind = INSERT, fields = [2, %[1]s%[1]s] }, { kind = INSERT, fields = [3, %[1]s] }] } }`+"\n", strings.Repeat("x", 1500))
	k.job(rows+k.sink("")).run().exits(1, "the limit is 2000", `{\"id\":2`)
	dead := newSQLite(t)
	k.job(fmt.Sprintf("env { sink_error_handler.sink { plugin_name = Jdbc, %s, error_table = dead } }\n", dead.Login()) + rows + k.sink("")).run("--fresh").exits(0)
	sdktest.Equal(t, "ids", idsOf(t, k.values()), []int{1, 3})
	sdktest.Equal(t, "dead letters", dead.Lines("SELECT count(*) FROM dead"), []string{"1"})
	compacted := onKafka(t, 1, "cleanup.policy=compact")
	compacted.job(countedIDs(1)+compacted.sink("")).run().exits(2, "is compacted", "partition_key_fields")
}

// Tiny batches make a commit long, so that each kill leaves one half sent.
func TestACommitToKafkaThatIsCutShortGoesOnWhereItWas(t *testing.T) {
	k, kills := onKafka(t, 3), tier.Scale(3, 20)
	rows := 4000 * kills
	k.job(countedIDs(rows) + k.sink("partition_key_fields = [id], kafka.config { batch.size = 1 }"))
	sent := func() int { return len(k.values()) }
	for range kills {
		before := k.do("count")[0]
		k.run().inSteps("more messages", func() bool { return k.do("count")[0] != before }).kill()
	}
	if floors, _ := filepath.Glob(k.path("state/*/spool-*/*.floor")); len(floors) != 1 || sent() >= rows {
		t.Fatalf("the kills left %q, and %d messages", floors, sent())
	}
	k.run().exits(0, "looking for how far it got")
	sdktest.Equal(t, "ids", idsOf(t, k.values()), span(1, rows))
}

func TestKafkaRowsArriveOnceAndInOrderWhileABrokerIsAway(t *testing.T) {
	const rows = 100_000
	k, replicated := onKafka(t, 4), onKafka(t, 0)
	replicated.do("create", "4", "2")
	var running []*process
	for _, each := range []kafkaJob{k, replicated} {
		each.job("env { parallelism = 1, checkpoint.interval = 100, read_limit.rows_per_second = 15000 }\n" + countedIDs(rows) + each.sink("partition_key_fields = [id]"))
		running = append(running, each.run())
	}
	reader := kafkaJob{newWorkspace(t, nil), k.Kafka, replicated.topic}
	reading := reader.job(streaming + reader.source(idSchema) + toFiles).run()
	running[0].until("a checkpoint", func() bool { return k.epoch() > 0 }).signal(syscall.SIGSTOP) // or it could end before a slow broker has
	k.restart(1, (*testserver.Process).Stop, func() { running[0].signal(syscall.SIGCONT).says("waiting up to") })
	for i, each := range []kafkaJob{k, replicated} {
		running[i].exits(0)
		byPartition := map[int][]string{}
		for _, m := range each.Read(t, each.topic) {
			byPartition[m.Partition] = append(byPartition[m.Partition], m.Key)
		}
		for keys := range maps.Values(byPartition) {
			if !slices.IsSortedFunc(keys, func(a, b string) int { return strings.Compare(fmt.Sprintf("%20s", a), fmt.Sprintf("%20s", b)) }) {
				t.Error("a partition is out of order")
			}
		}
		sdktest.Equal(t, "ids", idsOf(t, each.values()), span(1, rows))
	}
	reading.until("the rows", reader.hasLines(rows)).signal(os.Interrupt).exits(0)
	reader.wrote(span(1, rows))
}
