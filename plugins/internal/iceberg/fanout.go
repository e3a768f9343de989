package iceberg

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"nexus/storage"
	"nexus/table"
)

const (
	// mostOpen bounds the files that one Fanout writes at a time.
	mostOpen = 6
	// openingBytes is how much a partition must have before it gets one of them.
	openingBytes = 256 << 10
	// idleWrites is how many batches must pass a file by before it makes way for another.
	idleWrites = 256
	// takeRows is how many waiting rows are copied at a time.
	takeRows = 2048
)

// Fanout writes rows to any number of tables and partitions within a budget of memory, and makes few
// files. Busy partitions go straight to their files. The rows of the others wait, in memory and then in a
// scratch file, until Finish writes them one partition after another.
type Fanout struct {
	ctx      context.Context
	budget   int
	folder   string
	creating func(table.Name, string) error

	outputs []*Output
	open    []*outlet
	writes  int
	waiting int
	scratch *os.File
	spilled int64
}

// NewFanout keeps its scratch file in folder, and calls creating with the path of each file before it exists.
func NewFanout(ctx context.Context, budget int, folder string, creating func(table.Name, string) error) *Fanout {
	return &Fanout{ctx: ctx, budget: budget, folder: folder, creating: creating}
}

// Output is the rows for one Destination. Each partition keeps the order of its rows.
type Output struct {
	fanout      *Fanout
	destination *Destination
	version     *Version
	outlets     []*outlet
	// byHint and byKey give the numbers of outlets.
	byHint, byKey map[string]int32
	// pile has the batches with rows that wait in memory.
	pile []table.Batch
	// log is set if the key has fields.
	log *Output
	key Key
}

// outlet is one stream, and its rows that wait.
type outlet struct {
	stream
	output       *Output
	runs         []*io.SectionReader
	places       []table.Place
	waitingBytes int
	open         bool
	lastWrite    int
	// rows are those of the batch at hand.
	rows []int32
}

func (f *Fanout) newOutput(d *Destination) (*Output, error) {
	version, err := d.Version.With(f.ctx)
	if err != nil {
		return nil, err
	}
	version.Creating = f.creating
	o := &Output{fanout: f, destination: d, version: version, byHint: map[string]int32{}, byKey: map[string]int32{}}
	f.outputs = append(f.outputs, o)
	return o, nil
}

func (o *Output) outletOf(p partitioner, row int, hint []byte) int32 {
	number, ok := o.byHint[string(hint)]
	if ok {
		return number
	}
	partition := p.partition(row)
	if number, ok = o.byKey[partition.Key]; !ok {
		number = int32(len(o.outlets))
		o.outlets = append(o.outlets, &outlet{stream: stream{version: o.version, layout: o.destination.Layout, partition: partition}, output: o})
	}
	o.byHint[string(hint)], o.byKey[partition.Key] = number, number
	return number
}

// write returns the outlet of each row.
func (o *Output) write(b table.Batch) (numbers []int32, _ error) {
	if b.Len() == 0 {
		return nil, nil
	}
	f, p := o.fanout, o.destination.partitioner(b)
	numbers = make([]int32, b.Len())
	var touched []*outlet
	var hint []byte
	for row := range numbers {
		if row == 0 || len(p.sources) > 0 {
			hint = p.appendHint(hint[:0], row)
			numbers[row] = o.outletOf(p, row, hint)
		}
		out := o.outlets[numbers[row]]
		if out.rows == nil {
			touched = append(touched, out)
		}
		out.rows = append(out.rows, int32(row))
	}
	f.writes++
	size, piled := b.Size(), false
	b.Meta, b.Kinds = nil, nil
	for _, out := range touched {
		rows := out.rows
		out.rows, out.lastWrite, out.waitingBytes = nil, f.writes, out.waitingBytes+size*len(rows)/b.Len()
		if err := f.tryToOpen(out); err != nil {
			return nil, err
		}
		if out.open {
			if err := out.write(b.Keep(rows)); err != nil {
				return nil, err
			}
			continue
		}
		for _, row := range rows {
			out.places = append(out.places, table.Place{Batch: int32(len(o.pile)), Row: row})
		}
		piled = true
	}
	if piled {
		const placeBytes, columnBytes = 16, 1024
		o.pile, f.waiting = append(o.pile, b), f.waiting+size+placeBytes*b.Len()+columnBytes*len(b.Table.Columns)
	}
	return numbers, f.keepToBudget()
}

