package kafka

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"nexus/plugins/internal/kafka"
	"nexus/plugins/internal/queue"
	"nexus/plugins/internal/spool"
	"nexus/sdk"
)

// producerLifetime is well below the day after which brokers forget an idle producer. A new one for
// each epoch would fill their memory.
const producerLifetime = time.Hour

// exactSink spools an epoch's batches and sends them at its commit, as an idempotent producer whose
// identity and sequence numbers are saved first. After a failure it reads how far each partition got,
// and goes on as the same producer, so a broker also drops a batch that was still on its way.
//
// Transactions would not do: a consumer with default settings reads aborted messages too, and a
// broker aborts a prepared transaction after an outage of minutes.
type exactSink struct {
	*sink
	spool spool.Spool

	producer  kafka.Producer
	renewAt   time.Time
	sequences map[kafka.Partition]int32
}

func (*exactSink) Pace() sdk.Pace { return sdk.Pace{Bytes: queue.EpochBytes} }

func (s *exactSink) Begin(_ context.Context, id sdk.WriterID) (sdk.Writer, error) {
	file, err := s.spool.Create(id)
	if err != nil {
		return nil, err
	}
	return newWriter(s.sink, id, spoolOutlet{file}), nil
}

// spoolOutlet writes frames: the lane's index in four bytes, then a batch. Its note has the partition of each lane in use.
type spoolOutlet struct{ *spool.Writer }

type note map[uint32]kafka.Partition

func (o spoolOutlet) take(l *lane, batch kafka.Batch) error {
	return o.Append(binary.BigEndian.AppendUint32(nil, uint32(l.index)), batch)
}

func (o spoolOutlet) prepare(lanes []*lane) ([]byte, error) {
	n := note{}
	for _, l := range lanes {
		if l.used {
			n[uint32(l.index)] = l.partition
		}
	}
	data, err := json.Marshal(n)
	if err != nil {
		return nil, err
	}
	return o.Seal(data)
}

func noteOf(f spool.File) (n note, _ error) {
	if err := json.Unmarshal(f.Note, &n); err != nil {
		return nil, sdk.Stale(err)
	}
	return n, nil
}

func (s *exactSink) Discard(_ context.Context, leftovers sdk.Leftovers) error {
	return s.spool.Discard(leftovers)
}

func (s *exactSink) Commit(ctx context.Context, epoch sdk.Epoch, receipts [][]byte) error {
	err := s.spool.Commit(ctx, epoch, receipts, commit{s, epoch})
	if err != nil {
		s.renewAt = time.Time{}
	}
	return err
}

// commit is the spool.Target of one epoch.
type commit struct {
	*exactSink
	epoch sdk.Epoch
}

// floors are who sends an epoch, and where each partition stood before.
type floors struct {
	Producer   kafka.Producer `json:"producer"`
	Partitions []floor        `json:"partitions"`
}

type floor struct {
	Partition kafka.Partition `json:"partition"`
	Offset    int64           `json:"offset"`
	Sequence  int32           `json:"sequence"`
}

func (c commit) Floor(ctx context.Context, files []spool.File) (_ []byte, err error) {
	var partitions []kafka.Partition
	seen, spent := map[kafka.Partition]bool{}, time.Now().After(c.renewAt)
	for _, f := range files {
		n, err := noteOf(f)
		if err != nil {
			return nil, err
		}
		for _, p := range n {
			if !seen[p] {
				partitions, seen[p], spent = append(partitions, p), true, spent || c.sequences[p] > math.MaxInt32/2
			}
		}
	}
	if spent {
		if c.producer, err = c.client.NewProducer(ctx); err != nil {
			return nil, err
		}
		c.renewAt, c.sequences = time.Now().Add(producerLifetime), map[kafka.Partition]int32{}
	}
	ends, err := c.client.Offsets(ctx, partitions, kafka.Written)
	if err != nil {
		return nil, err
	}
	saved := floors{Producer: c.producer}
	for _, p := range partitions {
		saved.Partitions = append(saved.Partitions, floor{p, ends[p], c.sequences[p]})
	}
	return json.Marshal(saved)
}

func (c commit) Publish(ctx context.Context, files []spool.File, savedFloors []byte, repeat bool) (err error) {
	var saved floors
	if err := json.Unmarshal(savedFloors, &saved); err != nil {
		return sdk.Stale(err)
	}
	sequences, stored := map[kafka.Partition]int32{}, map[kafka.Partition]int32{}
	for _, f := range saved.Partitions {
		sequences[f.Partition] = f.Sequence
	}
	if repeat {
		if stored, err = c.findStored(ctx, saved); err != nil {
			return err
		}
	}
	err = c.send(ctx, files, saved.Producer, sequences, stored)
	if errors.Is(err, kafka.ErrGap) {
		return c.cannotTell(fmt.Errorf("a broker has lost messages that it had acknowledged (%w)", err))
	}
	if err == nil && c.sequences != nil && saved.Producer == c.producer {
		for p, next := range sequences {
			c.sequences[p] = next
		}
	}
	return err
}

// send moves sequences past the files' batches, and sends those that are not stored.
func (c commit) send(ctx context.Context, files []spool.File, by kafka.Producer, sequences, stored map[kafka.Partition]int32) error {
	d := queue.NewDispatcher[kafka.Partition](ctx, mostInFlight)
	defer d.Abandon()
	for _, f := range files {
		n, err := noteOf(f)
		if err != nil {
			return err
		}
		err = f.Each(func(frame []byte) error {
			p, batch := n[binary.BigEndian.Uint32(frame)], kafka.Batch(frame[4:])
			sequence := sequences[p]
			if sequences[p] += batch.Count(); sequence < stored[p] {
				return nil
			}
			return d.Go(p, func(ctx context.Context) error { return c.client.Send(ctx, p, batch, by, sequence) })
		})
		if err != nil {
			return err
		}
	}
	return d.Wait()
}

// findStored returns the sequence number that each partition expects after an earlier try.
func (c commit) findStored(ctx context.Context, saved floors) (map[kafka.Partition]int32, error) {
	c.env.Log.Info(fmt.Sprintf("checkpoint %d was being sent; looking for how far it got", c.epoch.Number))
	var partitions []kafka.Partition
	for _, f := range saved.Partitions {
		partitions = append(partitions, f.Partition)
	}
	ends, err := c.client.Offsets(ctx, partitions, kafka.Written)
	if err != nil {
		return nil, err
	}
	stored := map[kafka.Partition]int32{}
	for _, f := range saved.Partitions {
		stored[f.Partition], err = c.client.NextSequence(ctx, f.Partition, saved.Producer, f.Offset, ends[f.Partition])
		if errors.Is(err, kafka.ErrOutOfRange) {
			return nil, c.cannotTell(fmt.Errorf("%s has expired past offset %d", f.Partition, f.Offset))
		} else if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func (c commit) cannotTell(why error) error {
	return sdk.Permanent(fmt.Errorf("%w, so checkpoint %d cannot be sent exactly once; to send all its rows, some perhaps for the second time, delete %s",
		why, c.epoch.Number, c.spool.FloorPath(c.epoch)))
}
