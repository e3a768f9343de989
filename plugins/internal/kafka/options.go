// Package kafka is what the Kafka source and sink share. franz-go keeps the connections and speaks the
// protocol; this package asks each partition's leader itself, because a split must know its exact
// offset and a commit must choose its batches' sequence numbers.
package kafka

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"nexus/sdk"
)

// Options say how to reach a cluster.
type Options struct {
	sdk.Written
	Servers []string          `option:"bootstrap.servers" required:"true" doc:"Brokers as host:port, in a list or separated by commas."`
	Config  map[string]string `option:"kafka.config" tuning:"true" credentials:"true" doc:"Properties of Kafka's Java client, such as security.protocol, sasl.jaas.config and compression.type."`

	_ struct{} `refused:"kafka.config.*" doc:"write it inside a block: kafka.config { security.protocol = SSL }"`
	_ struct{} `refused:"protobuf_message_name,protobuf_schema" doc:"Protobuf is not supported; use json or avro"`
}

// Settings are the properties of kafka.config that are honoured.
type Settings struct {
	// Reset is where a group without offsets starts: earliest, latest or none.
	Reset string
	// FetchBytes is the most that one fetch brings.
	FetchBytes int
	// LeaderAck says that a send does not wait for the replicas.
	LeaderAck bool
	// BatchBytes is about where a batch ends, and MaxBytes the most that it may have.
	BatchBytes, MaxBytes int
	Compressor           kgo.Compressor

	clientID          string
	timeout, patience time.Duration
	fetchWait         time.Duration
	security          security
}

// properties is kafka.config on its way into Settings. What is read is removed.
type properties struct {
	left     map[string]string
	at       sdk.Pos
	problems sdk.Problems
}

func (p *properties) take(key string) string {
	defer delete(p.left, key)
	return p.left[key]
}

func (p *properties) refuse(hint, format string, args ...any) {
	p.problems = append(p.problems, p.at.Errorf("kafka.config: "+format, args...).Suggest("%s", hint))
}

// choice returns one of the choices, by default the first.
func (p *properties) choice(key string, choices ...string) string {
	written := cmp.Or(p.take(key), choices[0])
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, written) })
	if i < 0 {
		p.refuse("write "+strings.Join(choices, " or "), "%s = %s is not supported", key, written)
	}
	return choices[max(i, 0)]
}

func (p *properties) number(key string, usual int) int {
	written := cmp.Or(p.take(key), strconv.Itoa(usual))
	n, err := strconv.ParseInt(written, 10, 32)
	if err != nil || n < 0 {
		p.refuse("write a whole number", "%s is %q", key, written)
	}
	return max(int(n), 1)
}

func (p *properties) millis(key string, usual int) time.Duration {
	return time.Duration(p.number(key, usual)) * time.Millisecond
}

var (
	codecs = map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	// weighty properties would change which messages go where, or who may see them.
	weighty = regexp.MustCompile(`^(ssl|sasl|security|partitioner)\.|^(interceptor\.classes|group\.id|bootstrap\.servers)$|serializer$`)
)

func (o Options) settings(role sdk.Role, env sdk.Env) (s Settings, _ error) {
	p := &properties{left: maps.Clone(o.Config), at: o.At("kafka.config")}
	s.clientID, s.security = cmp.Or(p.take("client.id"), "nexus"), p.security()
	s.timeout = p.millis("request.timeout.ms", 30_000)
	if role == sdk.SourceRole {
		p.choice("isolation.level", "read_committed")
		s.Reset = p.choice("auto.offset.reset", "earliest", "latest", "none")
		s.FetchBytes, s.fetchWait = p.number("max.partition.fetch.bytes", 1<<20), p.millis("fetch.max.wait.ms", 100)
		s.patience = p.millis("default.api.timeout.ms", 60_000)
	} else {
		s.LeaderAck = p.choice("acks", "all", "-1", "1") == "1"
		s.BatchBytes, s.MaxBytes = p.number("batch.size", 256<<10), p.number("max.request.size", 1<<20)
		s.patience = p.millis("delivery.timeout.ms", 120_000)
		s.Compressor, _ = kgo.DefaultCompressor(codecs[p.choice("compression.type", "none", "gzip", "snappy", "lz4", "zstd")]) // each is known
	}
	for _, key := range slices.Sorted(maps.Keys(p.left)) {
		if weighty.MatchString(key) && !strings.Contains(p.left[key], "common.serialization.ByteArray") {
			p.refuse("remove it; docs/kafka.md lists the properties", "%s is not supported here", key)
		} else {
			env.Warn(p.at.Warnf("kafka.config: %q has no effect", key))
		}
	}
	return s, p.problems.Err()
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// CheckTopic refuses a name that no broker takes.
func CheckTopic(name string, at sdk.Pos) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return at.Errorf("%q cannot be the name of a topic", name).Suggest("use up to 249 letters, digits, dots, hyphens and underscores")
	}
	return nil
}
