package rocketmq

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"nexus/sdk"
)

// Queue is one queue of a topic.
type Queue struct {
	Topic  string `json:"topic"`
	Broker string `json:"broker"`
	ID     int    `json:"id"`
}

func (q Queue) String() string { return fmt.Sprintf("topic %s, queue %s/%d", q.Topic, q.Broker, q.ID) }

func (q Queue) fields() fields { return fields{"topic": q.Topic, "queueId": strconv.Itoa(q.ID)} }

// Route is a topic's queues, by broker name and then id, as Java clients order them.
type Route struct{ Readable, Writable []Queue }

// ErrNoTopic says that no running broker has a topic.
var ErrNoTopic = errors.New("no running broker has the topic")

// Old name servers write the keys of a map of numbers without quotes.
var bareKey = regexp.MustCompile(`([{,])(\d+):`)

// Route asks the name servers for a topic's queues. It must come before any request about them.
func (c *Client) Route(ctx context.Context, topic string) (route Route, err error) {
	const readable, writable, master, mostQueues = 4, 2, 0, 1 << 16
	body, err := c.askNameServers(ctx, topic)
	if err != nil {
		return route, err
	}
	var data struct {
		BrokerDatas []struct {
			BrokerName  string
			BrokerAddrs map[int]string
		}
		QueueDatas []struct {
			BrokerName                          string
			ReadQueueNums, WriteQueueNums, Perm int
		}
	}
	if err := json.Unmarshal(bareKey.ReplaceAll(body, []byte(`$1"$2":`)), &data); err != nil {
		return route, fmt.Errorf("the name server's route cannot be read: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	hasMaster := map[string]bool{}
	for _, b := range data.BrokerDatas {
		if ids := slices.Sorted(maps.Keys(b.BrokerAddrs)); len(ids) > 0 {
			c.brokers[b.BrokerName], hasMaster[b.BrokerName] = b.BrokerAddrs[ids[0]], ids[0] == master
		}
	}
	for _, q := range data.QueueDatas {
		for id := range min(max(q.ReadQueueNums, q.WriteQueueNums), mostQueues) {
			if q.Perm&readable != 0 && id < q.ReadQueueNums {
				route.Readable = append(route.Readable, Queue{topic, q.BrokerName, id})
			}
			if q.Perm&writable != 0 && id < q.WriteQueueNums && hasMaster[q.BrokerName] {
				route.Writable = append(route.Writable, Queue{topic, q.BrokerName, id})
			}
		}
	}
	for _, queues := range [][]Queue{route.Readable, route.Writable} {
		slices.SortStableFunc(queues, func(a, b Queue) int { return cmp.Compare(a.Broker, b.Broker) })
	}
	return route, nil
}

func (c *Client) askNameServers(ctx context.Context, topic string) ([]byte, error) {
	c.mu.Lock()
	first := max(slices.Index(c.nameServers, c.answering), 0)
	c.mu.Unlock()
	var failure error
	for _, address := range slices.Concat(c.nameServers[first:], c.nameServers[:first]) {
		var response *command
		started, err := c.start(ctx, address, &command{code: requestRoute, fields: fields{"topic": topic}}, connectTimeout)
		if err == nil {
			response, err = started.wait(ctx)
		}
		switch {
		case err != nil:
			failure = cmp.Or(failure, fmt.Errorf("cannot reach a name server: %w; check name.srv.addr", err))
		case response.code == responseNoTopic:
			failure = fmt.Errorf("%w %s", ErrNoTopic, topic)
		case response.code != responseOK:
			failure = cmp.Or(failure, fmt.Errorf("%s is not a working name server (%s); check name.srv.addr", address, response.remark))
		default:
			c.mu.Lock()
			defer c.mu.Unlock()
			c.answering = address
			return response.body, nil
		}
	}
	return nil, failure
}

const (
	// templateTopic is on each broker that creates topics when they are first sent to.
	templateTopic = "TBW102"
	// createdQueues is what the Java client asks for.
	createdQueues = 4
)

// Creators returns the brokers that would create a missing topic.
func (c *Client) Creators(ctx context.Context, topic string) ([]string, error) {
	template, err := c.Route(ctx, templateTopic)
	if errors.Is(err, ErrNoTopic) || err == nil && len(template.Writable) == 0 {
		return nil, fmt.Errorf("%w %s, and none creates topics; create it with mqadmin updateTopic, or set autoCreateTopicEnable", ErrNoTopic, topic)
	}
	var brokers []string
	for _, q := range template.Writable {
		brokers = append(brokers, q.Broker)
	}
	return slices.Compact(brokers), err
}

// TrySend goes through a send's checks and stores nothing, by naming a queue that cannot exist. A
// broker checks the keys and permissions first, and creates a missing topic if it may.
func (c *Client) TrySend(ctx context.Context, to Queue, group string) error {
	const noSuchQueue = "1073741824"
	_, err := c.ask(ctx, to.Broker, &command{code: requestSend, body: []byte{0}, fields: fields{
		"producerGroup": group, "topic": to.Topic, "defaultTopic": templateTopic, "defaultTopicQueueNums": strconv.Itoa(createdQueues),
		"queueId": noSuchQueue, "sysFlag": "0", "bornTimestamp": "0", "flag": "0",
	}})
	if err != nil && strings.Contains(err.Error(), "queueId["+noSuchQueue) {
		return nil
	}
	return err
}

// Create has the brokers create a topic, as they do for a first message. Creating it on all of them at
// once keeps the queue of a key from changing as more of them get messages.
func (c *Client) Create(ctx context.Context, topic, group string) (Route, error) {
	brokers, err := c.Creators(ctx, topic)
	if err != nil {
		return Route{}, err
	}
	for _, name := range brokers {
		if err := c.TrySend(ctx, Queue{Topic: topic, Broker: name}, group); err != nil {
			return Route{}, fmt.Errorf("cannot create the topic %s: %w", topic, err)
		}
	}
	for deadline := time.Now().Add(requestTimeout); ; {
		route, err := c.Route(ctx, topic)
		known := !slices.ContainsFunc(brokers, func(name string) bool { return !slices.Contains(route.Writable, Queue{topic, name, 0}) })
		if known || time.Now().After(deadline) || sdk.Sleep(ctx, 50*time.Millisecond) != nil {
			return route, err
		}
	}
}

var maxMessageSize = regexp.MustCompile(`(?m)^maxMessageSize=(\d+)`)

// SizeLimit returns the size of the largest body that a broker takes, or 0 if it does not say.
func (c *Client) SizeLimit(ctx context.Context, broker string) int {
	response, err := c.ask(ctx, broker, &command{code: requestConfig, fields: fields{}})
	if err != nil { // an account that may only send is not told
		return 0
	}
	var limit int
	if m := maxMessageSize.FindSubmatch(response.body); m != nil {
		limit, _ = strconv.Atoi(string(m[1]))
	}
	return limit
}

// TopicName returns the topic.
func (q Queue) TopicName() string { return q.Topic }
