package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"nexus/internal/testserver"
	"nexus/plugins/source/rocketmq"
	"nexus/sdk/sdktest"
)

func TestRocketMQSourceConforms(t *testing.T) {
	m := newMQ(t, rocketMQ5(t))
	m.create(2)
	m.sendIDs(everyQueue, "", 1, 300)
	sdktest.Source(t, rocketmq.Plugin, m.JobOptions()+idSchema+"start.mode = CONSUME_FROM_FIRST_OFFSET, batch.size = 7, topics = "+m.topic)
}

func TestAGroupGoesOnAfterItsLastMessage(t *testing.T) {
	onBothVersions(t, func(t *testing.T, m mq) {
		m.create(2)
		m.sendIDs(everyQueue, "", 1, 8)
		m.job(m.source(idSchema+"consumer.group = readers, start.mode = CONSUME_FROM_GROUP_OFFSETS")+toFiles).run().exits(0, "8 rows read")
		m.forget("state")
		m.run().exits(0, "0 rows read", "has already read 8 messages")
		sdktest.Equal(t, "lag", m.Client.Must(t, "lag", m.topic, "readers"), []string{"0"})
		m.sendIDs(everyQueue, "", 9, 11)
		m.run().exits(0)
		m.wrote(span(1, 11))

		m.job(m.source(idSchema+"commit.on.checkpoint = false")+toFiles).run().exits(0, "11 rows read")
		m.run().exits(0, "11 rows read")
		m.job(m.source(idSchema) + toFiles)
		for _, name := range []string{"one", "other"} {
			m.run("--name", name).exits(0, "11 rows read")
		}
	})
}

func TestTheStartModeAppliesOnlyWithoutState(t *testing.T) {
	for mode, firstID := range map[string]int{"GROUP_OFFSETS": 1, "FIRST_OFFSET": 1, "LAST_OFFSET": 21, "TIMESTAMP": 13, "SPECIFIC_OFFSETS": 9} {
		t.Run(mode, func(t *testing.T) {
			onBothVersions(t, func(t *testing.T, m mq) {
				m.create(2)
				m.sendIDs(everyQueue, "", 1, 12)
				var lastStored int64
				for _, message := range m.Client.Read(t, m.topic) {
					lastStored = max(lastStored, message.Stored)
				}
				m.sendIDs(everyQueue, "", 13, 20)
				options := map[string]string{
					"TIMESTAMP":        fmt.Sprint("start.mode.timestamp = ", lastStored+1),
					"SPECIFIC_OFFSETS": fmt.Sprintf("start.mode.offsets { %s-0 = 2, %[1]s-broker-a-1 = 2, %[1]s-broker-b-1 = 2 }", m.topic),
				}[mode]
				p := m.job(streaming + m.source(idSchema+"start.mode = CONSUME_FROM_"+mode+"\n"+options) + toFiles).run()
				p.until("a checkpoint", func() bool { return m.epoch() > 0 })
				m.sendIDs(everyQueue, "", 21, 100)
				p.until("the first rows", m.hasLines(101-firstID)).signal(os.Kill).exits(-1)
				m.sendIDs(everyQueue, "", 101, 150)
				m.run().until("the later rows", m.hasLines(151-firstID)).signal(os.Interrupt).exits(0)
				m.wrote(span(firstID, 150))
			})
		})
	}
}

func TestNewQueuesAreReadFromTheirFirstMessage(t *testing.T) {
	onBothVersions(t, func(_ *testing.T, m mq) {
		m.create(1)
		m.sendIDs(everyQueue, "", 1, 8)
		p := m.job(streaming + m.source(idSchema+"start.mode = CONSUME_FROM_LAST_OFFSET, partition.discovery.interval.millis = 500") + toFiles).run()
		p.until("a checkpoint", func() bool { return m.epoch() > 0 })
		m.create(2)
		m.sendIDs(3, "", 9, 9)
		p.until("the row in a new queue", m.hasLines(1)).signal(os.Interrupt).exits(0)
		m.create(3)
		m.sendIDs(5, "", 10, 10)
		m.run().until("the row in another", m.hasLines(2)).signal(os.Interrupt).exits(0)
		m.wrote(span(9, 10))
	})
}

func TestABatchReadStopsAtTheOffsetsOfItsStart(t *testing.T) {
	onBothVersions(t, func(_ *testing.T, m mq) {
		m.create(2)
		m.sendIDs(0, "Aa", 1, 40)
		m.sendIDs(0, "BB", 900, 900) // the same hash as Aa
		m.sendIDs(2, "red", 41, 80)
		m.sendIDs(2, "blue", 901, 1000)
		p := m.job("env { parallelism = 8, checkpoint.interval = 50, read_limit.rows_per_second = 10 }\n" + m.source(idSchema+`tags = "Aa,red"`) + toFiles).run()
		m.underWay(p)
		m.sendIDs(everyQueue, "red", 2000, 2011)
		p.exits(0)
		m.wrote(span(1, 80))
	})
}

