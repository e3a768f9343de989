package rocketmq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"nexus/plugins/internal/rocketmq"
	"nexus/sdk"
)

const (
	routeLifetime = 10 * time.Second
	// inspectorGroup exists on every broker, for tools that read without keeping offsets.
	inspectorGroup = "TOOLS_CONSUMER"
)

// topic is where a topic's messages go for now.
type topic struct {
	sink *sink
	name string

	mu      sync.Mutex
	current destination
	fetched time.Time
}

type destination struct {
	// available are the queues that take messages, and keyed those among which keys are dealt.
	available, keyed []rocketmq.Queue
	// sizeLimit is the size of the largest body.
	sizeLimit int
}

// probe finds a wrong key or a missing permission, which would otherwise show only at a commit or after a crash.
func (t *topic) probe(ctx context.Context, route rocketmq.Route) error {
	if len(route.Writable) == 0 {
		return fmt.Errorf("no queue of the topic %s takes messages; check its perm, and that its master broker is running", t.name)
	}
	for _, q := range route.Writable {
		if q.ID > 0 {
			continue
		}
		if err := t.sink.client.TrySend(ctx, q, t.sink.Group); err != nil {
			return err
		}
		if !t.sink.ExactlyOnce {
			continue
		}
		_, end, err := t.sink.client.Bounds(ctx, q)
		if err == nil {
			err = t.sink.client.AwaitIndex(ctx, q.Broker)
		}
		if err == nil {
			_, err = rocketmq.Subscription{Client: t.sink.client, Group: inspectorGroup}.Pull(ctx, q, end, 1)
		}
		if err != nil {
			return fmt.Errorf("exactly.once must be able to read the broker's statistics, and the topic %s as the group %s: %w", t.name, inspectorGroup, err)
		}
	}
	return nil
}

func (t *topic) destination(ctx context.Context, owner sdk.Owner, keyed bool) (destination, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.fetched) < routeLifetime && (!keyed || t.current.keyed != nil) {
		return t.current, nil
	}
	route, err := t.sink.client.Route(ctx, t.name)
	if err == nil && len(route.Writable) == 0 {
		err = t.probe(ctx, route)
	}
	if err != nil {
		return destination{}, err
	}
	d := destination{available: route.Writable, sizeLimit: t.sink.MaxSize}
	for _, q := range route.Writable {
		if q.ID > 0 {
			continue
		}
		if limit := t.sink.client.SizeLimit(ctx, q.Broker); limit > 0 {
			d.sizeLimit = min(d.sizeLimit, limit)
		}
	}
	if keyed {
		if d.keyed, err = t.pin(route.Writable, owner); err != nil {
			return destination{}, err
		}
	}
	t.current, t.fetched = d, time.Now()
	return d, nil
}

// pin keeps keys on their queues for the whole run. A broker that restarts is missing from the route
// for a while, and dealing its keys to the others meanwhile would break their order.
func (t *topic) pin(available []rocketmq.Queue, owner sdk.Owner) ([]rocketmq.Queue, error) {
	path, err := t.sink.spool.Path(owner, fmt.Sprintf("queues-%016x", xxh3.HashString(t.name)))
	if err != nil {
		return nil, err
	}
	var pinned []rocketmq.Queue
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &pinned)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, q := range pinned {
		if !slices.Contains(available, q) {
			return nil, fmt.Errorf("%s takes no messages now, and its keys must stay in order; start its broker, or if it is gone for good, delete %s", q, path)
		}
	}
	if len(pinned) == len(available) {
		return pinned, nil
	}
	if pinned != nil {
		t.sink.env.Log.Warn(fmt.Sprintf("the topic %s has grown from %d to %d queues, so keys move to other queues", t.name, len(pinned), len(available)))
	}
	if data, err = json.Marshal(available); err != nil {
		return nil, err
	}
	return available, sdk.ReplaceFile(path, data, 0o600)
}