func (f *Fanout) tryToOpen(out *outlet) error {
	if out.open || out.waitingBytes < openingBytes {
		return nil
	}
	if len(f.open) == mostOpen {
		idle := slices.IndexFunc(f.open, func(other *outlet) bool { return f.writes-other.lastWrite > idleWrites })
		if idle < 0 {
			return nil
		}
		leaving := f.open[idle]
		leaving.open, leaving.waitingBytes, f.open = false, 0, slices.Delete(f.open, idle, idle+1)
		if err := leaving.close(); err != nil {
			return err
		}
	}
	out.open, f.open = true, append(f.open, out)
	return out.drain(table.NewPile(out.output.pile))
}

// drain writes the rows that wait.
func (out *outlet) drain(pile *table.Pile) error {
	for _, run := range out.runs {
		reader, err := ipc.NewReader(bufio.NewReader(run))
		for err == nil && reader.Next() {
			err = out.write(table.Batch{Table: out.layout.table, Rows: reader.RecordBatch()})
		}
		if err == nil {
			err = reader.Err()
		}
		if err != nil {
			return err
		}
	}
	for places := range slices.Chunk(out.places, takeRows) {
		if err := out.write(pile.Take(places)); err != nil {
			return err
		}
	}
	out.runs, out.places = nil, nil
	return nil
}

// keepToBudget gives half of the memory to rows that wait, and half to row groups.
func (f *Fanout) keepToBudget() error {
	if f.waiting > f.budget/2 {
		if err := f.spill(); err != nil {
			return fmt.Errorf("cannot keep the rows of many partitions in %s: %w", f.folder, err)
		}
	}
	held := 0
	for _, out := range f.open {
		held += out.held()
	}
	if held <= f.budget/2 {
		return nil
	}
	return slices.MaxFunc(f.open, func(a, b *outlet) int { return cmp.Compare(a.held(), b.held()) }).flush()
}

func (f *Fanout) spill() (err error) {
	if f.scratch == nil {
		if f.scratch, err = os.CreateTemp(f.folder, "*"+storage.ScratchSuffix); err != nil {
			return err
		}
	}
	counted := &countingWriter{WriteCloser: f.scratch, bytes: f.spilled}
	buffered := bufio.NewWriterSize(counted, openingBytes)
	for _, o := range f.outputs {
		pile := table.NewPile(o.pile)
		for _, out := range o.outlets {
			if out.places == nil {
				continue
			}
			run := ipc.NewWriter(buffered, ipc.WithSchema(out.layout.table.Arrow()))
			for places := range slices.Chunk(out.places, takeRows) {
				err = errors.Join(err, run.Write(pile.Take(places).Rows))
			}
			if err := errors.Join(err, run.Close()); err != nil {
				return err
			}
			end := counted.bytes + int64(buffered.Buffered())
			out.runs, out.places, f.spilled = append(out.runs, io.NewSectionReader(f.scratch, f.spilled, end-f.spilled)), nil, end
		}
		o.pile = nil
	}
	f.waiting = 0
	return buffered.Flush()
}

// Finish writes and closes all files.
func (f *Fanout) Finish() error {
	var small, large []func() error
	for _, o := range f.outputs {
		piles := &sync.Pool{New: func() any { return table.NewPile(o.pile) }}
		for _, out := range o.outlets {
			finish := func() error {
				pile := piles.Get().(*table.Pile)
				defer piles.Put(pile)
				if err := cmp.Or(context.Cause(f.ctx), out.drain(pile)); err != nil {
					return err
				}
				return out.close()
			}
			if out.open || out.waitingBytes < f.budget/atOnce {
				small = append(small, finish)
			} else {
				large = append(large, finish)
			}
		}
	}
	// Files that need little more memory are written several at a time.
	err := inParallel(len(small), func(i int) error { return small[i]() })
	for i := 0; i < len(large) && err == nil; i++ {
		err = large[i]()
	}
	return err
}

// Close lets go of what is open.
func (f *Fanout) Close() error {
	for _, o := range f.outputs {
		for _, out := range o.outlets {
			out.abandon()
		}
	}
	if f.scratch == nil {
		return nil
	}
	return errors.Join(f.scratch.Close(), os.Remove(f.scratch.Name()))
}
