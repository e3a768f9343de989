package rocketmq

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"nexus/sdk"
)

// Producer sends batches. It is safe for concurrent use.
type Producer struct {
	library interface {
		SendSync(context.Context, ...*primitive.Message) (*primitive.SendResult, error)
		Shutdown() error
	}
	timeout time.Duration
}

// The library's logger is global and prints to the terminal. Its errors come back from its calls too.
var silenceLibrary = sync.OnceFunc(func() { rlog.SetLogger(silentLogger{}) })

type silentLogger struct{}

func (silentLogger) Debug(string, map[string]any)   {}
func (silentLogger) Info(string, map[string]any)    {}
func (silentLogger) Warning(string, map[string]any) {}
func (silentLogger) Error(string, map[string]any)   {}
func (silentLogger) Fatal(string, map[string]any)   {}
func (silentLogger) Level(string)                   {}
func (silentLogger) OutputPath(string) error        { return nil }

// NewProducer starts a producer. A Route must have been asked for before.
func (c *Client) NewProducer(group string, timeout time.Duration) (*Producer, error) {
	silenceLibrary()
	c.mu.Lock()
	nameServer := "http://" + c.answering // without the prefix, the library takes only IP addresses
	c.mu.Unlock()
	options := []producer.Option{
		producer.WithNsResolver(primitive.NewPassthroughResolver([]string{nameServer})), // the default one calls an outside host
		producer.WithInstanceName(rand.Text()),                                          // else producers share their connections
		producer.WithRetry(0),                                                           // a retry after a timeout would double messages
		producer.WithGroupName(group), producer.WithSendMsgTimeout(timeout), producer.WithQueueSelector(producer.NewManualQueueSelector()),
		producer.WithCompressMsgBodyOverHowmuch(math.MaxInt),
	}
	if c.accessKey != "" {
		options = append(options, producer.WithCredentials(primitive.Credentials{AccessKey: c.accessKey, SecretKey: c.secretKey}))
	}
	library, err := producer.NewDefaultProducer(options...)
	if err != nil {
		return nil, err
	}
	return &Producer{library, timeout}, library.Start()
}

// Close stops the producer.
func (p *Producer) Close() error { return p.library.Shutdown() }

var libraryRefusal = regexp.MustCompile(`(?s)^CODE: (\d+), DESC: (.*)`)

// Send returns nil once the broker has acknowledged a batch. After an error, any first part of the
// batch may be stored.
func (p *Producer) Send(ctx context.Context, q Queue, batch Batch) error {
	const systemBusy, busyPause = 2, 50 * time.Millisecond
	message := &primitive.Message{Topic: q.Topic, Queue: &primitive.MessageQueue{Topic: q.Topic, BrokerName: q.Broker, QueueId: q.ID}, Body: batch, Batch: true}
	body, properties, rest := batch.First()
	if len(rest) == 0 { // alone, a message may be as large as the broker allows
		message.Body, message.Batch = body, false
		for name, value := range properties.All {
			message.WithProperty(string(name), string(value))
		}
	}
	for deadline := time.Now().Add(p.timeout); ; {
		result, err := p.library.SendSync(ctx, message)
		switch {
		case err == nil && result.Status == primitive.SendOK:
			return nil
		case err == nil:
			return fmt.Errorf("%s: the broker could not flush or replicate a batch in time (status %d); check its disk and its replicas", q, result.Status)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		m := libraryRefusal.FindStringSubmatch(err.Error())
		if m == nil {
			return fmt.Errorf("%s: a send was not acknowledged: %w; check the broker, or raise send.message.timeout", q, err)
		}
		switch code, _ := strconv.Atoi(m[1]); {
		case code == systemBusy && time.Now().Before(deadline): // it was turned away unread
			if err := sdk.Sleep(ctx, busyPause); err != nil {
				return err
			}
		case code == responseIllegal && len(rest) > 0:
			return p.sendSingly(ctx, q, batch)
		case code == responseIllegal:
			return sdk.Permanent(errors.Join(fmt.Errorf("%s: a message of %d bytes that starts with %.80q is too large; "+
				"raise the broker's maxMessageSize, and run the job again", q, len(body), body), refusal(q.Broker, code, m[2])))
		default:
			return refusal(q.Broker, code, m[2])
		}
	}
}

// sendSingly gets a batch past a broker whose size limit is lower than it seemed.
func (p *Producer) sendSingly(ctx context.Context, q Queue, batch Batch) error {
	for len(batch) > 0 {
		_, _, rest := batch.First()
		if err := p.Send(ctx, q, batch[:len(batch)-len(rest)]); err != nil {
			return err
		}
		batch = rest
	}
	return nil
}
