package e2e

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"nexus/internal/testfiles"
	"nexus/internal/testserver"
	"nexus/internal/tier"
	"nexus/sdk/sdktest"
)

var kafkaCluster = testserver.Shared(testserver.KafkaOptions{Brokers: 2, Secured: true}.Start)

// kafkaJob is a workspace with the cluster, and a topic that no other test has.
type kafkaJob struct {
	*workspace
	*testserver.Kafka
	topic string
}

// onKafka creates the topic unless partitions is 0.
func onKafka(t *testing.T, partitions int, settings ...string) kafkaJob {
	k := kafkaJob{newWorkspace(t, nil), kafkaCluster(t), newTopicName()}
	if partitions > 0 {
		k.do("create", append([]string{strconv.Itoa(partitions), "1"}, settings...)...)
	}
	return k
}

func (k kafkaJob) do(command string, words ...string) []string {
	k.t.Helper()
	return k.Client.Must(k.t, append([]string{command, k.topic}, words...)...)
}

func (k kafkaJob) sendIDsAt(partition int, millis int64, first, last int) {
	words := []string{strconv.Itoa(partition), fmt.Sprint(millis)}
	for _, id := range span(first, last) {
		words = append(words, fmt.Sprintf(`{"id":%d}`, id))
	}
	k.do("send", words...)
}

func (k kafkaJob) sendIDs(partition, first, last int) { k.sendIDsAt(partition, 0, first, last) }

func (k kafkaJob) job(text string) kafkaJob {
	testfiles.Write(k.t, k.dir, files{"job.conf": text})
	return k
}

func (k kafkaJob) source(options string) string {
	return fmt.Sprintf("source { Kafka { %s topic = %s\n %s } }\n", k.JobOptions(), k.topic, options)
}

func (k kafkaJob) sink(options string) string {
	return fmt.Sprintf("sink { Kafka { %s topic = %s\n %s } }\n", k.JobOptions(), k.topic, options)
}

func (k kafkaJob) values() (values []string) {
	for _, m := range k.Read(k.t, k.topic) {
		values = append(values, m.Value)
	}
	return values
}

// restart ends a broker as a crash would, or cleanly, and starts it again.
func (k kafkaJob) restart(broker int, end func(*testserver.Process), meanwhile func()) {
	end(k.Brokers[broker])
	meanwhile()
	tier.Check(k.t, k.Brokers[broker].Launch())
	tier.Check(k.t, k.AwaitBrokers())
}

func countedIDs(rows int) string {
	return fmt.Sprintf("source { FakeSource { parallelism = 1, row.num = %d, auto.increment.enabled = true, auto.increment.start = 1\n"+
		"schema { fields { id = int, s = string }, primaryKey { columnNames = [id] } } } }\n", rows)
}

