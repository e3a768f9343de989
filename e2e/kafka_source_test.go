package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/plugins/source/kafka"
	"nexus/sdk/sdktest"
)

func TestKafkaSourceConforms(t *testing.T) {
	k := onKafka(t, 3)
	for first := 1; first < 300; first += 50 {
		k.sendIDs(everyQueue, first, first+49)
	}
	sdktest.Source(t, kafka.Plugin, k.JobOptions()+idSchema+"start_mode = earliest, kafka.config { max.partition.fetch.bytes = 1 }, topic = "+k.topic)
}

func TestAKafkaGroupGoesOnAfterItsLastMessage(t *testing.T) {
	k := onKafka(t, 4)
	k.sendIDs(everyQueue, 1, 8)
	k.job(k.source(idSchema+"consumer.group = readers")+toFiles).run().exits(0, "8 rows read")
	k.forget("state")
	k.run().exits(0, "0 rows read", "only new messages")
	sdktest.Equal(t, "lag", k.do("lag", "readers"), []string{"0"})
	k.sendIDs(everyQueue, 9, 11)
	k.run().exits(0)
	k.wrote(span(1, 11))
	k.job(k.source(idSchema+"commit_on_checkpoint = false")+toFiles).run().exits(0, "11 rows read")
	k.run().exits(0, "11 rows read")
	k.job(k.source(idSchema+"kafka.config { auto.offset.reset = none }")+toFiles).run().exits(1, "has no offset")
	k.job(k.source(idSchema+"kafka.config { auto.offset.reset = latest }")+toFiles).run().exits(0, "0 rows read")
	k.sendIDs(everyQueue, 12, 13)
	k.run().exits(0, "2 rows read")
}

func TestKafkaStartModesApplyOnlyWithoutState(t *testing.T) {
	hourAgo := time.Now().Add(-time.Hour).UnixMilli()
	for mode, first := range map[string]int{"earliest": 1, "group_offsets": 1, "latest": 51, "timestamp": 21, "specific_offsets": 11} {
		t.Run(mode, func(t *testing.T) {
			k := onKafka(t, 2)
			k.sendIDsAt(0, hourAgo, 1, 20)
			k.sendIDs(everyQueue, 21, 50)
			options := map[string]string{"timestamp": fmt.Sprint("start_mode.timestamp = ", hourAgo+1), "specific_offsets": "start_mode.offsets { " + k.topic + "-0 = 10 }"}
			p := k.job(streaming+k.source(idSchema+"start_mode = "+mode+"\n"+options[mode])+toFiles).run().until("a plan", func() bool { return k.epoch() > 0 })
			k.sendIDs(everyQueue, 51, 100)
			p.until("the rows", k.hasLines(101-first)).kill()
			k.sendIDs(everyQueue, 101, 150)
			k.run().until("the later rows", k.hasLines(151-first)).stop()
			k.wrote(span(first, 150))
		})
	}
}

func TestKafkaMessagesThatAreGoneAreReported(t *testing.T) {
	k := onKafka(t, 1)
	k.sendIDs(0, 1, 5)
	k.job(streaming+k.source(idSchema)+toFiles).run().until("the rows", k.hasLines(5)).stop()
	k.sendIDs(0, 6, 10)
	k.do("expire", "0", "8")
	k.run().exits(1, "from offset 5 to 7 have expired")
	k.do("delete")
	tier.Check(t, testserver.Eventually(func() error {
		_, err := k.Client.Do("create", k.topic, "1", "1")
		return err
	}))
	k.sendIDs(0, 1, 20)
	k.run().exits(1, "created again")
}

func TestNewPartitionsAndTopicsAreReadFromTheirFirstMessage(t *testing.T) {
	k := onKafka(t, 2)
	k.sendIDs(0, 0, 0)
	options := fmt.Sprintf(`topic = "%s(-.*)?", pattern = true, start_mode = latest, partition-discovery.interval-millis = 200`, k.topic)
	p := k.job(streaming+k.source(idSchema+options)+toFiles).run().until("a plan", func() bool { return k.epoch() > 0 })
	k.do("grow", "4")
	k.sendIDs(3, 1, 1)
	other := k
	other.topic += "-late"
	other.do("create", "1", "1")
	other.sendIDs(0, 2, 2)
	p.until("the rows", k.hasLines(2)).stop()
	k.do("grow", "6")
	k.sendIDs(5, 3, 3)
	k.run().until("the row", k.hasLines(3)).stop()
	k.wrote(span(1, 3))
}

func TestAKafkaBatchEndsAtTheCommittedOffsetsOfItsStart(t *testing.T) {
	k := onKafka(t, 3)
	for _, step := range []struct {
		first, last int
		end         string
	}{{1, 5, "commit"}, {901, 902, "abort"}} {
		k.Client.Must(t, "begin")
		k.sendIDs(0, step.first, step.last)
		k.Client.Must(t, step.end)
	}
	k.sendIDs(1, 6, 300)
	k.Client.Must(t, "begin")
	k.sendIDs(1, 301, 301)
	p := k.job("env { parallelism = 8, checkpoint.interval = 50, read_limit.rows_per_second = 100 }\n" + k.source(idSchema) + toFiles).run()
	k.underWay(p)
	k.Client.Must(t, "commit")
	k.sendIDs(everyQueue, 302, 400)
	p.exits(0)
	k.wrote(span(1, 300))
	k.run().exits(0)
	k.wrote(span(1, 400))
}

func TestKafkaTablesMetadataAndBadMessages(t *testing.T) {
	k, other := onKafka(t, 1), onKafka(t, 1)
	hourAgo := time.Now().Add(-time.Hour).UnixMilli()
	k.do("send", "0", fmt.Sprint(hourAgo), `{"id":1}`, "null", `{"id":"x"}`)
	k.sendIDs(0, 2, 2)
	other.do("send", "0", "0", `{"op":"c","after":{"id":7},"source":{"db":"d","table":"t"}}`, "null", `{"op":"c","after":{"id":8},"source":{"db":"d","table":"u"}}`)
	k.job(k.source(idSchema)+toFiles).run().exits(1, "topic "+k.topic+", partition 0, offset 2", "format_error_handle_way = skip")
	dead := newSQLite(t)
	k.job(fmt.Sprintf("env { error_handler.sink { plugin_name = Jdbc, %s, error_table = dead } }\n", dead.Login()) + k.source(idSchema) + toFiles).run("--fresh").exits(0)
	sdktest.Equal(t, "dead letters", dead.Lines("SELECT count(*) FROM dead"), []string{"1"})

	const skipping = idSchema + "start_mode = earliest, format_error_handle_way = skip\n"
	rows := mustCollect(t, k.source(skipping+fmt.Sprint("start_mode.end_timestamp = ", hourAgo+1))+
		"transform { Metadata { metadata_fields { Topic = t, Partition = p, Offset = o, Key = k, EventTime = e } } }")
	sdktest.Equal(t, "rows", rows, []string{fmt.Sprintf("+I 1|%s|0|0|k0|%d", k.topic, hourAgo)})
	rows = mustCollect(t, strings.Replace(k.source(skipping+fmt.Sprintf(
		"table_list = [{ topic = %s }, { topic = %s, format = debezium_json, debezium_record_table_filter { database_name = d, table_name = t } }]", k.topic, other.topic)), "topic = "+k.topic+"\n", "", 1))
	if got := strings.Join(rows, " "); got != "+I 1 +I 2 +I 7" && got != "+I 7 +I 1 +I 2" {
		t.Error(got)
	}
}
