package iceberg

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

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
	// log is set if the key has fields.
	log *Output
	key Key
}

type run struct{ offset, length int64 }

// outlet is one stream, and its rows that wait.
type outlet struct {
	stream
	// The rows that wait are in runs of the scratch file, and then in pending.
	runs         []run
	pending      []byte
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
		o.outlets = append(o.outlets, &outlet{stream: stream{version: o.version, layout: o.destination.Layout, partition: partition}})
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
	size, columns := b.Size(), b.Vectors()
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
		f.waiting -= cap(out.pending)
		for _, row := range rows {
			out.pending = appendRow(out.pending, columns, int(row))
		}
		f.waiting += cap(out.pending)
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
	out.open, f.open, f.waiting = true, append(f.open, out), f.waiting-cap(out.pending)
	return f.drain(out)
}

// drain writes the rows that wait.
func (f *Fanout) drain(out *outlet) error {
	rows, gathered := table.NewRows(out.layout.table), 0
	take := func(data []byte) error {
		for len(data) > 0 {
			rest := takeRow(data, rows.Columns)
			rows.End(table.Insert)
			if gathered, data = gathered+len(data)-len(rest), rest; gathered < openingBytes {
				continue
			}
			if err := out.write(rows.Batch()); err != nil {
				return err
			}
			gathered = 0
		}
		return nil
	}
	var data []byte
	for _, r := range out.runs {
		data = slices.Grow(data[:0], int(r.length))[:r.length]
		_, err := f.scratch.ReadAt(data, r.offset)
		if err == nil {
			err = take(data)
		}
		if err != nil {
			return err
		}
	}
	if err := take(out.pending); err != nil {
		return err
	}
	out.runs, out.pending = nil, nil
	return out.write(rows.Batch())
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
	buffered := bufio.NewWriterSize(f.scratch, openingBytes)
	for _, o := range f.outputs {
		for _, out := range o.outlets {
			if length := int64(len(out.pending)); length > 0 {
				_, _ = buffered.Write(out.pending) // it keeps its error for Flush
				out.runs, out.pending, f.spilled = append(out.runs, run{f.spilled, length}), nil, f.spilled+length
			}
		}
	}
	f.waiting = 0
	return buffered.Flush()
}

// Finish writes and closes all files.
func (f *Fanout) Finish() error {
	var small, large []func() error
	for _, o := range f.outputs {
		for _, out := range o.outlets {
			finish := func() error {
				if err := cmp.Or(context.Cause(f.ctx), f.drain(out)); err != nil {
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