func TestChangesReachClickHouseThroughKafkaAcrossKillsAndABrokerRestart(t *testing.T) {
	const keys = 5000
	k, from, to := onKafka(t, 4), mySQL(t).NewDatabase(t), clickHouse(t).NewDatabase(t)
	from.Run("CREATE TABLE goods (goodsId INT PRIMARY KEY, goodsName VARCHAR(20), goodsPrice DECIMAL(10,2)); INSERT INTO goods SELECT n, 'new', n / 4 FROM %s WHERE n %% 3 > 0", numbers(keys))
	stop := keepWriting(t, from, time.Millisecond, func(random *rand.Rand) string {
		statements := []string{
			"INSERT INTO goods VALUES (%d, 'größe %d', 1.25)", "DELETE FROM goods WHERE goodsId IN (%d, %d)",
			"UPDATE goods SET goodsId = %d WHERE goodsId = %d", "UPDATE goods SET goodsPrice = goodsPrice + 0.01, goodsName = %d WHERE goodsId >= %d ORDER BY goodsId LIMIT 20",
		}
		return fmt.Sprintf(statements[random.IntN(len(statements))], random.IntN(keys), random.IntN(keys))
	})
	adapt := strings.NewReplacer(
		"jdbc:mysql://localhost:3306/mall", from.URL, `"flink"`, strconv.Quote(from.User), "flink-password", from.Password, `["mall.`, `["`+from.Database+".",
		"localhost:8123", clickHouse(t).HTTP, `"report"`, to.Database, "nexus-password", to.Password, `"nexus"`, to.User,
		"localhost:9092", k.Address, `topic = "mall.goods"`, "topic = "+k.topic, `"STREAMING"`, "STREAMING, checkpoint.interval = 100, read_limit.rows_per_second = 8000",
	)
	jobs := []*workspace{jobIn(t, adapt.Replace(example(t, "mysql_cdc_to_kafka.conf"))), jobIn(t, adapt.Replace(example(t, "kafka_to_clickhouse.conf")))}
	running, random := []*process{jobs[0].run(), jobs[1].run()}, rand.New(rand.NewPCG(7, 8))
	for kill := range tier.Scale(6, 40) {
		i := kill % 2
		jobs[i].checkpoints(running[i], func() {})
		if time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond); kill == 2 {
			k.restart(1, (*testserver.Process).Kill, running[i].kill)
		} else {
			running[i].kill()
		}
		running[i] = jobs[i].run()
	}
	jobs[0].checkpoints(running[0], func() {})
	stop()
	running[1].has(to, "SELECT goodsId, goodsName, toInt64(goodsPrice * 100) FROM prices FINAL ORDER BY goodsId",
		from.Lines("SELECT goodsId, goodsName, CAST(goodsPrice * 100 AS SIGNED) FROM goods ORDER BY goodsId")...).stop()
	running[0].stop()
	live := map[string]bool{}
	for _, m := range k.Read(t, k.topic) { // a doubled or lost change would not follow from the one before
		if inserts := strings.Contains(m.Value, `"op":"c"`); inserts == live[m.Key] {
			t.Fatalf("%s cannot follow the earlier changes of its key", m.Value)
		}
		live[m.Key] = !strings.Contains(m.Value, `"op":"d"`)
	}
}

func TestKafkaSignsInAndEncrypts(t *testing.T) {
	k := onKafka(t, 2)
	store := func(kind, file string) string {
		return fmt.Sprintf("ssl.%s.location = %q, ssl.%[1]s.password = %[3]q\n", kind, k.Keys+"/"+file, testserver.KafkaPassword)
	}
	account := func(mechanism, password string) string {
		return fmt.Sprintf("security.protocol = SASL_SSL, sasl.mechanism = %s, sasl.jaas.config = %q\n", mechanism,
			fmt.Sprintf("any.LoginModule required\nusername=%s password=%q;", testserver.KafkaUser, password))
	}
	reach := func(job, address, config string) kafkaJob {
		return k.job("env { job.retry.times = 0 }\n" + strings.Replace(job, k.JobOptions(), fmt.Sprintf("bootstrap.servers = %q, kafka.config { %s }\n", address, config), 1))
	}
	send, scram := countedIDs(5)+k.sink(""), account("SCRAM-SHA-512", testserver.KafkaPassword)+store("truststore", "trust.p12")
	byName := strings.Replace(k.TLSAddress, "127.0.0.1", "localhost", 1)
	for _, way := range [][2]string{
		{k.SASLAddress, account("PLAIN", testserver.KafkaPassword) + store("truststore", "trust.jks")},
		{k.SASLAddress, scram},
		{k.TLSAddress, "security.protocol = SSL\n" + store("truststore", "trust.pem") + store("keystore", "key.p12")},
		{byName, `security.protocol = SSL, ssl.endpoint.identification.algorithm = ""` + "\n" + store("truststore", "trust.jks") + store("keystore", "key.jks")},
	} {
		reach(send, way[0], way[1]).run().exits(0, "5 written")
	}
	reach(k.source(idSchema)+toFiles, k.SASLAddress, scram).run().exits(0, "20 rows read")
	for _, way := range [][3]string{
		{k.SASLAddress, account("PLAIN", "another-secret") + store("truststore", "trust.pem"), "check security.protocol, sasl.mechanism"},
		{k.SASLAddress, account("SCRAM-SHA-512", "another-secret") + store("truststore", "trust.pem"), "check security.protocol, sasl.mechanism"},
		{k.SASLAddress, account("PLAIN", testserver.KafkaPassword), "ssl.truststore.location"},
		{k.TLSAddress, `security.protocol = SSL, ssl.endpoint.identification.algorithm = ""`, "ssl.truststore.location"},
		{byName, "security.protocol = SSL\n" + store("truststore", "trust.pem"), "cannot trust"},
		{k.SASLAddress, "", "security.protocol"},
		{deadAddress(t), "", "bootstrap.servers"},
	} {
		if log := reach(send, way[0], way[1]).run("--fresh").exits(1, way[2]).stderr.String(); strings.Contains(log, "-secret") {
			t.Error(log)
		}
	}
	k.do("allow", testserver.KafkaUser, "WRITE")
	tier.Check(t, testserver.Eventually(func() error { // until the rule has reached the brokers
		p := reach(send, k.SASLAddress, scram).start("validate", "--connect", "-c", "job.conf")
		if <-p.ended; !strings.Contains(p.stdout.String()+p.stderr.String(), "must also be able to read") {
			return fmt.Errorf("validation said: %s", &p.stderr)
		}
		return nil
	}))
	reach(countedIDs(5)+k.sink("semantics = AT_LEAST_ONCE"), k.SASLAddress, scram).run("--fresh").exits(0)
	reach(k.source(idSchema)+toFiles, k.SASLAddress, scram).run("--fresh").exits(1, "kafka-acls.sh")
}

