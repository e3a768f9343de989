package testserver

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"nexus/internal/toolcache"
)

// The account of a secured cluster. KafkaPassword also opens its key and trust stores.
const (
	KafkaUser     = "tester"
	KafkaPassword = "not-a-real-secret"
)

//go:embed KafkaClient.java
var kafkaClientSource string

var kafkaKind = Kind{
	Name: "kafka",
	Install: func() error {
		_, err := installKafka()
		_, keysErr := kafkaKeys()
		return errors.Join(err, keysErr)
	},
	StartUsual: func(dir string) (Server, string, error) {
		k, err := KafkaOptions{UsualPorts: true}.Start(dir)
		return k, `bootstrap.servers = "localhost:9092"`, err
	},
}

// installKafka returns the class path of the broker, and of our class around its client.
func installKafka() (string, error) {
	jars, err := toolcache.Jars("kafka", true, "org.apache.kafka:kafka_2.13:4.4.0")
	if err != nil {
		return "", err
	}
	classes, err := toolcache.Once("kafka-client", []string{jars, kafkaClientSource}, func(dir string) error {
		if err := writeFiles(dir, map[string]string{"KafkaClient.java": kafkaClientSource}); err != nil {
			return err
		}
		return toolcache.Run("javac", "-nowarn", "-proc:none", "-cp", jars+"/*", filepath.Join(dir, "KafkaClient.java"))
	})
	return classPath(classes, jars+"/*"), err
}

// kafkaKeys returns a folder with one self-signed key for 127.0.0.1, as Java's keytool stores it.
func kafkaKeys() (string, error) {
	commands := []string{
		"-genkeypair -alias a -keyalg EC -dname CN=localhost -ext san=ip:127.0.0.1 -validity 3650 -keystore @key.p12",
		"-importkeystore -srckeystore @key.p12 -srcstorepass " + KafkaPassword + " -destkeystore @key.jks -deststoretype JKS",
		"-exportcert -alias a -rfc -keystore @key.p12 -file @trust.pem",
		"-importcert -noprompt -file @trust.pem -keystore @trust.p12",
		"-importcert -noprompt -file @trust.pem -keystore @trust.jks -storetype JKS",
	}
	return toolcache.Once("kafka-keys", commands, func(dir string) error {
		for _, command := range commands {
			args := append(strings.Fields(command), "-storepass", KafkaPassword)
			for i, arg := range args {
				args[i] = strings.Replace(arg, "@", dir+"/", 1)
			}
			if err := toolcache.Run("keytool", args...); err != nil {
				return err
			}
		}
		return nil
	})
}

// KafkaOptions describe a cluster. The zero value is one broker that creates topics.
type KafkaOptions struct {
	Brokers int
	// Secured adds listeners with TLS and SASL, and access rules for the topics that get some.
	Secured bool
	// Tuned runs the brokers with the JVM's full compiler and a large heap, for benchmarks.
	Tuned bool
	// UsualPorts start at 9092, in place of any free ones.
	UsualPorts bool
}

// Kafka is some brokers. The first is also the controller.
type Kafka struct {
	// Address takes anybody. SASLAddress wants TLS and the account, and TLSAddress a client's certificate.
	Address, SASLAddress, TLSAddress string
	// Keys is the folder with key.{p12,jks} and trust.{p12,jks,pem}.
	Keys    string
	Brokers []*Process
	// Client is Kafka's own, an independent witness. KafkaClient.java lists its commands.
	Client *JavaClient
}

// Start starts the cluster, and returns when every broker is registered.
func (o KafkaOptions) Start(dir string) (_ *Kafka, err error) {
	const portsPerBroker = 4
	o.Brokers = cmp.Or(o.Brokers, 1)
	k, port := &Kafka{}, 9092
	jars, err := installKafka()
	if err == nil && !o.UsualPorts {
		port, err = FreePorts(portsPerBroker * o.Brokers)
	}
	if err == nil && o.Secured {
		k.Keys, err = kafkaKeys()
	}
	java, javaErr := javaIn(dir, "-cp", jars)
	if err := errors.Join(err, javaErr); err != nil {
		return nil, err
	}
	if o.Tuned {
		java = slices.Concat(java[:1], []string{"-Xms1g", "-Xmx1g", "-XX:+UseParallelGC"}, java[1+len(smallJVM):])
	}
	defer func() {
		if err != nil {
			k.Close()
		}
	}()
	k.Address, k.SASLAddress, k.TLSAddress = fmt.Sprint("127.0.0.1:", port), fmt.Sprint("127.0.0.1:", port+2), fmt.Sprint("127.0.0.1:", port+3)
	for i := range o.Brokers {
		name := fmt.Sprint("broker", i+1)
		path := filepath.Join(dir, name)
		if err := writeFiles(dir, map[string]string{name + ".properties": o.settings(k, i+1, path, port+portsPerBroker*i, port+1)}); err != nil {
			return nil, err
		}
		format := &Process{Log: path + ".log", Command: slices.Concat(java, []string{"kafka.tools.StorageTool", "format", "-t", "bmV4dXMtdGVzdC1rYWZrYQ", "-c", path + ".properties"})}
		if o.Secured && i == 0 {
			format.Command = append(format.Command, "--add-scram", fmt.Sprintf("SCRAM-SHA-512=[name=%s,password=%s]", KafkaUser, KafkaPassword))
		}
		k.Brokers = append(k.Brokers, &Process{Log: path + ".log", Command: slices.Concat(java, []string{"kafka.Kafka", path + ".properties"})})
		if err := errors.Join(format.Run(), k.Brokers[i].Launch()); err != nil {
			return nil, err
		}
	}
	client := exec.Command(java[0], append(java[1:], "KafkaClient", k.Address)...)
	if k.Client, err = startJava(client); err != nil {
		return nil, err
	}
	return k, k.AwaitBrokers()
}