func TestCompressedBodiesAndMetadata(t *testing.T) {
	onBothVersions(t, func(t *testing.T, m mq) {
		m.create(1)
		long := strings.Repeat("größe ", 2000)
		var want []string
		for offset, codec := range []string{"none", "ZLIB", "LZ4", "ZSTD"} {
			m.Client.Must(t, "send", m.topic, "1", codec, codec, long)
			want = append(want, fmt.Sprintf(`{"content":%q,"topic":%q,"broker":"broker-b","queue":0,"offset":%d,"key":"key-0","tag":%q,"stored":%d}`,
				long, m.topic, offset, codec, m.Client.Read(t, m.topic)[offset].Stored))
		}
		m.job(m.source("format = text") + toFiles + `transform { Metadata { metadata_fields {
			Topic = topic, Broker = broker, Queue = queue, Offset = offset, Key = key, Tag = tag, StoreTime = stored } } }`).run().exits(0)
		sdktest.Equal(t, "rows", m.lines(), want)
	})
}

func TestEachTableHasItsOwnTopicAndFormat(t *testing.T) {
	m := newMQ(t, rocketMQ5(t))
	other := m
	other.topic = newTopicName()
	m.create(1)
	other.create(1)
	m.sendIDs(0, "", 1, 1)
	m.Client.Send(t, other.topic, 0, "", "pear|2024-02-29")
	m.job(fmt.Sprintf(`source { Rocketmq { %s tables_configs = [
		{ topics = %s, schema { table = ids, fields { id = int } } }
		{ topics = %s, format = text, field_delimiter = "|", schema { table = fruit, fields { name = string, day = date } } } ] } }
		sink { LocalFile { path = "out/${table_name}", file_format_type = json } }`, m.JobOptions(), m.topic, other.topic)).run().exits(0)
	sdktest.Equal(t, "tables", []string{m.content("out/ids"), m.content("out/fruit")}, []string{`{"id":1}` + "\n", `{"name":"pear","day":"2024-02-29"}` + "\n"})
}

func TestAMalformedMessageIsNamed(t *testing.T) {
	m := newMQ(t, rocketMQ5(t))
	m.create(1)
	m.Client.Send(t, m.topic, 1, "", `{"id":1}`, `{"id":`, `{"id":"x"}`, `{"type":"delete","data":{"id":1}}`, `{"id":2}`)
	m.job(m.source(idSchema)+toFiles).run().exits(1, "topic "+m.topic+", queue broker-b/0, offset 1", "ignore_parse_errors")
	m.wrote(nil)
	m.job(m.source(idSchema+"ignore_parse_errors = true")+toFiles).run().exits(0, "3 skipped")
	m.wrote(span(1, 2))
}

func TestABrokerThatKeepsLittleAndCreatesNothing(t *testing.T) {
	m := newMQ(t, testserver.Start(t, testserver.RocketMQOptions{Settings: []string{
		"autoCreateTopicEnable=false", "maxMessageSize=8192",
		"mappedFileSizeCommitLog=65536", "fileReservedTime=0", "cleanResourceInterval=200", "deleteCommitLogFilesInterval=0",
	}}.Start))
	fake := func(length int) string {
		return fmt.Sprintf("env { job.retry.times = 0 }\nsource { FakeSource { row.num = 40, string.length = %d, schema { fields { id = int, note = string } } } }\n", length)
	}
	m.job(fake(1)+m.sink("")).run().exits(1, "none creates topics", "mqadmin updateTopic")

	m.create(1)
	m.sendIDs(0, "", 1, 3)
	reader := m.source(idSchema+"consumer.group = slow") + toFiles
	m.job(streaming+reader).run("--name", "slow").until("the first rows", m.hasLines(3)).signal(os.Interrupt).exits(0)
	m.job(fake(9000)+m.sink("")).run("--fresh").exits(1, "the limit is 8192", "maxMessageSize")
	m.job(fake(7000) + m.sink("")).run("--fresh").exits(0)
	if count := len(m.bodies(m.topic)); count != 43 {
		t.Fatalf("the topic has %d messages", count)
	}

	err := testserver.Eventually(func() error {
		if m.Client.Must(t, "expire"); slices.Contains(m.bodies(m.topic), `{"id":1}`) {
			return os.ErrExist
		}
		return nil
	})
	if err != nil {
		t.Fatal("the broker deleted nothing")
	}
	m.job(streaming+reader).run("--name", "slow").exits(1, "from offset 3 to", "expired before they were read", "--fresh")
	m.job(reader).run("--name", "new").exits(1, "expired before they were read")
	m.wrote(span(1, 3))
	m.job(m.source(idSchema)+toFiles).run("--name", "fresh group").exits(0)
}