func TestKafkaOptionsThatCannotBeHonouredAreNamed(t *testing.T) {
	const cluster = `bootstrap.servers = "localhost:9092", topic = t, `
	for options, phrase := range map[string]string{
		"kafka.config { isolation.level = read_uncommitted }":                         "isolation.level",
		"kafka.config { security.protocol = SASL_SSL, sasl.mechanism = AWS_MSK_IAM }": "AWS_MSK_IAM",
		"kafka.config { ssl.cipher.suites = x }":                                      "ssl.cipher.suites",
		"kafka.config.security.protocol = SSL":                                        "inside a block",
		"start_mode = timestamp":                                                      "start_mode.timestamp",
		"format = protobuf":                                                           "protobuf",
		"format = avro":                                                               "needs a schema",
		`topic = "a.*"`:                                                               "pattern = true",
	} {
		jobIn(t, "source { Kafka { "+cluster+options+" } }\n"+toFiles).start("validate", "-c", "job.conf").exits(2, phrase)
	}
	for options, phrase := range map[string]string{"kafka.config { acks = 1 }": "AT_LEAST_ONCE", `topic = "${nothing}"`: "no column", "partition_key_fields = [x]": `no column "x"`} {
		jobIn(t, countedIDs(1)+"sink { Kafka { "+cluster+options+" } }").start("validate", "-c", "job.conf").exits(2, phrase)
	}
	jobIn(t, countedIDs(1)+"sink { Kafka { "+cluster+"kafka.config { linger.ms = 5 } } }").start("validate", "-c", "job.conf").exits(0, `"linger.ms" has no effect`)
}

func TestKafkaInSQLJobs(t *testing.T) {
	k, out := onKafka(t, 1), onKafka(t, 2)
	k.sendIDs(0, 1, 9)
	with := func(connector, topic string) string {
		return fmt.Sprintf("WITH ('connector' = '%s', 'topic' = '%s', 'properties.bootstrap.servers' = '%s', 'format' = 'json'", connector, topic, k.Address)
	}
	tables := "CREATE TABLE a (id INT) " + with("kafka-x", k.topic) + `, 'properties.group.id' = 'sql', 'scan.startup.mode' = 'specific-offsets',
			'scan.startup.specific-offsets' = 'partition:0,offset:6', 'json.ignore-parse-errors' = 'true', %s);
		CREATE TABLE b (id INT) ` + with("kafka", out.topic) + `, 'key.format' = 'json', 'key.fields' = 'id', 'properties.compression.type' = 'gzip', 'sink.delivery-guarantee' = 'exactly-once');
		INSERT INTO b SELECT id * %d FROM a;`
	w := newWorkspace(t, files{
		"batch.sql":  fmt.Sprintf(tables, "'scan.bounded.mode' = 'latest-offset'", 1),
		"stream.sql": "SET 'execution.checkpointing.interval' = '100 ms';\n" + fmt.Sprintf(tables, "'scan.topic-partition-discovery.interval' = '10 s'", 10),
	})
	w.start("run", "-c", "batch.sql").exits(0, "3 rows read")
	w.start("run", "-c", "stream.sql").until("six messages", func() bool { return len(out.values()) >= 6 }).stop()
	sdktest.Equal(t, "ids", idsOf(t, out.values()), []int{7, 8, 9, 70, 80, 90})
}