func (o KafkaOptions) settings(k *Kafka, node int, data string, port, controllerPort int) string {
	roles, listeners := "broker", fmt.Sprint("PLAINTEXT://127.0.0.1:", port)
	lines := []string{
		fmt.Sprint("node.id=", node), "log.dirs=" + data, fmt.Sprint("controller.quorum.voters=1@127.0.0.1:", controllerPort), "controller.listener.names=CONTROLLER",
		"listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL", "group.initial.rebalance.delay.ms=0",
		"offsets.topic.replication.factor=1", "offsets.topic.num.partitions=1", "share.coordinator.state.topic.replication.factor=1",
		"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1", "transaction.state.log.num.partitions=1", "log.cleaner.dedupe.buffer.size=8388608",
	}
	if o.Secured {
		const module = "org.apache.kafka.common.security."
		listeners += fmt.Sprintf(",SASL_SSL://127.0.0.1:%d,SSL://127.0.0.1:%d", port+2, port+3)
		lines = append(lines, "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512", "listener.name.ssl.ssl.client.auth=required",
			fmt.Sprintf("listener.name.sasl_ssl.plain.sasl.jaas.config=%splain.PlainLoginModule required user_%s=%q;", module, KafkaUser, KafkaPassword),
			"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config="+module+"scram.ScramLoginModule required;",
			"ssl.keystore.location="+k.Keys+"/key.jks", "ssl.keystore.password="+KafkaPassword, "ssl.truststore.location="+k.Keys+"/trust.jks",
			"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS", "allow.everyone.if.no.acl.found=true")
	}
	if lines = append(lines, "advertised.listeners="+listeners); node == 1 {
		roles, listeners = "broker,controller", fmt.Sprint(listeners, ",CONTROLLER://127.0.0.1:", controllerPort)
	}
	return strings.Join(append(lines, "process.roles="+roles, "listeners="+listeners), "\n")
}

// AwaitBrokers waits until every broker listens and is registered.
func (k *Kafka) AwaitBrokers() error {
	return Eventually(func() error {
		for _, p := range k.Brokers {
			select {
			case <-p.exited:
				p.Ready = "a phrase that no log has"
				return p.Await()
			default:
			}
		}
		count, err := k.Client.Do("brokers")
		if err == nil && count[0] != strconv.Itoa(len(k.Brokers)) {
			return fmt.Errorf("only %s brokers are registered", count[0])
		}
		return err
	})
}

// JobOptions are the lines that let a plugin reach the cluster.
func (k *Kafka) JobOptions() string { return fmt.Sprintf("bootstrap.servers = %q\n", k.Address) }

// Close implements Server.
func (k *Kafka) Close() {
	if k.Client != nil {
		k.Client.close()
	}
	for _, p := range k.Brokers {
		p.Kill()
	}
}

// KafkaMessage is a message as the Java client read it.
type KafkaMessage struct {
	// Hashed is the partition that the Java client would choose for the key, or -1 without a key.
	Partition, Hashed   int
	Key, Value, Headers string
}

// Read returns all the messages of a topic, each partition's in their order.
func (k *Kafka) Read(t testing.TB, topic string) (messages []KafkaMessage) {
	t.Helper()
	for _, line := range k.Client.Must(t, "read", topic) {
		part := strings.SplitN(line, "\t", 5)
		partition, _ := strconv.Atoi(part[0])
		hashed, _ := strconv.Atoi(part[1])
		key, _ := base64.StdEncoding.DecodeString(part[2])
		value, _ := base64.StdEncoding.DecodeString(part[3])
		messages = append(messages, KafkaMessage{partition, hashed, string(key), string(value), part[4]})
	}
	return messages
}
