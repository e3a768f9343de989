package rocketmq

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"nexus/plugins/internal/queue"
	"nexus/plugins/internal/rocketmq"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
)

// settleTime is how long a send that got no answer is given to reach its queue, at the least.
const settleTime = 3 * time.Second

// exactSink spools an epoch's batches and sends them at its commit. After a failure it reads the
// stamps at the queues' ends, and goes on after the last that it finds.
//
// Transactional messages would not do: their commit is not idempotent, they cannot be batched, and
// a broker drops them after an outage of minutes.
type exactSink struct{ *sink }

func (exactSink) Pace() sdk.Pace { return sdk.Pace{Bytes: queue.EpochBytes} }

func (s exactSink) Begin(_ context.Context, id sdk.WriterID) (sdk.Writer, error) {
	file, err := s.spool.Create(id)
	if err != nil {
		return nil, err
	}
	mark := strconv.AppendUint(nil, xxh3.HashString(id.Sink+" "+file.Name), 36)
	return newWriter(s.sink, id, spoolOutlet{file, mark}), nil
}

// spoolOutlet writes frames: the lane's index in four bytes, then a batch.
type spoolOutlet struct {
	*spool.Writer
	mark []byte
}

// note describes a spool file.
type note struct {
	Mark   string           `json:"mark"`
	Queues []rocketmq.Queue `json:"queues"`
}

func (o spoolOutlet) stamp() []byte { return o.mark }

func (o spoolOutlet) take(l *lane) error {
	defer func() { l.batch = l.batch[:0] }()
	return o.Append(binary.BigEndian.AppendUint32(nil, uint32(l.index)), l.batch)
}

func (o spoolOutlet) prepare(lanes []*lane) ([]byte, error) {
	n := note{Mark: string(o.mark), Queues: make([]rocketmq.Queue, len(lanes))}
	for i, l := range lanes {
		if l.sent > 0 {
			n.Queues[i] = l.queue
		}
	}
	data, err := json.Marshal(n)
	if err != nil {
		return nil, err
	}
	return o.Seal(data)
}

func (s exactSink) Discard(_ context.Context, leftovers sdk.Leftovers) error {
	return s.spool.Discard(leftovers)
}

func (s exactSink) Commit(ctx context.Context, epoch sdk.Epoch, receipts [][]byte) error {
	return s.spool.Commit(ctx, epoch, receipts, commit{s.sink, epoch})
}

// commit is the spool.Target of one epoch.
type commit struct {
	*sink
	epoch sdk.Epoch
}

// floor is where a queue ended before any of the epoch was sent.
type floor struct {
	Queue  rocketmq.Queue `json:"queue"`
	Offset int64          `json:"offset"`
}

// notes reads what the files hold, and makes sure that the brokers of their topics are known.
func (c commit) notes(ctx context.Context, files []spool.File) ([]note, error) {
	notes, routed := make([]note, len(files)), map[string]bool{"": true}
	for i, f := range files {
		if err := json.Unmarshal(f.Note, &notes[i]); err != nil {
			return nil, sdk.Stale(err)
		}
		for _, q := range notes[i].Queues {
			if routed[q.Topic] {
				continue
			}
			if _, err := c.client.Route(ctx, q.Topic); err != nil {
				return nil, err
			}
			routed[q.Topic] = true
		}
	}
	return notes, nil
}

func (c commit) Floor(ctx context.Context, files []spool.File) ([]byte, error) {
	notes, err := c.notes(ctx, files)
	if err != nil {
		return nil, err
	}
	floors, seen := []floor{}, map[rocketmq.Queue]bool{{}: true}
	for _, n := range notes {
		for _, q := range n.Queues {
			if seen[q] {
				continue
			}
			_, end, err := c.client.Bounds(ctx, q)
			if err != nil {
				return nil, err
			}
			floors, seen[q] = append(floors, floor{q, end}), true
		}
	}
	return json.Marshal(floors)
}

// laneID is one writer's messages for one queue.
type laneID struct {
	mark  string
	queue rocketmq.Queue
}

func (c commit) Publish(ctx context.Context, files []spool.File, floors []byte, repeat bool) error {
	notes, err := c.notes(ctx, files)
	if err != nil {
		return err
	}
	stored := map[laneID]int64{}
	if repeat {
		if err := c.findStored(ctx, notes, floors, stored); err != nil {
			return err
		}
	}
	d := c.newDispatcher(ctx, mostInFlight)
	defer d.Abandon()
	for i, f := range files {
		err := f.Each(func(frame []byte) error {
			id := laneID{notes[i].Mark, notes[i].Queues[binary.BigEndian.Uint32(frame)]}
			batch := rocketmq.Batch(frame[4:])
			for ; stored[id] > 0 && len(batch) > 0; stored[id]-- {
				_, _, batch = batch.First()
			}
			if len(batch) == 0 {
				return nil
			}
			return d.send(id.queue, batch)
		})
		if err != nil {
			return err
		}
	}
	return d.Wait()
}

// findStored counts the messages of each lane that an earlier try got into their queue.
func (c commit) findStored(ctx context.Context, notes []note, savedFloors []byte, stored map[laneID]int64) error {
	var floors []floor
	if err := json.Unmarshal(savedFloors, &floors); err != nil {
		return sdk.Stale(err)
	}
	wait := max(settleTime, c.Timeout)
	c.env.Log.Info(fmt.Sprintf("checkpoint %d was being sent; in %v, looking for how far it got", c.epoch.Number, wait))
	if err := sdk.Sleep(ctx, wait); err != nil {
		return err
	}
	ours := map[string]bool{}
	for _, n := range notes {
		ours[n.Mark] = true
	}
	for _, f := range floors {
		if err := c.client.AwaitIndex(ctx, f.Queue.Broker); err != nil {
			return err
		}
		first, end, err := c.client.Bounds(ctx, f.Queue)
		if err != nil {
			return err
		}
		if first > f.Offset {
			return sdk.Permanent(fmt.Errorf("%s has expired past offset %d, so it cannot be told which rows of checkpoint %d were sent; "+
				"to send them all, some perhaps for the second time, delete %s", f.Queue, f.Offset, c.epoch.Number, c.spool.FloorPath(c.epoch)))
		}
		const perPull = 1024
		reader := rocketmq.Reader{
			Subscription: rocketmq.Subscription{Client: c.client, Group: inspectorGroup}, Queue: f.Queue, Next: f.Offset, End: end, PerPull: perPull,
		}
		for m := new(rocketmq.Message); reader.Next < end; {
			found, err := reader.Read(ctx, m)
			if err != nil {
				return err
			}
			if mark, number, _ := bytes.Cut(m.Properties.Get(stampProperty), []byte(":")); found && ours[string(mark)] {
				n, _ := strconv.ParseInt(string(number), 10, 64) // we wrote it
				id := laneID{string(mark), f.Queue}
				stored[id] = max(stored[id], n+1)
			}
		}
	}
	return nil
}
