package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

// The memory that all writers share, and the least that each gets.
const writersBytes, leastWriterBytes = 96 << 20, 16 << 20

// receipt is what one writer staged. It is saved in checkpoints.
type receipt struct {
	Journal string `json:"journal"`
	Parts   []part `json:"parts"`
}

type part struct {
	Table table.Name `json:"table"`
	iceberg.Staged
}

type writer struct {
	*sink
	rejecter sdk.Rejecter
	journal  *journal
	fanout   *iceberg.Fanout
	lanes    map[*table.Table]*lane
	outputs  []output
}

// output takes the rows of all tables that go to one target by the same key, in order.
type output struct {
	*iceberg.Output
	target *target
	key    iceberg.Key
}

// lane is the way of one table's rows.
type lane struct {
	output
	fitter *iceberg.Fitter
}

func (s *sink) Begin(ctx context.Context, id sdk.WriterID) (sdk.Writer, error) {
	j, err := s.newJournal(id.Owner, fmt.Sprintf("%d-%d", id.Attempt, id.Number))
	if err != nil {
		return nil, err
	}
	budget := max(writersBytes/s.env.Parallelism, leastWriterBytes)
	return &writer{
		sink: s, rejecter: id.Rejecter, journal: j, lanes: map[*table.Table]*lane{},
		fanout: iceberg.NewFanout(ctx, budget, s.folder(id.Owner), j.add),
	}, nil
}

func (w *writer) newLane(ctx context.Context, b *binding) (*lane, error) {
	w.mu.Lock()
	b.target.written = true
	w.mu.Unlock()
	destination, fitter, err := w.planOf(ctx, b)
	if err != nil {
		return nil, err
	}
	l := &lane{output{target: b.target}, fitter}
	if b.upserts && b.key == nil {
		l.key = iceberg.Key{Fields: fitter.FieldsOf(b.table.All()), Whole: true}
	} else if b.upserts {
		l.key.Fields = fitter.FieldsOf(b.key)
	}
	if at := slices.IndexFunc(w.outputs, func(o output) bool {
		return o.target == l.target && o.key.Whole == l.key.Whole && slices.Equal(o.key.Fields, l.key.Fields)
	}); at >= 0 {
		l.output = w.outputs[at]
		return l, nil
	}
	if l.Output, err = w.fanout.NewOutput(destination, l.key); err == nil {
		w.outputs = append(w.outputs, l.output)
	}
	return l, err
}

func (w *writer) Write(ctx context.Context, b table.Batch) (err error) {
	l := w.lanes[b.Table]
	if l == nil {
		if l, err = w.newLane(ctx, w.bindingOf(b.Table)); err != nil {
			return err
		}
		w.lanes[b.Table] = l
	}
	fitted, faults := l.fitter.Fit(b)
	deletes := func(row int32) bool {
		return b.Kind(int(row)) == table.Delete || b.Kind(int(row)) == table.UpdateBefore
	}
	rows := make([]int32, 0, b.Len())
	for row := range int32(b.Len()) {
		var cause error
		for ; len(faults) > 0 && faults[0].Row == int(row); faults = faults[1:] {
			if cause == nil && (!deletes(row) || slices.Contains(l.key.Fields, faults[0].Field)) {
				cause = fmt.Errorf("table %s: %w", l.target.Name, faults[0].Cause)
			}
		}
		switch {
		case b.Kind(int(row)) == table.UpdateBefore && (!l.key.Whole || cause != nil): // the row after it replaces it, or it was never written
		case cause == nil:
			rows = append(rows, row)
		default:
			if last := len(rows) - 1; last >= 0 && rows[last] == row-1 && b.Kind(int(row-1)) == table.UpdateBefore {
				rows = rows[:last]
			}
			if err := w.reject(b, int(row), cause); err != nil {
				return err
			}
		}
	}
	return l.Write(fitted, rows, deletes)
}

// reject keeps the halves of an update together.
func (w *writer) reject(b table.Batch, row int, cause error) error {
	if row > 0 && b.Kind(row-1) == table.UpdateBefore {
		if err := w.rejecter.Reject(sdk.BadRowOf(b, row-1, cause)); err != nil {
			return err
		}
	}
	return w.rejecter.Reject(sdk.BadRowOf(b, row, cause))
}

func (w *writer) Prepare(context.Context) ([]byte, error) {
	if err := w.fanout.Finish(); err != nil {
		return nil, err
	}
	r := receipt{Journal: w.journal.name}
	for _, o := range w.outputs {
		staged, err := o.Staged()
		if err != nil {
			return nil, err
		}
		if len(staged.Streams) > 0 || staged.Log != nil {
			r.Parts = append(r.Parts, part{o.target.Name, staged})
		}
	}
	return json.Marshal(r)
}

func (w *writer) Close() error { return errors.Join(w.fanout.Close(), w.journal.close()) }
